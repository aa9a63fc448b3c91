/* An Arrow array as a vector. */
#include "python/native/arrow.h"

#include "base/clock.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Fixed-width formats: a value has `size` bytes, and times `scale` it is a cell of `type`. */
static const struct fixed {
    const char *prefix;
    eddy_type type;
    unsigned size;
    bool is_unsigned;
    int64_t scale;
} fixed_formats[] = {
    {"c", EDDY_CHAR, 1, false, 1},
    {"s", EDDY_SHORT, 2, false, 1},
    {"i", EDDY_INT, 4, false, 1},
    {"l", EDDY_LONG, 8, false, 1},
    {"C", EDDY_SHORT, 1, true, 1},
    {"S", EDDY_INT, 2, true, 1},
    {"I", EDDY_LONG, 4, true, 1},
    {"L", EDDY_LONG, 8, true, 1},
    {"f", EDDY_FLOAT, 4, false, 1},
    {"g", EDDY_DOUBLE, 8, false, 1},
    {"tdD", EDDY_DATE, 4, false, 1},
    {"tdm", EDDY_TIMESTAMP, 8, false, 1},
    {"tts", EDDY_SECOND, 4, false, 1},
    {"ttm", EDDY_TIME, 4, false, 1},
    {"ttu", EDDY_NANOTIME, 8, false, 1000},
    {"ttn", EDDY_NANOTIME, 8, false, 1},
    {"tss", EDDY_TIMESTAMP, 8, false, 1000},
    {"tsm", EDDY_TIMESTAMP, 8, false, 1},
    {"tsu", EDDY_NANOTIMESTAMP, 8, false, 1000},
    {"tsn", EDDY_NANOTIMESTAMP, 8, false, 1},
    {"tDs", EDDY_SECOND, 8, false, 1},
    {"tDm", EDDY_TIME, 8, false, 1},
    {"tDu", EDDY_NANOTIME, 8, false, 1000},
    {"tDn", EDDY_NANOTIME, 8, false, 1},
};

static const struct fixed *find_fixed(const char *format)
{
    for (const struct fixed *fixed = fixed_formats; fixed < fixed_formats + EDDY_COUNT(fixed_formats); fixed++)
        if (strncmp(format, fixed->prefix, strlen(fixed->prefix)) == 0)
            return fixed;
    return NULL;
}

EDDY_INLINE bool bit_at(const struct ArrowArray *array, size_t buffer, size_t row)
{
    size_t at = (size_t)array->offset + row;
    return ((const uint8_t *)array->buffers[buffer])[at / 8] >> at % 8 & 1;
}

EDDY_INLINE bool has_nulls(const struct ArrowArray *array)
{
    return array->null_count != 0 && array->buffers[0];
}

EDDY_INLINE bool is_valid(const struct ArrowArray *array, size_t row)
{
    return !has_nulls(array) || bit_at(array, 0, row);
}

EDDY_INLINE int64_t number_at(const struct ArrowArray *array, unsigned size, bool is_unsigned, size_t row)
{
    const void *at = (const char *)array->buffers[1] + ((size_t)array->offset + row) * size;
    switch (size) {
    case 1:
        return is_unsigned ? *(const uint8_t *)at : *(const int8_t *)at;
    case 2:
        return is_unsigned ? *(const uint16_t *)at : *(const int16_t *)at;
    case 4:
        return is_unsigned ? (int64_t) * (const uint32_t *)at : *(const int32_t *)at;
    default:
        return *(const int64_t *)at;
    }
}

static struct eddy_value *refuse_row(struct eddy_value *vector, size_t row, eddy_type type, struct eddy_error *err)
{
    eddy_fail(err, EINVAL, "the value in row %zu does not fit %s", row, eddy_type_name(type).text);
    eddy_unref(vector);
    return NULL;
}

