/* Making vectors and tuples, and changing them in place. */
#include "script/eval/blocks.h"
#include "script/eval/cells.h"
#include "script/eval/storage.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum { INLINE_BYTES = 128, LARGE_VECTOR = 1 << 17, HUGE_VECTOR = 1 << 23, PAGE = 4096 };

static const eddy_span empty_span = {"", 0};

static eddy_span keep_span(struct storage *storage, eddy_span span)
{
    if (span.length == 0)
        return empty_span;
    size_t bytes = eddy_span_bytes(storage->value.type, span);
    span.data = eddy_copy_padded(eddy_arena_alloc(&storage->spans, eddy_padded_size(bytes)), span.data, bytes);
    return span;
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
    size_t size = eddy_type_size(vector->type), bytes = capacity * size;
    char *cells = eddy_block_take(&bytes);
    memcpy(cells, vector->cells, vector->count * size);
    if (eddy_owns_block_of_cells(storage))
        free(vector->cells);
    vector->cells = cells;
    storage->capacity = bytes > capacity * size ? bytes / size : capacity;
}

/* Each move of a large vector faults in fresh pages, whereas room that is never written takes no memory. */
static size_t next_capacity(size_t capacity)
{
    return capacity * (capacity >= LARGE_VECTOR && capacity < HUGE_VECTOR ? 8 : 2);
}

char *eddy_vector_extend(struct eddy_value *vector, size_t added)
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
    storage->garbage += span.length ? eddy_padded_size(eddy_span_bytes(storage->value.type, span)) : 0;
    if (storage->garbage < storage->spans.used / 2 + 4 * storage->value.count + PAGE)
        return;
    struct eddy_arena old = storage->spans;
    storage->spans = (struct eddy_arena){0};
    storage->garbage = 0;
    eddy_vector_own_spans(&storage->value, 0, storage->value.count);
    eddy_arena_free(&old);
    eddy_unref(storage->base);
    storage->base = NULL;
}

void eddy_vector_resize(struct eddy_value *vector, size_t count)
{
    struct storage *storage = (struct storage *)vector;
    if (count > vector->count) {
        size_t added = count - vector->count;
        char *room = eddy_vector_extend(vector, added);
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
        vector->cells = storage->capacity > 0 ? vector->cells : storage->inline_cells;
        eddy_unref(storage->base);
        storage->base = NULL;
    }
    vector->count = count;
}

static struct eddy_value *sequence_new(enum eddy_form form, eddy_type type, size_t capacity)
{
    size_t bytes = capacity * eddy_type_size(type);
    bool fits = bytes <= INLINE_BYTES;
    struct eddy_value *value = &eddy_storage_new(form, type, fits ? capacity : 0, fits ? bytes : 0)->value;
    if (!fits)
        eddy_vector_reserve(value, capacity);
    return value;
}

struct eddy_value *eddy_vector_blank(eddy_type type, size_t count)
{
    struct eddy_value *vector = sequence_new(EDDY_VECTOR, type & 0xffff, count);
    vector->count = count;
    return vector;
}

struct eddy_value *eddy_vector_new(eddy_type type, size_t count)
{
    struct eddy_value *vector = eddy_vector_blank(type, count);
    if (eddy_type_is_span(vector->type))
        eddy_copy_cells(vector->cells, sizeof empty_span, &empty_span, 0, sizeof empty_span, count);
    return vector;
}

struct eddy_value *eddy_tuple_new(size_t count)
{
    struct eddy_value *tuple = sequence_new(EDDY_TUPLE, EDDY_ANY, count);
    memset(tuple->items, 0, count * sizeof *tuple->items);
    tuple->count = count;
    return tuple;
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
    eddy_cell_store(vector->type, eddy_vector_extend(vector, 1), cell);
}

void eddy_tuple_push(struct eddy_value *tuple, struct eddy_value *item)
{
    *(struct eddy_value **)eddy_vector_extend(tuple, 1) = item;
}

void eddy_vector_own_spans(struct eddy_value *vector, size_t first, size_t count)
{
    if (!eddy_type_is_span(vector->type))
        return;
    for (eddy_span *span = (eddy_span *)vector->cells + first; count-- > 0; span++) {
        __builtin_prefetch(span[count > 16 ? 16 : 0].data);
        *span = keep_span((struct storage *)vector, *span);
    }
}

void eddy_vector_append(struct eddy_value *vector, const void *cells, size_t stride, size_t count)
{
    size_t size = eddy_type_size(vector->type), first = vector->count;
    eddy_copy_cells(eddy_vector_extend(vector, count), size, cells, stride, size, count);
    eddy_vector_own_spans(vector, first, count);
}

struct eddy_value *eddy_vector_repeat(eddy_type type, eddy_cell cell, size_t count)
{
    struct eddy_value *vector = sequence_new(EDDY_VECTOR, type & 0xffff, count);
    size_t size = eddy_type_size(vector->type);
    eddy_cell stored;
    if (eddy_type_is_span(vector->type))
        cell.s = keep_span((struct storage *)vector, cell.s);
    eddy_cell_store(vector->type, &stored, cell);
    eddy_copy_cells(eddy_vector_extend(vector, count), size, &stored, 0, size, count);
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
    struct eddy_value *slice = sequence_new(EDDY_VECTOR, vector->type, count);
    eddy_vector_append(slice, (const char *)vector->cells + first * size, size, count);
    return slice;
}

struct eddy_value *eddy_value_own(struct eddy_value **slot)
{
    struct eddy_value *shared = *slot;
    if (!eddy_is_sole_holder(shared) || shared->count > ((struct storage *)shared)->capacity) {
        *slot = eddy_vector_slice(shared, 0, shared->count);
        (*slot)->form = shared->form;
        eddy_unref(shared);
    }
    return *slot;
}
