#include "job/probe/penalty.h"

#include "os/cleanup.h"
#include <string.h>
#include <sys/syscall.h>

/* With more threads than this, the first could have moved on before the last is looked at. */
#define MAX_THREADS 256
#define NOT_IN_A_CALL (-1)

/* Calls that ignore a freeze, or that the kernel restarts after one. */
static const long undisturbed_calls[] = {
    NOT_IN_A_CALL,     SYS_mmap,
    SYS_brk,           SYS_mlock,
    SYS_mlockall,      SYS_wait4,
    SYS_waitid,        SYS_futex,
    SYS_ppoll,         SYS_pselect6,
    SYS_rt_sigsuspend, SYS_clock_nanosleep,
    SYS_nanosleep,     SYS_restart_syscall,
#ifdef SYS_poll
    SYS_poll,          SYS_select,
    SYS_pause,
#endif
};

static bool is_undisturbed(pid_t thread) {
    char text[256], *end;
    process_read(thread, "syscall", text, sizeof text);
    long call = strtol(text, &end, 10);
    for (size_t i = 0; end != text && i < COUNT_OF(undisturbed_calls); i++)
        if (call == undisturbed_calls[i])
            return true;
    return false; /* running, hidden from us, or in some other call */
}

bool penalty_end(const struct probe *probe) {
    CLEANUP(pid_list_free) struct pid_list threads = {0};
    if (pid_list_read(&threads, probe->memory_fd, "cgroup.threads") < 0 || threads.count > MAX_THREADS)
        return true;
    bool any_asleep = false;
    for (size_t i = 0; i < threads.count && !any_asleep; i++) {
        struct process_stat stat;
        any_asleep = process_stat_read(threads.pids[i], &stat) == 0 && stat.state == 'D';
    }
    if (!any_asleep)
        return true;
    /* A nested job's threads are not in the list, but would be frozen too. */
    CLEANUP(pid_list_free) struct pid_list processes = {0};
    probe_list(probe, &processes);
    for (size_t i = 0; i < processes.count; i++)
        if (!pid_list_has(&threads, processes.pids[i]))
            return true;
    for (size_t i = 0; i < threads.count; i++)
        if (!is_undisturbed(threads.pids[i]))
            return false;
    probe_write(probe, CONTROL_FREEZE, true);
    probe_write(probe, CONTROL_FREEZE, false);
    return true;
}
