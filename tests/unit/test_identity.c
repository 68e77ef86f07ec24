#include "os/cleanup.h"
#include "unit.h"
#include <headroom/identity.h>
#include <string.h>

#define ARGV(...) ((char *[]){__VA_ARGS__, NULL})

/* Names with a dot, and "data", stand for existing files. Some more are folders, and ./hello is a program. */
static bool collect(const struct hr_operand *operand, void *list) {
    const char *path = operand->path;
    *operand->type = strcmp(path, "index") == 0 || strcmp(path, "kmers") == 0 ? HR_FILE_FOLDER
                     : strcmp(path, "./hello") == 0                           ? HR_FILE_EXECUTABLE
                                                                              : HR_FILE_OTHER;
    if (*operand->type != HR_FILE_OTHER || operand->may_be_program)
        return true;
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

static void assert_names(const char *const (*cases)[2], size_t count) {
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        struct outcome outcome = identify_line(cases[i][0]);
        if (strcmp(outcome.identity.name, cases[i][1]) != 0 && ++wrong)
            print_error("%s: %s, not %s\n", cases[i][0], outcome.identity.name, cases[i][1]);
    }
    assert_int_equal(wrong, 0);
}

static void launchers_are_skipped_with_any_options(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"mpiexec -n 8 --ppn 4 ./hello", "hello"},
        {"srun --jobid 12 python a.py", "a.py"},
        {"mpirun -genv A=b ./hello", "hello"},
        {"mpiexec.hydra -genv A b -np 2 hello", "hello"},
        {"mpirun --mca btl self,tcp -x A --map-by core --bind-to none lmp -in a.in", "lmp"},
        {"mpirun --oversubscribe -np 4 gmx mdrun -deffnm md", "gmx mdrun"},
        {"srun --reservation night hello", "hello"},
        {"mpirun -n $N sort data", "sort"},
        {"singularity exec -e c.sif lmp", "lmp"},
        {"srun --comment test ./hello", "hello"},
        {"srun --distribution block -n 4 bwa mem r.fa", "bwa mem"},
        {"srun --reservation night bwa mem r.fa", "bwa mem"},
        {"srun --exclusive sort data", "sort"},
        {"srun --new-flag samtools index a.bam", "samtools index"},
        {"srun --new-flag xz -9 a.tar", "xz"},
        {"srun --constraint a100 --gres gpu:2 --hint compute gmx_mpi mdrun -s a.tpr", "gmx_mpi mdrun"},
        {"mpirun -launcher ssh -iface ib0 -n 4 cp2k.psmp -i a.inp", "cp2k.psmp"},
        {"mpiexec --new-option foo --another 3 hello", "hello"},
        {"srun --new-flag lmp a.inp", "lmp"},
        {"srun --new-flag ./hello world", "hello world"},
        {"srun --new-flag python a.py", "a.py"},
        {"srun --chdir /w/run --mem 4G -t 1:00:00 -c4 -N 1-2 orca a.inp", "orca"},
        {"srun --task-prolog ./pro.sh -o out.%j ./hello", "hello"},
        {"jsrun -n 8 -a 4 -b packed:4 ./sim", "sim"},
        {"aprun -n 4 -cc depth vasp_std", "vasp_std"},
        {"flux run -N 2 -n 8 lmp -in a.in", "lmp"},
        {"charmrun +p4 namd2 a.conf", "namd2"},
        {"ccc_mprun ./sim", "sim"},
        {"spread --ranks 4 --over fast ./hello", "hello"},
        {"perf stat -e cycles ./hello", "hello"},
        {"nsys profile -o report python a.py", "a.py"},
        {"likwid-pin -c 0-3 mpirun -n 4 ./sim", "sim"},
        {"time -v sort ./data", "sort"},
        {"mdrun -nt 4 -s a.tpr -deffnm md", "mdrun"},
        {"npm run build", "npm run"},
        {"multiqc ./results", "multiqc"},
        {"strip ./hello", "strip"},
    };
    assert_names(cases, COUNT_OF(cases));
}

static void front_ends_give_way_to_what_they_run(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"torchrun --standalone train.py", "train.py"},
        {"torchrun --nproc_per_node 4 --rdzv_backend c10d train.py --lr 1", "train.py"},
        {"torchrun --nnodes 1 -m pkg.train", "pkg.train"},
        {"python -m torch.distributed.run --nnodes 1 train.py", "train.py"},
        {"accelerate launch --config_file a.yaml --mixed_precision fp16 train.py", "train.py"},
        {"deepspeed --num_gpus=2 train.py", "train.py"},
        {"horovodrun -np 4 python train.py", "train.py"},
        {"spark-submit --class a.Main --master local app.jar", "app.jar"},
        {"R CMD BATCH --no-save a.R", "a.R"},
        {"R CMD INSTALL pkg", "R"},
        {"R --no-save -f a.R", "a.R"},
        {"stata -b do a.do", "a.do"},
        {"gatk --java-options -Xmx4G Tool", "gatk Tool"},
        {"gatk --java-options '-Xmx4G -Xms1G' ApplyBQSR -I a.bam", "gatk ApplyBQSR"},
        {"gatk ApplyBQSR -I a.bam", "gatk ApplyBQSR"},
        {"git -C data status --short", "git status"},
        {"apptainer run c.sif lmp", "lmp"},
        {"apptainer --silent exec --nv --bind /a:/b c.sif python a.py", "a.py"},
        {"apptainer run c.sif -in a.in", "c.sif"},
        {"singularity exec --cleanenv docker://debian:12 xz data", "xz"},
        {"docker run --rm -v /a:/b -e A=1 -w /b ubuntu:22.04 xz data", "docker run"},
        {"ch-run -b /a c.sqfs -- lmp", "lmp"},
        {"conda run --no-capture-output -n bio samtools sort a.bam", "samtools sort"},
        {"conda create -n bio python numpy", "conda"},
        {"gzip a.py", "gzip"},
        {"git add a.py", "git add"},
        {"tool --config a.py", "tool"},
        {"tool --lang python a.txt", "tool"},
        {"python lint.py a.py", "lint.py"},
        {"bowtie2-build -f r.fa idx", "bowtie2-build"},
    };
    assert_names(cases, COUNT_OF(cases));
}

