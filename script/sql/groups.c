#include "script/sql/groups.h"

#include "script/eval/cells.h"
#include "script/eval/parallel.h"
#include "script/eval/sort.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Where most of the first rows have keys of their own, a table of keys would not fit in the cache, and sorting it would
 * cost as much as sorting the rows. */
enum { MANY_IN_TRIAL = EDDY_TRIAL_ROWS / 5 * 4 };

static struct eddy_value *select_keys(struct eddy_value *const *keys, size_t key_count, const struct eddy_value *rows)
{
    struct eddy_value *selected = eddy_tuple_new(key_count);
    for (size_t k = 0; k < key_count; k++)
        selected->items[k] = eddy_vector_select(keys[k], rows->cells, rows->count);
    return selected;
}

void eddy_groups_sort(struct eddy_groups *groups, const struct eddy_grouper *grouper)
{
    const struct eddy_value *keys = grouper->keys;
    groups->count = grouper->count;
    groups->numbers = eddy_first_integers(groups->count);
    eddy_sort_positions(groups->numbers->cells, groups->count, keys->items, NULL, keys->count);
    groups->keys = select_keys(keys->items, keys->count, groups->numbers);
}

static void group_by_sorting(struct eddy_groups *groups, struct eddy_value *const *keys, size_t key_count, size_t rows)
{
    EDDY_HELD struct eddy_value *flags = eddy_vector_new(EDDY_BOOL, rows);
    groups->order = eddy_first_integers(rows);
    eddy_sort_rows(groups->order->cells, rows,
                   &(struct eddy_sort){keys, .key_count = key_count, .starts = memset(flags->cells, 0, rows)});
    EDDY_HELD struct eddy_value *starts = eddy_positions_where(flags->cells, rows, true);
    EDDY_HELD struct eddy_value *firsts = eddy_vector_gather(groups->order, starts->cells, starts->count);
    groups->count = starts->count;
    groups->keys = select_keys(keys, key_count, firsts);
    groups->starts = eddy_realloc(NULL, groups->count + 1, sizeof *groups->starts);
    memcpy(groups->starts, starts->cells, groups->count * sizeof *groups->starts);
    groups->starts[groups->count] = (uint32_t)rows;
}

bool eddy_groups_are_many(struct eddy_value *const *keys, size_t key_count)
{
    struct eddy_grouper grouper = {0};
    EDDY_HELD struct eddy_value *ids = eddy_vector_new(EDDY_INT, EDDY_TRIAL_ROWS);
    eddy_grouper_number(&grouper, keys, key_count, 0, EDDY_TRIAL_ROWS, ids->cells);
    eddy_grouper_free(&grouper);
    return grouper.count > MANY_IN_TRIAL;
}

void eddy_groups_find(struct eddy_groups *groups, struct eddy_value *const *keys, size_t key_count, size_t rows)
{
    struct eddy_grouper grouper = {0};
    EDDY_HELD struct eddy_value *ids = eddy_vector_new(EDDY_INT, rows);
    size_t tried = MIN(rows, EDDY_TRIAL_ROWS);
    eddy_grouper_number(&grouper, keys, key_count, 0, tried, ids->cells);
    if (grouper.count > MANY_IN_TRIAL && rows > 2 * tried) {
        group_by_sorting(groups, keys, key_count, rows);
    } else {
        eddy_grouper_number(&grouper, keys, key_count, tried, rows, ids->cells);
        eddy_groups_sort(groups, &grouper);
        groups->ids = eddy_ref(ids);
    }
    eddy_grouper_free(&grouper);
}

static int count_share(void *context, const struct eddy_task *task)
{
    const struct eddy_groups *groups = context;
    const uint32_t *ids = groups->ids->cells;
    uint32_t *sizes = groups->cursors + task->number * groups->count;
    for (size_t row = task->first, end = task->end; row < end; row++)
        sizes[ids[row]]++;
    return 0;
}

