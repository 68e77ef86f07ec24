/* Replaces what its place or its prefix shows to be a password or token with "***". Other random words are
 * masked later, since they may be parts of the paths of input files that have yet to be measured.
 *
 * People paste passwords without percent-encoding them, so a URL's grammar cannot say where one ends. Where
 * there are two readings, the longer secret is taken. */
#include "recognise/command.h"

#include "recognise/words.h"
#include <headroom/identity.h>
#include <headroom/shell.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAME_BYTES HR_LETTERS HR_DIGITS "_-."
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
    size_t length = strspn(text, NAME_BYTES);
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
    const char *secret = at + strspn(at, NAME_BYTES) + 1;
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

/* Whether a word starts as "scheme://user:password@" does. */
static bool starts_with_userinfo(const char *word) {
    const char *at = word + strspn(word, NAME_BYTES "+");
    if (!hr_starts_with(at, "://"))
        return false;
    const char *colon = at + strlen("://") + strspn(at + strlen("://"), NAME_BYTES);
    return *colon == ':' && !starts_port(colon) && strchr(colon, '@');
}

/* If credentials start at `at` in `word`, adds them masked and returns where to go on; else returns `at`.
 * Those of a URL start at its "://". `is_oracle` also takes "user/password@database". */
static const char *mask_userinfo(const char *word, const char *at, bool is_oracle, struct hr_text *out) {
    if (hr_starts_with(at, "://"))
        return mask_url(word, at, out);
    bool starts_value = at == word || strchr("=\"'", at[-1]);
    if ((is_oracle && starts_value) || (at - word >= 5 && hr_starts_with(at - 5, "thin:")))
        return mask_address(at, '/', out);
    return starts_value ? mask_address(at, ':', out) : at;
}

#define MAX_DEPTH 6

/* Programs that take a secret through an option whose name does not give it away. */
static const struct secret_options {
    const char *names, *before_secret, *joined_to_secret;
} programs[] = {
    {"mysql mysqldump mysqladmin mysqlimport mariadb mariadb-dump 7z 7za 7zr rar unrar", "", "-p"},
    {"sshpass mongo mongosh mongodump mongorestore login", "-p", "-p"},
    {"curl", "-u -U --user --proxy-user -b", "-u"},
    {"smbclient rpcclient smbget", "-U --user", "-U"},
    {"http https xh", "-a", ""},
    {"redis-cli", "-a", ""},
    {"zip unzip sqlcmd bcp ipmitool", "-P", "-P"},
    {"openssl", "-k -K -passin -passout", ""},
    {"ldapsearch ldapmodify ldapadd", "-w", ""},
};

/* What the words so far say of the next one. */
struct mask_state {
    const struct secret_options *program;
    bool secret_follows, line_follows, variable_follows, is_oracle;
    int depth;
};

/* Goes by how a name ends, so that --password-file, --max-tokens and sort's --key are kept. */
static bool names_secret(const char *name, size_t length) {
    static const char ends[] = "password passwd passphrase secret token apikey accesskey accountkey authkey "
                               "privatekey secretkey credential credentials authorization cookie signature "
                               "bearer sessionid sshpass dbpass passcode passwords -key -pass -pwd -pw -auth "
                               "-jwt -otp -totp";
    char folded[48] = "-";
    size_t count = 1;
    for (size_t i = length > 40 ? length - 40 : strspn(name, "-"); i < length; i++)
        folded[count++] = name[i] == '_' || name[i] == '.' ? '-' : (char)(name[i] | 0x20);
    return strcmp(folded, "-key") != 0 && (hr_ends_with_any(folded, ends) || strcmp(folded, "-sig") == 0);
}

/* The prefixes that services give their tokens so that scanners can find them. */
static bool looks_like_token(const char *run, size_t length) {
    static const char *const starts[] = {"ghp_",  "gho_", "ghs_", "github_pat_", "glpat-", "xoxb-",
                                         "xoxp-", "sk-",  "AKIA", "ASIA",        "eyJ",    "hf_"};
    for (size_t i = 0; length >= 20 && i < sizeof starts / sizeof *starts; i++)
        if (hr_starts_with(run, starts[i]))
            return run[0] == 'e' || !memchr(run, '.', length);
    return false;
}

/* The length of the "=" or ":" after a name, with any quote and blanks around it; 0 if there is none. */
static size_t joint_length(const char *at) {
    size_t before = strspn(at, "\"'");
    return at[before] == '=' || at[before] == ':' ? before + 1 + strspn(at + before + 1, " ") : 0;
}

