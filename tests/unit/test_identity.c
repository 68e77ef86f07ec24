#include "os/cleanup.h"
#include "unit.h"
#include <headroom/identity.h>
#include <string.h>

#define ARGV(...) ((char *[]){__VA_ARGS__, NULL})

/* Names with a dot, and "data", stand for existing files. */
static bool collect(const struct hr_operand *operand, void *list) {
    bool exists = (strchr(operand->path, '.') && *operand->path > '9') || strcmp(operand->path, "data") == 0;
    size_t length = strlen(list);
    if (exists)
        snprintf((char *)list + length, 512 - length, "%s%s%s", length ? " " : "", operand->folder,
                 operand->path);
    return exists;
}

struct outcome {
    struct hr_identity identity;
    char inputs[512];
};

static struct outcome identify(char **argv) {
    struct outcome outcome = {0};
    assert_int_equal(hr_identify(argv, collect, outcome.inputs, &outcome.identity), 0);
    return outcome;
}

static struct outcome identify_line(const char *line) {
    return identify(ARGV("/bin/sh", "-c", (char *)line));
}

static void lines_are_named_by_their_real_work(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"/opt/bin/bwa mem -t 8 ref.fa a_1.fq.gz a_2.fq.gz", "bwa mem", "-t # *.fa *.fq.gz"},
        {"env -u X A=1 nice -n 5 time -o t timeout -k 1 5m xz -9 data", "xz", "-9 *"},
        {"srun -n 4 --mem=4G python3.11 -u tools/train.py --epochs=250", "train.py", "--epochs=###"},
        {"python -m json.tool", "json.tool", ""},
        {"java -Xmx16g -jar /x/picard.jar SortSam I=a.bam", "picard.jar SortSam", "-Xmx##g I=*.bam"},
        {"Rscript --vanilla fit.R 0.5 sample12", "fit.R", "--vanilla .# sample#"},
        {"conda run -n bio apptainer exec -B /d i.sif samtools bam2fq", "samtools bam2fq", ""},
        {"bash -euo pipefail -c 'set -x; cd w && bwa mem r.fa | samtools sort -o o.bam'",
         "bwa mem | samtools sort", "*.fa | -o *.bam"},
        {"headroom run --memory 1G -c 'sort data > out 2>&1'", "sort", "*"},
        {"diff <(sort a.txt) b.txt", "sort; diff", "*.txt ; *.txt"},
        {"bwa mem r.fa <(cat a.fq) <( (cat b.fq) ) -o o.sam | gzip", "bwa mem | gzip", "*.fa -o *.sam |"},
        {"for i in 1 2; do sim $(cat seed) ; done # twice", "sim", NULL},
        {"python3 - <<EOF\nimport this\nEOF", "python3", "-"},
        {"cat <<EOF >job.in\nan | odd text\nEOF\nsort job.in", "sort", "*.in"},
        {"while true\ndo\n  sort b.txt\ndone", "sort", "*.txt"},
        {"python3.11 -c 'print(1 + 1)'", "python", NULL},
        {"sleep 10", "sleep", "##"},
        {"grep needle data", "grep", "needle *"},
        {"./tool data", "tool", "*"},
        {"env", "env", ""},
        {"", "sh", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome outcome = identify_line(cases[i][0]);
        assert_string_equal(outcome.identity.name, cases[i][1]);
        if (cases[i][2])
            assert_string_equal(outcome.identity.arguments, cases[i][2]);
    }
}

static void inline_programs_differ_by_code_and_not_by_numbers(void **state) {
    (void)state;
    struct outcome one = identify(ARGV("python3", "-c", "x = [0] * 10"));
    struct outcome same = identify(ARGV("python3", "-c", "x = [0] * 2500"));
    struct outcome other = identify(ARGV("python3", "-c", "import time"));
    assert_string_equal(one.identity.arguments, same.identity.arguments);
    assert_string_not_equal(one.identity.arguments, other.identity.arguments);
}

