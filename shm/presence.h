/* presence.h: locks on numbered bytes of a file, which the kernel releases when their process ends, and only then.
 * They are OFD locks on a descriptor of their own that is never mapped and is closed in a forked child, because a
 * mapping or a child would keep a dead process's locks alive. Two presences conflict within one process too. */
#ifndef EDDY_SHM_PRESENCE_H
#define EDDY_SHM_PRESENCE_H

#include "base/error.h"

#include <stdbool.h>
#include <sys/queue.h>

/* Zeroed, it is closed. It must not move while it is open. */
struct eddy_presence {
    int fd;
    bool open;
    bool inherited;                 /* we are a child of the process that opened it, and hold nothing */
    void (*on_fork)(void *context); /* optional; called in the child */
    void *context;
    LIST_ENTRY(eddy_presence) link;
};

/* Opens the file of `fd` again, with the same access. */
int eddy_presence_open(struct eddy_presence *presence, int fd, struct eddy_error *err);
/* Releases all of its locks. */
void eddy_presence_close(struct eddy_presence *presence);

/* False if another still has the byte after `timeout` ns. An exclusive lock needs a file that is open for writing. */
bool eddy_presence_take(struct eddy_presence *presence, uint64_t byte, int64_t timeout);
bool eddy_presence_share(struct eddy_presence *presence, uint64_t byte, int64_t timeout);
void eddy_presence_release(struct eddy_presence *presence, uint64_t byte);

/* Whether any presence has this byte of `fd`. True if the kernel will not say, since only it proves death. */
bool eddy_byte_is_taken(int fd, uint64_t byte);
/* A byte that stands for `name`, above all those that are numbered by hand. */
uint64_t eddy_byte_for(const char *name, uint64_t seed);

#endif
