/* Exponentially weighted moments, by Welford's update with weights. */
#include "script/ops/stateful/finish.h"
#include "script/ops/stateful/moments.h"
#include "script/ops/stateful/rules.h"

#include <math.h>

#define SITE_KIND(site) ((site)->n[3])
#define SITE_LEAST(site) ((site)->n[4])
#define SITE_ALPHA(site) ((site)->x[2])

enum { ADJUST = 64, BIAS = 128 };

/* A mean needs only the members before `mean_y`. */
struct ewm {
    int64_t count;
    double result;
    double weight; /* the sum of the weights */
    struct eddy_wide mean_x, mean_y;
    double unlike; /* the square of that sum less the sum of the squares, over the former: kept, as it would cancel */
    double xx, xy, yy; /* weighted means of the products of deviations */
};

/* Moves the mean toward `x` from the nearer end, and returns the gap between them. */
static double pull_mean(struct eddy_wide *mean, struct eddy_wide x, double old_share, double new_share)
{
    double gap = eddy_wide_difference(x, *mean);
    if (new_share > old_share)
        *mean = x;
    eddy_move_mean(mean, new_share > old_share ? -gap * old_share : gap * new_share);
    return gap;
}

static double second_moment(const struct eddy_site *site, const struct ewm *ewm)
{
    if (SITE_KIND(site) == EDDY_EWM_CORR)
        return eddy_correlation(ewm->xy, ewm->xx, ewm->yy);
    double moment = (EDDY_SITE_OPTIONS(site) & BIAS ? ewm->xy : ewm->xy / ewm->unlike) /
                    (EDDY_SITE_X_UNIT(site) * EDDY_SITE_Y_UNIT(site));
    return SITE_KIND(site) == EDDY_EWM_STD ? sqrt(moment) : moment;
}

static void take_values(const struct eddy_site *site, struct ewm *ewm, struct eddy_wide x, struct eddy_wide y)
{
    bool adjust = EDDY_SITE_OPTIONS(site) & ADJUST;
    double weight = adjust ? 1 : SITE_ALPHA(site), total = ewm->weight + weight;
    double old_share = ewm->weight / total, new_share = weight / total;
    ewm->count++;
    ewm->weight = adjust ? total : 1;
    double gap_x = pull_mean(&ewm->mean_x, x, old_share, new_share);
    if (SITE_KIND(site) == EDDY_EWM_MEAN) {
        ewm->result = eddy_unscaled(ewm->mean_x.high, EDDY_SITE_X_UNIT(site));
        return;
    }
    double gap_y = pull_mean(&ewm->mean_y, y, old_share, new_share);
    if (old_share > 0) {
        ewm->xx = old_share * (ewm->xx + new_share * gap_x * gap_x);
        ewm->xy = old_share * (ewm->xy + new_share * gap_x * gap_y);
        ewm->yy = old_share * (ewm->yy + new_share * gap_y * gap_y);
    } else {
        ewm->xx = ewm->xy = ewm->yy = 0;
    }
    ewm->unlike = old_share * (old_share * ewm->unlike + 2 * new_share);
    ewm->result = second_moment(site, ewm);
}

static void ewm_step(EDDY_STEP_PARAMS)
{
    struct ewm *ewm = state;
    struct eddy_wide x = eddy_wide_of(EDDY_SITE_X_TYPE(site), in[0]), y = eddy_wide_of(EDDY_SITE_Y_TYPE(site), in[1]);
    bool present = !isnan(x.high) && !isnan(y.high);
    if (present || !(EDDY_SITE_OPTIONS(site) & EDDY_SKIP_NULL))
        ewm->weight *= 1 - SITE_ALPHA(site);
    if (present)
        take_values(site, ewm, x, y);
    out[0].f = ewm->count >= SITE_LEAST(site) ? eddy_finite(ewm->result) : EDDY_NULL_FLOAT;
}

static double read_alpha(struct eddy_binding *binding)
{
    double com = eddy_const_double(binding, "com", NAN), span = eddy_const_double(binding, "span", NAN);
    double half_life = eddy_const_double(binding, "halfLife", NAN), alpha = eddy_const_double(binding, "alpha", NAN);
    if (!isnan(com) + !isnan(span) + !isnan(half_life) + !isnan(alpha) != 1)
        eddy_bind_fail(binding, NULL, "takes exactly one of com, span, halfLife and alpha");
    else if (com < 0)
        eddy_bind_fail(binding, "com", "must not be negative");
    else if (span < 1)
        eddy_bind_fail(binding, "span", "must be at least 1");
    else if (half_life <= 0)
        eddy_bind_fail(binding, "halfLife", "must be positive");
    else if (alpha <= 0 || alpha > 1)
        eddy_bind_fail(binding, "alpha", "must be above 0 and at most 1");
    if (!isnan(half_life))
        return -expm1(-M_LN2 / half_life);
    return !isnan(com) ? 1 / (1 + com) : !isnan(span) ? 2 / (span + 1) : alpha;
}

const struct eddy_term *eddy_bind_ewm(struct eddy_binding *binding)
{
    static const struct eddy_step step = {.step_name = "ewm", .step = ewm_step};
    enum eddy_ewm kind = (enum eddy_ewm)eddy_op_options(binding);
    const struct eddy_term *x = eddy_series_arg(binding, "X", EDDY_NEED_DIGITS), *y = x;
    if (kind >= EDDY_EWM_COV && eddy_term_arg(binding, "other"))
        y = eddy_series_arg(binding, "other", EDDY_NEED_DIGITS);
    if (!x || !y)
        return NULL;
    int64_t options = eddy_const_bool(binding, "adjust", true) ? ADJUST : 0;
    options |= eddy_const_bool(binding, "ignoreNA", false) ? EDDY_SKIP_NULL : 0;
    options |= eddy_const_bool(binding, "bias", false) ? BIAS : 0;
    int64_t least = eddy_const_int(binding, "minPeriods", 0, 0, INT64_MAX);
    struct eddy_site site = eddy_frame_site(&(struct eddy_frame){.binding = binding}, x, y, options);
    SITE_KIND(&site) = kind;
    SITE_LEAST(&site) = least > 1 ? least : 1;
    SITE_ALPHA(&site) = read_alpha(binding);
    size_t size = kind == EDDY_EWM_MEAN ? offsetof(struct ewm, mean_y) : sizeof(struct ewm);
    return eddy_simple_node(binding, &step, EDDY_DOUBLE, size, site, EDDY_INPUTS(x, y));
}
