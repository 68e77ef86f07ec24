/* The site monitor's calls to the hook's root process. */
#include "hooks/site_state.h"

#include "os/file.h"
#include <stdlib.h>
#include <sys/stat.h>

bool site_call_root(struct site_monitor *site, struct hook_message *message) {
    TEXT_SET(message->job, "%s", site->inquiry.job.job_id);
    for (bool is_open = hook_send(HOOK_ROOT_FD, message); is_open; site->ending = *message) {
        poll(&(struct pollfd){HOOK_ROOT_FD, POLLIN}, 1, -1);
        if (!hook_receive(HOOK_ROOT_FD, message, 0))
            break;
        if (message->kind == HOOK_REPLY)
            return !*message->text;
    }
    *message = (struct hook_message){HOOK_REPLY, .text = "the hook's root process has gone"};
    return false;
}

/* Root runs the commands, since a scheduler may hide jobs and reservations from other accounts. */
char *site_ask_through_root(void *site, unsigned command, const char *argument) {
    struct hook_message message = {HOOK_ASK, command};
    struct stat status;
    TEXT_SET(message.text, "%s", argument);
    char *answer = site_call_root(site, &message) && fstat(HOOK_ANSWER_FD, &status) == 0
                       ? malloc((size_t)status.st_size + 1)
                       : NULL;
    if (answer)
        file_reread(HOOK_ANSWER_FD, answer, (size_t)status.st_size + 1);
    return answer;
}

void site_ask(struct site_monitor *site, unsigned topics, struct job_status *status) {
    inquiry_advance(&site->inquiry, topics, status);
    inquiry_reset(&site->inquiry);
}
