#include "report/usage.h"
