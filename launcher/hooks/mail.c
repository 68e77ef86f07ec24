#include "hooks/mail.h"

#include "os/cleanup.h"
#include "os/folder.h"
#include "scheduler/notation.h"
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define BACKLOG 256
#define MOST_CPUS 1e6

static const char *const history_variables[] = {"HOME=",
                                                "XDG_STATE_HOME=",
                                                "HEADROOM_HISTORY=",
                                                "HEADROOM_HISTORY_STORAGE=",
                                                "HEADROOM_HISTORY_RUNS=",
                                                "HEADROOM_INDEX="};

int mailbox_name(struct mailbox *mailbox, const char *folder, const char *job_id, struct error *error) {
    if ((size_t)snprintf(mailbox->path, sizeof mailbox->path, "%s/job-%s", folder, job_id) >=
        sizeof mailbox->path)
        return error_set(error, -ENAMETOOLONG, "the path of the job's socket in %s is too long", folder);
    return 0;
}

static struct sockaddr_un address_of(const struct mailbox *mailbox) {
    struct sockaddr_un address = {AF_UNIX};
    memcpy(address.sun_path, mailbox->path, sizeof mailbox->path);
    return address;
}

static int prepare_folder(const struct mailbox *mailbox, struct error *error) {
    struct mailbox folder = *mailbox;
    struct stat status;
    *strrchr(folder.path, '/') = '\0';
    int result = folder_create(folder.path, 0755);
    if (result < 0 || lstat(folder.path, &status) < 0)
        return error_errno(error, result < 0 ? result : -errno, "cannot make %s", folder.path);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH))
        return error_set(error, -EPERM, "others can change %s, so no job is watched through it", folder.path);
    return 0;
}

int mailbox_open(const struct mailbox *mailbox, uid_t owner, struct error *error) {
    struct sockaddr_un address = address_of(mailbox);
    int result = prepare_folder(mailbox, error);
    if (result < 0)
        return result;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    unlink(mailbox->path); /* left by an earlier start of a requeued job */
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        chmod(mailbox->path, 0600) < 0 || chown(mailbox->path, owner, (gid_t)-1) < 0 ||
        listen(fd, BACKLOG) < 0)
        return error_errno(error, -errno, "cannot listen at %s", mailbox->path);
    return fd_take(&fd);
}

int mailbox_accept(int mailbox_fd, uid_t *sender) {
    struct ucred peer;
    AUTO_CLOSE int fd = accept4(mailbox_fd, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return -errno;
    *sender = peer.uid;
    return fd_take(&fd);
}

int mailbox_deliver(const struct mailbox *mailbox, const struct note *note, double patience_sec) {
    struct sockaddr_un address = address_of(mailbox);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0 || note_send(fd, note) < 0)
        return -errno;
    poll(&(struct pollfd){fd, POLLIN}, 1, (int)(1000 * patience_sec));
    return 0;
}

int note_send(int fd, const struct note *note) {
    return send(fd, note, sizeof *note, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

bool note_receive(int fd, struct note *note, double patience_sec) {
    return poll(&(struct pollfd){fd, POLLIN}, 1, (int)(1000 * patience_sec)) == 1 &&
           recv(fd, note, sizeof *note, MSG_DONTWAIT | MSG_TRUNC) == sizeof *note;
}

void introduction_write(struct introduction *introduction, pid_t task) {
    introduction->task = task;
    scheduler_detect_process(&introduction->allocation, task);
    /* Another system's variables, and a step's in a script, are inherited from where the job was submitted.
     */
    enum request_syntax syntax = introduction->allocation.syntax;
    introduction->is_first_node = notation_variable(syntax == SYNTAX_SLURM ? "SLURM_NODEID"
                                                    : syntax == SYNTAX_PBS ? "PBS_NODENUM"
                                                                           : "") == 0;
    bool is_step = syntax == SYNTAX_SLURM && getenv("SLURM_STEP_ID") && !scheduler_started_script(task);
    introduction->is_whole_job = introduction->is_first_node && !is_step;
    if (!getcwd(introduction->folder, sizeof introduction->folder))
        introduction->folder[0] = '\0';
    for (char **entry = environ; *entry; entry++)
        for (size_t i = 0; i < COUNT_OF(history_variables); i++)
            if (strncmp(*entry, history_variables[i], strlen(history_variables[i])) == 0 &&
                strlen(*entry) < sizeof introduction->variables[i])
                memcpy(introduction->variables[i], *entry, strlen(*entry) + 1);
}

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

static void clean_flag(bool *flag) {
    *flag = *(const unsigned char *)flag != 0;
}

void introduction_clean(struct introduction *introduction) {
    struct allocation *allocation = &introduction->allocation;
    clean_flag(&introduction->is_whole_job);
    clean_flag(&introduction->is_first_node);
    TERMINATE(introduction->folder);
    for (size_t i = 0; i < COUNT_OF(introduction->variables); i++)
        TERMINATE(introduction->variables[i]);
    TERMINATE(allocation->job_id);
    TERMINATE(allocation->name);
    TERMINATE(allocation->queue);
    text_make_printable(allocation->name);
    text_make_printable(allocation->queue);
    allocation->system = NULL;
    allocation->memory_bytes = notation_bytes((double)allocation->memory_bytes);
    if (!(allocation->cpus > 0 && allocation->cpus < MOST_CPUS))
        allocation->cpus = 0;
    struct request_form form = allocation->form;
    allocation->form = (struct request_form){.basis = (unsigned)form.basis <= MEMORY_PER_GPU ? form.basis : 0,
                                             .cpus = form.cpus > 0 && form.cpus < MOST_CPUS ? form.cpus : 0,
                                             .gpus = form.gpus > 0 && form.gpus < MOST_CPUS ? form.gpus : 0};
    if (!(allocation->deadline_epoch_sec > 0 && allocation->deadline_epoch_sec < UINT32_MAX))
        allocation->deadline_epoch_sec = 0;
    if (!(allocation->start_epoch_sec > 0 && allocation->start_epoch_sec < UINT32_MAX))
        allocation->start_epoch_sec = 0;
}

void introduction_adopt(const struct introduction *introduction) {
    for (size_t i = 0; i < COUNT_OF(history_variables); i++) {
        char name[32];
        size_t length = strlen(history_variables[i]);
        snprintf(name, sizeof name, "%.*s", (int)length - 1, history_variables[i]);
        if (strncmp(introduction->variables[i], history_variables[i], length) == 0)
            setenv(name, introduction->variables[i] + length, true);
        else if (strncmp(name, "HEADROOM_", strlen("HEADROOM_")) != 0)
            unsetenv(name);
    }
}
