/* between, in and hashBucket. */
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
enum { SPARSE_SLOTS = 8192 };

/* A set is one block, without pointers: 2^n[1] slots, then the bytes of wide values. n[0] is the type, and n[2] tells
 * whether NULL is in it. */
struct slot {
    uint64_t word;        /* the value, or the hash of a wide one */
    uint32_t end, length; /* of its bytes in the block; `end` is 0 in a free slot */
};

EDDY_INLINE eddy_span wide_bytes(eddy_type type, const eddy_cell *cell)
{
    enum eddy_lane lane = eddy_type_lane(type);
    return lane == EDDY_LANE_SPAN ? cell->s : (eddy_span){&cell->d, lane == EDDY_LANE_DECIMAL ? sizeof cell->d : 0};
}

/* The slot of a value that is not NULL, or the free one where it belongs. */
EDDY_INLINE size_t find_slot(const struct eddy_site *site, eddy_cell cell, uint64_t *word)
{
    eddy_type type = (eddy_type)site->n[0];
    if (type == EDDY_DOUBLE)
        cell.f += 0; /* -0 is 0 */
    eddy_span bytes = wide_bytes(type, &cell);
    *word = bytes.length ? XXH3_64bits(bytes.data, bytes.length) : (uint64_t)cell.i;
    const struct slot *slots = site->data;
    size_t at = (*word ^ *word >> 32) * 0x9e3779b97f4a7c15u >> (64 - site->n[1]);
    for (; slots[at].end; at = (at + 1) & (((size_t)1 << site->n[1]) - 1)) {
        if (slots[at].word == *word && slots[at].length == bytes.length &&
            (!bytes.length || !memcmp((const char *)slots + slots[at].end - bytes.length, bytes.data, bytes.length)))
            break;
    }
    return at;
}

EDDY_INLINE void in_set(EDDY_STEP_PARAMS)
{
    uint64_t word;
    if (eddy_cell_is_null((eddy_type)site->n[0], in[0]))
        out->i = site->n[2];
    else
        out->i = ((const struct slot *)site->data)[find_slot(site, in[0], &word)].end != 0;
}

#define EDDY_STEP_HEADER NULL
EDDY_DEFINE_STEP(in_set, 1, 1);

static const struct eddy_term *look_up(struct eddy_binding *binding, const struct eddy_term *x,
                                       const struct eddy_value *values)
{
    eddy_type result = EDDY_BOOL;
    struct eddy_node_spec spec = {&in_set_step, &x, 1, &result, 1, .site = EDDY_SITE(values->type, 1)};
    /* A small set is sparse, so that a value which is not in it nearly always meets a free slot. */
    while ((size_t)1 << spec.site.n[1] < MAX(2 * values->count, MIN(32 * values->count, SPARSE_SLOTS)))
        spec.site.n[1]++;
    struct eddy_buffer block = {0};
    memset(eddy_buffer_extend(&block, sizeof(struct slot) << spec.site.n[1]), 0, sizeof(struct slot) << spec.site.n[1]);
    for (size_t i = 0; i < values->count && block.length <= UINT32_MAX; i++) {
        eddy_cell cell = eddy_value_cell(values, i);
        if (eddy_cell_is_null(values->type, cell)) {
            spec.site.n[2] = true;
            continue;
        }
        uint64_t word;
        spec.site.data = block.data;
        size_t at = find_slot(&spec.site, cell, &word);
        eddy_span bytes = wide_bytes(values->type, &cell);
        eddy_buffer_append(&block, bytes.data, bytes.length);
        ((struct slot *)block.data)[at] = (struct slot){word, (uint32_t)block.length, (uint32_t)bytes.length};
    }
    spec.site.data = block.data;
    spec.data_size = block.length;
    const struct eddy_term *found =
        block.length <= UINT32_MAX ? eddy_node(binding, &spec) : eddy_bind_fail(binding, "Y", "is larger than 4 GB");
    eddy_buffer_free(&block);
    return found;
}

static const struct eddy_term *or_equal(struct eddy_binding *binding, const struct eddy_term *before,
                                        const struct eddy_term *value)
{
    const struct eddy_term *equal = eddy_apply(binding, "eq", binding->args[0], value);
    return before ? eddy_apply(binding, "or", before, equal) : equal;
}

/* Whether the texts all have ids, after a few have been given one. A dictionary never forgets, so a query must not fill
 * it; and it may be full, or read-only. Ids are dense, so a new one has no successor. */
static bool have_ids(const struct eddy_value *texts)
{
    for (size_t i = 0, added = 0; texts->type != EDDY_SYMBOL && i < texts->count; i++) {
        eddy_symbol id;
        struct eddy_error ignored;
        if (added > FEW_VALUES || eddy_symbol_intern(eddy_value_text(texts, i), &id, &ignored) < 0)
            return false;
        added += eddy_symbol_span(id + 1).length == 0;
    }
    return true;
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
    return look_up(binding, eddy_widened(binding, x, type), converted);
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
