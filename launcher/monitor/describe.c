#include "monitor/describe.h"

#include "os/cleanup.h"
#include "os/environment.h"
#include "os/machine.h"
#include "probe/inputs.h"
#include "probe/node_type.h"
#include <errno.h>
#include <headroom/attributes.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct description_storage {
    struct hr_identity identity;
    struct hr_attribute extra[HR_ATTRIBUTE_COUNT];
    char user[64], node[64], folder[PATH_MAX];
    char given_name[];
};

/* The environment comes first because a look-up may go over the network. The name grants nothing. */
void description_find_user(char *user, size_t size) {
    const char *name = environment_or("LOGNAME", environment_or("USER", NULL));
    const struct passwd *entry = name ? NULL : getpwuid(getuid());
    if (entry || name)
        snprintf(user, size, "%s", entry ? entry->pw_name : name);
    else
        snprintf(user, size, "%u", getuid());
}

static int add_given_inputs(struct inputs *inputs, const struct description_hints *hints,
                            struct error *error) {
    int result = 0;
    for (size_t i = 0; i < hints->input_count; i++) {
        int added = inputs_add_tree(inputs, hints->inputs[i]);
        if (added == -E2BIG)
            result =
                error_set(error, added, "--input %s: only the first %d files count toward the input size",
                          hints->inputs[i], INPUTS_MAX_ENTRIES);
        else if (added < 0)
            result = error_errno(error, added, "cannot measure --input %s", hints->inputs[i]);
    }
    return result;
}

int description_create(struct description *description, char *const *argv,
                       const struct description_hints *hints, struct error *error) {
    size_t name_size = hints->name ? strlen(hints->name) + 1 : 0;
    struct description_storage *storage = malloc(sizeof *storage + name_size);
    struct inputs found = {0}, given = {0};
    *description = (struct description){.job.name = hints->name ? hints->name : "unknown", .command = ""};
    if (!storage || hr_identify(argv, inputs_add_operand, &found, &storage->identity) < 0) {
        free(storage);
        return error_errno(error, -ENOMEM, "cannot recognise the job");
    }
    if (!hints->ignore_stdin)
        inputs_add_stdin(&found);
    int result = add_given_inputs(&given, hints, error);
    description_find_user(storage->user, sizeof storage->user);
    node_type_find(storage->node, sizeof storage->node);
    description->storage = storage;
    description->command = storage->identity.command;
    description->job = (struct hr_job){
        .user = storage->user,
        .name = hints->name ? memcpy(storage->given_name, hints->name, name_size) : storage->identity.name,
        .arguments = storage->identity.arguments,
        .folder = getcwd(storage->folder, sizeof storage->folder),
        .node = *storage->node ? storage->node : NULL,
        .input_bytes = inputs_bytes(hints->input_count ? &given : &found),
        .extra = storage->extra,
        .extra_capacity = COUNT_OF(storage->extra),
    };
    return result;
}

static double first_given(double request, double ceiling, double otherwise) {
    return request > 0 ? request : ceiling > 0 ? ceiling : otherwise;
}

void description_add_allocation(struct hr_job *job, const struct allocation *allocation) {
    job->label = *allocation->name ? allocation->name : NULL;
    job->queue = *allocation->queue ? allocation->queue : NULL;
    job->cpus = allocation->cpus;
    job->requested_bytes = allocation->memory_bytes;
    if (*allocation->account)
        hr_job_set(job, &(struct hr_attribute){"account", allocation->account});
}

void description_add_requests(struct hr_job *job, const struct allocation *allocation,
                              const struct hr_limits *asked) {
    description_add_allocation(job, allocation);
    job->cpus = first_given(asked->request_cpus, asked->ceiling_cpus,
                            allocation->cpus ? allocation->cpus : machine_cpus());
    job->requested_bytes = (uint64_t)first_given((double)asked->request_bytes, (double)asked->ceiling_bytes,
                                                 (double)allocation->memory_bytes);
    job->requested_sec = first_given(asked->request_sec, asked->ceiling_sec, 0);
}

void description_destroy(struct description *description) {
    free(description->storage);
    description->storage = NULL;
}
