/* between, in and hashBucket. */
#include "script/ops/stateless/membership.h"

#include "base/calendar.h"
#include "base/symbols.h"
#include "script/ops/ops.h"
#include "script/ops/stateless/rules.h"
#include "script/plan/graph.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

/* So few values are compared one by one. */
enum { FEW_VALUES = 4 };
enum { SPARSE_SLOTS = 8192, MOST_MOVES = 500 };
/* A table of bits is used if it is this small, or no larger than a hash table would be. */
enum { FEW_BITS = 32768, BITS_PER_VALUE = 160 };

/* A set is one block without pointers; a hash table begins with 2^n[1] slots. n[2] tells whether it has NULL. */
static const struct eddy_term *look_in_block(struct eddy_binding *binding, const struct eddy_term *x,
                                             const struct eddy_step *step, struct eddy_site site,
                                             struct eddy_buffer *block)
{
    eddy_type result = EDDY_BOOL;
    site.data = block->data;
    struct eddy_node_spec spec = {step, &x, 1, &result, 1, .site = site, .data_size = block->length};
    const struct eddy_term *found =
        block->length <= UINT32_MAX ? eddy_node(binding, &spec) : eddy_bind_fail(binding, "Y", "is larger than 4 GB");
    eddy_buffer_free(block);
    return found;
}

#define EDDY_STEP_HEADER "script/ops/stateless/membership.h"
EDDY_DEFINE_STEP(in_integers, 1, 1);
EDDY_DEFINE_STEP(in_doubles, 1, 1);
EDDY_DEFINE_STEP(in_bits, 1, 1);

/* False if the words push one another round in a circle. */
static bool place_word(const struct eddy_site *site, int64_t *slots, int64_t word)
{
    size_t first, second;
    eddy_slots_of(site, word, &first, &second);
    if (slots[first] == word || slots[second] == word)
        return true;
    size_t at = slots[first] == EDDY_NULL_INT ? first : second;
    for (size_t moves = 0; moves < MOST_MOVES; moves++) {
        int64_t pushed_out = slots[at];
        slots[at] = word;
        if (pushed_out == EDDY_NULL_INT)
            return true;
        eddy_slots_of(site, word = pushed_out, &first, &second);
        at ^= first ^ second;
    }
    return false;
}

static bool place_words(struct eddy_site *site, int64_t *slots, const struct eddy_value *values)
{
    for (size_t i = 0; i < (size_t)1 << site->n[1]; i++)
        slots[i] = EDDY_NULL_INT;
    for (size_t i = 0; i < values->count; i++) {
        eddy_cell cell = eddy_value_cell(values, i);
        int64_t word = values->type == EDDY_DOUBLE ? eddy_word_of_double(cell) : cell.i;
        if (word == EDDY_NULL_INT)
            site->n[2] = true;
        else if (!place_word(site, slots, word))
            return false;
    }
    return true;
}

static const struct eddy_term *look_up_word(struct eddy_binding *binding, const struct eddy_term *x,
                                            const struct eddy_value *values)
{
    struct eddy_site site = EDDY_SITE(0, 1);
    while ((size_t)1 << site.n[1] < values->count * 5 / 2) /* from half full, hardly any seed would do */
        site.n[1]++;
    size_t bytes = sizeof(int64_t) << site.n[1];
    if (bytes > UINT32_MAX)
        return eddy_bind_fail(binding, "Y", "is larger than 4 GB");
    struct eddy_buffer block = {0};
    int64_t *slots = (int64_t *)eddy_buffer_extend(&block, bytes);
    eddy_prefer_huge_pages(slots, bytes);
    while (!place_words(&site, slots, values))
        site.n[0] += 0x9e3779b9;
    return look_in_block(binding, x, values->type == EDDY_DOUBLE ? &in_doubles_step : &in_integers_step, site, &block);
}

