/* What the hooks' root process reads: messages, and what it then does with their text. */
#include "records.h"

#include "privileged/hook_requests.h"
#include "scheduler/table.h"
#include "scheduler/template.h"
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* With no file for its answers and no ledger, the service runs nothing and writes nothing. */
    static const struct hook_context context = {
        .job_id = "12", .commands = {"true $J $A"}, .extend_command = "true"};
    struct hook_service service = {&context, .answer_fd = -1,
                                   .settings = {HOOK_SETTINGS, .graces = {1e9, 600}}};
    struct hook_message message = {0};
    struct template_words words;
    memcpy(&message, data, size < sizeof message ? size : sizeof message);
    if (!hook_message_is_valid(&message, size < sizeof message ? (ssize_t)sizeof message : (ssize_t)size))
        return 0;
    struct hook_message reply = hook_serve(&service, &message);
    if (!hook_message_is_valid(&reply, sizeof reply) || reply.to != reply.from || !*reply.text)
        abort();
    /* An argument stays one word, and never becomes an option. */
    if (hook_is_plain_word(message.text) && *message.text &&
        (!template_expand(&words, "true $A", "12", message.text) || words.at[2] || *words.at[1] == '-'))
        abort();
    for (size_t i = 0; i < SCHEDULER_COUNT; i++) {
        if (template_match_cgroup(schedulers[i]->cgroups, message.job, message.text) > strlen(message.text))
            abort();
        if (schedulers[i]->read_ending)
            schedulers[i]->read_ending(message.text, &(struct job_status){0});
    }
    return 0;
}
