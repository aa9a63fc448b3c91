#include "shm/presence.h"

#include "shm/file.h"
#include "shm/wait.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, eddy_presence) registry;

static void lock_registry(void)
{
    pthread_mutex_lock(&registry_lock);
}

static void unlock_registry(void)
{
    pthread_mutex_unlock(&registry_lock);
}

static void disown_in_child(void)
{
    for (struct eddy_presence *presence = LIST_FIRST(&registry); presence; presence = LIST_NEXT(presence, link)) {
        close(presence->fd);
        presence->fd = -1;
        presence->open = false;
        presence->inherited = true;
        if (presence->on_fork)
            presence->on_fork(presence->context);
    }
    LIST_INIT(&registry);
    unlock_registry();
}

static void watch_forks(void)
{
    pthread_atfork(lock_registry, unlock_registry, disown_in_child);
}

int eddy_presence_open(struct eddy_presence *presence, int fd, struct eddy_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    lock_registry(); /* no fork may come between the open and its entry */
    presence->fd = open(eddy_fd_path(fd).text, (fcntl(fd, F_GETFL) & O_ACCMODE) | O_CLOEXEC);
    int code = errno;
    presence->open = presence->fd >= 0;
    presence->inherited = false;
    if (presence->open)
        LIST_INSERT_HEAD(&registry, presence, link);
    unlock_registry();
    return presence->open ? 0 : eddy_fail_system(err, code, "cannot open %s to lock it", eddy_fd_path(fd).text);
}

static struct flock byte_lock(short type, uint64_t byte)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)byte, .l_len = 1};
}

void eddy_presence_close(struct eddy_presence *presence)
{
    if (!presence->open)
        return;
    /* A child that is being spawned has the descriptor until it execs, so closing alone might release nothing. */
    fcntl(presence->fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK, .l_whence = SEEK_SET});
    lock_registry();
    LIST_REMOVE(presence, link);
    close(presence->fd);
    presence->open = false;
    unlock_registry();
}

static bool take(struct eddy_presence *presence, struct flock lock, int64_t timeout)
{
    struct eddy_backoff backoff = {.timeout = timeout};
    while (fcntl(presence->fd, timeout == EDDY_NEVER ? F_OFD_SETLKW : F_OFD_SETLK, &lock) < 0)
        if ((errno != EAGAIN && errno != EINTR) || !eddy_backoff_wait(&backoff))
            return false;
    return true;
}

bool eddy_presence_take(struct eddy_presence *presence, uint64_t byte, int64_t timeout)
{
    return take(presence, byte_lock(F_WRLCK, byte), timeout);
}

bool eddy_presence_share(struct eddy_presence *presence, uint64_t byte, int64_t timeout)
{
    return take(presence, byte_lock(F_RDLCK, byte), timeout);
}

void eddy_presence_release(struct eddy_presence *presence, uint64_t byte)
{
    take(presence, byte_lock(F_UNLCK, byte), 0);
}

bool eddy_byte_is_taken(int fd, uint64_t byte)
{
    struct flock lock = byte_lock(F_WRLCK, byte);
    return fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

uint64_t eddy_byte_for(const char *name, uint64_t seed)
{
    return XXH3_64bits_withSeed(name, strlen(name), seed) >> 3 | UINT64_C(1) << 61;
}
