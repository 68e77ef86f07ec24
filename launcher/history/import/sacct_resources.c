/* What a row of sacct says was allocated and used. Most figures can come from a column or from a TRES list.
 */
#include "history/import/formats.h"

#include "text/units.h"
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* sacct rounds sizes, and a request for each CPU may count threads where the allocation counts cores. */
#define MOST_OVER_ALLOCATED 2.1

/* The sum of the amounts for a key in a list such as "cpu=4,mem=16G" or "gpu:a100:2", or NAN. A key that ends
 * in a colon stands for all that start so. */
static double listed_amount(const char *list, const char *key, double bare) {
    double sum = NAN, amount;
    for (size_t length; list && *list; list += length + (list[length] == ',')) {
        char item[128];
        length = strcspn(list, ",");
        if (strncasecmp(list, key, strlen(key)) != 0)
            continue;
        snprintf(item, sizeof item, "%.*s", (int)length, list);
        if (value_size(strrchr(item, strchr(item, '=') ? '=' : ':') + 1, bare, &amount))
            sum = fmax(sum, 0) + amount;
    }
    return sum;
}

static double tres_amount(const struct row *row, const char *key, double bare) {
    return fmax(listed_amount(row_text(row, row_either(row, "AllocTRES", "ReqTRES")), key, bare), 0);
}

static double count_of(struct row *row, const char *first, const char *second, const char *tres) {
    double count = row_count(row, first);
    count = count > 0 ? count : row_count(row, second);
    return count > 0 ? count : tres_amount(row, tres, 1);
}

/* "n[01-04,07],gpu1" is six. */
static double count_hosts(const char *at) {
    double total = 0, product = 1;
    for (char *end; at && *at && !strchr(at, ' '); at++) {
        if (*at == '[') {
            double count = 0;
            for (; (*at == '[' || *at == ',') && at[1]; at = end) {
                double first = (double)strtoul(at + 1, &end, 10);
                count += *end == '-' ? (double)strtoul(end + 1, &end, 10) - first + 1 : 1;
            }
            product *= count;
        }
        if (!*at || *at == '+') /* cut short */
            return 0;
        if (*at == ',' || !at[1])
            total += product, product = 1;
    }
    return total;
}

static double count_nodes(struct row *row) {
    double count = count_of(row, "NNodes", "AllocNodes", "node=");
    return count > 0 ? count : count_hosts(row_text(row, "NodeList"));
}

static double count_gpus(struct row *row, double nodes) {
    double count = fmax(tres_amount(row, "gres/gpu=", 1), tres_amount(row, "gres/gpu:", 1));
    count = count > 0 ? count : listed_amount(row_text(row, "AllocGRES"), "gpu:", 1);
    return count > 0 ? count : fmax(listed_amount(row_text(row, "ReqGRES"), "gpu:", 1) * fmax(nodes, 1), 0);
}

/* Slurm marks a request for each CPU by the top bit of its 32 or 64, and some versions print that bit too. */
static double flagged_cpu_bytes(const char *cell) {
    char *unit;
    unsigned long long mebibytes = strtoull(cell, &unit, 10);
    unsigned long long flag = mebibytes >> 63 ? 1ULL << 63 : 1ULL << 31;
    return mebibytes > flag && mebibytes - flag < 1ULL << 31 && strchr("Mmn", *unit)
               ? (double)(mebibytes - flag) * MIB
               : 0;
}

/* Returns the request for one node. ReqMem is the whole job's, but before Slurm 21.08 it ends in "c" for each
 * CPU or "n" for each node.
 */
static double asked_bytes(struct row *row, double cpus, double nodes) {
    char text[32];
    const char *cell = row_text(row, "ReqMem") ? row_cell(row, "ReqMem") : "?";
    size_t length = strlen(cell);
    int last = tolower((unsigned char)cell[length - 1]);
    double bytes = flagged_cpu_bytes(cell);
    if (bytes > 0)
        return bytes * ceil(cpus / nodes);
    snprintf(text, sizeof text, "%.*s", (int)length - (last == 'c' || last == 'n'), cell);
    if (last != '?' && !value_size(text, MIB, &bytes))
        row_reject(row, "ReqMem", "a size like 4G, 4Gn or 500Mc");
    return bytes * (last == 'c' ? ceil(cpus / nodes) : last == 'n' ? 1 : 1 / nodes);
}

