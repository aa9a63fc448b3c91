#include "script/sql/groups.h"

#include "script/plan/plan.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* Symbols and integers below this are looked up in an array, once the rows repay clearing it. */
enum { DIRECT_KEYS = 1 << 16, DIRECT_FROM_ROWS = 4096 };

struct slot {
    uint64_t word; /* the key, or the hash of one that is wider */
    uint32_t parent;
    uint32_t number; /* plus one; 0 in a free slot */
};

/* Numbers the pairs of a value of one key and a number that the level before gave. */
struct eddy_key_level {
    struct eddy_value *values; /* by number */
    struct eddy_buffer parents;
    struct slot *slots;
    unsigned bits;
    uint32_t *direct;          /* as a slot's number */
    struct eddy_buffer latest; /* of struct slot, by parent: a symbol's next row is mostly in the same bar */
};

static struct slot *first_slot(const struct eddy_key_level *level, uint64_t word, uint32_t parent)
{
    uint64_t mixed = (word ^ word >> 32) * 0x9e3779b97f4a7c15u + parent * 0xc2b2ae3d27d4eb4fu;
    return &level->slots[(mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9u >> (64 - level->bits)];
}

static struct slot *next_slot(const struct eddy_key_level *level, const struct slot *slot)
{
    return &level->slots[(size_t)(slot - level->slots + 1) & (((size_t)1 << level->bits) - 1)];
}

static void grow(struct eddy_key_level *level)
{
    struct slot *old = level->slots;
    size_t old_count = old ? (size_t)1 << level->bits : 0;
    level->bits = old ? level->bits + 1 : 5;
    level->slots = eddy_alloc((size_t)1 << level->bits, sizeof *old);
    for (size_t i = 0; i < old_count; i++) {
        if (!old[i].number)
            continue;
        struct slot *slot = first_slot(level, old[i].word, old[i].parent);
        while (slot->number)
            slot = next_slot(level, slot);
        *slot = old[i];
    }
    free(old);
}

static uint32_t add(struct eddy_key_level *level, struct slot *slot, uint64_t word, uint32_t parent, eddy_cell key)
{
    eddy_vector_push(level->values, key);
    eddy_buffer_append(&level->parents, &parent, sizeof parent);
    size_t count = level->values->count;
    *slot = (struct slot){word, parent, (uint32_t)count};
    if (count * 2 > (size_t)1 << level->bits)
        grow(level);
    return (uint32_t)count - 1;
}

EDDY_INLINE uint32_t number_of(struct eddy_key_level *level, eddy_type type, eddy_cell key, uint32_t parent)
{
    enum eddy_lane lane = eddy_type_lane(type);
    if (lane == EDDY_LANE_FLOAT)
        key.f += 0; /* -0 is 0 */
    uint64_t word = lane == EDDY_LANE_SPAN      ? XXH3_64bits(key.s.data, eddy_span_bytes(type, key.s))
                    : lane == EDDY_LANE_DECIMAL ? XXH3_64bits(&key.d, sizeof key.d)
                                                : (uint64_t)key.i;
    struct slot *slot = first_slot(level, word, parent);
    for (; slot->number; slot = next_slot(level, slot)) {
        if (slot->word == word && slot->parent == parent &&
            (lane == EDDY_LANE_INT || lane == EDDY_LANE_FLOAT ||
             eddy_cell_compare(type, key, eddy_value_cell(level->values, slot->number - 1)) == 0))
            return slot->number - 1;
    }
    return add(level, slot, word, parent, key);
}

/* Replaces each row's number from the level before, unless this is the first. */
EDDY_INLINE void number_rows(struct eddy_key_level *level, eddy_type type, const char *cells, size_t rows, bool first,
                             uint32_t *ids)
{
    for (size_t row = 0; row < rows; row++)
        ids[row] =
            number_of(level, type, eddy_cell_load(type, cells + row * eddy_type_size(type)), first ? 0 : ids[row]);
}

EDDY_INLINE void number_integers(struct eddy_key_level *level, size_t size, const char *cells, size_t rows,
                                 uint32_t *ids)
{
    struct slot *latest = (struct slot *)level->latest.data;
    for (size_t row = 0; row < rows; row++) {
        eddy_cell key = {.i = eddy_load_int(size, cells + row * size)};
        struct slot *slot = &latest[ids[row]];
        if (slot->word != (uint64_t)key.i || !slot->number)
            *slot = (struct slot){.word = (uint64_t)key.i, .number = number_of(level, EDDY_LONG, key, ids[row]) + 1};
        ids[row] = slot->number - 1;
    }
}

static void number_small_keys(struct eddy_key_level *level, const struct eddy_value *keys, size_t rows, uint32_t *ids)
{
    if (!level->direct)
        level->direct = eddy_alloc(DIRECT_KEYS, sizeof *level->direct);
    const uint32_t *cells = keys->cells;
    uint32_t *direct = level->direct;
    for (size_t row = 0; row < rows; row++) {
        uint32_t key = cells[row];
        if (key < DIRECT_KEYS && direct[key]) {
            ids[row] = direct[key] - 1;
            continue;
        }
        ids[row] = number_of(level, EDDY_LONG, eddy_value_cell(keys, row), 0);
        if (key < DIRECT_KEYS)
            direct[key] = ids[row] + 1;
    }
}

static void number_level(struct eddy_key_level *level, const struct eddy_value *keys, size_t rows, bool first,
                         uint32_t *ids)
{
    if (!level->values) {
        level->values = eddy_vector_new(keys->type, 0);
        grow(level);
    }
    size_t int_size = eddy_type_lane(keys->type) == EDDY_LANE_INT ? eddy_type_size(keys->type) : 0;
    if (!first && int_size > 0) {
        size_t added = level[-1].values->count * sizeof(struct slot) - level->latest.length;
        memset(eddy_buffer_extend(&level->latest, added), 0, added);
    }
    if (int_size == 4 && first && rows >= DIRECT_FROM_ROWS)
        number_small_keys(level, keys, rows, ids);
    else if (int_size == 8 && first)
        number_rows(level, EDDY_LONG, keys->cells, rows, true, ids);
    else if (int_size == 8)
        number_integers(level, 8, keys->cells, rows, ids);
    else if (int_size == 4 && !first)
        number_integers(level, 4, keys->cells, rows, ids);
    else
        number_rows(level, keys->type, keys->cells, rows, first, ids);
}

void eddy_grouper_number(struct eddy_grouper *grouper, struct eddy_value *const *keys, size_t key_count, size_t rows,
                         uint32_t *ids)
{
    if (!grouper->levels)
        grouper->levels = eddy_alloc(key_count, sizeof *grouper->levels);
    grouper->key_count = key_count;
    for (size_t k = 0; k < key_count; k++)
        number_level(&grouper->levels[k], keys[k], rows, k == 0, ids);
    grouper->count = grouper->levels[key_count - 1].values->count;
}

void eddy_grouper_free(struct eddy_grouper *grouper)
{
    for (size_t k = 0; k < grouper->key_count; k++) {
        struct eddy_key_level *level = &grouper->levels[k];
        eddy_unref(level->values);
        eddy_buffer_free(&level->parents);
        eddy_buffer_free(&level->latest);
        free(level->slots);
        free(level->direct);
    }
    free(grouper->levels);
}

void eddy_groups_sort(struct eddy_groups *groups, const struct eddy_grouper *grouper)
{
    size_t count = groups->count = grouper->count;
    uint32_t *numbers = groups->numbers = eddy_alloc(count, sizeof *numbers);
    struct eddy_value **keys = (groups->keys = eddy_tuple_new(grouper->key_count))->items;
    for (size_t i = 0; i < count; i++)
        numbers[i] = (uint32_t)i;
    for (size_t k = grouper->key_count; k-- > 0;) {
        const struct eddy_key_level *level = &grouper->levels[k];
        keys[k] = eddy_vector_gather(level->values, numbers, count);
        for (size_t i = 0; i < count; i++)
            numbers[i] = k > 0 ? ((const uint32_t *)level->parents.data)[numbers[i]] : (uint32_t)i;
    }
    eddy_sort_positions(numbers, count, keys, NULL, grouper->key_count);
    for (size_t k = 0; k < grouper->key_count; k++) {
        EDDY_HELD struct eddy_value *unsorted = keys[k];
        keys[k] = eddy_vector_gather(unsorted, numbers, count);
    }
}

void eddy_groups_of(struct eddy_groups *groups, struct eddy_value *const *keys, size_t key_count, size_t rows)
{
    struct eddy_grouper grouper = {0};
    uint32_t *ids = (groups->ids = eddy_vector_new(EDDY_INT, rows))->cells;
    eddy_grouper_number(&grouper, keys, key_count, rows, ids);
    eddy_groups_sort(groups, &grouper);
    eddy_grouper_free(&grouper);
    uint32_t *sizes = eddy_alloc(groups->count, sizeof *sizes);
    for (size_t row = 0; row < rows; row++)
        sizes[ids[row]]++;
    groups->starts = eddy_alloc(groups->count + 1, sizeof *groups->starts);
    for (size_t i = 0; i < groups->count; i++)
        groups->starts[i + 1] = groups->starts[i] + sizes[groups->numbers[i]];
    free(sizes);
}

/* `starts` by group number. */
static uint32_t *new_cursors(const struct eddy_groups *groups)
{
    uint32_t *cursors = eddy_alloc(groups->count, sizeof *cursors);
    for (size_t i = 0; i < groups->count; i++)
        cursors[groups->numbers[i]] = groups->starts[i];
    return cursors;
}

EDDY_INLINE void scatter(char *to, const char *from, size_t size, size_t rows, const uint32_t *ids, uint32_t *cursors)
{
    for (size_t row = 0; row < rows; row++) {
        char *place = to + cursors[ids[row]]++ * size;
        __builtin_prefetch(place + 64, 1); /* the group's next line, long before its rows come */
        memcpy(place, from + row * size, size);
    }
}

struct eddy_value *eddy_groups_arrange(const struct eddy_groups *groups, const struct eddy_value *column)
{
    struct eddy_value *arranged = eddy_vector_new(column->type, column->count);
    uint32_t *cursors = new_cursors(groups);
    size_t size = eddy_type_size(column->type);
    if (size == 8)
        scatter(arranged->cells, column->cells, 8, column->count, groups->ids->cells, cursors);
    else if (size == 4)
        scatter(arranged->cells, column->cells, 4, column->count, groups->ids->cells, cursors);
    else
        scatter(arranged->cells, column->cells, size, column->count, groups->ids->cells, cursors);
    if (eddy_type_is_span(column->type))
        eddy_vector_own_spans(arranged, 0, column->count);
    free(cursors);
    return arranged;
}

struct eddy_value *eddy_groups_restore(const struct eddy_groups *groups, const struct eddy_value *arranged)
{
    const uint32_t *ids = groups->ids->cells;
    uint32_t *cursors = new_cursors(groups), *places = eddy_alloc(arranged->count, sizeof *places);
    for (size_t row = 0; row < arranged->count; row++)
        places[row] = cursors[ids[row]]++;
    struct eddy_value *column = eddy_vector_gather(arranged, places, arranged->count);
    free(places);
    free(cursors);
    return column;
}

void eddy_groups_free(struct eddy_groups *groups)
{
    eddy_unref(groups->keys);
    free(groups->numbers);
    eddy_unref(groups->ids);
    free(groups->starts);
}

static struct eddy_value *join_each_part(struct eddy_value *results, const uint32_t *starts, struct eddy_error *err)
{
    size_t width = results->items[0]->count;
    EDDY_HELD struct eddy_value *joined = eddy_tuple_new(width);
    for (size_t k = 0; k < width; k++) {
        EDDY_HELD struct eddy_value *parts = eddy_tuple_new(results->count);
        for (size_t i = 0; i < results->count; i++) {
            struct eddy_value *result = results->items[i];
            /* Scalars of one family may have come as a vector. */
            if ((result->form != EDDY_TUPLE && result->form != EDDY_VECTOR) || result->count != width) {
                eddy_fail(err, EINVAL, "one group gives %zu results, and another %s", width,
                          eddy_describe(result).text);
                return NULL;
            }
            parts->items[i] = eddy_value_item(result, k);
        }
        joined->items[k] = eddy_join_results(parts, starts, err);
        if (!joined->items[k])
            return NULL;
    }
    return eddy_ref(joined);
}

static int common_type(const struct eddy_value *results, const uint32_t *starts, eddy_type *type, bool *cells,
                       struct eddy_error *err)
{
    for (size_t i = 0; i < results->count; i++) {
        const struct eddy_value *result = results->items[i];
        eddy_type before = *type;
        if (result->form != EDDY_SCALAR && result->form != EDDY_VECTOR)
            return eddy_fail(err, EINVAL, "a group gives %s, which no column holds", eddy_describe(result).text);
        if (!eddy_type_promote(before, result->type, type))
            return eddy_fail(err, EINVAL, "one group gives %s, and another %s", eddy_type_name(before).text,
                             eddy_type_name(result->type).text);
        if (starts && result->form == EDDY_VECTOR && result->count != starts[i + 1] - starts[i])
            return eddy_fail(err, EINVAL, "a group of %u rows gives %zu values", starts[i + 1] - starts[i],
                             result->count);
        *cells |= !starts && result->form == EDDY_VECTOR;
    }
    if (*type == EDDY_VOID)
        *type = EDDY_DOUBLE;
    if (*cells && (eddy_type_is_array(*type) || !eddy_type_is_column(EDDY_ARRAY(*type))))
        return eddy_fail(err, EINVAL, "a group gives a vector of %s, which no cell holds", eddy_type_name(*type).text);
    return 0;
}

struct eddy_value *eddy_join_results(struct eddy_value *results, const uint32_t *starts, struct eddy_error *err)
{
    if (results->count > 0 && results->items[0]->form == EDDY_TUPLE)
        return join_each_part(results, starts, err);
    eddy_type type = EDDY_VOID;
    bool cells = false;
    if (common_type(results, starts, &type, &cells, err) < 0)
        return NULL;
    size_t size = eddy_type_size(type);
    EDDY_HELD struct eddy_value *joined =
        eddy_vector_new(cells ? EDDY_ARRAY(type) : type, starts ? starts[results->count] : results->count);
    for (size_t i = 0; i < results->count; i++) {
        struct eddy_value *given = results->items[i];
        EDDY_HELD struct eddy_value *result = given->type == type ? eddy_ref(given) : eddy_value_cast(given, type, err);
        if (!result)
            return NULL;
        if (cells) {
            eddy_vector_set(joined, i, (eddy_cell){.s = {result->cells, result->count}});
        } else if (!starts) {
            eddy_vector_set(joined, i, eddy_value_cell(result, 0));
        } else if (result->form == EDDY_VECTOR && !eddy_type_is_span(type) && result->count > 0) {
            memcpy((char *)joined->cells + starts[i] * size, result->cells, result->count * size);
        } else {
            for (size_t row = starts[i]; row < starts[i + 1]; row++)
                eddy_vector_set(joined, row,
                                eddy_value_cell(result, result->form == EDDY_VECTOR ? row - starts[i] : 0));
        }
    }
    return eddy_ref(joined);
}