/* Among a URL's parameters these short names stand for secrets too. */
static bool names_secret_parameter(const char *name, size_t length) {
    return (length == 3 && strncasecmp(name, "key", length) == 0) ||
           (length == 4 && strncasecmp(name, "code", length) == 0);
}

/* Secrets inside one word: NAME=VALUE, a header, a URL, a token. */
static void mask_inside(const char *word, bool is_oracle, struct hr_text *out) {
    bool in_query = false;
    for (const char *at = word, *after; *at;) {
        size_t run = strspn(at, NAME_BYTES), joint = run ? joint_length(at + run) : 0;
        if ((after = mask_userinfo(word, at, is_oracle, out)) != at) {
            at = after;
        } else if (looks_like_token(at, run)) {
            hr_text_add(out, HR_MASK);
            at += run;
        } else if (joint && at[run + joint] &&
                   (names_secret(at, run) || (in_query && names_secret_parameter(at, run)))) {
            hr_text_add_part(out, at, run + joint);
            hr_text_add(out, HR_MASK);
            at += run + joint + strcspn(at + run + joint, in_query ? "&" : "");
        } else {
            in_query |= *at == '?';
            hr_text_add_part(out, at, run ? run : 1);
            at += run ? run : 1;
        }
    }
}

/* Passes over any "NAME=" before a secret's name or a URL with a password. NULL if there is neither. */
static const char *find_leading_secret(const char *at) {
    for (size_t run;; at += run + 1) {
        run = strspn(at, NAME_BYTES);
        if ((joint_length(at + run) && names_secret(at, run)) || starts_with_userinfo(at))
            return at;
        if (at[run] != '=')
            return NULL;
    }
}

/* Whether a word's blanks may be part of a secret: "TOKEN=a b", "--header=Cookie: a; b", "ftp://me:a b@host",
 * "User Id=me;Password=a b". After -c an assignment's are not, since "TOKEN=a b" then runs b. */
static bool has_blanks_in_secret(const struct mask_state *state, const char *word) {
    for (;; word++) {
        const char *secret = find_leading_secret(word);
        if (secret)
            return !state->line_follows || secret[strspn(secret, NAME_BYTES)] != '=';
        if (word[strspn(word, HR_LETTERS " ")] != '=' || !(word = strchr(word, ';')))
            return false;
    }
}

/* "--token", "password:", "setenv TOKEN" and the "password" of "password = x" all announce a secret. */
static void note_word(struct mask_state *state, const char *word) {
    size_t end = strlen(word), start;
    bool announces = word[0] == '-' || (end > 0 && strchr(":=", word[end - 1]));
    end -= announces && strchr(":=", word[end - 1]);
    for (start = end; start > 0 && strchr(NAME_BYTES, word[start - 1]);)
        start--;
    announces = (announces && (start == 0 || word[end])) || state->variable_follows ||
                (start == 0 && state->depth > 0 && !word[end] && hr_listed("password passwd Bearer", word));
    state->secret_follows = (announces && names_secret(word + start, end - start)) ||
                            (state->secret_follows && hr_listed("= Basic basic bearer Token token", word)) ||
                            (state->program && hr_listed(state->program->before_secret, word));
    state->line_follows = word[0] == '-' && (word[strlen(word) - 1] == 'c' || strcmp(word, "-S") == 0);
    state->variable_follows = strcmp(word, "setenv") == 0;
    state->is_oracle |= hr_listed("sqlplus sqlldr expdp impdp rman", hr_base_name(word));
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++)
        if (hr_listed(programs[i].names, hr_base_name(word)))
            state->program = &programs[i];
}

static void mask_line(const char *line, int depth, struct hr_text *out);

/* The lexer keeps a substitution as one word, so its parts are read apart. They have lost their quotes by
 * now, and so a secret in any of them hides the whole word. */
static void mask_substitution(const char *word, int depth, struct hr_text *out) {
    size_t size = strlen(word) + 1;
    char *opened = malloc(2 * size + 8);
    bool is_clean = opened;
    if (opened) {
        memcpy(opened, word, size);
        for (char *at = opened; (at = strstr(at, "$(")); at += 2)
            memset(at, ' ', 2);
        struct hr_text masked = hr_text_over(opened + size, size + 8);
        mask_line(opened, depth + 1, &masked);
        is_clean = strcmp(masked.bytes, opened) == 0;
    }
    hr_text_add(out, is_clean ? word : HR_MASK);
    free(opened);
}

