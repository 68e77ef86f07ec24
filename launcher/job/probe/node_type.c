/* The kind of machine, so that runs on like nodes are compared with each other. */
#include "job/probe/inputs.h"

#include "os/cleanup.h"
#include "os/file.h"
#include <ctype.h>
#include <string.h>
#include <strings.h>

static bool is_filler(const char *word, size_t length) {
    static const char *const fillers[] = {"r", "tm", "cpu", "processor"};
    for (size_t i = 0; i < COUNT_OF(fillers); i++)
        if (strlen(fillers[i]) == length && strncasecmp(word, fillers[i], length) == 0)
            return true;
    return length > 5 && strncasecmp(word + length - 5, "-core", 5) == 0;
}

void node_type_from_model(const char *model, char *type, size_t size) {
    size_t length = 0;
    for (const char *at = model; *at && *at != '@' && *at != '\n';) {
        size_t span = 0;
        while (isalnum((unsigned char)at[span]) || at[span] == '-')
            span++;
        if (span > 0 && !is_filler(at, span) && length + span + 2 <= size) {
            if (length > 0)
                type[length++] = '-';
            for (size_t i = 0; i < span; i++)
                type[length++] = (char)tolower((unsigned char)at[i]);
        }
        at += span ? span : 1;
    }
    type[length] = '\0';
}

#if defined(__x86_64__)
#include <cpuid.h>

/* Opening /proc/cpuinfo on x86 makes some kernels measure every core's clock, which takes 10 ms. */
void node_type_find(char *type, size_t size) {
    unsigned brand[13] = {0};
    for (unsigned leaf = 0, *part = brand; leaf < 3; leaf++, part += 4)
        __cpuid(0x80000002 + leaf, part[0], part[1], part[2], part[3]);
    node_type_from_model((const char *)brand, type, size);
}
#else
void node_type_find(char *type, size_t size) {
    static const char *const keys[] = {"\nmodel name", "\nCPU part", "\ncpu\t", "\nuarch"};
    char text[2048];
    const char *line = NULL;
    file_read(AT_FDCWD, "/proc/cpuinfo", text, sizeof text);
    for (size_t i = 0; !line && i < COUNT_OF(keys); i++)
        line = strstr(text, keys[i]);
    node_type_from_model(line ? strchrnul(line, ':') : "", type, size);
}
#endif
