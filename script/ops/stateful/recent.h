/* Steps that keep a window's rows as they came, in a ring of words, and take out what leaves. The ring of a short
 * window ends the state. That of a longer one is a buffer, which grows as rows come. */
#ifndef EDDY_SCRIPT_OPS_STATEFUL_RECENT_H
#define EDDY_SCRIPT_OPS_STATEFUL_RECENT_H

#include "script/ops/stateful/lanes.h"

#define EDDY_RARELY(condition) __builtin_expect_with_probability(condition, 0, 0.999)

enum {
    /* Up to this many rows, a window lies in the key's state itself. */
    EDDY_SHORT_WINDOW = 128,
    /* Up to this many, a step may read the whole window: to rank in it, or to sum it afresh on any row. */
    EDDY_SCANNED_WINDOW = 1024,
};

/* A double, an integer, or a decimal of up to 64 bits. */
typedef union {
    int64_t i;
    double f;
} eddy_word;

EDDY_INLINE eddy_word eddy_word_of(eddy_type type, eddy_cell cell)
{
    if (eddy_type_lane(type) != EDDY_LANE_DECIMAL)
        return (eddy_word){.i = cell.i};
    return (eddy_word){.i = cell.d == EDDY_NULL_DECIMAL ? EDDY_NULL_INT : (int64_t)cell.d};
}

EDDY_INLINE eddy_word eddy_null_word(eddy_type type)
{
    return eddy_word_of(type, eddy_cell_null(type));
}

EDDY_INLINE bool eddy_word_is_null(eddy_type type, eddy_word word)
{
    return eddy_type_lane(type) == EDDY_LANE_FLOAT ? word.f != word.f : word.i == EDDY_NULL_INT;
}

/* It follows the buffer if there is one, and the step's own state follows it. */
struct eddy_recent {
    uint32_t next, filled;
};

EDDY_INLINE struct eddy_recent *eddy_recent_of(const struct eddy_site *site, void *state)
{
    return EDDY_SITE_WINDOW(site) > EDDY_SHORT_WINDOW ? (void *)((struct eddy_buffer *)state + 1) : state;
}

struct eddy_turn {
    void *own;
    eddy_word *slots;
    size_t filled;   /* this row's slot included */
    eddy_word *slot; /* for this row. It still has the row that leaves; if none does, its first word is `none` */
};

/* For a step with `own_size` bytes of its own and `width` words a row. */
EDDY_INLINE struct eddy_turn eddy_take_slot(const struct eddy_site *site, void *state, size_t own_size, size_t width,
                                            eddy_word none)
{
    uint32_t window = (uint32_t)EDDY_SITE_WINDOW(site);
    struct eddy_buffer *buffer = state;
    struct eddy_recent *recent = eddy_recent_of(site, state);
    uint32_t next = recent->next, filled = recent->filled;
    bool grows = EDDY_RARELY(filled < window);
    if (grows && window > EDDY_SHORT_WINDOW)
        eddy_buffer_extend(buffer, width * sizeof(eddy_word));
    eddy_word *slots = (eddy_word *)(window > EDDY_SHORT_WINDOW ? buffer->data : (char *)(recent + 1) + own_size);
    if (grows) {
        recent->filled = ++filled;
        slots[next * width] = none;
    }
    recent->next = next + 1 == window ? 0 : next + 1;
    return (struct eddy_turn){recent + 1, slots, filled, slots + next * width};
}

EDDY_INLINE eddy_word eddy_exchange_word(eddy_word *slot, eddy_word word)
{
    eddy_word old = *slot;
    *slot = word;
    return old;
}

/* The integer or double of the window's length back. */
EDDY_INLINE void eddy_recent_move(EDDY_STEP_PARAMS)
{
    struct eddy_turn turn = eddy_take_slot(site, state, 0, 1, eddy_null_word(EDDY_SITE_X_TYPE(site)));
    out[0].i = eddy_exchange_word(turn.slot, (eddy_word){in[0].i}).i;
}

/* How many cells are not NULL. */
EDDY_INLINE void eddy_recent_count(EDDY_STEP_PARAMS)
{
    struct eddy_turn turn = eddy_take_slot(site, state, sizeof(int64_t), 1, (eddy_word){0});
    int64_t present = !eddy_cell_is_null(EDDY_SITE_X_TYPE(site), in[0]);
    out[0].i = *(int64_t *)turn.own += present - eddy_exchange_word(turn.slot, (eddy_word){present}).i;
}

