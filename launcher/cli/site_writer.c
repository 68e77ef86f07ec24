#include "cli/site_writer.h"

#include "history/site.h"
#include "os/site_layout.h"
#include "privileged/site_handover.h"
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

/* A folder that is not root's is written as whoever owns it. */
static int hand_over(const char *folder, struct error *error) {
    struct stat status;
    const struct passwd *account = getpwnam(SITE_ACCOUNT);
    if (!account || geteuid() != 0 ||
        (stat(folder, &status) == 0 && (status.st_uid != 0 || status.st_mode & 022)))
        return 0;
    mode_t mask = umask(022);
    const char *refusal = site_hand_over(folder, account->pw_uid, account->pw_gid);
    umask(mask);
    return refusal ? error_set(error, -EPERM, "%s: %s", folder, refusal) : 0;
}

/* Root would write as the folder's owner, who is root or nobody unless someone else was given it. */
int site_writer_check_account(const char *folder, struct error *error) {
    struct stat status;
    bool is_given = stat(folder, &status) == 0 && status.st_uid != 0 && status.st_uid != SITE_NOBODY;
    if (geteuid() == SITE_NOBODY)
        return error_set(error, -EPERM, "many programs run as nobody, so nobody cannot write a site history");
    if (geteuid() == 0 && !is_given && !getpwnam(SITE_ACCOUNT))
        return error_set(error, -EPERM, SITE_NO_ACCOUNT ": " SITE_MAKE_ACCOUNT);
    return 0;
}

int site_writer_begin(struct site_writer *writer, const char *folder, struct error *error) {
    int result = policy_file_read_site(&writer->config, error);
    if (result < 0)
        return result;
    policy_resolve(&writer->config, &(struct policy_subject){0}, &writer->policy);
    const char *readers = writer->policy.of[POLICY_SITE_READERS].text;
    if (*readers && !getgrnam(readers))
        return error_set(error, -EINVAL, "the policy's site_readers is \"%s\", and there is no such group",
                         readers);
    writer->site = (struct site){folder, readers};
    if ((result = hand_over(folder, error)) < 0 || (result = site_open_writable(&writer->site, error)) < 0)
        return result;
    result = site_migrate(&writer->site, SIZE_MAX);
    site_close(&writer->site);
    return result < 0
               ? error_errno(error, result, "cannot move the runs in %s to their users' folders", folder)
               : 0;
}

int site_writer_finish(struct site_writer *writer, struct error *error) {
    struct site *site = &writer->site;
    int result = site_open_writable(site, error);
    if (result < 0)
        return result;
    site_renew_access(site);
    if (site->acl_error < 0)
        message_print("users cannot read their runs in the site history: its file system takes no ACL (%s)",
                      strerror(-site->acl_error));
    result = site_sharing_renew(site, writer->policy.of[POLICY_SITE_SHARING].number);
    site_close(site);
    return result < 0 ? error_errno(error, result, "cannot renew the shared runs in %s", site->folder) : 0;
}

void site_writer_release(struct site_writer *writer) {
    site_close(&writer->site);
    policy_file_destroy(&writer->config);
}
