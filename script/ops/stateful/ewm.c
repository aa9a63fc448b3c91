/* Reads the arguments of the exponentially weighted moments. */
#include "script/ops/stateful/ewm.h"

#include "script/ops/stateful/rules.h"

#include <math.h>

#define EDDY_STEP_HEADER "script/ops/stateful/ewm.h"
EDDY_DEFINE_STEP(eddy_ewm, 2, 1);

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
    enum eddy_ewm_kind kind = (enum eddy_ewm_kind)eddy_op_options(binding);
    const struct eddy_term *x = eddy_series_arg(binding, "X", EDDY_NEED_DIGITS), *y = x;
    if (kind >= EDDY_EWM_COV && eddy_term_arg(binding, "other"))
        y = eddy_series_arg(binding, "other", EDDY_NEED_DIGITS);
    if (!x || !y)
        return NULL;
    int64_t options = eddy_const_bool(binding, "adjust", true) ? EDDY_EWM_ADJUST : 0;
    options |= eddy_const_bool(binding, "ignoreNA", false) ? EDDY_SKIP_NULL : 0;
    options |= eddy_const_bool(binding, "bias", false) ? EDDY_EWM_BIAS : 0;
    int64_t least = eddy_const_int(binding, "minPeriods", 0, 0, INT64_MAX);
    struct eddy_site site = eddy_frame_site(&(struct eddy_frame){.binding = binding}, x, y, options);
    EDDY_EWM_KIND(&site) = kind;
    EDDY_EWM_LEAST(&site) = least > 1 ? least : 1;
    EDDY_EWM_ALPHA(&site) = read_alpha(binding);
    size_t size = kind == EDDY_EWM_MEAN ? offsetof(struct eddy_ewm, mean_y) : sizeof(struct eddy_ewm);
    return eddy_simple_node(binding, &eddy_ewm_step, EDDY_DOUBLE, size, site, EDDY_INPUTS(x, y));
}