static const struct eddy_term *look_up_integer(struct eddy_binding *binding, const struct eddy_term *x,
                                               const struct eddy_value *values)
{
    int64_t least = INT64_MAX, most = EDDY_NULL_INT;
    for (size_t i = 0; i < values->count; i++) {
        int64_t word = eddy_value_cell(values, i).i;
        least = word == EDDY_NULL_INT ? least : MIN(least, word);
        most = MAX(most, word);
    }
    uint64_t spread = (uint64_t)most - (uint64_t)least;
    if (most < least || spread >= MAX(FEW_BITS, BITS_PER_VALUE * values->count))
        return look_up_word(binding, x, values);
    struct eddy_site site = EDDY_SITE(least, (int64_t)spread + 1);
    struct eddy_buffer block = {0};
    size_t bytes = ((spread + 1) / 64 + 1) * sizeof(uint64_t);
    uint64_t *bits = memset(eddy_buffer_extend(&block, bytes), 0, bytes);
    for (size_t i = 0; i < values->count; i++) {
        int64_t word = eddy_value_cell(values, i).i;
        uint64_t at = (uint64_t)word - (uint64_t)least;
        if (word == EDDY_NULL_INT)
            site.n[2] = true;
        else
            bits[at / 64] |= (uint64_t)1 << at % 64;
    }
    return look_in_block(binding, x, &in_bits_step, site, &block);
}

/* Wider values are found by linear probing, and their bytes follow the slots. n[0] is their type. */
struct slot {
    uint64_t hash;
    uint32_t end, length; /* of its bytes in the block; `end` is 0 in a free slot */
};

EDDY_INLINE eddy_span wide_bytes(eddy_type type, const eddy_cell *cell)
{
    return eddy_type_lane(type) == EDDY_LANE_SPAN ? cell->s : (eddy_span){&cell->d, sizeof cell->d};
}

/* The slot of a value that is not NULL, or the free one where it belongs. */
EDDY_INLINE size_t find_slot(const struct eddy_site *site, eddy_span bytes, uint64_t hash)
{
    const struct slot *slots = site->data;
    size_t at = hash >> (64 - site->n[1]);
    for (; slots[at].end; at = (at + 1) & (((size_t)1 << site->n[1]) - 1)) {
        if (slots[at].hash == hash && slots[at].length == bytes.length &&
            !memcmp((const char *)slots + slots[at].end - bytes.length, bytes.data, bytes.length))
            break;
    }
    return at;
}

EDDY_INLINE void in_set(EDDY_STEP_PARAMS)
{
    const struct slot *slots = site->data;
    eddy_span bytes = wide_bytes((eddy_type)site->n[0], &in[0]);
    if (eddy_cell_is_null((eddy_type)site->n[0], in[0]))
        out->i = site->n[2];
    else
        out->i = slots[find_slot(site, bytes, XXH3_64bits(bytes.data, bytes.length))].end != 0;
}

#undef EDDY_STEP_HEADER
#define EDDY_STEP_HEADER NULL
EDDY_DEFINE_STEP(in_set, 1, 1);

static const struct eddy_term *look_up_wide(struct eddy_binding *binding, const struct eddy_term *x,
                                            const struct eddy_value *values)
{
    struct eddy_site site = EDDY_SITE(values->type, 1);
    /* A small set is sparse, so that a value which is not in it nearly always meets a free slot. */
    while ((size_t)1 << site.n[1] < MAX(2 * values->count, MIN(32 * values->count, SPARSE_SLOTS)))
        site.n[1]++;
    struct eddy_buffer block = {0};
    memset(eddy_buffer_extend(&block, sizeof(struct slot) << site.n[1]), 0, sizeof(struct slot) << site.n[1]);
    for (size_t i = 0; i < values->count && block.length <= UINT32_MAX; i++) {
        eddy_cell cell = eddy_value_cell(values, i);
        if (eddy_cell_is_null(values->type, cell)) {
            site.n[2] = true;
            continue;
        }
        eddy_span bytes = wide_bytes(values->type, &cell);
        uint64_t hash = XXH3_64bits(bytes.data, bytes.length);
        site.data = block.data;
        size_t at = find_slot(&site, bytes, hash);
        eddy_buffer_append(&block, bytes.data, bytes.length);
        ((struct slot *)block.data)[at] = (struct slot){hash, (uint32_t)block.length, (uint32_t)bytes.length};
    }
    return look_in_block(binding, x, &in_set_step, site, &block);
}

