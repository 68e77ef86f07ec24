#include "os/machine.h"

#include "os/file.h"

#include <sched.h>
#include <sys/sysinfo.h>

double machine_memory_bytes(void) {
    struct sysinfo machine = {0};
    sysinfo(&machine);
    return ((double)machine.totalram + (double)machine.totalswap) * machine.mem_unit;
}

double machine_swap_bytes(void) {
    struct sysinfo machine = {0};
    sysinfo(&machine);
    return (double)machine.totalswap * machine.mem_unit;
}

double machine_cpus(void) {
    cpu_set_t allowed[8];
    return sched_getaffinity(0, sizeof allowed, allowed) < 0 ? get_nprocs()
                                                             : CPU_COUNT_S(sizeof allowed, allowed);
}

double machine_meminfo_bytes(const char *key) {
    char text[512];
    file_read(AT_FDCWD, "/proc/meminfo", text, sizeof text);
    return 1024 * (double)file_field(text, key);
}
