/* A hash index over the rows of some vectors, for dictionaries, keyed tables and distinct values. */
#ifndef EDDY_SCRIPT_EVAL_INDEX_H
#define EDDY_SCRIPT_EVAL_INDEX_H

#include "script/eval/value.h"

#define EDDY_ABSENT UINT32_MAX

/* Zeroed, it is empty. It holds positions only: each call is told where the keys are. */
struct eddy_index {
    struct eddy_index_slot *slots;
    size_t size, count;
};

/* A key to look for among the rows of `columns`: a cell of each one's type. */
struct eddy_key {
    struct eddy_value *const *columns;
    const eddy_cell *cells;
    size_t count;
};

/* The key's position, or EDDY_ABSENT. */
uint32_t eddy_index_find(const struct eddy_index *index, const struct eddy_key *key);
/* The key's position. A new key gets `fresh`, where the caller then puts it. */
uint32_t eddy_index_add(struct eddy_index *index, const struct eddy_key *key, uint32_t fresh);
/* The position that the key had, or EDDY_ABSENT. */
uint32_t eddy_index_remove(struct eddy_index *index, const struct eddy_key *key);
void eddy_index_free(struct eddy_index *index);

/* For each cell of `vector`, the position of the first equal one. The caller frees the array. */
uint32_t *eddy_first_positions(struct eddy_value *vector);

#endif
