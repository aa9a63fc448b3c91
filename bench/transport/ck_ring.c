/* Concurrency Kit's ring for one producer and one consumer, with rows by value. */
#include "base/memory.h"
#include "bench/transport/entrants.h"
#include "bench/transport/play.h"

#include <ck_ring.h>
#include <stdalign.h>
#include <stdlib.h>

enum { BUFFER_BYTES = 3 << 20 };

struct queue {
    alignas(128) ck_ring_t ring;
    alignas(128) char buffer[BUFFER_BYTES];
};

struct queues {
    struct queue *out, *in;
};

static void *open_queues(const struct eddy_bench_side *side, struct eddy_error *err)
{
    (void)err;
    struct queues *queues = eddy_alloc_lines(sizeof *queues);
    *queues =
        (struct queues){(struct queue *)side->shared + side->leader, (struct queue *)side->shared + !side->leader};
    memset(side->shared, 0, 2 * sizeof(struct queue));
    unsigned capacity = 1u << (63 - __builtin_clzll(BUFFER_BYTES / side->row_bytes));
    ck_ring_init(&queues->out->ring, capacity);
    ck_ring_init(&queues->in->ring, capacity);
    return queues;
}

/* These calls are what CK_RING_PROTOTYPE makes for a struct of that size. */

EDDY_INLINE void put(void *link, size_t bytes, uint64_t value)
{
    struct queue *queue = ((struct queues *)link)->out;
    void *row;
    while (!(row = _ck_ring_enqueue_reserve_sp(&queue->ring, queue->buffer, bytes, NULL)))
        eddy_pause();
    eddy_bench_fill(row, bytes, value);
    ck_ring_enqueue_commit_spsc(&queue->ring);
}

EDDY_INLINE uint64_t get(void *link, size_t bytes)
{
    struct queue *queue = ((struct queues *)link)->in;
    uint64_t row[EDDY_BENCH_MOST_WORDS];
    while (!_ck_ring_dequeue_sc(&queue->ring, queue->buffer, row, bytes))
        eddy_pause();
    return eddy_bench_value(row, bytes);
}

static bool play(void *link, const struct eddy_bench_task *task)
{
    return eddy_bench_play(link, task, put, get);
}

const struct eddy_bench_transport eddy_bench_ck_ring = {"ck_ring", NULL, open_queues, play, free};
