/* A frame as an Arrow stream of one record batch. It is a copy that owns all its memory, so its reader needs no GIL. */
#include "python/native/native.h"

#include "base/calendar.h"
#include "python/native/arrow.h"

static void release_schema(struct ArrowSchema *schema)
{
    for (int64_t i = 0; i <= schema->n_children; i++) {
        struct ArrowSchema *part = i < schema->n_children ? schema->children[i] : schema->dictionary;
        if (part && part->release)
            part->release(part);
        free(part);
    }
    free(schema->children);
    free((char *)schema->format);
    free((char *)schema->name);
    free((char *)schema->metadata);
    schema->release = NULL;
}

static void release_array(struct ArrowArray *array)
{
    for (int64_t i = 0; i <= array->n_children; i++) {
        struct ArrowArray *part = i < array->n_children ? array->children[i] : array->dictionary;
        if (part && part->release)
            part->release(part);
        free(part);
    }
    for (int64_t i = 0; i < array->n_buffers; i++)
        free((void *)array->buffers[i]);
    free(array->buffers);
    free(array->children);
    array->release = NULL;
}

static const char *const formats[] = {
    [EDDY_BOOL] = "b",        [EDDY_CHAR] = "c",
    [EDDY_SHORT] = "s",       [EDDY_INT] = "i",
    [EDDY_LONG] = "l",        [EDDY_DATE] = "tdD",
    [EDDY_MONTH] = "tdD",     [EDDY_TIME] = "ttm",
    [EDDY_MINUTE] = "tts",    [EDDY_SECOND] = "tts",
    [EDDY_DATETIME] = "tss:", [EDDY_TIMESTAMP] = "tsm:",
    [EDDY_NANOTIME] = "ttn",  [EDDY_NANOTIMESTAMP] = "tsn:",
    [EDDY_FLOAT] = "f",       [EDDY_DOUBLE] = "g",
    [EDDY_SYMBOL] = "i",      [EDDY_STRING] = "U",
    [EDDY_DATEHOUR] = "tss:", [EDDY_BLOB] = "Z",
};

static char *type_metadata(eddy_type type)
{
    struct eddy_type_name name = eddy_type_name(type);
    struct eddy_buffer pairs = {0};
    eddy_buffer_append(&pairs, &(int32_t){1}, sizeof(int32_t));
    for (const char *const *text = (const char *const[]){EDDY_ARROW_TYPE_KEY, name.text, NULL}; *text; text++) {
        eddy_buffer_append(&pairs, &(int32_t){(int32_t)strlen(*text)}, sizeof(int32_t));
        eddy_buffer_append(&pairs, *text, strlen(*text));
    }
    return pairs.data;
}

static struct ArrowSchema schema_new(char *format, const char *name, size_t children)
{
    return (struct ArrowSchema){.format = format,
                                .name = eddy_format("%s", name),
                                .n_children = (int64_t)children,
                                .children = eddy_alloc(children, sizeof(void *)),
                                .release = release_schema};
}

static struct ArrowSchema *field_schema(const char *name, eddy_type type)
{
    bool is_array = eddy_type_is_array(type);
    size_t size = eddy_type_size(type);
    char *format = eddy_type_lane(type) == EDDY_LANE_DECIMAL ? eddy_format("d:%d,%u",
                                                                           size == 4   ? 10
                                                                           : size == 8 ? 19
                                                                                       : 38,
                                                                           eddy_type_scale(type))
                                                             : eddy_format("%s", is_array ? "+L" : formats[type]);
    struct ArrowSchema *schema = eddy_alloc(1, sizeof *schema);
    *schema = schema_new(format, name, is_array);
    schema->flags = EDDY_ARROW_NULLABLE;
    schema->metadata = type_metadata(type);
    if (is_array)
        schema->children[0] = field_schema("item", eddy_type_element(type));
    if (type == EDDY_SYMBOL)
        schema->dictionary = field_schema("", EDDY_STRING);
    return schema;
}

static struct ArrowArray array_new(size_t length, size_t buffers, size_t children)
{
    return (struct ArrowArray){.length = (int64_t)length,
                               .n_buffers = (int64_t)buffers,
                               .n_children = (int64_t)children,
                               .buffers = eddy_alloc(buffers, sizeof(void *)),
                               .children = eddy_alloc(children, sizeof(void *)),
                               .release = release_array};
}

static void set_null(struct ArrowArray *array, size_t row)
{
    size_t bytes = ((size_t)array->length + 7) / 8;
    if (array->null_count++ == 0)
        array->buffers[0] = memset(eddy_alloc(bytes, 1), 0xff, bytes);
    ((uint8_t *)array->buffers[0])[row / 8] &= (uint8_t) ~(1u << row % 8);
}

static void *packed(const struct eddy_py_column *column)
{
    size_t size = eddy_type_size(column->type);
    void *cells = eddy_alloc(column->count, size);
    if (column->count > 0)
        eddy_copy_cells(cells, size, column->cells, column->stride, size, column->count);
    return cells;
}