/* With --mem=0 or --exclusive the job holds more than it says, which AllocTRES shows. One node cannot have
 * been asked for far more than the whole job was given. */
static uint64_t requested_bytes(struct row *row, double cpus, double nodes) {
    double bytes = asked_bytes(row, cpus, nodes), listed_bytes = tres_amount(row, "mem=", MIB);
    if (listed_bytes > 0 && bytes > MOST_OVER_ALLOCATED * listed_bytes) {
        import_drop_figure(row->import, lines_number(row->import->lines),
                           "ReqMem is more than its TRES have, so those are used");
        bytes = 0;
    }
    return node_share(fmax(bytes, row_text(row, "AllocTRES") || bytes == 0 ? listed_bytes / nodes : 0), 1);
}

double sacct_count_cpus(struct row *row) {
    return count_of(row, "NCPUS", "AllocCPUS", "cpu=");
}

void sacct_read_allocation(struct row *row, struct logged_job *job) {
    struct hr_job *about = &job->record.run.job;
    about->cpus = sacct_count_cpus(row);
    about->cpus = about->cpus > 0 ? about->cpus : row_count(row, "ReqCPUS");
    job->nodes = count_nodes(row);
    job->tasks = row_count(row, "NTasks");
    job->gpus = count_gpus(row, job->nodes);
    about->requested_bytes = requested_bytes(row, about->cpus, fmax(job->nodes, 1));
}

static double used_amount(const struct row *row, const char *column, const char *key) {
    return listed_amount(row_text(row, column), key, 1);
}

/* Slurm gives the memory of the largest task and the mean. On one node the peak is the total of the tasks.
 * The fullest of several nodes holds at most that total, and at most its share of the tasks times the
 * largest. */
static void read_memory(struct row *row, struct logged_job *job, double tasks) {
    double most = fmax(row_size(row, "MaxRSS", 1),
                       row_text(row, "MaxRSS") ? 0 : used_amount(row, "TRESUsageInMax", "mem="));
    double mean = fmax(row_size(row, "AveRSS", 1),
                       row_text(row, "AveRSS") ? 0 : used_amount(row, "TRESUsageInAve", "mem="));
    double nodes = count_nodes(row), limit = (double)job->record.run.job.requested_bytes;
    nodes = fmin(fmax(nodes > 0 ? nodes : job->nodes, 1), tasks);
    double bytes = fmax(most, mean > 0 ? tasks * mean : tasks * most), even = bytes / nodes;
    if (most > 0)
        bytes = fmin(bytes, ceil(tasks / nodes) * most);
    if (limit >= fmax(most, mean > 0 ? even : 0) && (nodes > 1 || mean == 0))
        bytes = fmin(bytes, limit);
    if (bytes > (double)job->record.run.peak_bytes) {
        job->record.run.peak_bytes = node_share(bytes, 1);
        job->record.peak_is_estimate = bytes > fmax(most, mean > 0 ? even : 0);
    }
}

/* The figures are for tasks, each summed over its devices, with utilisation in per cent. Returns the
 * seconds that GPUs were at work. */
static double read_gpu_use(struct row *row, struct logged_job *job, double tasks) {
    static const char *const keys[] = {"gres/gpumem=", "gres/gpuutil="};
    double totals[2], gpus = fmax(job->gpus, 1), own_sec = row_duration(row, "Elapsed", 1);
    for (int i = 0; i < 2; i++) {
        totals[i] = used_amount(row, "TRESUsageInTot", keys[i]);
        totals[i] = isnan(totals[i]) ? tasks * used_amount(row, "TRESUsageInAve", keys[i]) : totals[i];
        totals[i] = isnan(totals[i]) ? tasks * used_amount(row, "TRESUsageInMax", keys[i]) : totals[i];
    }
    double largest = used_amount(row, "TRESUsageInMax", keys[0]) / ceil(gpus / tasks);
    job->gpu_bytes = fmax(job->gpu_bytes, fmax(totals[0] / gpus, largest));
    job->has_gpu_use |= !isnan(totals[1]) && (job->gpus > 0 || totals[1] > 0);
    return fmax(totals[1], 0) / 100 * (own_sec > 0 ? own_sec : job->record.run.runtime_sec);
}

double sacct_read_use(struct row *row, struct logged_job *job) {
    double tasks = fmax(row_count(row, "NTasks"), 1);
    read_memory(row, job, tasks);
    return read_gpu_use(row, job, tasks);
}
