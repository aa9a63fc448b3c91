/* Storing values as another type. Conversions that lose nothing are done here, and the rest by the cast operator. */
#include "base/symbols.h"
#include "script/eval/internal.h"
#include "script/plan/plan.h"

#include <stdlib.h>
#include <string.h>

enum { FEW_TEXTS = 32, MOST_CACHED = 1 << 20 };

/* The ids of texts under 16 bytes, keyed by their two padded words. */
struct symbol_cache {
    struct cached_symbol {
        uint64_t words[2];
        eddy_symbol id;
        uint32_t length;
    } * entries;
    size_t size, count;
};

EDDY_INLINE struct cached_symbol *find_cached(const struct symbol_cache *cache, struct cached_symbol key)
{
    uint64_t mixed = (key.words[0] ^ key.words[1] * 0xc2b2ae3d27d4eb4fu) * 0x9e3779b97f4a7c15u;
    for (size_t at = (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15u >> 40;; at++) {
        struct cached_symbol *entry = &cache->entries[at & (cache->size - 1)];
        if ((entry->words[0] == key.words[0] && entry->words[1] == key.words[1] && entry->length == key.length) ||
            entry->length == 0)
            return entry;
    }
}

static void cache_symbol(struct symbol_cache *cache, struct cached_symbol symbol)
{
    if (cache->count == MOST_CACHED)
        return;
    if (4 * ++cache->count > cache->size) {
        struct symbol_cache old = *cache;
        cache->size *= 4;
        cache->entries = eddy_alloc(cache->size, sizeof *cache->entries);
        for (size_t i = 0; i < old.size; i++)
            if (old.entries[i].length > 0)
                *find_cached(cache, old.entries[i]) = old.entries[i];
        free(old.entries);
    }
    *find_cached(cache, symbol) = symbol;
}

static int intern_all(const eddy_span *texts, eddy_symbol *ids, size_t count, struct eddy_error *err)
{
    struct symbol_cache cache = {count > FEW_TEXTS ? eddy_alloc(64, sizeof *cache.entries) : NULL, 64, 0};
    int status = 0;
    for (size_t i = 0; i < count && status == 0; i++) {
        struct cached_symbol key = {.length = (uint32_t)texts[i].length};
        if (!cache.entries || texts[i].length == 0 || texts[i].length >= sizeof key.words) {
            status = eddy_symbol_intern(texts[i], &ids[i], err);
            continue;
        }
        const uint64_t *words = texts[i].data;
        key.words[0] = words[0];
        key.words[1] = key.length >= 8 ? words[1] : 0;
        ids[i] = find_cached(&cache, key)->id;
        if (ids[i] == 0) {
            status = eddy_symbol_intern(texts[i], &ids[i], err);
            key.id = ids[i];
            cache_symbol(&cache, key);
        }
    }
    free(cache.entries);
    return status;
}

static bool widens(eddy_type from, eddy_type to)
{
    bool from_integer = from >= EDDY_BOOL && from <= EDDY_LONG;
    if (to == EDDY_DOUBLE)
        return from_integer || from == EDDY_FLOAT;
    return from_integer && to > from && to <= EDDY_LONG;
}

EDDY_INLINE void widen_cells(eddy_type from, const char *in, eddy_type to, char *out, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        eddy_cell cell = eddy_cell_load(from, in + i * eddy_type_size(from));
        if (to == EDDY_DOUBLE && from != EDDY_FLOAT)
            cell.f = cell.i == EDDY_NULL_INT ? EDDY_NULL_FLOAT : (double)cell.i;
        eddy_cell_store(to, out + i * eddy_type_size(to), cell);
    }
}

static struct eddy_value *widen(const struct eddy_value *value, eddy_type type)
{
    struct eddy_value *wide = eddy_vector_new(type, value->count);
    if (value->type == EDDY_INT && type == EDDY_LONG)
        widen_cells(EDDY_INT, value->cells, EDDY_LONG, wide->cells, value->count);
    else if (value->type == EDDY_INT)
        widen_cells(EDDY_INT, value->cells, EDDY_DOUBLE, wide->cells, value->count);
    else
        widen_cells(value->type, value->cells, type, wide->cells, value->count);
    return wide;
}

static struct eddy_value *convert_text(const struct eddy_value *value, eddy_type type, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *converted = eddy_vector_new(type, value->count);
    if (type == EDDY_SYMBOL)
        return intern_all(value->cells, converted->cells, value->count, err) < 0 ? NULL : eddy_hand_over(&converted);
    for (size_t i = 0; i < value->count; i++)
        eddy_vector_set(converted, i, (eddy_cell){.s = eddy_value_text(value, i)});
    return eddy_hand_over(&converted);
}

static struct eddy_value *refuse(const struct eddy_value *value, eddy_type type, struct eddy_error *err)
{
    eddy_fail(err, EINVAL, "cannot store %s as %s", eddy_describe(value).text, eddy_type_name(type).text);
    return NULL;
}

