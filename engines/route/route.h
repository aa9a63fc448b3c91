/* The engines that judge and direct rows, and the parser that chains engines. */
#ifndef EDDY_ENGINES_ROUTE_ROUTE_H
#define EDDY_ENGINES_ROUTE_ROUTE_H

#include "engines/core/engine.h"

extern const struct eddy_engine_kind eddy_rule_kind, eddy_filter_kind, eddy_dispatch_kind;

struct eddy_value *eddy_update_rule(struct eddy_call *call);
struct eddy_value *eddy_delete_rule(struct eddy_call *call);
struct eddy_value *eddy_parse_into_engines(struct eddy_call *call);

/* An output, and the rows that wait for it. Outlets are delivered one after another, so several may lead to one table,
 * and each target gets its rows side by side. */
struct eddy_outlet {
    struct eddy_output *output;
    struct eddy_whole_deque rows;
};

/* Hands over the waiting rows as one batch after work that gave `status`, and returns the first failure of the two. */
int eddy_outlet_deliver(struct eddy_outlet *outlet, int status, struct eddy_error *err);
/* Refuses a table or an engine whose number of columns is not that of `schema`. `what` names it: "a handler". */
void eddy_outlet_open(struct eddy_outlet *outlet, struct eddy_engine *engine, struct eddy_call *call,
                      const char *parameter, const char *what, struct eddy_value *target,
                      const struct eddy_schema *schema);
void eddy_outlet_free(struct eddy_outlet *outlet);

#endif
