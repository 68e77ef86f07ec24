#include "privileged/hook_protocol.h"

#include <string.h>
#include <sys/socket.h>

#define MOST_AMOUNT 1e18

/* No comparison is true of NaN. */
bool hook_message_is_valid(const struct hook_message *message, ssize_t size) {
    if (size != sizeof *message)
        return false;
    bool is_valid = message->kind >= HOOK_SETTINGS && message->kind <= HOOK_END &&
                    message->index < (message->kind == HOOK_ASK ? HOOK_MAX_COMMANDS : HR_RESOURCE_COUNT) &&
                    message->from >= 0 && message->from <= MOST_AMOUNT && message->to >= 0 &&
                    message->to <= MOST_AMOUNT && memchr(message->job, '\0', sizeof message->job) &&
                    memchr(message->text, '\0', sizeof message->text);
    for (int i = 0; i < HR_RESOURCE_COUNT; i++)
        is_valid &= message->graces[i] >= 0;
    return is_valid;
}

bool hook_send(int fd, const struct hook_message *message) {
    return send(fd, message, sizeof *message, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof *message;
}

bool hook_receive(int fd, struct hook_message *message, int flags) {
    return hook_message_is_valid(message,
                                 recv(fd, message, sizeof *message, MSG_DONTWAIT | MSG_TRUNC | flags));
}

bool hook_is_plain_word(const char *text) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,@[]";
    return *text != '-' && text[strspn(text, plain)] == '\0';
}
