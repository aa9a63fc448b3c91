#include "script/sql/grouper.h"

#include "script/eval/parallel.h"

#include <stdlib.h>
#include <sys/param.h>

/* One key that is a symbol or a small integer is looked up by its low bits, once the rows repay clearing the array. */
enum { RECENT_KEYS = 1 << 15, RECENT_FROM_ROWS = 4096, RECENT_BLOCK = 128 };

struct eddy_recent_key {
    int32_t key;
    uint32_t number_after; /* 0 in a free place */
};

EDDY_INLINE int64_t integer_at(const void *cells, size_t size, size_t row)
{
    return size == 4 ? ((const int32_t *)cells)[row] : ((const int64_t *)cells)[row];
}

EDDY_INLINE void number_integers(struct eddy_grouper *grouper, const struct eddy_keys *keys, size_t size, size_t row,
                                 size_t end, uint32_t *ids)
{
    const void *cells = keys->given[0]->cells;
    struct eddy_recent_key *recent = grouper->recent;
    while (row < end) {
        for (; row < end; row++) {
            int64_t key = integer_at(cells, size, row);
            struct eddy_recent_key known = recent[key & (RECENT_KEYS - 1)];
            if (known.key != key || !known.number_after)
                break;
            ids[row] = known.number_after - 1;
        }
        size_t stop = MIN(end, row + RECENT_BLOCK);
        eddy_index_number(&grouper->index, keys, row, stop - row, ids + row);
        for (; row < stop; row++) {
            int64_t key = integer_at(cells, size, row);
            if (key == (int32_t)key)
                recent[key & (RECENT_KEYS - 1)] = (struct eddy_recent_key){(int32_t)key, ids[row] + 1};
        }
    }
}

static void number_alone(struct eddy_grouper *grouper, struct eddy_value *const *given, size_t key_count, size_t first,
                         size_t end, uint32_t *ids)
{
    if (!grouper->keys) {
        grouper->keys = eddy_tuple_new(key_count);
        for (size_t k = 0; k < key_count; k++)
            grouper->keys->items[k] = eddy_vector_new(given[k]->type, 0);
    }
    struct eddy_keys keys = {grouper->keys->items, given, key_count};
    size_t size =
        key_count == 1 && eddy_type_lane(given[0]->type) == EDDY_LANE_INT ? eddy_type_size(given[0]->type) : 0;
    if (size >= 4 && end - first >= RECENT_FROM_ROWS && !grouper->recent)
        grouper->recent = eddy_alloc(RECENT_KEYS, sizeof *grouper->recent);
    if (!grouper->recent || grouper->count > RECENT_KEYS)
        eddy_index_number(&grouper->index, &keys, first, end - first, ids + first);
    else if (size == 4)
        number_integers(grouper, &keys, 4, first, end, ids);
    else
        number_integers(grouper, &keys, 8, first, end, ids);
    grouper->count = keys.columns[0]->count;
}

/* Each thread numbers a share of the rows on its own. The shares' keys then pass through the first grouper in turn,
 * which gives them the numbers that one thread would have. */
struct shares {
    struct eddy_value *const *keys;
    size_t key_count, first, grain;
    uint32_t *ids;
    struct share {
        _Alignas(128) struct eddy_grouper grouper;
        uint32_t *numbers;
    } each[EDDY_MOST_THREADS];
};

static int number_share(void *context, const struct eddy_task *task)
{
    struct shares *shares = context;
    number_alone(&shares->each[task->number].grouper, shares->keys, shares->key_count, shares->first + task->first,
                 shares->first + task->end, shares->ids);
    return 0;
}

static int renumber(void *context, const struct eddy_task *task)
{
    const struct shares *shares = context;
    uint32_t *ids = shares->ids + shares->first + shares->grain;
    const uint32_t *numbers = shares->each[1 + task->first / shares->grain].numbers;
    for (size_t row = task->first, end = task->end; row < end; row++)
        ids[row] = numbers[ids[row]];
    return 0;
}

static __attribute__((noinline)) void number_together(struct eddy_grouper *grouper, struct eddy_value *const *keys,
                                                      size_t key_count, size_t first, size_t rows, uint32_t *ids,
                                                      size_t threads)
{
    size_t grain = roundup(eddy_grain_for(rows, threads), EDDY_TASK_ROWS);
    struct shares shares = {keys, key_count, first, grain, ids, {{*grouper, NULL}}};
    eddy_spread(threads, rows, grain, number_share, &shares, NULL);
    *grouper = shares.each[0].grouper;
    for (size_t i = 1; i * grain < rows; i++) {
        struct share *share = &shares.each[i];
        share->numbers = eddy_realloc(NULL, share->grouper.count, sizeof *share->numbers);
        number_alone(grouper, share->grouper.keys->items, key_count, 0, share->grouper.count, share->numbers);
        eddy_grouper_free(&share->grouper);
    }
    eddy_spread(threads, rows - grain, EDDY_TASK_ROWS, renumber, &shares, NULL);
    for (size_t i = 1; i < threads; i++)
        free(shares.each[i].numbers);
}

size_t eddy_grouper_fewest_threads(const struct eddy_grouper *grouper)
{
    /* Renumbering costs about half as much as a lookup among recent keys. */
    return grouper->recent && grouper->count <= RECENT_KEYS ? 4 : 2;
}

void eddy_grouper_number(struct eddy_grouper *grouper, struct eddy_value *const *keys, size_t key_count, size_t first,
                         size_t end, uint32_t *ids)
{
    size_t threads = eddy_threads_for(end - first);
    if (threads >= eddy_grouper_fewest_threads(grouper))
        number_together(grouper, keys, key_count, first, end - first, ids, threads);
    else
        number_alone(grouper, keys, key_count, first, end, ids);
}

void eddy_grouper_free(struct eddy_grouper *grouper)
{
    eddy_unref(grouper->keys);
    eddy_index_free(&grouper->index);
    free(grouper->recent);
}
