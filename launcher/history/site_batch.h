#include "history/site.h"
