#include "base/mixed.h"

#include "base/copy.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { VERSION = 1, ARRAY_ALIGN = 16 };

int eddy_mixed_init(struct eddy_mixed *mixed, const struct eddy_schema *schema, struct eddy_symbols *symbols,
                    struct eddy_error *err)
{
    *mixed = (struct eddy_mixed){.symbols = symbols, .tag = VERSION, .least = sizeof mixed->tag};
    mixed->parts = calloc(schema->count, sizeof *mixed->parts);
    if (!mixed->parts)
        return eddy_fail_system(err, ENOMEM, "cannot encode rows of %zu columns", schema->count);
    struct eddy_mixed_part *last = NULL;
    for (const struct eddy_field *field = schema->fields; field < schema->fields + schema->count; field++) {
        bool varies = field->type == EDDY_SYMBOL || eddy_type_is_span(field->type);
        bool text = varies && !eddy_type_is_array(field->type);
        eddy_type tagged = text ? EDDY_STRING : field->type;
        uint32_t size = varies ? sizeof(uint32_t) : eddy_type_size(field->type);
        mixed->tag = XXH32(&tagged, sizeof tagged, mixed->tag);
        mixed->has_arrays |= varies && !text;
        mixed->least += size;
        if (varies || !last || last->type != EDDY_VOID || last->offset + last->size != field->offset) {
            last = &mixed->parts[mixed->count++];
            *last = (struct eddy_mixed_part){varies ? field->type : EDDY_VOID, field->offset, 0};
        }
        last->size += size;
    }
    return 0;
}

void eddy_mixed_free(struct eddy_mixed *mixed)
{
    free(mixed->parts);
    *mixed = (struct eddy_mixed){0};
}

static eddy_span span_of(const struct eddy_mixed *mixed, const struct eddy_mixed_part *part, const void *row)
{
    const char *cell = (const char *)row + part->offset;
    if (part->type == EDDY_SYMBOL)
        return mixed->symbols->text(mixed->symbols, *(const eddy_symbol *)cell);
    return *(const eddy_span *)cell;
}

size_t eddy_mixed_size(const struct eddy_mixed *mixed, const void *row)
{
    size_t size = mixed->least;
    for (const struct eddy_mixed_part *part = mixed->parts; part < mixed->parts + mixed->count; part++)
        if (part->type != EDDY_VOID)
            size += eddy_span_bytes(part->type, span_of(mixed, part, row));
    return size;
}

void eddy_mixed_encode(const struct eddy_mixed *mixed, const void *row, void *out)
{
    out = mempcpy(out, &mixed->tag, sizeof mixed->tag);
    for (const struct eddy_mixed_part *part = mixed->parts; part < mixed->parts + mixed->count; part++) {
        if (part->type == EDDY_VOID) {
            out = (char *)eddy_copy_row(out, (const char *)row + part->offset, part->size) + part->size;
            continue;
        }
        eddy_span span = span_of(mixed, part, row);
        out = mempcpy(out, &(uint32_t){span.length}, sizeof(uint32_t));
        if (span.length > 0)
            out = mempcpy(out, span.data, eddy_span_bytes(part->type, span));
    }
}

size_t eddy_mixed_scratch(const struct eddy_mixed *mixed, eddy_span blob)
{
    return mixed->has_arrays ? blob.length + ARRAY_ALIGN * mixed->count : 0;
}

static int other_columns(struct eddy_error *err)
{
    return eddy_fail(err, EINVAL, "the encoded row does not have these columns");
}

int eddy_mixed_decode(const struct eddy_mixed *mixed, eddy_span blob, void *row, void *scratch, struct eddy_error *err)
{
    if (blob.length < mixed->least || memcmp(blob.data, &mixed->tag, sizeof mixed->tag) != 0)
        return other_columns(err);
    const char *at = (const char *)blob.data + sizeof mixed->tag;
    size_t spare = blob.length - mixed->least;
    for (const struct eddy_mixed_part *part = mixed->parts; part < mixed->parts + mixed->count; part++) {
        char *cell = (char *)row + part->offset;
        uint32_t length = 0;
        memcpy(part->type == EDDY_VOID ? (void *)cell : &length, at, part->size);
        at += part->size;
        if (part->type == EDDY_VOID)
            continue;
        eddy_span span = {at, length};
        size_t size = eddy_span_bytes(part->type, span);
        if (size > spare)
            return other_columns(err);
        spare -= size;
        at += size;
        if (eddy_type_is_array(part->type)) {
            char *aligned = (char *)scratch + -(uintptr_t)scratch % ARRAY_ALIGN;
            scratch = mempcpy(aligned, span.data, size);
            span.data = aligned;
        }
        if (part->type == EDDY_SYMBOL)
            EDDY_TRY(mixed->symbols->intern(mixed->symbols, span, (eddy_symbol *)cell, err));
        else
            *(eddy_span *)cell = span;
    }
    return spare == 0 ? 0 : other_columns(err);
}
