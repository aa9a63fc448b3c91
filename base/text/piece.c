#include "base/text/piece.h"

#include "base/symbols.h"
#include "base/text/characters.h"
#include "base/text/number.h"

enum { CACHE_BITS = 15, CACHED_BYTES = 16 };

/* Its first and last bytes and its length tell a text of up to CACHED_BYTES from every other. */
struct eddy_cached_symbol {
    uint64_t first, last;
    uint32_t length;
    eddy_symbol id;
};

struct eddy_piece_store eddy_piece_store_new(struct eddy_arena *arena)
{
    return (struct eddy_piece_store){arena, eddy_alloc(1 << CACHE_BITS, sizeof(struct eddy_cached_symbol))};
}

static int check_utf8(eddy_span text, struct eddy_error *err)
{
    return eddy_utf8_prefix(text) == text.length ? 0 : eddy_fail(err, EILSEQ, "the text is not valid UTF-8");
}

EDDY_INLINE uint64_t load_bytes(const char *at, size_t count)
{
    uint64_t bytes = 0;
    memcpy(&bytes, at, count);
    return bytes;
}

EDDY_INLINE struct eddy_cached_symbol cache_key(eddy_span text)
{
    const char *at = text.data, *end = at + text.length;
    uint32_t length = (uint32_t)text.length;
    if (length >= 8)
        return (struct eddy_cached_symbol){load_bytes(at, 8), load_bytes(end - 8, 8), length, 0};
    if (length >= 4)
        return (struct eddy_cached_symbol){load_bytes(at, 4), load_bytes(end - 4, 4), length, 0};
    return (struct eddy_cached_symbol){load_bytes(at, 1) | load_bytes(at + length / 2, 1) << 8, load_bytes(end - 1, 1),
                                       length, 0};
}

static int read_symbol(const struct eddy_piece_store *store, eddy_span text, eddy_cell *cell, struct eddy_error *err)
{
    const uint64_t golden = 0x9e3779b97f4a7c15;
    struct eddy_cached_symbol key = cache_key(text);
    struct eddy_cached_symbol *cached = &store->symbols[(key.first * golden ^ key.last) * golden >> (64 - CACHE_BITS)];
    if (text.length > CACHED_BYTES || cached->length != key.length || cached->first != key.first ||
        cached->last != key.last) {
        EDDY_TRY(check_utf8(text, err));
        EDDY_TRY(eddy_symbol_intern(text, &key.id, err));
        *cached = key;
    }
    cell->i = cached->id;
    return 0;
}

/* \x and pairs of hex digits are bytes; any other text stands for itself. */
static eddy_span read_blob(eddy_span text, struct eddy_arena *arena)
{
    const char *at = text.data, *end = at + text.length;
    if (text.length % 2 != 0 || !eddy_skip(&at, end, "\\x"))
        return text;
    unsigned char *bytes = eddy_arena_alloc(arena, text.length / 2);
    for (size_t i = 0; at < end; at += 2) {
        if (eddy_hex_value(at[0]) < 0 || eddy_hex_value(at[1]) < 0)
            return text;
        bytes[i++] = (unsigned char)(eddy_hex_value(at[0]) << 4 | eddy_hex_value(at[1]));
    }
    return (eddy_span){bytes, text.length / 2 - 1};
}

static int read_cell(const struct eddy_piece *piece, eddy_type type, struct eddy_dialect *dialect,
                     const struct eddy_piece_store *store, eddy_cell *cell, struct eddy_error *err)
{
    bool is_text = type == EDDY_SYMBOL || type == EDDY_STRING || type == EDDY_BLOB;
    eddy_span text = !piece ? (eddy_span){"", 0} : piece->quoted && !is_text ? eddy_trim(piece->text) : piece->text;
    if (text.length == 0 || (is_text && !piece->is_literal && eddy_spells_null_text(text))) {
        *cell = eddy_cell_null(type);
        return 0;
    }
    if (piece->is_number && !is_text && dialect->decimal_mark == ',') {
        struct eddy_dialect with_point = *dialect;
        with_point.decimal_mark = '.';
        return eddy_dialect_parse(&with_point, text, type, store->arena, cell, err);
    }
    if (!is_text)
        return eddy_dialect_parse(dialect, text, type, store->arena, cell, err);
    if (type == EDDY_SYMBOL)
        return read_symbol(store, text, cell, err);
    cell->s = type == EDDY_BLOB ? read_blob(text, store->arena) : text;
    return type == EDDY_BLOB ? 0 : check_utf8(text, err);
}

/* Most cells are numbers that nothing is left to settle about. False leaves the cell to read_cell. */
EDDY_INLINE bool store_plain_number(eddy_span text, eddy_type type, const struct eddy_dialect *dialect, void *at)
{
    struct eddy_plain_number number;
    if ((type != EDDY_DOUBLE && type != EDDY_LONG && type != EDDY_INT) || !eddy_plain_number_scan(text, &number) ||
        (number.decimals > 0 && (type != EDDY_DOUBLE || dialect->decimal_mark != '.')))
        return false;
    int64_t integer = (int64_t)(number.negative ? -number.digits : number.digits);
    if (type == EDDY_DOUBLE)
        *(double *)at = (number.negative ? -1 : 1) * eddy_nearest_double(number.digits, -number.decimals);
    else if (type == EDDY_LONG && number.digits <= INT64_MAX)
        *(int64_t *)at = integer;
    else if (type == EDDY_INT && number.digits <= INT32_MAX)
        *(int32_t *)at = (int32_t)integer;
    else
        return false;
    return true;
}

int eddy_piece_store(const struct eddy_piece *piece, const struct eddy_field *field, struct eddy_dialect *dialect,
                     const struct eddy_piece_store *store, void *row, struct eddy_error *err)
{
    if (piece && store_plain_number(piece->text, field->type, dialect, (char *)row + field->offset))
        return 0;
    eddy_cell cell;
    EDDY_TRY(read_cell(piece, field->type, dialect, store, &cell, err));
    eddy_field_store(field, row, cell);
    return 0;
}
