#include "job/probe/gpus.h"
