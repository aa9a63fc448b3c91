/* Splits the anomaly engine's conditions into what is computed for a window and what for a row. */
#ifndef EDDY_ENGINES_WINDOW_CONDITIONS_H
#define EDDY_ENGINES_WINDOW_CONDITIONS_H

#include "engines/window/window.h"

/* In the row kernel, the key's last results. It writes a BOOL for each condition to EDDY_WINDOW_OUTPUT. */
enum { EDDY_CONDITION_RESULTS = EDDY_WINDOW_LABEL };

struct eddy_conditions {
    struct eddy_condition {
        enum { EDDY_CONDITION_ROW, EDDY_CONDITION_WINDOW, EDDY_CONDITION_MIXED } kind;
        size_t result; /* of a window condition: its column of `results` */
        char *text;
    } * items;
    size_t count;
    struct eddy_schema results;               /* of a window: its conditions, and the aggregates of mixed ones */
    struct eddy_kernel *per_window, *per_row; /* either may be NULL */
};

/* Reads `metrics` and `anomalyDescription`. */
void eddy_conditions_read(struct eddy_conditions *conditions, struct eddy_window *window, struct eddy_call *call);
void eddy_conditions_free(struct eddy_conditions *conditions);

#endif
