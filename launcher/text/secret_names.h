#include "text/names.h"