/* An integer's lowest value is NULL in its own type, but not in another that is `wanted`. */
static struct fixed widened(struct fixed fixed, eddy_type wanted)
{
    if (eddy_type_family(fixed.type) == EDDY_FAMILY_INTEGER && wanted != EDDY_VOID && wanted != fixed.type)
        fixed.type = EDDY_LONG;
    return fixed;
}

static struct eddy_value *read_fixed(const struct fixed *fixed, const struct ArrowArray *array, struct eddy_error *err)
{
    size_t count = (size_t)array->length, size = eddy_type_size(fixed->type);
    struct eddy_value *vector = eddy_vector_new(fixed->type, count);
    bool is_clock = eddy_type_family(fixed->type) == EDDY_FAMILY_TIME_OF_DAY;
    if (size == fixed->size && fixed->scale == 1 && !fixed->is_unsigned && !is_clock) {
        if (count > 0)
            memcpy(vector->cells, (const char *)array->buffers[1] + (size_t)array->offset * size, count * size);
        for (size_t row = 0; has_nulls(array) && row < count; row++)
            if (!is_valid(array, row))
                eddy_vector_set(vector, row, eddy_cell_null(fixed->type));
        return vector;
    }
    int64_t least = is_clock || fixed->is_unsigned ? 0 : INT64_MIN;
    int64_t most = is_clock ? EDDY_NS_PER_DAY / eddy_type_unit_ns(fixed->type) - 1 : INT64_MAX;
    for (size_t row = 0; row < count; row++) {
        int64_t number = is_valid(array, row) ? number_at(array, fixed->size, fixed->is_unsigned, row) : EDDY_NULL_INT;
        bool is_null = fixed->is_unsigned ? !is_valid(array, row) : number == EDDY_NULL_INT;
        if (!is_null && (__builtin_mul_overflow(number, fixed->scale, &number) || number < least || number > most))
            return refuse_row(vector, row, fixed->type, err);
        eddy_store_int(size, (char *)vector->cells + row * size, number);
    }
    return vector;
}

static struct eddy_value *read_halves(const struct ArrowArray *array)
{
    struct eddy_value *vector = eddy_vector_new(EDDY_FLOAT, (size_t)array->length);
    for (size_t row = 0; row < vector->count; row++) {
        int half = (int)number_at(array, 2, true, row), exponent = half >> 10 & 31, fraction = half & 1023;
        float size = exponent ? ldexpf((float)(fraction + 1024), exponent - 25) : ldexpf((float)fraction, -24);
        bool is_null = !is_valid(array, row) || exponent == 31; /* infinite, or no number */
        eddy_vector_set(vector, row,
                        is_null ? eddy_cell_null(EDDY_FLOAT) : (eddy_cell){.f = half >> 15 ? -size : size});
    }
    return vector;
}

static struct eddy_value *read_bits(const struct ArrowArray *array)
{
    struct eddy_value *vector = eddy_vector_new(EDDY_BOOL, (size_t)array->length);
    for (size_t row = 0; row < vector->count; row++)
        ((int8_t *)vector->cells)[row] = is_valid(array, row) ? (int8_t)bit_at(array, 1, row) : INT8_MIN;
    return vector;
}

/* The format is "d:precision,scale", then perhaps ",bits". */
static struct eddy_value *read_decimals(const char *format, const struct ArrowArray *array, struct eddy_error *err)
{
    char *rest;
    long precision = strtol(format + 2, &rest, 10), scale = strtol(rest + 1, &rest, 10);
    long bits = *rest ? strtol(rest + 1, NULL, 10) : 128;
    eddy_type kind = precision <= 9 ? EDDY_DECIMAL32 : precision <= 18 ? EDDY_DECIMAL64 : EDDY_DECIMAL128;
    if (bits > 128 || scale < 0 || scale > precision) {
        eddy_fail(err, EINVAL, "decimals may have 38 digits at most, and a scale from 0 to their precision");
        return NULL;
    }
    struct eddy_value *vector = eddy_vector_new(EDDY_SCALED(kind, scale), (size_t)array->length);
    for (size_t row = 0; row < vector->count; row++) {
        eddy_int128 scaled = bits == 128 ? ((const eddy_int128 *)array->buffers[1])[(size_t)array->offset + row]
                                         : number_at(array, (unsigned)bits / 8, false, row);
        eddy_vector_set(vector, row, (eddy_cell){.d = is_valid(array, row) ? scaled : EDDY_NULL_DECIMAL});
    }
    return vector;
}

