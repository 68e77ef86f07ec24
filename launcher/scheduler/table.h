/* The table of batch systems. All that is particular to one is in its row, which has a file of its own. To
 * add one, write that file, and name it in SCHEDULERS below and in meson.build. */
#pragma once

#include "scheduler/hook_context.h"
#include "text/message.h"
#include "text/units.h"
#include <headroom/predictor.h>

/* The constant, and the name that --syntax takes. The row itself is scheduler_NAME. */
#define SCHEDULERS(ROW)      \
    ROW(SYNTAX_SLURM, slurm) \
    ROW(SYNTAX_PBS, pbs)     \
    ROW(SYNTAX_LSF, lsf)     \
    ROW(SYNTAX_GRID_ENGINE, sge) ROW(SYNTAX_HTCONDOR, htcondor)

/* Requests can also be written for workflow tools, and for `headroom run`. */
enum request_syntax { SCHEDULERS(HR_ROW_CONSTANT) SYNTAX_NEXTFLOW, SYNTAX_SNAKEMAKE, SYNTAX_HEADROOM };
#define SCHEDULER_COUNT SYNTAX_NEXTFLOW

#define REQUEST_CHUNKS_SIZE 256

enum memory_basis { MEMORY_PER_NODE, MEMORY_PER_CPU, MEMORY_PER_GPU, MEMORY_BASIS_COUNT };

/* How a job has asked so far. Schedulers refuse a request that mixes two ways of asking, so advice keeps to
 * the job's. 0 or empty where nothing is known. */
struct request_form {
    enum request_syntax syntax;
    enum memory_basis basis;
    double cpus, gpus, tasks;         /* on the first node */
    char chunks[REQUEST_CHUNKS_SIZE]; /* PBS's "select=..." or Torque's "nodes=..." */
    char parallel_environment[32];
    double most_bytes, most_sec;            /* no figure goes above these */
    const char *options[HR_RESOURCE_COUNT]; /* in place of the dialect's */
    double memory_scale, cpu_scale; /* where the figure to write is for several nodes, or part of one */
};

struct request_text {
    char text[REQUEST_CHUNKS_SIZE + 128];
};

enum clock_style { CLOCK_DAYS, CLOCK_HOURS, CLOCK_HOURS_MINUTES, CLOCK_MINUTES, CLOCK_SECONDS, CLOCK_WORDS };

/* How a request is written. In each option, %s stands for the figure. */
struct dialect {
    const char *options[HR_RESOURCE_COUNT]; /* NULL for a resource that cannot be asked for */
    const char *separator;
    const char *small_unit, *large_unit; /* without the second, sizes are all in the first */
    enum clock_style clock;
    const char *memory_options[MEMORY_BASIS_COUNT]; /* for jobs that ask by the CPU or by the GPU */
    enum memory_basis usual_basis;                  /* that of options[HR_MEMORY] */
    bool is_decimal;                                /* the small unit is a million bytes, not a MiB */
    const char *node_chunks;                        /* chunks that start so hold the memory of a node */
    /* May change the figures, or empty those that it writes into `text` itself. */
    void (*adjust)(const struct request_form *form, struct phrase *figures, struct request_text *text);
};

/* Counts for a whole job, or for one node of it. 0 where they are not known. */
struct job_shape {
    double nodes, tasks, task_cpus, cpus, gpus;
};

/* A node's place in a job or step. `count` is 0 unless there are several nodes, and each can work out its own
 * place. */
struct node_place {
    size_t index, count;
    uint64_t run; /* the same on all the nodes, and different for any other job, try or launch */
};

/* The batch job that a process is in. */
struct allocation {
    const struct scheduler *scheduler; /* NULL outside any batch job */
    const char *system;                /* its title */
    char job_id[64];                   /* as the system's own commands take it, with the index in an array */
    char name[128], queue[64], account[64], qos[64], cluster[64];
    double try;             /* 0 for the first */
    struct job_shape shape; /* of the whole job */
    bool in_array;
    char array_task[64]; /* the name that accounting has for such a task, where that is not job_id */
    bool in_step;        /* a launcher started this process, or one above it, to work on this node alone */
    double array_index;
    uint64_t memory_bytes; /* on this node; 0 when not known, like the figures below */
    double cpus;
    struct request_form form;
    double deadline_epoch_sec;
    double start_epoch_sec; /* only from a system that tells a limit but not what is left of it */
};

/* What can be asked about a job. Each topic fills in the fields of job_status that are marked with it. */
enum topic {
    TOPIC_TIME_LEFT = 1,
    TOPIC_REQUEST = 2,
    TOPIC_SITE_LIMIT = 4,
    TOPIC_EXTENSION = 8,
    TOPIC_END = 16,
    TOPIC_NAME = 32
};

/* 0 or empty where the system does not say. Limits are INFINITY where it says that there is none. */
struct job_status {
    bool has_time;
    double left_sec;     /* TIME_LEFT */
    double memory_bytes; /* REQUEST, END */
    enum memory_basis basis;
    char chunks[REQUEST_CHUNKS_SIZE];
    double most_sec;         /* SITE_LIMIT: the longest time limit that the site allows */
    double free_sec;         /* EXTENSION: the longest that reservations leave room for */
    double limit_sec;        /* EXTENSION, END */
    bool is_other_node;      /* EXTENSION, END: this is not the job's first node */
    char name[128];          /* NAME */
    char queue[64], qos[64]; /* END, like the rest */
    char array_task[64];     /* such as 123_4, for a task of an array */
    bool is_ending;          /* the system has not yet settled on a status */
    double cpus;
    bool has_status, has_wait_status;
    enum hr_status status;
    int wait_status;
    bool had_oom;            /* in some step, on any node */
    struct node_place place; /* only from read_ending */
    double nodes, start_epoch_sec, used_sec;
};

