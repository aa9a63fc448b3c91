#include "script/eval/cells.h"

#include "script/eval/parallel.h"
#include "script/eval/storage.h"

#include <stdlib.h>
#include <sys/param.h>

enum { FEWEST_SHARED = 256 }; /* cells; a copy of fewer costs little, and keeps no long vector alive */

EDDY_INLINE void copy_strided(char *to, size_t to_stride, const char *from, size_t from_stride, size_t size,
                              size_t count)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * to_stride, from + i * from_stride, size);
}

void eddy_copy_cells(void *to, size_t to_stride, const void *from, size_t from_stride, size_t size, size_t count)
{
    if (to_stride == size && from_stride == size)
        memcpy(to, from, count * size);
    else
        EDDY_WITH_CELL_SIZE(size, copy_strided(to, to_stride, from, from_stride, SIZE, count))
}

EDDY_INLINE void scatter_cells(char *to, const uint32_t *positions, const char *from, size_t stride, size_t size,
                               size_t count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + positions[i] * size, from + i * stride, size);
}

void eddy_vector_scatter(struct eddy_value *vector, const uint32_t *positions, const char *cells, size_t stride,
                         size_t count)
{
    EDDY_WITH_CELL_SIZE(eddy_type_size(vector->type),
                        scatter_cells(vector->cells, positions, cells, stride, SIZE, count))
}

struct eddy_value *eddy_vector_window(struct eddy_value *vector, size_t first, size_t count)
{
    if (count < FEWEST_SHARED)
        return eddy_vector_slice(vector, first, count);
    struct storage *window = eddy_storage_new(EDDY_VECTOR, vector->type, 0, 0);
    window->value.cells = (char *)vector->cells + first * eddy_type_size(vector->type);
    window->value.count = count;
    window->base = eddy_ref(vector);
    return &window->value;
}

/* Bytes are shared only with a vector that has them all, and is not much longer: so no chain of them grows. */
void eddy_vector_share_spans(struct eddy_value *vector, struct eddy_value *source)
{
    if (!eddy_type_is_span(vector->type))
        return;
    struct storage *holder = (struct storage *)source;
    while (holder->base && holder->spans.used == 0)
        holder = (struct storage *)holder->base;
    if (!holder->base && vector->count >= MAX(FEWEST_SHARED, holder->value.count / 4))
        ((struct storage *)vector)->base = eddy_ref(&holder->value);
    else
        eddy_vector_own_spans(vector, 0, vector->count);
}

struct move {
    char *to;
    const struct eddy_value *from;
    const uint32_t *positions;
};

EDDY_INLINE void gather_cells(char *to, const struct eddy_value *vector, const uint32_t *positions, size_t count,
                              const void *null, size_t size)
{
    const char *from = vector->cells;
    size_t available = vector->count;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size, __builtin_expect(positions[i] < available, 1) ? from + positions[i] * size : null, size);
}

void eddy_gather_cells(void *to, const struct eddy_value *vector, const uint32_t *positions, size_t count)
{
    eddy_cell null;
    eddy_cell_store(vector->type, &null, eddy_cell_null(vector->type));
    EDDY_WITH_CELL_SIZE(eddy_type_size(vector->type), gather_cells(to, vector, positions, count, &null, SIZE))
}

static int gather_task(void *context, const struct eddy_task *task)
{
    const struct move *move = context;
    eddy_gather_cells(move->to + task->first * eddy_type_size(move->from->type), move->from,
                      move->positions + task->first, task->end - task->first);
    return 0;
}

/* Its spans still point into `vector`. */
static struct eddy_value *gather(const struct eddy_value *vector, const uint32_t *positions, size_t count)
{
    struct eddy_value *result = eddy_vector_blank(vector->type, count);
    eddy_spread(eddy_threads_for(count), count, EDDY_TASK_ROWS, gather_task,
                &(struct move){result->cells, vector, positions}, NULL);
    return result;
}

struct eddy_value *eddy_vector_select(struct eddy_value *vector, const uint32_t *positions, size_t count)
{
    struct eddy_value *result = gather(vector, positions, count);
    eddy_vector_share_spans(result, vector);
    return result;
}

struct eddy_value *eddy_vector_gather(const struct eddy_value *vector, const uint32_t *positions, size_t count)
{
    if (vector->form == EDDY_TUPLE) {
        struct eddy_value *tuple = eddy_tuple_new(count);
        for (size_t i = 0; i < count; i++)
            tuple->items[i] = positions[i] < vector->count ? eddy_ref(vector->items[positions[i]]) : eddy_void_new();
        return tuple;
    }
    if (eddy_type_is_span(vector->type) && count > 2 * vector->count) { /* bytes that repeat are copied once */
        EDDY_HELD struct eddy_value *copy = eddy_vector_slice(vector, 0, vector->count);
        return eddy_vector_select(copy, positions, count);
    }
    struct eddy_value *result = gather(vector, positions, count);
    eddy_vector_own_spans(result, 0, count);
    return result;
}

