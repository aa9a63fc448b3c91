/* A table in memory: a vector for each column, behind one lock. A reader takes a count on the vectors, and the next
 * writer copies those that are still held. */
#ifndef EDDY_SCRIPT_EVAL_MEMORY_TABLE_H
#define EDDY_SCRIPT_EVAL_MEMORY_TABLE_H

#include "script/eval/index.h"
#include "script/eval/internal.h"

/* A schema never changes, so tables and sinks share it. */
struct eddy_layout {
    atomic_uint refs;
    struct eddy_schema schema;
    struct eddy_layout *replaced; /* of a shared table: kept, as another thread may have borrowed its schema */
};

struct keys {
    struct eddy_index index;
    size_t count;
    size_t *columns;
    struct eddy_value **vectors; /* scratch for one lookup, like `cells` */
    eddy_cell *cells;
};

struct eddy_table {
    struct eddy_value value;
    pthread_mutex_t lock;
    struct eddy_layout *_Atomic layout;
    struct eddy_value **columns;
    size_t rows;
    struct keys *keys; /* or NULL */
    size_t open_sinks;
    bool shared;
    struct eddy_value *first_columns[]; /* where `columns` points until they are replaced */
};

#endif
