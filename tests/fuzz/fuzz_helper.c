/* The helper's one input from its caller: it must accept two messages and no other. */
#include "records.h"

#include <setjmp.h>

static jmp_buf refusal;

static _Noreturn void leave(int status) {
    longjmp(refusal, status);
}

int helper_main(int argc, char **argv);

#define main helper_main
#define _exit leave
#include "privileged/helper.c" /* NOLINT(bugprone-suspicious-include): it is one file on purpose */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct helper_request valid[] = {{HELPER_MAGIC, HELPER_CREATE}, {HELPER_MAGIC, HELPER_TIDY}};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0 || send(ends[1], data, size, 0) < 0 ||
        dup2(ends[0], HELPER_CHANNEL_FD) < 0)
        abort();
    bool accepted = setjmp(refusal) == 0;
    if (accepted)
        read_request();
    if (accepted !=
        (size == sizeof *valid && (memcmp(data, &valid[0], size) == 0 || memcmp(data, &valid[1], size) == 0)))
        abort();
    close(ends[0]);
    close(ends[1]);
    return 0;
}
