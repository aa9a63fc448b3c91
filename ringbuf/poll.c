/* Waiting for rows: spinning on the stamps, then sleeping on the tables' bells. */
#include "ringbuf/fetch.h"
#include "ringbuf/gate.h"

enum {
    SPINS_PER_LOOK = 256,  /* between looks at the clock and at all that is not a stamp */
    TRICKLE = 8,           /* rows: a reader on a far core finds this many ready even when there is no flood */
    LEAST_DISTANCE = 8,    /* in pauses */
    SHORT_DISTANCE = 1024, /* the most for a small ring, which would fill meanwhile */
    MOST_DISTANCE = 4096,
};
#define BRIEF_SPIN (EDDY_NS_PER_MS / 20)
/* A publisher does not fence, so it can miss a bell that has only just been armed. Its row then shows within SETTLING
 * on any real processor, and the first nap bounds the rest. A nap that ended before the kernel's next tick would add
 * the setting of a timer to each wake-up. */
#define SETTLING 1000
#define FIRST_NAP (5 * EDDY_NS_PER_MS)
/* Only a publisher that dies between its commit and its wake-up leaves a sleeper to this. */
#define LONG_NAP (100 * EDDY_NS_PER_MS)

struct watch {
    struct eddy_ring_reader *const *readers;
    size_t count;
    eddy_interrupt *interrupt;
};

EDDY_INLINE int find_stamped(const struct watch *watch)
{
    for (size_t i = 0; i < watch->count; i++) {
        const struct eddy_ring_reader *reader = watch->readers[i];
        if (eddy_is_stamped(eddy_ring_row(reader->ring, reader->offset), reader->offset) &&
            (!eddy_is_gated(reader) || eddy_gate_allowance(reader) > 0))
            return (int)i;
    }
    return watch->interrupt && atomic_load_explicit(watch->interrupt, memory_order_acquire) ? -EINTR : -EAGAIN;
}

static int find_ready(const struct watch *watch)
{
    for (size_t i = 0; i < watch->count; i++) {
        const struct eddy_ring_reader *reader = watch->readers[i];
        const struct eddy_ring_header *header = reader->ring->header;
        if (reader->offset < header->horizon || header->dropped || header->ended || reader->presence.inherited)
            return (int)i;
    }
    return find_stamped(watch);
}

/* Returns a sum that changes when a bell is rung. */
static uint64_t arm(const struct watch *watch, struct eddy_armed *words)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < watch->count; i++) {
        const struct eddy_ring_reader *reader = watch->readers[i];
        if (reader->changes != reader->ring->header->changes)
            eddy_guard_arm_if_shared(reader->ring->guard);
        struct eddy_armed armed = eddy_bell_arm(&reader->ring->cursors->bell);
        sum += armed.value;
        if (i < EDDY_MOST_WATCHED)
            words[i] = armed;
    }
    if (watch->interrupt && watch->count < EDDY_MOST_WATCHED)
        words[watch->count] = (struct eddy_armed){watch->interrupt, 0};
    return sum;
}

static int sleep_until(const struct watch *watch, int64_t deadline)
{
    struct eddy_armed words[EDDY_MOST_WATCHED];
    for (uint64_t rings = 0;;) {
        uint64_t earlier = rings;
        rings = arm(watch, words);
        int ready = find_ready(watch);
        int64_t now = eddy_monotonic_ns();
        for (int64_t settled = MIN(now + SETTLING, deadline); rings != earlier && ready == -EAGAIN && now < settled;) {
            eddy_pause();
            now = eddy_monotonic_ns();
            ready = find_stamped(watch);
        }
        if (ready != -EAGAIN || now >= deadline)
            return ready;
        int64_t nap = rings == earlier ? LONG_NAP : FIRST_NAP;
        eddy_sleep_on(words, watch->count + (watch->interrupt != NULL), MIN(deadline, now + nap));
        if ((ready = find_ready(watch)) != -EAGAIN)
            return ready;
    }
}

EDDY_INLINE int spin(const struct watch *watch, int spins)
{
    const struct eddy_ring_reader *only = watch->count == 1 && !watch->interrupt ? watch->readers[0] : NULL;
    if (only && !eddy_is_gated(only))
        return eddy_spin_on(eddy_ring_row(only->ring, only->offset), only->offset, spins) ? 0 : -EAGAIN;
    int ready = -EAGAIN;
    for (; spins > 0 && ready == -EAGAIN; spins--) {
        eddy_pause();
        ready = find_stamped(watch);
    }
    return ready;
}

EDDY_INLINE int spin_then_sleep(const struct watch *watch, enum eddy_ring_wait how, int64_t timeout)
{
    int64_t deadline = 0, sleep_at = 0;
    for (int ready;;) {
        if ((ready = spin(watch, timeout < BRIEF_SPIN ? 1 : SPINS_PER_LOOK)) != -EAGAIN)
            return ready;
        if ((ready = find_ready(watch)) != -EAGAIN)
            return ready;
        if (how == EDDY_WAIT_SPIN && timeout == EDDY_NEVER)
            continue;
        int64_t now = eddy_monotonic_ns();
        if (deadline == 0) {
            deadline = eddy_deadline(timeout);
            sleep_at = how == EDDY_WAIT_SPIN ? EDDY_NEVER : now + BRIEF_SPIN;
        }
        if (now >= deadline)
            return -EAGAIN;
        if (now >= sleep_at)
            return sleep_until(watch, deadline);
    }
}

void eddy_keep_distance(struct eddy_ring_reader *const *readers, size_t count)
{
    uint64_t pauses = 0;
    for (size_t i = 0; i < count; i++) {
        struct eddy_ring_reader *reader = readers[i];
        uint64_t distance = LEAST_DISTANCE + 2 * MIN(reader->burst, reader->distance);
        uint64_t most = MIN(MAX(reader->ring->capacity / 16, SHORT_DISTANCE), MOST_DISTANCE);
        reader->distance = reader->burst > TRICKLE ? MIN(distance, most) : 0;
        reader->burst = reader->short_runs = 0;
        pauses = MAX(pauses, reader->distance);
    }
    for (; pauses > 0; pauses--)
        eddy_pause();
}

int eddy_ring_wait(struct eddy_ring_reader *const *readers, size_t count, enum eddy_ring_wait how, int64_t timeout,
                   eddy_interrupt *interrupt)
{
    struct watch watch = {readers, count, interrupt};
    if (timeout > 0)
        eddy_keep_distance(readers, count);
    int ready = find_ready(&watch);
    if (ready != -EAGAIN || timeout <= 0)
        return ready;
    for (size_t i = 0; i < count; i++) /* the flood is over, and the next burst starts afresh */
        readers[i]->distance = 0;
    return how == EDDY_WAIT_SLEEP ? sleep_until(&watch, eddy_deadline(timeout)) : spin_then_sleep(&watch, how, timeout);
}

bool eddy_ring_await_row(struct eddy_ring *ring, uint64_t offset, eddy_interrupt *interrupt)
{
    struct eddy_ring_reader place = {.ring = ring, .offset = offset}, *readers[] = {&place};
    return eddy_ring_wait(readers, 1, EDDY_WAIT_SLEEP, EDDY_NEVER, interrupt) == 0;
}