struct directives;
struct inquiry;
struct submission;

/* Stores a value, and returns NULL or else what the value should have been. */
typedef const char *directive_reader(struct directives *directives, void *field, const char *text);

/* Options of a submit command that mean the same, with blanks between them. Each is written NAME, NAME,LETTER
 * or ,LETTER, and then ":" for each value, "*" if more may follow, or "?" for an optional one. A "+" or "++"
 * in front marks one that came in a later release, and so takes no abbreviation from an earlier one. Without
 * `read` they bear on no forecast. */
struct directive {
    const char *names;
    directive_reader *read;
    size_t offset; /* of the field in struct directives */
};

/* As for getopt_long; "-name x"; that or "-namex"; that or "-na x". */
enum option_style { OPTIONS_GETOPT, OPTIONS_WORDS, OPTIONS_JOINED_WORDS, OPTIONS_SHORTENED_WORDS };

/* How jobs are submitted. Options count in this order: defaults, script, variables, command line. */
struct submit_command {
    const char *name, *marker;
    const struct directive *options; /* ends with {0} */
    enum option_style style;
    const char *stdin_name;                      /* of a job whose script came on stdin */
    const char *variables;                       /* VARIABLE=OPTION, with blanks between */
    const char *marker_option, *marker_variable; /* these choose another marker */
    const char *include_option;                  /* names a file of options */
    const char *first_counts;                    /* options of which a script's first counts, not its last */
    bool reads_whole_script, is_marker_loose, joins_lines, has_components, allows_stray_words;
    bool takes_command;     /* in place of a script */
    bool takes_definitions; /* NAME=VALUE, kept as the option "define"; options may also follow the script */
    bool (*is_own)(const char *text); /* for a format without a marker */
    int (*read_defaults)(struct submission *, struct error *);
    int (*read_more)(struct submission *, const struct submission *command_line, struct error *);
    int (*finish)(struct submission *, struct error *);
};

/* Any field may be left out, from `end_variable` on. scheduler/template.h explains $J and $A. */
struct scheduler {
    const char *title;
    enum request_syntax syntax;
    struct dialect dialect;

    /* Detection. */
    const char *daemon;  /* the program that starts its jobs */
    const char *cgroups; /* patterns for the last parts of the path of a whole job's cgroup */
    void (*read_job)(
        struct allocation *); /* what the variables leave out; memory_bytes has the cgroup's limit */
    const char *id_variable, *end_variable, *name_variable, *queue_variable, *account_variable,
        *cpus_variable;
    const char *qos_variable, *cluster_variable, *try_variable;
    const char *index_variables[2]; /* of a task in an array; the first that holds a number counts */
    const char *node_variable, *folder_variable;
    const char *script_parent; /* a pattern for the title of the parent of a job's script */
    bool runs_in_other_jobs;   /* as a pilot, so that its variables count before another system's */
    bool limits_address_space;
    bool (*is_configured)(void); /* whether this machine is set up to submit to it, as a login node is */

    /* Questions, put through inquiry_ask. */
    const char *const *commands;   /* the hooks may run those before the first NULL */
    const char *ignored_variables; /* the user's settings that would change what its commands do */
    void (*ask)(struct inquiry *, unsigned topics, struct job_status *);
    unsigned topics; /* those that it can answer */

    const struct submit_command *submit;

    /* The hook contract. `read_hook` may run as root: it only copies what the system told the hook, and
     * returns false if this is no hook of its own. `read_ending` reads the context's `ending` without
     * privilege. */
    bool (*read_hook)(struct hook_context *, char *const *operands);
    void (*read_ending)(const char *ending, struct job_status *);
    const char *task_variable, *local_rank_variable; /* of a hook that runs before each task */
    const char *node_cgroups;                        /* patterns for a cgroup that has a node's name, as $J */
    const char *task_parent;    /* a pattern for the title of the parent of this job's tasks */
    const char *extend_command; /* adds $A minutes to the time limit. Only a system with one has rescue. */
    bool hooks_run_as_owner;    /* with the job's environment and output, below its daemon */
};

#define SCHEDULER_DECLARE(constant, name) extern const struct scheduler scheduler_##name;
SCHEDULERS(SCHEDULER_DECLARE)

/* Both are indexed by enum request_syntax. The names end with NULL. */
extern const struct scheduler *const schedulers[SCHEDULER_COUNT];
extern const char *const request_syntax_names[];

/* A request in the words of the system that it is to be pasted into, such as "--mem=6G --time=1:20:00".
 * Figures are rounded up to round ones, and those that are 0 left out. */
struct request_text request_format(const struct request_form *form, const struct hr_request *whole);

/* A sentence that starts with ". " if the site does not allow the request's time, or might not; else empty.
 */
struct request_text request_caveat(const struct request_form *form, const struct hr_request *request);
