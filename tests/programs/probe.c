/* probe   Makes harmless system calls that the seccomp profiles govern, and prints "NAME ERRNO" for each.
 * The arguments are wrong on purpose, so that without a filter most fail, but not with EPERM. */
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static void report(const char *name, long result) {
    printf("%s %s\n", name, result < 0 ? strerrorname_np(errno) : "OK");
}

/* An x86-64 program may use the i386 entry, and a filter then sees an i386 call. */
static long call_i386(long number, long first, long second) {
#ifdef __x86_64__
    int result;
    __asm__ volatile("int $0x80"
                     : "=a"(result)
                     : "a"(number), "b"(first), "c"(second), "d"(0)
                     : "memory", "r8", "r9", "r10", "r11");
    errno = -result;
    return result;
#else
    (void)number, (void)first, (void)second;
    errno = ENOSYS;
    return -1;
#endif
}

int main(void) {
    enum { I386_GETPID = 20, I386_SOCKETCALL = 102, I386_UNSHARE = 310, I386_SOCKET = 359 };
    report("unshare", unshare(0));
    report("setns", setns(-1, 0));
    report("mount", syscall(SYS_mount, NULL, NULL, NULL, 0, NULL));
    report("chroot", chroot(""));
    report("ptrace", syscall(SYS_ptrace, -1, -1, 0, 0));
    report("bpf", syscall(SYS_bpf, -1, NULL, 0));
    report("finit_module", syscall(SYS_finit_module, -1, "", 0));
    report("reboot", syscall(SYS_reboot, 0, 0, 0, NULL));
    report("swapoff", syscall(SYS_swapoff, ""));
    report("keyctl", syscall(SYS_keyctl, -1, 0, 0, 0, 0));
    report("clone_namespace", syscall(SYS_clone, CLONE_NEWUSER | CLONE_FS, 0, 0, 0, 0));
    report("tiocsti", syscall(SYS_ioctl, -1, TIOCSTI | 1UL << 32, 0));
    report("clone3", syscall(SYS_clone3, NULL, 0));
    report("io_uring", syscall(SYS_io_uring_setup, 0, NULL));
    report("inet", socket(AF_INET, SOCK_STREAM, 0));
    report("inet6", socket(AF_INET6, SOCK_DGRAM, 0));
    report("unix", socket(AF_UNIX, SOCK_STREAM, 0));
    report("getpriority", syscall(SYS_getpriority, 0, 0));
    report("i386_getpid", call_i386(I386_GETPID, 0, 0));
    report("i386_unshare", call_i386(I386_UNSHARE, 0, 0));
    report("i386_inet", call_i386(I386_SOCKET, AF_INET, SOCK_STREAM));
    report("i386_socketcall", call_i386(I386_SOCKETCALL, 1, 0));
    return 0;
}
