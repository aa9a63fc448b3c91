/* A subscription's `filter`. */
#ifndef EDDY_AGENT_RUNTIME_FILTER_H
#define EDDY_AGENT_RUNTIME_FILTER_H

#include "script/compile/kernel.h"

/* Zeroed, it passes every row. */
struct eddy_filter {
    struct eddy_kernel *test;    /* of the filter column: for values, a range or buckets */
    size_t offset;               /* of that column */
    struct eddy_value *function; /* of each batch, which the subscription calls */
    char *text;                  /* for status */
    uint64_t dropped;            /* the rows that have failed `test` since one passed it */
};

/* One of `count` buckets of the filter column, to which the filter is narrowed. The first has the NULLs too. */
struct eddy_partition {
    unsigned index, count;
};

/* Reads the call's `filter`, for a table with this filter column, which may be NULL. Fails through `call`. */
void eddy_filter_read(struct eddy_filter *filter, struct eddy_call *call, const struct eddy_field *column,
                      struct eddy_partition partition);
void eddy_filter_free(struct eddy_filter *filter);
/* Writes the rows that pass `test`, and adds their number to `passed`. */
int eddy_filter_write(struct eddy_filter *filter, const struct eddy_rows *rows, struct eddy_sink *sink, size_t *passed,
                      struct eddy_error *err);
/* Fails through `call` unless the function in argument `name` can be called with `count` arguments. */
void eddy_arg_check_arity(struct eddy_call *call, const char *name, const struct eddy_value *function, size_t count);

#endif
