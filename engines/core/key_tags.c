#include "engines/core/key_tags.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

enum { LONGEST_SHORT_TEXT = 15 };

static inline uint64_t four_bytes(const uint8_t *at)
{
    uint32_t bytes;
    memcpy(&bytes, at, sizeof bytes);
    return le32toh(bytes);
}

/* The low byte of the second word is the length. Overlapping loads take the rest, with no loop and none past the end.
 */
EDDY_INLINE bool tag_text(eddy_span text, uint64_t *words)
{
    const uint8_t *bytes = text.data;
    size_t length = text.length;
    if (length > LONGEST_SHORT_TEXT) {
        words[0] = XXH3_64bits(bytes, length);
        words[1] = UINT8_MAX;
        return true;
    }
    if (length >= 4) {
        size_t inner = length / 8 * 4;
        const uint8_t *last = bytes + length - 4;
        words[0] = four_bytes(bytes) << 32 | four_bytes(bytes + inner);
        words[1] = four_bytes(last) << 32 | (four_bytes(last - inner) & ~(uint64_t)UINT8_MAX) | length;
    } else {
        words[0] = length ? (uint64_t)bytes[0] << 16 | (uint64_t)bytes[length / 2] << 8 | bytes[length - 1] : 0;
        words[1] = length;
    }
    return false;
}

#define EACH_CELL(statement) \
    for (const char *end = to + count * to_stride; to != end; to += to_stride, from += from_stride) \
    statement

static bool tag_column(const struct eddy_field *own, const struct eddy_field *given, const struct eddy_rows *rows,
                       const struct eddy_rows *tags)
{
    const char *from = rows->first + given->offset;
    char *to = tags->first + own->offset;
    size_t count = tags->count, from_stride = rows->stride, to_stride = tags->stride;
    eddy_type type = own->type;
    bool is_plain = given->type == type && eddy_type_lane(type) == EDDY_LANE_INT, has_long = false;
    if (eddy_type_is_span(type) && given->type == EDDY_SYMBOL)
        EACH_CELL(has_long |= tag_text(eddy_symbol_span(*(const eddy_symbol *)from), (uint64_t *)to));
    else if (eddy_type_is_span(type))
        EACH_CELL(has_long |= tag_text(*(const eddy_span *)from, (uint64_t *)to));
    else if (type == EDDY_SYMBOL)
        EACH_CELL(*(int32_t *)to = MAX(*(const int32_t *)from, 0));
    else if (is_plain && eddy_type_size(type) == 8)
        EACH_CELL(*(int64_t *)to = *(const int64_t *)from);
    else if (is_plain && eddy_type_size(type) == 4)
        EACH_CELL(*(int32_t *)to = *(const int32_t *)from);
    else if (eddy_type_lane(type) == EDDY_LANE_FLOAT) /* -0 and 0 are one key */
        EACH_CELL(eddy_cell_store(type, to, (eddy_cell){.f = eddy_cell_load(given->type, from).f + 0.0}));
    else
        EACH_CELL(eddy_cell_store(type, to, eddy_cell_load(given->type, from)));
    return has_long;
}

bool eddy_tag_keys(const struct eddy_schema *schema, const struct eddy_field *fields, const struct eddy_rows *rows,
                   const struct eddy_rows *tags)
{
    if (schema->count == 0 || schema->span_count < schema->count)
        memset(tags->first, 0, tags->count * tags->stride);
    bool has_long = false;
    for (size_t i = 0; i < schema->count; i++)
        has_long |= tag_column(&schema->fields[i], &fields[i], rows, tags);
    return has_long;
}
