/* The moments of a window of rows, of one series or two, as sums of powers of the deviations from a pivot.
 *
 * A row that leaves is subtracted, and its rounding errors stay. Each is at most the last bit of the sum as it then
 * was, so `wear`, the total of those sums, bounds them all. Once it is EDDY_MOST_WEAR times the centred sum that is
 * wanted, the window is summed afresh around a new pivot: every thousand rows or so, when a spike has left, when the
 * series has moved away, and when it has become constant. So a result is good to 12 digits whatever came before. */
#ifndef EDDY_SCRIPT_OPS_STATEFUL_PIVOT_H
#define EDDY_SCRIPT_OPS_STATEFUL_PIVOT_H

#include "script/ops/stateful/moments.h"
#include "script/ops/stateful/recent.h"

#define EDDY_MOST_WEAR 4096.0

enum eddy_powers { EDDY_SECOND_POWERS, EDDY_FOURTH_POWERS, EDDY_PAIR_POWERS };

struct eddy_deviations {
    eddy_word pivot;
    double sum, squares, wear;
};

/* A state has only as much of it as its powers need. */
struct eddy_power_sums {
    int64_t count;
    struct eddy_deviations x;
    union {
        struct {
            double cubes, fourths, wear_of_fourths;
        };
        struct {
            struct eddy_deviations y;
            double products;
        };
    };
};

EDDY_INLINE size_t eddy_power_sums_size(enum eddy_powers powers)
{
    return powers == EDDY_SECOND_POWERS   ? offsetof(struct eddy_power_sums, cubes)
           : powers == EDDY_FOURTH_POWERS ? offsetof(struct eddy_power_sums, y.wear)
                                          : sizeof(struct eddy_power_sums);
}

EDDY_INLINE size_t eddy_series_count(enum eddy_powers powers)
{
    return powers == EDDY_PAIR_POWERS ? 2 : 1;
}

/* Returns the deviation. */
EDDY_INLINE double eddy_add_deviation(struct eddy_deviations *sums, eddy_type type, eddy_word x, double sign)
{
    int64_t whole;
    double gap = eddy_type_lane(type) == EDDY_LANE_FLOAT              ? x.f - sums->pivot.f
                 : __builtin_sub_overflow(x.i, sums->pivot.i, &whole) ? (double)x.i - (double)sums->pivot.i
                                                                      : (double)whole;
    sums->sum += sign * gap;
    sums->squares += sign * (gap * gap);
    /* A gap too small to have a square must wear too. */
    double size = __builtin_fabs(gap);
    if (sign > 0)
        sums->wear += eddy_type_lane(type) == EDDY_LANE_FLOAT ? sums->squares + (size < 0x1p-1000 ? size : 0x1p-1000)
                                                              : sums->squares;
    return gap;
}

/* With a sign of -1, takes them out. */
EDDY_INLINE void eddy_add_powers(enum eddy_powers powers, const struct eddy_site *site, struct eddy_power_sums *sums,
                                 eddy_word row_x, eddy_word row_y, int sign)
{
    sums->count += sign;
    double x = eddy_add_deviation(&sums->x, EDDY_SITE_X_TYPE(site), row_x, sign), xx = x * x;
    if (powers == EDDY_FOURTH_POWERS) {
        sums->cubes += sign * (xx * x);
        sums->fourths += sign * (xx * xx);
        sums->wear_of_fourths += sign > 0 ? sums->fourths : -0.0;
    } else if (powers == EDDY_PAIR_POWERS) {
        sums->products += sign * (x * eddy_add_deviation(&sums->y, EDDY_SITE_Y_TYPE(site), row_y, sign));
    }
}

/* The sums about the means, which lie `shift` from the pivots. */
struct eddy_centred {
    double shift_x, xx, xxx, xxxx, shift_y, yy, xy;
};

EDDY_INLINE struct eddy_centred eddy_centre(enum eddy_powers powers, const struct eddy_power_sums *sums)
{
    double count = (double)sums->count, sum = sums->x.sum, squares = sums->x.squares;
    double shift = powers == EDDY_PAIR_POWERS ? sum * (1 / count) : sum / count;
    struct eddy_centred centred = {.shift_x = shift, .xx = squares - sum * shift};
    if (powers == EDDY_FOURTH_POWERS) {
        centred.xxx = sums->cubes - shift * (3 * squares - 2 * shift * sum);
        centred.xxxx = sums->fourths - shift * (4 * sums->cubes - shift * (6 * squares - 3 * shift * sum));
    } else if (powers == EDDY_PAIR_POWERS) {
        centred.shift_y = sums->y.sum * (1 / count);
        centred.yy = sums->y.squares - sums->y.sum * centred.shift_y;
        centred.xy = sums->products - sum * centred.shift_y;
    }
    return centred;
}