static struct eddy_value *store_cells(struct eddy_value *value, eddy_type type, struct eddy_error *err)
{
    struct eddy_value *stored;
    if (value->type == EDDY_VOID)
        stored = eddy_vector_repeat(type, eddy_cell_null(type), value->count);
    else if (widens(value->type, type))
        stored = widen(value, type);
    else if (eddy_type_family(value->type) == EDDY_FAMILY_TEXT && eddy_type_family(type) == EDDY_FAMILY_TEXT)
        stored = convert_text(value, type, err);
    else
        return eddy_type_storable(value->type, type) ? eddy_value_cast(value, type, err) : refuse(value, type, err);
    if (stored)
        stored->form = value->form;
    return stored;
}

static struct eddy_value *store_one_array(struct eddy_value *value, eddy_type type, struct eddy_error *err)
{
    if (eddy_value_is_void(value))
        return eddy_stored_scalar_new(type, eddy_cell_null(type));
    EDDY_HELD struct eddy_value *elements = eddy_value_store_as(value, eddy_type_element(type), err);
    return elements ? eddy_stored_scalar_new(type, (eddy_cell){.s = {elements->cells, elements->count}}) : NULL;
}

static struct eddy_value *store_items(const struct eddy_value *tuple, eddy_type type, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *vector = eddy_vector_new(type, tuple->count);
    for (size_t i = 0; i < tuple->count; i++) {
        struct eddy_value *item = tuple->items[i];
        EDDY_HELD struct eddy_value *stored = NULL;
        if (eddy_type_is_array(type))
            stored = store_one_array(item, type, err);
        else
            stored = item->form == EDDY_SCALAR ? eddy_value_store_as(item, type, err) : refuse(item, type, err);
        if (!stored)
            return NULL;
        eddy_vector_set(vector, i, eddy_value_cell(stored, 0));
    }
    return eddy_hand_over(&vector);
}

struct eddy_value *eddy_value_store_as(struct eddy_value *value, eddy_type type, struct eddy_error *err)
{
    if (value->form == EDDY_TUPLE)
        return store_items(value, type, err);
    if (!eddy_value_has_cells(value))
        return refuse(value, type, err);
    if (value->type == type)
        return eddy_ref(value);
    if (eddy_type_is_array(type) && !eddy_type_is_array(value->type) && value->type != EDDY_VOID)
        return store_one_array(value, type, err);
    return store_cells(value, type, err);
}

/* The elements of a scalar or a list, as a new tuple. */
static struct eddy_value *tuple_of(struct eddy_value *list)
{
    struct eddy_value *tuple = eddy_tuple_new(list->count);
    for (size_t i = 0; i < list->count; i++)
        tuple->items[i] = eddy_value_item(list, i);
    return tuple;
}

struct eddy_value *eddy_store_each(struct eddy_value *value, eddy_type type, struct eddy_error *err)
{
    if (!eddy_type_is_array(type) || value->form != EDDY_VECTOR || eddy_type_is_array(value->type))
        return eddy_value_store_as(value, type, err);
    EDDY_HELD struct eddy_value *items = tuple_of(value);
    return store_items(items, type, err);
}

struct eddy_value *eddy_list_new(struct eddy_value *const *items, size_t count)
{
    eddy_type type = EDDY_VOID;
    bool uniform = count > 0;
    for (size_t i = 0; i < count && uniform; i++) {
        uniform = items[i]->form == EDDY_SCALAR;
        if (type == EDDY_VOID)
            type = items[i]->type;
        else if (uniform && items[i]->type != type && items[i]->type != EDDY_VOID)
            uniform = eddy_type_promote(type, items[i]->type, &type);
    }
    const struct eddy_value tuple = {.form = EDDY_TUPLE, .count = count, .items = (struct eddy_value **)items};
    struct eddy_error unfit;
    struct eddy_value *vector = uniform ? store_items(&tuple, type, &unfit) : NULL;
    return vector ? vector : eddy_vector_slice(&tuple, 0, count);
}

/* Whether the bits spell a type, by way of its name. */
static bool is_type(int64_t number)
{
    struct eddy_type_name name = eddy_type_name((eddy_type)number);
    eddy_type parsed;
    return eddy_type_parse(name.text, strlen(name.text), &parsed) && parsed == number;
}

int eddy_value_as_type(struct eddy_value *value, size_t index, eddy_type *type, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *item = eddy_value_is_list(value) ? eddy_value_item(value, index) : eddy_ref(value);
    if (item->form == EDDY_SCALAR && item->type == EDDY_STRING) {
        eddy_span name = eddy_value_text(item, 0);
        if (eddy_type_parse(name.data, name.length, type))
            return 0;
        return eddy_fail(err, EINVAL, "'%s' is not a type", (const char *)name.data);
    }
    if (item->form == EDDY_FUNCTION && item->function->op && item->function->op->kind == EDDY_OP_ELEMENTWISE &&
        eddy_type_parse(item->function->name, strlen(item->function->name), type))
        return 0; /* a cast, as in array(timestamp) */
    if (item->form != EDDY_SCALAR || eddy_type_family(item->type) != EDDY_FAMILY_INTEGER)
        return eddy_fail(err, EINVAL, "%s is not a type", eddy_describe(item).text);
    int64_t number = eddy_value_cell(item, 0).i;
    *type = (eddy_type)number;
    return is_type(number) ? 0 : eddy_fail(err, EINVAL, "%jd is not a type", (intmax_t)number);
}
