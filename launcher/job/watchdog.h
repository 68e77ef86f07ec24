#include "job/signals.h"
