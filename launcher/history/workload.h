#include "history/trace.h"
