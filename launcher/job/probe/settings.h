#include "job/probe/inputs.h"
