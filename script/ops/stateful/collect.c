/* The statistics that keep every value, or every distinct one. */
#include "script/ops/stateful/held.h"
#include "script/ops/stateful/rules.h"

#include <string.h>
#include <xxhash.h>

/* A set of keys in open addressing, at most half full. The key of text is its 128-bit hash. */
struct distinct {
    struct eddy_buffer slots;
    uint32_t count, has_null;
};

static size_t slot_count(const struct distinct *set)
{
    return set->slots.length / sizeof(eddy_key);
}

static void add_keys(struct distinct *set, const struct distinct *more);

static void add_key(struct distinct *set, eddy_key key)
{
    if (2 * (size_t)set->count >= slot_count(set)) {
        struct distinct larger = {.has_null = set->has_null};
        size_t bytes = set->slots.length ? 2 * set->slots.length : 4 * sizeof key;
        memset(eddy_buffer_extend(&larger.slots, bytes), 0, bytes);
        add_keys(&larger, set);
        eddy_buffer_free(&set->slots);
        *set = larger;
    }
    /* The size seeds the hash, lest a set that is copied in slot order pile up in a smaller one. */
    eddy_key *slots = (eddy_key *)set->slots.data;
    size_t mask = slot_count(set) - 1, at = XXH3_64bits_withSeed(&key, sizeof key, mask) & mask;
    while (slots[at] && slots[at] != key)
        at = (at + 1) & mask;
    set->count += !slots[at];
    slots[at] = key;
}

static void add_keys(struct distinct *set, const struct distinct *more)
{
    const eddy_key *keys = (const eddy_key *)more->slots.data;
    for (size_t i = 0; i < slot_count(more); i++)
        if (keys[i])
            add_key(set, keys[i]);
    set->has_null |= more->has_null;
}

static void distinct_add(EDDY_STEP_PARAMS)
{
    eddy_type type = EDDY_SITE_X_TYPE(site);
    if (eddy_cell_is_null(type, in[0])) {
        ((struct distinct *)state)->has_null = 1;
    } else if (eddy_type_lane(type) == EDDY_LANE_SPAN) {
        XXH128_hash_t hash = XXH3_128bits(in[0].s.data, eddy_span_bytes(type, in[0].s));
        add_key(state, (eddy_key)hash.high64 << 64 | hash.low64 | 1);
    } else {
        add_key(state, eddy_key_of(type, in[0]));
    }
}

static void distinct_merge(EDDY_MERGE_PARAMS)
{
    add_keys(state, later);
}

static void distinct_result(EDDY_STEP_PARAMS)
{
    const struct distinct *set = state;
    out[0].i = set->count + (set->has_null && !(EDDY_SITE_OPTIONS(site) & EDDY_SKIP_NULL));
}
EDDY_CUMULATIVE(distinct)

const struct eddy_term *eddy_stat_nunique(const struct eddy_frame *frame, int64_t options)
{
    static const struct eddy_step whole = {
        NULL, "distinct_add", "distinct_result", distinct_add, distinct_result, distinct_merge, .buffers = 1};
    static const struct eddy_step so_far = {
        .step_name = "distinct_cumulative", .step = distinct_cumulative, .buffers = 1};
    const struct eddy_term *x = eddy_series(frame, frame->x, "X", EDDY_NEED_ANY);
    if (!x)
        return NULL;
    options |= eddy_const_bool(frame->binding, "ignoreNull", false) ? EDDY_SKIP_NULL : 0;
    return eddy_simple_node(frame->binding, frame->extent == EDDY_WHOLE_GROUP ? &whole : &so_far, EDDY_INT,
                            sizeof(struct distinct), eddy_frame_site(frame, x, NULL, options), EDDY_INPUTS(x));
}

static void array_add(EDDY_STEP_PARAMS)
{
    eddy_cell_store(EDDY_SITE_X_TYPE(site), eddy_buffer_extend(state, eddy_type_size(EDDY_SITE_X_TYPE(site))), in[0]);
}

void eddy_join_buffers(EDDY_MERGE_PARAMS)
{
    const struct eddy_buffer *more = later;
    eddy_buffer_append(state, more->data, more->length);
}

static void array_result(EDDY_STEP_PARAMS)
{
    eddy_type type = EDDY_ARRAY(EDDY_SITE_X_TYPE(site));
    out[0] = eddy_detached(type, eddy_held(type, state), run);
}

const struct eddy_term *eddy_stat_to_array(const struct eddy_frame *frame, int64_t options)
{
    static const struct eddy_step step = {NULL,         "array_add",       "array_result", array_add,
                                          array_result, eddy_join_buffers, .buffers = 1};
    const struct eddy_term *x = eddy_series(frame, frame->x, "X", EDDY_NEED_ORDER);
    if (!x)
        return NULL;
    return eddy_simple_node(frame->binding, &step, EDDY_ARRAY(x->type), sizeof(struct eddy_buffer),
                            eddy_frame_site(frame, x, NULL, options), EDDY_INPUTS(x));
}