static void shell_syntax_is_no_part_of_a_name(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"$(which orca) a.inp", "orca"},
        {"\"$(command -v python3)\" a.py", "a.py"},
        {"`which orca` a.inp", "orca"},
        {"mpirun -n 2 $(which orca) a.inp", "orca"},
        {"$(dirname $0)/orca a.inp", "orca"},
        {"n=$(wc -l < b); sort b", "sort"},
        {"n=`wc -l < /w/b`; sort b", "sort"},
        {"n=$(wc -l < /w/b); m=$((n + 1)); sort b", "sort"},
        {"if [ -f a ]\nthen\n sort b\nelse\n exit 1\nfi", "sort"},
        {"for f in a b\ndo\n [ -f $f ] || continue\n sort $f\ndone", "sort"},
        {"case $x in\n a|b) sort a;;\n c) xz c;;\n *) exit 1;;\nesac; gzip b", "sort; xz; gzip"},
        {"die() { echo no; exit 1; }; sort b", "sort"},
        {"function f { sort a; }; time (xz b)", "sort; xz"},
        {"samtools index a.bam", "samtools index"},
        {"tool kmers a.bam", "tool kmers"},
        {"python a.py kmers a.bam", "a.py"},
    };
    assert_names(cases, COUNT_OF(cases));
}

static void numbers_and_tags_are_no_part_of_a_kind(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"align_S12_L002", "align_#"},
        {"sample12.sh", "sample#.sh"},
        {"T1", "T#"},
        {"2017-10-03_qc", "#_qc"},
        {"nf-ALIGN_(liver)", "nf-ALIGN_#"},
        {"tmpab1_xyzq.stats.py", "stats.py"},
        {"fit-3fa85f64-beef-4562-b3fc-2c963f66afa6", "fit-#"},
        {"bwa mem | gzip", "bwa mem | gzip"},
        {"(null)", "(null)"},
        {"", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char kind[HR_KIND_SIZE];
        hr_name_kind(cases[i][0], kind);
        assert_string_equal(kind, cases[i][1]);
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
        "DBPASS=hunter psql",
        "setenv API_TOKEN hunter; tool",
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
        "x=$(tool --password 'a hunter'); y",
        "$(tool --token hunter) a",
        "`tool --token hunter` a",
        "TOKEN=$(echo hunter) tool",
        "tool --token $(echo hunter)",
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

static void random_words_of_any_alphabet_are_masked(void **state) {
    (void)state;
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_";
    static const struct {
        size_t first, count;
    } alphabets[] = {{0, 16}, {0, 36}, {0, 62}, {0, 64}, {10, 26}, {10, 52}};
    unsigned seed = 1;
    for (size_t i = 0; i < COUNT_OF(alphabets); i++) {
        int missed = 0;
        for (int trial = 0; trial < 1000; trial++) {
            char key[33] = "", text[128];
            for (size_t at = 0; at < 32; at++)
                key[at] = digits[alphabets[i].first + (size_t)rand_r(&seed) % alphabets[i].count];
            snprintf(text, sizeof text, "https://example.org/hooks/%s/send", key);
            hr_mask_random_words(text);
            key[22] = '\0';
            missed += strstr(text, key + 10) != NULL;
        }
        assert_in_range(missed, 0, 15);
    }
    assert_masked("https://example.org/ping/3fa85f64-5717-4562-b3fc-2c963f66afa6",
                  "https://example.org/ping/***");
    assert_masked("work/ab/3fa85f6457174562b3fc2c963f66af/in.bam", "work/ab/***/in.bam");
    assert_masked("wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "***");
}

static void long_names_are_kept(void **state) {
    (void)state;
    static const char *const words[] = {"SRR1234567_S1_L001_R1_001.fastq.gz",
                                        "GCF_000001405.40_GRCh38.p14_genomic.fna",
                                        "CollectInsertSizeMetrics",
                                        "AutoModelForCausalLM",
                                        "AGATCGGAAGAGCACACGTCTGAACTCCAGTCA",
                                        "lr1e-4_bs32_wd0.01_ep10_rn50_fp16",
                                        "/gpfs/fs1/u1/jdoe/wrf/WRFV3/run",
                                        "20240101120000123456",
                                        "tas_Amon_MPI-ESM1-2-HR_ssp585_r1i1p1f1_gn_201501-201912.nc"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        assert_masked(words[i], words[i]);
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
        cmocka_unit_test(launchers_are_skipped_with_any_options),
        cmocka_unit_test(front_ends_give_way_to_what_they_run),
        cmocka_unit_test(shell_syntax_is_no_part_of_a_name),
        cmocka_unit_test(numbers_and_tags_are_no_part_of_a_kind),
        cmocka_unit_test(inline_programs_differ_by_code_and_not_by_numbers),
        cmocka_unit_test(inputs_are_told_from_outputs),
        cmocka_unit_test(secrets_are_left_out),
        cmocka_unit_test(random_words_of_any_alphabet_are_masked),
        cmocka_unit_test(long_names_are_kept),
        cmocka_unit_test(credentials_are_masked_wherever_they_stand),
        cmocka_unit_test(other_words_with_an_at_sign_are_kept),
        cmocka_unit_test(the_rest_of_the_command_is_kept),
        cmocka_unit_test(long_text_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
