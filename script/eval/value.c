#include "script/eval/value.h"

#include "base/symbols.h"
#include "script/eval/internal.h"
#include "script/syntax/ast.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { INLINE_BYTES = 128, LARGE_VECTOR = 1 << 17, HUGE_VECTOR = 1 << 23, PAGE = 4096, RELEASE_DEPTH = 64 };

/* A scalar, pair, vector or tuple. Span cells are always valid, and text is padded with zeros to a whole word. */
struct storage {
    struct eddy_value value;
    size_t capacity;
    struct eddy_arena spans;
    size_t garbage; /* bytes of `spans` that were overwritten */
    char inline_cells[];
};

static const eddy_span empty_span = {"", 0};

struct eddy_value *eddy_ref(struct eddy_value *value)
{
    if (value)
        atomic_fetch_add_explicit(&value->refs, 1, memory_order_relaxed);
    return value;
}

static void free_storage(struct storage *storage)
{
    if (storage->value.cells != storage->inline_cells)
        free(storage->value.cells);
    if (storage->spans.chunks)
        eddy_arena_free(&storage->spans);
    free(storage);
}

static void free_container(struct eddy_value *value)
{
    switch (value->form) {
    case EDDY_TUPLE:
        for (size_t i = 0; i < value->count; i++)
            eddy_unref(value->items[i]);
        free_storage((struct storage *)value);
        return;
    case EDDY_DICTIONARY:
        eddy_dictionary_release(value);
        break;
    case EDDY_TABLE:
        eddy_table_release(value);
        break;
    case EDDY_FUNCTION:
        eddy_function_release(value);
        break;
    case EDDY_CODE:
        eddy_source_unref(value->code->source);
        break;
    default:
        eddy_object_release(value);
    }
    free(value);
}

/* Values nest without limit, so those deep down wait in a list until the stack has unwound. */
static __attribute__((noinline)) void free_nested(struct eddy_value *value)
{
    static _Thread_local unsigned depth;
    static _Thread_local struct eddy_buffer waiting;
    if (depth == RELEASE_DEPTH) {
        eddy_buffer_append(&waiting, &value, sizeof value);
        return;
    }
    depth++;
    free_container(value);
    while (depth == 1 && waiting.length > 0) {
        waiting.length -= sizeof value;
        free_container(*(struct eddy_value **)(waiting.data + waiting.length));
    }
    if (--depth == 0 && waiting.data)
        eddy_buffer_free(&waiting);
}

static bool is_sole_holder(struct eddy_value *value)
{
    /* Whoever is left alone must see the others' reads finished: pairs with the decrement in eddy_unref. */
    return atomic_load_explicit(&value->refs, memory_order_acquire) == 1;
}

void eddy_unref(struct eddy_value *value)
{
    if (!value || (!is_sole_holder(value) && atomic_fetch_sub_explicit(&value->refs, 1, memory_order_acq_rel) != 1))
        return;
    if (eddy_value_has_cells(value))
        free_storage((struct storage *)value);
    else
        free_nested(value);
}

void *eddy_handle_new(enum eddy_form form, size_t bytes)
{
    struct eddy_value *value = eddy_alloc(1, bytes);
    *value = (struct eddy_value){.refs = 1, .form = form, .type = EDDY_ANY};
    return value;
}

