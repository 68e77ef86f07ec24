#include "hooks/warden.h"

#include "history/history.h"
#include "hooks/controller.h"
#include "hooks/escort.h"
#include "hooks/plea.h"
#include "hooks/rescue.h"
#include "hooks/scout.h"
#include "monitor/target.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "probe/node_type.h"
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* With no process of the job in sight and no epilog for this long, the warden gives up. */
#define ABSENCE_SEC 3600.0
#define SENDER_SEC 1.0
#define ESCORT_SEC 15.0

struct warden {
    const struct ticket *ticket;
    struct policy_file policy_file;
    struct policy policy;
    struct introduction introduction;
    char node[64];
    struct monitor *monitor; /* NULL until the job is introduced */
    struct rescuer rescuer;
    pid_t escort;
    int mailbox_fd, escort_fd, epilog_fd;
    struct outcome outcome;
};

/* The task's pid is the owner's word. Its cgroup counts only if the scheduler made that for this job. */
static void find_cgroup(const struct ticket *ticket, pid_t task, struct cgroup_place *place) {
    struct cgroup_place own;
    enum request_syntax syntax = ticket->syntax;
    char name[CGROUP_PATH_MAX], limit[CGROUP_PATH_MAX + 32];
    struct stat status;
    if (hierarchy_find(task, &own) < 0)
        return;
    int length = (int)scheduler_find_in_cgroup(hierarchy_name(&own), &syntax);
    snprintf(name, sizeof name, "%.*s", length, hierarchy_name(&own));
    const char *number = strstr(name, "/job_");
    if (length == 0 || syntax != ticket->syntax ||
        (number && strcmp(number + strlen("/job_"), ticket->job_id) != 0) ||
        !target_locate_cgroup(name, place))
        return;
    snprintf(limit, sizeof limit, "%s/%s", place->in[CONTROLLER_MEMORY].path,
             control_file(place->version, CONTROL_MEMORY));
    if (stat(limit, &status) < 0 || status.st_uid != 0)
        place->version = 0;
}

static struct monitor_plan make_plan(struct warden *warden) {
    const struct ticket *ticket = warden->ticket;
    const struct introduction *introduction = &warden->introduction;
    struct allocation *allocation = &warden->introduction.allocation;
    allocation->system = ticket->system;
    allocation->syntax = allocation->form.syntax = ticket->syntax;
    allocation->deadline_epoch_sec *= introduction->is_first_node;
    const char *name = *allocation->name ? allocation->name : "unnamed";
    const char *queue = *ticket->queue ? ticket->queue : allocation->queue;
    node_type_find(warden->node, sizeof warden->node);
    policy_resolve(&warden->policy_file, &(struct policy_subject){false, ticket->user, queue, name},
                   &warden->policy);
    /* The scheduler's limits are the only ones on a job that headroom did not start. */
    warden->policy.of[POLICY_MAX_MEMORY].number = warden->policy.of[POLICY_MAX_TIME].number = 0;
    struct monitor_plan plan = {.job = {.user = ticket->user,
                                        .name = name,
                                        .label = name,
                                        .node = warden->node,
                                        .queue = *queue ? queue : NULL,
                                        .cpus = allocation->cpus,
                                        .requested_bytes = allocation->memory_bytes},
                                .allocation = *allocation,
                                .policy = &warden->policy};
    find_cgroup(ticket, introduction->task, &plan.subject.place);
    bool ends_with_task = !ticket->shepherd && (introduction->is_whole_job || !plan.subject.place.version);
    plan.subject.root = ends_with_task || ticket->shepherd ? introduction->task : 0;
    plan.subject.includes_root = ends_with_task;
    return plan;
}

static void start_escort(struct warden *warden, const struct monitor_plan *plan, gid_t gid) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    if ((warden->escort = fork()) == 0) {
        descriptors_keep_only((int[]){STDERR_FILENO, ends[1]}, 2);
        descriptors_reserve_standard();
        if (ticket_become_owner(warden->ticket, gid) < 0)
            _exit(1);
        escort_run(plan, &warden->introduction, ends[1], warden->ticket->shepherd);
    }
    close(ends[1]);
    warden->escort_fd = ends[0];
}

/* The warden measures the job for itself, so that no user can put figures into the site's history. */
static void meet_job(struct warden *warden, const struct introduction *introduction, gid_t gid) {
    warden->introduction = *introduction;
    introduction_clean(&warden->introduction);
    struct monitor_plan plan = make_plan(warden);
    start_escort(warden, &plan, gid);
    memcpy(plan.allocation.job_id, warden->ticket->job_id, sizeof plan.allocation.job_id);
    struct monitor *monitor = warden->monitor = monitor_attach(&plan);
    if (!monitor)
        return;
    monitor->deadline.asks = false;
    monitor->sampler.effective.action = ACTION_OBSERVE;
    monitor->journal.log_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    monitor->journal.to_syslog = warden->policy.of[POLICY_SYSLOG].number;
    warden->rescuer = (struct rescuer){warden->ticket, &warden->policy, &monitor->plan.subject.place};
}

