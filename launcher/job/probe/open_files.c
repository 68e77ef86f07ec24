#include "job/probe/open_files.h"

#include "os/cleanup.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/format.h"
#include "os/process.h"
#include <inttypes.h>
#include <linux/major.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

/* These bound the cost of a look at a server with thousands of sockets, or of mappings. */
#define MAX_DESCRIPTORS 256
#define MAX_MAPPINGS 8192

#define NULL_DEVICE_MINOR 3

static FILE *open_list(pid_t pid, const char *name) {
    char path[64];
    TEXT_SET(path, "/proc/%d/%s", pid, name);
    return fopen(path, "re");
}

/* statfs would tell too, but it waits for a file server. */
bool open_file_is_in_tmpfs(pid_t pid, const struct open_file *file) {
    char device[32];
    AUTO_FCLOSE FILE *mounts = major(file->device) == 0 ? open_list(pid, "mountinfo") : NULL;
    AUTO_FREE char *line = NULL;
    TEXT_SET(device, " 0:%u /", minor(file->device));
    for (size_t size = 0; mounts && getline(&line, &size, mounts) > 0;)
        if (strstr(line, device))
            return strstr(line, " - tmpfs ");
    return false;
}

static void add_large(struct open_files *files, struct open_file file) {
    if (file.size_bytes >= LARGE_FILE_BYTES && files->count < COUNT_OF(files->large))
        files->large[files->count++] = file;
}

static void add_open(struct open_files *files, pid_t pid, const char *descriptor,
                     const struct statx *status) {
    char name[32], text[256];
    TEXT_SET(name, "fdinfo/%.16s", descriptor);
    const char *field = process_read(pid, name, text, sizeof text) > 0 ? strstr(text, "flags:") : NULL;
    if (!field)
        return;
    long flags = strtol(field + strlen("flags:"), NULL, 8);
    bool is_readable = (flags & O_ACCMODE) != O_WRONLY && !(flags & (O_DIRECT | O_PATH));
    add_large(files, (struct open_file){status->stx_ino, status->stx_size, file_field(text, "pos"),
                                        is_readable, makedev(status->stx_dev_major, status->stx_dev_minor)});
}

/* The mode of a descriptor's link says whether it was opened for reading. */
static bool is_for_reading(int folder_fd, const char *descriptor) {
    struct stat link;
    return fstatat(folder_fd, descriptor, &link, AT_SYMLINK_NOFOLLOW) == 0 && link.st_mode & S_IRUSR;
}

static void add_descriptor(struct open_files *files, pid_t pid, int folder_fd, const char *descriptor) {
    struct statx status;
    if (statx(folder_fd, descriptor, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO | STATX_SIZE, &status) < 0)
        return;
    bool *reads = S_ISREG(status.stx_mode)    ? &files->reads_file
                  : S_ISFIFO(status.stx_mode) ? &files->reads_pipe
                  : status.stx_rdev_major == MEM_MAJOR && status.stx_rdev_minor != NULL_DEVICE_MINOR
                      ? &files->reads_device
                      : NULL;
    if (reads && !*reads)
        *reads = is_for_reading(folder_fd, descriptor);
    if (S_ISREG(status.stx_mode) && status.stx_size >= LARGE_FILE_BYTES)
        add_open(files, pid, descriptor, &status);
}

void open_files_list(pid_t pid, struct open_files *files) {
    char path[64];
    TEXT_SET(path, "/proc/%d/fd", pid);
    AUTO_CLOSEDIR DIR *folder = folder_list(AT_FDCWD, path, 0);
    *files = (struct open_files){0};
    const struct dirent *entry;
    for (int seen = 0; folder && seen < MAX_DESCRIPTORS && (entry = readdir(folder)); seen++)
        if (entry->d_name[0] != '.')
            add_descriptor(files, pid, dirfd(folder), entry->d_name);
}

struct mapping {
    struct open_file file;
    bool is_code;
};

/* An inode of 0 stands for all that is not a file on a disk, such as shared memory and devices. */
static struct mapping parse_mapping(const char *line) {
    uint64_t start, end, inode;
    char rights[5];
    int path_at = 0;
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %*s %*s %" SCNu64 " %n", &start, &end, rights, &inode,
               &path_at) != 4)
        return (struct mapping){0};
    static const char *const in_memory[] = {"/dev/", "/memfd:", "/SYSV"};
    for (size_t i = 0; i < COUNT_OF(in_memory); i++)
        if (strncmp(line + path_at, in_memory[i], strlen(in_memory[i])) == 0)
            inode = 0;
    return (struct mapping){{inode, end - start, .is_readable = true}, strchr(rights, 'x')};
}

static void add_mapping(struct open_files *files, const struct mapping *mapping) {
    if (mapping->file.inode != 0 && !mapping->is_code)
        add_large(files, mapping->file);
}

/* The parts of one file come in a row, and a library has one that is executable. */
void open_files_list_mapped(pid_t pid, struct open_files *files) {
    AUTO_FCLOSE FILE *maps = open_list(pid, "maps");
    AUTO_FREE char *line = NULL;
    struct mapping whole = {0};
    *files = (struct open_files){0};
    for (size_t size = 0, seen = 0; maps && seen < MAX_MAPPINGS && getline(&line, &size, maps) > 0; seen++) {
        struct mapping part = parse_mapping(line);
        if (part.file.inode == whole.file.inode) {
            part.file.size_bytes += whole.file.size_bytes;
            part.is_code |= whole.is_code;
        } else {
            add_mapping(files, &whole);
        }
        whole = part;
    }
    add_mapping(files, &whole);
}