void eddy_recursive_mutex_init(pthread_mutex_t *mutex)
{
    *mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

static struct storage *storage_new(enum eddy_form form, eddy_type type, size_t capacity, size_t inline_bytes)
{
    struct storage *storage = eddy_realloc(NULL, 1, sizeof *storage + inline_bytes);
    *storage = (struct storage){.value = {.refs = 1, .form = form, .type = type}, .capacity = capacity};
    storage->value.cells = storage->inline_cells;
    return storage;
}

static size_t padded_size(size_t bytes)
{
    return (bytes + 8) & ~(size_t)7;
}

static const void *copy_padded(char *room, const void *data, size_t bytes)
{
    memset(room + padded_size(bytes) - 8, 0, 8);
    return memcpy(room, data, bytes);
}

static eddy_span keep_span(struct storage *storage, eddy_span span)
{
    if (span.length == 0)
        return empty_span;
    size_t bytes = eddy_span_bytes(storage->value.type, span);
    span.data = copy_padded(eddy_arena_alloc(&storage->spans, padded_size(bytes)), span.data, bytes);
    return span;
}

struct eddy_value *eddy_stored_scalar_new(eddy_type type, eddy_cell cell)
{
    size_t bytes = eddy_type_is_span(type) ? eddy_span_bytes(type, cell.s) : 0;
    struct storage *storage = storage_new(EDDY_SCALAR, type, 1, sizeof cell + (bytes ? padded_size(bytes) : 0));
    if (bytes > 0)
        cell.s.data = copy_padded(storage->inline_cells + sizeof cell, cell.s.data, bytes);
    else if (eddy_type_is_span(type) || type == EDDY_VOID)
        cell = eddy_cell_null(type);
    eddy_cell_store(type, storage->inline_cells, cell);
    storage->value.count = 1;
    return &storage->value;
}

struct eddy_value *eddy_scalar_new(eddy_type type, eddy_cell cell)
{
    if (type == EDDY_SYMBOL)
        return eddy_stored_scalar_new(EDDY_STRING, (eddy_cell){.s = eddy_symbol_span((eddy_symbol)cell.i)});
    if (!eddy_type_is_array(type))
        return eddy_stored_scalar_new(type, cell);
    struct eddy_value *elements = eddy_vector_new(eddy_type_element(type), cell.s.length);
    if (cell.s.length > 0)
        memcpy(elements->cells, cell.s.data, eddy_span_bytes(type, cell.s));
    return elements;
}

struct eddy_value *eddy_void_new(void)
{
    return eddy_int_new(EDDY_VOID, EDDY_NULL_INT);
}

struct eddy_value *eddy_int_new(eddy_type type, int64_t number)
{
    return eddy_scalar_new(type, (eddy_cell){.i = number});
}

struct eddy_value *eddy_string_new(const char *text)
{
    return eddy_stored_scalar_new(EDDY_STRING, (eddy_cell){.s = {text, strlen(text)}});
}

struct eddy_value *eddy_code_new(const struct eddy_ast *expression)
{
    struct eddy_value *value = eddy_handle_new(EDDY_CODE, sizeof *value);
    eddy_source_ref(expression->source);
    value->code = expression;
    return value;
}

int eddy_vector_check_size(eddy_type type, uint64_t count, struct eddy_error *err)
{
    if (count > EDDY_MAX_ELEMENTS)
        return eddy_fail(err, EINVAL, "%ju elements are past the limit of %zu", (uintmax_t)count, EDDY_MAX_ELEMENTS);
    uint64_t bytes = count * eddy_type_size(type);
    if (bytes >> 28 && bytes / (uint64_t)getpagesize() > (uint64_t)sysconf(_SC_PHYS_PAGES))
        return eddy_fail(err, ENOMEM, "%ju elements need more memory than this machine has", (uintmax_t)count);
    return 0;
}

void eddy_vector_reserve(struct eddy_value *vector, size_t capacity)
{
    struct storage *storage = (struct storage *)vector;
    if (capacity <= storage->capacity)
        return;
    size_t size = eddy_type_size(vector->type);
    char *cells = eddy_realloc(NULL, capacity, size);
    eddy_prefer_huge_pages(cells, capacity * size);
    memcpy(cells, vector->cells, vector->count * size);
    if (vector->cells != storage->inline_cells)
        free(vector->cells);
    vector->cells = cells;
    storage->capacity = capacity;
}

/* Each move of a large vector faults in fresh pages, whereas room that is never written takes no memory. */
static size_t next_capacity(size_t capacity)
{
    return capacity * (capacity >= LARGE_VECTOR && capacity < HUGE_VECTOR ? 8 : 2);
}

/* Counts `added` more cells, and returns the first, all undefined. */
static char *extend(struct eddy_value *vector, size_t added)
{
    struct storage *storage = (struct storage *)vector;
    if (vector->count + added > storage->capacity)
        eddy_vector_reserve(vector, MAX(vector->count + added, next_capacity(storage->capacity)));
    vector->count += added;
    return (char *)vector->cells + (vector->count - added) * eddy_type_size(vector->type);
}

/* Keeps a vector that is overwritten for ever at a constant size. */
static void discard_span(struct storage *storage, eddy_span span)
{
    storage->garbage += span.length ? padded_size(eddy_span_bytes(storage->value.type, span)) : 0;
    if (storage->garbage < storage->spans.used / 2 + 4 * storage->value.count + PAGE)
        return;
    struct eddy_arena old = storage->spans;
    storage->spans = (struct eddy_arena){0};
    storage->garbage = 0;
    eddy_vector_own_spans(&storage->value, 0, storage->value.count);
    eddy_arena_free(&old);
}

void eddy_vector_resize(struct eddy_value *vector, size_t count)
{
    struct storage *storage = (struct storage *)vector;
    if (count > vector->count) {
        size_t added = count - vector->count;
        char *room = extend(vector, added);
        if (eddy_type_is_span(vector->type))
            eddy_copy_cells(room, sizeof empty_span, &empty_span, 0, sizeof empty_span, added);
        else if (vector->form == EDDY_TUPLE)
            memset(room, 0, added * sizeof *vector->items);
        return;
    }
    for (size_t i = count; vector->form == EDDY_TUPLE && i < vector->count; i++)
        eddy_unref(vector->items[i]);
    if (count == 0) {
        eddy_arena_reset(&storage->spans);
        storage->garbage = 0;
    }
    vector->count = count;
}

static struct eddy_value *sequence_new(enum eddy_form form, eddy_type type, size_t count)
{
    size_t bytes = count * eddy_type_size(type);
    bool fits = bytes <= INLINE_BYTES;
    struct eddy_value *value = &storage_new(form, type, fits ? count : 0, fits ? bytes : 0)->value;
    eddy_vector_resize(value, count);
    return value;
}

struct eddy_value *eddy_vector_new(eddy_type type, size_t count)
{
    return sequence_new(EDDY_VECTOR, type & 0xffff, count);
}

struct eddy_value *eddy_tuple_new(size_t count)
{
    return sequence_new(EDDY_TUPLE, EDDY_ANY, count);
}

void eddy_vector_set(struct eddy_value *vector, size_t index, eddy_cell cell)
{
    if (!eddy_type_is_span(vector->type)) {
        eddy_cell_store(vector->type, (char *)vector->cells + index * eddy_type_size(vector->type), cell);
        return;
    }
    eddy_span *at = (eddy_span *)vector->cells + index, old = *at;
    *at = keep_span((struct storage *)vector, cell.s);
    discard_span((struct storage *)vector, old);
}

void eddy_vector_push(struct eddy_value *vector, eddy_cell cell)
{
    if (eddy_type_is_span(vector->type))
        cell.s = keep_span((struct storage *)vector, cell.s);
    eddy_cell_store(vector->type, extend(vector, 1), cell);
}

void eddy_tuple_push(struct eddy_value *tuple, struct eddy_value *item)
{
    *(struct eddy_value **)extend(tuple, 1) = item;
}

void eddy_vector_own_spans(struct eddy_value *vector, size_t first, size_t count)
{
    if (!eddy_type_is_span(vector->type))
        return;
    for (eddy_span *span = (eddy_span *)vector->cells + first; count-- > 0; span++)
        *span = keep_span((struct storage *)vector, *span);
}

EDDY_INLINE void copy_strided(char *to, size_t to_stride, const char *from, size_t from_stride, size_t size,
                              size_t count)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * to_stride, from + i * from_stride, size);
}

