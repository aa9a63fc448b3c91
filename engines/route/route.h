/* The engines that judge and direct rows, and the parser that chains engines. */
#ifndef EDDY_ENGINES_ROUTE_ROUTE_H
#define EDDY_ENGINES_ROUTE_ROUTE_H

#include "engines/core/engine.h"

extern const struct eddy_engine_kind eddy_rule_kind, eddy_filter_kind, eddy_dispatch_kind;

struct eddy_value *eddy_update_rule(struct eddy_call *call);
struct eddy_value *eddy_delete_rule(struct eddy_call *call);
struct eddy_value *eddy_parse_into_engines(struct eddy_call *call);

/* An output, and the rows that wait for it. A target may hold a lock until its batch ends, and several outlets may lead
 * to one table, so they are delivered one after another. The first to be delivered can take its rows as they come. */
struct eddy_outlet {
    struct eddy_output *output;
    struct eddy_whole_deque rows;
    bool is_direct;
    bool has_failed; /* in this batch */
};

/* The first failure of a target waits for the end of the batch, so that the others lose no row. */
struct eddy_deferred {
    int status;
    struct eddy_error error;
};

int eddy_deferred_take(struct eddy_deferred *failure, struct eddy_error *err);

/* Takes the rows of a chunk at `count` rising indexes. */
void eddy_outlet_take(struct eddy_outlet *outlet, const struct eddy_rows *rows, const uint8_t *picked, size_t count,
                      struct eddy_deferred *failure);
/* Hands over the waiting rows, and ends the batch. */
void eddy_outlet_deliver(struct eddy_outlet *outlet, struct eddy_deferred *failure);
/* Refuses a table or an engine whose number of columns is not that of `schema`. `what` names it: "a handler". */
void eddy_outlet_open(struct eddy_outlet *outlet, struct eddy_engine *engine, struct eddy_call *call,
                      const char *parameter, const char *what, struct eddy_value *target,
                      const struct eddy_schema *schema);
void eddy_outlet_free(struct eddy_outlet *outlet);

#endif
