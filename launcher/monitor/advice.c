#include "monitor/advice.h"

#include "os/machine.h"
#include "text/units.h"
#include <math.h>
#include <string.h>

/* One resource: what the job needs, and the limits on it. A limit of 0 is none. */
struct resource {
    enum hr_resource kind;
    double need;
    double request, max_option; /* --memory and --max-memory, or --time and --max-time */
    double batch_limit;
    struct ceiling fixed; /* the least that no option raises */
    double binding;       /* the least of all */
};

static bool exceeds(double need, double limit) {
    return limit > 0 && need > limit;
}

static struct resource describe_memory(const struct effective_limits *effective, double need_bytes) {
    struct resource memory = {HR_MEMORY,
                              need_bytes,
                              (double)effective->asked.request_bytes,
                              (double)effective->asked.ceiling_bytes,
                              effective->batch_memory_bytes,
                              effective->policy_memory,
                              effective->memory.value};
    if (!effective->system) {
        ceiling_lower(&memory.fixed, effective->cgroup_memory_bytes, "the enclosing cgroup");
        ceiling_lower(&memory.fixed, machine_memory_bytes(), "this machine");
    }
    return memory;
}

static struct resource describe_time(const struct sampler *sampler, double need_sec) {
    const struct effective_limits *effective = &sampler->effective;
    return (struct resource){HR_TIME,
                             need_sec,
                             effective->asked.request_sec,
                             effective->asked.ceiling_sec,
                             sampler->deadline_sec > 0 ? sampler->deadline_sec - sampler->start_sec : 0,
                             effective->policy_time,
                             effective->time.value};
}

/* Whether a ceiling that came from `run`'s options is too low, and raising it would help. */
static bool needs_own_option(const struct resource *resource, double max_growth) {
    double need = resource->fixed.value > 0 ? fmin(resource->need, resource->fixed.value) : resource->need;
    return exceeds(need, resource->max_option) || exceeds(need, resource->request * max_growth);
}

static void add_own_option(struct advice *advice, const char *prefix, const struct resource *resource,
                           double most, double ranks) {
    struct request_form form = {SYNTAX_HEADROOM, .most_bytes = most / ranks, .most_sec = most};
    struct hr_request request = {resource->kind == HR_MEMORY ? (uint64_t)(resource->need / ranks) : 0,
                                 resource->kind == HR_TIME ? resource->need : 0};
    TEXT_ADD(advice->options, "%s%s%s", *advice->options ? " " : "", prefix,
             request_format(&form, &request).text + strlen("--"));
}

/* A ceiling is named only when it has to go up. Otherwise the advice is a request, which kills nothing. */
static void add_own_options(struct advice *advice, const struct effective_limits *effective,
                            const struct resource *resource) {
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
                              const struct resource *memory, const struct resource *time) {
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

static void add_fixed_limit(struct advice *advice, const struct resource *resource) {
    if (exceeds(resource->need, resource->fixed.value))
        TEXT_ADD(advice->caveat, ". It may need %s, but no option raises the %s of %s",
                 amount_format(resource->kind, resource->need).text,
                 amount_format(resource->kind, resource->fixed.value).text, resource->fixed.source);
}

struct advice advice_make(const struct sampler *sampler, const struct hr_request *need) {
    const struct effective_limits *effective = &sampler->effective;
    struct resource memory = describe_memory(effective, (double)need->memory_bytes);
    struct resource time = describe_time(sampler, need->time_sec);
    struct advice advice = {""};
    add_own_options(&advice, effective, &memory);
    add_own_options(&advice, effective, &time);
    if (effective->system)
        add_batch_options(&advice, effective, &memory, &time);
    add_fixed_limit(&advice, &memory);
    add_fixed_limit(&advice, &time);
    return advice;
}
