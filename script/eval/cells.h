/* Moving many cells at once. What these make of long vectors shares memory with them, and holds a count: so the source
 * may later change only through eddy_value_own. */
#ifndef EDDY_SCRIPT_EVAL_CELLS_H
#define EDDY_SCRIPT_EVAL_CELLS_H

#include "script/eval/value.h"

/* As eddy_vector_slice and eddy_vector_gather, of a vector. */
struct eddy_value *eddy_vector_window(struct eddy_value *vector, size_t first, size_t count);
struct eddy_value *eddy_vector_select(struct eddy_value *vector, const uint32_t *positions, size_t count);
/* Cell i in the places from starts[i] up to starts[i + 1]. */
struct eddy_value *eddy_vector_expand(struct eddy_value *vector, const uint32_t *starts);
/* The first of `count` such runs that starts at or after `row`; or `count`. */
size_t eddy_run_at(const uint32_t *starts, size_t count, size_t row);
/* As eddy_vector_new, but spans are undefined too, and are then filled from a vector and given to the next function. */
struct eddy_value *eddy_vector_blank(eddy_type type, size_t count);
void eddy_vector_share_spans(struct eddy_value *vector, struct eddy_value *source);

/* Copies the cells at these positions, and leaves the bytes of spans where they are. */
void eddy_gather_cells(void *to, const struct eddy_value *vector, const uint32_t *positions, size_t count);
/* Overwrites these positions with stored cells that are not spans, and lie `stride` bytes apart. */
void eddy_vector_scatter(struct eddy_value *vector, const uint32_t *positions, const char *cells, size_t stride,
                         size_t count);

/* These give positions as an INT vector. */
struct eddy_value *eddy_first_integers(size_t count);
/* Of the flags that are above 0; or, if not `wanted`, of the others. */
struct eddy_value *eddy_positions_where(const int8_t *flags, size_t count, bool wanted);

/* Runs `call` with `SIZE` a constant, so that each copy is one load and one store. */
#define EDDY_WITH_CELL_SIZE(size, call) \
    switch (size) { \
        EDDY_SIZE_CASE(1, call) \
        EDDY_SIZE_CASE(2, call) EDDY_SIZE_CASE(4, call) EDDY_SIZE_CASE(8, call) EDDY_SIZE_CASE(16, call) \
    }
#define EDDY_SIZE_CASE(bytes, call) \
    case bytes: { \
        enum { SIZE = (bytes) }; \
        call; \
        break; \
    }

#endif
