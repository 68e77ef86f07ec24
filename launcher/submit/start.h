#include "slurm/submit/start.h"