static eddy_span text_at(const char *format, const struct ArrowArray *array, size_t row)
{
    if (!is_valid(array, row))
        return (eddy_span){"", 0};
    if (format[0] == 'v') { /* a view: the length, then the text itself, or a prefix, a buffer and an offset */
        const int32_t *view = (const int32_t *)array->buffers[1] + 4 * ((size_t)array->offset + row);
        return (eddy_span){view[0] <= 12 ? (const char *)&view[1] : (const char *)array->buffers[2 + view[2]] + view[3],
                           (size_t)view[0]};
    }
    unsigned size = format[0] == 'U' || format[0] == 'Z' ? 8 : 4;
    int64_t start = number_at(array, size, false, row), end = number_at(array, size, false, row + 1);
    return (eddy_span){end > start ? (const char *)array->buffers[2] + start : "", (size_t)(end - start)};
}

static struct eddy_value *read_texts(const char *format, const struct ArrowArray *array, eddy_type type,
                                     struct eddy_symbols *symbols, struct eddy_error *err)
{
    if (eddy_type_family(type) != EDDY_FAMILY_TEXT)
        type = strpbrk(format, "uU") ? EDDY_STRING : EDDY_BLOB;
    struct eddy_value *vector EDDY_HELD = eddy_vector_new(type, (size_t)array->length);
    for (size_t row = 0; row < vector->count; row++) {
        eddy_span text = text_at(format, array, row);
        if (type != EDDY_SYMBOL)
            ((eddy_span *)vector->cells)[row] = text;
        else if (symbols->intern(symbols, text, (eddy_symbol *)vector->cells + row, err) < 0)
            return NULL;
    }
    if (type != EDDY_SYMBOL)
        eddy_vector_own_spans(vector, 0, vector->count);
    return eddy_ref(vector);
}

static bool is_text_format(const char *format)
{
    return strchr("uUzZ", format[0]) || strcmp(format, "vu") == 0 || strcmp(format, "vz") == 0;
}

/* Only the texts that a row has become symbols: a batch may be far smaller than its dictionary. */
EDDY_INLINE int intern_codes(const struct ArrowSchema *schema, const struct ArrowArray *array, unsigned size,
                             bool is_unsigned, eddy_symbol *cells, struct eddy_symbols *symbols, struct eddy_error *err)
{
    const struct ArrowArray codes = *array; /* a copy, which no store to a cell can change */
    size_t count = (size_t)codes.dictionary->length;
    eddy_symbol *ids = eddy_alloc(count, sizeof *ids);
    int status = 0;
    for (size_t row = 0; row < (size_t)codes.length && status == 0; row++) {
        size_t code = is_valid(&codes, row) ? (size_t)number_at(&codes, size, is_unsigned, row) : count;
        if (code < count && ids[code] == 0)
            status =
                symbols->intern(symbols, text_at(schema->dictionary->format, codes.dictionary, code), &ids[code], err);
        cells[row] = code < count ? ids[code] : 0;
    }
    free(ids);
    return status;
}

