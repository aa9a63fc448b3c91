/* One side of a join, and its rows as the join keeps them: only the columns that it will read again. */
#ifndef EDDY_ENGINES_JOIN_SIDE_H
#define EDDY_ENGINES_JOIN_SIDE_H

#include "engines/core/engine.h"

struct eddy_join_side {
    /* These are set before eddy_side_narrow. */
    struct eddy_key_columns keys; /* in a row of the input */
    struct eddy_schema offered;   /* the input's columns, and the time of arrival where the join needs one */
    struct eddy_field time;       /* in a row of `offered`, and afterwards of `kept`; so is `arrival` */
    const struct eddy_field *arrival;
    bool compares_times;
    bool rejects_kept; /* a kept row may go to the rejects, so it is kept whole */

    struct eddy_schema kept;
    char *nulls; /* such a row */
    struct eddy_buffer pieces;
    struct eddy_rows narrowed; /* room for a chunk, unless a kept row lies within the input's as it is */
};

/* Chooses the kept columns, and has `plans`, which end with NULL, read them there. */
void eddy_side_narrow(struct eddy_join_side *side, struct eddy_plan *const *plans, size_t port);
/* For a side that rejects no row as it arrives: what its feeder need not fill. */
bool *eddy_side_unread(const struct eddy_join_side *side, const struct eddy_schema *input);
void eddy_side_free(struct eddy_join_side *side);

/* A chunk of the input as rows of `kept`, valid until the next. */
struct eddy_rows eddy_side_rows(const struct eddy_join_side *side, const struct eddy_rows *rows, int64_t arrival);

static inline int64_t eddy_join_time(const struct eddy_join_side *side, const char *kept)
{
    const char *cell = kept + side->time.offset;
    return eddy_type_element_size(side->time.type) == 8 ? *(const int64_t *)cell : eddy_load_int(4, cell);
}

#endif
