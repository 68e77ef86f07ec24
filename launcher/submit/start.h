#include "slurm/submit/guard.h"
