/* A preload that simulates a user's quota of 80 MiB, of which 30 are used. */
#include <errno.h>
#include <sys/quota.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved names
int quotactl(int command, const char *device, int id, char *result)
{
    (void)device;
    errno = ESRCH;
    if ((unsigned)command != QCMD((unsigned)Q_GETQUOTA, USRQUOTA) || id != (int)geteuid())
        return -1;
    *(struct dqblk *)result = (struct dqblk){.dqb_bhardlimit = (100 << 20) / QIF_DQBLKSIZE,
                                             .dqb_bsoftlimit = (80 << 20) / QIF_DQBLKSIZE,
                                             .dqb_curspace = 30 << 20};
    return 0;
}