/* Runs `call` with `SIZE` a constant, so that each copy is one load and one store. */
#define WITH_CELL_SIZE(size, call) \
    switch (size) { \
        SIZE_CASE(1, call) SIZE_CASE(2, call) SIZE_CASE(4, call) SIZE_CASE(8, call) SIZE_CASE(16, call) \
    }
#define SIZE_CASE(bytes, call) \
    case bytes: { \
        enum { SIZE = (bytes) }; \
        call; \
        break; \
    }

void eddy_copy_cells(void *to, size_t to_stride, const void *from, size_t from_stride, size_t size, size_t count)
{
    if (to_stride == size && from_stride == size)
        memcpy(to, from, count * size);
    else
        WITH_CELL_SIZE(size, copy_strided(to, to_stride, from, from_stride, SIZE, count))
}

void eddy_vector_append(struct eddy_value *vector, const void *cells, size_t stride, size_t count)
{
    size_t size = eddy_type_size(vector->type), first = vector->count;
    eddy_copy_cells(extend(vector, count), size, cells, stride, size, count);
    eddy_vector_own_spans(vector, first, count);
}

struct eddy_value *eddy_vector_repeat(eddy_type type, eddy_cell cell, size_t count)
{
    struct eddy_value *vector = eddy_vector_new(type, 0);
    size_t size = eddy_type_size(vector->type);
    eddy_cell stored;
    if (eddy_type_is_span(vector->type))
        cell.s = keep_span((struct storage *)vector, cell.s);
    eddy_cell_store(vector->type, &stored, cell);
    eddy_copy_cells(extend(vector, count), size, &stored, 0, size, count);
    return vector;
}

