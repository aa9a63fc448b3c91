/* The bytes of a snapshot: numbers, runs of bytes and rows, written in turn and read back with bounds checks. */
#ifndef EDDY_ENGINES_CORE_IMAGE_H
#define EDDY_ENGINES_CORE_IMAGE_H

#include "base/memory.h"
#include "base/schema.h"

void eddy_image_put_number(struct eddy_buffer *out, uint64_t number);
/* With its length. */
void eddy_image_put_bytes(struct eddy_buffer *out, const void *bytes, size_t length);
/* With the bytes of its spans, and its symbols as text, so that another dictionary can read it. */
void eddy_image_put_row(struct eddy_buffer *out, const struct eddy_schema *schema, const void *row);

/* After a fault it gives zeros and stays `broken`. */
struct eddy_image {
    const char *at, *end;
    bool broken;
    struct eddy_buffer row; /* the caller frees it */
};

uint64_t eddy_image_number(struct eddy_image *image);
/* A number of things that follow, each of at least a byte. */
size_t eddy_image_count(struct eddy_image *image);
eddy_span eddy_image_bytes(struct eddy_image *image);
/* Bytes that must be exactly `size` long. */
void eddy_image_copy(struct eddy_image *image, void *to, size_t size);
/* Valid until the next row. Its spans lie, unaligned, in the image. */
const char *eddy_image_row(struct eddy_image *image, const struct eddy_schema *schema);

#endif
