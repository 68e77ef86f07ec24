/* The answer of `predict`, for a person and for a program. */
#include "estimate/estimate.h"

#include "report/differences.h"
#include "report/outcome.h"
#include "text/json.h"
#include "text/units.h"
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

/* The chance of staying within what was asked for; NAN if nothing was, or nothing is known. */
static double answer_chance_within(const struct answer *answer, const struct estimate *estimate,
                                   enum hr_resource resource) {
    bool is_known = hr_resource_describe(resource)->ceiling_ends_job &&
                    hr_request_get(&answer->lookup->request, resource) > 0 &&
                    hr_forecast_range(&estimate->forecast, resource).p90 > 0;
    return is_known ? 1 - hr_forecast_risk(&estimate->forecast, resource).chance : NAN;
}

/* Only Slurm has an option that is no more than the count of nodes. In PBS it starts
 * the list of chunks. */
struct request_text answer_request(const struct answer *answer, const struct estimate *estimate) {
    struct hr_request request = estimate_request(estimate, answer->cpus_were_chosen);
    const struct job_shape *shape = &estimate->shape;
    struct request_form form = answer->form;
    const char *count = strchr(answer->form.chunks, '=');
    double growth = answer->nodes_were_chosen ? shape->nodes / fmax(answer->lookup->shape.nodes, 1) : 1;
    form.cpu_scale *= growth;
    if (answer->script && answer->script->directives.job_bytes > 0)
        form.memory_scale *= growth;
    if (answer->nodes_were_chosen && count && isdigit((unsigned char)*++count))
        TEXT_SET(form.chunks, "%.*s%.0f%s", (int)(count - answer->form.chunks), answer->form.chunks,
                 shape->nodes, count + strspn(count, "0123456789"));
    struct request_text options = request_format(&form, &request), text = {""};
    if (*options.text && form.syntax == SYNTAX_SLURM &&
        (answer->nodes_were_chosen || (!answer->script && shape->nodes > 1)))
        TEXT_ADD(text.text, shape->tasks > 0 ? "--nodes=%.0f --ntasks=%.0f " : "--nodes=%.0f ", shape->nodes,
                 shape->tasks);
    TEXT_ADD(text.text, "%s", options.text);
    return text;
}

/* Names come from users, so whatever holds one goes through here. */
__attribute__((format(printf, 1, 2))) static void say(const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    puts(text_make_printable(text));
}

static const char *plural(double count) {
    return count == 1 ? "" : "s";
}

static void print_heading(const struct answer *answer) {
    const struct lookup *lookup = answer->lookup;
    /* A script that leaves its nodes open is described as it is written, however the forecast spreads it. */
    struct hr_request asked = answer->script && answer->script->directives.shape.nodes != lookup->shape.nodes
                                  ? directives_request(&answer->script->directives)
                                  : lookup->request;
    const struct hr_forecast *forecast = &answer->estimates->forecast;
    if (answer->script)
        say("%s asks for %s", answer->script->path,
            directives_describe(&answer->script->directives, &asked).text);
    for (size_t i = 0; lookup->step_count > 1 && i < lookup->step_count; i++)
        say("  step %zu: %s", i + 1, lookup->steps[i].job.name);
    const struct hr_job *job = &lookup->steps->job;
    char input[96] = "";
    if (lookup->step_count == 1 && job->input_bytes)
        snprintf(input, sizeof input, " on %s of input", size_format(job->input_bytes).text);
    if (forecast->similar_runs == 0 && lookup->news)
        say("%s: no similar runs, since %s.", job->name, lookup->news);
    else if (forecast->similar_runs == 0 && answer->missing_file)
        say("%s: that file is missing, and there are no similar runs. Is its name mistyped?",
            answer->missing_file);
    else if (forecast->similar_runs == 0)
        say("%s: no similar runs, so there is no forecast. Run it once under 'headroom run', or use "
            "'headroom import'.",
            job->name);
    else
        say("%s%s: %s%zu similar run%s%s%s", lookup->step_count > 1 ? "each step" : job->name, input,
            lookup->step_count > 1 ? "at least " : "", forecast->similar_runs, plural(forecast->similar_runs),
            assessment_sources(forecast).text,
            forecast->completed_runs ? ""
                                     : ", none completed, so the figures are guesses above a lower bound");
}

static void add_count(struct grid *grid, double count) {
    grid_add(grid, INK_PLAIN, count > 0 ? "%.0f" : "-", count);
}