struct eddy_integer_total {
    uint64_t count, sum;
};

EDDY_INLINE void eddy_recent_integer_sum(EDDY_STEP_PARAMS)
{
    struct eddy_turn turn =
        eddy_take_slot(site, state, sizeof(struct eddy_integer_total), 1, (eddy_word){EDDY_NULL_INT});
    struct eddy_integer_total *total = turn.own;
    int64_t x = in[0].i, old = eddy_exchange_word(turn.slot, (eddy_word){x}).i;
    total->count += (uint64_t)((x != EDDY_NULL_INT) - (old != EDDY_NULL_INT));
    total->sum += (x != EDDY_NULL_INT ? (uint64_t)x : 0) - (old != EDDY_NULL_INT ? (uint64_t)old : 0);
    out[0].i = total->count ? (int64_t)total->sum : EDDY_NULL_INT;
}

/* Only the additions to a wide sum's low part round. `wear` sums that part's sizes, so the error is at most its last
 * bit, and the window is summed afresh before that could show in the result, or beside the newest term. */
struct eddy_float_total {
    int64_t count;
    struct eddy_wide sum;
    double wear;
};

void eddy_sum_afresh(struct eddy_float_total *total, const eddy_word *slots, size_t filled, size_t width);

EDDY_INLINE void eddy_float_total_add(struct eddy_float_total *total, double x, int sign)
{
    if (x == x) {
        total->count += sign;
        eddy_wide_add(&total->sum, sign > 0 ? x : -x);
        total->wear += __builtin_fabs(total->sum.low);
    }
}

/* Puts x in the first word of its slot, and returns the sum of those words. */
EDDY_INLINE double eddy_slide_total(struct eddy_float_total *total, struct eddy_turn turn, size_t width, double x)
{
    eddy_float_total_add(total, eddy_exchange_word(turn.slot, (eddy_word){.f = x}).f, -1);
    eddy_float_total_add(total, x, 1);
    if (__builtin_expect(
            !(total->wear <= __builtin_fabs(eddy_wide_value(total->sum)) || total->wear <= __builtin_fabs(x)), 0))
        eddy_sum_afresh(total, turn.slots, turn.filled, width);
    return total->count ? eddy_finite(eddy_wide_value(total->sum)) : EDDY_NULL_FLOAT;
}

EDDY_INLINE void eddy_recent_float_sum(EDDY_STEP_PARAMS)
{
    struct eddy_turn turn =
        eddy_take_slot(site, state, sizeof(struct eddy_float_total), 1, eddy_null_word(EDDY_DOUBLE));
    out[0].f = eddy_slide_total(turn.own, turn, 1, in[0].f);
}

struct eddy_sides {
    int64_t below, above;
};

EDDY_INLINE struct eddy_sides eddy_count_sides(const int64_t *keys, size_t count, int64_t key)
{
    int64_t below = 0, above = 0;
#pragma omp simd reduction(+ : below, above)
    for (size_t i = 0; i < count; i++) {
        below += keys[i] < key;
        above += keys[i] > key;
    }
    return (struct eddy_sides){below, above};
}

/* The same, with the widest vectors that the processor has. */
struct eddy_sides eddy_count_many_sides(const int64_t *keys, size_t count, int64_t key);

/* Of the window's ranked rows: all, those below this one, and those not above it. NULLs are ranked, as the lowest,
 * unless EDDY_SKIP_NULL. Counting is quicker than keeping the rows in order. */
EDDY_INLINE void eddy_recent_standing(EDDY_STEP_PARAMS)
{
    struct eddy_turn turn = eddy_take_slot(site, state, sizeof(int64_t), 1, (eddy_word){INT64_MAX});
    int64_t key = (int64_t)(eddy_short_key(EDDY_SITE_X_TYPE(site), in[0]) ^ EDDY_SIGN_BIT), old = turn.slot->i;
    /* With the row that leaves still there: reading a vector just after storing part of it would stall. */
    size_t filled = turn.filled;
    struct eddy_sides sides = EDDY_SITE_WINDOW(site) > 32 ? eddy_count_many_sides(&turn.slots->i, filled, key)
                                                          : eddy_count_sides(&turn.slots->i, filled, key);
    int64_t below = sides.below - (old < key), above = sides.above - (old > key);
    turn.slot->i = key;
    int64_t nulls = *(int64_t *)turn.own += (key == EDDY_NULL_INT) - (old == EDDY_NULL_INT);
    int64_t skipped = EDDY_SITE_OPTIONS(site) & EDDY_SKIP_NULL ? nulls : 0;
    out[0].i = (int64_t)filled - skipped;
    out[1].i = below - skipped;
    out[2].i = (int64_t)filled - skipped - above;
}

