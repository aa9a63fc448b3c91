/* replayDS: a query cut by day and time of day. A script holds each piece as an object. */
#ifndef EDDY_AGENT_REPLAY_PIECES_H
#define EDDY_AGENT_REPLAY_PIECES_H

#include "agent/replay/query.h"
#include "agent/replay/store.h"

/* What the pieces of one call share. */
struct eddy_dataset {
    struct eddy_object object;
    struct eddy_replay_query query;
    struct eddy_schema schema;            /* of the query's result */
    const struct eddy_field *date, *time; /* of its table; `time` may be NULL */
};

struct eddy_piece {
    struct eddy_object object;
    struct eddy_value *dataset;
    struct eddy_part part;
};

/* NULL for any other value. */
const struct eddy_piece *eddy_piece_of(const struct eddy_value *value);
/* Opens a store that can give its pieces. They come in the order of `line`, or if that is NULL in their own. */
int eddy_dataset_store(const struct eddy_dataset *dataset, const struct eddy_timeline *line, struct eddy_store *store,
                       struct eddy_error *err);
struct eddy_value *eddy_replay_ds(struct eddy_call *call);

#endif
