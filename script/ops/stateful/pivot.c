/* What kernels do out of line, when running sums are not good enough. */
#include "script/ops/stateful/pivot.h"

#include "script/ops/stateful/accumulator.h"

#include <math.h>
#include <string.h>

EDDY_INLINE struct eddy_power_sums sum_around(enum eddy_powers powers, const struct eddy_site *site,
                                              const eddy_word *pivot, const eddy_word *slots, size_t filled)
{
    size_t width = eddy_series_count(powers);
    struct eddy_power_sums sums = {.x.pivot = pivot[0]};
    if (powers == EDDY_PAIR_POWERS)
        sums.y.pivot = pivot[1];
    for (const eddy_word *slot = slots; slot < slots + filled * width; slot += width)
        if (!eddy_word_is_null(EDDY_SITE_X_TYPE(site), slot[0]))
            eddy_add_powers(powers, site, &sums, slot[0], slot[width - 1], 1);
    return sums;
}

/* Near the mean, which lies `shift` from `pivot`. A step of ten bits keeps the deviations of whole numbers exact. If
 * the deviations overflowed, the values themselves may not. */
static eddy_word shifted(eddy_type type, eddy_word pivot, double shift)
{
    double step = (eddy_word){.i = (eddy_word){.f = shift}.i & -(INT64_C(1) << 43)}.f;
    if (eddy_type_lane(type) == EDDY_LANE_FLOAT)
        return (eddy_word){.f = isfinite(pivot.f + shift) ? pivot.f + step : 0};
    return (eddy_word){.i = (int64_t)(pivot.i + (eddy_int128)nearbyint(shift))};
}

EDDY_INLINE struct eddy_centred move_pivot(enum eddy_powers powers, const struct eddy_site *site,
                                           struct eddy_power_sums *kept, const eddy_word *slots, size_t filled,
                                           const eddy_word *newest)
{
    /* A value of the window, so that a constant one has no deviations; the newest, as the next will be near it. */
    size_t width = eddy_series_count(powers);
    while (eddy_word_is_null(EDDY_SITE_X_TYPE(site), *newest))
        newest = (newest == slots ? slots + filled * width : newest) - width;
    eddy_word pivot[] = {newest[0], newest[width - 1]};
    for (bool is_centred = false;; is_centred = true) {
        struct eddy_power_sums sums = sum_around(powers, site, pivot, slots, filled);
        struct eddy_centred centred = eddy_centre(powers, &sums);
        if (is_centred || eddy_sums_are_sound(powers, &sums, &centred)) {
            memcpy(kept, &sums, eddy_power_sums_size(powers));
            /* Underflow must not make them negative, nor overflow 0. */
            centred.xx = centred.xx < 0 && isfinite(sums.x.squares) ? 0 : centred.xx;
            centred.yy = centred.yy < 0 && isfinite(sums.y.squares) ? 0 : centred.yy;
            return centred;
        }
        pivot[0] = shifted(EDDY_SITE_X_TYPE(site), pivot[0], centred.shift_x);
        pivot[1] = shifted(EDDY_SITE_Y_TYPE(site), pivot[1], centred.shift_y);
    }
}

struct eddy_centred eddy_move_pivot(enum eddy_powers powers, eddy_type x_type, eddy_type y_type,
                                    struct eddy_power_sums *sums, const eddy_word *slots, size_t filled,
                                    const eddy_word *newest)
{
    if (sums->count == 0) {
        memset(sums, 0, eddy_power_sums_size(powers));
        return (struct eddy_centred){.shift_x = EDDY_NULL_FLOAT, .shift_y = EDDY_NULL_FLOAT};
    }
    static const struct eddy_site doubles = {.n = {EDDY_DOUBLE, EDDY_DOUBLE}};
    bool of_doubles = x_type == EDDY_DOUBLE && y_type == EDDY_DOUBLE;
    if (of_doubles && powers == EDDY_SECOND_POWERS)
        return move_pivot(EDDY_SECOND_POWERS, &doubles, sums, slots, filled, newest);
    if (of_doubles && powers == EDDY_PAIR_POWERS)
        return move_pivot(EDDY_PAIR_POWERS, &doubles, sums, slots, filled, newest);
    return move_pivot(powers, &(struct eddy_site){.n = {x_type, y_type}}, sums, slots, filled, newest);
}

void eddy_merge_along_cells(enum eddy_powers powers, eddy_span x, eddy_span y, eddy_cell *out, struct eddy_run *run)
{
    static const struct eddy_site doubles = {{EDDY_DOUBLE, EDDY_DOUBLE}, .x = {1, 1}};
    const struct eddy_accumulator *accumulator =
        powers == EDDY_PAIR_POWERS ? &eddy_comoments_accumulator : &eddy_moments_accumulator;
    accumulator->whole_cell.step(&doubles, NULL, (eddy_cell[]){{.s = x}, {.s = y}}, out, run);
}
