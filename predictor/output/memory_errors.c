/* The errors with which language runtimes say that they ran out of memory. */
#include "output/scanner.h"
#include <headroom/output.h>
#include <math.h>
#include <string.h>

/* The first row that matches counts. A phrase that starts with '^' must start its line, or follow the label
 * that a launcher gives each rank's lines. A size may follow `size_after` in the same line. */
static const struct known_error {
    const char *phrase, *what, *setting, *setting_unit, *size_after;
    bool is_on_gpu;
} ERRORS[] = {
    {"CUDA out of memory", "the GPU's memory", .size_after = "Tried to allocate ", .is_on_gpu = true},
    {"HIP out of memory", "the GPU's memory", .size_after = "Tried to allocate ", .is_on_gpu = true},
    {"CUDA error: out of memory", "the GPU's memory", .is_on_gpu = true},
    {"CUDA_ERROR_OUT_OF_MEMORY", "the GPU's memory", .is_on_gpu = true},
    {"cudaErrorMemoryAllocation", "the GPU's memory", .is_on_gpu = true},
    {"cuda.memory.OutOfMemoryError", "the GPU's memory", .is_on_gpu = true},
    {"RESOURCE_EXHAUSTED: Out of memory", "the GPU's memory", .is_on_gpu = true},
    {"OOM when allocating tensor", "the GPU's memory", .is_on_gpu = true},
    {"OutOfMemoryError: Java heap space", "Java's heap", "-Xmx", "m"},
    {"OutOfMemoryError: GC overhead limit", "Java's heap", "-Xmx", "m"},
    {"OutOfMemoryError thrown from the UncaughtExceptionHandler", "Java's heap", "-Xmx", "m"},
    {"OutOfMemoryError: Metaspace", "Java's metaspace", "-XX:MaxMetaspaceSize=", "m"},
    {"OutOfMemoryError: Direct buffer", "Java's direct memory", "-XX:MaxDirectMemorySize=", "m"},
    {"OutOfMemoryError: Cannot reserve", "Java's direct memory", "-XX:MaxDirectMemorySize=", "m"},
    {"insufficient memory for the Java Runtime", "the memory that Java could get"},
    {"JavaScript heap out of memory", "Node's heap", "--max-old-space-size=", ""},
    {"Fatal JavaScript out of memory", "Node's heap", "--max-old-space-size=", ""},
    {"MemoryError: Unable to allocate", "the memory that Python could get", .size_after = "allocate "},
    {"DefaultCPUAllocator: can't allocate", "the memory that Python could get", .size_after = "to allocate "},
    {"^MemoryError", "the memory that Python could get"},
    {"cannot allocate vector of size", "the memory that R could get", .size_after = "of size "},
    {"Error: vector memory", "R's vector heap", "R_MAX_VSIZE=", "M"},
    {"std::bad_alloc", "the memory that the program could get"},
    {"^memory allocation of ", "the memory that Rust could get", .size_after = "allocation of "},
    {"runtime: out of memory", "the memory that Go could get"},
    {"OutOfMemoryError()", "the memory that Julia could get"},
    {"^Out of memory", "the memory that the program could get"},
};

/* An error is told at the start of its line. */
enum { LINE_BYTES = 512 };

static bool has_phrase(const char *line, const char *phrase) {
    const char *found = strstr(line, phrase + (*phrase == '^'));
    return found && (*phrase != '^' || found == line ||
                     (found >= line + 3 && (is_digit(found[-3]) || found[-3] == ']') && found[-2] == ':'));
}

static uint64_t size_in(const char *line, const char *after) {
    static const char units[] = "bkmgtp";
    const char *at = after ? strstr(line, after) : NULL;
    double size;
    if (!at || !is_digit(*(at += strlen(after))))
        return 0;
    at = hr_number_parse(at, &size);
    at += strspn(at, ". ");
    const char *unit = is_letter(*at) ? strchr(units, *at | 0x20) : NULL;
    return unit ? (uint64_t)fmin(size * pow(1024, (double)(unit - units)), 0x1p60) : 0;
}

bool hr_memory_error_find(const char *text, size_t length, struct hr_memory_error *error) {
    const struct known_error *end = ERRORS + sizeof ERRORS / sizeof *ERRORS, *best = end;
    for (size_t at = 0; at < length; at++) {
        char line[LINE_BYTES];
        size_t size = 0;
        for (; at < length && text[at] != '\n' && text[at] != '\r'; at++)
            if (size + 1 < sizeof line)
                line[size++] = text[at];
        line[size] = '\0';
        for (const struct known_error *row = ERRORS; row < best && !strstr(line, "headroom: "); row++) {
            if (has_phrase(line, row->phrase)) {
                best = row;
                *error = (struct hr_memory_error){row->what, row->setting, row->setting_unit, row->is_on_gpu,
                                                  size_in(line, row->size_after)};
            }
        }
    }
    return best < end;
}
