/* The inside of a scalar, pair, vector or tuple. */
#ifndef EDDY_SCRIPT_EVAL_STORAGE_H
#define EDDY_SCRIPT_EVAL_STORAGE_H

#include "script/eval/internal.h"

#include <stdlib.h>
#include <string.h>

/* Span cells are always valid, and text is padded with zeros to a whole word. */
struct storage {
    struct eddy_value value;
    size_t capacity; /* 0 in a window, whose cells are the base's */
    struct eddy_arena spans;
    size_t garbage;          /* bytes of `spans` that were overwritten */
    struct eddy_value *base; /* counted: the vector that has the bytes of other spans, or a window's cells */
    char inline_cells[];
};

/* Not zeroed. calloc and realloc are slower, as they pass by the thread's cache of small blocks. */
static inline void *eddy_quick_alloc(size_t bytes)
{
    void *block = malloc(bytes);
    return block ? block : eddy_realloc(NULL, 1, bytes);
}

static inline struct storage *eddy_storage_new(enum eddy_form form, eddy_type type, size_t capacity,
                                               size_t inline_bytes)
{
    /* Member by member is quicker than the `rep stos` that GCC makes of one initialiser. */
    struct storage *storage = eddy_quick_alloc(sizeof *storage + inline_bytes);
    storage->value = (struct eddy_value){.refs = 1, .form = form, .type = type, .cells = storage->inline_cells};
    storage->capacity = capacity;
    storage->spans = (struct eddy_arena){0};
    storage->garbage = 0;
    storage->base = NULL;
    return storage;
}

static inline bool eddy_owns_block_of_cells(const struct storage *storage)
{
    return storage->value.cells != storage->inline_cells && storage->capacity > 0;
}

static inline bool eddy_is_sole_holder(struct eddy_value *value)
{
    /* Whoever is left alone must see the others' reads finished: pairs with the decrement in eddy_unref. */
    return atomic_load_explicit(&value->refs, memory_order_acquire) == 1;
}

static inline size_t eddy_padded_size(size_t bytes)
{
    return (bytes + 8) & ~(size_t)7;
}

static inline const void *eddy_copy_padded(char *room, const void *data, size_t bytes)
{
    memset(room + eddy_padded_size(bytes) - 8, 0, 8);
    return memcpy(room, data, bytes);
}

/* Counts `added` more cells, and returns the first, all undefined. */
char *eddy_vector_extend(struct eddy_value *vector, size_t added);

#endif