static void add_chance(struct grid *grid, double chance) {
    if (isnan(chance))
        grid_add_text(grid, NULL);
    else
        grid_add(grid, chance < 0.5 ? INK_RED : INK_PLAIN, "%.0f%%", fmin(fmax(100 * chance, 1), 99));
}

static void add_row(struct grid *grid, const struct answer *answer, const struct estimate *estimate) {
    const struct hr_range *peak = &estimate->forecast.peak_bytes, *runtime = &estimate->forecast.runtime_sec;
    const struct job_shape *shape = &estimate->shape;
    bool shows_nodes = answer->nodes_were_chosen || shape->nodes > 1;
    double core_hours = shape->cpus * runtime->p50 / 3600;
    grid_add_text(grid, answer->types_were_chosen ? estimate->node : NULL);
    add_count(grid, shows_nodes ? shape->nodes : 0);
    add_count(grid, shows_nodes ? shape->tasks : 0);
    grid_add(grid, INK_PLAIN, "%g%s", shape->cpus, estimate->forecast.beyond ? "*" : " ");
    grid_add_duration(grid, runtime->p50);
    grid_add_text(grid, duration_range_format(runtime->p10, runtime->p90).text);
    grid_add_size(grid, peak->p50);
    grid_add_text(grid, peak->p90 > 0 ? size_range_format(peak->p10, peak->p90).text : NULL);
    grid_add(grid, INK_PLAIN, "%.*f", (int)fmin(fmax(2 - floor(log10(core_hours)), 0), 6), core_hours);
    add_chance(grid, answer_chance_within(answer, estimate, HR_TIME));
    add_chance(grid, answer_chance_within(answer, estimate, HR_MEMORY));
    grid_add_text(grid, answer->count > 1 ? answer_request(answer, estimate).text : NULL);
}

static int print_grid(struct grid *grid) {
    struct terminal terminal = terminal_detect();
    bool whole = !grid->out_of_memory;
    putchar('\n');
    if (whole)
        grid_print(grid, &terminal);
    grid_destroy(grid);
    return whole ? 0 : -ENOMEM;
}

static int print_allocations(const struct answer *answer) {
    static const struct grid_column columns[] = {
        {"NODE", GRID_NAME},
        {"NODES", GRID_RIGHT},
        {"TASKS", GRID_RIGHT, 2},
        {"CPUS", GRID_RIGHT},
        {"TIME", GRID_RIGHT},
        {"10-90%", GRID_LEFT, 1},
        {"MEMORY", GRID_RIGHT},
        {"10-90%", GRID_LEFT, 1},
        {"CORE-HOURS", GRID_RIGHT, 2},
        {"IN TIME", GRID_RIGHT},
        {"IN MEMORY", GRID_RIGHT},
        {"REQUEST", GRID_LEFT, 3},
        {0},
    };
    struct grid grid = grid_create(columns);
    for (size_t i = 0; i < answer->count; i++)
        add_row(&grid, answer, &answer->estimates[i]);
    return print_grid(&grid);
}

static void print_caveats(const struct answer *answer) {
    unsigned beyond = 0;
    bool vague_time = true, vague_memory = true;
    for (size_t i = 0; i < answer->count; i++) {
        const struct hr_forecast *forecast = &answer->estimates[i].forecast;
        beyond |= forecast->beyond;
        vague_time &= range_is_vague(&forecast->runtime_sec);
        vague_memory &= range_is_vague(&forecast->peak_bytes);
    }
    const char *const things[] = {"an input size", "a CPU count", "a node type", "a parameter's value",
                                  "a count of nodes"};
    if (beyond & HR_BEYOND_NODE_COUNT) /* which brings other CPUs with it */
        beyond &= ~(unsigned)HR_BEYOND_CPUS;
    char list[128] = "";
    for (size_t bit = 0; bit < COUNT_OF(things); bit++)
        if (beyond & 1U << bit)
            TEXT_ADD(list, "%s%s", *list ? " or " : "", things[bit]);
    if (beyond)
        say("* extrapolated to %s that no similar run had", list);
    if (vague_time || vague_memory)
        say("History does not predict this job's %s well: go by the range, not the middle.",
            !vague_time    ? "memory"
            : vague_memory ? "time or memory"
                           : "time");
}

/* The allocation to recommend: the quickest of those where more CPUs stop paying, or else of all. One that is
 * likely to die comes after any that is not. */
