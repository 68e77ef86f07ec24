#include "job/monitor.h"
