#include "script/eval/sort_key.h"

#include "base/symbols.h"
#include "script/eval/storage.h"

#include <endian.h>
#include <stdlib.h>
#include <sys/param.h>

/* A word of text is 7 bytes, and then how many were left, up to 8. Text that ties for long is compared instead. */
enum { TEXT_BYTES = 7, DEEPEST_TEXT = 32 };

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

static bool is_text(const struct eddy_sort_key *key)
{
    eddy_type type = key->vector->type;
    return type == EDDY_SYMBOL ? !key->ranks : eddy_type_is_span(type) && !eddy_type_is_array(type);
}

bool eddy_key_goes_on(const struct eddy_sort_key *key, size_t depth, uint64_t word)
{
    if (is_text(key))
        return depth < DEEPEST_TEXT && (uint8_t)(word ^ key->flip) > TEXT_BYTES;
    return depth == 0 && !eddy_type_is_array(key->vector->type) && eddy_type_size(key->vector->type) > 8;
}

bool eddy_key_is_compared(const struct eddy_sort_key *key, size_t depth)
{
    return depth == DEEPEST_TEXT || eddy_type_is_array(key->vector->type);
}

static int compare_entries(const void *left, const void *right, void *context)
{
    const struct eddy_sort_key *key = context;
    const struct eddy_sort_entry *a = left, *b = right;
    int order = eddy_cell_compare(key->vector->type, eddy_value_cell(key->vector, a->position),
                                  eddy_value_cell(key->vector, b->position));
    return order ? key->flip ? -order : order : ORDER(a->word, b->word);
}

static void load_by_comparing(const struct eddy_sort_key *key, struct eddy_sort_entry *entries, size_t count)
{
    for (size_t i = 0; i < count; i++)
        entries[i].word = i;
    qsort_r(entries, count, sizeof *entries, compare_entries, (void *)key);
    for (size_t i = 0; i < count; i++) {
        entries[i].word = i > 0 ? entries[i - 1].word : 0;
        entries[i].word += i > 0 && compare_entries(&entries[i - 1], &entries[i], (void *)key) != 0;
    }
}

EDDY_INLINE uint64_t text_word(uint64_t bytes, size_t left)
{
    return (bytes & ~UINT64_C(0xff)) | MIN(left, TEXT_BYTES + 1);
}

static void load_symbols(const struct eddy_sort_key *key, size_t skipped, struct eddy_sort_entry *entries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        eddy_span text = eddy_value_text(key->vector, entries[i].position);
        uint64_t bytes = 0;
        memcpy(&bytes, (const char *)text.data + skipped, MIN(text.length - skipped, TEXT_BYTES));
        entries[i].word = text_word(be64toh(bytes), text.length - skipped) ^ key->flip;
    }
}

static void load_strings(const struct eddy_sort_key *key, size_t skipped, struct eddy_sort_entry *entries, size_t count)
{
    const eddy_span *cells = key->vector->cells;
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(&cells[entries[MIN(i + 24, count - 1)].position]);
        __builtin_prefetch((const char *)cells[entries[MIN(i + 12, count - 1)].position].data + skipped);
        eddy_span text = cells[entries[i].position];
        size_t from = MIN(skipped, eddy_padded_size(text.length) - 8);
        uint64_t bytes = 0;
        if (text.length > 0)
            memcpy(&bytes, (const char *)text.data + from, sizeof bytes);
        entries[i].word = text_word(be64toh(bytes) << 8 * (skipped - from), text.length - skipped) ^ key->flip;
    }
}

EDDY_INLINE uint64_t float_word(double x)
{
    uint64_t bits = (uint64_t)(eddy_cell){.f = x + 0.0}.i; /* -0 is 0 */
    return __builtin_isfinite(x) ? bits ^ ((uint64_t)((int64_t)bits >> 63) | SIGN_BIT) : 0;
}

void eddy_key_load(const struct eddy_sort_key *key, size_t depth, struct eddy_sort_entry *entries, size_t count)
{
    const struct eddy_value *vector = key->vector;
    const void *cells = vector->cells;
    const uint32_t *ranks = key->ranks;
    uint64_t flip = key->flip;
    size_t size = eddy_type_size(vector->type);
#define LOAD(type, expression) \
    for (size_t i = 0; i < count; i++) { \
        type cell = ((const type *)cells)[entries[i].position]; \
        entries[i].word = (uint64_t)(expression) ^ flip; \
    }
    if (eddy_key_is_compared(key, depth))
        load_by_comparing(key, entries, count);
    else if (is_text(key))
        (vector->type == EDDY_SYMBOL ? load_symbols : load_strings)(key, depth * TEXT_BYTES, entries, count);
    else if (ranks)
        LOAD(eddy_symbol, ranks[cell])
    else if (vector->type == EDDY_DOUBLE)
        LOAD(double, float_word(cell))
    else if (vector->type == EDDY_FLOAT)
        LOAD(float, float_word(cell))
    else if (size == 16)
        LOAD(eddy_int128, depth == 0 ? (uint64_t)(cell >> 64) ^ SIGN_BIT : (uint64_t)cell)
    else if (size == 8)
        LOAD(uint64_t, cell ^ SIGN_BIT)
    else if (size == 4)
        LOAD(uint32_t, cell ^ SIGN_BIT >> 32)
    else if (size == 2)
        LOAD(uint16_t, cell ^ SIGN_BIT >> 48)
    else
        LOAD(uint8_t, cell ^ SIGN_BIT >> 56)
}
