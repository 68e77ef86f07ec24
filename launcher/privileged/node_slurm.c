/* All that the node's process asks and tells Slurm's controller. */
#include "privileged/node.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "os/file.h"
#include "privileged/hook_requests.h"
#include "slurm/listing.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

/* Slurm looks at time limits only twice a minute, so a wait as short as this is not given back. */
#define BRIEF_WAIT_SEC 10.0

#define RETRY_SEC 5.0
#define TURN_RETRY_SEC 30.0

/* Slurm's SIGTERM can miss a job that is just starting, and its node then takes no job for half a minute. So
 * a top-up also ends when it is taken out of the ledger, or with the last job there if nobody is left to do
 * that. */
#define TOP_UP_SCRIPT                                                       \
    "--wrap=while set -- " LEDGER_JOB "*; [ -e \"$1\" -a -e " LEDGER_TOP_UP \
    "$SLURM_JOB_ID ]; do sleep 1; done"

/* For this long after a top-up is replaced, the controller may count the old one or the new one unseen. */
#define CHANGE_SEC 10.0

enum {
    NUMBER,
    ID,
    HOST,
    BATCH,
    NODES,
    MEMORY,
    RESOURCES,
    LIMIT,
    SUBMIT,
    START,
    COMMENT,
    QOS,
    NAME,
    FIELD_COUNT
};

static const char *const fields[FIELD_COUNT + 1] = {
    "JobID",     "JobArrayID", "BatchHost", "BatchFlag",     "NumNodes", "MinMemory", "tres-alloc",
    "TimeLimit", "SubmitTime", "StartTime", "admin_comment", "QOS",      "Name"};

/* The output of a command that succeeds, for free(), or NULL. */
static char *ask(const char *const *words) {
    AUTO_CLOSE int fd = memfd_create("answer", MFD_CLOEXEC);
    off_t size = hook_run_command((char *const *)words, fd) ? lseek(fd, 0, SEEK_END) : -1;
    char *answer = size < 0 ? NULL : malloc((size_t)size + 1);
    if (answer)
        file_reread(fd, answer, (size_t)size + 1);
    return answer;
}

static bool tell(const char *const *words) {
    return hook_run_command((char *const *)words, STDOUT_FILENO);
}

static char *list_jobs(struct listing *listing, const char *option, const char *value) {
    if (!listing_init(listing, fields))
        return NULL;
    return listing->rest = ask((const char *[]){"squeue", "--local", "--all", "--noheader", listing->option,
                                                option, value, NULL});
}

/* The number of one task of an array lists all of its tasks. Returns what `row` points into, or NULL. */
static char *find_job(const struct ledger_job *job, char **row) {
    struct listing listing;
    char *answer = list_jobs(&listing, "--jobs", job->context.job_id);
    while (answer && listing_next(&listing, row))
        if (strcmp(row[NUMBER], job->context.job_id) == 0)
            return answer;
    free(answer);
    return NULL;
}

static double figure_after(const char *text, const char *key) {
    const char *found = strstr(text, key);
    return found ? listing_bytes(found + strlen(key)) : 0;
}

static double bytes_per_node(char *const *row) {
    return figure_after(row[RESOURCES], "mem=") / fmax(strtod(row[NODES], NULL), 1);
}

static struct booking_comment booking_of(char *const *row) {
    return booking_comment_parse(row[COMMENT], listing_bytes(row[MEMORY]), listing_seconds(row[LIMIT]));
}

static void list(const struct node_jobs *node, struct ledger_job *job) {
    char *row[FIELD_COUNT];
    AUTO_FREE char *answer = find_job(job, row);
    job->command_at =
        answer ? 0 : clock_monotonic_sec() + fmax(RETRY_SEC, (clock_monotonic_sec() - job->joined_at) / 20);
    if (!answer)
        return;
    TEXT_SET(job->id, "%s", strncmp(row[ID], row[NUMBER], strlen(row[NUMBER])) == 0 ? row[ID] : row[NUMBER]);
    TEXT_SET(job->name, "%s", row[NAME]);
    TEXT_SET(job->qos, "%s", row[QOS]);
    job->is_batch = *row[BATCH] != '0';
    job->is_first_node = strcmp(row[HOST], node->name) == 0;
    job->nodes = strtod(row[NODES], NULL);
    job->listed_bytes = bytes_per_node(row);
    job->limit_sec = listing_seconds(row[LIMIT]);
    job->submit_epoch_sec = strtod(row[SUBMIT], NULL);
    job->start_epoch_sec = strtod(row[START], NULL);
    job->booking = booking_of(row);
    job->is_in_turn = job->nodes <= 1 || job->booking.booked[HR_MEMORY] == 0;
    __atomic_store_n(&job->is_listed, true, __ATOMIC_RELEASE);
}

