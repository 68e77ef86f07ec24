#include "scheduler/lsf.h"
