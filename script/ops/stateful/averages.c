/* The averages of the TA-Lib kind, and mavg with weights. */
#include "script/ops/stateful/recursive.h"
#include "script/ops/stateful/rules.h"

#include <math.h>

#define EDDY_STEP_HEADER "script/ops/stateful/recursive.h"
EDDY_DEFINE_STEP(eddy_gema, 1, 1, .takes_infinity = 1, .unchecked_name = "eddy_gema_unchecked");
EDDY_DEFINE_STEP(eddy_early_ema, 1, 1);
EDDY_DEFINE_STEP(eddy_rows_from_value, 1, 1);
#undef EDDY_STEP_HEADER
#define EDDY_STEP_HEADER "script/ops/stateful/recent.h"
EDDY_DEFINE_RECENT_STEPS(eddy_recent_weighted, 2, 2, 1);

const struct eddy_term *eddy_after_first_value(struct eddy_binding *binding, const struct eddy_term *results,
                                               const struct eddy_term *x, int64_t rows)
{
    const struct eddy_term *count =
        eddy_simple_node(binding, &eddy_rows_from_value_step, EDDY_LONG, sizeof(int64_t), EDDY_SITE(0), EDDY_INPUTS(x));
    return eddy_warmed_up(binding, results, count, rows);
}

/* If positive weights rise or fall evenly, the first of them over their step; else NaN. */
static double first_of_even_weights(eddy_span weights)
{
    const double *weight = weights.data, step = weight[1] - weight[0];
    for (size_t i = 0; i < weights.length; i++)
        if (weight[i] != weight[0] + step * (double)i || !(weight[i] > 0) || step == 0)
            return NAN;
    /* A weight far below the step would be lost beside the rows' positions. */
    return fmin(weight[0], weight[weights.length - 1]) >= fabs(step) ? weight[0] / step : NAN;
}

const struct eddy_term *eddy_bind_mavg(struct eddy_binding *binding)
{
    static const eddy_type types[] = {EDDY_DOUBLE, EDDY_LONG};
    const struct eddy_term *weights = eddy_term_arg(binding, "window");
    if (!weights || !weights->constant || !eddy_type_is_array(weights->type))
        return eddy_bind_moving(binding);
    int64_t window = (int64_t)weights->constant->count;
    if (!eddy_type_is_numeric(eddy_type_element(weights->type)) || window < 1 || window > EDDY_LONGEST_WINDOW)
        return eddy_bind_fail(binding, "window", "must be an integer, or a vector of 1 to %d weights",
                              EDDY_LONGEST_WINDOW);
    int64_t least = eddy_const_int(binding, "minPeriods", 0, 1, window);
    struct eddy_frame frame = {binding, EDDY_LAST_ROWS, eddy_series_arg(binding, "X", EDDY_NEED_DOUBLE),
                               .window = window};
    if (!(weights = eddy_cast(binding, weights, EDDY_ARRAY(EDDY_DOUBLE))) || !frame.x)
        return NULL;
    double first = window > EDDY_SHORT_WINDOW && weights->constant ? first_of_even_weights(weights->cell.s) : NAN;
    const struct eddy_term *results =
        isnan(first)
            ? eddy_recent_node(binding, eddy_recent_weighted_steps,
                               (struct eddy_node_spec){NULL, EDDY_INPUTS(frame.x, weights), types, EDDY_COUNT(types),
                                                       sizeof(int64_t),
                                                       .site = eddy_frame_site(&frame, frame.x, NULL, 0)})
            : eddy_term_list(binding, EDDY_INPUTS(eddy_linear_mean(&frame, first), eddy_stat_count(&frame, 0)));
    return eddy_warmed_up(binding, eddy_result_at(results, 0),
                          least ? eddy_result_at(results, 1) : eddy_rows_so_far(binding), least ? least : window);
}

/* The arguments that all of these share. */
struct average {
    struct eddy_binding *binding;
    const struct eddy_term *x;
    int64_t window;
};

static struct average read_average(struct eddy_binding *binding)
{
    struct average average = {binding, eddy_series_arg(binding, "X", EDDY_NEED_DOUBLE),
                              eddy_const_int(binding, "window", 0, 1, EDDY_LONGEST_WINDOW)};
    if (average.window < 1)
        average.x = eddy_bind_fail(binding, "window", "must be given");
    return average;
}

static const struct eddy_term *smoothed(struct average of, double alpha)
{
    return eddy_simple_node(of.binding, &eddy_gema_step, EDDY_DOUBLE, sizeof(struct eddy_average),
                            EDDY_SITE(.n = {of.window}, .x = {alpha}), EDDY_INPUTS(of.x));
}

static const struct eddy_term *ema(struct average of)
{
    return smoothed(of, 2 / (double)(of.window + 1));
}

const struct eddy_term *eddy_bind_gema(struct eddy_binding *binding)
{
    double alpha = eddy_const_double(binding, "alpha", NAN);
    if (!(alpha > 0 && alpha <= 1))
        return eddy_bind_fail(binding, "alpha", "must be above 0 and at most 1");
    return smoothed(read_average(binding), alpha);
}

