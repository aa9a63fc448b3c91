/* play.h: the loops of a race, into which each transport's `put` and `get` are inlined with a constant row size.
 * A sender writes every word of a row, and a receiver reads a word of each cache line and the last. */
#ifndef EDDY_BENCH_TRANSPORT_PLAY_H
#define EDDY_BENCH_TRANSPORT_PLAY_H

#include "bench/transport/race.h"
#include "shm/wait.h"

enum { EDDY_BENCH_MOST_WORDS = 128 };

EDDY_INLINE void eddy_bench_fill(void *row, size_t bytes, uint64_t value)
{
#pragma GCC unroll 16
    for (size_t i = 0; i < bytes / sizeof value; i++)
        ((uint64_t *)row)[i] = value;
}

/* The value that the row was filled with, or another if it is torn. */
EDDY_INLINE uint64_t eddy_bench_value(const void *row, size_t bytes)
{
    const uint64_t *words = row;
    uint64_t value = words[bytes / sizeof value - 1], differences = 0;
#pragma GCC unroll 16
    for (size_t i = 0; i < bytes / sizeof value; i += 8)
        differences |= words[i] ^ value;
    return value + differences;
}

/* The length of row `index` where lengths vary: 8 to `most` bytes, in no pattern. */
EDDY_INLINE size_t eddy_bench_length(uint64_t index, size_t most)
{
    uint64_t mixed = index * UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return 8 + 8 * ((mixed >> 32) * (most / 8) >> 32);
}

typedef void eddy_bench_put(void *link, size_t bytes, uint64_t value);
typedef uint64_t eddy_bench_get(void *link, size_t bytes);

/* A row carries the time at which it should have gone, so a sender that is held up hides nothing. */
EDDY_INLINE void eddy_bench_offer(void *link, const struct eddy_bench_task *task, size_t bytes, eddy_bench_put put)
{
    int64_t now = eddy_monotonic_ns(), due = now, period = task->race->period;
    for (size_t sent = 0, burst = task->race->burst; sent < task->count; sent += burst) {
        for (due += period; now < due;)
            now = eddy_monotonic_ns();
        for (size_t i = 0; i < burst; i++)
            put(link, bytes, due);
    }
}

EDDY_INLINE bool eddy_bench_play_sized(void *link, const struct eddy_bench_task *task, size_t bytes, eddy_bench_put put,
                                       eddy_bench_get get)
{
    uint64_t count = task->count, differences = 0;
    double *times = task->times;
    switch (task->role) {
    case EDDY_BENCH_PING:
        for (uint64_t i = 0; i < count; i++) {
            int64_t start = eddy_monotonic_ns();
            put(link, bytes, i);
            differences |= get(link, bytes) ^ i;
            times[i] = (double)(eddy_monotonic_ns() - start);
        }
        break;
    case EDDY_BENCH_ECHO:
        for (uint64_t i = 0; i < count; i++)
            put(link, bytes, get(link, bytes));
        break;
    case EDDY_BENCH_SEND:
        for (uint64_t i = 0; i < count; i++)
            put(link, bytes, i);
        break;
    case EDDY_BENCH_RECEIVE:
        for (uint64_t i = task->first, end = i + count; i < end; i++)
            differences |= get(link, bytes) ^ i;
        break;
    case EDDY_BENCH_OFFER:
        eddy_bench_offer(link, task, bytes, put);
        break;
    case EDDY_BENCH_TIME:
        for (uint64_t i = 0; i < count; i++) {
            int64_t due = (int64_t)get(link, bytes), delay = eddy_monotonic_ns() - due;
            differences |= delay < 0;
            times[i] = (double)delay;
        }
    }
    return differences == 0;
}

/* Only for throughput. */
EDDY_INLINE bool eddy_bench_play_varying(void *link, const struct eddy_bench_task *task, eddy_bench_put put,
                                         eddy_bench_get get)
{
    uint64_t count = task->count, most = task->race->row_bytes, differences = 0;
    for (uint64_t i = 0; i < count && task->role == EDDY_BENCH_SEND; i++)
        put(link, eddy_bench_length(i, most), i);
    for (uint64_t i = 0; i < count && task->role == EDDY_BENCH_RECEIVE; i++)
        differences |= get(link, eddy_bench_length(i, most)) ^ i;
    return differences == 0;
}

EDDY_INLINE bool eddy_bench_play(void *link, const struct eddy_bench_task *task, eddy_bench_put put, eddy_bench_get get)
{
    switch (task->race->varies ? 0 : task->race->row_bytes) {
    case 0:
        return eddy_bench_play_varying(link, task, put, get);
    case 32:
        return eddy_bench_play_sized(link, task, 32, put, get);
    case 48:
        return eddy_bench_play_sized(link, task, 48, put, get);
    case 256:
        return eddy_bench_play_sized(link, task, 256, put, get);
    default:
        return eddy_bench_play_sized(link, task, 1024, put, get);
    }
}

/* Batches are of 32-byte rows, and only for throughput. `take` gives how many rows are ready, up to `most`. */
enum { EDDY_BENCH_BATCH_ROW = 32, EDDY_BENCH_MOST_BATCH = 10000 };
typedef void eddy_bench_give(void *link, const void *rows, size_t count);
typedef size_t eddy_bench_take(void *link, size_t most, const char **rows, size_t *stride);

/* The sender gives one batch again and again, so that the time is the transport's. */
EDDY_INLINE bool eddy_bench_play_batches(void *link, const struct eddy_bench_task *task, eddy_bench_give give,
                                         eddy_bench_take take)
{
    static uint64_t filled[EDDY_BENCH_MOST_BATCH][EDDY_BENCH_BATCH_ROW / 8];
    uint64_t batch = task->race->batch, count = task->count, differences = 0;
    for (uint64_t i = 0; i < batch && filled[batch - 1][0] != batch; i++)
        eddy_bench_fill(filled[i], EDDY_BENCH_BATCH_ROW, i + 1);
    for (uint64_t sent = 0; sent < count && task->role == EDDY_BENCH_SEND; sent += batch)
        give(link, filled, batch);
    for (uint64_t taken = 0, expected = 0; taken < count && task->role == EDDY_BENCH_RECEIVE;) {
        const char *row;
        size_t stride, ready = take(link, count - taken, &row, &stride);
        for (taken += ready; ready > 0; ready--, row += stride) {
            expected = expected == batch ? 1 : expected + 1;
            differences |= eddy_bench_value(row, EDDY_BENCH_BATCH_ROW) ^ expected;
        }
    }
    return differences == 0;
}

#endif
