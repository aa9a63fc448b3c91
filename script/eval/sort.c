/* Each key becomes unsigned numbers of the same order, which are sorted by radix, the last key first. */
#include "base/symbols.h"
#include "script/eval/index.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_DIGIT_BITS = 12, INSERTION_COUNT = 24 };

#define SIGN_BIT (UINT64_C(1) << 63)
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_text(eddy_span a, eddy_span b)
{
    size_t common = MIN(a.length, b.length);
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? ORDER(order, 0) : ORDER(a.length, b.length);
}

int eddy_cell_compare(eddy_type type, eddy_cell a, eddy_cell b)
{
    if (type == EDDY_SYMBOL && a.i != b.i)
        return compare_text(eddy_symbol_span((eddy_symbol)a.i), eddy_symbol_span((eddy_symbol)b.i));
    switch (eddy_type_lane(type)) {
    case EDDY_LANE_INT:
        return ORDER(a.i, b.i);
    case EDDY_LANE_FLOAT:
        return a.f == a.f && b.f == b.f ? ORDER(a.f, b.f) : (a.f == a.f) - (b.f == b.f);
    case EDDY_LANE_DECIMAL:
        return ORDER(a.d, b.d);
    default:
        break;
    }
    if (!eddy_type_is_array(type))
        return compare_text(a.s, b.s);
    for (size_t i = 0; i < MIN(a.s.length, b.s.length); i++) {
        int order = eddy_cell_compare(eddy_type_element(type), eddy_element_load(type, a.s, i),
                                      eddy_element_load(type, b.s, i));
        if (order != 0)
            return order;
    }
    return ORDER(a.s.length, b.s.length);
}

struct __attribute__((packed, aligned(4))) entry {
    uint64_t key;
    uint32_t position;
};

static void sort_by_insertion(struct entry *entries, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct entry moving = entries[i];
        size_t at = i;
        for (; at > 0 && entries[at - 1].key > moving.key; at--)
            entries[at] = entries[at - 1];
        entries[at] = moving;
    }
}

/* Splits by the top digit of the keys' range, then sorts each part, which soon fits in the cache. The result is left in
 * `spare` if `to_spare`, so that no level copies back. */
static void sort_entries(struct entry *entries, struct entry *spare, size_t count, bool to_spare)
{
    uint64_t low = UINT64_MAX, high = 0;
    bool ordered = true;
    if (count <= INSERTION_COUNT)
        sort_by_insertion(entries, count);
    for (size_t i = 0; count > INSERTION_COUNT && i < count; i++) {
        ordered &= entries[i].key >= high;
        low = MIN(low, entries[i].key);
        high = MAX(high, entries[i].key);
    }
    if (ordered) {
        if (to_spare)
            memcpy(spare, entries, count * sizeof *entries);
        return;
    }
    int digit_bits = MIN(MAX_DIGIT_BITS, 62 - __builtin_clzll(count));
    int shift = MAX(64 - __builtin_clzll(high - low) - digit_bits, 0);
    size_t digits = (size_t)((high - low) >> shift) + 1;
    uint32_t ends[digits];
    memset(ends, 0, sizeof ends);
    for (size_t i = 0; i < count; i++)
        ends[(entries[i].key - low) >> shift]++;
    for (uint32_t digit = 0, start = 0; digit < digits; digit++) {
        uint32_t size = ends[digit];
        ends[digit] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++)
        spare[ends[(entries[i].key - low) >> shift]++] = entries[i];
    for (uint32_t digit = 0, start = 0; digit < digits; start = ends[digit++])
        if (ends[digit] > start)
            sort_entries(spare + start, entries + start, ends[digit] - start, !to_spare);
}

static int compare_positions(const void *a, const void *b, void *context)
{
    const struct eddy_value *vector = context;
    return eddy_cell_compare(vector->type, eddy_value_cell(vector, *(const uint32_t *)a),
                             eddy_value_cell(vector, *(const uint32_t *)b));
}

static int compare_symbols(const void *a, const void *b)
{
    return compare_text(eddy_symbol_span(*(const eddy_symbol *)a), eddy_symbol_span(*(const eddy_symbol *)b));
}

