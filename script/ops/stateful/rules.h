/* The statistics and the type rules that the table of operators names, by the file that defines them. */
#ifndef EDDY_SCRIPT_OPS_STATEFUL_RULES_H
#define EDDY_SCRIPT_OPS_STATEFUL_RULES_H

#include "script/ops/stateful/frame.h"

typedef const struct eddy_term *eddy_statistic_rule(const struct eddy_frame *frame, int64_t options);
typedef const struct eddy_term *eddy_type_rule(struct eddy_binding *binding);

/* A statistic's options, beyond those of enum eddy_site_option. */
enum { EDDY_POPULATION = 8, EDDY_ROOT = 16 };

/* statistics.c */
eddy_statistic_rule eddy_stat_count, eddy_stat_size, eddy_stat_sum, eddy_stat_sum2, eddy_stat_prod, eddy_stat_avg,
    eddy_stat_extreme, eddy_stat_position, eddy_stat_first_position, eddy_stat_variance, eddy_stat_covariance,
    eddy_stat_corr, eddy_stat_beta, eddy_stat_regression, eddy_stat_wsum, eddy_stat_wavg, eddy_stat_skew,
    eddy_stat_kurtosis, eddy_stat_truth, eddy_stat_streak;
eddy_type_rule eddy_bind_wma, eddy_bind_linear_time_trend;
/* The mean of a window of rows, under weights that rise by 1 from that of its oldest. */
const struct eddy_term *eddy_linear_mean(const struct eddy_frame *frame, double first_weight);
/* From the count and the two parts of a wide sum. */
const struct eddy_term *eddy_mean_of_sum(struct eddy_binding *binding, const struct eddy_term *count,
                                         const struct eddy_term *high, const struct eddy_term *low);

/* held.c */
eddy_statistic_rule eddy_stat_end, eddy_stat_text_extreme;
eddy_type_rule eddy_bind_at_extreme, eddy_bind_ffill, eddy_bind_prev_state;
const struct eddy_term *eddy_previous(struct eddy_binding *binding, const struct eddy_term *x);

/* history.c */
eddy_type_rule eddy_bind_move, eddy_bind_tmove, eddy_bind_mfirst, eddy_bind_mlast, eddy_bind_window_data,
    eddy_bind_timed_window_data, eddy_bind_deltas, eddy_bind_ratios, eddy_bind_percent_change, eddy_bind_true_range;
eddy_statistic_rule eddy_stat_oldest;

/* collect.c */
eddy_statistic_rule eddy_stat_nunique, eddy_stat_to_array;
/* Merges states that are one buffer of values. */
eddy_merge_fn eddy_join_buffers;

/* order.c */
eddy_statistic_rule eddy_stat_percentile, eddy_stat_rank, eddy_stat_mad;

/* top.c: as eddy_accumulate, for a frame that takes only its top rows. */
const struct eddy_term *eddy_accumulate_top(const struct eddy_frame *frame, const struct eddy_accumulator *accumulator,
                                            struct eddy_node_spec spec);

/* averages.c */
eddy_type_rule eddy_bind_mavg, eddy_bind_gema, eddy_bind_ema, eddy_bind_wilder, eddy_bind_sma, eddy_bind_trima,
    eddy_bind_dema, eddy_bind_tema, eddy_bind_t3, eddy_bind_kama, eddy_bind_ma;
/* NULL until `rows` rows have come, counted from the first value of `x`, a DOUBLE. */
const struct eddy_term *eddy_after_first_value(struct eddy_binding *binding, const struct eddy_term *results,
                                               const struct eddy_term *x, int64_t rows);

/* ewm.c */
eddy_type_rule eddy_bind_ewm;

/* runs.c */
eddy_type_rule eddy_bind_range, eddy_bind_sumbars, eddy_bind_positive_streak, eddy_bind_drawdown, eddy_bind_iterate,
    eddy_bind_dynamic_groups;

/* The options of an operator whose `data` is a statistic. */
static inline int64_t eddy_op_options(const struct eddy_binding *binding)
{
    return ((const struct eddy_statistic *)binding->op->data)->options;
}

/* Whether the operator has a parameter of this name. */
bool eddy_op_takes(const struct eddy_binding *binding, const char *parameter);

#endif
