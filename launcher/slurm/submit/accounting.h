#include "slurm/submit/submit.h"
