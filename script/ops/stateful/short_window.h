/* The moments of a short window of rows, of one series or two. A step touches the header and one slot.
 *
 * It sums powers of the deviations from a pivot, a row that is in the window, so cancellation costs no more than a
 * factor of the window's length. Rows since the pivot was chosen are summed in the header. The slot of each older row
 * holds the sums of the older rows that came after it, which are what remains when it leaves: nothing is ever
 * subtracted. When the pivot leaves, every value in the window is in its slot as it came, and a new pivot is chosen. */
#ifndef EDDY_SCRIPT_OPS_STATEFUL_SHORT_WINDOW_H
#define EDDY_SCRIPT_OPS_STATEFUL_SHORT_WINDOW_H

#include "script/ops/stateful/moments.h"

/* What is summed; each is the number of its sums. With deviations x and y, they are the first of x, xx, xxx, xxxx; or
 * x, xx, y, yy, xy. */
enum eddy_powers { EDDY_SECOND_POWERS = 2, EDDY_FOURTH_POWERS = 4, EDDY_PAIR_POWERS = 5 };

/* A sum; or a double, an integer or a decimal of up to 64 bits as it came. */
typedef union {
    int64_t i;
    double f;
} eddy_word;

struct eddy_pivot_window {
    uint16_t next;       /* the slot of the oldest row */
    uint16_t count;      /* of rows with values */
    uint16_t pivot_life; /* the rows that can come before the pivot leaves */
    /* The pivot's values, the newer rows' sums, and the slots. A new row has X in its slot's word 0 and Y in word 2. In
     * every slot, the sign bit of word 1 says that the row has values. */
    eddy_word words[];
};

EDDY_INLINE size_t eddy_series_count(enum eddy_powers powers)
{
    return powers == EDDY_PAIR_POWERS ? 2 : 1;
}

EDDY_INLINE double eddy_deviation(eddy_type type, eddy_word x, eddy_word pivot)
{
    if (__builtin_expect(eddy_type_lane(type) == EDDY_LANE_FLOAT, 1))
        return x.f - pivot.f;
    int64_t gap;
    return __builtin_sub_overflow(x.i, pivot.i, &gap) ? (double)x.i - (double)pivot.i : (double)gap;
}

EDDY_INLINE void eddy_add_powers(enum eddy_powers powers, const struct eddy_site *site, double *sums, eddy_word row_x,
                                 eddy_word row_y, const eddy_word *pivot)
{
    double x = eddy_deviation(EDDY_SITE_X_TYPE(site), row_x, pivot[0]), xx = x * x;
    sums[0] += x;
    sums[1] += xx;
    if (powers == EDDY_FOURTH_POWERS) {
        sums[2] += xx * x;
        sums[3] += xx * xx;
    } else if (powers == EDDY_PAIR_POWERS) {
        double y = eddy_deviation(EDDY_SITE_Y_TYPE(site), row_y, pivot[1]);
        sums[2] += y;
        sums[3] += y * y;
        sums[4] += x * y;
    }
}

struct eddy_power_sums {
    double of[EDDY_PAIR_POWERS];
};

/* Returns the sums over the whole window. */
struct eddy_power_sums eddy_choose_pivot(enum eddy_powers powers, eddy_type x_type, eddy_type y_type, size_t length,
                                         struct eddy_pivot_window *window);

EDDY_INLINE eddy_word eddy_word_of(eddy_type type, eddy_cell cell)
{
    return (eddy_word){.i = eddy_type_lane(type) == EDDY_LANE_DECIMAL ? (int64_t)cell.d : cell.i};
}