static const struct estimate *choose(const struct answer *answer) {
    const struct estimate *best = answer->estimates;
    for (const struct estimate *other = best + 1; other < answer->estimates + answer->count; other++) {
        int gain =
            2 * ((best->verdict.kind == ASSESSMENT_DOOMED) - (other->verdict.kind == ASSESSMENT_DOOMED)) +
            other->last_paying - best->last_paying;
        if (gain > 0 || (gain == 0 && other->forecast.runtime_sec.p50 < best->forecast.runtime_sec.p50))
            best = other;
    }
    return best;
}

/* Such as "8 CPUs": what the allocations differ in. */
static struct phrase size_of(const struct answer *answer, const struct estimate *estimate) {
    struct phrase size;
    double count = answer->compares_nodes ? estimate->shape.nodes : estimate->shape.cpus;
    TEXT_SET(size.text, "%g %s%s", count, answer->compares_nodes ? "node" : "CPU", plural(count));
    return size;
}

static void print_unknown_gain(const struct answer *answer) {
    const struct estimate *at = answer->estimates, *end = at + answer->count;
    while (at < end && !at->gain_is_unknown)
        at++;
    if (at < end)
        say("Whether more than %s would pay is not known: no similar run shows it.",
            size_of(answer, at).text);
}

/* Without a script that asks for CPUs, it goes by the allocation of the nearest run. */
static void print_idle(const struct answer *answer, const struct estimate *chosen) {
    const struct hr_run *run = chosen->neighbour_count > 0 ? chosen->neighbours->run : &(struct hr_run){0};
    bool by_run = !answer->cpus_were_chosen && hr_job_text(&run->job, HR_ATTR_JOB_ID);
    double idle = by_run ? outcome_idle_cpus(run) : chosen->idle_cpus;
    if (idle > 0)
        say("In similar runs, %g of its %g CPUs %s idle.", idle, by_run ? run->job.cpus : chosen->shape.cpus,
            idle == 1 ? "was" : "were");
}

static void print_further(const struct estimate *chosen) {
    for (enum hr_resource i = HR_FIRST_FURTHER; i < HR_RESOURCE_COUNT; i++) {
        struct hr_range range = hr_forecast_range(&chosen->forecast, i);
        if (range.p90 > 0 && hr_resource_describe(i)->unit <= HR_UNIT_SECONDS)
            say("%s: %s, and up to %s.", resource_title(i).text, amount_format(i, range.p50).text,
                amount_format(i, range.p90).text);
    }
}

static void print_conclusion(const struct answer *answer, const struct estimate *chosen) {
    for (const struct estimate *at = answer->estimates; at < answer->estimates + answer->count; at++) {
        if (!at->last_paying)
            continue;
        char where[256] = "";
        if (answer->nodes_were_chosen && !answer->compares_nodes)
            TEXT_ADD(where, " on %g node%s", at->shape.nodes, plural(at->shape.nodes));
        if (answer->types_were_chosen)
            TEXT_ADD(where, " on %s", at->node);
        say("More than %s%s stops paying: doubling them would save less than a quarter of the time.",
            size_of(answer, at).text, where);
    }
    if (chosen->forecast.cache_room_bytes >= MIB)
        say("File cache: %s more, for files that it may read more than once.",
            size_format(chosen->forecast.cache_room_bytes).text);
    print_further(chosen);
    print_idle(answer, chosen);
    const struct assessment *verdict = &chosen->verdict;
    double least_chance = NAN;
    for (enum hr_resource i = 0; i < HR_RESOURCE_COUNT; i++)
        least_chance = fmin(least_chance, answer_chance_within(answer, chosen, i));
    if (verdict->judgement[0])
        say("Verdict: %s%s", verdict->kind == ASSESSMENT_WASTEFUL ? "likely to waste: it " : "",
            verdict->judgement);
    else if (!isnan(least_chance))
        say("Verdict: %s", least_chance < 0.8 ? "may not fit" : "likely to fit");
    struct hr_request request = estimate_request(chosen, answer->cpus_were_chosen);
    if (answer->count > 1 && answer->types_were_chosen)
        say("Node type: %s", chosen->node);
    if (answer->count > 1 && answer->nodes_were_chosen && answer->form.syntax != SYNTAX_SLURM)
        say("Nodes: %g", chosen->shape.nodes);
    struct request_text caveat = request_caveat(&answer->form, &request);
    if (answer->form.most_sec > 0 && *caveat.text)
        say("%s.", caveat.text + strlen(". "));
    printf("Request: %s\n", answer_request(answer, chosen).text);
}

