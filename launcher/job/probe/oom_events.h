#include "job/probe/shared_limit.h"
