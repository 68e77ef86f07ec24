#include "job/advice.h"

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

/* Whether a ceiling that came from `run`'s options is too low, and raising it would help. */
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

/* A ceiling is named only when it has to go up. Otherwise the advice is a request, which kills nothing. */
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

/* Beside options of `run`, only the scheduler's limits that are too low as well are worth a word. */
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
