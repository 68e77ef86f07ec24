#include "job/launch.h"
