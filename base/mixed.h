/* A row as a BLOB, which is how a mixed replay carries tables of different columns in one stream (docs/formats.md).
 * Symbols travel as text, so the bytes mean the same on any host. SYMBOL, STRING and BLOB stand for one another. */
#ifndef EDDY_BASE_MIXED_H
#define EDDY_BASE_MIXED_H

#include "base/schema.h"
#include "base/symbols.h"

struct eddy_mixed {
    struct eddy_symbols *symbols;
    uint32_t tag;    /* of the columns' types */
    bool has_arrays; /* of varying length */
    size_t least;    /* the bytes of a row with empty text and arrays */
    /* A run of fixed cells, of type EDDY_VOID, or one cell of varying length. */
    struct eddy_mixed_part {
        eddy_type type;
        uint32_t offset, size;
    } * parts;
    size_t count;
};

int eddy_mixed_init(struct eddy_mixed *mixed, const struct eddy_schema *schema, struct eddy_symbols *symbols,
                    struct eddy_error *err);
void eddy_mixed_free(struct eddy_mixed *mixed);

size_t eddy_mixed_size(const struct eddy_mixed *mixed, const void *row);
void eddy_mixed_encode(const struct eddy_mixed *mixed, const void *row, void *out);
/* The bytes of scratch that decoding `blob` needs. */
size_t eddy_mixed_scratch(const struct eddy_mixed *mixed, eddy_span blob);
/* Fails with EINVAL unless `blob` is a row of these columns. The row's text points into `blob`. Its arrays, which must
 * be aligned, are copied to `scratch`, which may be NULL without `has_arrays`. */
int eddy_mixed_decode(const struct eddy_mixed *mixed, eddy_span blob, void *row, void *scratch, struct eddy_error *err);

#endif