static void print_effects(const struct estimate *estimate) {
    for (const struct hr_effect *at = estimate->effects; at < estimate->effects + estimate->effect_count;
         at++) {
        const char *noun = hr_resource_describe(at->resource)->noun;
        if (at->is_category || fabs(at->exponent) < 0.05)
            say("%s changes with %s, by up to %.1f times", noun, at->name, at->factor);
        else
            say("%s %s as %s^%.1f", noun, at->exponent > 0 ? "grows" : "falls", at->name, at->exponent);
    }
}

static int print_neighbours(const struct estimate *estimate) {
    static const struct grid_column columns[] = {
        {"RUN", GRID_LEFT},    {"NAME", GRID_NAME, 1}, {"WEIGHT", GRID_RIGHT},   {"STATUS", GRID_LEFT},
        {"INPUT", GRID_RIGHT}, {"NODES", GRID_RIGHT},  {"CPUS", GRID_RIGHT},     {"NODE", GRID_NAME, 2},
        {"TIME", GRID_RIGHT},  {"PEAK", GRID_RIGHT},   {"ARGUMENTS", GRID_NAME}, {0},
    };
    struct grid grid = grid_create(columns);
    CLEANUP(differences_release) struct differences differences = {0};
    for (size_t i = 0; i < estimate->neighbour_count; i++) {
        const struct hr_run *run = estimate->neighbours[i].run;
        grid_add_text(&grid, run->job.id);
        grid_add_text(&grid, run->job.name);
        grid_add_share(&grid, estimate->neighbours[i].weight);
        grid_add_text(&grid, hr_status_name(run->status));
        grid_add_size(&grid, run->job.input_bytes);
        add_count(&grid, hr_job_number(&run->job, HR_ATTR_NODES));
        grid_add(&grid, INK_PLAIN, run->job.cpus > 0 ? "%g" : "-", run->job.cpus);
        grid_add_text(&grid, run->job.node);
        grid_add_duration(&grid, run->runtime_sec);
        grid_add_size(&grid, run->peak_bytes);
        grid_add_text(&grid, NULL);
        differences_add(&differences, &run->job);
    }
    differences_fill(&differences, &grid);
    return print_grid(&grid);
}

static void print_rough(const struct hr_range rough[HR_SIZED_RESOURCES]) {
    const struct hr_range *peak = &rough[HR_MEMORY], *runtime = &rough[HR_TIME];
    if (runtime->p90 > 0)
        say("Other jobs suggest %s%s%s, which is too rough to size a request by.",
            peak->p90 > 0 ? size_range_format(peak->p10, peak->p90).text : "", peak->p90 > 0 ? " and " : "",
            duration_range_format(runtime->p10, runtime->p90).text);
}

int answer_print_text(const struct answer *answer) {
    print_heading(answer);
    if (answer->estimates->forecast.similar_runs == 0) {
        print_rough(answer->estimates->rough);
        return 0;
    }
    int result = print_allocations(answer);
    const struct estimate *chosen = choose(answer);
    putchar('\n');
    print_caveats(answer);
    if (answer->nodes_were_chosen || chosen->shape.nodes > 1)
        say("Memory is that of the fullest node.");
    if (answer->lookup->by_commands)
        say("Only the commands that history knows are counted, each of them once.");
    print_unknown_gain(answer);
    print_conclusion(answer, chosen);
    if (answer->explain)
        print_effects(chosen);
    return result == 0 && answer->explain ? print_neighbours(chosen) : result;
}

static const char *const verdict_words[] = {[ASSESSMENT_UNKNOWN] = "unknown",
                                            [ASSESSMENT_FITS] = "fits",
                                            [ASSESSMENT_WASTEFUL] = "wasteful",
                                            [ASSESSMENT_DOOMED] = "doomed"};

static json_t *known(double number) {
    return json_number(number > 0 ? number : NAN);
}

static json_t *rounded(double number) {
    return json_number(round(number * 1000) / 1000);
}

static json_t *text_if_any(const char *text) {
    return json_text(*text ? text : NULL);
}

static json_t *extrapolations(unsigned beyond) {
    const char *const words[] = {"input", "cpus", "node", "parameter", "nodes"};
    json_t *list = json_array();
    for (size_t bit = 0; bit < COUNT_OF(words); bit++)
        if (beyond & 1U << bit)
            json_array_append_new(list, json_string(words[bit]));
    return list;
}

