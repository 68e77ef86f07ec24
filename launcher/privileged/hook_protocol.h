/* What passes between the processes behind the hooks. docs/internals/security.md has the picture.
 *
 *     epilog -> headroom-hook:         END
 *     site monitor -> headroom-hook:   SETTINGS, ASK, RAISE, SHARE, UNBOOK; back: REPLY, END
 *     user monitor -> site monitor:    RAISE, WARNED, UNBOOK; back: REPLY, END
 *
 * Root reads nothing that the job's owner wrote. Every message has one size, and is checked on arrival. */
#pragma once

#include "scheduler/hook_context.h"
#include <headroom/resources.h>
#include <sys/types.h>

#define HOOK_SITE_STAGE "site-monitor"
#define HOOK_USER_STAGE "user-monitor"

/* Each program gets a struct hook_context on stdin, and these. */
enum {
    HOOK_PROGRAM_FD = 3, /* headroom-hook: the `headroom` that started it */
    HOOK_PEER_FD = 3,    /* a monitor: the other one */
    HOOK_TASK_FD = 4,    /* the user monitor: the connection of the hook that ran before the task, if any */
    HOOK_ROOT_FD = 4,    /* the site monitor: headroom-hook */
    HOOK_ANSWER_FD = 5,  /* the site monitor: a file with the output of the latest command */
    HOOK_LEDGER_FD = 6,  /* a monitor: the job's file in its node's ledger, to read, if it has one */
};

enum hook_kind {
    HOOK_SETTINGS = 1, /* the policy's `graces`, and the site history's folder in `text` */
    HOOK_ASK,          /* run command `index` for `job`, with the argument `text` */
    HOOK_RAISE,        /* raise the limit on resource `index` of `job`, which is `from`, to `to` */
    HOOK_SHARE,        /* let the site monitor write to the site history */
    HOOK_UNBOOK,       /* extend a booked time limit to its owner's at once */
    HOOK_WARNED,       /* to the site monitor: the owner was warned of resource `index` */
    HOOK_REPLY,        /* `text` is a refusal, or empty; the limit went from `from` to `to` */
    HOOK_END,          /* `text` is the context's ending; between the monitors, the two statuses tell it,
                        * and `index` is 1 if any of the job's steps ran out of memory */
};

struct hook_message {
    uint32_t kind, index;
    double from, to;
    char job[64], text[1024];
    double graces[HR_RESOURCE_COUNT];
    int32_t status, wait_status; /* -1 if not known */
};

/* Whether these bytes are a whole message, whose text ends and whose figures are in range. */
bool hook_message_is_valid(const struct hook_message *message, ssize_t size);

/* Neither blocks. hook_receive returns false at the end of the channel, and for any bad message. */
bool hook_send(int fd, const struct hook_message *message);
bool hook_receive(int fd, struct hook_message *message, int flags);

/* Whether text may stand for $A or $J: it can be neither an option nor a second word. */
bool hook_is_plain_word(const char *text);
