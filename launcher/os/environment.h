/* Environment variables, where an empty one is as good as none. */
#pragma once

#include <stdlib.h>

static inline const char *environment_or(const char *name, const char *otherwise) {
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

/* Never NULL. */
static inline const char *environment_text(const char *name) {
    return environment_or(name, "");
}
