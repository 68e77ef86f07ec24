#include "job/deadline.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "os/file.h"
#include "text/units.h"
#include <math.h>
#include <string.h>

/* A job script may run thousands of short commands, which must not each call on the controller. */
#define FIRST_QUESTION_SEC 2.0
#define LEAST_GAP_SEC 10.0
#define MOST_GAP_SEC 3600.0
#define ANSWER_CHECK_SEC 0.1
#define UNASKED_SHARE 0.7

/* A time warning waits for the first answer at most this long, and for at most this share of the time left.
 */
#define MOST_WARNING_DELAY_SEC 30.0
#define WARNING_DELAY_SHARE 0.5

/* Answers come in whole seconds, and late. */
#define NOISE_SEC 3.0

/* The command runs inside the job's cgroup, and must not be what tips it over. */
#define COMMAND_BYTES (16 * MIB)

#define ADDRESS_SPACE_MARGIN 1.2

void deadline_init(struct deadline *deadline, const struct allocation *allocation) {
    *deadline = (struct deadline){
        .allocation = allocation, .asks = inquiry_is_possible(allocation), .inquiry.job = *allocation};
}

void deadline_destroy(struct deadline *deadline) {
    inquiry_reset(&deadline->inquiry);
}

void deadline_allow_memory(struct sampler *sampler, uint64_t memory_bytes) {
    struct resource_limits *memory = &sampler->effective.of[HR_MEMORY];
    memory->cgroup = memory->batch = (double)memory_bytes;
    sampler_update_limit(sampler, HR_MEMORY);
}

void deadline_watch_memory(struct deadline *deadline, const struct sampler *sampler,
                           const struct cgroup_place *place) {
    deadline->place = *place;
    deadline->lowest_bytes = sampler->effective.system ? sampler->effective.of[HR_MEMORY].cgroup : 0;
}

/* Only a new low counts, since Slurm undoes a rescue for a moment whenever it starts a step. */
void deadline_follow_memory(struct deadline *deadline, struct sampler *sampler) {
    struct resource_limits *memory = &sampler->effective.of[HR_MEMORY];
    char path[CGROUP_PATH_MAX];
    double bytes = deadline->lowest_bytes > 0
                       ? (double)hierarchy_find_tightest(&deadline->place, CONTROL_MEMORY, path)
                       : 0;
    if (bytes == 0 || bytes >= deadline->lowest_bytes)
        return;
    sampler_note(sampler, VOLUME_SILENT, "limit_lowered", "the job's memory limit was lowered: %s -> %s",
                 size_format(deadline->lowest_bytes).text, size_format(bytes).text);
    deadline->was_lowered = true;
    deadline->lowest_bytes = memory->cgroup = bytes;
    memory->batch = fmin(memory->batch, bytes);
    sampler_update_limit(sampler, HR_MEMORY);
}

static double left_after_raises(const struct deadline *deadline, const struct sampler *sampler,
                                double left_sec) {
    return deadline->least_sec > 0 ? fmax(left_sec, deadline->least_sec - sampler_elapsed_sec(sampler))
                                   : left_sec;
}

static double warning_delay_sec(double left_sec) {
    return fmin(WARNING_DELAY_SHARE * left_sec, MOST_WARNING_DELAY_SEC);
}

/* The environment keeps the first deadline after an extension, so one that is past waits for an answer. */
static void begin(struct deadline *deadline, struct sampler *sampler) {
    double left_sec =
        left_after_raises(deadline, sampler, deadline->allocation->deadline_epoch_sec - clock_epoch_sec());
    bool is_given = deadline->allocation->deadline_epoch_sec > 0;
    if (is_given && (left_sec > 0 || !deadline->asks))
        sampler_set_deadline(sampler, left_sec);
    deadline->due_sec =
        sampler->start_sec +
        (is_given && left_sec > 0 ? fmin(left_sec / 8, FIRST_QUESTION_SEC) : FIRST_QUESTION_SEC);
    if (deadline->asks && deadline->allocation->scheduler->topics & TOPIC_SITE_LIMIT)
        sampler->site_limit_due_sec = sampler->start_sec + warning_delay_sec(left_sec);
    deadline->has_begun = true;
}

void deadline_take(struct deadline *deadline, struct sampler *sampler, double left_sec) {
    if (deadline->has_answer || deadline->inquiry.pid)
        return;
    sampler_set_deadline(sampler, left_sec);
    deadline->due_sec = clock_monotonic_sec() + UNASKED_SHARE * left_sec;
    deadline->has_begun = true;
    sampler->site_limit_due_sec = INFINITY;
}

double deadline_hurry(struct deadline *deadline, struct sampler *sampler) {
    if (!sampler->has_waiting_warning || isfinite(sampler->site_limit_due_sec))
        return INFINITY;
    deadline->due_sec = clock_monotonic_sec();
    sampler->site_limit_due_sec =
        deadline->due_sec + warning_delay_sec(sampler->deadline_sec - deadline->due_sec);
    return 0;
}

/* An ended command's number may go to a process of the job, so only the latest stays excluded. */
static void exclude_asker(struct deadline *deadline, struct pid_list *excluded) {
    for (size_t i = 0; i < excluded->count; i++)
        if (excluded->pids[i] == deadline->last_asker)
            excluded->pids[i] = excluded->pids[--excluded->count];
    deadline->last_asker = deadline->inquiry.pid;
    pid_list_add(excluded, deadline->last_asker);
}