static void take_mail(struct warden *warden) {
    struct note note;
    uid_t sender, task_user;
    gid_t gid;
    AUTO_CLOSE int fd = mailbox_accept(warden->mailbox_fd, &sender);
    if (fd < 0 || !note_receive(fd, &note, SENDER_SEC))
        return;
    if (note.kind == NOTE_ENDING && sender == geteuid()) {
        warden->outcome = note.ending;
        warden->epilog_fd = fd_take(&fd);
    } else if (note.kind == NOTE_INTRODUCTION && warden->monitor) {
        rescuer_uphold(&warden->rescuer);
    } else if (note.kind == NOTE_INTRODUCTION && sender == warden->ticket->owner && !warden->escort &&
               ticket_read_identity(note.introduction.task, &task_user, &gid) && task_user == sender) {
        meet_job(warden, &note.introduction, gid);
    }
}

static void hear_plea(struct warden *warden) {
    struct note note;
    char whom[160];
    if (!note_receive(warden->escort_fd, &note, 0)) {
        fd_close(&warden->escort_fd);
        return;
    }
    note = (struct note){NOTE_RESCUE, .rescue = rescuer_rule(&warden->rescuer, &note.rescue)};
    note_send(warden->escort_fd, &note);
    snprintf(whom, sizeof whom, "job %s of %s ", warden->ticket->job_id, warden->ticket->user);
    if (note.rescue.to > note.rescue.from)
        ruling_apply(&note.rescue, &warden->monitor->sampler, whom);
}

static bool take_news(struct monitor_client *client) {
    struct warden *warden = client->context;
    double absent_since_sec = warden->monitor->presence.absent_since_sec;
    if (client->sources[1].revents)
        hear_plea(warden);
    if (client->sources[0].revents)
        take_mail(warden);
    client->sources[1].fd = warden->escort_fd;
    return warden->epilog_fd < 0 &&
           (absent_since_sec == 0 || clock_monotonic_sec() < absent_since_sec + ABSENCE_SEC);
}

/* Returns whether the epilog came. */
static bool keep_watch(struct warden *warden) {
    while (!warden->monitor && warden->epilog_fd < 0 &&
           poll(&(struct pollfd){warden->mailbox_fd, POLLIN}, 1, (int)(1000 * ABSENCE_SEC)) > 0)
        take_mail(warden);
    if (warden->monitor)
        monitor_run(warden->monitor,
                    &(struct monitor_client){{{warden->mailbox_fd, POLLIN}, {warden->escort_fd, POLLIN}},
                                             take_news,
                                             .context = warden});
    return warden->epilog_fd >= 0;
}

/* The owner can stop the escort, which must not outlast the job for that. */
static void dismiss_escort(struct warden *warden) {
    note_send(warden->escort_fd, &(struct note){NOTE_ENDING, .ending = warden->outcome});
    if (warden->escort_fd >= 0 &&
        poll(&(struct pollfd){warden->escort_fd, 0}, 1, (int)(1000 * ESCORT_SEC)) == 0)
        kill(warden->escort, SIGKILL);
    fd_close(&warden->escort_fd);
}

static int close_case(struct warden *warden, struct error *error) {
    struct outcome *outcome = &warden->outcome;
    const char *site = policy_site_history(&warden->policy);
    if (warden->ticket->syntax == SYNTAX_SLURM && !outcome->has_status &&
        warden->introduction.is_first_node) {
        fd_close(&warden->epilog_fd); /* Slurm gives no verdict while an epilog runs */
        controller_ask_outcome(warden->ticket->job_id, outcome);
    }
    monitor_judge(warden->monitor, outcome);
    int result = site && geteuid() == 0 && warden->introduction.is_first_node
                     ? history_publish_site(site, &warden->monitor->record, error)
                     : 0;
    dismiss_escort(warden);
    monitor_destroy(warden->monitor, 0);
    return result;
}

/* Grid Engine's prolog has the job's environment and output, so the warden can introduce the job itself. */
static void look_for_job(struct warden *warden, const struct mailbox *mailbox) {
    struct introduction introduction = {0};
    if (warden->ticket->syntax == SYNTAX_PBS)
        scout_start(warden->ticket, mailbox);
    if (!warden->ticket->shepherd)
        return;
    introduction_write(&introduction, warden->ticket->shepherd);
    meet_job(warden, &introduction, getegid());
}

int warden_run(const struct ticket *ticket, const struct mailbox *mailbox, int *ready_fd,
               struct error *error) {
    struct warden warden = {ticket, .escort_fd = -1, .epilog_fd = -1};
    AUTO_CLOSE int mailbox_fd = warden.mailbox_fd = mailbox_open(mailbox, ticket->owner, error);
    int result = mailbox_fd < 0 ? mailbox_fd : policy_file_read_site(&warden.policy_file, error);
    fd_close(ready_fd);
    if (result == 0)
        look_for_job(&warden, mailbox);
    if (mailbox_fd >= 0 && (result < 0 || !keep_watch(&warden))) {
        warden.outcome = (struct outcome){.has_status = true, .status = HR_LOST};
        unlink(mailbox->path);
    }
    if (warden.monitor)
        result = close_case(&warden, error);
    fd_close(&warden.epilog_fd);
    policy_file_destroy(&warden.policy_file);
    return result;
}
