#include "text/argv.h"

#include "os/array.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void argv_add(struct argv *argv, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    argv->out_of_memory = argv->out_of_memory || !ARRAY_GROW(argv->words, argv->count + 1) ||
                          vasprintf(&argv->words[argv->count], format, arguments) < 0;
    va_end(arguments);
    if (!argv->out_of_memory)
        argv->words[++argv->count] = NULL;
}

void argv_add_all(struct argv *argv, const char *const *words) {
    for (; words && *words; words++)
        argv_add(argv, "%s", *words);
}

void argv_release(struct argv *argv) {
    while (argv->count > 0)
        free(argv->words[--argv->count]);
    free(argv->words);
    *argv = (struct argv){0};
}
