/* watcher.h: a thread that turns a table's bell into a descriptor, since a futex cannot be polled. */
#ifndef EDDY_SDK_WATCHER_H
#define EDDY_SDK_WATCHER_H

#include "ringbuf/ring.h"

#include <pthread.h>

struct eddy_watcher {
    struct eddy_ring *ring; /* NULL until it is started */
    int fd;
    pthread_t thread;
    _Atomic uint64_t offset;
    atomic_bool armed, stopping;
    eddy_interrupt news;
};

/* The descriptor starts readable. */
int eddy_watcher_start(struct eddy_watcher *watcher, struct eddy_ring *ring, struct eddy_error *err);
/* Makes it unreadable until there is something for a reader at `offset`. */
void eddy_watcher_arm(struct eddy_watcher *watcher, uint64_t offset);
/* A forked child has `inherited` the descriptor, but not the thread. */
void eddy_watcher_stop(struct eddy_watcher *watcher, bool inherited);

#endif
