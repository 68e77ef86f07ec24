/* What headroom says about a running job: its decisions, its usage, and what to ask for next time. */
#include "job/sampler.h"

#include "history/record.h"
#include "text/units.h"
#include <math.h>
#include <string.h>

/* One resource: what the job needs, and the limits on it. A limit of 0 is none. */
struct shortfall {
    enum hr_resource kind;
    double need;
    double request, max_option; /* such as --memory and --max-memory */
    double batch_limit;
    struct ceiling fixed; /* the least that no option raises */
    double binding;       /* the least of all */
};

static bool exceeds(double need, double limit) {
    return limit > 0 && need > limit;
}

static struct shortfall describe(const struct effective_limits *effective, enum hr_resource kind,
                                 double need) {
    const struct resource_limits *limits = &effective->of[kind];
    struct ceiling batch = {0}, fixed = limits->policy;
    ceiling_lower(&batch, limits->batch, NULL);
    ceiling_lower(effective->system ? &batch : &fixed, limits->cgroup, "the enclosing cgroup");
    ceiling_lower(&fixed, effective->system ? 0 : limits->machine, "this machine");
    return (struct shortfall){kind,
                              need,
                              hr_limits_request(&effective->asked, kind),
                              hr_limits_ceiling(&effective->asked, kind),
                              batch.value,
                              fixed,
                              limits->least.value};
}

/* Whether a limit that came from `run`'s options is too low, and raising it would help. */
static bool needs_own_option(const struct shortfall *resource, double max_growth) {
    double need = resource->fixed.value > 0 ? fmin(resource->need, resource->fixed.value) : resource->need;
    return exceeds(need, resource->max_option) || exceeds(need, resource->request * max_growth);
}

static void add_own_option(struct advice *advice, const char *prefix, const struct shortfall *resource,
                           double most, double ranks) {
    struct request_form form = {SYNTAX_HEADROOM, .most_bytes = most / ranks, .most_sec = most};
    struct hr_request request = {0};
    hr_request_set(&request, resource->kind, resource->need / (resource->kind == HR_TIME ? 1 : ranks));
    TEXT_ADD(advice->options, "%s%s%s", *advice->options ? " " : "", prefix,
             request_format(&form, &request).text + strlen("--"));
}

/* A --max- option is advised only when it has to go up. Otherwise the advice is a request, which can never
 * kill the job. */
static void add_own_options(struct advice *advice, const struct effective_limits *effective,
                            const struct shortfall *resource) {
    struct ceiling most = resource->fixed;
    double ranks = fmax(effective->ranks, 1);
    bool is_raised = needs_own_option(resource, effective->max_growth);
    if (resource->need == 0 ||
        (!is_raised && (effective->system || exceeds(resource->need, resource->binding))))
        return;
    bool raises_ceiling = is_raised && exceeds(resource->need, resource->max_option);
    if (!raises_ceiling)
        ceiling_lower(&most, resource->max_option, NULL);
    if (!raises_ceiling || exceeds(resource->need, resource->request * effective->max_growth))
        add_own_option(advice, "--", resource, most.value, ranks);
    if (raises_ceiling)
        add_own_option(advice, "--max-", resource, most.value, ranks);
}

/* If the advice already has options of `run`, it adds only those of the scheduler's limits that are too low
 * as well. */
static void add_batch_options(struct advice *advice, const struct effective_limits *effective,
                              const struct shortfall *memory, const struct shortfall *time) {
    bool is_second = *advice->options;
    struct request_form form = effective->form;
    /* Grid Engine's h_vmem limits address space, which can be far more than the need. */
    double bytes = memory->need > 0 ? fmax(memory->need, effective->address_space_bytes) : 0;
    struct hr_request request = {is_second && !exceeds(bytes, memory->batch_limit) ? 0 : (uint64_t)bytes,
                                 is_second && !exceeds(time->need, time->batch_limit) ? 0 : time->need};
    /* An operator or a QOS can give a job more than its partition allows. */
    if (form.most_sec > 0)
        form.most_sec = fmax(form.most_sec, time->batch_limit);
    struct request_text text = request_format(&form, &request);
    if (is_second && *text.text)
        TEXT_ADD(advice->options, ", and for %s ", effective->system);
    TEXT_ADD(advice->options, "%s", text.text);
    if (form.most_sec > 0 || request.time_sec > fmax(time->batch_limit, 60))
        TEXT_ADD(advice->caveat, "%s", request_caveat(&form, &request).text);
}

static void add_fixed_limit(struct advice *advice, const struct shortfall *resource) {
    if (exceeds(resource->need, resource->fixed.value))
        TEXT_ADD(advice->caveat, ". It may need %s, but no option raises the %s of %s",
                 amount_format(resource->kind, resource->need).text,
                 amount_format(resource->kind, resource->fixed.value).text, resource->fixed.source);
}

