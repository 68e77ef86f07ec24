/* bomb   Forks without end and ignores TERM, printing "refused" whenever a process first fails to fork.
 * Run it only under a limit on processes. As a safeguard each process stops after a few children. */
#include <signal.h>
#include <unistd.h>

#define GENERATIONS 8

int main(void) {
    signal(SIGTERM, SIG_IGN);
    for (int forks = 0, told = 0;; usleep(20000)) {
        if (forks == GENERATIONS)
            continue;
        if (fork() >= 0)
            forks++;
        else if (!told++ && write(STDOUT_FILENO, "refused\n", 8) < 0)
            return 1;
    }
}
