/* The size of this machine. */
#pragma once

/* Memory and swap together, since a job's need counts both. */
double machine_memory_bytes(void);

double machine_swap_bytes(void);

/* The CPUs that this process may run on. */
double machine_cpus(void);
