/* guard.h: a mapped file that other users may write, they may also cut short, and the kernel cannot forbid that for a
 * file with a name. Touching what was cut raises SIGBUS. The handler here gives the file its size back, as zeros. */
#ifndef EDDY_SHM_GUARD_H
#define EDDY_SHM_GUARD_H

#include <signal.h>
#include <stddef.h>

struct eddy_guard;

/* Notes that `mapping` is the whole of `fd`, which must stay open until the guard is closed. NULL without memory. */
struct eddy_guard *eddy_guard_open(const void *mapping, size_t bytes, int fd);
/* Accepts NULL. */
void eddy_guard_close(struct eddy_guard *guard);

/* Installs the handler, unless the process has one of its own. Any other SIGBUS ends the process as it would have. */
void eddy_guards_arm(void);
/* The same, if other users may write this file now. */
void eddy_guard_arm_if_shared(const struct eddy_guard *guard);

/* All that a thread may block: the kernel ends the process at a fault whose signal is blocked. */
static inline void eddy_blockable_signals(sigset_t *signals)
{
    sigfillset(signals);
    sigdelset(signals, SIGBUS);
}

#endif