/* Two jobs of several nodes could each begin on one node and wait for the other on the next. So the later one
 * waits until it fits beside the whole requests of the earlier ones, even those that have no step here yet.
 */
static void await_turn(const struct node_jobs *node, struct ledger_job *job) {
    struct listing listing;
    AUTO_FREE char *answer = list_jobs(&listing, "--nodelist", node->name);
    double earlier_bytes = 0;
    for (char *row[FIELD_COUNT]; answer && listing_next(&listing, row);) {
        struct booking_comment booking = booking_of(row);
        double later_sec = strtod(row[START], NULL) - job->start_epoch_sec;
        bool is_earlier = later_sec < 0 || (later_sec == 0 && atol(row[NUMBER]) < atol(job->context.job_id));
        if (is_earlier && booking.booked[HR_MEMORY] > 0 && strtod(row[NODES], NULL) > 1)
            earlier_bytes += bytes_per_node(row) * booking.owner[HR_MEMORY] / booking.booked[HR_MEMORY];
    }
    job->is_in_turn =
        answer && earlier_bytes + (double)job->request_bytes <= (double)node->ledger->memory.bytes;
    job->command_at = job->is_in_turn ? 0 : clock_monotonic_sec() + (answer ? TURN_RETRY_SEC : RETRY_SEC);
}

/* A job that is held gets a lead on top, for a controller that goes away, and gives that back when it goes
 * on. */
static double owed_sec(const struct ledger_job *job) {
    double held_sec = 60 * ceil((job->held_sec - BRIEF_WAIT_SEC) / 60);
    if (job->held_at == 0 || job->held_sec < BRIEF_WAIT_SEC)
        return fmax(held_sec, 0);
    return job->given_sec >= job->held_sec + BOOKING_LEAD_SEC - 60 ? job->given_sec
                                                                   : held_sec + BOOKING_LEAD_SEC;
}

static bool is_extension_due(const struct ledger_job *job) {
    return job->is_first_node && job->booking.booked[HR_TIME] > 0 && !job->is_extended &&
           (job->wants_whole_time ||
            clock_epoch_sec() >= job->start_epoch_sec + job->limit_sec - job->booking.lead_sec);
}

static void confirm_time(struct ledger_job *job) {
    job->given_sec = job->sent_given_sec;
    job->is_extended |= job->sent_extension;
    job->sent_limit_sec = 0;
}

/* It adds to the limit that the job has now, since an admin, a rescue or another node may have changed that.
 * The answer to an earlier try may have been lost, and the limit then shows whether it was taken. */
static void extend(const struct node_jobs *node, struct ledger_job *job) {
    char *row[FIELD_COUNT], id[80], limit[48];
    AUTO_FREE char *answer = find_job(job, row);
    (void)node;
    job->command_at = clock_monotonic_sec() + RETRY_SEC;
    if (!answer)
        return;
    double now_sec = listing_seconds(row[LIMIT]), owner_sec = job->booking.owner[HR_TIME];
    if (now_sec > 0 && now_sec == job->sent_limit_sec)
        confirm_time(job);
    job->sent_given_sec = owed_sec(job);
    job->sent_extension = is_extension_due(job);
    job->sent_limit_sec = now_sec + job->sent_given_sec - job->given_sec;
    if (job->sent_extension && now_sec < owner_sec + job->given_sec)
        job->sent_limit_sec += owner_sec - job->booking.booked[HR_TIME];
    TEXT_SET(id, "JobId=%s", job->id);
    TEXT_SET(limit, "TimeLimit=%.0f", job->sent_limit_sec / 60);
    if (now_sec == 0 || job->sent_limit_sec == now_sec || job->sent_limit_sec <= 0 ||
        tell((const char *[]){"scontrol", "update", id, limit, NULL}))
        confirm_time(job);
}

node_command *node_next_command(const struct node_jobs *node, const struct ledger_job *job) {
    if (job->is_top_up || clock_monotonic_sec() < job->command_at)
        return NULL;
    if (!job->is_listed)
        return list;
    if (is_extension_due(job) || owed_sec(job) != job->given_sec || job->sent_limit_sec > 0)
        return extend;
    return !job->is_in_turn && node->ledger->memory.bytes > 0 ? await_turn : NULL;
}

