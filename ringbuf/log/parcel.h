/* A parcel is some batches of rows as one self-contained message: a record, then a log's frames (docs/formats.md). */
#ifndef EDDY_RINGBUF_LOG_PARCEL_H
#define EDDY_RINGBUF_LOG_PARCEL_H

#include "ringbuf/log/log.h"

struct eddy_parcel;

/* A handle that packs parcels or unpacks them. `schema` must outlive it. */
struct eddy_parcel *eddy_parcel_new(const struct eddy_schema *schema, struct eddy_symbols *symbols,
                                    struct eddy_error *err);
/* Accepts NULL. */
void eddy_parcel_free(struct eddy_parcel *parcel);

/* Copies the rows. With NULL `marks` none ends a batch. */
int eddy_parcel_add(struct eddy_parcel *parcel, const struct eddy_rows *rows, const uint32_t *marks,
                    struct eddy_error *err);
/* Gives the rows added since the last seal, of which the last ends a batch, as bytes that last until the next call. */
int eddy_parcel_seal(struct eddy_parcel *parcel, eddy_span *bytes, struct eddy_error *err);

/* Starts to read `bytes`, which must last meanwhile. -ENOMSG if they are no parcel of these columns. */
int eddy_parcel_open(struct eddy_parcel *parcel, eddy_span bytes, struct eddy_error *err);
/* As eddy_log_read. Offsets count from the parcel's first row. */
int eddy_parcel_read(struct eddy_parcel *parcel, struct eddy_log_block *block, struct eddy_error *err);

#endif