size_t eddy_run_at(const uint32_t *starts, size_t count, size_t row)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (starts[middle] < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

EDDY_INLINE void expand_cells(const struct move *move, size_t first, size_t end, size_t size)
{
    enum { BURST = 4 };
    const uint32_t *starts = move->positions;
    char *to = move->to, cell[16];
    for (size_t row = first, run = eddy_run_at(starts, move->from->count, first + 1) - 1; row < end; run++) {
        size_t stop = MIN(starts[run + 1], end);
        memcpy(cell, (const char *)move->from->cells + run * size, size);
        /* Writing on into the next run spares short ones a loop whose length is hard to guess. */
        for (; row < stop && row + BURST <= end; row += BURST)
            for (size_t i = 0; i < BURST; i++)
                memcpy(to + (row + i) * size, cell, size);
        for (; row < stop; row++)
            memcpy(to + row * size, cell, size);
        row = stop;
    }
}

static int expand_task(void *context, const struct eddy_task *task)
{
    const struct move *move = context;
    EDDY_WITH_CELL_SIZE(eddy_type_size(move->from->type), expand_cells(move, task->first, task->end, SIZE))
    return 0;
}

struct eddy_value *eddy_vector_expand(struct eddy_value *vector, const uint32_t *starts)
{
    struct eddy_value *result = eddy_vector_blank(vector->type, starts[vector->count]);
    eddy_spread(eddy_threads_for(result->count), result->count, EDDY_TASK_ROWS, expand_task,
                &(struct move){result->cells, vector, starts}, NULL);
    eddy_vector_share_spans(result, vector);
    return result;
}

typedef uint32_t four_positions __attribute__((vector_size(16), aligned(4)));
typedef int8_t sixteen_flags __attribute__((vector_size(16), aligned(1)));
typedef uint64_t two_words __attribute__((vector_size(16)));

struct eddy_value *eddy_first_integers(size_t count)
{
    struct eddy_value *integers = eddy_vector_blank(EDDY_INT, count);
    uint32_t *cells = integers->cells, at = 0;
    for (; at + 4 <= count; at += 4)
        *(four_positions *)(cells + at) = (four_positions){0, 1, 2, 3} + at;
    for (; at < count; at++)
        cells[at] = at;
    return integers;
}

struct search {
    const int8_t *flags;
    bool wanted;
    uint32_t *starts; /* of each task's positions */
    uint32_t *positions;
};

/* All ones in the byte of each flag that is sought. */
EDDY_INLINE two_words sought_among(const int8_t *flags, bool wanted)
{
    return (two_words)(*(const sixteen_flags *)flags > 0) ^ (wanted ? 0 : UINT64_MAX);
}

#define EACH_BYTE UINT64_C(0x0101010101010101)

static int count_task(void *context, const struct eddy_task *task)
{
    const struct search search = *(struct search *)context;
    size_t row = task->first, count = 0;
    for (; row + 64 <= task->end; row += 64) {
        two_words sums = {0};
        for (size_t at = 0; at < 64; at += 16)
            sums += sought_among(search.flags + row + at, search.wanted) & EACH_BYTE;
        count += (sums[0] + sums[1]) * EACH_BYTE >> 56;
    }
    for (; row < task->end; row++)
        count += (search.flags[row] > 0) == search.wanted;
    search.starts[task->number + 1] = (uint32_t)count;
    return 0;
}

static int list_task(void *context, const struct eddy_task *task)
{
    static const four_positions set_bits[16] = {{0},    {0},       {1},       {0, 1},      {2},    {0, 2},
                                                {1, 2}, {0, 1, 2}, {3},       {0, 3},      {1, 3}, {0, 1, 3},
                                                {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3}};
    static const uint8_t set_count[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
    const struct search search = *(struct search *)context;
    uint32_t *next = search.positions + search.starts[task->number];
    const uint32_t *end = search.positions + search.starts[task->number + 1];
    uint32_t row = (uint32_t)task->first;
    while (next < end && row + 16 <= task->end) {
        two_words bits = sought_among(search.flags + row, search.wanted) & UINT64_C(0x8040201008040201);
        unsigned mask = (unsigned)(bits[0] * EACH_BYTE >> 56 | bits[1] * EACH_BYTE >> 56 << 8);
        if (mask && end - next >= 16) { /* with room for what is written beyond the last */
#pragma GCC unroll 4
            for (unsigned at = 0; at < 16; at += 4) {
                *(four_positions *)next = set_bits[mask >> at & 15] + (row + at);
                next += set_count[mask >> at & 15];
            }
        } else {
            for (; mask; mask &= mask - 1)
                *next++ = row + (uint32_t)__builtin_ctz(mask);
        }
        row += 16;
    }
    for (; next < end; row++) {
        *next = row;
        next += (search.flags[row] > 0) == search.wanted;
    }
    return 0;
}

struct eddy_value *eddy_positions_where(const int8_t *flags, size_t count, bool wanted)
{
    size_t grain = MAX(EDDY_TASK_ROWS, eddy_grain_for(count, 256)), tasks = howmany(count, grain);
    uint32_t starts[tasks + 1];
    struct search search = {flags, wanted, starts, NULL};
    eddy_spread(eddy_threads_for(count / 16), count, grain, count_task, &search, NULL);
    starts[0] = 0;
    for (size_t i = 0; i < tasks; i++)
        starts[i + 1] += starts[i];
    struct eddy_value *positions = eddy_vector_blank(EDDY_INT, starts[tasks]);
    search.positions = positions->cells;
    eddy_spread(eddy_threads_for(count / 4), count, grain, list_task, &search, NULL);
    return positions;
}
