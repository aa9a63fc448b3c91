/* A hash index over the rows of some vectors, for dictionaries, keyed tables, groups and distinct values. */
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

/* Many keys: the rows of `given`, which are vectors of the types of `columns`. */
struct eddy_keys {
    struct eddy_value *const *columns, *const *given;
    size_t count;
};

/* From about so many keys, the next two are quicker than one call for each. */
enum { EDDY_MANY_KEYS = 32 };

/* The positions of `count` keys from row `first` on, or EDDY_ABSENT. */
void eddy_index_find_all(const struct eddy_index *index, const struct eddy_keys *keys, size_t first, size_t count,
                         uint32_t *positions);
/* The same, but new keys are appended to the columns. */
void eddy_index_number(struct eddy_index *index, const struct eddy_keys *keys, size_t first, size_t count,
                       uint32_t *positions);

#endif
