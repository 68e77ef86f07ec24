#include "history/masking.h"
