#include "text/secret_names.h"

#include "os/cleanup.h"
#include <ctype.h>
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

/* "tokens: 512" is a count, and "tokens: {ann: 512}" is not. */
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