void eddy_groups_measure(struct eddy_groups *groups)
{
    if (groups->starts)
        return;
    size_t rows = groups->ids->count, count = groups->count;
    size_t shares = MAX(1, MIN(eddy_threads_for(rows), rows / (4 * count + 1)));
    groups->share_rows = eddy_grain_for(rows, shares);
    groups->cursors = eddy_alloc(shares * count, sizeof *groups->cursors);
    if (count == 1)
        groups->cursors[0] = (uint32_t)rows;
    else
        eddy_spread(shares, rows, groups->share_rows, count_share, groups, NULL);
    groups->starts = eddy_alloc(count + 1, sizeof *groups->starts);
    for (uint32_t i = 0, start = 0; i < count; groups->starts[++i] = start) {
        for (size_t share = 0; share < shares; share++) {
            uint32_t *cursor = &groups->cursors[share * count + ((uint32_t *)groups->numbers->cells)[i]],
                     size = *cursor;
            *cursor = start;
            start += size;
        }
    }
}

void eddy_groups_of(struct eddy_groups *groups, struct eddy_value *const *keys, size_t key_count, size_t rows)
{
    eddy_groups_find(groups, keys, key_count, rows);
    eddy_groups_measure(groups);
}

struct scattering {
    const struct eddy_groups *groups;
    const struct eddy_value *column;
    char *to;
};

EDDY_INLINE void scatter(const struct scattering *job, const struct eddy_task *task, uint32_t *cursors, size_t size)
{
    const uint32_t *ids = job->groups->ids->cells;
    const char *from = job->column->cells;
    char *to = job->to;
    for (size_t row = task->first, end = task->end; row < end; row++) {
        char *place = to + cursors[ids[row]]++ * size;
        __builtin_prefetch(place + 64, 1); /* the group's next line, long before its rows come */
        memcpy(place, from + row * size, size);
    }
}

static int scatter_share(void *context, const struct eddy_task *task)
{
    const struct scattering *job = context;
    size_t count = job->groups->count;
    uint32_t *cursors = eddy_realloc(NULL, count, sizeof *cursors);
    memcpy(cursors, job->groups->cursors + task->number * count, count * sizeof *cursors);
    EDDY_WITH_CELL_SIZE(eddy_type_size(job->column->type), scatter(job, task, cursors, SIZE))
    free(cursors);
    return 0;
}

struct eddy_value *eddy_groups_arrange(const struct eddy_groups *groups, struct eddy_value *column)
{
    if (groups->count <= 1)
        return eddy_ref(column);
    if (groups->order)
        return eddy_vector_select(column, groups->order->cells, column->count);
    struct eddy_value *arranged = eddy_vector_blank(column->type, column->count);
    eddy_spread(howmany(column->count, groups->share_rows), column->count, groups->share_rows, scatter_share,
                &(struct scattering){groups, column, arranged->cells}, NULL);
    eddy_vector_share_spans(arranged, column);
    return arranged;
}

struct eddy_value *eddy_groups_order(const struct eddy_groups *groups)
{
    if (groups->order)
        return eddy_ref(groups->order);
    EDDY_HELD struct eddy_value *rows = eddy_first_integers(groups->ids->count);
    return eddy_groups_arrange(groups, rows);
}

struct eddy_value *eddy_groups_restore(const struct eddy_groups *groups, const struct eddy_value *arranged)
{
    EDDY_HELD struct eddy_value *order = eddy_groups_order(groups), *places = eddy_vector_new(EDDY_INT, order->count);
    const uint32_t *rows = order->cells;
    for (uint32_t place = 0; place < order->count; place++)
        ((uint32_t *)places->cells)[rows[place]] = place;
    return eddy_vector_gather(arranged, places->cells, places->count);
}

struct eddy_value *eddy_groups_ends(const struct eddy_groups *groups, int64_t limit)
{
    size_t most = (size_t)llabs(limit), total = 0;
    const uint32_t *starts = groups->starts;
    for (size_t i = 0; i < groups->count; i++)
        total += MIN(most, starts[i + 1] - starts[i]);
    EDDY_HELD struct eddy_value *order = eddy_groups_order(groups);
    struct eddy_value *kept = eddy_vector_new(EDDY_INT, total);
    uint32_t *next = kept->cells;
    for (size_t i = 0; i < groups->count; i++) {
        size_t taken = MIN(most, starts[i + 1] - starts[i]), first = limit < 0 ? starts[i + 1] - taken : starts[i];
        for (size_t k = 0; k < taken; k++)
            *next++ = ((const uint32_t *)order->cells)[first + k];
    }
    return kept;
}

void eddy_groups_free(struct eddy_groups *groups)
{
    eddy_unref(groups->keys);
    eddy_unref(groups->numbers);
    eddy_unref(groups->ids);
    eddy_unref(groups->order);
    free(groups->starts);
    free(groups->cursors);
}
