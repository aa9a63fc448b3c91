/* The aggregates and state functions. A family is one statistic in several frames. */
#include "script/ops/ops.h"
#include "script/ops/stateful/ewm.h"
#include "script/ops/stateful/rules.h"
#include "script/ops/stateful/stateful.h"

#include <string.h>

#define STATISTIC(rule, options) (&(const struct eddy_statistic){rule, options})
#define ENTRY(op_name, op_params, op_summary, op_kind, rule, ...) \
    { \
        .name = (op_name), .params = (op_params), .summary = (op_summary), .kind = (op_kind), .bind = (rule), \
        __VA_ARGS__ \
    }
#define STATE(name, params, summary, ...) ENTRY(name, params, summary, EDDY_OP_STATE, __VA_ARGS__)

/* A statistic is: its name, its series, the parameters after them, what it is, and its rule with options. */
#define WHOLE(name, series, more, what, rule, options, ...) \
    ENTRY(name, series more, "The " what ".", EDDY_OP_AGGREGATE, eddy_bind_aggregate, \
          .data = STATISTIC(rule, options), __VA_ARGS__)
#define CUM(name, series, more, what, rule, options) \
    STATE("cum" name, series more, "The " what ", over the rows so far.", eddy_bind_cumulative, \
          .data = STATISTIC(rule, options))
#define M(name, series, more, what, rule, options) \
    STATE("m" name, series ", window" more ", [minPeriods]", "The " what ", over the last window rows.", \
          eddy_bind_moving, .data = STATISTIC(rule, options))
#define TM(name, series, more, what, rule, options) \
    STATE("tm" name, "T, " series ", window" more, "The " what ", over the rows with a time in (T - window, T].", \
          eddy_bind_timed, .data = STATISTIC(rule, options))
#define TOP_OPTIONS ", [ascending=true], [tiesMethod]"
#define TOPS(name, series, more, what, rule, options) \
    STATE("cum" name "TopN", series ", S, top" more TOP_OPTIONS, "The " what ", over the top rows by S so far.", \
          eddy_bind_cumulative_top, .data = STATISTIC(rule, options)), \
        STATE("m" name "TopN", series ", S, window, top" more TOP_OPTIONS, \
              "The " what ", over the top rows by S among the last window rows.", eddy_bind_moving_top, \
              .data = STATISTIC(rule, options)), \
        STATE("tm" name "TopN", "T, " series ", S, window, top" more TOP_OPTIONS, \
              "The " what ", over the top rows by S with a time in (T - window, T].", eddy_bind_timed_top, \
              .data = STATISTIC(rule, options))

#define WINDOWED(...) WHOLE(__VA_ARGS__), M(__VA_ARGS__), TM(__VA_ARGS__)
#define RUNNING(...) WHOLE(__VA_ARGS__), CUM(__VA_ARGS__)
#define COMMON(...) WINDOWED(__VA_ARGS__), CUM(__VA_ARGS__)
#define RANKED(...) COMMON(__VA_ARGS__), TOPS(__VA_ARGS__)
#define APPLY(family, ...) family(__VA_ARGS__)

#define AVG "avg", "X", "", "mean of X", eddy_stat_avg, 0
#define GREATEST "greatest value of X", eddy_stat_extreme, 0
#define LEAST "least value of X", eddy_stat_extreme, EDDY_REVERSED
#define SKEW "skew", "X", ", [biased=true]", "skewness of X", eddy_stat_skew, 0
#define KURTOSIS "kurtosis", "X", ", [biased=true]", "kurtosis of X, without subtracting 3", eddy_stat_kurtosis, 0
#define RANK_OPTIONS ", [ignoreNA=true], [tiesMethod='min'], [percent=false]"
#define LAST_VALUE (EDDY_LATEST_TIE | EDDY_SKIP_NULL)