static void mask_word(struct mask_state *state, const char *word, struct hr_text *out) {
    const char *joined = state->program ? state->program->joined_to_secret : "";
    if (state->secret_follows && !hr_starts_with(word, "--") && strcmp(word, "=") != 0) {
        hr_text_add(out, HR_MASK);
    } else if (*joined && hr_starts_with(word, joined) && word[strlen(joined)]) {
        hr_text_add(out, joined);
        hr_text_add(out, HR_MASK);
    } else if (strpbrk(word, " \t\n") && !has_blanks_in_secret(state, word)) {
        mask_line(word, state->depth + 1, out);
    } else {
        mask_inside(word, state->is_oracle, out);
    }
    note_word(state, word);
}

static size_t masked_size(const char *word) {
    return 2 * strlen(word) + 32;
}

/* Copies a line without the bodies of its here-documents, which are data that no forecast reads. */
static void copy_without_documents(const char *line, char *storage, struct hr_text *out) {
    for (struct hr_lexer lexer = {line, storage}; *line; line = lexer.at) {
        const char *delimiters[HR_SHELL_MAX_DOCUMENTS];
        size_t count = lexer.document_count;
        memcpy(delimiters, lexer.delimiters, sizeof delimiters);
        struct hr_token token = hr_shell_next(&lexer);
        bool has_bodies = token.kind == HR_TOKEN_LINE_END && token.end > token.start + 1;
        hr_text_add_part(out, line, (size_t)((has_bodies ? token.start : token.end) - line));
        for (size_t i = 0; has_bodies && i < count; i++) {
            hr_text_add(out, "\n" HR_MASK "\n");
            hr_text_add(out, delimiters[i]);
        }
        hr_text_add(out, has_bodies && token.end[-1] == '\n' ? "\n" : "");
    }
}

/* Any word with blanks may be a line for a shell, here or elsewhere. Only its secrets are rewritten. */
static void mask_line(const char *line, int depth, struct hr_text *out) {
    size_t size = masked_size(line);
    char *scratch = depth < MAX_DEPTH ? malloc(3 * size) : NULL;
    if (!scratch) {
        hr_text_add(out, HR_MASK);
        return;
    }
    if (strstr(line, "<<")) {
        struct hr_text copy = hr_text_over(scratch + 2 * size, size);
        copy_without_documents(line, scratch, &copy);
        line = copy.bytes;
    }
    struct mask_state state = {.depth = depth};
    const char *whole = line;
    for (struct hr_lexer lexer = {line, scratch, HR_SHELL_FLAT}; *line; line = lexer.at) {
        struct hr_token token = hr_shell_next(&lexer);
        struct hr_text masked = hr_text_over(scratch + size, size);
        if (token.word && strcmp(token.word, whole) == 0 && strstr(whole, "$("))
            mask_substitution(token.word, depth, &masked);
        else if (token.word)
            mask_word(&state, token.word, &masked);
        else
            state = (struct mask_state){.depth = depth};
        bool changed = token.word && strcmp(masked.bytes, token.word) != 0;
        hr_text_add_part(out, line, (size_t)((changed ? token.start : token.end) - line));
        if (changed && strpbrk(masked.bytes, " \t\n'\"|&;()<>`\\"))
            hr_text_add_quoted(out, masked.bytes);
        else if (changed)
            hr_text_add(out, masked.bytes);
    }
    free(scratch);
}

char *hr_secrets_mask_line(const char *line) {
    size_t size = 2 * masked_size(line);
    char *masked = malloc(size);
    if (masked) {
        struct hr_text text = hr_text_over(masked, size);
        mask_line(line, 0, &text);
    }
    return masked;
}

char *hr_mask_line(const char *line) {
    char *masked = hr_secrets_mask_line(line);
    if (masked)
        hr_mask_random_words(masked);
    return masked;
}

char **hr_secrets_mask(char *const *argv) {
    size_t count = 0, size = 0;
    for (; argv[count]; count++)
        size += masked_size(argv[count]);
    char **masked = malloc((count + 1) * sizeof *masked + size);
    if (!masked)
        return NULL;
    char *next = (char *)(masked + count + 1);
    struct mask_state state = {0};
    for (size_t i = 0; i < count; i++) {
        struct hr_text word = hr_text_over(next, masked_size(argv[i]));
        mask_word(&state, argv[i], &word);
        masked[i] = next;
        next += word.length + 1;
    }
    masked[count] = NULL;
    return masked;
}
