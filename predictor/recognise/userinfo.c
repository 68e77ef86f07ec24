/* People paste passwords without percent-encoding them, so a URL's grammar cannot say where one ends. Where
 * there are two readings, the longer secret is taken. */
#include "recognise/userinfo.h"

#include <stdio.h>
#include <string.h>

#define HOST_BYTES HR_LETTERS HR_DIGITS "_-."
#define MAX_URL_BYTES 8192
#define MAX_ADDRESS_BYTES 256
#define LEAST_TOKEN_BYTES 16

/* Schemes whose lone user is a login or a container. With any other it may be a token. */
#define LOGIN_SCHEMES \
    "ssh sftp scp rsync ftp smb postgres postgresql mysql mariadb mongodb abfs abfss wasb wasbs"

/* Prefixes of names that have an "@" of their own. */
#define NAME_PREFIXES "mailto sip sips xmpp npm jsr pkg github gitlab file"

static bool part_is_listed(const char *list, const char *start, const char *end) {
    char word[32];
    snprintf(word, sizeof word, "%.*s", (int)(end - start), start);
    return *word && hr_listed(list, word);
}

static const char *find(const char *start, const char *end, const char *bytes) {
    while (start < end && !strchr(bytes, *start))
        start++;
    return start;
}

/* A URL ends with its word, with a string of JSON or of code, or where the next one begins. */
static const char *find_end(const char *start, size_t most_bytes) {
    const char *end = start;
    while (*end && (size_t)(end - start) < most_bytes && !(*end == '"' && strchr(",)]}", end[1])) &&
           !(*end == ':' && hr_starts_with(end, "://")))
        end++;
    return end;
}

static bool is_address(const char *text) {
    size_t length = strspn(text, HR_DIGITS "."), dots = 0;
    for (size_t i = 0; i < length; i++)
        dots += text[i] == '.';
    return dots == 3 || text[0] == '[';
}

/* Whether the text starts with what could hardly be anything but a host. */
static bool is_surely_host(const char *text) {
    size_t length = strspn(text, HOST_BYTES);
    const char *dot = memrchr(text, '.', length);
    size_t letters = dot ? strspn(dot + 1, HR_LOWER_CASE) : 0;
    return (letters >= 2 && dot + 1 + letters == text + length) || is_address(text) ||
           hr_starts_with(text, "localhost");
}

static bool is_digest(const char *sign) {
    return hr_starts_with(sign, "@sha256:") || hr_starts_with(sign, "@sha512:");
}

static bool scheme_is_listed(const char *list, const char *word, const char *end) {
    for (const char *start = end;; start--) {
        bool is_joint = start == word || !strchr(HR_LETTERS HR_DIGITS, start[-1]);
        if (is_joint && part_is_listed(list, start, end))
            return true;
        if (is_joint && (start == word || start[-1] != '+'))
            return false;
        if (is_joint)
            end = start - 1;
    }
}

static bool starts_port(const char *colon) {
    size_t digits = strspn(colon + 1, HR_DIGITS);
    return digits > 0 && digits <= 5 && strchr("/?#,; \"", colon[1 + digits]);
}

/* Tells "host:8080/pkg@1.2" from "user:8080/rest@host". */
static bool is_host_and_port(const char *start, const char *colon, const char *sign, bool is_web) {
    bool is_version = strchr(HR_DIGITS, sign[1 + (sign[1] == 'v')]) && !is_address(sign + 1);
    return *start == '[' || (starts_port(colon) && (is_surely_host(start) || (is_web && is_version)));
}

/* The "@" that ends a URL's credentials, or NULL. */
static const char *find_at_sign(const char *start, bool is_web) {
    const char *end = find_end(start, MAX_URL_BYTES), *path = find(start, end, "/?#");
    const char *colon = memchr(start, ':', (size_t)(path - start));
    const char *first = memrchr(start, '@', (size_t)(path - start));
    const char *last = memrchr(start, '@', (size_t)(end - start));
    if (!last || !colon)
        return first;
    if (!first)
        return is_host_and_port(start, colon, last, is_web) ? NULL : last;
    /* A colon after the first "@" starts a port, or else the user is a mail address. */
    bool ends_at_first = colon < first ? is_web && is_surely_host(first + 1) : starts_port(colon);
    return ends_at_first ? first : last;
}

/* Services take "TOKEN:" and "TOKEN:x-oauth-basic" as well as "user:TOKEN". */
static bool user_is_secret(const char *start, const char *colon, const char *sign) {
    return colon + 1 == sign || part_is_listed("x-oauth-basic api_token X x", colon + 1, sign) ||
           (colon - start >= LEAST_TOKEN_BYTES && find(start, colon, HR_DIGITS) < colon);
}

static const char *mask_url(const char *word, const char *at, struct hr_text *out) {
    const char *start = at + strlen("://");
    const char *sign = find_at_sign(start, scheme_is_listed("http https docker oras", word, at));
    const char *colon = sign ? memchr(start, ':', (size_t)(sign - start)) : NULL;
    bool has_login = scheme_is_listed(LOGIN_SCHEMES, word, at);
    if (!sign || sign == start || is_digest(sign) || (!colon && has_login)) {
        hr_text_add(out, "://");
        return start;
    }
    bool keeps_user = colon && (has_login || !user_is_secret(start, colon, sign));
    hr_text_add_part(out, at, (size_t)((keeps_user ? colon + 1 : start) - at));
    hr_text_add(out, HR_MASK);
    return sign;
}

/* "user:password@host", but not "host:/a@b", "image:tag@sha256:..." or "B:USR1@60". */
static const char *mask_address(const char *at, char joint, struct hr_text *out) {
    const char *secret = at + strspn(at, HOST_BYTES) + 1;
    if (secret == at + 1 || secret[-1] != joint || strchr("/~:", *secret) ||
        part_is_listed(NAME_PREFIXES, at, secret - 1) || hr_starts_with(at, "jdbc:"))
        return at;
    const char *sign = memrchr(secret, '@', (size_t)(find_end(secret, MAX_ADDRESS_BYTES) - secret));
    if (!sign || sign == secret || !sign[1] || is_digest(sign) ||
        !(strchr(HR_LETTERS, sign[1]) || is_address(sign + 1) || joint == '/'))
        return at;
    if (memchr(secret, '/', (size_t)(sign - secret)) && !sign[1 + strspn(sign + 1, HR_LETTERS)])
        return at; /* "host:folder/a@b" */
    hr_text_add_part(out, at, (size_t)(secret - at));
    hr_text_add(out, HR_MASK);
    return sign;
}

bool hr_userinfo_starts(const char *word) {
    const char *at = word + strspn(word, HOST_BYTES "+");
    if (!hr_starts_with(at, "://"))
        return false;
    const char *colon = at + strlen("://") + strspn(at + strlen("://"), HOST_BYTES);
    return *colon == ':' && !starts_port(colon) && strchr(colon, '@');
}

const char *hr_userinfo_mask(const char *word, const char *at, bool is_oracle, struct hr_text *out) {
    if (hr_starts_with(at, "://"))
        return mask_url(word, at, out);
    bool starts_value = at == word || strchr("=\"'", at[-1]);
    if ((is_oracle && starts_value) || (at - word >= 5 && hr_starts_with(at - 5, "thin:")))
        return mask_address(at, '/', out);
    return starts_value ? mask_address(at, ':', out) : at;
}
