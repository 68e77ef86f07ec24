#include "text/names.h"

#include "os/cleanup.h"
#include <ctype.h>
#include <fnmatch.h>
#include <headroom/identity.h>
#include <stdio.h>
#include <string.h>

/* These are sought in a level's words, which are in lower case and have a blank before and after each. */
static const char anywhere[] =
    "passw|passphrase|passcode|secret|credential|authoriz|cookie|apikey|pincode| otp| totp| hotp| mfa |"
    " cvv | cvc | pwd| ssn | creds | jwt| bearer | pin code | pin number | token value |"
    " access code | auth code | security code | verification code ";
static const char at_the_end[] = "pass |token | key | pw | pin | auth ";
static const char at_the_end_of_a_map[] = "tokens |keys | pins | codes | logins ";

static bool has_any(const char *words, const char *list, bool only_at_end) {
    for (size_t total = strlen(words), length; *list; list += length + (list[length] == '|')) {
        length = strcspn(list, "|");
        size_t start = only_at_end && total > length ? total - length : 0;
        if (memmem(words + start, total - start, list, length))
            return true;
    }
    return false;
}

static void split_words(const char *level, size_t length, char *words, size_t size) {
    size_t count = 0;
    words[count++] = ' ';
    for (size_t i = 0; i < length && count + 3 < size; i++) {
        unsigned char byte = (unsigned char)level[i];
        bool is_break = !isalpha(byte) || (i > 0 && isupper(byte) && islower((unsigned char)level[i - 1]));
        if (is_break && words[count - 1] != ' ')
            words[count++] = ' ';
        if (isalpha(byte))
            words[count++] = (char)tolower(byte);
    }
    snprintf(words + count, 2, "%s", words[count - 1] == ' ' ? "" : " ");
}

/* "tokens: 512" is a count, but "tokens: {ann: 512}" holds secrets. */
static bool level_is_secret(const char *level, size_t length) {
    char words[512];
    split_words(level, length, words, sizeof words);
    return has_any(words, anywhere, false) || has_any(words, at_the_end, true) ||
           (level[length] && has_any(words, at_the_end_of_a_map, true));
}

bool name_is_secret(const char *name) {
    char option[320];
    snprintf(option, sizeof option, "x --%.255s=1", name);
    for (char *at = option + strlen("x --"); at[2]; at++)
        *at = strchr(" .=#'\"", *at) ? '-' : *at;
    AUTO_FREE char *masked = hr_mask_line(option);
    return !masked || strstr(masked, "***");
}

bool name_in_file_is_secret(const char *name) {
    for (const char *level = name; *level; level += *level == '.') {
        size_t length = strcspn(level, ".");
        if (level_is_secret(level, length))
            return true;
        level += length;
    }
    return name_is_secret(name);
}

#define HEX4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define UUID HEX4 HEX4 "-" HEX4 "-" HEX4 "-" HEX4 "-" HEX4 HEX4 HEX4
#define UUID_LENGTH 36

/* The length of the text before `ending` or any of `stops`. */
static size_t length_to(const char *text, const char *ending, const char *stops) {
    size_t length = strcspn(text, stops);
    const char *end = memmem(text, length, ending, strlen(ending));
    return end ? (size_t)(end - text) : length;
}

/* Snakemake's Slurm plugin writes "rule_NAME_wildcards_..." as the comment, and logs under "rule_NAME/". */
static const char *find_rule(const char *comment) {
    for (const char *at = comment; at && (at = strstr(at, "rule_")); at++)
        if (at == comment || strchr(" '\"=/", at[-1]))
            return at + strlen("rule_");
    return NULL;
}

const char *task_name(const char *name, const char *comment, char *buffer, size_t size) {
    size_t whole = name ? strlen(name) : 0, length = 0;
    const char *task = name;
    if (whole >= UUID_LENGTH && fnmatch(UUID, name + whole - UUID_LENGTH, 0) == 0) {
        if ((task = find_rule(comment)))
            length = length_to(task, "_wildcards_", " '\"/");
        else if (whole > UUID_LENGTH)
            task = name, length = whole - UUID_LENGTH - 1;
        else if (comment && !strchr(comment, ' '))
            length = strlen(task = comment);
    } else if (name && strncmp(name, "snakejob.", strlen("snakejob.")) == 0) {
        length = strcspn(task += strlen("snakejob."), ".");
    } else if (name && strncmp(name, "smk-", strlen("smk-")) == 0) {
        length = strcspn(task += strlen("smk-"), "-");
    } else if (name && fnmatch("nf-[A-Za-z]*", name, 0) == 0 && strncmp(name, "nf-core", 7) != 0) {
        length = length_to(task += strlen("nf-"), "_(", " ");
    } else if (name && name[0] == 'c' && fnmatch("cromwell_" HEX4 HEX4 "_*", name, 0) == 0) {
        length = strlen(task += strlen("cromwell_12345678_"));
    }
    snprintf(buffer, size, "%.*s", (int)length, length > 0 ? task : "");
    return length > 0 ? buffer : name;
}