/* False too if there is no row, or a sum has overflowed. */
EDDY_INLINE bool eddy_sums_are_sound(enum eddy_powers powers, const struct eddy_power_sums *sums,
                                     const struct eddy_centred *centred)
{
    return EDDY_MOST_WEAR * centred->xx - sums->x.wear >= 0 &&
           (powers != EDDY_FOURTH_POWERS || EDDY_MOST_WEAR * centred->xxxx - sums->wear_of_fourths >= 0) &&
           (powers != EDDY_PAIR_POWERS || EDDY_MOST_WEAR * centred->yy - sums->y.wear >= 0);
}

/* Sums the window afresh. */
struct eddy_centred eddy_move_pivot(enum eddy_powers powers, eddy_type x_type, eddy_type y_type,
                                    struct eddy_power_sums *sums, const eddy_word *slots, size_t filled,
                                    const eddy_word *newest);

/* A slot has X and then Y; X is NULL if either is. */
EDDY_INLINE struct eddy_centred eddy_slide_pivot(enum eddy_powers powers, const struct eddy_site *site, void *state,
                                                 const eddy_cell *in, struct eddy_turn *turn)
{
    size_t last = eddy_series_count(powers) - 1;
    eddy_type x_type = EDDY_SITE_X_TYPE(site), y_type = last ? EDDY_SITE_Y_TYPE(site) : x_type;
    *turn = eddy_take_slot(site, state, eddy_power_sums_size(powers), last + 1, eddy_null_word(x_type));
    struct eddy_power_sums *sums = turn->own;
    eddy_word *slot = turn->slot, old_x = slot[0], old_y = slot[last];
    if (__builtin_expect(!eddy_cell_is_null(x_type, in[0]) && !eddy_cell_is_null(y_type, in[last]), 1)) {
        eddy_word x = slot[0] = eddy_word_of(x_type, in[0]), y = slot[last] = eddy_word_of(y_type, in[last]);
        eddy_add_powers(powers, site, sums, x, y, 1);
    } else {
        slot[0] = eddy_null_word(x_type);
    }
    if (__builtin_expect(!eddy_word_is_null(x_type, old_x), 1))
        eddy_add_powers(powers, site, sums, old_x, old_y, -1);
    struct eddy_centred centred = eddy_centre(powers, sums);
    if (EDDY_RARELY(!eddy_sums_are_sound(powers, sums, &centred)))
        centred = eddy_move_pivot(powers, x_type, y_type, sums, turn->slots, turn->filled, slot);
    return centred;
}

EDDY_INLINE double eddy_word_value(eddy_type type, eddy_word word)
{
    return eddy_type_lane(type) == EDDY_LANE_FLOAT ? word.f : (double)word.i;
}

/* Adding a rounded shift would make the mean of 1 0 0 0 0 less than 0.2. So where the total is exact, as that of whole
 * numbers is, it is divided instead. A pivot whose last 11 bits are 0 has an exact product with any count. */
EDDY_INLINE double eddy_mean_of(const struct eddy_power_sums *sums, eddy_type type, double shift)
{
    _Static_assert(EDDY_SCANNED_WINDOW <= 2048, "a count has 11 bits");
    eddy_word pivot = {.f = eddy_word_value(type, sums->x.pivot)};
    if (__builtin_expect((pivot.i & 2047) == 0, 0)) {
        double count = (double)sums->count, product = pivot.f * count, total = product + sums->x.sum;
        if (total - product == sums->x.sum)
            return total / count;
    }
    return pivot.f + shift;
}

/* Gives what struct eddy_moments does, and the mean. */
EDDY_INLINE void eddy_recent_moments(EDDY_STEP_PARAMS)
{
    struct eddy_turn turn;
    struct eddy_centred centred = eddy_slide_pivot(EDDY_SECOND_POWERS, site, state, in, &turn);
    const struct eddy_power_sums *sums = turn.own;
    double unit = EDDY_SITE_X_UNIT(site);
    out[0].i = sums->count;
    out[1].f = eddy_unscaled(centred.xx, unit * unit);
    out[2].f = eddy_finite(eddy_unscaled(eddy_mean_of(sums, EDDY_SITE_X_TYPE(site), centred.shift_x), unit));
}

/* Gives what struct eddy_shape does. */
EDDY_INLINE void eddy_recent_shape(EDDY_STEP_PARAMS)
{
    struct eddy_turn turn;
    struct eddy_centred centred = eddy_slide_pivot(EDDY_FOURTH_POWERS, site, state, in, &turn);
    out[0].i = ((const struct eddy_power_sums *)turn.own)->count;
    out[1].f = centred.xx;
    out[2].f = centred.xxx;
    out[3].f = centred.xxxx;
}

