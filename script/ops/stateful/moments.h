/* Accumulators of central moments, merged by the formulas of Chan and Pebay. The mean is wide, so deviations from it
 * keep their digits under any offset, and those of a constant series are exactly 0. */
#ifndef EDDY_SCRIPT_OPS_STATEFUL_MOMENTS_H
#define EDDY_SCRIPT_OPS_STATEFUL_MOMENTS_H

#include "script/ops/stateful/number.h"

/* Gives the count and the sum of squared deviations. */
struct eddy_moments {
    int64_t count;
    struct eddy_wide mean, squares;
};

/* Moves a mean by `step`, and keeps its low part small. */
EDDY_INLINE void eddy_move_mean(struct eddy_wide *mean, double step)
{
    *mean = eddy_exact_sum(mean->high, mean->low + step);
}

/* How two parts that both have values combine. */
struct eddy_blend {
    double share;  /* of the later part in the whole */
    double weight; /* of the squared gap between their means */
};

EDDY_INLINE struct eddy_blend eddy_blend_of(int64_t count, int64_t later_count)
{
    double share = (double)later_count / (double)(count + later_count);
    return (struct eddy_blend){share, (double)count * share};
}

/* Returns the gap between the means. */
EDDY_INLINE double eddy_moments_blend(struct eddy_moments *all, const struct eddy_moments *more,
                                      struct eddy_blend blend)
{
    double gap = eddy_wide_difference(more->mean, all->mean);
    all->count += more->count;
    eddy_move_mean(&all->mean, gap * blend.share);
    eddy_wide_add(&all->squares, eddy_wide_value(more->squares) + gap * gap * blend.weight);
    return gap;
}

EDDY_INLINE struct eddy_moments eddy_moments_of(eddy_type type, eddy_cell cell)
{
    struct eddy_wide x = eddy_wide_of(type, cell);
    return (struct eddy_moments){.count = x.high == x.high, .mean = x};
}

EDDY_INLINE void eddy_moments_merge(EDDY_MERGE_PARAMS)
{
    struct eddy_moments *all = state;
    const struct eddy_moments *more = later;
    if (more->count && all->count)
        eddy_moments_blend(all, more, eddy_blend_of(all->count, more->count));
    else if (more->count)
        *all = *more;
}

EDDY_INLINE void eddy_moments_add(EDDY_STEP_PARAMS)
{
    struct eddy_moments one = eddy_moments_of(EDDY_SITE_X_TYPE(site), in[0]);
    eddy_moments_merge(site, state, &one);
}

EDDY_INLINE double eddy_unscaled(double x, double unit)
{
    return unit == 1 ? x : x / unit;
}

EDDY_INLINE void eddy_moments_result(EDDY_STEP_PARAMS)
{
    const struct eddy_moments *all = state;
    out[0].i = all->count;
    out[1].f = eddy_unscaled(eddy_wide_value(all->squares), EDDY_SITE_X_UNIT(site) * EDDY_SITE_X_UNIT(site));
}
EDDY_CUMULATIVE(eddy_moments)

/* Gives the count and the sums of the second, third and fourth powers of the deviations, in X's scaled unit. */
struct eddy_shape {
    struct eddy_moments base;
    struct eddy_wide cubes, fourths;
};

EDDY_INLINE void eddy_shape_merge(EDDY_MERGE_PARAMS)
{
    struct eddy_shape *all = state;
    const struct eddy_shape *more = later;
    if (!more->base.count)
        return;
    if (!all->base.count) {
        *all = *more;
        return;
    }
    struct eddy_blend blend = eddy_blend_of(all->base.count, more->base.count);
    double a = blend.weight / (double)more->base.count, b = blend.share;
    double squares_a = eddy_wide_value(all->base.squares), squares_b = eddy_wide_value(more->base.squares);
    double cubes_a = eddy_wide_value(all->cubes), cubes_b = eddy_wide_value(more->cubes);
    double gap = eddy_moments_blend(&all->base, &more->base, blend), gap2 = gap * gap;
    eddy_wide_add(&all->cubes, cubes_b + gap * (gap2 * blend.weight * (a - b) + 3 * (a * squares_b - b * squares_a)));
    eddy_wide_add(&all->fourths, eddy_wide_value(more->fourths) + gap2 * gap2 * blend.weight * (a * a - a * b + b * b) +
                                     6 * gap2 * (a * a * squares_b + b * b * squares_a) +
                                     4 * gap * (a * cubes_b - b * cubes_a));
}

