/* The averages of the TA-Lib kind, and mavg with weights. */
#include "script/ops/stateful/accumulators.h"
#include "script/ops/stateful/queue.h"
#include "script/ops/stateful/recursive.h"
#include "script/ops/stateful/rules.h"
#include "script/ops/stateful/windows.h"

#include <math.h>

#define EDDY_STEP_HEADER "script/ops/stateful/recursive.h"
EDDY_DEFINE_STEP(eddy_gema, 1, 1, .takes_infinity = 1, .unchecked_name = "eddy_gema_unchecked");
EDDY_DEFINE_STEP(eddy_early_ema, 1, 1);
EDDY_DEFINE_STEP(eddy_rows_from_value, 1, 1);

const struct eddy_term *eddy_after_first_value(struct eddy_binding *binding, const struct eddy_term *results,
                                               const struct eddy_term *x, int64_t rows)
{
    const struct eddy_term *count =
        eddy_simple_node(binding, &eddy_rows_from_value_step, EDDY_LONG, sizeof(int64_t), EDDY_SITE(0), EDDY_INPUTS(x));
    return eddy_warmed_up(binding, results, count, rows);
}

/* Takes (X, weights), and gives the weighted mean and the count of values. */
static void weighted_window(EDDY_STEP_PARAMS)
{
    struct eddy_queue *rows = state;
    *(double *)eddy_queue_push(rows, sizeof(double)) = in[0].f;
    if (eddy_queue_bytes(rows) > in[1].s.length * sizeof(double))
        eddy_queue_pop(rows, sizeof(double));
    size_t count = eddy_queue_bytes(rows) / sizeof(double);
    const double *values = eddy_queue_front(rows), *weights = (const double *)in[1].s.data + (in[1].s.length - count);
    struct eddy_weighted total = {0};
    for (size_t i = 0; i < count; i++)
        eddy_weighted_add(site, &total, (eddy_cell[]){{.f = values[i]}, {.f = weights[i]}}, NULL, run);
    eddy_weighted_result(site, &total, NULL, out, run);
    out[0].f = eddy_finite(out[0].f / out[1].f);
    out[1].i = total.count;
}

const struct eddy_term *eddy_bind_mavg(struct eddy_binding *binding)
{
    static const struct eddy_step step = {.step_name = "weighted_window", .step = weighted_window, .buffers = 1};
    static const eddy_type types[] = {EDDY_DOUBLE, EDDY_LONG};
    const struct eddy_term *weights = eddy_term_arg(binding, "window");
    if (!weights || !weights->constant || !eddy_type_is_array(weights->type))
        return eddy_bind_moving(binding);
    int64_t window = (int64_t)weights->constant->count;
    if (!eddy_type_is_numeric(eddy_type_element(weights->type)) || window < 1 || window > EDDY_LONGEST_WINDOW)
        return eddy_bind_fail(binding, "window", "must be an integer, or a vector of 1 to %d weights",
                              EDDY_LONGEST_WINDOW);
    const struct eddy_term *results =
        eddy_node(binding, &(struct eddy_node_spec){&step,
                                                    EDDY_INPUTS(eddy_series_arg(binding, "X", EDDY_NEED_DOUBLE),
                                                                eddy_cast(binding, weights, EDDY_ARRAY(EDDY_DOUBLE))),
                                                    types, EDDY_COUNT(types), .state_size = sizeof(struct eddy_queue)});
    int64_t least = eddy_const_int(binding, "minPeriods", 0, 1, window);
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

/* Its three buffers come first: the values', and the two of the window over the steps between them. */
struct kama {
    struct eddy_buffer values; /* a ring of the last `window` */
    char steps[sizeof(struct eddy_stacks) + sizeof(struct eddy_float_sum)];
    int64_t count;
    double last, average;
};

static void kama(EDDY_STEP_PARAMS)
{
    const double fastest = 2.0 / 3, slowest = 2.0 / 31;
    struct kama *kama = state;
    int64_t window = EDDY_SITE_WINDOW(site);
    double x = in[0].f;
    if (!isnan(x)) {
        eddy_cell path[4], step[] = {{.f = fabs(x - kama->last)}, {.i = kama->count}};
        eddy_float_sum_accumulator.sliding.step(site, kama->steps, step, path, run);
        if (kama->count < window) {
            *(double *)eddy_buffer_extend(&kama->values, sizeof x) = kama->average = x;
        } else {
            double *oldest = (double *)kama->values.data + kama->count % window;
            double efficiency = path[0].f > 0 ? fabs(x - *oldest) / path[0].f : 1;
            double speed = efficiency * (fastest - slowest) + slowest;
            kama->average += speed * speed * (x - kama->average);
            *oldest = x;
        }
        kama->last = x;
        kama->count++;
    }
    out[0].f = kama->count > window ? eddy_finite(kama->average) : EDDY_NULL_FLOAT;
}

const struct eddy_term *eddy_bind_kama(struct eddy_binding *binding)
{
    static const struct eddy_step step = {.step_name = "kama", .step = kama, .buffers = 3};
    struct average of = read_average(binding);
    return eddy_simple_node(binding, &step, EDDY_DOUBLE, sizeof(struct kama),
                            EDDY_SITE(.n = {EDDY_DOUBLE, 0, 0, of.window}), EDDY_INPUTS(of.x));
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