/* Gives what struct eddy_comoments does. */
EDDY_INLINE void eddy_give_comoments(const struct eddy_site *site, const struct eddy_power_sums *sums,
                                     struct eddy_centred centred, eddy_cell *out)
{
    double x_unit = EDDY_SITE_X_UNIT(site), y_unit = EDDY_SITE_Y_UNIT(site);
    struct eddy_wide mean_x = eddy_exact_sum(eddy_word_value(EDDY_SITE_X_TYPE(site), sums->x.pivot), centred.shift_x);
    out[EDDY_PAIR_COUNT].i = sums->count;
    out[EDDY_PAIR_PRODUCTS].f = eddy_unscaled(centred.xy, x_unit * y_unit);
    out[EDDY_PAIR_X_SQUARES].f = eddy_unscaled(centred.xx, x_unit * x_unit);
    out[EDDY_PAIR_Y_SQUARES].f = eddy_unscaled(centred.yy, y_unit * y_unit);
    out[EDDY_PAIR_X_MEAN].f = eddy_unscaled(mean_x.high, x_unit);
    out[EDDY_PAIR_X_MEAN_LOW].f = eddy_unscaled(mean_x.low, x_unit);
    out[EDDY_PAIR_Y_MEAN].f =
        eddy_unscaled(eddy_word_value(EDDY_SITE_Y_TYPE(site), sums->y.pivot) + centred.shift_y, y_unit);
}

EDDY_INLINE void eddy_recent_comoments(EDDY_STEP_PARAMS)
{
    struct eddy_turn turn;
    struct eddy_centred centred = eddy_slide_pivot(EDDY_PAIR_POWERS, site, state, in, &turn);
    eddy_give_comoments(site, turn.own, centred, out);
}

/* The mean absolute deviation of doubles. */
EDDY_INLINE void eddy_recent_mean_deviation(EDDY_STEP_PARAMS)
{
    struct eddy_turn turn;
    double shift = eddy_slide_pivot(EDDY_SECOND_POWERS, site, state, in, &turn).shift_x;
    const struct eddy_power_sums *sums = turn.own;
    out[0].f = eddy_finite(eddy_distances(&turn.slots->f, turn.filled, sums->x.pivot.f, shift) / (double)sums->count);
}

/* The accumulator's own step, for cells whose first elements are no good as pivots. */
void eddy_merge_along_cells(enum eddy_powers powers, eddy_span x, eddy_span y, eddy_cell *out, struct eddy_run *run);

/* Over cells of doubles, with no division for each element. */
EDDY_INLINE void eddy_sum_along_cells(enum eddy_powers powers, EDDY_STEP_PARAMS)
{
    const struct eddy_site doubles = {{EDDY_DOUBLE, EDDY_DOUBLE}, .x = {1, 1}};
    eddy_span xs = in[0].s, ys = in[eddy_series_count(powers) - 1].s;
    const eddy_word *x = xs.data, *y = ys.data;
    struct eddy_power_sums sums = {0};
    size_t length = xs.length == ys.length ? xs.length : 0;
    if (length > 0) {
        sums.x.pivot = x[0];
        sums.y.pivot = y[0];
    }
    for (size_t i = 0; i < length; i++)
        if (__builtin_expect(x[i].f == x[i].f && y[i].f == y[i].f, 1))
            eddy_add_powers(powers, &doubles, &sums, x[i], y[i], 1);
    struct eddy_centred centred = eddy_centre(powers, &sums);
    if (__builtin_expect(!eddy_sums_are_sound(powers, &sums, &centred), 0)) {
        eddy_cell results[EDDY_PAIR_RESULTS];
        size_t count = powers == EDDY_PAIR_POWERS ? EDDY_PAIR_RESULTS : 2;
        eddy_merge_along_cells(powers, xs, ys, results, run);
#pragma GCC unroll 8
        for (size_t k = 0; k < count; k++)
            out[k].i = results[k].i;
    } else if (powers == EDDY_PAIR_POWERS) {
        eddy_give_comoments(&doubles, &sums, centred, out);
    } else {
        out[0].i = sums.count;
        out[1].f = centred.xx;
    }
}

EDDY_INLINE void eddy_cell_moments(EDDY_STEP_PARAMS)
{
    eddy_sum_along_cells(EDDY_SECOND_POWERS, site, state, in, out, run);
}

EDDY_INLINE void eddy_cell_comoments(EDDY_STEP_PARAMS)
{
    eddy_sum_along_cells(EDDY_PAIR_POWERS, site, state, in, out, run);
}

#endif
