#include "scheduler/lsf_site.h"

#include "os/cleanup.h"
#include "os/environment.h"
#include "scheduler/notation.h"
#include <ctype.h>
#include <glob.h>
#include <limits.h>
#include <string.h>

static struct request_text site_setting(const char *path, const char *key) {
    struct stat status;
    AUTO_FREE char *text = notation_read_file(path, &status);
    const char *value = notation_find(text, key);
    struct request_text setting;
    value += *value == '"';
    TEXT_SET(setting.text, "%.*s", (int)strcspn(value, "\" \t\n#"), value);
    return setting;
}

struct request_text lsf_setting(const char *key) {
    char path[PATH_MAX];
    TEXT_SET(path, "%s/lsf.conf", environment_or("LSF_ENVDIR", "/etc"));
    return site_setting(path, key);
}

struct lsf_site lsf_site_read(void) {
    char text[PATH_MAX];
    glob_t found;
    struct request_text unit = lsf_setting("LSF_UNIT_FOR_LIMITS"), folder = lsf_setting("LSB_CONFDIR");
    TEXT_SET(text, "1%s", unit.text);
    struct lsf_site site = {*unit.text || *folder.text, *unit.text ? (double)notation_size(text, false) : 0,
                            .reserves_by_task = true};
    TEXT_SET(text, "%s/*/configdir/lsb.params", folder.text);
    if (!*folder.text || glob(text, 0, NULL, &found) != 0)
        return site;
    site.has_parameters = true;
    site.reserves_by_task =
        toupper(*site_setting(found.gl_pathv[0], "RESOURCE_RESERVE_PER_TASK").text) == 'Y' ||
        toupper(*site_setting(found.gl_pathv[0], "RESOURCE_RESERVE_PER_SLOT").text) == 'Y';
    globfree(&found);
    return site;
}
