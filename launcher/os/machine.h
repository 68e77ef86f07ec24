/* The size of this machine. */
#pragma once

/* Memory and swap together, since a job's need counts both. */
double machine_memory_bytes(void);

double machine_swap_bytes(void);

/* The CPUs that this process may run on. */
double machine_cpus(void);

/* A line of /proc/meminfo, such as "MemAvailable"; 0 if it cannot be read. */
double machine_meminfo_bytes(const char *key);
