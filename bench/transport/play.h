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

typedef void eddy_bench_put(void *link, size_t bytes, uint64_t value);
typedef uint64_t eddy_bench_get(void *link, size_t bytes);

EDDY_INLINE bool eddy_bench_play_sized(void *link, const struct eddy_bench_task *task, size_t bytes, eddy_bench_put put,
                                       eddy_bench_get get)
{
    uint64_t count = task->count, differences = 0;
    switch (task->role) {
    case EDDY_BENCH_PING:
        for (uint64_t i = 0; i < count; i++) {
            int64_t start = eddy_monotonic_ns();
            put(link, bytes, i);
            differences |= get(link, bytes) ^ i;
            task->round_trips[i] = (double)(eddy_monotonic_ns() - start);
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
        for (uint64_t i = 0; i < count; i++)
            differences |= get(link, bytes) ^ i;
    }
    return differences == 0;
}

EDDY_INLINE bool eddy_bench_play(void *link, const struct eddy_bench_task *task, eddy_bench_put put, eddy_bench_get get)
{
    switch (task->row_bytes) {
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

#endif
