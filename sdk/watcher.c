#include "sdk/watcher.h"

#include "ringbuf/fetch.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void *watch(void *context)
{
    struct eddy_watcher *watcher = context;
    for (;;) {
        watcher->news = 0;
        if (watcher->stopping)
            return NULL;
        if (!watcher->armed) {
            eddy_ring_wait(NULL, 0, EDDY_WAIT_SLEEP, EDDY_NEVER, &watcher->news);
        } else if (eddy_ring_await_row(watcher->ring, watcher->offset, &watcher->news)) {
            /* In the opposite order to eddy_watcher_arm, so that a race leaves it readable, never forgotten. */
            watcher->armed = false;
            eventfd_write(watcher->fd, 1);
        }
    }
}

int eddy_watcher_start(struct eddy_watcher *watcher, struct eddy_ring *ring, struct eddy_error *err)
{
    watcher->fd = eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK);
    if (watcher->fd < 0)
        return eddy_fail_system(err, errno, "cannot make a descriptor for table '%s'", ring->name);
    watcher->ring = ring;
    sigset_t all, callers;
    eddy_blockable_signals(&all); /* the host's signals are for its own threads */
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    int code = pthread_create(&watcher->thread, NULL, watch, watcher);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    if (code == 0)
        return 0;
    close(watcher->fd);
    watcher->ring = NULL;
    return eddy_fail_system(err, code, "cannot start a thread to watch table '%s'", ring->name);
}

void eddy_watcher_arm(struct eddy_watcher *watcher, uint64_t offset)
{
    eventfd_read(watcher->fd, &(eventfd_t){0});
    watcher->offset = offset;
    watcher->armed = true;
    eddy_interrupt_raise(&watcher->news);
}

void eddy_watcher_stop(struct eddy_watcher *watcher, bool inherited)
{
    if (!watcher->ring)
        return;
    if (!inherited) {
        watcher->stopping = true;
        eddy_interrupt_raise(&watcher->news);
        pthread_join(watcher->thread, NULL);
    }
    close(watcher->fd);
}
