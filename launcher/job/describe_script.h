#include "job/describe.h"
