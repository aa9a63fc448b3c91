/* Rows that are calculated together, side by side, with what one calculation leaves for the next.
 * All of it follows from the engine's table alone, so none of it is saved. */
#ifndef EDDY_ENGINES_CROSS_SECTION_H
#define EDDY_ENGINES_CROSS_SECTION_H

#include "engines/core/deque.h"
#include "script/compile/kernel.h"
#include "script/ops/stateless/rank.h"

/* Rows in order of one value. A mark is that value as an integer which orders as the rank does. */
struct eddy_ladder {
    struct eddy_value *marks; /* by row */
    struct eddy_buffer rows, sorted_marks, moved;
};

/* Zeroed, it is empty. */
struct eddy_section {
    struct eddy_buffer rows; /* copies, whose spans stay borrowed */
    size_t count;

    /* A binary tree of aggregate states, the root at 1, with a few rows under each leaf. Nothing is ever subtracted,
     * so a value that has been replaced leaves no trace. */
    struct eddy_buffer tree;
    size_t leaves;              /* a power of two; 0 if the tree must be built afresh */
    struct eddy_buffer changed; /* leaves */

    struct eddy_ladder *ladders;
    size_t ladder_count;
};

/* Replaces a row, or adds one at `count`. */
void eddy_section_set(struct eddy_section *section, size_t row_size, size_t position, const void *row);
void eddy_section_insert(struct eddy_section *section, size_t row_size, size_t position, const void *row);
void eddy_section_remove(struct eddy_section *section, size_t row_size, size_t position);
void eddy_section_clear(struct eddy_section *section);
void eddy_section_free(struct eddy_section *section);

/* The state of all its rows, for a mergeable kernel without buffers that reads stream 0 alone. NULL after a failure. */
char *eddy_section_aggregate(struct eddy_section *section, size_t row_size, struct eddy_kernel *kernel,
                             struct eddy_stream *streams, struct eddy_error *err);
/* Ranks `values`, a LONG or a DOUBLE for each row. Only those that differ from the last call's are sorted. */
void eddy_section_rank(struct eddy_section *section, size_t index, const struct eddy_ranking *ranking, eddy_type type,
                       const void *values, void *ranks);

#endif
