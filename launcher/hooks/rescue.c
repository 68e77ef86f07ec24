#include "hooks/rescue.h"

#include "hooks/controller.h"
#include "os/cleanup.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/machine.h"
#include "text/units.h"
#include <math.h>
#include <string.h>
#include <sys/param.h>

/* Slurm repeats a job's limit on each step, and on the user's part of a step. */
#define LIMITED_DEPTH 2

/* Of the node's memory, this share is never lent. */
#define RESERVE_SHARE 0.02

struct descent {
    int version, depth_left;
    uint64_t from_bytes, to_bytes;
    double unclaimed_bytes;
};

static uint64_t read_limit(int version, int folder_fd) {
    uint64_t bytes = UNLIMITED;
    file_read_number(folder_fd, control_file(version, CONTROL_MEMORY), &bytes);
    return bytes;
}

static void add_to_file(int folder_fd, const char *file, uint64_t least_bytes, uint64_t extra_bytes) {
    uint64_t bytes;
    if (file_read_number(folder_fd, file, &bytes) == 0 && bytes >= least_bytes && bytes < UNLIMITED / 4)
        file_write(folder_fd, file, "%" PRIu64, bytes + extra_bytes);
}

/* A step with a smaller limit of its own keeps it. On v1 the limit with swap may never be the lower one. */
static void raise_limits(int parent_fd, const char *name, void *context) {
    struct descent below = *(struct descent *)context;
    AUTO_CLOSE int fd = folder_open(parent_fd, name);
    if (read_limit(below.version, fd) == below.from_bytes) {
        uint64_t extra_bytes = below.to_bytes - below.from_bytes;
        if (below.version == 1)
            add_to_file(fd, control_file(1, CONTROL_SWAP), 0, extra_bytes);
        add_to_file(fd, control_file(below.version, CONTROL_MEMORY), 0, extra_bytes);
        add_to_file(fd, control_file(below.version, CONTROL_SOFT_LIMIT), below.from_bytes / 2, extra_bytes);
    }
    if (below.depth_left-- > 0)
        hierarchy_visit_children(fd, raise_limits, &below);
}

static void move_limit(const struct cgroup_place *place, uint64_t from_bytes, uint64_t to_bytes) {
    raise_limits(AT_FDCWD, place->in[CONTROLLER_MEMORY].path,
                 &(struct descent){place->version, LIMITED_DEPTH, from_bytes, to_bytes});
}

static void add_unclaimed(int parent_fd, const char *name, void *context) {
    struct descent *descent = context;
    struct counters counters;
    AUTO_CLOSE int fd = folder_open(parent_fd, name);
    uint64_t limit_bytes = read_limit(descent->version, fd);
    if (limit_bytes < UNLIMITED / 4 && counters_read(descent->version, fd, -1, &counters) == 0) {
        descent->unclaimed_bytes += (double)(limit_bytes - MIN(limit_bytes, counters.need_bytes));
    } else if (descent->depth_left > 0) {
        descent->depth_left--;
        hierarchy_visit_children(fd, add_unclaimed, descent);
        descent->depth_left++;
    }
}

/* What is free, less all that the node's jobs have been promised and are yet to use. v1 groups jobs by user.
 */
static double room_bytes(const struct cgroup_place *place) {
    struct descent descent = {place->version, .depth_left = place->version == 1};
    AUTO_CLOSE int job_fd = folder_open(AT_FDCWD, place->in[CONTROLLER_MEMORY].path);
    AUTO_CLOSE int jobs_fd = folder_open(job_fd, place->version == 1 ? "../.." : "..");
    hierarchy_visit_children(jobs_fd, add_unclaimed, &descent);
    return machine_meminfo_bytes("MemAvailable") - descent.unclaimed_bytes -
           RESERVE_SHARE * machine_meminfo_bytes("MemTotal");
}

