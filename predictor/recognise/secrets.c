#include "recognise/secrets.h"

#include "recognise/userinfo.h"
#include "recognise/words.h"
#include <headroom/identity.h>
#include <headroom/shell.h>
#include <stdlib.h>
#include <string.h>

#define NAME_BYTES HR_LETTERS HR_DIGITS "_-."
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
        if ((after = hr_userinfo_mask(word, at, is_oracle, out)) != at) {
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
        if ((joint_length(at + run) && names_secret(at, run)) || hr_userinfo_starts(at))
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