struct eddy_value *eddy_vector_slice(const struct eddy_value *vector, size_t first, size_t count)
{
    if (vector->form == EDDY_TUPLE) {
        struct eddy_value *tuple = eddy_tuple_new(count);
        for (size_t i = 0; i < count; i++)
            tuple->items[i] = eddy_ref(vector->items[first + i]);
        return tuple;
    }
    size_t size = eddy_type_size(vector->type);
    struct eddy_value *slice = eddy_vector_new(vector->type, 0);
    eddy_vector_append(slice, (const char *)vector->cells + first * size, size, count);
    return slice;
}

EDDY_INLINE void gather_cells(char *to, const struct eddy_value *vector, const uint32_t *positions, size_t count,
                              const void *null, size_t size)
{
    const char *from = vector->cells;
    size_t available = vector->count;
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size, positions[i] < available ? from + positions[i] * size : null, size);
}

struct eddy_value *eddy_vector_gather(const struct eddy_value *vector, const uint32_t *positions, size_t count)
{
    if (vector->form == EDDY_TUPLE) {
        struct eddy_value *tuple = eddy_tuple_new(count);
        for (size_t i = 0; i < count; i++)
            tuple->items[i] = positions[i] < vector->count ? eddy_ref(vector->items[positions[i]]) : eddy_void_new();
        return tuple;
    }
    /* Where cells repeat, their bytes are copied once and shared. */
    bool repeats = eddy_type_is_span(vector->type) && count > 2 * vector->count;
    EDDY_HELD struct eddy_value *copy = repeats ? eddy_vector_slice(vector, 0, vector->count) : NULL;
    struct eddy_value *result = eddy_vector_new(vector->type, 0);
    char *room = extend(result, count);
    eddy_cell null;
    eddy_cell_store(vector->type, &null, eddy_cell_null(vector->type));
    WITH_CELL_SIZE(eddy_type_size(vector->type),
                   gather_cells(room, copy ? copy : vector, positions, count, &null, SIZE))
    if (copy) {
        ((struct storage *)result)->spans = ((struct storage *)copy)->spans;
        ((struct storage *)copy)->spans = (struct eddy_arena){0};
    } else {
        eddy_vector_own_spans(result, 0, count);
    }
    return result;
}

EDDY_INLINE void scatter_cells(char *to, const uint32_t *positions, const char *from, size_t stride, size_t size,
                               size_t count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + positions[i] * size, from + i * stride, size);
}

void eddy_vector_scatter(struct eddy_value *vector, const uint32_t *positions, const char *cells, size_t stride,
                         size_t count)
{
    WITH_CELL_SIZE(eddy_type_size(vector->type), scatter_cells(vector->cells, positions, cells, stride, SIZE, count))
}

struct eddy_value *eddy_value_own(struct eddy_value **slot)
{
    struct eddy_value *shared = *slot;
    if (!is_sole_holder(shared)) {
        *slot = eddy_vector_slice(shared, 0, shared->count);
        (*slot)->form = shared->form;
        eddy_unref(shared);
    }
    return *slot;
}

eddy_span eddy_value_text(const struct eddy_value *value, size_t index)
{
    if (value->type == EDDY_SYMBOL)
        return eddy_symbol_span(((const eddy_symbol *)value->cells)[index]);
    return ((const eddy_span *)value->cells)[index];
}

struct eddy_value *eddy_value_item(struct eddy_value *value, size_t index)
{
    if (value->form == EDDY_TUPLE)
        return eddy_ref(value->items[index]);
    return eddy_scalar_new(value->type, eddy_value_cell(value, index));
}