/* Takes a row, and returns the sums over the window. */
EDDY_INLINE struct eddy_power_sums eddy_slide_pivot(enum eddy_powers powers, const struct eddy_site *site,
                                                    struct eddy_pivot_window *window, const eddy_cell *in)
{
    size_t series = eddy_series_count(powers);
    eddy_type x_type = EDDY_SITE_X_TYPE(site), y_type = series == 2 ? EDDY_SITE_Y_TYPE(site) : x_type;
    eddy_word *slot = window->words + series + (1 + (size_t)window->next) * powers;
    double *newer = &window->words[series].f;
    struct eddy_power_sums total;
#pragma GCC unroll 5
    for (size_t k = 0; k < powers; k++)
        total.of[k] = slot[k].f;
    int count = window->count - (slot[1].i < 0);
    window->next = (uint16_t)(window->next + 1 == EDDY_SITE_WINDOW(site) ? 0 : window->next + 1);
    if (__builtin_expect(!eddy_cell_is_null(x_type, in[0]) && !eddy_cell_is_null(y_type, in[series - 1]), 1)) {
        eddy_word x = eddy_word_of(x_type, in[0]), y = eddy_word_of(y_type, in[series - 1]);
        slot[0] = x;
        slot[1].f = -0.0;
        if (series == 2)
            slot[2] = y;
        eddy_add_powers(powers, site, newer, x, y, window->words);
        count++;
    } else {
#pragma GCC unroll 5
        for (size_t k = 0; k < powers; k++)
            slot[k].f = 0;
    }
    window->count = (uint16_t)count;
    if (__builtin_expect(window->pivot_life == 0, 0))
        return eddy_choose_pivot(powers, x_type, y_type, (size_t)EDDY_SITE_WINDOW(site), window);
    window->pivot_life--;
    total.of[1] = __builtin_fabs(total.of[1]);
#pragma GCC unroll 5
    for (size_t k = 0; k < powers; k++)
        total.of[k] += newer[k];
    return total;
}

/* The sum of squared deviations from the mean, which lies `shift` from the pivot. Rounding must not make it negative,
 * and overflow must not make it 0. */
EDDY_INLINE double eddy_centred_squares(double sum, double squares, double shift)
{
    double centred = squares - sum * shift;
    return centred < 0 && squares < __builtin_inf() ? 0 : centred;
}

EDDY_INLINE double eddy_word_value(eddy_type type, eddy_word word)
{
    return eddy_type_lane(type) == EDDY_LANE_FLOAT ? word.f : (double)word.i;
}

/* Gives the count, the sum of squared deviations and the mean. */
EDDY_INLINE void eddy_pivot_moments(EDDY_STEP_PARAMS)
{
    struct eddy_pivot_window *window = state;
    struct eddy_power_sums sums = eddy_slide_pivot(EDDY_SECOND_POWERS, site, window, in);
    double shift = sums.of[0] / window->count, unit = EDDY_SITE_X_UNIT(site);
    out[0].i = window->count;
    out[1].f = eddy_unscaled(eddy_centred_squares(sums.of[0], sums.of[1], shift), unit * unit);
    out[2].f = eddy_finite(eddy_unscaled(eddy_word_value(EDDY_SITE_X_TYPE(site), window->words[0]) + shift, unit));
}

/* Gives what struct eddy_comoments does. */
EDDY_INLINE void eddy_pivot_comoments(EDDY_STEP_PARAMS)
{
    struct eddy_pivot_window *window = state;
    struct eddy_power_sums sums = eddy_slide_pivot(EDDY_PAIR_POWERS, site, window, in);
    const double *of = sums.of, share = 1.0 / window->count, shift_x = of[0] * share, shift_y = of[2] * share;
    const struct eddy_comoments all = {
        .x = {window->count,
              eddy_exact_sum(eddy_word_value(EDDY_SITE_X_TYPE(site), window->words[0]), shift_x),
              {eddy_centred_squares(of[0], of[1], shift_x), -0.0}},
        .y = {window->count,
              {eddy_word_value(EDDY_SITE_Y_TYPE(site), window->words[1]) + shift_y, -0.0},
              {eddy_centred_squares(of[2], of[3], shift_y), -0.0}},
        .products = {of[4] - of[0] * shift_y, -0.0}, /* adding -0 costs nothing */
    };
    eddy_comoments_result(site, (void *)&all, in, out, run);
}

/* The same, out of line. */
eddy_step_fn eddy_call_pivot_comoments;
/* Gives what struct eddy_shape does. */
eddy_step_fn eddy_pivot_shape;

#endif
