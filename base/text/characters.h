/* What the printers and the reader must agree on about the bytes of a text cell. */
#ifndef EDDY_BASE_TEXT_CHARACTERS_H
#define EDDY_BASE_TEXT_CHARACTERS_H

#include "base/cell.h"

#include <string.h>
#include <strings.h>

EDDY_INLINE bool eddy_is_digit(char c)
{
    return (unsigned char)(c - '0') < 10;
}

EDDY_INLINE bool eddy_is_blank(char c)
{
    return c == ' ' || c == '\t';
}

EDDY_INLINE eddy_span eddy_trim(eddy_span text)
{
    const char *at = text.data, *end = at + text.length;
    while (at < end && eddy_is_blank(*at))
        at++;
    while (at < end && eddy_is_blank(end[-1]))
        end--;
    return (eddy_span){at, (size_t)(end - at)};
}

/* Steps over `word` if the text at `*at` starts with it. */
EDDY_INLINE bool eddy_skip(const char **at, const char *end, const char *word)
{
    size_t length = strlen(word);
    if ((size_t)(end - *at) < length || memcmp(*at, word, length) != 0)
        return false;
    *at += length;
    return true;
}

/* Ignores ASCII case. */
EDDY_INLINE bool eddy_spells(eddy_span text, const char *word)
{
    return text.length == strlen(word) && strncasecmp(text.data, word, text.length) == 0;
}

/* Sixteen bytes at a time, in the vector registers that every x86-64 and AArch64 has. */
typedef unsigned char eddy_bytes16 __attribute__((vector_size(16)));
typedef signed char eddy_flags16 __attribute__((vector_size(16)));

EDDY_INLINE eddy_bytes16 eddy_load16(const char *at)
{
    eddy_bytes16 bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

/* The result of a comparison as a bit for each byte, the first lowest. */
EDDY_INLINE uint64_t eddy_bits16(eddy_flags16 flags)
{
#ifdef __SSE2__
    return (uint64_t)__builtin_ia32_pmovmskb128((char __attribute__((vector_size(16))))flags);
#else
    const uint64_t own_bit = 0x8040201008040201, sum_into_top_byte = 0x0101010101010101;
    uint64_t halves[2];
    memcpy(halves, &flags, sizeof halves);
    return (halves[0] & own_bit) * sum_into_top_byte >> 56 | (halves[1] & own_bit) * sum_into_top_byte >> 56 << 8;
#endif
}

/* Negative for any other character. */
EDDY_INLINE int eddy_hex_value(char digit)
{
    return eddy_is_digit(digit) ? digit - '0' : (unsigned char)((digit | 32) - 'a') < 6 ? (digit | 32) - 'a' + 10 : -1;
}

/* Writes up to four bytes, and returns their end. */
char *eddy_utf8_put(char *out, uint32_t character);
/* The size of the UTF-8 character that starts `text`, which is not empty; 0 if none does. */
size_t eddy_utf8_next(eddy_span text, uint32_t *character);
/* The number of bytes at the start of `text` that are valid UTF-8. */
size_t eddy_utf8_prefix(eddy_span text);

/* Whether a number, time or truth value spelled so is missing. */
bool eddy_spells_null(eddy_span text);
/* The fewer spellings that mean the same in a text column, where NA is a ticker. Quotes make them text. */
bool eddy_spells_null_text(eddy_span text);
/* Dashes only, as under a header. Quotes make them text. */
EDDY_INLINE bool eddy_spells_rule(eddy_span text)
{
    size_t dashes = 0;
    while (dashes < text.length && ((const char *)text.data)[dashes] == '-')
        dashes++;
    return dashes > 0 && dashes == text.length;
}

/* Whether a last row that starts so is a spreadsheet's sum. Quotes make it data. */
bool eddy_spells_total(eddy_span text);

#endif