static void inputs_are_told_from_outputs(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"python run.py a.txt --ref=b.fa -o c.out --output=d.out --log e.log", "a.txt b.fa"},
        {"sort < 'my a.txt' > b.txt 2>> c.log; xz b.txt | tee d.xz", "my a.txt"},
        {"sort -o a.txt a.txt", "a.txt"},
        {"dd if=a.img of=b.img", "a.img"},
        {"tar -czf a.tgz b.txt; tar xf c.tar; cp d.txt e.txt", "b.txt c.tar d.txt"},
        {"cd sub && cd deeper && wc a.txt", "sub/deeper/a.txt"},
        {"diff <(sort a.txt) b.txt", "a.txt b.txt"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(identify_line(cases[i][0]).inputs, cases[i][1]);
}

static void assert_hidden(struct outcome outcome) {
    const struct hr_identity *identity = &outcome.identity;
    if (strstr(identity->command, "hunter") || strstr(identity->name, "hunter") ||
        strstr(identity->arguments, "hunter") || !strstr(identity->command, "***"))
        fail_msg("%s / %s / %s", identity->command, identity->name, identity->arguments);
}

static void secrets_are_left_out(void **state) {
    (void)state;
    static const char *const lines[] = {
        "tool --password hunter",
        "tool --api-key=hunter",
        "tool --db_pass 'a hunter b'",
        "PGPASSWORD=hunter psql",
        "AWS_SECRET_ACCESS_KEY='x hunter' aws s3 ls",
        "java -Ddb.password=hunter -jar a.jar",
        "git clone https://me:hunter@host/x",
        "curl 'https://host/x?a=1&access_token=hunter&b=2'",
        "curl -H 'Authorization: Bearer hunter' host",
        "curl -u me:hunter host",
        "curl -d '{\"user\": \"me\", \"password\": \"hunter\"}' host",
        "curl -d '{\"token\":\"hunter\"}' host",
        "mysql -phunter",
        "sshpass -p hunter ssh host",
        "ssh host 'sh -c \"tool --token hunter\"'",
        "python -c 'password = \"hunter\"'",
        "tool ghp_hunter0123456789abcdefghij",
        "openssl enc -pass pass:hunter",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_hidden(identify_line(lines[i]));
    assert_hidden(identify(ARGV("tool", "--token", "hunter")));
    assert_hidden(identify(ARGV("tool", "--secret=a hunter")));
}

static void assert_masked(const char *word, const char *wanted) {
    char line[512];
    snprintf(line, sizeof line, "tool '%s'", wanted);
    struct outcome outcome = identify(ARGV("tool", (char *)word));
    const char *command = outcome.identity.command;
    if (strcmp(command, line) != 0 && strcmp(command + strlen("tool "), wanted) != 0)
        fail_msg("%s became %s", word, command);
}

static void credentials_are_masked_wherever_they_stand(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"https://hunter@host/x.git", "https://***@host/x.git"},
        {"git+https://hunter@example.org/x.git@v1", "git+https://***@example.org/x.git@v1"},
        {"https://hunter:x-oauth-basic@host", "https://***@host"},
        {"https://hunter:@host", "https://***@host"},
        {"redis://:hunter@host:6379/0", "redis://:***@host:6379/0"},
        {"postgres://u:hunter/hunter@host/db", "postgres://u:***@host/db"},
        {"postgres://u:hunter@hunter:hunter@host", "postgres://u:***@host"},
        {"postgres://u:a@hunter/hunter@host", "postgres://u:***@host"},
        {"mysql://u:hunter?hunter#hunter@host", "mysql://u:***@host"},
        {"postgres://u:a@hunter.org/hunter@host", "postgres://u:***@host"},
        {"ftp://u:hunter hunter@host", "ftp://u:***@host"},
        {"mysql://u:123/hunter@host", "mysql://u:***@host"},
        {"https://u:123/hunter@host", "https://u:***@host"},
        {"https://me@example.org:hunter/a@host", "https://me@example.org:***@host"},
        {"https://u:hunter@example.org/pkg@1.2", "https://u:***@example.org/pkg@1.2"},
        {"amqp://u:hunter@a,amqp://v:hunter@b", "amqp://u:***@a,amqp://v:***@b"},
        {"u:hunter@proxy:3128", "u:***@proxy:3128"},
        {"u:hunter@tcp(db:3306)/x", "u:***@tcp(db:3306)/x"},
        {"jdbc:oracle:thin:scott/hunter@//db", "jdbc:oracle:thin:scott/***@//db"},
        {"https://host/x?key=hunter&b=2", "https://host/x?key=***&b=2"},
        {"jdbc:sqlserver://db;user=u;Pwd=hunter", "jdbc:sqlserver://db;user=u;Pwd=***"},
        {"AccountName=a;AccountKey=hunter==", "AccountName=a;AccountKey=***"},
        {"Authorization: Basic hunter", "Authorization: ***"},
        {"Cookie: a=hunter; b=hunter", "Cookie: ***"},
    };
    static const char *const places[] = {"tool --url='%s'",        "A='%s' tool",
                                         "x | tool \"%s\" >out",   "'%s'",
                                         "ssh host \"tool '%s'\"", "git -c 'http.extra=%s' pull"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_masked(cases[i][0], cases[i][1]);
        for (size_t j = 0; j < COUNT_OF(places); j++) {
            char line[512];
            snprintf(line, sizeof line, places[j], cases[i][0]);
            struct outcome outcome = identify_line(line);
            assert_hidden(outcome);
            AUTO_FREE char *again = hr_mask_line(outcome.identity.command);
            assert_string_equal(again, outcome.identity.command);
        }
    }
    assert_masked("ftp://u:hunter\"hunter@host", "ftp://u:***@host");
    assert_masked("Driver={a b};User Id=u;PWD={hunter; hunter}", "Driver={a b};User Id=u;PWD=***");
    assert_hidden(identify_line("sqlplus -s scott/hunter@db"));
    assert_hidden(identify_line("smbclient -U me%hunter //host/share"));
}

