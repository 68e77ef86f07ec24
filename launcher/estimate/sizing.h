#include "job/sizing.h"
