#include "history/site_nodes.h"

#include "os/cleanup.h"
#include "os/draft.h"
#include "os/file.h"
#include "os/folder.h"
#include <sys/stat.h>

#define NODES_FOLDER ".nodes"

int site_mark_node(struct site *site, const char *node, double factor) {
    AUTO_CLOSE int fd = subfolder_open(site->users_fd, NODES_FOLDER, 0755);
    CLEANUP(draft_release) struct draft draft = {0};
    int result = fd < 0 ? fd : draft_begin(&draft, fd, 0644);
    if (result < 0)
        return result;
    fprintf(draft.stream, "%.0f\n", factor);
    return draft_commit(&draft, node);
}

struct node_mark site_read_mark(const struct site *site, const char *node) {
    AUTO_CLOSE int fd = site->users_fd < 0 ? -1 : folder_open(site->users_fd, NODES_FOLDER);
    struct stat status;
    uint64_t factor;
    if (fd < 0 || fstatat(fd, node, &status, 0) < 0 || file_read_number(fd, node, &factor) < 0)
        return (struct node_mark){0};
    return (struct node_mark){(double)status.st_mtime, (double)factor};
}
