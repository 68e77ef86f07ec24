#include "batch/batch.h"
#include "cli/commands.h"
#include "text/units.h"
#include <errno.h>
#include <math.h>
#include <string.h>

#define AT(field) offsetof(struct batch_settings, field)

static const struct option_spec options[] = {
    {.type = OPTION_GROUP, .group = cluster_option_table},
    {"json", OPTION_FLAG, AT(is_json), NULL, "print every task's place, as JSON"},
    {.type = OPTION_GROUP, .offset = AT(job), .group = job_option_table},
    {0},
};

struct plan_text {
    char text[128];
};

static struct phrase explain_length(const struct layout *layout, const struct hr_block *block) {
    struct phrase why = {""};
    if (block->length_sec >= layout->cluster.limit_sec)
        return (struct phrase){"the queue's limit"};
    if (block->length_sec < block->allowed_sec)
        return (struct phrase){"its work, with a margin"};
    if (block->length_sec > hr_block_sec(HR_OVERALLOCATION, block->longest_sec) + 60 + HR_BLOCK_OVERHEAD_SEC)
        return (struct phrase){"the shortest worth queueing for"};
    TEXT_ADD(why.text, "%.1f times its longest task", block->length_sec / block->longest_sec);
    return why;
}

static json_t *block_to_json(const struct layout *layout, const struct hr_block *block, size_t first) {
    struct hr_request request = layout_request(layout, block);
    json_t *tasks = json_array();
    for (size_t i = first; i < first + block->pieces; i++) {
        const struct hr_piece *piece = &layout->pieces[i];
        json_array_append_new(
            tasks, json_pack("{sI so so so so}", "line", (json_int_t)layout->tasks[i]->line, "start",
                             json_number(piece->start_sec), "runtime", json_number(piece->length_sec), "cpus",
                             json_number(piece->amount.cpus), "memory", json_number(piece->amount.bytes)));
    }
    return json_pack("{so so so ss so}", "walltime", json_number(request.time_sec), "cpus",
                     json_number(request.cpus), "memory", json_number((double)request.memory_bytes), "reason",
                     explain_length(layout, block).text, "tasks", tasks);
}

static int print_json(const struct layout *layout, json_t *refused) {
    json_t *blocks = json_array();
    for (size_t i = 0, first = 0; i < layout->block_count; first += layout->blocks[i++].pieces)
        json_array_append_new(blocks, block_to_json(layout, &layout->blocks[i], first));
    return json_print_line(stdout, json_pack("{so sO}", "blocks", blocks, "refused", refused));
}

static struct plan_text format_row(const struct layout *layout, const struct hr_block *block) {
    struct hr_request request = layout_request(layout, block);
    struct plan_text row;
    snprintf(row.text, sizeof row.text, "%6zu  %-13s %4g %9s  %-11s %-11s %s", block->pieces,
             duration_range_format(block->shortest_sec, block->longest_sec).text, request.cpus,
             size_format((double)request.memory_bytes).text, duration_format(block->busy_sec).text,
             duration_format(request.time_sec).text, explain_length(layout, block).text);
    return row;
}

/* Blocks that read alike share a row. */
static void print_rows(const struct layout *layout) {
    printf("\n%-11s %6s  %-13s %4s %9s  %-11s %-11s %s\n", "BLOCKS", "TASKS", "EACH TAKES", "CPUS", "MEMORY",
           "BUSY FOR", "ASKS FOR", "WHY");
    for (size_t first = 0, end; first < layout->block_count; first = end) {
        struct plan_text row = format_row(layout, &layout->blocks[first]);
        char numbers[48];
        for (end = first + 1; end < layout->block_count &&
                              strcmp(row.text, format_row(layout, &layout->blocks[end]).text) == 0;)
            end++;
        snprintf(numbers, sizeof numbers, end > first + 1 ? "%zu-%zu" : "%zu", first + 1, end);
        printf("%-11s %s\n", numbers, row.text);
    }
}

static void print_table(const struct layout *layout) {
    const struct hr_cluster *cluster = &layout->cluster;
    const size_t *by_source = layout->by_source;
    printf("%zu task%s in %zu block%s, for nodes of %g CPUs and %s, ", layout->count,
           layout->count == 1 ? "" : "s", layout->block_count, layout->block_count == 1 ? "" : "s",
           cluster->node.cpus, size_format(cluster->node.bytes).text);
    printf(isfinite(cluster->limit_sec) ? "each for at most %s\n" : "with no time limit\n",
           duration_format(cluster->limit_sec).text);
    printf("Run times: %zu forecast (p90), %zu from --time, %zu assumed to take %s\n",
           by_source[LENGTH_FORECAST], by_source[LENGTH_REQUEST], by_source[LENGTH_ASSUMED],
           duration_format(LAYOUT_ASSUMED_SEC).text);
    if (layout->block_count > 0)
        print_rows(layout);
}

/* Returns how many tasks can never run. */
static int plan(const struct batch_settings *settings, struct error *error) {
    AUTO_JSON json_t *refused = json_array();
    CLEANUP(batch_release) struct batch batch = {settings, .log_fd = -1, .plan_refusals = refused};
    CLEANUP(layout_release) struct layout layout = {0};
    int result = batch_load(&batch, true, error);
    if (result < 0)
        return result;
    if (!refused || layout_create(&layout, &batch) < 0)
        return error_errno(error, -ENOMEM, "cannot make the plan");
    if (settings->is_json && (result = print_json(&layout, refused)) < 0)
        return error_errno(error, result, "cannot print the plan");
    if (!settings->is_json)
        print_table(&layout);
    return (int)json_array_size(refused);
}

static int plan_main(int argc, char **argv) {
    struct batch_settings settings = {0};
    struct error error;
    if (batch_settings_settle(&settings, options_parse(&command_plan, argc, argv, &settings), &error) < 0)
        return options_refuse(&command_plan, "%s", error.text);
    int result = plan(&settings, &error);
    if (result < 0)
        message_print("%s", error.text);
    return result == 0 ? EXIT_OK : EXIT_FAILED;
}

const struct command command_plan = {
    "plan",  "[FILE]",  "Show how a file of shell lines would be bunched into Slurm allocations",
    options, plan_main,
};
