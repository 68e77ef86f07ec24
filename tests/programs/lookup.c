/* lookup pread|mmap FILE COUNT: goes through the file once, and then reads COUNT of its bytes at random. It
 * needs the page cache and almost no other memory. It prints the seconds that the lookups took. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

struct table {
    int fd;
    off_t size;
    const volatile char *map; /* NULL to use pread */
};

static double now_sec(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void look_up(const struct table *table, off_t offset) {
    char byte;
    if (table->map)
        (void)table->map[offset];
    else if (pread(table->fd, &byte, 1, offset) != 1)
        exit(1);
}

static void go_through(const struct table *table) {
    static char block[1 << 16];
    for (off_t offset = 0; table->map && offset < table->size; offset += 4096)
        look_up(table, offset);
    while (!table->map && read(table->fd, block, sizeof block) > 0)
        ;
}

int main(int argc, char **argv) {
    if (argc != 4 || (strcmp(argv[1], "pread") != 0 && strcmp(argv[1], "mmap") != 0)) {
        fputs("usage: lookup pread|mmap FILE COUNT\n", stderr);
        return 2;
    }
    struct table table = {open(argv[2], O_RDONLY | O_CLOEXEC)};
    table.size = table.fd < 0 ? 0 : lseek(table.fd, 0, SEEK_END);
    if (table.size > 0 && strcmp(argv[1], "mmap") == 0)
        table.map = mmap(NULL, (size_t)table.size, PROT_READ, MAP_SHARED, table.fd, 0);
    if (table.size <= 0 || table.map == MAP_FAILED || lseek(table.fd, 0, SEEK_SET) != 0) {
        fprintf(stderr, "lookup: cannot read %s\n", argv[2]);
        return 1;
    }
    go_through(&table);
    double start_sec = now_sec();
    for (long left = atol(argv[3]); left > 0; left--)
        look_up(&table, (random() << 31 | random()) % table.size);
    printf("%.2f\n", now_sec() - start_sec);
    return 0;
}