/* Takes (X, weights), and gives the weighted mean and the count of values. The slots are kept oldest first, so that a
 * result does not depend on where the ring stands. */
EDDY_INLINE void eddy_recent_weighted(EDDY_STEP_PARAMS)
{
    size_t window = (size_t)EDDY_SITE_WINDOW(site);
    struct eddy_turn turn = eddy_take_slot(site, state, sizeof(int64_t), 1, eddy_null_word(EDDY_DOUBLE));
    int64_t *is_full = turn.own;
    double *values = &turn.slots->f;
    const double *weights = (const double *)in[1].s.data + (window - turn.filled);
    /* The older rows before they move: reading a vector that spans two fresh stores would stall. */
    size_t older = turn.filled - 1;
    struct eddy_weighted total = eddy_weigh(values + *is_full, weights, older);
    if (*is_full && window > 16) {
        __builtin_memmove(values, values + 1, (window - 1) * sizeof *values);
    } else if (*is_full) {
#pragma GCC unroll 16
        for (size_t at = 1; at < window; at++)
            values[at - 1] = values[at];
    }
    values[older] = in[0].f;
    *is_full = turn.filled == window;
    eddy_weighted_add(site, &total, (eddy_cell[]){{.f = in[0].f}, {.f = weights[older]}}, out, run);
    eddy_weighted_result(site, &total, in, out, run);
    out[0].f = eddy_finite(out[0].f / out[1].f);
    out[1].i = total.count;
}

/* Sums over rows that are numbered from 0: of the values and of their count, and of each times its number. */
struct eddy_ramp {
    eddy_two_doubles plain, numbered;
};

struct eddy_linear_window {
    struct eddy_ramp newer;
    double last;
    /* In how many rows the last value leaves, and the last that differs from it. */
    int64_t last_stays, other_stays;
};

/* The value and 1, or zeros for NULL. */
EDDY_INLINE eddy_two_doubles eddy_value_and_count(double x)
{
    return eddy_two_where(eddy_two_are_values((eddy_two_doubles){x, x}), (eddy_two_doubles){x, 1});
}

/* The mean of doubles under weights that rise by 1 from x[2]. It subtracts nothing: when the ring comes round, each
 * slot trades its value for the weighted sum and the weight of the rows from it on, for the window that will start
 * there. */
EDDY_INLINE void eddy_recent_linear(EDDY_STEP_PARAMS)
{
    int64_t window = EDDY_SITE_WINDOW(site), at = eddy_recent_of(site, state)->next;
    struct eddy_turn turn = eddy_take_slot(site, state, sizeof(struct eddy_linear_window), 2, (eddy_word){0});
    struct eddy_linear_window *own = turn.own;
    eddy_two_doubles *slots = (eddy_two_doubles *)turn.slots, row = slots[at] = eddy_value_and_count(in[0].f);
    struct eddy_ramp newer = {own->newer.plain + row, own->newer.numbered + row * (double)at};
    eddy_two_doubles sums = newer.plain * (site->x[2] + (double)(window - 1 - at)) + newer.numbered;
    if (at + 1 == window) {
        struct eddy_ramp older = {0};
        for (int64_t k = at; k > 0; k--) {
            older = (struct eddy_ramp){older.plain + slots[k], older.numbered + older.plain};
            slots[k] = older.plain * site->x[2] + older.numbered;
        }
        newer = (struct eddy_ramp){0};
    } else if ((int64_t)turn.filled == window) {
        sums += slots[at + 1];
    }
    own->newer = newer;
    /* The mean of equal values is that value. */
    own->last_stays--;
    own->other_stays--;
    if (in[0].f == in[0].f) {
        own->other_stays = eddy_select(in[0].f == own->last, own->other_stays, own->last_stays);
        own->last_stays = window;
        own->last = in[0].f;
    }
    out[0].f = eddy_finite((own->other_stays <= 0 && own->last_stays > 0 ? own->last : sums[0] / sums[1]) + 0.0);
}

#endif