struct advice advice_make(const struct effective_limits *effective, const struct hr_request *need) {
    struct shortfall all[HR_RESOURCE_COUNT];
    struct advice advice = {""};
    for (enum hr_resource kind = 0; kind < HR_RESOURCE_COUNT; kind++)
        all[kind] = describe(effective, kind, hr_request_get(need, kind));
    /* These two are what `run` and every scheduler take. */
    add_own_options(&advice, effective, &all[HR_MEMORY]);
    add_own_options(&advice, effective, &all[HR_TIME]);
    if (effective->system)
        add_batch_options(&advice, effective, &all[HR_MEMORY], &all[HR_TIME]);
    for (enum hr_resource kind = 0; kind < HR_RESOURCE_COUNT; kind++)
        if (kind != HR_CPU && kind != HR_GPU_MEMORY)
            add_fixed_limit(&advice, &all[kind]);
    return advice;
}

struct phrase message_for_limit(const struct effective_limits *effective, enum hr_resource resource,
                                double value) {
    double stated = effective_limits_stated(effective, resource, value);
    const char *source = resource == HR_GPU_MEMORY ? "the GPU" : effective->of[resource].least.source;
    struct phrase words;
    if (stated == 0 && value > 0)
        TEXT_SET(words.text, "the %s that %s leaves it", amount_format(resource, value).text, source);
    else
        TEXT_SET(words.text, "the %s of %s", amount_format(resource, stated).text, source);
    return words;
}

static void add_cause(struct line *line, const struct hr_change *change, const struct sampler *sampler) {
    double now_sec = sampler->sampled_sec;
    struct phrase expected = amount_format(change->resource, change->expected);
    if (change->cause == HR_CAUSE_THROTTLED)
        TEXT_ADD(line->text, "it can use more CPUs than it has");
    else if (change->cause == HR_CAUSE_UNUSED)
        TEXT_ADD(line->text, "it should need only %s", expected.text);
    else if (change->resource == HR_TIME && sampler->forecast.progress_total > 0)
        TEXT_ADD(line->text, "its output says %s, and it may take %s",
                 progress_format(&sampler->forecast).text, expected.text);
    else if (change->cause == HR_CAUSE_NEIGHBOURS && sampler->forecast.completed_runs == 0)
        TEXT_ADD(line->text, "unfinished runs like it suggest %s", expected.text);
    else if (change->resource == HR_TIME)
        TEXT_ADD(line->text,
                 change->cause == HR_CAUSE_NEIGHBOURS ? "similar runs take %s"
                                                      : "still running, and may take %s",
                 expected.text);
    else if (change->cause == HR_CAUSE_NEED)
        TEXT_ADD(line->text, "it already needs %s", expected.text);
    else
        TEXT_ADD(line->text,
                 change->cause == HR_CAUSE_NEIGHBOURS ? "similar runs reach %s" : "its growth leads to %s",
                 expected.text);
    if (change->resource == HR_MEMORY && change->action == HR_RAISE && change->cause != HR_CAUSE_NEED &&
        change->at_sec > now_sec)
        TEXT_ADD(line->text, " within %s", duration_format(change->at_sec - now_sec).text);
}

static void add_warning(struct line *line, const struct hr_change *change, const struct sampler *sampler) {

    double left_sec = change->at_sec - sampler->sampled_sec;
    TEXT_ADD(line->text, "likely to run out of %s (%.0f%%): ", hr_resource_describe(change->resource)->noun,
             fmin(100 * change->chance, 99));
    add_cause(line, change, sampler);
    TEXT_ADD(line->text, ", against %s",
             message_for_limit(&sampler->effective, change->resource, change->from).text);
    if (change->at_sec > 0)
        TEXT_ADD(line->text, left_sec > 0.05 ? "; about %s left" : "; no time left",
                 duration_format(left_sec).text);
    if (change->resource == HR_GPU_MEMORY) {
        TEXT_ADD(line->text, ". Checkpoint now, and use a smaller batch or model, or a GPU with more memory");
        return;
    }
    struct hr_request enough = {0};
    hr_request_set(&enough, change->resource, change->to);
    struct advice advice = advice_make(&sampler->effective, &enough);
    TEXT_ADD(line->text, "%s. Checkpoint now%s%s", advice.caveat, *advice.options ? ", or rerun with " : "",
             advice.options);
}

