#include "history/home.h"