EDDY_INLINE void eddy_shape_add(EDDY_STEP_PARAMS)
{
    eddy_shape_merge(site, state, &(struct eddy_shape){.base = eddy_moments_of(EDDY_SITE_X_TYPE(site), in[0])});
}

EDDY_INLINE void eddy_shape_result(EDDY_STEP_PARAMS)
{
    const struct eddy_shape *all = state;
    out[0].i = all->base.count;
    out[1].f = eddy_wide_value(all->base.squares);
    out[2].f = eddy_wide_value(all->cubes);
    out[3].f = eddy_wide_value(all->fourths);
}
EDDY_CUMULATIVE(eddy_shape)

/* Of the rows that have both X and Y. */
struct eddy_comoments {
    struct eddy_moments x, y;
    struct eddy_wide products;
};

/* Its results. The mean of X is in two parts, so that a row number can be taken from it exactly. */
enum eddy_comoment {
    EDDY_PAIR_COUNT,
    EDDY_PAIR_PRODUCTS,
    EDDY_PAIR_X_SQUARES,
    EDDY_PAIR_Y_SQUARES,
    EDDY_PAIR_X_MEAN,
    EDDY_PAIR_X_MEAN_LOW,
    EDDY_PAIR_Y_MEAN,
    EDDY_PAIR_RESULTS
};

EDDY_INLINE void eddy_comoments_merge(EDDY_MERGE_PARAMS)
{
    struct eddy_comoments *all = state;
    const struct eddy_comoments *more = later;
    if (!more->x.count)
        return;
    if (!all->x.count) {
        *all = *more;
        return;
    }
    struct eddy_blend blend = eddy_blend_of(all->x.count, more->x.count);
    double gap_x = eddy_moments_blend(&all->x, &more->x, blend), gap_y = eddy_moments_blend(&all->y, &more->y, blend);
    eddy_wide_add(&all->products, eddy_wide_value(more->products) + gap_x * gap_y * blend.weight);
}

EDDY_INLINE void eddy_comoments_add(EDDY_STEP_PARAMS)
{
    struct eddy_comoments one = {.x = eddy_moments_of(EDDY_SITE_X_TYPE(site), in[0]),
                                 .y = eddy_moments_of(EDDY_SITE_Y_TYPE(site), in[1])};
    if (one.y.count)
        eddy_comoments_merge(site, state, &one);
}

EDDY_INLINE void eddy_comoments_result(EDDY_STEP_PARAMS)
{
    const struct eddy_comoments *all = state;
    double x_unit = EDDY_SITE_X_UNIT(site), y_unit = EDDY_SITE_Y_UNIT(site);
    out[EDDY_PAIR_COUNT].i = all->x.count;
    out[EDDY_PAIR_PRODUCTS].f = eddy_unscaled(eddy_wide_value(all->products), x_unit * y_unit);
    out[EDDY_PAIR_X_SQUARES].f = eddy_unscaled(eddy_wide_value(all->x.squares), x_unit * x_unit);
    out[EDDY_PAIR_Y_SQUARES].f = eddy_unscaled(eddy_wide_value(all->y.squares), y_unit * y_unit);
    out[EDDY_PAIR_X_MEAN].f = eddy_unscaled(all->x.mean.high, x_unit);
    out[EDDY_PAIR_X_MEAN_LOW].f = eddy_unscaled(all->x.mean.low, x_unit);
    out[EDDY_PAIR_Y_MEAN].f = eddy_unscaled(all->y.mean.high, y_unit);
}
EDDY_CUMULATIVE(eddy_comoments)

#endif
