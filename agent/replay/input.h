/* One input of a replay: how its pieces become sorted chunks of rows that its output takes. */
#ifndef EDDY_AGENT_REPLAY_INPUT_H
#define EDDY_AGENT_REPLAY_INPUT_H

#include "agent/replay/pieces.h"
#include "base/mixed.h"

/* The table behind some pieces, or the one piece that a plain table is. */
struct eddy_origin {
    struct eddy_origin *next;
    const struct eddy_dataset *dataset; /* NULL for a plain table */
    struct eddy_store store;
    enum eddy_grain grain;
    bool final; /* the store's rows and times are the input's own */
};

struct eddy_input {
    /* The caller sets these, and zeroes the rest. */
    struct eddy_value *value; /* a table, a piece, or a tuple of pieces; borrowed */
    const char *name;         /* its source's, in a mixed replay */
    const char *date_column, *time_column;
    size_t output;

    char owner[96];                   /* for messages: "input 2" */
    const struct eddy_schema *schema; /* NULL if it has no pieces */
    size_t piece_count;
    struct eddy_timeline line;
    struct eddy_log_range times; /* the rows that are wanted */
    struct eddy_tie {
        eddy_type type; /* in which all inputs are compared; EDDY_VOID if there is no such sort column */
        const struct eddy_field *column;
    } ties[EDDY_MAX_TIES];
    const struct eddy_schema *target;
    struct eddy_origin *origins;
    /* Of a mixed replay: */
    struct eddy_mixed encoding;
    struct eddy_schema envelope;      /* time, source, BLOB and common columns, with the input's own types */
    const struct eddy_field **common; /* the input's column for each of those */
};

/* Finds its columns and its replay time. `position` is from 1, or 0 for a sole input. */
int eddy_input_bind(struct eddy_input *input, size_t position, struct eddy_error *err);
/* Refuses a `target` that cannot take its rows. */
int eddy_input_aim(struct eddy_input *input, const struct eddy_schema *target, struct eddy_error *err);
/* Surveys its tables. From now on it does not change, and any thread may load from it. */
int eddy_input_open(struct eddy_input *input, struct eddy_error *err);
void eddy_input_close(struct eddy_input *input);

/* Reads one piece at a time. Zeroed, it is ready to start. */
struct eddy_loader {
    const struct eddy_input *input;
    const struct eddy_origin *origin;
    struct eddy_sorter sorter;
};

void eddy_loader_start(struct eddy_loader *loader, const struct eddy_input *input, size_t piece);
/* Returns 1 with some rows in the target's layout, which the caller frees, or 0 at the piece's end. */
int eddy_loader_next(struct eddy_loader *loader, const struct eddy_eval *eval, struct eddy_chunk *chunk,
                     struct eddy_error *err);

#endif