static const struct eddy_term *or_equal(struct eddy_binding *binding, const struct eddy_term *before,
                                        const struct eddy_term *value)
{
    const struct eddy_term *equal = eddy_apply(binding, "eq", binding->args[0], value);
    return before ? eddy_apply(binding, "or", before, equal) : equal;
}

/* Whether the texts all have ids already. A dictionary never forgets, so a query must not add to it. */
static bool have_ids(const struct eddy_value *texts)
{
    for (size_t i = 0; texts->type != EDDY_SYMBOL && i < texts->count; i++) {
        eddy_span text = eddy_value_text(texts, i);
        if (text.length > 0 && eddy_symbol_find(text) == 0)
            return false;
    }
    return true;
}

/* A time past the range of a finer type becomes NULL in it, and must not then be taken for one. */
static const struct eddy_term *look_up_refined(struct eddy_binding *binding, const struct eddy_term *refined,
                                               const struct eddy_value *values, const struct eddy_value *converted)
{
    bool has_null = false;
    for (size_t i = 0; i < values->count; i++)
        has_null |= eddy_value_cell(values, i).i == EDDY_NULL_INT;
    const struct eddy_term *found = eddy_apply(binding, "and", eddy_apply(binding, "isValid", refined),
                                               look_up_integer(binding, refined, converted));
    return has_null ? eddy_apply(binding, "or", found, eddy_apply(binding, "isNull", binding->args[0])) : found;
}

static const struct eddy_term *in_vector(struct eddy_binding *binding, struct eddy_value *values)
{
    const struct eddy_term *x = binding->args[0], *found = NULL;
    eddy_type type;
    if (values->count == 0)
        return eddy_constant(binding, EDDY_BOOL, (eddy_cell){.i = false});
    if (!eddy_type_comparable(x->type, values->type, &type))
        return eddy_bind_fail(binding, NULL, "cannot look for %s among %s", eddy_type_name(x->type).text,
                              eddy_type_name(values->type).text);
    if (values->count <= FEW_VALUES) {
        for (size_t i = 0; i < values->count; i++)
            found = or_equal(binding, found, eddy_constant(binding, values->type, eddy_value_cell(values, i)));
        return found;
    }
    /* Where state is saved, symbols go by their text: a set of ids would mean something else after a restart. */
    bool by_id =
        x->type == EDDY_SYMBOL && eddy_type_is_string(values->type) && !binding->plan->portable && have_ids(values);
    type = by_id ? EDDY_SYMBOL : type == EDDY_SYMBOL ? EDDY_STRING : type == EDDY_FLOAT ? EDDY_DOUBLE : type;
    struct eddy_error err;
    EDDY_HELD struct eddy_value *converted = eddy_value_cast(values, type, &err);
    if (!converted)
        return eddy_bind_fail(binding, "Y", "cannot be used: %s", err.message);
    x = eddy_widened(binding, x, type);
    if (eddy_type_is_temporal(type) && binding->args[0]->type != values->type)
        return look_up_refined(binding, x, values, converted);
    if (eddy_type_lane(type) == EDDY_LANE_INT)
        return look_up_integer(binding, x, converted);
    return (eddy_type_lane(type) == EDDY_LANE_FLOAT ? look_up_word : look_up_wide)(binding, x, converted);
}

static const struct eddy_term *bind_in(struct eddy_binding *binding)
{
    const struct eddy_term *y = binding->args[1], *found = NULL;
    if (y->constant && y->constant->form == EDDY_DICTIONARY) {
        EDDY_HELD struct eddy_value *keys = eddy_dictionary_keys(y->constant);
        return in_vector(binding, keys);
    }
    if (y->constant && y->constant->form == EDDY_TUPLE) {
        EDDY_HELD struct eddy_value *joined = eddy_list_new(y->constant->items, y->constant->count);
        if (joined->form == EDDY_VECTOR || joined->count == 0)
            return in_vector(binding, joined);
    }
    if (y->constant && y->constant->form == EDDY_VECTOR)
        return in_vector(binding, y->constant);
    for (size_t i = 0; i < y->item_count; i++)
        found = or_equal(binding, found, y->items[i]);
    if (y->item_count > 0)
        return found;
    if (y->constant)
        return or_equal(binding, NULL, y);
    return eddy_bind_needs_vectors(binding, "Y", "must be a constant vector, a dictionary or [a, b]");
}

