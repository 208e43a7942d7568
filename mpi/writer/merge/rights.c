#include "mpi/writer/merge/rights.h"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

bool sp_rights_must_drop(const char *path)
{
    struct stat status;
    return geteuid() == 0 && lstat(path, &status) == 0 && status.st_uid != 0;
}

int sp_rights_drop(const char *path, struct sp_error *error)
{
    enum { NO_GROUP = 65534 };
    struct stat status;
    if (lstat(path, &status) < 0 || status.st_uid == 0)
        return sp_fail(error, "%s changed while it was read", path);
    uid_t uid = status.st_uid;
    /* The folder's group may be inherited, and so does not show that its owner is a member. */
    const struct passwd *user = getpwuid(uid);
    gid_t gid = user ? user->pw_gid : NO_GROUP;
    if ((user ? initgroups(user->pw_name, gid) : setgroups(0, NULL)) < 0 ||
        setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0)
        return sp_fail(error, "%s belongs to user %u, whose rights cannot be taken: %m", path, uid);
    return 0;
}
