#include "engines/core/image.h"

#include "base/symbols.h"

#include <string.h>

void eddy_image_put_number(struct eddy_buffer *out, uint64_t number)
{
    for (; number >= 128; number >>= 7)
        *(uint8_t *)eddy_buffer_extend(out, 1) = (uint8_t)(number | 128);
    *(uint8_t *)eddy_buffer_extend(out, 1) = (uint8_t)number;
}

void eddy_image_put_bytes(struct eddy_buffer *out, const void *bytes, size_t length)
{
    eddy_image_put_number(out, length);
    eddy_buffer_append(out, bytes, length);
}

void eddy_image_put_row(struct eddy_buffer *out, const struct eddy_schema *schema, const void *row)
{
    for (const struct eddy_field *field = schema->fields; field < schema->fields + schema->count; field++) {
        const char *cell = (const char *)row + field->offset;
        eddy_span bytes = {cell, eddy_type_size(field->type)};
        if (field->type == EDDY_SYMBOL) {
            bytes = eddy_symbol_span(*(const eddy_symbol *)cell);
        } else if (eddy_type_is_span(field->type)) {
            bytes = *(const eddy_span *)cell;
            bytes.length = eddy_span_bytes(field->type, bytes);
        }
        eddy_image_put_bytes(out, bytes.data, bytes.length);
    }
}

uint64_t eddy_image_number(struct eddy_image *image)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && image->at < image->end && !image->broken; shift += 7) {
        uint8_t byte = (uint8_t)*image->at++;
        number |= (uint64_t)(byte & 127) << shift;
        if (byte < 128)
            return number;
    }
    image->broken = true;
    return 0;
}

size_t eddy_image_count(struct eddy_image *image)
{
    uint64_t count = eddy_image_number(image);
    image->broken |= count > (uint64_t)(image->end - image->at);
    return image->broken ? 0 : count;
}

eddy_span eddy_image_bytes(struct eddy_image *image)
{
    size_t length = eddy_image_count(image);
    image->at += length;
    return (eddy_span){image->at - length, length};
}

void eddy_image_copy(struct eddy_image *image, void *to, size_t size)
{
    eddy_span bytes = eddy_image_bytes(image);
    image->broken |= bytes.length != size;
    if (image->broken)
        memset(to, 0, size);
    else
        memcpy(to, bytes.data, size);
}

const char *eddy_image_row(struct eddy_image *image, const struct eddy_schema *schema)
{
    char *row = memset(eddy_buffer_room(&image->row, schema->row_size), 0, schema->row_size);
    for (const struct eddy_field *field = schema->fields; field < schema->fields + schema->count; field++) {
        char *cell = row + field->offset;
        if (field->type == EDDY_SYMBOL) {
            struct eddy_error ignored;
            image->broken |= eddy_symbol_intern(eddy_image_bytes(image), (eddy_symbol *)cell, &ignored) < 0;
        } else if (eddy_type_is_span(field->type)) {
            eddy_span bytes = eddy_image_bytes(image);
            bytes.length /= eddy_span_bytes(field->type, (eddy_span){NULL, 1});
            *(eddy_span *)cell = bytes;
        } else {
            eddy_image_copy(image, cell, eddy_type_size(field->type));
        }
    }
    return row;
}
