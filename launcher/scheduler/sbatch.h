#include "slurm/sbatch.h"
