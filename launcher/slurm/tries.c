#include "slurm/tries.h"

#include "scheduler/notation.h"
#include <headroom/attributes.h>
#include <math.h>
#include <string.h>

static const struct words {
    const char *option, *setting, *suffix;
    double unit;
} by_node = {"--mem=", "MinMemoryNode=", "M", MIB}, by_cpu = {"--mem-per-cpu=", "MinMemoryCPU=", "M", MIB},
  minutes = {"--time=", "TimeLimit=", "", 60};

static const struct words *words_for(const struct tries *tries, enum hr_resource resource) {
    return resource == HR_TIME ? &minutes : tries->basis == MEMORY_PER_CPU ? &by_cpu : &by_node;
}

void tries_parse(struct tries *tries, const char *text) {
    *tries = (struct tries){strstr(text, by_cpu.option) ? MEMORY_PER_CPU : MEMORY_PER_NODE};
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++) {
        const struct words *words = words_for(tries, i);
        const char *at = strstr(text, words->option);
        for (at = at ? at + strlen(words->option) : ""; tries->of[i].count < TRIES_MAX; at += *at == ',') {
            double amount = floor(notation_amount(at)) * words->unit;
            if (amount <= tries_owner(tries, i))
                break;
            tries->of[i].amounts[tries->of[i].count++] = amount;
            at += strcspn(at, ", ");
        }
    }
}

struct request_text tries_format(const struct tries *tries, size_t from) {
    struct request_text line = {""};
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++) {
        const struct words *words = words_for(tries, i);
        size_t count = tries->of[i].count, first = from < count ? from : count - 1;
        for (size_t k = first; k < count; k++)
            TEXT_ADD(line.text, "%s%s%.0f%s",
                     k > first    ? ","
                     : *line.text ? " "
                                  : "",
                     k > first ? "" : words->option, ceil(tries->of[i].amounts[k] / words->unit),
                     words->suffix);
    }
    return line;
}

struct phrase tries_option(const struct tries *tries, enum hr_resource resource, double amount) {
    const struct words *words = words_for(tries, resource);
    struct phrase phrase;
    TEXT_SET(phrase.text, "%s%.0f%s", words->option, ceil(amount / words->unit), words->suffix);
    return phrase;
}

struct phrase tries_setting(const struct tries *tries, enum hr_resource resource, double amount) {
    const struct words *words = words_for(tries, resource);
    struct phrase phrase;
    TEXT_SET(phrase.text, "%s%.0f", words->setting, ceil(amount / words->unit));
    return phrase;
}

double tries_owner(const struct tries *tries, enum hr_resource resource) {
    size_t count = resource < TRIED_RESOURCES ? tries->of[resource].count : 0;
    return count ? tries->of[resource].amounts[count - 1] : 0;
}

double tries_shares(const struct tries *tries, enum hr_resource resource,
                    const struct allocation *allocation) {
    bool is_by_cpu = resource == HR_MEMORY && tries->basis == MEMORY_PER_CPU;
    return is_by_cpu ? fmax(fmax(allocation->form.cpus, allocation->cpus), 1) : 1;
}

double tries_owner_on(const struct tries *tries, enum hr_resource resource,
                      const struct allocation *allocation) {
    return tries_owner(tries, resource) * tries_shares(tries, resource, allocation);
}

void tries_describe(const struct tries *tries, const struct allocation *allocation, struct hr_job *job) {
    static const char *const keys[] = {[HR_MEMORY] = "owner_memory", [HR_TIME] = "owner_walltime"};
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        if (tries->of[i].count > 0)
            hr_job_set(job, &(struct hr_attribute){keys[i], NULL, tries_owner_on(tries, i, allocation)});
}

double tries_after(const struct tries *tries, enum hr_resource resource, double amount) {
    for (size_t i = 0; i < tries->of[resource].count; i++)
        if (tries->of[resource].amounts[i] > amount)
            return tries->of[resource].amounts[i];
    return tries_owner(tries, resource);
}
