/* A key's tag is its row in a form that is hashed and compared as whole words: each cell is canonical, padding is zero,
 * and a text's cell holds the text itself, or the hash of a long one. Without texts, a tag is also a row. */
#ifndef EDDY_ENGINES_CORE_KEY_TAGS_H
#define EDDY_ENGINES_CORE_KEY_TAGS_H

#include "base/schema.h"
#include "base/symbols.h"

/* Fills `tags`, of the layout of `schema`, from the cells at `fields` of as many rows. Returns whether some text is
 * long, so that equal tags do not prove equal keys. */
bool eddy_tag_keys(const struct eddy_schema *schema, const struct eddy_field *fields, const struct eddy_rows *rows,
                   const struct eddy_rows *tags);

static inline eddy_span eddy_key_text(const struct eddy_field *field, const char *row)
{
    const char *cell = row + field->offset;
    return field->type == EDDY_SYMBOL ? eddy_symbol_span(*(const eddy_symbol *)cell) : *(const eddy_span *)cell;
}

/* Never 0. */
EDDY_INLINE uint32_t eddy_tag_hash(const uint64_t *tag, size_t words)
{
    const uint64_t odd = 0x9e3779b97f4a7c15u;
    uint64_t hash = 0x2545f4914f6cdd1du;
    for (size_t i = 0; i < words; i++) {
        unsigned __int128 product = (unsigned __int128)(hash ^ tag[i]) * odd;
        hash = (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    /* One round leaves keys of some strides in clusters. */
    return (uint32_t)(hash * odd >> 32) | 1u << 31;
}

/* One round, whose high bits spread a run of numbers without a collision, but those of some strides badly. */
EDDY_INLINE uint64_t eddy_tag_quick_hash(const uint64_t *tag, size_t words)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < words; i++)
        hash = (hash ^ hash >> 32 ^ tag[i]) * 0x9e3779b97f4a7c15u;
    return hash;
}

EDDY_INLINE bool eddy_tags_are_equal(const uint64_t *a, const uint64_t *b, size_t words)
{
    uint64_t difference = 0;
    for (size_t i = 0; i < words; i++)
        difference |= a[i] ^ b[i];
    return difference == 0;
}

#endif
