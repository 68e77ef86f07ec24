#include "job/probe/child_cgroup.h"