static bool has_room_to_ask(const struct sampler *sampler) {
    return sampler->probe->scope == SCOPE_CGROUP ||
           (double)(sampler->probe->reading.need_bytes + COMMAND_BYTES) <
               sampler->effective.of[HR_MEMORY].least.value;
}

/* The scheduler's word on memory replaces the environment's, which may be inherited. A cgroup that enforces
 * a limit knows better still, since a rescue may have raised it. */
static void take_request(struct sampler *sampler, const struct job_status *status) {
    struct effective_limits *effective = &sampler->effective;
    struct request_form *form = &effective->form;
    double shares = status->basis == MEMORY_PER_CPU ? fmax(form->cpus, 1) : 1;
    struct resource_limits *memory = &effective->of[HR_MEMORY];
    bool is_enforced = memory->cgroup > 0 && !(memory->batch > 0 && memory->batch < memory->cgroup);
    if (status->memory_bytes > 0 && !is_enforced && form->basis != MEMORY_PER_GPU) {
        memory->batch = status->memory_bytes * shares;
        sampler_update_limit(sampler, HR_MEMORY);
    }
    if ((status->memory_bytes > 0 || status->basis == MEMORY_PER_CPU) && form->basis != MEMORY_PER_GPU)
        form->basis = status->basis;
    form->most_sec = status->most_sec;
    memcpy(form->chunks, status->chunks, sizeof form->chunks);
}

/* Returns the time to the next question, which shrinks as the deadline nears. */
static double take_answer(struct deadline *deadline, struct sampler *sampler,
                          const struct job_status *status) {
    const struct inquiry *inquiry = &deadline->inquiry;
    double now_sec = clock_monotonic_sec(), asked_ago_sec = now_sec - inquiry->start_sec;
    if (!status->has_time)
        return LEAST_GAP_SEC * exp2(deadline->failures++);
    double left_sec = left_after_raises(deadline, sampler, status->left_sec - asked_ago_sec);
    deadline->failures = 0;
    if (!deadline->has_answer)
        take_request(sampler, status);
    deadline->has_answer = true;
    bool has_moved = sampler->deadline_sec > 0 && status->left_sec > 0 &&
                     fabs(now_sec + left_sec - sampler->deadline_sec) > NOISE_SEC;
    if (has_moved)
        sampler->effective.stated_time_sec = 0;
    if (isinf(left_sec) || sampler->deadline_sec == 0 || has_moved)
        sampler_set_deadline(sampler, left_sec);
    return fmax(left_sec > 0 ? left_sec / 3 : now_sec - sampler->deadline_sec, LEAST_GAP_SEC);
}

/* What does not change is asked for only until it has been answered. */
static void ask(struct deadline *deadline, struct sampler *sampler) {
    struct job_status status = {0};
    unsigned topics = TOPIC_TIME_LEFT | (deadline->has_answer ? 0 : TOPIC_REQUEST | TOPIC_SITE_LIMIT);
    if (!inquiry_advance(&deadline->inquiry, topics, &status)) {
        exclude_asker(deadline, &sampler->probe->tree.excluded);
        return;
    }
    deadline->due_sec = clock_monotonic_sec() + fmin(take_answer(deadline, sampler, &status), MOST_GAP_SEC);
    sampler->site_limit_due_sec = 0;
    inquiry_reset(&deadline->inquiry);
}

static double address_space_bytes(pid_t pid) {
    char status[4096];
    process_read(pid, "status", status, sizeof status);
    return (double)file_field(status, "VmPeak") * KIB;
}

/* Grid Engine adds up the address space of all of a job's processes, and headroom has two among them. */
static void measure_address_space(struct sampler *sampler) {
    CLEANUP(pid_list_free) struct pid_list pids = {0};
    double bytes = 2 * address_space_bytes(getpid());
    probe_list(sampler->probe, &pids);
    for (size_t i = 0; i < pids.count; i++)
        bytes += address_space_bytes(pids.pids[i]);
    sampler->effective.address_space_bytes =
        fmax(sampler->effective.address_space_bytes, ADDRESS_SPACE_MARGIN * bytes);
}

double deadline_follow(struct deadline *deadline, struct sampler *sampler) {
    struct inquiry *inquiry = &deadline->inquiry;
    double now_sec = clock_monotonic_sec();
    if (!deadline->has_begun)
        begin(deadline, sampler);
    deadline_follow_memory(deadline, sampler);
    if (deadline->allocation->scheduler && deadline->allocation->scheduler->limits_address_space)
        measure_address_space(sampler);
    if (!deadline->asks)
        return INFINITY;
    if (inquiry->pid || (now_sec >= deadline->due_sec && has_room_to_ask(sampler)))
        ask(deadline, sampler);
    else if (now_sec >= deadline->due_sec)
        deadline->due_sec = now_sec + LEAST_GAP_SEC;
    return inquiry->pid ? fmax(ANSWER_CHECK_SEC, (now_sec - inquiry->start_sec) / 8)
                        : deadline->due_sec - now_sec;
}
