#include "scheduler/submission.h"
