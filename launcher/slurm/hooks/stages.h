/* What `headroom hook` does in a scheduler's hooks. The prolog and the epilog may run as root, so they only
 * copy what the scheduler said, and hand it to headroom-hook. */
#pragma once

#include "privileged/hook_protocol.h"
#include "text/message.h"

#define HOOK_FOLDER "/run/headroom-hooks"
#define HOOK_PATIENCE_SEC 0.7

/* `operands` are the scheduler's arguments. `folder` is where the hooks of a job meet, or NULL for the usual.
 */
int hook_read_context(struct hook_context *context, bool is_task, const char *folder, char *const *operands,
                      struct error *error);

/* For a task's prolog: returns once the node lets the job begin, and has set the limit of the task's step. */
void hook_await_start(void);

/* The hook returns when stdout is closed. hook_prolog executes headroom-hook, and returns only on failure. */
int hook_prolog(const struct hook_context *given, struct error *error);
int hook_task_prolog(const struct hook_context *context, struct error *error);
int hook_epilog(const struct hook_context *context, struct error *error);
