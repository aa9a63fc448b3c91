/* The metrics of window and nearest joins: over a left row and the right rows of its window. */
#ifndef EDDY_ENGINES_JOIN_WINDOW_METRICS_H
#define EDDY_ENGINES_JOIN_WINDOW_METRICS_H

#include "engines/join/join.h"

/* Builds the join's kernel and sets its `metrics`. `spreads` says whether a metric may give one output row for each
 * right row. */
void eddy_window_metrics_build(struct eddy_join *join, struct eddy_call *call, bool spreads);
void eddy_window_metrics_free(struct eddy_window_metrics *metrics);
/* Writes the output for a left row by the join's next commit. */
int eddy_window_metrics_write(struct eddy_window_metrics *metrics, const char *left, const struct eddy_rows *window,
                              struct eddy_error *err);

#endif