static const struct eddy_op statistics[] = {
    COMMON("count", "X", "", "number of values of X that are not NULL", eddy_stat_count, 0),
    RANKED("sum", "X", "", "sum of X", eddy_stat_sum, 0),
    WINDOWED("sum2", "X", "", "sum of the squares of X", eddy_stat_sum2, 0),
    COMMON("prod", "X", "", "product of X", eddy_stat_prod, 0),
    APPLY(RUNNING, AVG),
    APPLY(TM, AVG),
    APPLY(TOPS, AVG),
    STATE("mavg", "X, window|weights, [minPeriods]",
          "The mean of X over the last window rows; window may be a vector of weights, oldest first.", eddy_bind_mavg,
          .data = STATISTIC(eddy_stat_avg, 0), .whole = "window"),
    WHOLE("mean", "X", "", "mean of X", eddy_stat_avg, 0),
    WHOLE("max", "X", ", [Y]", "greatest value of X; with Y, the greater of each pair", eddy_stat_extreme, 0,
          .binary = &eddy_binary_max),
    WHOLE("min", "X", ", [Y]", "least value of X; with Y, the lesser of each pair", eddy_stat_extreme, EDDY_REVERSED,
          .binary = &eddy_binary_min),
    APPLY(CUM, "max", "X", "", GREATEST),
    APPLY(M, "max", "X", "", GREATEST),
    APPLY(TM, "max", "X", "", GREATEST),
    APPLY(CUM, "min", "X", "", LEAST),
    APPLY(M, "min", "X", "", LEAST),
    APPLY(TM, "min", "X", "", LEAST),
    RANKED("var", "X", "", "sample variance of X", eddy_stat_variance, 0),
    RANKED("varp", "X", "", "population variance of X", eddy_stat_variance, EDDY_POPULATION),
    RANKED("std", "X", "", "sample standard deviation of X", eddy_stat_variance, EDDY_ROOT),
    RANKED("stdp", "X", "", "population standard deviation of X", eddy_stat_variance, EDDY_POPULATION | EDDY_ROOT),
    RANKED("covar", "X, Y", "", "sample covariance of X and Y", eddy_stat_covariance, 0),
    RANKED("covarp", "X, Y", "", "population covariance of X and Y", eddy_stat_covariance, EDDY_POPULATION),
    RANKED("corr", "X, Y", "", "Pearson correlation of X and Y", eddy_stat_corr, 0),
    RANKED("wsum", "X, Y", "", "sum of X times Y", eddy_stat_wsum, 0),
    COMMON("wavg", "X, Y", "", "mean of X, weighted by Y", eddy_stat_wavg, 0),
    COMMON("beta", "Y, X", "", "least-squares slope of Y on X", eddy_stat_beta, 0),
    TOPS("beta", "X, Y", "", "least-squares slope of X on Y", eddy_stat_beta, 0),
    M("slr", "Y, X", "", "intercept and slope of the least-squares line of Y on X", eddy_stat_regression, 0),
    APPLY(WINDOWED, SKEW),
    APPLY(TOPS, SKEW),
    APPLY(WINDOWED, KURTOSIS),
    APPLY(TOPS, KURTOSIS),
    COMMON("med", "X", "", "median of X", eddy_stat_percentile, 0),
    COMMON("percentile", "X, percent", ", [interpolation='linear']", "value below which that percentage of X lies",
           eddy_stat_percentile, 0),
    M("rank", "X, ascending", RANK_OPTIONS, "rank of this row's X, from 0", eddy_stat_rank, 0),
    TM("rank", "X, ascending", RANK_OPTIONS, "rank of this row's X, from 0", eddy_stat_rank, 0),
    M("mad", "X", ", [useMedian=false]", "mean or median absolute deviation of X", eddy_stat_mad, 0),
    M("maxPositiveStreak", "X", "", "largest sum of a run of positive values of X", eddy_stat_streak, 0),
    WHOLE("size", "X", "", "number of elements of X, NULLs included", eddy_stat_size, 0),
    WHOLE("first", "X", "", "first element of X, even if it is NULL", eddy_stat_end, 0),
    WHOLE("last", "X", "", "last element of X, even if it is NULL", eddy_stat_end, EDDY_LATEST_TIE),
    TM("first", "X", "", "X of the oldest row, even if it is NULL", eddy_stat_oldest, 0),
    TM("last", "X", "", "X of the newest row, even if it is NULL", eddy_stat_oldest, EDDY_LATEST_TIE),
    RUNNING("firstNot", "X", ", [k]", "first value of X that is neither NULL nor k", eddy_stat_end, EDDY_SKIP_NULL),
    RUNNING("lastNot", "X", ", [k]", "last value of X that is neither NULL nor k", eddy_stat_end, LAST_VALUE),
    WHOLE("ifirstNot", "X", "", "position of the first value of X that is not NULL, or -1", eddy_stat_first_position,
          0),
    WHOLE("imax", "X", "", "position of the first greatest value of X, or -1", eddy_stat_position, 0),
    WHOLE("imin", "X", "", "position of the first least value of X, or -1", eddy_stat_position, EDDY_REVERSED),
    M("imax", "X", "", "position of the first greatest value of X", eddy_stat_position, 0),
    M("imin", "X", "", "position of the first least value of X", eddy_stat_position, EDDY_REVERSED),
    M("imaxLast", "X", "", "position of the last greatest value of X", eddy_stat_position, EDDY_LATEST_TIE),
    M("iminLast", "X", "", "position of the last least value of X", eddy_stat_position,
      EDDY_REVERSED | EDDY_LATEST_TIE),
    ENTRY("atImax", "location, value", "The value on the first row with the greatest location.", EDDY_OP_AGGREGATE,
          eddy_bind_at_extreme, .data = STATISTIC(NULL, 0)),
    ENTRY("atImin", "location, value", "The value on the first row with the least location.", EDDY_OP_AGGREGATE,
          eddy_bind_at_extreme, .data = STATISTIC(NULL, EDDY_REVERSED)),
    RUNNING("nunique", "X", ", [ignoreNull=false]", "number of distinct values of X", eddy_stat_nunique, 0),
    WHOLE("all", "X", "", "answer to whether every value of X is true", eddy_stat_truth, EDDY_REVERSED),
    WHOLE("any", "X", "", "answer to whether any value of X is true", eddy_stat_truth, 0),
    WHOLE("toArray", "X", "", "elements of X, NULLs included, as one array cell", eddy_stat_to_array, 0),
    {0},
};

