#include "job/verdict.h"
