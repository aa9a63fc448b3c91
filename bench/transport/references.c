/* The floor and the bare ring. */
#include "base/memory.h"
#include "bench/transport/play.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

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

struct bare {
    char *slots;
    struct line *read; /* looked at only now and then, so that a slice may be longer than the ring */
    uint64_t next;
};

static void *open_bare(const struct eddy_bench_side *side, struct eddy_error *err)
{
    (void)err;
    struct bare *ring = eddy_alloc_lines(sizeof *ring);
    *ring = (struct bare){side->shared, (struct line *)((char *)side->shared + EDDY_BENCH_SHARED_BYTES) - 1, 0};
    memset(side->shared, 0, EDDY_BENCH_SHARED_BYTES);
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

EDDY_INLINE void put_bare(void *link, size_t bytes, uint64_t value)
{
    struct bare *ring = link;
    while (ring->next % ROWS_PER_LOOK == 0 && ring->next + ROWS_PER_LOOK > ring->read->word + bare_capacity(bytes))
        eddy_pause();
    _Atomic uint64_t *stamp = bare_slot(ring, bytes);
    eddy_bench_fill((void *)(stamp + 1), bytes, value);
    atomic_store_explicit(stamp, ++ring->next, memory_order_release);
}

EDDY_INLINE uint64_t get_bare(void *link, size_t bytes)
{
    struct bare *ring = link;
    if (ring->next % ROWS_PER_LOOK == 0)
        atomic_store_explicit(&ring->read->word, ring->next, memory_order_release);
    _Atomic uint64_t *stamp = bare_slot(ring, bytes);
    for (ring->next++; atomic_load_explicit(stamp, memory_order_acquire) != ring->next;)
        for (int i = 0; i < IDLE_PAUSES; i++)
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
