#include "base/text/characters.h"

char *eddy_utf8_put(char *out, uint32_t character)
{
    static const unsigned char marks[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    for (*out++ = (char)(marks[more] | character >> 6 * more); more-- > 0;)
        *out++ = (char)(0x80 | (character >> 6 * more & 0x3f));
    return out;
}

size_t eddy_utf8_next(eddy_span text, uint32_t *character)
{
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = text.data;
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || size > text.length)
        return 0;
    *character &= 0x7fu >> size;
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *character >= 0xd800 && *character < 0xe000;
    return *character < lowest[size] || *character > 0x10ffff || surrogate ? 0 : size;
}

size_t eddy_utf8_prefix(eddy_span text)
{
    const char *bytes = text.data;
    size_t at = 0;
    for (size_t size = 1; size && at < text.length; at += size) {
        uint32_t character;
        size = 1;
        if (text.length - at >= 16 && bytes[at] >> 7 == 0)
            size = (size_t)__builtin_ctzll(eddy_bits16(eddy_load16(bytes + at) > 127) | 1 << 16);
        else if (bytes[at] >> 7)
            size = eddy_utf8_next((eddy_span){bytes + at, text.length - at}, &character);
    }
    return at;
}

static bool is_among(eddy_span text, const char *const *words, int (*compare)(const char *, const char *, size_t))
{
    for (; *words; words++)
        if (strlen(*words) == text.length && compare(*words, text.data, text.length) == 0)
            return true;
    return false;
}

/* Nearly every cell is ruled out by this, before any word is compared. */
EDDY_INLINE bool starts_with_one_of(eddy_span text, const char *firsts)
{
    bool found = false;
#pragma GCC unroll 8
    for (size_t i = 0; i < strlen(firsts); i++)
        found |= text.length > 0 && firsts[i] == *(const char *)text.data;
    return found;
}

bool eddy_spells_null(eddy_span text)
{
    static const char *const words[] = {"null", "nan", "-nan", "na", "n/a", "#n/a", "n.a.", "<na>",   "nat",
                                        "none", "nil", "\\n",  "-",  "--",  "–",    "—",    "(null)", NULL};
    return text.length == 0 || (starts_with_one_of(text, "nN-#<\\(\xe2") && is_among(text, words, strncasecmp));
}

bool eddy_spells_null_text(eddy_span text)
{
    static const char *const words[] = {"null", "NULL", "Null", "NaN", "nan", "N/A",
                                        "n/a",  "#N/A", "<NA>", "\\N", NULL};
    return text.length <= 4 && starts_with_one_of(text, "nN#<\\") && is_among(text, words, strncmp);
}

bool eddy_spells_total(eddy_span text)
{
    static const char *const words[] = {"Total", "Totals", "Total:", "Grand Total", "合计", "总计", NULL};
    return starts_with_one_of(text, "TG\xe5\xe6") && is_among(text, words, strncmp);
}
