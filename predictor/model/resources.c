/* The table of resources, and the only code that knows which field holds which resource. */
#include "model/numbers.h"
#include <headroom/predictor.h>
#include <string.h>

#define ROW(constant, ...) {__VA_ARGS__},
static const struct hr_resource_row rows[] = {HR_RESOURCES(ROW)};

const struct hr_resource_row *hr_resource_describe(enum hr_resource resource) {
    return (unsigned)resource < HR_RESOURCE_COUNT ? &rows[resource] : NULL;
}

bool hr_resource_parse(const char *name, enum hr_resource *resource) {
    for (enum hr_resource row = 0; row < HR_RESOURCE_COUNT; row++) {
        if (strcmp(name, rows[row].name) == 0) {
            *resource = row;
            return true;
        }
    }
    return false;
}

static double get(enum hr_resource resource, uint64_t bytes, double sec, double cpus, const double *further) {
    const double in_fields[] = {[HR_MEMORY] = bytes, [HR_TIME] = sec, [HR_CPU] = cpus};
    return resource < HR_FIRST_FURTHER ? in_fields[resource] : further[resource - HR_FIRST_FURTHER];
}

static void set(enum hr_resource resource, double amount, uint64_t *bytes, double *sec, double *cpus,
                double *further) {
    if (resource == HR_MEMORY)
        *bytes = bytes_of(amount);
    else if (resource == HR_TIME)
        *sec = amount;
    else if (resource == HR_CPU)
        *cpus = amount;
    else
        further[resource - HR_FIRST_FURTHER] = amount;
}

double hr_limits_request(const struct hr_limits *limits, enum hr_resource resource) {
    return get(resource, limits->request_bytes, limits->request_sec, limits->request_cpus,
               limits->further_requests);
}

double hr_limits_ceiling(const struct hr_limits *limits, enum hr_resource resource) {
    return get(resource, limits->ceiling_bytes, limits->ceiling_sec, limits->ceiling_cpus,
               limits->further_ceilings);
}

void hr_limits_set_request(struct hr_limits *limits, enum hr_resource resource, double amount) {
    set(resource, amount, &limits->request_bytes, &limits->request_sec, &limits->request_cpus,
        limits->further_requests);
}

void hr_limits_set_ceiling(struct hr_limits *limits, enum hr_resource resource, double amount) {
    set(resource, amount, &limits->ceiling_bytes, &limits->ceiling_sec, &limits->ceiling_cpus,
        limits->further_ceilings);
}

double hr_grant_get(const struct hr_grant *grant, enum hr_resource resource) {
    return get(resource, grant->memory_bytes, grant->time_sec, grant->cpus, grant->further);
}

void hr_grant_set(struct hr_grant *grant, enum hr_resource resource, double amount) {
    set(resource, amount, &grant->memory_bytes, &grant->time_sec, &grant->cpus, grant->further);
}

double hr_request_get(const struct hr_request *request, enum hr_resource resource) {
    return get(resource, request->memory_bytes, request->time_sec, request->cpus, request->further);
}

void hr_request_set(struct hr_request *request, enum hr_resource resource, double amount) {
    set(resource, amount, &request->memory_bytes, &request->time_sec, &request->cpus, request->further);
}

struct forecast_fields {
    const struct hr_range *range;
    const struct hr_risk *risk; /* NULL where there is none */
};

static struct forecast_fields fields_of(const struct hr_forecast *forecast, enum hr_resource resource) {
    switch (resource) {
    case HR_MEMORY:
        return (struct forecast_fields){&forecast->peak_bytes, &forecast->memory_risk};
    case HR_TIME:
        return (struct forecast_fields){&forecast->runtime_sec, &forecast->time_risk};
    case HR_CPU:
        return (struct forecast_fields){&forecast->cpu_cores};
    default:
        return (struct forecast_fields){&forecast->further_peaks[resource - HR_FIRST_FURTHER],
                                        &forecast->further_risks[resource - HR_FIRST_FURTHER]};
    }
}

struct hr_range hr_forecast_range(const struct hr_forecast *forecast, enum hr_resource resource) {
    return *fields_of(forecast, resource).range;
}

struct hr_risk hr_forecast_risk(const struct hr_forecast *forecast, enum hr_resource resource) {
    const struct hr_risk *risk = fields_of(forecast, resource).risk;
    return risk ? *risk : (struct hr_risk){0};
}

void hr_forecast_set(struct hr_forecast *forecast, enum hr_resource resource, struct hr_range range,
                     struct hr_risk risk) {
    struct forecast_fields fields = fields_of(forecast, resource);
    *(struct hr_range *)fields.range = range;
    if (fields.risk)
        *(struct hr_risk *)fields.risk = risk;
}