/* Ranks symbols in an array indexed by id. False if that would be much longer than the keys. */
static bool load_symbol_ranks(struct entry *entries, size_t count, const eddy_symbol *ids)
{
    size_t highest = 0, distinct_count = 0;
    for (size_t i = 0; i < count; i++) {
        entries[i].key = ids[entries[i].position];
        highest = MAX(highest, entries[i].key);
    }
    if (highest > 8 * count)
        return false;
    uint32_t *ranks = eddy_alloc(2 * (highest + 1), sizeof *ranks), *distinct = ranks + highest + 1;
    for (size_t i = 0; i < count; i++)
        ranks[entries[i].key] = 1;
    for (eddy_symbol id = 0; id <= highest; id++)
        if (ranks[id])
            distinct[distinct_count++] = id;
    qsort(distinct, distinct_count, sizeof *distinct, compare_symbols);
    for (uint32_t rank = 0; rank < distinct_count; rank++)
        ranks[distinct[rank]] = rank;
    for (size_t i = 0; i < count; i++)
        entries[i].key = ranks[entries[i].key];
    free(ranks);
    return true;
}

/* For keys that do not fit a word: the distinct ones are compared, and each key becomes its rank. */
static void load_ranks(struct entry *entries, size_t count, struct eddy_value *vector)
{
    bool few = count < vector->count / 2;
    uint32_t *distinct = eddy_realloc(NULL, few ? count : vector->count, sizeof *distinct);
    for (size_t i = 0; few && i < count; i++)
        distinct[i] = entries[i].position;
    EDDY_HELD struct eddy_value *keys = few ? eddy_vector_gather(vector, distinct, count) : eddy_ref(vector);
    uint32_t *firsts = eddy_first_positions(keys);
    size_t distinct_count = 0;
    for (uint32_t i = 0; i < keys->count; i++)
        if (firsts[i] == i)
            distinct[distinct_count++] = i;
    qsort_r(distinct, distinct_count, sizeof *distinct, compare_positions, keys);
    uint32_t *ranks = eddy_realloc(NULL, keys->count, sizeof *ranks);
    for (uint32_t rank = 0; rank < distinct_count; rank++)
        ranks[distinct[rank]] = rank;
    for (size_t i = 0; i < count; i++)
        entries[i].key = ranks[firsts[few ? i : entries[i].position]];
    free(ranks);
    free(firsts);
    free(distinct);
}

EDDY_INLINE void load_numbers(struct entry *entries, size_t count, eddy_type type, const char *cells)
{
    for (size_t i = 0; i < count; i++) {
        eddy_cell cell = eddy_cell_load(type, cells + entries[i].position * eddy_type_size(type));
        uint64_t bits = (uint64_t)cell.i;
        if (eddy_type_lane(type) == EDDY_LANE_FLOAT) {
            bits = (uint64_t)(eddy_cell){.f = cell.f + 0.0}.i;
            entries[i].key = cell.f != cell.f ? 0 : bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
        } else {
            entries[i].key = bits ^ SIGN_BIT;
        }
    }
}

static void load_keys(struct entry *entries, size_t count, struct eddy_value *vector)
{
    size_t size = eddy_type_size(vector->type);
    if (vector->type == EDDY_SYMBOL && load_symbol_ranks(entries, count, vector->cells))
        return;
    if (vector->type == EDDY_SYMBOL || size > 8)
        load_ranks(entries, count, vector);
    else if (vector->type == EDDY_DOUBLE)
        load_numbers(entries, count, EDDY_DOUBLE, vector->cells);
    else if (vector->type == EDDY_FLOAT)
        load_numbers(entries, count, EDDY_FLOAT, vector->cells);
    else if (size == 8)
        load_numbers(entries, count, EDDY_LONG, vector->cells);
    else if (size == 4)
        load_numbers(entries, count, EDDY_INT, vector->cells);
    else
        load_numbers(entries, count, vector->type, vector->cells);
}

void eddy_sort_positions(uint32_t *positions, size_t count, struct eddy_value *const *keys, const bool *descending,
                         size_t key_count)
{
    if (count < 2)
        return;
    /* A vector, for its huge pages: two entries take three LONGs. */
    EDDY_HELD struct eddy_value *room = eddy_vector_new(EDDY_LONG, 3 * count);
    struct entry *entries = room->cells;
    for (size_t i = 0; i < count; i++)
        entries[i].position = positions[i];
    for (size_t k = key_count; k-- > 0;) {
        load_keys(entries, count, keys[k]);
        for (size_t i = 0; descending && descending[k] && i < count; i++)
            entries[i].key = ~entries[i].key;
        sort_entries(entries, entries + count, count, false);
    }
    for (size_t i = 0; i < count; i++)
        positions[i] = entries[i].position;
}
