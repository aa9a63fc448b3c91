#include "base/text/piece.h"

#include "base/symbols.h"
#include "base/text/characters.h"

#include <xxhash.h>

enum { SYMBOL_CACHE = 1 << 15 };

struct eddy_cached_symbol {
    const void *text;
    uint32_t length;
    eddy_symbol id;
};

struct eddy_piece_store eddy_piece_store_new(struct eddy_arena *arena)
{
    return (struct eddy_piece_store){arena, eddy_alloc(SYMBOL_CACHE, sizeof(struct eddy_cached_symbol))};
}

static int check_utf8(eddy_span text, struct eddy_error *err)
{
    return eddy_utf8_prefix(text) == text.length ? 0 : eddy_fail(err, EILSEQ, "the text is not valid UTF-8");
}

static int read_symbol(const struct eddy_piece_store *store, eddy_span text, eddy_cell *cell, struct eddy_error *err)
{
    struct eddy_cached_symbol *cached = &store->symbols[XXH3_64bits(text.data, text.length) % SYMBOL_CACHE];
    if (cached->length != text.length || memcmp(cached->text, text.data, text.length) != 0) {
        eddy_symbol id;
        EDDY_TRY(check_utf8(text, err));
        EDDY_TRY(eddy_symbol_intern(text, &id, err));
        eddy_span kept = eddy_symbol_span(id);
        *cached = (struct eddy_cached_symbol){kept.data, (uint32_t)kept.length, id};
    }
    cell->i = cached->id;
    return 0;
}

static int hex_value(char digit)
{
    return eddy_is_digit(digit)                         ? digit - '0'
           : (digit | 32) >= 'a' && (digit | 32) <= 'f' ? (digit | 32) - 'a' + 10
                                                        : -1;
}

/* \x and pairs of hex digits are bytes; any other text stands for itself. */
static eddy_span read_blob(eddy_span text, struct eddy_arena *arena)
{
    const char *at = text.data, *end = at + text.length;
    if (text.length % 2 != 0 || !eddy_skip(&at, end, "\\x"))
        return text;
    unsigned char *bytes = eddy_arena_alloc(arena, text.length / 2);
    for (size_t i = 0; at < end; at += 2) {
        if (hex_value(at[0]) < 0 || hex_value(at[1]) < 0)
            return text;
        bytes[i++] = (unsigned char)(hex_value(at[0]) << 4 | hex_value(at[1]));
    }
    return (eddy_span){bytes, text.length / 2 - 1};
}

static int read_cell(struct eddy_piece piece, eddy_type type, struct eddy_dialect *dialect,
                     const struct eddy_piece_store *store, eddy_cell *cell, struct eddy_error *err)
{
    bool is_text = type == EDDY_SYMBOL || type == EDDY_STRING || type == EDDY_BLOB;
    if (piece.quoted && !is_text)
        piece.text = eddy_trim(piece.text);
    if (piece.text.length == 0 || (is_text && !piece.is_literal && eddy_spells_null_text(piece.text))) {
        *cell = eddy_cell_null(type);
        return 0;
    }
    if (!is_text)
        return eddy_dialect_parse(dialect, piece.text, type, store->arena, cell, err);
    if (type == EDDY_SYMBOL)
        return read_symbol(store, piece.text, cell, err);
    cell->s = type == EDDY_BLOB ? read_blob(piece.text, store->arena) : piece.text;
    return type == EDDY_BLOB ? 0 : check_utf8(piece.text, err);
}

int eddy_piece_store(const struct eddy_piece *piece, const struct eddy_field *field, struct eddy_dialect *dialect,
                     const struct eddy_piece_store *store, void *row, struct eddy_error *err)
{
    eddy_cell cell;
    EDDY_TRY(read_cell(piece ? *piece : (struct eddy_piece){.text = {"", 0}}, field->type, dialect, store, &cell, err));
    eddy_field_store(field, row, cell);
    return 0;
}
