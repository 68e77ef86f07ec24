#include "slurm/settings.h"