static const struct eddy_term *bind_between(struct eddy_binding *binding)
{
    const struct eddy_term *x = binding->args[0], *ends = binding->args[1];
    if (ends->item_count != 2)
        return eddy_bind_fail(binding, "Y", "must be a pair such as 1:5");
    return eddy_apply(binding, "and", eddy_apply(binding, "ge", x, ends->items[0]),
                      eddy_apply(binding, "le", x, ends->items[1]));
}

/* MurmurHash2 with seed 0, as DolphinDB has it for text. */
static uint32_t murmur2(eddy_span text)
{
    const uint32_t mixer = 0x5bd1e995;
    const unsigned char *at = text.data;
    uint32_t hash = (uint32_t)text.length;
    size_t left = text.length;
    for (; left >= 4; left -= 4, at += 4) {
        uint32_t word = (at[0] | at[1] << 8 | at[2] << 16 | (uint32_t)at[3] << 24) * mixer;
        hash = hash * mixer ^ (word ^ word >> 24) * mixer;
    }
    for (size_t i = 0; i < left; i++)
        hash ^= (uint32_t)at[i] << 8 * i;
    hash *= left ? mixer : 1;
    hash = (hash ^ hash >> 13) * mixer;
    return hash ^ hash >> 15;
}

/* hashBucket of a cell that is an integer, a time or text: 0 to buckets - 1, or EDDY_NULL_INT for NULL. */
static int64_t bucket_of(eddy_type type, eddy_cell cell, int64_t buckets)
{
    if (eddy_cell_is_null(type, cell))
        return EDDY_NULL_INT;
    if (eddy_type_family(type) != EDDY_FAMILY_TEXT)
        return eddy_floor_mod(cell.i, buckets);
    return murmur2(type == EDDY_SYMBOL ? eddy_symbol_span((eddy_symbol)cell.i) : cell.s) % buckets;
}

static void hash_bucket(EDDY_STEP_PARAMS)
{
    out->i = bucket_of((eddy_type)site->n[0], in[0], site->n[1]);
}

EDDY_OUT_OF_LINE(hash_bucket);

static const struct eddy_term *bind_hash_bucket(struct eddy_binding *binding)
{
    const struct eddy_term *x = binding->args[0];
    if (x->type != EDDY_VOID && !eddy_type_is_integral(x->type) && !eddy_type_is_temporal(x->type) &&
        eddy_type_family(x->type) != EDDY_FAMILY_TEXT)
        return eddy_refuse_operand(binding, 0, "an integer, a time or text");
    return eddy_compute(binding, &hash_bucket_step, EDDY_INT,
                        EDDY_SITE(x->type, eddy_const_int(binding, "buckets", 1, 1, INT32_MAX)), x);
}

/* A dictionary is asked directly, so that a test costs the same however many keys it has. */
static struct eddy_value *call_in(struct eddy_call *call)
{
    struct eddy_value *x = call->args[0], *y = call->args[1];
    if (y->form == EDDY_DICTIONARY && eddy_value_has_cells(x) && !eddy_type_is_array(x->type))
        return eddy_dictionary_has(y, x, call->err);
    return eddy_op_call(call);
}

#define IN "in", "X, Y", "Whether X is in the vector Y, or a key of the dictionary Y."

const struct eddy_builtin eddy_membership_builtins[] = {{IN, .call = call_in}, {0}};

const struct eddy_op eddy_membership_ops[] = {
    {IN, .bind = bind_in, .whole = "Y"},
    {"between", "X, Y", "Whether X lies in the pair Y, both ends included.", .bind = bind_between, .whole = "Y"},
    {"hashBucket", "X, buckets", "The bucket of X, from 0: an integer's remainder, or that of the hash of text.",
     .bind = bind_hash_bucket},
    {0},
};