static const struct eddy_op neighbours[] = {
    STATE("prev", "X", "X of the row before.", eddy_bind_move),
    STATE("move", "X, steps", "X of the row that many steps back.", eddy_bind_move),
    STATE("tmove", "T, X, window", "X of the last row with a time at or before T - window.", eddy_bind_tmove),
    STATE("mfirst", "X, window, [minPeriods]", "X of the oldest of the last window rows.", eddy_bind_mfirst),
    STATE("mlast", "X, window, [minPeriods]", "X of this row, once window or minPeriods rows have come.",
          eddy_bind_mlast),
    STATE("movingWindowData", "X, window, [fixed=false]",
          "The last window rows of X as an array; fixed pads it in front with NULL.", eddy_bind_window_data),
    STATE("tmovingWindowData", "T, X, window, [leftClosed=false]",
          "X of the rows with a time in (T - window, T] as an array.", eddy_bind_timed_window_data),
    STATE("deltas", "X, [n=1]", "X less its value n rows back.", eddy_bind_deltas),
    STATE("ratios", "X", "X over its value on the row before.", eddy_bind_ratios),
    STATE("percentChange", "X, [n=1]", "X over its value n rows back, less 1.", eddy_bind_percent_change),
    STATE("ffill", "obj, [limit]", "Fills a NULL with the last value, at most limit times in a row.", eddy_bind_ffill),
    STATE("prevState", "X", "The last value before the current run of equal values.", eddy_bind_prev_state),
    STATE("topRange", "X", "How many rows in a row, just before this one, are lower.", eddy_bind_range,
          .data = STATISTIC(NULL, 0)),
    STATE("lowRange", "X", "How many rows in a row, just before this one, are higher.", eddy_bind_range,
          .data = STATISTIC(NULL, EDDY_REVERSED)),
    STATE("sumbars", "X, Y",
          "The fewest latest rows whose X sum to Y or more, or 0; it keeps up to 24 bytes for every row.",
          eddy_bind_sumbars),
    STATE("trueRange", "high, low, close",
          "The largest of high - low and the distances of both from the previous close.", eddy_bind_true_range),
    STATE("cumPositiveStreak", "X", "The sum of the current run of positive values, or 0.", eddy_bind_positive_streak),
    STATE("cummdd", "X, [ratio=true]",
          "The largest fall from a running peak so far, as a share of the peak or as an amount.", eddy_bind_drawdown),
    STATE("iterate", "init, coeffs, input", "coeffs times the previous result, plus input, starting from init.",
          eddy_bind_iterate),
    STATE("dynamicGroupCumsum", "cumValue, prevCumValue, membership, prevMembership, groupCount",
          "One total for each group: a row takes prevCumValue from one and adds cumValue to another, or to the same.",
          eddy_bind_dynamic_groups),
    STATE("dynamicGroupCumcount", "membership, prevMembership, groupCount",
          "One count for each group: a row moves 1 from prevMembership to membership.", eddy_bind_dynamic_groups),
    {0},
};

