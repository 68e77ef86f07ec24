#include "text/options.h"
