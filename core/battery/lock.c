/* Two locks on one file, which the system lifts however their holders end. The first is the run's
 * own. The second its keepers hold too, until the last process of a killed run has stopped writing.
 */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "core/base/console.h"
#include "core/battery/battery.h"
#include "core/process/process.h"
#include "fakrun/clock.h"
#include "fakrun/file.h"

#define OWNER_PATIENCE_S 0.5 /* a keeper that has just been forked holds the first for a moment */
#define KEEPERS_PATIENCE_S 15.0

static bool lock_byte(int fd, off_t byte, double patience_s)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    int64_t deadline_ns = fak_deadline_ns(patience_s);
    while (fcntl(fd, F_OFD_SETLK, &lock) != 0) {
        if ((errno != EAGAIN && errno != EACCES) || fak_now_ns() > deadline_ns)
            return false;
        usleep(10000);
    }
    return true;
}

bool folder_lock(const char *folder, char **error)
{
    static bool locked;
    FAK_AUTO char *path = fak_format("%s/private/lock", folder);
    if (locked || !fak_make_parents(path, error))
        return locked;
    int own = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    int shared = own < 0 ? -1 : open(path, O_RDWR | O_CLOEXEC);
    if (shared < 0)
        return fak_fail(error, "%s: can't write there: %s", folder, strerror(errno));
    if (lock_byte(own, 0, OWNER_PATIENCE_S) && lock_byte(shared, 1, KEEPERS_PATIENCE_S))
        keepers_hold(shared);
    else if (errno == EAGAIN || errno == EACCES)
        return fak_fail(
            error, "another run is writing %s; wait for it, or give --out another folder", folder);
    else
        console_say("%s can't be locked (%s), so see that no other run writes it", folder,
                    strerror(errno));
    return locked = true;
}
