#include "slurm/slurm.h"
