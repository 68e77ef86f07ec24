#include "text/message.h"
