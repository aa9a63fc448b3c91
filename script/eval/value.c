/* The life of a value, and scalars. */
#include "script/eval/value.h"

#include "base/symbols.h"
#include "script/eval/blocks.h"
#include "script/eval/storage.h"
#include "script/syntax/ast.h"

#include <stdlib.h>
#include <string.h>

enum { RELEASE_DEPTH = 64 };

struct eddy_value *eddy_ref(struct eddy_value *value)
{
    if (value)
        atomic_fetch_add_explicit(&value->refs, 1, memory_order_relaxed);
    return value;
}

static void free_storage(struct storage *storage)
{
    if (eddy_owns_block_of_cells(storage))
        eddy_block_give(storage->value.cells, storage->capacity * eddy_type_size(storage->value.type));
    if (storage->base)
        eddy_unref(storage->base);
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

void eddy_unref(struct eddy_value *value)
{
    if (!value ||
        (!eddy_is_sole_holder(value) && atomic_fetch_sub_explicit(&value->refs, 1, memory_order_acq_rel) != 1))
        return;
    if (eddy_value_has_cells(value))
        free_storage((struct storage *)value);
    else
        free_nested(value);
}

void *eddy_handle_new(enum eddy_form form, size_t bytes)
{
    struct eddy_value *value = eddy_quick_alloc(bytes);
    *value = (struct eddy_value){.refs = 1, .form = form, .type = EDDY_ANY};
    memset(value + 1, 0, bytes - sizeof *value);
    return value;
}

void eddy_recursive_mutex_init(pthread_mutex_t *mutex)
{
    *mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

struct eddy_value *eddy_stored_scalar_new(eddy_type type, eddy_cell cell)
{
    size_t bytes = eddy_type_is_span(type) ? eddy_span_bytes(type, cell.s) : 0;
    struct storage *storage =
        eddy_storage_new(EDDY_SCALAR, type, 1, sizeof cell + (bytes ? eddy_padded_size(bytes) : 0));
    if (bytes > 0)
        cell.s.data = eddy_copy_padded(storage->inline_cells + sizeof cell, cell.s.data, bytes);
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
