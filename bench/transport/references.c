/* The references that are written by hand. */
#include "base/memory.h"
#include "bench/transport/entrants.h"
#include "bench/transport/play.h"

#include <linux/futex.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

struct line {
    alignas(128) _Atomic uint64_t word;
};

struct floor {
    struct line *out, *in;
    uint64_t sent, received;
};

static void *open_floor(const struct eddy_bench_side *side, struct eddy_error *err)
{
    (void)err;
    struct floor *floor = eddy_alloc_lines(sizeof *floor);
    floor->out = (struct line *)side->shared + side->leader;
    floor->in = (struct line *)side->shared + !side->leader;
    return floor;
}

EDDY_INLINE void put_counter(void *link, size_t bytes, uint64_t value)
{
    (void)bytes;
    struct floor *floor = link;
    atomic_store_explicit(&floor->out->word, ++floor->sent << 32 | value, memory_order_release);
}

EDDY_INLINE uint64_t get_counter(void *link, size_t bytes)
{
    (void)bytes;
    struct floor *floor = link;
    uint64_t word, wanted = ++floor->received;
    while ((word = atomic_load_explicit(&floor->in->word, memory_order_acquire)) >> 32 != wanted)
        eddy_pause();
    return (uint32_t)word;
}

static bool play_floor(void *link, const struct eddy_bench_task *task)
{
    return eddy_bench_play_sized(link, task, 0, put_counter, get_counter);
}

const struct eddy_bench_transport eddy_bench_floor = {"floor", NULL, open_floor, play_floor, free};

enum { RING_BYTES = 4 << 20, ROWS_PER_LOOK = 256, IDLE_PAUSES = 1024 };

/* At the end of the shared bytes. */
struct control {
    struct line read[EDDY_BENCH_MOST_READERS]; /* looked at only now and then, so that a slice may outgrow the ring */
    struct line written;                       /* of the dense and the staged ring */
    alignas(128) _Atomic uint32_t sleeps;
};

struct bare {
    char *slots;
    struct control *control;
    size_t reader, readers;
    int idle_pauses;
    uint64_t next;
};

static void *open_bare(const struct eddy_bench_side *side, struct eddy_error *err)
{
    (void)err;
    struct bare *ring = eddy_alloc_lines(sizeof *ring);
    *ring = (struct bare){.slots = side->shared,
                          .control = (struct control *)((char *)side->shared + EDDY_BENCH_SHARED_BYTES) - 1,
                          .reader = side->reader,
                          .readers = MAX(side->race->readers, 1),
                          .idle_pauses = side->race->measure == EDDY_BENCH_THROUGHPUT ? IDLE_PAUSES : 1};
    return ring;
}

EDDY_INLINE size_t bare_capacity(size_t bytes)
{
    return RING_BYTES / (bytes < 64 ? 64 : bytes);
}

EDDY_INLINE _Atomic uint64_t *bare_slot(const struct bare *ring, size_t bytes)
{
    return (_Atomic uint64_t *)(ring->slots + ring->next % bare_capacity(bytes) * roundup(bytes + 8, 64));
}

EDDY_INLINE void await_room(const struct bare *ring, size_t rows, size_t capacity)
{
    for (size_t i = 0; i < ring->readers; i++)
        while (ring->next + rows > ring->control->read[i].word + capacity)
            eddy_pause();
}

EDDY_INLINE void give_room(const struct bare *ring)
{
    atomic_store_explicit(&ring->control->read[ring->reader].word, ring->next, memory_order_release);
}

EDDY_INLINE void put_bare(void *link, size_t bytes, uint64_t value)
{
    struct bare *ring = link;
    if (ring->next % ROWS_PER_LOOK == 0)
        await_room(ring, ROWS_PER_LOOK, bare_capacity(bytes));
    _Atomic uint64_t *stamp = bare_slot(ring, bytes);
    eddy_bench_fill((void *)(stamp + 1), bytes, value);
    atomic_store_explicit(stamp, ++ring->next, memory_order_release);
}

EDDY_INLINE uint64_t get_bare(void *link, size_t bytes)
{
    struct bare *ring = link;
    if (ring->next % ROWS_PER_LOOK == 0)
        give_room(ring);
    _Atomic uint64_t *stamp = bare_slot(ring, bytes);
    for (ring->next++; atomic_load_explicit(stamp, memory_order_acquire) != ring->next;)
        for (int i = 0; i < ring->idle_pauses; i++)
            eddy_pause();
    return eddy_bench_value((const void *)(stamp + 1), bytes);
}

