/* The errors with which language runtimes say that they ran out of memory. */
#include "output/loops.h"
#include <headroom/output.h>
#include <math.h>
#include <string.h>

#define JAVA "java.lang.OutOfMemoryError"

/* In a pattern, '*' stands for any text and '@' for a word with no space, such as a package's name. Both may
 * be empty. The first row that matches counts. A size may follow `size_after` in the same line. */
static const struct known_error {
    const char *pattern, *what, *setting, *setting_unit, *size_after;
    bool is_on_gpu;
} ERRORS[] = {
    {"CUDA out of memory.*", "the GPU's memory", .size_after = "Tried to allocate ", .is_on_gpu = true},
    {"HIP out of memory.*", "the GPU's memory", .size_after = "Tried to allocate ", .is_on_gpu = true},
    {"CUDA error: out of memory@", "the GPU's memory", .is_on_gpu = true},
    {"E *: CUDA_ERROR_OUT_OF_MEMORY: *", "the GPU's memory", .is_on_gpu = true},
    {"CUDA_ERROR_OUT_OF_MEMORY: *", "the GPU's memory", .is_on_gpu = true},
    {"cudaErrorMemoryAllocation: *", "the GPU's memory", .is_on_gpu = true},
    {"@cuda.memory.OutOfMemoryError: *", "the GPU's memory", .is_on_gpu = true},
    {"RESOURCE_EXHAUSTED: Out of memory*", "the GPU's memory", .is_on_gpu = true},
    {"OOM when allocating tensor with shape*", "the GPU's memory", .is_on_gpu = true},
    {JAVA ": Java heap space", "Java's heap", "-Xmx", "m"},
    {JAVA ": Java heap space: *", "Java's heap", "-Xmx", "m"},
    {JAVA ": GC overhead limit exceeded", "Java's heap", "-Xmx", "m"},
    {JAVA " thrown from the UncaughtExceptionHandler*", "Java's heap", "-Xmx", "m"},
    {JAVA ": Metaspace", "Java's metaspace", "-XX:MaxMetaspaceSize=", "m"},
    {JAVA ": Direct buffer memory", "Java's direct memory", "-XX:MaxDirectMemorySize=", "m"},
    {JAVA ": Cannot reserve @ bytes*", "Java's direct memory", "-XX:MaxDirectMemorySize=", "m"},
    {"# There is insufficient memory for the Java Runtime*", "the memory that Java could get"},
    {"FATAL ERROR: *JavaScript heap out of memory", "Node's heap", "--max-old-space-size=", ""},
    {"# Fatal JavaScript out of memory*", "Node's heap", "--max-old-space-size=", ""},
    {"@MemoryError: Unable to allocate *", "the memory that Python could get", .size_after = "allocate "},
    {"RuntimeError: *DefaultCPUAllocator: can't allocate*", "the memory that Python could get",
     .size_after = "to allocate "},
    {"MemoryError", "the memory that Python could get"},
    {"MemoryError: *", "the memory that Python could get"},
    {"cannot allocate vector of size @ @b", "the memory that R could get", .size_after = "of size "},
    {"  cannot allocate vector of size @ @b", "the memory that R could get", .size_after = "of size "},
    {"Error: vector memory *", "R's vector heap", "R_MAX_VSIZE=", "M"},
    {"terminate called after throwing an instance of 'std::bad_alloc'",
     "the memory that the program could get"},
    {"libc++abi@: terminating * of type std::bad_alloc*", "the memory that the program could get"},
    {"std::bad_alloc", "the memory that the program could get"},
    {"memory allocation of @ bytes failed*", "the memory that Rust could get",
     .size_after = "allocation of "},
    {"runtime: out of memory", "the memory that Go could get"},
    {"runtime: out of memory: *", "the memory that Go could get"},
    {"OutOfMemoryError()", "the memory that Julia could get"},
    {"Out of memory@", "the memory that the program could get"},
    {"Out of memory in perl:*", "the memory that the program could get"},
};

/* What a runtime or a program prints before an error that it reports. After anything else, such as a
 * compiler's file name or the words of a tip, the error is only quoted. */
static const char *const LEAD_INS[] = {"",
                                       "Exception in thread \"*\" ",
                                       "Caused by: ",
                                       "Terminating due to ",
                                       "@Error: ",
                                       "@Exception: ",
                                       "Error in * : ",
                                       "ERROR: ",
                                       "ERROR: LoadError: ",
                                       "error: ",
                                       "fatal error: "};

/* An error is told at the start of its line. */
enum { LINE_BYTES = 512 };

/* Whether the text matches the pattern and then the `rest`, which may be NULL. */
static bool matches(const char *text, const char *pattern, const char *rest) {
    for (; *pattern && *pattern != '*' && *pattern != '@'; pattern++, text++)
        if (*text != *pattern)
            return false;
    if (!*pattern)
        return rest ? matches(text, rest, NULL) : !*text;
    for (;; text++) {
        if (matches(text, pattern + 1, rest))
            return true;
        if (!*text || (*pattern == '@' && *text == ' '))
            return false;
    }
}

/* Skips the rank or the time that a launcher or a logger puts first, as in "3: ", "[rank0]: " or
 * "[1,0]<stderr>:". An indented line has no such label, and so stays as it is. */
static const char *skip_labels(const char *line) {
    for (size_t length;; line += length) {
        length = strspn(line, " 0123456789-:./,T");
        while (length > 0 && line[length - 1] != ' ')
            length--;
        if (*line == '[' || *line == '<')
            length = strcspn(line, "]>");
        if (length == 0 || !line[length] || length == strspn(line, " "))
            return line;
        length += strspn(line + length, "]>: ");
    }
}

static bool reports(const char *line, const struct known_error *row) {
    for (size_t i = 0; i < sizeof LEAD_INS / sizeof *LEAD_INS; i++)
        if (matches(line, LEAD_INS[i], row->pattern))
            return true;
    return false;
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

/* Copies the line at `at` without its colours and its last spaces, and returns where it ends. */
static size_t copy_line(const char *text, size_t length, size_t at, char line[LINE_BYTES]) {
    size_t size = 0;
    for (bool is_escaped = false; at < length && text[at] != '\n' && text[at] != '\r'; at++) {
        is_escaped |= text[at] == '\033';
        if (!is_escaped && size + 1 < LINE_BYTES)
            line[size++] = text[at];
        is_escaped &= !is_letter(text[at]);
    }
    while (size > 0 && line[size - 1] == ' ')
        size--;
    line[size] = '\0';
    return at;
}

bool hr_memory_error_find(const char *text, size_t length, struct hr_memory_error *error) {
    const struct known_error *end = ERRORS + sizeof ERRORS / sizeof *ERRORS, *best = end;
    for (size_t at = 0; at < length; at++) {
        char line[LINE_BYTES];
        at = copy_line(text, length, at, line);
        const char *said = skip_labels(line);
        for (const struct known_error *row = ERRORS; row < best; row++) {
            if (reports(said, row)) {
                best = row;
                *error = (struct hr_memory_error){row->what, row->setting, row->setting_unit, row->is_on_gpu,
                                                  size_in(said, row->size_after)};
            }
        }
    }
    return best < end;
}
