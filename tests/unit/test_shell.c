/* The shell lexer. */
#include "unit.h"
#include <headroom/shell.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Words in [], keywords in {}, and one sign for each other token. */
static struct hr_lexer check(enum hr_shell_syntax syntax, const char *text, const char *expected) {
    static const char signs[] = {
        [HR_TOKEN_PIPE] = '|',  [HR_TOKEN_BREAK] = ';', [HR_TOKEN_LINE_END] = '/', [HR_TOKEN_READ] = '<',
        [HR_TOKEN_WRITE] = '>', [HR_TOKEN_HERE] = 'H',  [HR_TOKEN_COMMENT] = '#'};
    char storage[256], found[512] = "", *at = found;
    struct hr_lexer lexer = {text, storage, syntax};
    for (struct hr_token token; (token = hr_shell_next(&lexer)).kind != HR_TOKEN_END;)
        at += token.word ? sprintf(at, token.kind == HR_TOKEN_WORD ? "[%s]" : "{%s}", token.word)
                         : sprintf(at, "%c", signs[token.kind]);
    assert_string_equal(found, expected);
    return lexer;
}

static void quotes_are_removed_as_the_shell_removes_them(void **state) {
    (void)state;
    check(HR_SHELL_SCRIPT, "a 'b \\c' \"d\\\"\\e\" f\\ g h\\\ni '' 2>x", "[a][b \\c][d\"\\e][f g][hi][]>[x]");
    check(HR_SHELL_SCRIPT, "a#b # it's\nc", "[a#b]#/[c]");
    assert_int_equal(check(HR_SHELL_WORDS, "-C a|b&(c) \"d", "[-C][a|b&(c)][d]").open_quote, '"');
}

static void a_substitution_stays_whole(void **state) {
    (void)state;
    check(HR_SHELL_SCRIPT, "a \"$(b \"c )\" | d)\" ${e// /_} $((1<<2)); f",
          "[a][$(b c ) | d)][${e// /_}][$((1<<2))];[f]");
    check(HR_SHELL_SCRIPT, "a \\$(b)", "[a][$];[b];");
}

static void a_here_document_is_not_shell(void **state) {
    (void)state;
    check(HR_SHELL_SCRIPT, "a <<'X' <<-Y | b\nit's\nXX\nX\n\trm\n\tY\nc <<<d\ne",
          "[a]H[X]H[Y]|[b]/[c]H[d]/[e]");
    check(HR_SHELL_SCRIPT, "((x << 2))\ny", "{(x << 2)}/[y]");
    check(HR_SHELL_SCRIPT, "((a) | b)", ";;[a];|[b];");
    check(HR_SHELL_FLAT, "a <<X # b\nc\nX", "[a]H[X][#][b]/[c]/[X]");
}

static void a_keyword_counts_only_at_the_start_of_a_command(void **state) {
    (void)state;
    check(HR_SHELL_SCRIPT, "if ! a done\nthen 'fi'; fi", "{if}{!}[a][done]/{then}[fi];{fi}");
    check(HR_SHELL_SCRIPT, "for do in x; do y; done", "{for}[do][in][x];{do}[y];{done}");
}

static void bash_is_needed_only_for_unquoted_operators(void **state) {
    (void)state;
    assert_true(check(HR_SHELL_FLAT, "a $(b &> c)", "[a][$(b &> c)]").needs_bash);
    assert_false(check(HR_SHELL_FLAT, "a '&>' \\<\\( && b", "[a][&>][<(];;[b]").needs_bash);
}

static void any_text_ends_and_fits_its_storage(void **state) {
    (void)state;
    static const char bytes[] = "a2 \n\\'\"$((()){}<<-|&#`";
    unsigned seed = 1;
    for (int round = 0; round < 200000; round++) {
        char text[16] = "", storage[64];
        for (int i = rand_r(&seed) % 15; i >= 0; i--)
            text[i] = bytes[(size_t)rand_r(&seed) % strlen(bytes)];
        struct hr_lexer lexer = {text, storage, round % 3};
        for (struct hr_token token; (token = hr_shell_next(&lexer)).kind != HR_TOKEN_END;)
            assert_true(token.end > token.start);
        assert_true(lexer.at == text + strlen(text) && lexer.storage <= storage + strlen(text) + 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quotes_are_removed_as_the_shell_removes_them),
        cmocka_unit_test(a_substitution_stays_whole),
        cmocka_unit_test(a_here_document_is_not_shell),
        cmocka_unit_test(a_keyword_counts_only_at_the_start_of_a_command),
        cmocka_unit_test(bash_is_needed_only_for_unquoted_operators),
        cmocka_unit_test(any_text_ends_and_fits_its_storage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
