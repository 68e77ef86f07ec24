/* Seeds: tests/fuzz/policy */
#include "records.h"

#include "policy/policy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(policy_file_destroy) struct policy_file book = {0};
    struct memory_file file = memory_file_create(data, size);
    struct policy_subject subject = {.queue = "long", .name = "bwa"};
    struct policy site, tightened;
    policy_file_read(&book, file.path, TRUST_ANY);
    policy_resolve(&book, &subject, &site);
    /* The second half, read as a user's own policy, must raise no ceiling. */
    struct memory_file own = memory_file_create(data + size / 2, size - size / 2);
    policy_file_read(&book, own.path, TRUST_TIGHTEN);
    policy_resolve(&book, &subject, &tightened);
    for (int key = 0; key <= POLICY_USER_MAX_JOBS; key++)
        if (!(tightened.of[key].number <= site.of[key].number && tightened.of[key].number >= 0))
            abort();
    close(file.fd);
    close(own.fd);
    return 0;
}