const struct eddy_term *eddy_bind_ema(struct eddy_binding *binding)
{
    struct average of = read_average(binding);
    if (!eddy_const_bool(binding, "warmup", false))
        return ema(of);
    return eddy_simple_node(binding, &eddy_early_ema_step, EDDY_DOUBLE, sizeof(struct eddy_average),
                            EDDY_SITE(.n = {of.window}), EDDY_INPUTS(of.x));
}

const struct eddy_term *eddy_bind_wilder(struct eddy_binding *binding)
{
    struct average of = read_average(binding);
    return of.x ? smoothed(of, 1 / (double)of.window) : NULL;
}

static const struct eddy_term *sma(struct average of)
{
    struct eddy_frame frame = {of.binding, EDDY_LAST_ROWS, .x = of.x, .window = of.window};
    return of.x ? eddy_after_first_value(of.binding, eddy_stat_avg(&frame, 0), of.x, of.window) : NULL;
}

const struct eddy_term *eddy_bind_sma(struct eddy_binding *binding)
{
    return sma(read_average(binding));
}

const struct eddy_term *eddy_bind_trima(struct eddy_binding *binding)
{
    struct average of = read_average(binding);
    const struct eddy_term *inner = sma((struct average){binding, of.x, of.window / 2 + 1});
    return sma((struct average){binding, inner, (of.window + 1) / 2});
}

/* The sum of weights[k] times the ema taken k + 1 times. */
static const struct eddy_term *mix_of_emas(struct eddy_binding *binding, const double *weights, size_t count)
{
    struct average of = read_average(binding);
    const struct eddy_term *sum = NULL;
    for (size_t k = 0; k < count; k++) {
        of.x = ema(of);
        if (weights[k] == 0 && k + 1 < count)
            continue;
        const struct eddy_term *part = eddy_apply(binding, "mul", eddy_double_constant(binding, weights[k]), of.x);
        sum = sum ? eddy_apply(binding, "add", sum, part) : part;
    }
    return sum;
}

const struct eddy_term *eddy_bind_dema(struct eddy_binding *binding)
{
    return mix_of_emas(binding, (const double[]){2, -1}, 2);
}

const struct eddy_term *eddy_bind_tema(struct eddy_binding *binding)
{
    return mix_of_emas(binding, (const double[]){3, -3, 1}, 3);
}

const struct eddy_term *eddy_bind_t3(struct eddy_binding *binding)
{
    double v = eddy_const_double(binding, "vfactor", 1), v2 = v * v, v3 = v2 * v;
    if (!(v >= 0 && v <= 1))
        return eddy_bind_fail(binding, "vfactor", "must be from 0 to 1");
    const double weights[] = {0, 0, 1 + 3 * v + 3 * v2 + v3, -(3 * v + 6 * v2 + 3 * v3), 3 * v2 + 3 * v3, -v3};
    return mix_of_emas(binding, weights, EDDY_COUNT(weights));
}

/* A slot has the step to a value from the one before, and the value. */
struct kama {
    struct eddy_float_total path;
    double last, average;
    int64_t count;
};

static void kama(EDDY_STEP_PARAMS)
{
    const double fastest = 2.0 / 3, slowest = 2.0 / 31, x = in[0].f;
    int64_t window = EDDY_SITE_WINDOW(site);
    struct kama *kama = (struct kama *)(eddy_recent_of(site, state) + 1);
    if (!isnan(x)) {
        struct eddy_turn turn = eddy_take_slot(site, state, sizeof *kama, 2, eddy_null_word(EDDY_DOUBLE));
        double path = eddy_slide_total(&kama->path, turn, 2, fabs(x - kama->last));
        if (kama->count++ < window) {
            kama->average = x;
        } else {
            double efficiency = path > 0 ? fabs(x - turn.slot[1].f) / path : 1;
            double speed = efficiency * (fastest - slowest) + slowest;
            kama->average += speed * speed * (x - kama->average);
        }
        turn.slot[1].f = kama->last = x;
    }
    out[0].f = kama->count > window ? eddy_finite(kama->average) : EDDY_NULL_FLOAT;
}
#undef EDDY_STEP_HEADER
#define EDDY_STEP_HEADER NULL
EDDY_DEFINE_RECENT_STEPS(kama, 1, 1, 2);

const struct eddy_term *eddy_bind_kama(struct eddy_binding *binding)
{
    struct average of = read_average(binding);
    return eddy_recent_node(binding, kama_steps,
                            (struct eddy_node_spec){NULL, &of.x, 1, &(eddy_type){EDDY_DOUBLE}, 1, sizeof(struct kama),
                                                    .site.n = {EDDY_DOUBLE, 0, 0, of.window}});
}

const struct eddy_term *eddy_bind_ma(struct eddy_binding *binding)
{
    static const char *const kinds[] = {"sma", "ema", "wma", "dema", "tema", "trima", "kama", NULL, "t3"};
    int64_t kind = eddy_const_int(binding, "maType", 0, 0, EDDY_COUNT(kinds) - 1);
    struct average of = read_average(binding);
    if (eddy_bind_failed(binding))
        return NULL;
    if (!kinds[kind])
        return eddy_bind_fail(binding, "maType", "must be from 0 to 6, or 8: type 7, MAMA, is not supported");
    return eddy_apply(binding, kinds[kind], of.x, eddy_long_constant(binding, of.window));
}