static struct eddy_value *read_symbols(const struct ArrowSchema *schema, const struct ArrowArray *array,
                                       struct eddy_symbols *symbols, struct eddy_error *err)
{
    const struct fixed *codes = find_fixed(schema->format);
    struct eddy_value *vector EDDY_HELD = eddy_vector_new(EDDY_SYMBOL, (size_t)array->length);
    int status = codes->size == 2 ? intern_codes(schema, array, 2, codes->is_unsigned, vector->cells, symbols, err)
                 : codes->size == 4
                     ? intern_codes(schema, array, 4, codes->is_unsigned, vector->cells, symbols, err)
                     : intern_codes(schema, array, codes->size, codes->is_unsigned, vector->cells, symbols, err);
    return status < 0 ? NULL : eddy_ref(vector);
}

static struct eddy_value *read_dictionary(const struct ArrowSchema *schema, const struct ArrowArray *array,
                                          eddy_type type, struct eddy_symbols *symbols, struct eddy_error *err)
{
    if ((type == EDDY_VOID || type == EDDY_SYMBOL) && is_text_format(schema->dictionary->format))
        return read_symbols(schema, array, symbols, err);
    struct eddy_value *values EDDY_HELD = eddy_arrow_read(schema->dictionary, array->dictionary, type, symbols, err);
    if (!values)
        return NULL;
    const struct fixed *codes = find_fixed(schema->format);
    uint32_t *positions = eddy_realloc(NULL, (size_t)array->length, sizeof *positions);
    for (size_t row = 0; row < (size_t)array->length; row++)
        positions[row] =
            is_valid(array, row) ? (uint32_t)number_at(array, codes->size, codes->is_unsigned, row) : UINT32_MAX;
    struct eddy_value *vector = eddy_vector_gather(values, positions, (size_t)array->length);
    free(positions);
    return vector;
}

static struct eddy_value *read_lists(const struct ArrowSchema *schema, const struct ArrowArray *array, eddy_type type,
                                     struct eddy_symbols *symbols, struct eddy_error *err)
{
    bool is_untyped = strcmp(schema->children[0]->format, "n") == 0;
    eddy_type wanted = eddy_type_is_array(type) ? eddy_type_element(type) : is_untyped ? EDDY_DOUBLE : EDDY_VOID;
    struct eddy_value *elements EDDY_HELD =
        eddy_arrow_read(schema->children[0], array->children[0], wanted, symbols, err);
    if (elements && (eddy_type_is_array(elements->type) || !eddy_type_is_column(EDDY_ARRAY(elements->type))))
        eddy_fail(err, EINVAL, "a list may hold numbers or times, not %s", eddy_type_name(elements->type).text);
    else if (elements) {
        struct eddy_value *vector = eddy_vector_new(EDDY_ARRAY(elements->type), (size_t)array->length);
        int64_t width = schema->format[1] == 'w' ? strtol(schema->format + 3, NULL, 10) : -1;
        unsigned size = schema->format[1] == 'L' ? 8 : 4;
        for (size_t row = 0; row < vector->count; row++) {
            int64_t start = width < 0 ? number_at(array, size, false, row) : (array->offset + (int64_t)row) * width;
            int64_t length = !is_valid(array, row) ? 0
                             : width < 0           ? number_at(array, size, false, row + 1) - start
                                                   : width;
            const char *first =
                length ? (const char *)elements->cells + (size_t)start * eddy_type_size(elements->type) : "";
            ((eddy_span *)vector->cells)[row] = (eddy_span){first, (size_t)length};
        }
        eddy_vector_own_spans(vector, 0, vector->count);
        return vector;
    }
    return NULL;
}