static void other_words_with_an_at_sign_are_kept(void **state) {
    (void)state;
    static const char *const words[] = {"user@host:path",
                                        "git@example.org:a/b.git",
                                        "pkg@1.2",
                                        "@scope/pkg@latest",
                                        "ssh://git@host:22/a",
                                        "git+ssh://git@host/a@v1",
                                        "postgres://user@host/db",
                                        "https://example.org/@user/pkg@1.2",
                                        "http://host:8080/pkg@1.2",
                                        "https://example.org:443/?to=me@example.org",
                                        "docker://debian:12@sha256:ab",
                                        "debian:12@sha256:ab",
                                        "--signal=B:USR1@60",
                                        "npm:pkg@latest",
                                        "mailto:me@example.org",
                                        "host:/a/b@c",
                                        "http://[::1]:80/a@b",
                                        "file:///a:b@c",
                                        "hdf5@1.12:1.14%gcc@9",
                                        "a/b@c",
                                        "host:a/b@c",
                                        "channel::pkg@x",
                                        "--key=2"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        assert_masked(words[i], words[i]);
}

static void the_rest_of_the_command_is_kept(void **state) {
    (void)state;
    assert_string_equal(
        identify(ARGV("sort", "--key=2", "--max-tokens", "5", "--password-file", "p", "it's", ""))
            .identity.command,
        "sort --key=2 --max-tokens 5 --password-file p 'it'\\''s' ''");
    assert_string_equal(identify_line("TOKEN=x tool  \"a b\" | wc").identity.command,
                        "/bin/sh -c 'TOKEN=*** tool  \"a b\" | wc'");
}

static void long_text_is_cut_between_characters(void **state) {
    (void)state;
    char word[4001] = "";
    for (size_t i = 0; i < 4000; i++)
        word[i] = "é"[i % 2];
    struct outcome outcome = identify(ARGV(word));
    assert_string_equal(outcome.identity.command + strlen(outcome.identity.command) - 5, "é...");
    assert_string_equal(outcome.identity.name + strlen(outcome.identity.name) - 5, "é...");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_are_named_by_their_real_work),
        cmocka_unit_test(inline_programs_differ_by_code_and_not_by_numbers),
        cmocka_unit_test(inputs_are_told_from_outputs),
        cmocka_unit_test(secrets_are_left_out),
        cmocka_unit_test(credentials_are_masked_wherever_they_stand),
        cmocka_unit_test(other_words_with_an_at_sign_are_kept),
        cmocka_unit_test(the_rest_of_the_command_is_kept),
        cmocka_unit_test(long_text_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