static void add_idle_gpus(struct line *line, const struct hr_change *change) {
    if (change->action == HR_WITHDRAW)
        TEXT_ADD(line->text, "idle GPU warning withdrawn: the job now uses %s",
                 change->from > 1 ? "all its GPUs" : "its GPU");
    else if (change->from > 1)
        TEXT_ADD(line->text,
                 "%.0f of the job's %.0f GPUs ha%s been idle for %s: ask for fewer, or check that the "
                 "program can use them",
                 change->from - change->to, change->from, change->from - change->to > 1 ? "ve" : "s",
                 duration_format(change->at_sec).text);
    else
        TEXT_ADD(line->text,
                 "the job's GPU has been idle for %s: ask for none, or check that the program can use it",
                 duration_format(change->at_sec).text);
}

const char *message_for_gpu_gap(const struct gpus *gpus) {
    static const char *const troubles[] = {
        [GPU_NO_LIBRARY] =
            "the job uses an NVIDIA GPU, but libnvidia-ml.so.1 cannot be loaded or started: no GPU figures",
        [GPU_HIDDEN] =
            "the GPU driver does not show the job's processes, as happens in a container: no GPU figures",
        [GPU_STALLED] = "the GPU driver has stopped answering: no further GPU figures",
        [GPU_NO_ROOM] = "too little memory is left under the job's limit to watch its GPUs"};
    if (gpus->trouble)
        return troubles[gpus->trouble];
    if (gpus->count > 0 && (gpus->lacks_busy || !gpus->has_memory))
        return !gpus->lacks_busy  ? "the GPU driver does not show the job's GPU memory: no figure for it"
               : gpus->has_memory ? "the GPU driver does not show the job's utilisation, as under MIG or "
                                    "ROCm: no figure for it"
                                  : troubles[GPU_HIDDEN];
    return NULL;
}

struct line message_for_change(const struct sampler *sampler, const struct hr_change *change) {
    const char *noun = hr_resource_describe(change->resource)->noun;
    struct line line = {""};
    struct phrase from = amount_format(change->resource, change->from);
    if (change->resource == HR_GPU) {
        add_idle_gpus(&line, change);
    } else if (change->action == HR_WARN) {
        add_warning(&line, change, sampler);
    } else if (change->action == HR_WITHDRAW) {
        TEXT_ADD(line.text, "%s warning withdrawn: now unlikely (%.0f%%) to pass its limit", noun,
                 100 * change->chance);
    } else {
        const char *verb = change->action == HR_LOWER    ? "lowered"
                           : change->resource == HR_TIME ? "extended"
                                                         : "raised";
        TEXT_ADD(line.text, "%s %s %s -> %s (", noun, verb, from.text,
                 amount_format(change->resource, change->to).text);
        add_cause(&line, change, sampler);
        TEXT_ADD(line.text, ")");
    }
    return line;
}

/* A job that is well under its own limit lost its cache to an outer one, or to other jobs. */
struct line message_for_stall(const struct effective_limits *effective, uint64_t held_bytes,
                              uint64_t cache_bytes) {
    const struct ceiling *limit = &effective->of[HR_MEMORY].least;
    struct line line = {"slowed by too little memory: the job keeps rereading its files from disk"};
    if (limit->value > 0 && (double)held_bytes > limit->value / 2)
        TEXT_ADD(line.text, ", since %s leaves", message_for_limit(effective, HR_MEMORY, limit->value).text);
    else
        TEXT_ADD(line.text, ", since other work leaves it");
    TEXT_ADD(line.text, " only %s for file cache", size_format((double)cache_bytes).text);
    return line;
}

struct line message_for_usage(const struct record *record) {
    const struct hr_run *run = &record->run;
    struct line line = {""};
    TEXT_ADD(line.text, "peak %s%s", record->peak_is_estimate ? "about " : "",
             size_format((double)run->peak_bytes).text);
    if (run->cache_peak_bytes >= NOTABLE_CACHE_BYTES) {
        TEXT_ADD(line.text, " (+%s cache", size_format((double)run->cache_peak_bytes).text);
        if (record->kernel_peak_bytes > run->peak_bytes * 1.25)
            TEXT_ADD(line.text, ", which the kernel's peak of %s includes",
                     size_format((double)record->kernel_peak_bytes).text);
        TEXT_ADD(line.text, ")");
    }
    if (run->is_stalled)
        TEXT_ADD(line.text, ", slowed by too little memory for its files");
    else if (run->reuse_is_measured && run->reused_bytes > 0)
        TEXT_ADD(line.text, ", reuses %s of files", size_format(run->reused_bytes).text);
    if (run->runtime_sec > 0)
        TEXT_ADD(line.text, ", %.1f cores", run->cpu_sec / run->runtime_sec);
    if (*gpu_use_format(record).text)
        TEXT_ADD(line.text, ", %s", gpu_use_format(record).text);
    if (record->stopped_sec + record->held_sec >= 1)
        TEXT_ADD(line.text, ", plus %s stopped or held",
                 duration_format(record->stopped_sec + record->held_sec).text);
    return line;
}
