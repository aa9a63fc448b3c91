#include "engines/route/saved.h"

#include "engines/core/image.h"

#include <stdlib.h>

enum { DEEPEST = 32 };

/* These numbers are stored. */
enum tag { SCALAR, PAIR, VECTOR, TUPLE, DICTIONARY, SCRIPT, LOST };

/* A cell is saved as a row of one column. */
#define CELL_SCHEMA(type) (&(struct eddy_schema){&(struct eddy_field){"cell", type, 0}, 1, sizeof(eddy_cell), 1, 0})

static void save_text(struct eddy_buffer *out, struct eddy_value *value)
{
    const struct eddy_function *function = value->form == EDDY_FUNCTION ? value->function : NULL;
    const struct eddy_ast *definition = function ? function->definition : NULL;
    bool is_named = function && !function->target &&
                    (!definition || (definition->name && !(definition->flags & EDDY_AST_IS_LOCAL)));
    struct eddy_buffer text = {0};
    if (value->form == EDDY_CODE) {
        eddy_buffer_printf(&text, "<(");
        eddy_ast_format(&text, value->code);
        eddy_buffer_printf(&text, ")>");
    } else if (is_named) {
        eddy_buffer_printf(&text, "funcByName(\"%s\")", function->name);
    } else {
        eddy_buffer_printf(&text, "%s", eddy_describe(value).text);
    }
    eddy_image_put_number(out, value->form == EDDY_CODE || is_named ? SCRIPT : LOST);
    eddy_image_put_bytes(out, text.data, text.length);
    eddy_buffer_free(&text);
}

static void save(struct eddy_buffer *out, struct eddy_value *value, unsigned depth)
{
    if (eddy_value_has_cells(value)) {
        eddy_image_put_number(out, value->form == EDDY_SCALAR ? SCALAR : value->form == EDDY_PAIR ? PAIR : VECTOR);
        eddy_image_put_number(out, value->type);
        eddy_image_put_number(out, value->count);
        for (size_t i = 0; i < value->count; i++)
            eddy_image_put_row(out, CELL_SCHEMA(value->type), (char *)value->cells + i * eddy_type_size(value->type));
    } else if (value->form == EDDY_TUPLE && depth < DEEPEST) {
        eddy_image_put_number(out, TUPLE);
        eddy_image_put_number(out, value->count);
        for (size_t i = 0; i < value->count; i++)
            save(out, value->items[i], depth + 1);
    } else if (value->form == EDDY_DICTIONARY && depth < DEEPEST) {
        EDDY_HELD struct eddy_value *keys = eddy_dictionary_keys(value), *values = eddy_dictionary_values(value);
        eddy_image_put_number(out, DICTIONARY);
        save(out, keys, depth + 1);
        save(out, values, depth + 1);
    } else {
        save_text(out, value);
    }
}

void eddy_value_save(struct eddy_buffer *out, struct eddy_value *value)
{
    save(out, value, 0);
}

static struct eddy_value *load_cells(struct eddy_image *image, enum tag tag)
{
    eddy_type type = (eddy_type)eddy_image_number(image);
    struct eddy_value *vector EDDY_HELD = eddy_vector_new(type, 0);
    for (size_t left = eddy_image_count(image); left > 0; left--)
        eddy_vector_push(vector, eddy_cell_load(type, eddy_image_row(image, CELL_SCHEMA(type))));
    vector->form = tag == PAIR ? EDDY_PAIR : EDDY_VECTOR;
    return tag == SCALAR ? eddy_value_item(vector, 0) : eddy_ref(vector);
}

static struct eddy_value *load_text(struct eddy_eval *eval, struct eddy_image *image, enum tag tag,
                                    struct eddy_error *err)
{
    eddy_span bytes = eddy_image_bytes(image);
    char *text = eddy_copy_text(bytes.data, bytes.length);
    struct eddy_value *value = tag == SCRIPT ? eddy_eval_text(eval, "snapshot", text, err) : NULL;
    if (tag != SCRIPT)
        eddy_fail(err, EINVAL, "a snapshot cannot hold %s", text);
    free(text);
    return value;
}

static struct eddy_value *load(struct eddy_eval *eval, struct eddy_image *image, struct eddy_error *err)
{
    enum tag tag = (enum tag)eddy_image_number(image);
    if (tag <= VECTOR)
        return load_cells(image, tag);
    if (tag != TUPLE && tag != DICTIONARY)
        return load_text(eval, image, tag, err);
    struct eddy_value *parts EDDY_HELD = eddy_tuple_new(tag == TUPLE ? eddy_image_count(image) : 2);
    for (size_t i = 0; i < parts->count; i++)
        if (!(parts->items[i] = load(eval, image, err)))
            return NULL;
    if (tag == TUPLE)
        return eddy_ref(parts);
    struct eddy_value *keys = parts->items[0], *values = parts->items[1];
    struct eddy_value *dictionary EDDY_HELD = eddy_dictionary_new(keys->type, values->type);
    for (size_t i = 0; i < keys->count; i++) {
        EDDY_HELD struct eddy_value *key = eddy_value_item(keys, i), *value = eddy_value_item(values, i);
        if (eddy_dictionary_set(dictionary, key, value, err) < 0)
            return NULL;
    }
    return eddy_ref(dictionary);
}

struct eddy_value *eddy_value_load(struct eddy_eval *eval, const struct eddy_buffer *saved, struct eddy_error *err)
{
    struct eddy_image image = {.at = saved->data, .end = saved->data + saved->length};
    struct eddy_value *value = load(eval, &image, err);
    eddy_buffer_free(&image.row);
    return value;
}
