/* Steps without state that turn an accumulator's results into a statistic. Statistics of one series and window thus
 * share one accumulator. */
#ifndef EDDY_SCRIPT_OPS_STATEFUL_FINISH_H
#define EDDY_SCRIPT_OPS_STATEFUL_FINISH_H

#include "script/ops/stateful/number.h"

/* (count, high, low). The remainder corrects the quotient, so the mean of equal values is that value. */
EDDY_INLINE void eddy_finish_mean(EDDY_STEP_PARAMS)
{
    double count = (double)in[0].i, share = 1 / count, mean = in[1].f * share;
    out[0].f = eddy_finite(mean + (__builtin_fma(-mean, count, in[1].f) + in[2].f) * share);
}

/* (count, squares or products), over the count less n[0]; its root if n[1]. */
EDDY_INLINE void eddy_finish_variance(EDDY_STEP_PARAMS)
{
    double variance = in[1].f / (double)(in[0].i - site->n[0]);
    out[0].f = in[0].i > site->n[0] ? eddy_finite(site->n[1] ? __builtin_sqrt(variance) : variance) : EDDY_NULL_FLOAT;
}

/* (dividend, divisor), either of which may have overflowed. */
EDDY_INLINE void eddy_finish_quotient(EDDY_STEP_PARAMS)
{
    out[0].f = eddy_finite(in[0].f / eddy_finite(in[1].f));
}

EDDY_INLINE double eddy_correlation(double products, double x_squares, double y_squares)
{
    double both = x_squares * y_squares;
    if (__builtin_expect(both >= 0x1p-1022 && both < __builtin_inf(), 1))
        products /= __builtin_sqrt(both);
    else
        products /= eddy_finite(__builtin_sqrt(x_squares) * __builtin_sqrt(y_squares));
    if (__builtin_expect(__builtin_fabs(products) <= 1, 1))
        return products;
    double r = eddy_finite(products);
    return r > 1 ? 1 : r < -1 ? -1 : r;
}

/* (products, squares of X, squares of Y). */
EDDY_INLINE void eddy_finish_correlation(EDDY_STEP_PARAMS)
{
    out[0].f = eddy_correlation(in[0].f, in[1].f, in[2].f);
}

/* (count, squares, cubes); biased if n[0]. */
EDDY_INLINE void eddy_finish_skew(EDDY_STEP_PARAMS)
{
    double n = (double)in[0].i, skew = in[2].f / eddy_finite(in[1].f) * __builtin_sqrt(n / in[1].f);
    out[0].f = eddy_finite(site->n[0] ? skew : skew * __builtin_sqrt(n * (n - 1)) / (n - 2));
}

/* (count, squares, fourths); biased if n[0]. */
EDDY_INLINE void eddy_finish_kurtosis(EDDY_STEP_PARAMS)
{
    double n = (double)in[0].i, k = in[2].f / eddy_finite(in[1].f) * (n / in[1].f);
    double kurtosis = site->n[0] ? k : 3 + (n - 1) * ((n + 1) * k - 3 * (n - 1)) / ((n - 2) * (n - 3));
    out[0].f = in[0].i >= 3 ? eddy_finite(kurtosis) : EDDY_NULL_FLOAT;
}

/* (row, products, mean of the row numbers in two parts, mean, count or squares of the row numbers), from the comoments
 * of row numbers and values. This is how far that mean lies into the window. */
EDDY_INLINE double eddy_centre_of_rows(const struct eddy_site *site, const eddy_cell *in)
{
    return (in[2].f - (double)(in[0].i - EDDY_SITE_WINDOW(site) + 1)) + in[3].f;
}

/* With the count: the average under weights that rise by 1 from x[2]. */
EDDY_INLINE void eddy_finish_linear_weights(EDDY_STEP_PARAMS)
{
    out[0].f = eddy_finite(in[4].f + in[1].f / ((double)in[5].i * (eddy_centre_of_rows(site, in) + site->x[2])));
}

/* With the squares: the trend's value at the window's oldest row. */
EDDY_INLINE void eddy_finish_trend_start(EDDY_STEP_PARAMS)
{
    out[0].f = eddy_finite(in[4].f - in[1].f / in[5].f * eddy_centre_of_rows(site, in));
}

enum eddy_rank_ties { EDDY_RANK_MIN, EDDY_RANK_MAX, EDDY_RANK_AVERAGE, EDDY_RANK_FIRST };

/* (x, the ranked rows, those below x, those not above it), with ties as n[1] says; as a share of the rows if n[3]. */
EDDY_INLINE void eddy_finish_rank(EDDY_STEP_PARAMS)
{
    int64_t options = EDDY_SITE_OPTIONS(site), ties = site->n[1];
    int64_t least = options & EDDY_REVERSED ? in[1].i - in[3].i : in[2].i, most = least + (in[3].i - in[2].i) - 1;
    bool is_unranked = (options & EDDY_SKIP_NULL) && eddy_cell_is_null(EDDY_SITE_X_TYPE(site), in[0]);
    /* This row is the latest of its ties, so by order of arrival it ranks last among them. */
    int64_t whole = ties == EDDY_RANK_MIN ? least : most;
    double rank = ties == EDDY_RANK_AVERAGE ? (double)(least + most) / 2 : (double)whole;
    if (site->n[3] || ties == EDDY_RANK_AVERAGE)
        out[0].f = is_unranked ? EDDY_NULL_FLOAT : site->n[3] ? (rank + 1) / (double)in[1].i : rank;
    else
        out[0].i = is_unranked ? EDDY_NULL_INT : whole;
}

/* (x, y): true if the row has both, else NULL. */
EDDY_INLINE void eddy_has_values(EDDY_STEP_PARAMS)
{
    bool lacking = eddy_cell_is_null(EDDY_SITE_X_TYPE(site), in[0]) || eddy_cell_is_null(EDDY_SITE_Y_TYPE(site), in[1]);
    out[0].i = lacking ? EDDY_NULL_INT : 1;
}

/* (count, value): the value once the count has reached the site's window, and NULL before. */
EDDY_INLINE void eddy_finish_warm_up(EDDY_STEP_PARAMS)
{
    out[0] = in[0].i >= EDDY_SITE_WINDOW(site) ? in[1] : eddy_cell_null(EDDY_SITE_X_TYPE(site));
}

EDDY_INLINE void eddy_warm_up_number(EDDY_STEP_PARAMS)
{
    out[0].i = eddy_select(in[0].i >= EDDY_SITE_WINDOW(site), in[1].i, eddy_null_number(EDDY_SITE_X_TYPE(site)));
}

#endif
