#include "hooks/escort.h"

#include "hooks/plea.h"
#include "monitor/verdict.h"
#include "os/cleanup.h"
#include "os/file.h"
#include <math.h>
#include <sys/mman.h>
#include <sys/stat.h>

struct escort {
    struct monitor *monitor;
    struct pleader pleader;
    pid_t task;
    bool has_output; /* until then stderr is a file in memory, where lines wait */
    off_t delivered;
    uint64_t task_birth;
    struct outcome outcome;
};

static uint64_t birth_of(pid_t pid) {
    struct process_stat stat;
    return process_stat_read(pid, &stat) == 0 ? stat.start_ticks : 0;
}

/* A file is kept for good. A pipe is let go at once, since its reader waits for every writer to close it. */
static void deliver_lines(struct escort *escort) {
    char path[64], text[4096];
    struct stat status;
    if (escort->has_output || birth_of(escort->task) != escort->task_birth)
        return;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", escort->task, STDERR_FILENO);
    bool has_lines = lseek(STDERR_FILENO, 0, SEEK_CUR) > escort->delivered;
    if (stat(path, &status) < 0 || !(has_lines || S_ISREG(status.st_mode)))
        return;
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    for (ssize_t count;
         fd >= 0 && (count = pread(STDERR_FILENO, text, sizeof text, escort->delivered)) > 0;) {
        if (file_write_all(fd, text, (size_t)count) < 0)
            return;
        escort->delivered += count;
    }
    escort->has_output = fd >= 0 && S_ISREG(status.st_mode) && dup2(fd, STDERR_FILENO) >= 0;
}

/* Without its warden nobody will say how the job ended, so the escort goes by what it sees. */
static bool hear_warden(struct monitor_client *client) {
    struct escort *escort = client->context;
    struct pollfd *source = &client->sources[0];
    struct note note;
    if (source->revents && !note_receive(source->fd, &note, 0)) {
        source->events = 0;
    } else if (source->revents && note.kind == NOTE_ENDING) {
        escort->outcome = note.ending;
        return false;
    } else if (source->revents) {
        pleader_take_ruling(&escort->pleader, &escort->monitor->sampler, &note.rescue);
        deliver_lines(escort);
    }
    escort->outcome = (struct outcome){.has_status = !escort->monitor->met_deadline, .status = HR_LOST};
    return source->events || escort->monitor->presence.absent_since_sec == 0;
}

static double plead(struct monitor_client *client) {
    struct escort *escort = client->context;
    struct note note = {NOTE_RESCUE};
    if (escort->monitor->plan.allocation.syntax == SYNTAX_SLURM &&
        pleader_consider(&escort->pleader, &escort->monitor->sampler, &note.rescue))
        note_send(client->sources[0].fd, &note);
    deliver_lines(escort);
    return INFINITY;
}

_Noreturn void escort_run(const struct monitor_plan *given, const struct introduction *introduction,
                          int channel, bool has_output) {
    struct monitor_plan plan = *given;
    introduction_adopt(introduction);
    plan.job.folder = chdir(introduction->folder) == 0 ? introduction->folder : NULL;
    plan.uses_history = introduction->is_first_node;
    if (!has_output) {
        AUTO_CLOSE int fd = memfd_create("lines", MFD_CLOEXEC);
        dup2(fd, STDERR_FILENO);
    }
    struct escort escort = {monitor_attach(&plan),
                            {plan.policy},
                            introduction->task,
                            has_output,
                            .task_birth = birth_of(introduction->task)};
    if (!escort.monitor)
        _exit(1);
    escort.monitor->journal.commands[0] = plan.policy->of[POLICY_NOTIFY].text;
    escort.monitor->deadline.asks &= introduction->is_first_node;
    monitor_run(escort.monitor, &(struct monitor_client){{{channel, POLLIN}}, hear_warden, plead, &escort});
    monitor_judge(escort.monitor, &escort.outcome);
    monitor_store(escort.monitor);
    if (introduction->is_first_node)
        verdict_tell(&escort.monitor->sampler, &escort.monitor->record);
    deadline_destroy(&escort.monitor->deadline);
    _exit(0);
}
