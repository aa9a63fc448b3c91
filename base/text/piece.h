/* The text of one cell of a record, into its place in a row. */
#ifndef EDDY_BASE_TEXT_PIECE_H
#define EDDY_BASE_TEXT_PIECE_H

#include "base/text/dialect.h"
#include "base/text/records.h"

/* Where cells keep what does not lie in their text. */
struct eddy_piece_store {
    struct eddy_arena *arena;
    struct eddy_cached_symbol *symbols; /* release with free */
};

struct eddy_piece_store eddy_piece_store_new(struct eddy_arena *arena);
/* No `piece` is NULL. */
int eddy_piece_store(const struct eddy_piece *piece, const struct eddy_field *field, struct eddy_dialect *dialect,
                     const struct eddy_piece_store *store, void *row, struct eddy_error *err);

#endif