static struct eddy_value *read_natural(const struct ArrowSchema *schema, const struct ArrowArray *array, eddy_type type,
                                       struct eddy_symbols *symbols, struct eddy_error *err)
{
    const char *format = schema->format;
    if (schema->dictionary)
        return read_dictionary(schema, array, type, symbols, err);
    if (strcmp(format, "n") == 0) {
        type = type == EDDY_VOID ? EDDY_STRING : type; /* as an empty column of a file is */
        return eddy_vector_repeat(type, eddy_cell_null(type), (size_t)array->length);
    }
    if (strcmp(format, "b") == 0)
        return read_bits(array);
    if (format[0] == 'd')
        return read_decimals(format, array, err);
    if (is_text_format(format))
        return read_texts(format, array, type, symbols, err);
    if (format[0] == '+' && strchr("lLw", format[1]))
        return read_lists(schema, array, type, symbols, err);
    if (strcmp(format, "e") == 0)
        return read_halves(array);
    if (find_fixed(format)) {
        struct fixed fixed = widened(*find_fixed(format), type);
        return read_fixed(&fixed, array, err);
    }
    eddy_fail(err, EINVAL, "no column type holds Arrow's format '%s'", format);
    return NULL;
}

static eddy_type type_in_metadata(const char *metadata)
{
    int32_t pairs = 0, lengths[2];
    if (metadata)
        memcpy(&pairs, metadata, sizeof pairs);
    for (const char *key = metadata; pairs-- > 0; key += sizeof lengths + (size_t)lengths[0] + (size_t)lengths[1]) {
        memcpy(&lengths[0], key + 4, sizeof *lengths);
        memcpy(&lengths[1], key + 8 + lengths[0], sizeof *lengths);
        eddy_type type;
        if (lengths[0] == sizeof EDDY_ARROW_TYPE_KEY - 1 &&
            memcmp(key + 8, EDDY_ARROW_TYPE_KEY, (size_t)lengths[0]) == 0 &&
            eddy_type_parse(key + 12 + lengths[0], (size_t)lengths[1], &type) && eddy_type_is_column(type))
            return type;
    }
    return EDDY_VOID;
}

static bool is_all_null(struct eddy_value *vector)
{
    size_t row = 0;
    while (row < vector->count && eddy_cell_is_null(vector->type, eddy_value_cell(vector, row)))
        row++;
    return row == vector->count;
}

/* Whether the row's number would be lost, or rounded to a whole one. */
static bool is_spoilt(struct eddy_value *natural, struct eddy_value *stored, size_t row)
{
    eddy_cell given = eddy_value_cell(natural, row), kept = eddy_value_cell(stored, row);
    bool rounds =
        eddy_type_lane(natural->type) == EDDY_LANE_FLOAT && eddy_type_family(stored->type) == EDDY_FAMILY_INTEGER;
    return !eddy_cell_is_null(natural->type, given) &&
           (eddy_cell_is_null(stored->type, kept) || (rounds && (double)kept.i != given.f));
}

struct eddy_value *eddy_arrow_read(const struct ArrowSchema *schema, const struct ArrowArray *array, eddy_type type,
                                   struct eddy_symbols *symbols, struct eddy_error *err)
{
    if (eddy_vector_check_size(EDDY_LONG, (uint64_t)array->length, err) < 0)
        return NULL;
    if (type == EDDY_VOID)
        type = type_in_metadata(schema->metadata);
    if (eddy_type_is_array(type))
        type = EDDY_ARRAY(eddy_type_element(type)); /* a vector's arrays are never inline */
    struct eddy_value *natural EDDY_HELD = read_natural(schema, array, type, symbols, err);
    if (!natural || type == EDDY_VOID || natural->type == type)
        return eddy_ref(natural);
    if (is_all_null(natural)) /* pandas takes such a column for floats */
        return eddy_vector_repeat(type, eddy_cell_null(type), natural->count);
    if (eddy_type_is_array(type) != eddy_type_is_array(natural->type)) {
        eddy_fail(err, EINVAL, "cannot store %s as %s", eddy_type_name(natural->type).text, eddy_type_name(type).text);
        return NULL;
    }
    struct eddy_value *vector = eddy_value_store_as(natural, type, err);
    for (size_t row = 0; vector && row < vector->count; row++)
        if (is_spoilt(natural, vector, row))
            return refuse_row(vector, row, type, err);
    return vector;
}
