#include "script/ops/stateful/short_window.h"

#include <math.h>

enum { WORDS_IN_LINE = 8 };

EDDY_INLINE struct eddy_power_sums choose_pivot(enum eddy_powers powers, const struct eddy_site *site, size_t length,
                                                struct eddy_pivot_window *window)
{
    size_t series = eddy_series_count(powers);
    eddy_word *first = window->words + series + powers, *slot = first + (size_t)window->next * powers;
    double sums[EDDY_PAIR_POWERS] = {0};
#pragma GCC unroll 5
    for (size_t k = 0; k < powers; k++)
        window->words[series + k].f = 0;
    if (window->count == 0)
        return (struct eddy_power_sums){0};

    for (size_t at = 0; at < length * powers; at += WORDS_IN_LINE)
        __builtin_prefetch(first + at, 1);

    /* The newest row with values stays longest. */
    size_t left = length;
    do {
        slot = (slot == first ? first + length * powers : slot) - powers;
        left--;
    } while (slot[1].i >= 0);
    const eddy_word pivot[] = {slot[0], slot[2 * series - 2]};
    for (size_t k = 0; k < series; k++)
        window->words[k] = pivot[k];
    window->pivot_life = (uint16_t)left;

    for (;; slot = (slot == first ? first + length * powers : slot) - powers) {
        eddy_word x = slot[0], flag = slot[1], y = slot[2 * series - 2];
#pragma GCC unroll 5
        for (size_t k = 0; k < powers; k++)
            slot[k].f = k == 1 ? copysign(sums[k], flag.f) : sums[k];
        if (flag.i < 0)
            eddy_add_powers(powers, site, sums, x, y, pivot);
        if (left-- == 0)
            return (struct eddy_power_sums){{sums[0], sums[1], sums[2], sums[3], sums[4]}};
    }
}

struct eddy_power_sums eddy_choose_pivot(enum eddy_powers powers, eddy_type x_type, eddy_type y_type, size_t length,
                                         struct eddy_pivot_window *window)
{
    const struct eddy_site site = {.n = {x_type, y_type}};
    switch (powers) {
    case EDDY_SECOND_POWERS:
        return choose_pivot(EDDY_SECOND_POWERS, &site, length, window);
    case EDDY_FOURTH_POWERS:
        return choose_pivot(EDDY_FOURTH_POWERS, &site, length, window);
    default:
        return choose_pivot(EDDY_PAIR_POWERS, &site, length, window);
    }
}

void eddy_pivot_shape(EDDY_STEP_PARAMS)
{
    struct eddy_pivot_window *window = state;
    struct eddy_power_sums sums = eddy_slide_pivot(EDDY_FOURTH_POWERS, site, window, in);
    const double *of = sums.of, shift = of[0] / window->count;
    out[0].i = window->count;
    out[1].f = eddy_centred_squares(of[0], of[1], shift);
    out[2].f = of[2] - shift * (3 * of[1] - 2 * shift * of[0]);
    out[3].f = of[3] - shift * (4 * of[2] - shift * (6 * of[1] - 3 * shift * of[0]));
}

void eddy_call_pivot_comoments(EDDY_STEP_PARAMS)
{
    if (EDDY_SITE_X_TYPE(site) == EDDY_DOUBLE && EDDY_SITE_Y_TYPE(site) == EDDY_DOUBLE)
        eddy_pivot_comoments(&(struct eddy_site){{EDDY_DOUBLE, EDDY_DOUBLE, 0, EDDY_SITE_WINDOW(site)}, .x = {1, 1}},
                             state, in, out, run);
    else
        eddy_pivot_comoments(site, state, in, out, run);
}