static void ask_node(const struct node_jobs *node) {
    struct ledger_node *ledger = node->ledger;
    AUTO_FREE char *answer =
        ask((const char *[]){"scontrol", "--local", "-o", "show", "node", node->name, NULL});
    double known_bytes = (double)node->booked_bytes;
    bool is_changing = clock_monotonic_sec() < ledger->top_up_at + CHANGE_SEC;
    double most_bytes = is_changing ? (double)ledger->unseen_bytes : INFINITY;
    ledger->unseen_bytes = 0;
    if (!answer || figure_after(answer, " RealMemory=") == 0)
        return;
    for (const struct node_job *job = node->jobs; job < node->jobs + node->count; job++)
        known_bytes += job->ledger->is_top_up ? (double)job->ledger->slurm_bytes : 0;
    ledger->memory.bytes =
        (uint64_t)(figure_after(answer, " RealMemory=") - figure_after(answer, " MemSpecLimit="));
    ledger->unseen_bytes =
        (uint64_t)fmin(fmax(figure_after(answer, " AllocMem=") - known_bytes, 0), most_bytes);
    ledger->asked_at = clock_monotonic_sec();
}

struct slurm_word {
    char text[300];
};

static struct slurm_word word(const char *option, const char *value) {
    struct slurm_word joined;
    TEXT_SET(joined.text, "%s%s", option, value);
    return joined;
}

/* Returns the job's id, or 0. With no bytes it asks for all of the node's memory, and comes after a top-up.
 */
static unsigned long submit(const struct node_jobs *node, uint64_t bytes) {
    char memory[48];
    TEXT_SET(memory, "--mem=%" PRIu64, bytes / MIB_BYTES);
    AUTO_FREE char *answer = ask(
        (const char *[]){"sbatch", "--parsable", "--partition", TOP_UP_PARTITION, "--nodelist", node->name,
                         "--job-name", word("top-up-", node->name).text, memory, TOP_UP_LIMIT, "--no-requeue",
                         "--output=/dev/null", word("--chdir=", ledger_path(node->name, "", "").text).text,
                         bytes ? TOP_UP_SCRIPT : "--wrap=true", bytes ? "--priority=TOP" : NULL, NULL});
    node->ledger->is_unsure |= !answer;
    return answer ? strtoul(answer, NULL, 10) : 0;
}

static void cancel(const struct node_jobs *node, unsigned long id) {
    char text[24];
    TEXT_SET(text, "%lu", id);
    node->ledger->is_unsure |= id > 0 && !tell((const char *[]){"scancel", "--quiet", text, NULL});
    unlink(ledger_path(node->name, LEDGER_TOP_UP, text).text);
}

static void cancel_all(const struct node_jobs *node) {
    struct ledger_node *ledger = node->ledger;
    if (tell((const char *[]){"scancel", "--user=root", "--name", word("top-up-", node->name).text, NULL})) {
        ledger->is_unsure = false;
        ledger->top_up_id = ledger->closing_id = 0;
    }
}

/* The new top-up is in the queue before the old one goes, so that no other job can take the memory between
 * them. It need not have started for its memory to be used, since it is the first job that the node will
 * take. Even one that Slurm refuses counts: a job that is then sent into that memory waits at its gate. */
static void replace_top_up(const struct node_jobs *node, uint64_t bytes) {
    struct ledger_node *ledger = node->ledger;
    unsigned long old_id = ledger->top_up_id;
    ledger->top_up_id = bytes > 0 ? submit(node, bytes) : 0;
    ledger->top_up_has_run = false;
    ledger->top_up_at = clock_monotonic_sec();
    ledger->memory.top_up_bytes = bytes;
    cancel(node, old_id);
}

void node_update_books(const struct node_jobs *node) {
    struct ledger_node *ledger = node->ledger;
    uint64_t wished_bytes = roundup(node->wished_bytes, MIB_BYTES);
    ledger->is_changing = true;
    if (ledger->is_unsure)
        cancel_all(node);
    if (wished_bytes > 0 || (ledger->memory.top_up_bytes == 0 && !ledger->closing_id && node->count > 0))
        ask_node(node);
    uint64_t taken_bytes = MIN(node->booked_bytes + ledger->unseen_bytes, ledger->memory.bytes);
    uint64_t lent_bytes = node->granted_bytes - MIN(node->booked_bytes, node->granted_bytes);
    uint64_t bytes =
        roundup(MIN(wished_bytes, MAX(ledger->memory.bytes - taken_bytes, lent_bytes)), MIB_BYTES);
    if (bytes < wished_bytes && !ledger->closing_id)
        ledger->closing_id = submit(node, 0);
    if (bytes != ledger->memory.top_up_bytes ||
        (bytes > 0 && (!ledger->top_up_id || clock_monotonic_sec() > ledger->top_up_at + TOP_UP_RENEWAL_SEC)))
        replace_top_up(node, bytes);
    if (bytes == wished_bytes) {
        cancel(node, ledger->closing_id);
        ledger->closing_id = 0;
    }
    ledger->unseen_bytes = wished_bytes > 0 ? ledger->unseen_bytes : 0;
    ledger->is_changing = false;
}