static json_t *effects(const struct estimate *estimate) {
    json_t *list = json_array();
    for (const struct hr_effect *at = estimate->effects; at < estimate->effects + estimate->effect_count;
         at++)
        json_array_append_new(list,
                              json_pack("{ss so so so}", "resource", hr_resource_describe(at->resource)->name,
                                        "parameter", json_text(at->name), "exponent",
                                        at->is_category ? json_null() : rounded(at->exponent), "factor",
                                        rounded(at->factor)));
    return list;
}

static json_t *neighbours(const struct estimate *estimate) {
    json_t *list = json_array();
    for (size_t i = 0; i < estimate->neighbour_count; i++) {
        const struct hr_run *run = estimate->neighbours[i].run;
        json_array_append_new(
            list, json_pack("{so so so ss so so so so so}", "id", json_text(run->job.id), "name",
                            json_text(run->job.name), "weight", rounded(estimate->neighbours[i].weight),
                            "status", hr_status_name(run->status), "input_bytes", known(run->job.input_bytes),
                            "cpus", known(run->job.cpus), "node", json_text(run->job.node), "runtime",
                            json_number(run->runtime_sec), "peak_memory", known(run->peak_bytes)));
    }
    return list;
}

static void set_range(json_t *object, const char *name, const struct hr_range *range, double parts) {
    const double values[] = {range->p10, range->p50, range->p90};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        char key[32];
        snprintf(key, sizeof key, "%s_p%zu", name, 10 + 40 * i);
        json_object_set_new(object, key, known(ceil(values[i] * parts) / parts));
    }
}

static json_t *allocation(const struct answer *answer, const struct estimate *estimate) {
    const struct hr_forecast *forecast = &estimate->forecast;
    json_t *object = json_pack("{so so sI sI}", "cpus", json_number(estimate->shape.cpus), "node",
                               json_text(estimate->node), "similar_runs", (json_int_t)forecast->similar_runs,
                               "completed_runs", (json_int_t)forecast->completed_runs);
    json_object_set_new(object, "shared_runs", json_integer((json_int_t)forecast->shared_runs));
    json_object_set_new(object, "nodes", known(estimate->shape.nodes));
    json_object_set_new(object, "tasks", known(estimate->shape.tasks));
    json_object_set_new(object, "cpus_per_task", known(estimate->shape.task_cpus));
    json_object_set_new(object, "idle_cpus", known(estimate->idle_cpus));
    set_range(object, "peak", &forecast->peak_bytes, 1);
    json_object_set_new(object, "cache_room", json_number(round(forecast->cache_room_bytes)));
    set_range(object, "runtime", &forecast->runtime_sec, 1000);
    set_range(object, "cores", &forecast->cpu_cores, 100);
    for (enum hr_resource i = HR_FIRST_FURTHER; i < HR_RESOURCE_COUNT; i++) {
        struct hr_range range = hr_forecast_range(forecast, i);
        if (range.p90 > 0)
            set_range(object, hr_resource_describe(i)->name, &range, 100);
    }
    json_object_set_new(object, "core_hours", known(estimate->shape.cpus * forecast->runtime_sec.p50 / 3600));
    for (enum hr_resource i = 0; i < HR_RESOURCE_COUNT; i++) {
        char key[64];
        TEXT_SET(key, "chance_within_%s", hr_resource_describe(i)->name);
        if (hr_resource_describe(i)->ceiling_ends_job)
            json_object_set_new(object, key, rounded(answer_chance_within(answer, estimate, i)));
    }
    json_object_set_new(object, "extrapolated", extrapolations(forecast->beyond));
    json_object_set_new(object, "last_paying", json_boolean(estimate->last_paying));
    json_object_set_new(object, "verdict", json_string(verdict_words[estimate->verdict.kind]));
    json_object_set_new(object, "reason",
                        text_if_any(forecast->similar_runs == 0 && answer->lookup->news
                                        ? answer->lookup->news
                                        : estimate->verdict.judgement));
    json_object_set_new(object, "request", text_if_any(answer_request(answer, estimate).text));
    json_object_set_new(object, "site_time_limit",
                        known(isinf(answer->form.most_sec) ? 0 : answer->form.most_sec));
    if (answer->script)
        json_object_set_new(object, "script", script_json(answer->script));
    if (answer->explain) {
        json_object_set_new(object, "effects", effects(estimate));
        json_object_set_new(object, "runs", neighbours(estimate));
    }
    return object;
}

int answer_print_json(FILE *stream, const struct answer *answer) {
    json_t *list = json_array();
    for (size_t i = 0; i < answer->count; i++)
        json_array_append_new(list, allocation(answer, &answer->estimates[i]));
    return json_print_line(stream, list);
}