static bool play_bare(void *link, const struct eddy_bench_task *task)
{
    struct bare in_registers = *(struct bare *)link;
    bool right = eddy_bench_play(&in_registers, task, put_bare, get_bare);
    *(struct bare *)link = in_registers;
    return right;
}

const struct eddy_bench_transport eddy_bench_bare_ring = {"bare ring", NULL, open_bare, play_bare, free};

/* What a publisher must do at least if others may join while it fills a row: fill a stage, say that it is appending,
 * see that it still may, and copy. Unlike the SDK it knows the row's size and stores, and keeps its state in registers.
 */
EDDY_INLINE void put_staged(void *link, size_t bytes, uint64_t value)
{
    static alignas(64) uint64_t stage[EDDY_BENCH_MOST_WORDS];
    struct bare *ring = link;
    if (ring->next % ROWS_PER_LOOK == 0)
        await_room(ring, ROWS_PER_LOOK, bare_capacity(bytes));
    eddy_bench_fill(stage, bytes, value);
    atomic_store_explicit(&ring->control->written.word, ring->next + 1, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (atomic_load_explicit(&ring->control->sleeps, memory_order_relaxed))
        abort();
    _Atomic uint64_t *stamp = bare_slot(ring, bytes);
    memcpy((void *)(stamp + 1), stage, bytes);
    atomic_store_explicit(stamp, ++ring->next, memory_order_release);
}

static bool play_staged(void *link, const struct eddy_bench_task *task)
{
    struct bare in_registers = *(struct bare *)link;
    bool right = eddy_bench_play(&in_registers, task, put_staged, get_bare);
    *(struct bare *)link = in_registers;
    return right;
}

const struct eddy_bench_transport eddy_bench_staged_ring = {"bare ring, staged", NULL, open_bare, play_staged, free};

EDDY_INLINE void put_and_wake(void *link, size_t bytes, uint64_t value)
{
    _Atomic uint32_t *sleeps = &((struct bare *)link)->control->sleeps;
    put_bare(link, bytes, value);
    if (atomic_exchange(sleeps, false))
        syscall(SYS_futex, sleeps, FUTEX_WAKE, 1, NULL, NULL, 0);
}

EDDY_INLINE uint64_t sleep_and_get(void *link, size_t bytes)
{
    struct bare *ring = link;
    for (_Atomic uint64_t *stamp = bare_slot(ring, bytes); *stamp != ring->next + 1;) {
        ring->control->sleeps = true;
        if (*stamp != ring->next + 1)
            syscall(SYS_futex, &ring->control->sleeps, FUTEX_WAIT, true, NULL, NULL, 0);
    }
    return get_bare(link, bytes);
}

static bool play_futex(void *link, const struct eddy_bench_task *task)
{
    return eddy_bench_play_sized(link, task, 32, put_and_wake, sleep_and_get);
}

const struct eddy_bench_transport eddy_bench_futex = {"futex", NULL, open_bare, play_futex, free};

enum { DENSE_ROWS = RING_BYTES / 64 }; /* as many as the other rings have */

EDDY_INLINE void give_dense(void *link, const void *rows, size_t count)
{
    struct bare *ring = link;
    await_room(ring, count, DENSE_ROWS);
    size_t at = ring->next % DENSE_ROWS, before_wrap = MIN(count, DENSE_ROWS - at);
    memcpy(ring->slots + at * EDDY_BENCH_BATCH_ROW, rows, before_wrap * EDDY_BENCH_BATCH_ROW);
    memcpy(ring->slots, (const char *)rows + before_wrap * EDDY_BENCH_BATCH_ROW,
           (count - before_wrap) * EDDY_BENCH_BATCH_ROW);
    ring->next += count;
    atomic_store_explicit(&ring->control->written.word, ring->next, memory_order_release);
}

EDDY_INLINE size_t take_dense(void *link, size_t most, const char **rows, size_t *stride)
{
    struct bare *ring = link;
    give_room(ring);
    uint64_t ready, at = ring->next % DENSE_ROWS;
    while (!(ready = atomic_load_explicit(&ring->control->written.word, memory_order_acquire) - ring->next))
        eddy_pause();
    ready = MIN(MIN(ready, most), DENSE_ROWS - at);
    *rows = ring->slots + at * EDDY_BENCH_BATCH_ROW;
    *stride = EDDY_BENCH_BATCH_ROW;
    ring->next += ready;
    return ready;
}

static bool play_dense(void *link, const struct eddy_bench_task *task)
{
    return eddy_bench_play_batches(link, task, give_dense, take_dense);
}

const struct eddy_bench_transport eddy_bench_dense_ring = {"memcpy ring", NULL, open_bare, play_dense, free};
