/* System-call filters for jobs. This is the only module that sees libseccomp. */
#include "policy/policy.h"

#include "os/cleanup.h"
#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define SEPARATORS " \t,"

/* Refused with EPERM, as they would be to a user without the right, so programs fail in ways they know. */
static const char *const contained_calls[] = {
    /* New namespaces and mounts would show the job another cgroup tree or file system. */
    "unshare setns mount umount umount2 pivot_root chroot",
    "open_tree move_mount fsopen fsconfig fsmount fspick mount_setattr",
    /* A file handle opens a file without passing the folders that guard it. */
    "open_by_handle_at",
    /* These would let the job run code in, or take descriptors from, its supervisor or a process outside. */
    "ptrace process_vm_readv process_vm_writev pidfd_getfd",
    /* Code that runs inside the kernel, or watches all of it. */
    "init_module finit_module delete_module kexec_load kexec_file_load bpf perf_event_open",
    /* Settings of the whole machine. */
    "reboot swapon swapoff acct quotactl quotactl_fd syslog sethostname setdomainname vhangup _sysctl",
    /* The machine's clock, by which deadlines are kept. */
    "settimeofday stime clock_settime clock_settime64",
    /* Direct access to hardware. */
    "iopl ioperm",
    /* Kernel keyrings outlive the job and are shared with the user's other processes. */
    "add_key request_key keyctl",
};

/* Refused with ENOSYS, which makes libraries fall back to older calls that a filter can see into. */
static const char *const hidden_calls[] = {
    /* Its flags are behind a pointer, and could ask for a namespace or another cgroup. */
    "clone3",
    /* A ring performs calls, sockets among them, that never pass the filter. */
    "io_uring_setup io_uring_enter io_uring_register",
};

/* Copies the next word of a list. */
static bool next_word(const char **at, char word[64]) {
    *at += strspn(*at, SEPARATORS);
    size_t length = strcspn(*at, SEPARATORS);
    snprintf(word, 64, "%.*s", (int)length, *at);
    *at += length;
    return length > 0;
}

int seccomp_filter_parse_profiles(const char *text, unsigned *profiles, struct error *error) {
    static const struct {
        const char *name;
        unsigned bits;
    } known[] = {{"none", 0},
                 {"contain", PROFILE_CONTAIN},
                 {"offline", PROFILE_CONTAIN | PROFILE_OFFLINE},
                 {"site", PROFILE_SITE}};
    *profiles = 0;
    for (char word[64]; next_word(&text, word);) {
        size_t i = 0;
        while (i < COUNT_OF(known) && strcasecmp(word, known[i].name) != 0)
            i++;
        if (i == COUNT_OF(known))
            return error_set(error, -EINVAL, "\"%s\" is not none, contain, offline or site", word);
        *profiles |= known[i].bits;
    }
    return 0;
}

int seccomp_filter_check_calls(const char *calls, struct error *error) {
    for (char word[64]; next_word(&calls, word);)
        if (seccomp_syscall_resolve_name(word) == __NR_SCMP_ERROR)
            return error_set(error, -EINVAL, "\"%s\" is not a system call", word);
    return 0;
}

static int deny_calls(scmp_filter_ctx filter, const char *calls, int code) {
    int result = 0;
    for (char word[64]; result == 0 && next_word(&calls, word);) {
        int call = seccomp_syscall_resolve_name(word);
        if (call != __NR_SCMP_ERROR) /* else it is newer than this libseccomp */
            result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(code), call, 0);
    }
    return result;
}

static int deny_when(scmp_filter_ctx filter, int call, struct scmp_arg_cmp condition) {
    return seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(EPERM), call, 1, &condition);
}

static int add_contain(scmp_filter_ctx filter) {
    static const unsigned long namespaces[] = {CLONE_NEWUSER, CLONE_NEWNS,  CLONE_NEWCGROUP, CLONE_NEWPID,
                                               CLONE_NEWNET,  CLONE_NEWIPC, CLONE_NEWUTS};
    /* Typing into the terminal would run commands in the caller's shell, outside the job. */
    static const unsigned long injections[] = {TIOCSTI, TIOCLINUX};
    uint32_t native = seccomp_arch_native();
    unsigned flags_at = native == SCMP_ARCH_S390X || native == SCMP_ARCH_S390;
    int result = 0;
    for (size_t i = 0; result == 0 && i < COUNT_OF(contained_calls); i++)
        result = deny_calls(filter, contained_calls[i], EPERM);
    for (size_t i = 0; result == 0 && i < COUNT_OF(hidden_calls); i++)
        result = deny_calls(filter, hidden_calls[i], ENOSYS);
    for (size_t i = 0; result == 0 && i < COUNT_OF(namespaces); i++)
        result = deny_when(filter, SCMP_SYS(clone),
                           SCMP_CMP(flags_at, SCMP_CMP_MASKED_EQ, namespaces[i], namespaces[i]));
    /* The kernel ignores the upper half of the request, so the filter must too. */
    for (size_t i = 0; result == 0 && i < COUNT_OF(injections); i++)
        result = deny_when(filter, SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, injections[i]));
    return result;
}

/* Unix sockets stay: the name service, MPI within a node and Python's multiprocessing all use them.
 * Where a 32-bit program goes through socketcall the family cannot be seen, and every socket is refused. */
static int add_offline(scmp_filter_ctx filter) {
    return deny_when(filter, SCMP_SYS(socket), SCMP_A0(SCMP_CMP_NE, AF_UNIX));
}

/* A filter kills programs of any ABI that it does not name, and its rules would not hold for them. */
static int add_other_abis(scmp_filter_ctx filter) {
    static const uint32_t pairs[][2] = {{SCMP_ARCH_X86_64, SCMP_ARCH_X86},
                                        {SCMP_ARCH_X86_64, SCMP_ARCH_X32},
                                        {SCMP_ARCH_AARCH64, SCMP_ARCH_ARM},
                                        {SCMP_ARCH_PPC64, SCMP_ARCH_PPC},
                                        {SCMP_ARCH_S390X, SCMP_ARCH_S390}};
    int result = 0;
    for (size_t i = 0; result == 0 && i < COUNT_OF(pairs); i++)
        if (pairs[i][0] == seccomp_arch_native())
            result = seccomp_arch_add(filter, pairs[i][1]);
    return result;
}

/* Each profile is a filter of its own, so that a site's rule never clashes with a built-in one. */
static int load_profile(enum seccomp_profile profile, const char *site_calls) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (!filter)
        return -ENOMEM;
    int result = add_other_abis(filter);
    if (result == 0)
        result = profile == PROFILE_CONTAIN   ? add_contain(filter)
                 : profile == PROFILE_OFFLINE ? add_offline(filter)
                                              : deny_calls(filter, site_calls, EPERM);
    /* Older kernels would otherwise turn on a speculation barrier that slows computation. */
    seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1);
    if (result == 0)
        result = seccomp_load(filter);
    seccomp_release(filter);
    return result;
}

int seccomp_filter_self(unsigned profiles, const char *site_calls) {
    int result = 0;
    for (unsigned profile = PROFILE_CONTAIN; result == 0 && profile <= PROFILE_SITE; profile <<= 1)
        if (profiles & profile)
            result = load_profile(profile, site_calls);
    return result;
}