/* For the types whose cells Arrow stores otherwise. */
static void *converted(const struct eddy_py_column *column)
{
    eddy_type type = column->type;
    void *values = eddy_alloc(column->count, eddy_type_lane(type) == EDDY_LANE_DECIMAL ? 16
                                             : type == EDDY_BOOL                       ? 1
                                                                                       : 8);
    for (size_t row = 0; row < column->count; row++) {
        eddy_cell cell = eddy_py_cell(column, row);
        if (eddy_cell_is_null(type, cell))
            continue;
        if (type == EDDY_BOOL)
            ((uint8_t *)values)[row / 8] |= (uint8_t)((cell.i != 0) << row % 8);
        else if (type == EDDY_MONTH)
            ((int32_t *)values)[row] = (int32_t)eddy_days_from_date(
                (struct eddy_date){(int)eddy_floor_div(cell.i, 12), (int)eddy_floor_mod(cell.i, 12) + 1, 1});
        else if (type == EDDY_MINUTE)
            ((int32_t *)values)[row] = (int32_t)(cell.i * 60);
        else if (type == EDDY_DATETIME || type == EDDY_DATEHOUR)
            ((int64_t *)values)[row] = cell.i * (type == EDDY_DATEHOUR ? 3600 : 1);
        else
            ((eddy_int128 *)values)[row] = cell.d;
    }
    return values;
}

static void write_texts(struct ArrowArray *array, const struct eddy_py_column *column)
{
    int64_t *ends = eddy_alloc(column->count + 1, sizeof *ends);
    struct eddy_buffer bytes = {0};
    eddy_buffer_room(&bytes, 1);
    for (size_t row = 0; row < column->count; row++) {
        eddy_span text = eddy_py_cell(column, row).s;
        eddy_buffer_append(&bytes, text.data, text.length);
        ends[row + 1] = (int64_t)bytes.length;
    }
    array->buffers[1] = ends;
    array->buffers[2] = bytes.data;
}

static struct ArrowArray *field_array(struct eddy_py_column column, struct eddy_symbols *symbols)
{
    eddy_type type = column.type;
    bool is_array = eddy_type_is_array(type), is_text = type == EDDY_STRING || type == EDDY_BLOB;
    struct ArrowArray *array = eddy_alloc(1, sizeof *array);
    *array = array_new(column.count, is_text ? 3 : 2, is_array);
    struct eddy_value *numbers EDDY_HELD = NULL, *values EDDY_HELD = NULL;
    if (is_array) {
        values = eddy_py_flatten(&column, &numbers);
        array->children[0] = field_array(eddy_py_column_of(values), symbols);
    } else if (type == EDDY_SYMBOL) {
        numbers = eddy_py_categories(&column, symbols, &values);
        array->dictionary = field_array(eddy_py_column_of(values), symbols);
    }
    for (size_t row = 0; row < column.count && !is_array; row++) {
        if (numbers ? ((int32_t *)numbers->cells)[row] >= 0 : !eddy_cell_is_null(type, eddy_py_cell(&column, row)))
            continue;
        set_null(array, row);
        if (numbers)
            ((int32_t *)numbers->cells)[row] = 0;
    }
    if (numbers)
        column = eddy_py_column_of(numbers);
    if (is_text)
        write_texts(array, &column);
    else if (type == EDDY_BOOL || type == EDDY_MONTH || type == EDDY_MINUTE || type == EDDY_DATETIME ||
             type == EDDY_DATEHOUR || eddy_type_lane(type) == EDDY_LANE_DECIMAL)
        array->buffers[1] = converted(&column);
    else
        array->buffers[1] = packed(&column);
    return array;
}

struct exported {
    struct eddy_schema schema;
    struct ArrowArray batch; /* until it is taken */
};

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    const struct eddy_schema *schema = &((struct exported *)stream->private_data)->schema;
    *out = schema_new(eddy_format("+s"), "", schema->count);
    for (size_t i = 0; i < schema->count; i++)
        out->children[i] = field_schema(schema->fields[i].name, schema->fields[i].type);
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    struct exported *exported = stream->private_data;
    *out = exported->batch;
    exported->batch.release = NULL;
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    (void)stream;
    return NULL;
}

static void release_stream(struct ArrowArrayStream *stream)
{
    struct exported *exported = stream->private_data;
    if (exported->batch.release)
        release_array(&exported->batch);
    eddy_schema_free(&exported->schema);
    free(exported);
    stream->release = NULL;
}

static void free_capsule(PyObject *capsule)
{
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, EDDY_ARROW_STREAM);
    if (stream->release)
        stream->release(stream);
    free(stream);
}

PyObject *eddy_py_export(struct eddy_py_frame *frame)
{
    struct exported *exported = eddy_alloc(1, sizeof *exported);
    struct ArrowArrayStream *stream = eddy_alloc(1, sizeof *stream);
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, exported};
    exported->batch = array_new(frame->count, 1, frame->schema->count);
    for (size_t i = 0; i < frame->schema->count; i++)
        exported->batch.children[i] = field_array(eddy_py_frame_column(frame, i), eddy_namespace_symbols(frame->space));
    struct eddy_error err;
    PyObject *capsule = eddy_schema_extend(&exported->schema, frame->schema, &err) < 0
                            ? eddy_py_raise(&err)
                            : PyCapsule_New(stream, EDDY_ARROW_STREAM, free_capsule);
    if (!capsule) {
        release_stream(stream);
        free(stream);
    }
    return capsule;
}
