/* tally SIGNAL   Prints "ready", then a line for each delivery of the signal, until its stdin ends or says
 * "q". */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void count(int signal) {
    (void)signal;
    if (write(STDOUT_FILENO, "got\n", 4) < 0)
        _exit(1);
}

int main(int argc, char **argv) {
    struct sigaction action = {.sa_handler = count};
    if (argc != 2 || sigaction((int)strtol(argv[1], NULL, 10), &action, NULL) < 0 ||
        write(STDOUT_FILENO, "ready\n", 6) < 0)
        return 1;
    for (char byte = 0; byte != 'q';) {
        ssize_t length = read(STDIN_FILENO, &byte, 1);
        if (length == 0 || (length < 0 && errno != EINTR))
            break;
    }
    return 0;
}
