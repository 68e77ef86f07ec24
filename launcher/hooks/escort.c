#include "hooks/escort.h"

#include "hooks/plea.h"
#include "monitor/verdict.h"
#include "os/cleanup.h"
#include "os/file.h"
#include <sys/mman.h>
#include <sys/stat.h>

struct escort {
    struct observer *observer;
    struct pleader pleader;
    pid_t task;
    bool has_output; /* until then stderr is a file in memory, where lines wait */
    off_t delivered;
    uint64_t task_birth;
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
static struct outcome accompany(struct escort *escort, int channel) {
    struct observer *observer = escort->observer;
    struct pollfd source = {channel, POLLIN};
    struct note note;
    while (source.fd >= 0 || observer->absent_since_sec == 0) {
        observer_turn(observer, &source, 1);
        if (source.revents && !note_receive(channel, &note, 0))
            source.fd = -1;
        else if (source.revents && note.kind == NOTE_ENDING)
            return note.ending;
        else if (source.revents)
            pleader_take_ruling(&escort->pleader, &observer->watch, &note.rescue);
        if (observer->absent_since_sec > 0)
            continue;
        note = (struct note){NOTE_RESCUE};
        if (observer->plan.allocation.syntax == SYNTAX_SLURM &&
            pleader_consider(&escort->pleader, &observer->watch, &note.rescue))
            note_send(channel, &note);
        deliver_lines(escort);
    }
    return (struct outcome){.has_status = !observer->met_deadline, .status = HR_LOST};
}

_Noreturn void escort_run(const struct observer_plan *given, const struct introduction *introduction,
                          int channel, bool has_output) {
    struct observer_plan plan = *given;
    introduction_adopt(introduction);
    plan.job.folder = chdir(introduction->folder) == 0 ? introduction->folder : NULL;
    plan.uses_history = introduction->is_first_node;
    if (!has_output) {
        AUTO_CLOSE int fd = memfd_create("lines", MFD_CLOEXEC);
        dup2(fd, STDERR_FILENO);
    }
    struct escort escort = {observer_create(&plan),
                            {plan.policy},
                            introduction->task,
                            has_output,
                            .task_birth = birth_of(introduction->task)};
    if (!escort.observer)
        _exit(1);
    escort.observer->journal.commands[0] = plan.policy->of[POLICY_NOTIFY].text;
    escort.observer->deadline.asks &= introduction->is_first_node;
    struct outcome outcome = accompany(&escort, channel);
    observer_finish(escort.observer, &outcome);
    if (introduction->is_first_node)
        verdict_tell(&escort.observer->watch, &escort.observer->record);
    deadline_destroy(&escort.observer->deadline);
    _exit(0);
}
