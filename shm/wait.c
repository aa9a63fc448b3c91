#include "shm/wait.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SPIN_ROUNDS = 48, MOST_PAUSES = 64 };
#define FIRST_NAP (EDDY_NS_PER_MS / 50)
#define LONGEST_NAP EDDY_NS_PER_MS

int64_t eddy_deadline(int64_t timeout)
{
    int64_t deadline;
    if (timeout == EDDY_NEVER || __builtin_add_overflow(eddy_monotonic_ns(), timeout, &deadline))
        return EDDY_NEVER;
    return deadline;
}

static struct timespec to_timespec(int64_t ns)
{
    return (struct timespec){ns / EDDY_NS_PER_SECOND, ns % EDDY_NS_PER_SECOND};
}

static void sleep_until(int64_t deadline)
{
    struct timespec until = to_timespec(deadline);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

bool eddy_backoff_wait(struct eddy_backoff *backoff)
{
    if (backoff->timeout <= 0)
        return false;
    if (backoff->rounds == 0)
        backoff->deadline = eddy_deadline(backoff->timeout);
    else if (backoff->deadline != EDDY_NEVER && eddy_monotonic_ns() >= backoff->deadline)
        return false;
    if (backoff->rounds < SPIN_ROUNDS) {
        backoff->rounds++;
        for (unsigned pauses = MIN(4 * backoff->rounds, MOST_PAUSES); pauses > 0; pauses--)
            eddy_pause();
        return true;
    }
    backoff->nap = MIN(MAX(2 * backoff->nap, FIRST_NAP), LONGEST_NAP);
    sleep_until(MIN(eddy_monotonic_ns() + backoff->nap, backoff->deadline));
    return true;
}

bool eddy_backoff_is_slow(const struct eddy_backoff *backoff)
{
    return backoff->rounds >= SPIN_ROUNDS;
}

struct eddy_armed eddy_bell_arm(eddy_bell *bell)
{
    uint32_t value = atomic_fetch_or(bell, 1) | 1;
    /* The ringer sees the bell armed, or we see its condition: pairs with the fence in eddy_bell_ring. */
    atomic_thread_fence(memory_order_seq_cst);
    return (struct eddy_armed){bell, value};
}

/* No futex here is private: across processes a private wake-up is silently missed. */
static void wake_all(_Atomic uint32_t *word)
{
    int code = errno;
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
    errno = code;
}

void eddy_bell_ring(eddy_bell *bell)
{
    atomic_thread_fence(memory_order_seq_cst);
    uint32_t value = atomic_load_explicit(bell, memory_order_relaxed);
    if (value & 1 && atomic_compare_exchange_strong(bell, &value, value + 1))
        wake_all(bell);
}

/* False where the kernel is too old for futex_waitv, or a container forbids it. */
static bool sleep_on_all(const struct eddy_armed *words, size_t count, int64_t deadline)
{
    struct futex_waitv waiters[FUTEX_WAITV_MAX];
    for (size_t i = 0; i < count; i++)
        waiters[i] = (struct futex_waitv){.val = words[i].value, .uaddr = (uintptr_t)words[i].word, .flags = FUTEX_32};
    struct timespec until = to_timespec(deadline);
    return syscall(SYS_futex_waitv, waiters, count, 0, &until, CLOCK_MONOTONIC) >= 0 || errno == EAGAIN ||
           errno == ETIMEDOUT || errno == EINTR;
}

void eddy_sleep_on(const struct eddy_armed *words, size_t count, int64_t deadline)
{
    if (count == 0) {
        sleep_until(deadline);
        return;
    }
    if (count > 1) {
        if (count <= EDDY_MOST_WATCHED && sleep_on_all(words, count, deadline))
            return;
        deadline = MIN(deadline, eddy_monotonic_ns() + LONGEST_NAP);
    }
    struct timespec until = to_timespec(deadline);
    syscall(SYS_futex, words->word, FUTEX_WAIT_BITSET, words->value, &until, NULL, FUTEX_BITSET_MATCH_ANY);
}

void eddy_interrupt_raise(eddy_interrupt *interrupt)
{
    if (atomic_exchange(interrupt, 1) == 0)
        wake_all(interrupt);
}
