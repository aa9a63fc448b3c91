/* Exponentially weighted moments, by Welford's update with weights. Generated kernels include this header. */
#ifndef EDDY_SCRIPT_OPS_STATEFUL_EWM_H
#define EDDY_SCRIPT_OPS_STATEFUL_EWM_H

#include "script/ops/stateful/finish.h"
#include "script/ops/stateful/moments.h"

enum eddy_ewm_kind { EDDY_EWM_MEAN, EDDY_EWM_VAR, EDDY_EWM_STD, EDDY_EWM_COV, EDDY_EWM_CORR };

#define EDDY_EWM_KIND(site) ((site)->n[3])
#define EDDY_EWM_LEAST(site) ((site)->n[4])
#define EDDY_EWM_ALPHA(site) ((site)->x[2])

enum { EDDY_EWM_ADJUST = 64, EDDY_EWM_BIAS = 128 };

/* A mean needs only the members before `mean_y`. */
struct eddy_ewm {
    int64_t count;
    double result;
    double weight; /* the sum of the weights */
    struct eddy_wide mean_x, mean_y;
    double unlike; /* the square of that sum less the sum of the squares, over the former: kept, as it would cancel */
    double xx, xy, yy; /* weighted means of the products of deviations */
};

/* Moves the mean toward `x` from the nearer end, and returns the gap between them. */
EDDY_INLINE double eddy_pull_mean(struct eddy_wide *mean, struct eddy_wide x, double old_share, double new_share)
{
    double gap = eddy_wide_difference(x, *mean);
    if (new_share > old_share)
        *mean = x;
    eddy_move_mean(mean, new_share > old_share ? -gap * old_share : gap * new_share);
    return gap;
}

EDDY_INLINE double eddy_second_moment(const struct eddy_site *site, const struct eddy_ewm *ewm)
{
    if (EDDY_EWM_KIND(site) == EDDY_EWM_CORR)
        return eddy_correlation(ewm->xy, ewm->xx, ewm->yy);
    double moment = (EDDY_SITE_OPTIONS(site) & EDDY_EWM_BIAS ? ewm->xy : ewm->xy / ewm->unlike) /
                    (EDDY_SITE_X_UNIT(site) * EDDY_SITE_Y_UNIT(site));
    return EDDY_EWM_KIND(site) == EDDY_EWM_STD ? __builtin_sqrt(moment) : moment;
}

EDDY_INLINE void eddy_take_values(const struct eddy_site *site, struct eddy_ewm *ewm, struct eddy_wide x,
                                  struct eddy_wide y)
{
    bool adjust = EDDY_SITE_OPTIONS(site) & EDDY_EWM_ADJUST;
    double weight = adjust ? 1 : EDDY_EWM_ALPHA(site), total = ewm->weight + weight;
    double old_share = ewm->weight / total, new_share = weight / total;
    ewm->count++;
    ewm->weight = adjust ? total : 1;
    double gap_x = eddy_pull_mean(&ewm->mean_x, x, old_share, new_share);
    if (EDDY_EWM_KIND(site) == EDDY_EWM_MEAN) {
        ewm->result = eddy_unscaled(ewm->mean_x.high, EDDY_SITE_X_UNIT(site));
        return;
    }
    double gap_y = eddy_pull_mean(&ewm->mean_y, y, old_share, new_share);
    if (old_share > 0) {
        ewm->xx = old_share * (ewm->xx + new_share * gap_x * gap_x);
        ewm->xy = old_share * (ewm->xy + new_share * gap_x * gap_y);
        ewm->yy = old_share * (ewm->yy + new_share * gap_y * gap_y);
    } else {
        ewm->xx = ewm->xy = ewm->yy = 0;
    }
    ewm->unlike = old_share * (old_share * ewm->unlike + 2 * new_share);
    ewm->result = eddy_second_moment(site, ewm);
}

EDDY_INLINE void eddy_ewm(EDDY_STEP_PARAMS)
{
    struct eddy_ewm *ewm = state;
    struct eddy_wide x = eddy_wide_of(EDDY_SITE_X_TYPE(site), in[0]), y = eddy_wide_of(EDDY_SITE_Y_TYPE(site), in[1]);
    bool present = !__builtin_isnan(x.high) && !__builtin_isnan(y.high);
    if (present || !(EDDY_SITE_OPTIONS(site) & EDDY_SKIP_NULL))
        ewm->weight *= 1 - EDDY_EWM_ALPHA(site);
    if (present)
        eddy_take_values(site, ewm, x, y);
    out[0].f = ewm->count >= EDDY_EWM_LEAST(site) ? eddy_finite(ewm->result) : EDDY_NULL_FLOAT;
}

#endif
