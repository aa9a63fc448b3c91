/* wait.h: deadlines, spinning, and sleeping on words that other processes change. */
#ifndef EDDY_SHM_WAIT_H
#define EDDY_SHM_WAIT_H

#include "base/clock.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* A timeout or a deadline that never comes. Timeouts are in ns, and 0 never waits. */
#define EDDY_NEVER INT64_MAX

int64_t eddy_deadline(int64_t timeout);

static inline void eddy_pause(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* Waits for something that rings no bell: spins, then naps ever longer. Set `timeout` and zero the rest. */
struct eddy_backoff {
    int64_t timeout;
    int64_t deadline, nap;
    unsigned rounds;
};

/* Waits one round. False, at once, when the time is up. */
bool eddy_backoff_wait(struct eddy_backoff *backoff);
/* Whether the wait has lasted long enough that a system call no longer matters. */
bool eddy_backoff_is_slow(const struct eddy_backoff *backoff);

/* A bell is a word in shared memory: its lowest bit says that someone sleeps, and the rest counts rings.
 * A sleeper arms it, checks its condition again and sleeps. A ringer that does not fence between making the condition
 * true and reading the bell can miss a sleeper who is just arming it, so such sleepers keep their first nap short. */
typedef _Atomic uint32_t eddy_bell;

/* A word, and the value at which to sleep on it. */
struct eddy_armed {
    const _Atomic uint32_t *word;
    uint32_t value;
};

struct eddy_armed eddy_bell_arm(eddy_bell *bell);
/* Fences, and wakes the sleepers if there are any. */
void eddy_bell_ring(eddy_bell *bell);

enum { EDDY_MOST_WATCHED = 128 };

/* Sleeps until one of the words is woken or differs from its value, or `deadline` comes. May return early. Of more than
 * EDDY_MOST_WATCHED words it reads only the first, and returns within a millisecond. */
void eddy_sleep_on(const struct eddy_armed *words, size_t count, int64_t deadline);

/* A flag with which one thread ends another's wait. The waiter clears it before it looks for work. */
typedef _Atomic uint32_t eddy_interrupt;

/* Safe in a signal handler. */
void eddy_interrupt_raise(eddy_interrupt *interrupt);

#endif