#define EWM(name, more, what, kind) \
    STATE("ewm" name, "X, [com], [span], [halfLife], [alpha], [minPeriods=0], [adjust=true], [ignoreNA=false]" more, \
          "The exponentially weighted " what "; give one of com, span, halfLife and alpha.", eddy_bind_ewm, \
          .data = STATISTIC(NULL, kind))

static const struct eddy_op averages[] = {
    STATE("gema", "X, window, alpha", "The mean of the first window values, then smoothed with alpha.", eddy_bind_gema),
    STATE("ema", "X, window, [warmup=false]",
          "gema with alpha 2/(window+1); warmup gives results from the first value.", eddy_bind_ema),
    STATE("wilder", "X, window", "gema with alpha 1/window.", eddy_bind_wilder),
    STATE("sma", "X, window", "mavg, with its warm-up counted from the first value.", eddy_bind_sma),
    STATE("wma", "X, window", "sma with weights 1 to window.", eddy_bind_wma),
    STATE("trima", "X, window", "The triangular moving average: an sma of an sma.", eddy_bind_trima),
    STATE("dema", "X, window", "The double exponential moving average.", eddy_bind_dema),
    STATE("tema", "X, window", "The triple exponential moving average.", eddy_bind_tema),
    STATE("t3", "X, window, [vfactor=1.0]", "Tillson's T3 moving average.", eddy_bind_t3),
    STATE("kama", "X, window", "Kaufman's adaptive moving average.", eddy_bind_kama),
    STATE("ma", "X, window, maType", "By maType: 0 sma, 1 ema, 2 wma, 3 dema, 4 tema, 5 trima, 6 kama, 8 t3.",
          eddy_bind_ma),
    STATE("linearTimeTrend", "X, window", "The intercept and slope of the last window rows against 0, 1, 2 and so on.",
          eddy_bind_linear_time_trend),
    EWM("Mean", "", "mean", EDDY_EWM_MEAN),
    EWM("Var", ", [bias=false]", "variance", EDDY_EWM_VAR),
    EWM("Std", ", [bias=false]", "standard deviation", EDDY_EWM_STD),
    EWM("Cov", ", [other], [bias=false]", "covariance with other", EDDY_EWM_COV),
    EWM("Corr", ", [other], [bias=false]", "correlation with other", EDDY_EWM_CORR),
    {0},
};

const struct eddy_op *const eddy_stateful_ops[] = {statistics, neighbours, averages, NULL};

static const struct eddy_term *along_cell(const struct eddy_frame *frame, const char *aggregate)
{
    const struct eddy_op *op = statistics;
    while (strcmp(op->name, aggregate) != 0)
        op++;
    const struct eddy_statistic *statistic = op->data;
    return frame->x ? statistic->rule(frame, statistic->options) : NULL;
}

const struct eddy_term *eddy_reduce_cell(struct eddy_binding *binding, const char *aggregate, const struct eddy_term *x,
                                         const struct eddy_term *y)
{
    return along_cell(&(struct eddy_frame){binding, EDDY_WHOLE_CELL, .x = x, .y = y}, aggregate);
}

const struct eddy_term *eddy_scan_cell(struct eddy_binding *binding, const char *aggregate, const struct eddy_term *x)
{
    return along_cell(&(struct eddy_frame){binding, EDDY_CELL_SO_FAR, .x = x}, aggregate);
}