static uint64_t job_limit(const struct cgroup_place *place) {
    AUTO_CLOSE int fd = folder_open(AT_FDCWD, place->in[CONTROLLER_MEMORY].path);
    return place->version ? read_limit(place->version, fd) : UNLIMITED;
}

static const char *add_memory(struct rescuer *rescuer, double wished_bytes, struct rescue *ruling) {
    uint64_t limit_bytes = job_limit(rescuer->place);
    if (limit_bytes >= UNLIMITED / 4)
        return "no cgroup limits the job's memory";
    if (rescuer->first_bytes == 0)
        rescuer->first_bytes = limit_bytes;
    double most_bytes = (double)rescuer->first_bytes + rescuer->policy->of[POLICY_RESCUE_MEMORY].number;
    double extra_bytes = floor((fmin(wished_bytes, most_bytes) - (double)limit_bytes) / MIB) * MIB;
    ruling->from = ruling->to = (double)limit_bytes;
    if (!(extra_bytes > 0))
        return "the site allows no more";
    if (extra_bytes > room_bytes(rescuer->place))
        return "the node has no memory to spare";
    move_limit(rescuer->place, limit_bytes, limit_bytes + (uint64_t)extra_bytes);
    rescuer->raised_bytes = job_limit(rescuer->place);
    ruling->to = (double)rescuer->raised_bytes;
    return "the cgroup would not take it";
}

/* Cuts `minutes` to what the site's limits leave. Returns why they leave nothing, or NULL. */
static const char *fit_extension(const struct job_listing *listing, double *minutes) {
    double site_sec = controller_site_limit_sec(listing);
    double free_sec = controller_reservation_limit_sec(listing);
    *minutes = fmin(*minutes, floor((fmin(site_sec, free_sec) - listing->limit_sec) / 60));
    if (site_sec == 0 || free_sec == 0)
        return "Slurm did not say what the site's limits are";
    if (*minutes > 0)
        return NULL;
    return site_sec <= free_sec ? "the job has reached the site's limit (MaxTime or MaxWall)"
                                : "a reservation leaves no room";
}

/* Only the warden on the job's first node extends it, so that happens once however many nodes it has. */
static const char *add_time(struct rescuer *rescuer, double extra_sec, struct rescue *ruling) {
    struct job_listing listing;
    const char *node = getenv("SLURMD_NODENAME"), *job_id = rescuer->ticket->job_id;
    double minutes = fmin(ceil(extra_sec / 60), floor(rescuer->policy->of[POLICY_RESCUE_TIME].number / 60));
    if (rescuer->has_tried_time || !(minutes > 0))
        return "the site allows no more";
    rescuer->has_tried_time = true;
    if (!controller_list(job_id, &listing) || listing.limit_sec == 0)
        return "Slurm did not say what the limit is";
    if (!node || strcmp(node, listing.first_node) != 0)
        return "this is not the job's first node";
    const char *refusal = fit_extension(&listing, &minutes);
    if (refusal)
        return refusal;
    ruling->from = listing.limit_sec;
    ruling->to = controller_extend(job_id, &listing, minutes);
    return "Slurm refused";
}

struct rescue rescuer_rule(struct rescuer *rescuer, const struct rescue *plea) {
    struct rescue ruling = {plea->resource == HR_MEMORY ? HR_MEMORY : HR_TIME};
    const char *refusal = rescuer->ticket->syntax != SYNTAX_SLURM ? "only Slurm's jobs are rescued"
                          : ruling.resource == HR_MEMORY          ? add_memory(rescuer, plea->to, &ruling)
                                                         : add_time(rescuer, plea->to - plea->from, &ruling);
    if (ruling.to <= ruling.from)
        snprintf(ruling.refusal, sizeof ruling.refusal, "%s", refusal);
    return ruling;
}

void rescuer_uphold(const struct rescuer *rescuer) {
    if (rescuer->raised_bytes > rescuer->first_bytes)
        move_limit(rescuer->place, rescuer->first_bytes, rescuer->raised_bytes);
}
