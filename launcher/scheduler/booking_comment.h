#include "slurm/booking_comment.h"
