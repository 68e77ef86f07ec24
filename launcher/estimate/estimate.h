/* The forecast for a job that has not run: its script, its earlier runs, and the answer of `predict`. */
#pragma once

#include "history/history.h"
#include "history/trace.h"
#include "job/assessment.h"
#include "job/describe.h"
#include "job/script_options.h"
#include "scheduler/table.h"
#include "text/options.h"
#include <headroom/requests.h>
#include <jansson.h>
#include <stdio.h>

/* script.c */

#define SCRIPT_MAX_COMMANDS 256
#define SCRIPT_MAX_WORDS 256 /* of one line; the rest are dropped */

struct script {
    const char *path;
    char *const *arguments; /* they end with NULL */
    struct submission submission;
    struct directives directives; /* the submission's */
    struct script_options options;
    char *commands[SCRIPT_MAX_COMMANDS]; /* the first logical lines, with their here-documents */
    size_t command_count;
};

/* Reads the script that a command line stands for: a submit command with its options, or a file with
 * directives. Returns 1, or 0 if the line is an ordinary command. */
int script_read(struct script *script, char **argv, struct error *error);

/* Names what was not understood, on stderr. */
void script_print_notes(const struct script *script);

/* What the script asks for. */
json_t *script_json(const struct script *script);
void script_clear(struct script *script);

/* lookup.c */

#define LOOKUP_MAX_STEPS 32

struct lookup {
    struct history *history; /* not owned */
    struct earlier_runs earlier;
    struct workload runs; /* all that the predictor was given */
    struct description steps[LOOKUP_MAX_STEPS];
    size_t step_count;
    bool by_commands;          /* the steps are some of a script's commands */
    const char *label, *queue; /* of the batch job, if any */
    struct hr_request request; /* the CPUs of one node, and the limits to judge the job by */
    struct job_shape shape;    /* of the whole job, where that is known; lookup_script sets it */
    /* What a script asks for is evidence about the job. A limit that is only being tried out is not. */
    struct hr_request submitted;
    const char *news; /* why earlier runs of its name do not count; may be NULL */
};

/* Adds a command as a step. This and the next need `history`, `label`, `queue` and the requests filled in. */
int lookup_command(struct lookup *lookup, char *const *argv, const struct description_hints *hints,
                   struct error *error);

/* Goes by earlier runs of the whole script if there are any, and else by those of its commands. */
int lookup_script(struct lookup *lookup, const struct script *script, const struct description_hints *hints,
                  struct error *error);

/* That of the latest run of the job's kind; all 0 if there is none. */
struct job_shape lookup_latest_shape(const struct lookup *lookup);

/* Also learns from the user's other programs, which tell how node types compare. */
int lookup_widen(struct lookup *lookup, struct error *error);

void lookup_clear(struct lookup *lookup);

/* A step's job as it would be submitted now, with `cpus` on each node. `node` may be NULL. */
struct hr_job lookup_job(const struct lookup *lookup, size_t step, double cpus, const char *node);

/* The latest copy of a run that the predictor was given, or NULL. */
const struct hr_run *lookup_run(const struct lookup *lookup, const char *id);

/* estimate.c */

#define ESTIMATE_MAX_RUNS 12
#define ESTIMATE_MAX_EFFECTS 12

struct weighted_run {
    const struct hr_run *run; /* the lookup's */
    double weight;
};

struct estimate {
    struct job_shape shape;
    double node_cpus;                          /* those on the fullest node */
    const char *node;                          /* may be NULL */
    struct hr_forecast forecast;               /* all zero without similar runs */
    struct hr_range rough[HR_SIZED_RESOURCES]; /* without them, what other jobs suggest; else all zero */
    struct hr_request recommended;
    struct assessment verdict;
    double idle_cpus;                                  /* from estimate_find_idle */
    struct weighted_run neighbours[ESTIMATE_MAX_RUNS]; /* the heaviest first */
    size_t neighbour_count;
    struct hr_effect effects[ESTIMATE_MAX_EFFECTS];
    size_t effect_count;
    bool last_paying;     /* on this node type, the next CPU count is not worth having */
    bool gain_is_unknown; /* of more CPUs than these */
};

/* The lookup's job on so many nodes, and with so many CPUs in all. Either may be 0 for the job's own. More
 * nodes bring their own CPUs and tasks. */
struct estimate estimate_of(const struct lookup *lookup, double nodes, double cpus, const char *node);

/* Fills in all that follows `node`. */
int estimate_make(struct estimate *estimate, const struct lookup *lookup);

/* If half of the CPUs or more would be idle, says so and recommends fewer. */
void estimate_find_idle(struct estimate *estimate);

/* Marks where more CPUs stop paying, among estimates for one node type in rising order of CPUs. */
void estimates_compare(struct estimate *estimates, size_t count);

/* Whether a range is too wide to act on. */
bool range_is_vague(const struct hr_range *range);

/* The request to paste, for one node. */
struct hr_request estimate_request(const struct estimate *estimate, bool cpus_were_chosen);

/* answer.c */

struct answer {
    const struct lookup *lookup;
    const struct script *script; /* may be NULL */
    const struct estimate *estimates;
    size_t count;
    struct request_form form;
    bool cpus_were_chosen, types_were_chosen, nodes_were_chosen, compares_nodes, explain;
    const char *missing_file; /* as in the options */
};

int answer_print_text(const struct answer *answer);
int answer_print_json(FILE *stream, const struct answer *answer);

/* The request to paste. */
struct request_text answer_request(const struct answer *answer, const struct estimate *estimate);

/* predict.c */

enum { MAX_LISTED = 32, SYNTAX_NOT_CHOSEN = SYNTAX_HEADROOM + 1 };

struct predict_options {
    bool json, explain;
    const char *name, *cpus, *types, *nodes;
    struct word_list inputs, parameters;
    uint64_t input_bytes, memory_bytes;
    double time_sec;
    enum request_syntax syntax;
    const char *missing_file; /* the first operand, if it looks like a file and there is none */
};

/* In rising order. */
struct counts {
    double all[MAX_LISTED];
    size_t count;
};

/* Every CPU count is tried on every count of nodes of every type. */
struct choices {
    struct counts cpus, nodes;
    const char *types[MAX_LISTED];
    size_t type_count;
    char type_text[2048];
};

/* `argv` is a command, a job script, or a submit command with its options. */
int predict_print(const struct predict_options *settings, struct choices *choices, char **argv,
                  struct error *error);
