/* Making, loading and reshaping tables. */
#include "base/text/codec.h"
#include "script/eval/builtins/builtins.h"

#include <stdlib.h>
#include <string.h>

static struct eddy_value *call_table(struct eddy_call *call)
{
    return eddy_arg_new_table(call, 0);
}

static struct eddy_value *call_keyed_table(struct eddy_call *call)
{
    EDDY_HELD struct eddy_value *rows = eddy_arg_new_table(call, 1);
    if (!rows)
        return NULL;
    const struct eddy_schema *schema = eddy_table_schema(rows);
    const struct eddy_field *fields[schema->count];
    size_t keys[schema->count], count = eddy_arg_columns(call, "keyColumns", schema, fields, schema->count);
    if (count == 0) {
        eddy_arg_fail(call, "keyColumns", "must name a column");
        return NULL;
    }
    for (size_t k = 0; k < count; k++)
        keys[k] = (size_t)(fields[k] - schema->fields);
    EDDY_HELD struct eddy_value *table = eddy_keyed_table_new(schema, keys, count);
    return eddy_as_result(call, eddy_table_append(table, rows, call->err) < 0 ? NULL : eddy_ref(table));
}

static struct eddy_value *call_table_insert(struct eddy_call *call)
{
    struct eddy_value *table = call->args[0], *first = call->args[1];
    EDDY_HELD struct eddy_value *shared = NULL;
    if (table->form == EDDY_SCALAR && table->type == EDDY_STRING)
        table = shared = eddy_runtime_shared(call->eval->runtime, eddy_value_text(table, 0).data);
    const struct eddy_schema *schema = table ? eddy_table_schema(table) : NULL;
    if (!schema && !(table && table->form == EDDY_OBJECT))
        return eddy_wrong_arg(call, 0, "a table, an engine or the name of a shared table");
    call->eval->may_have_appended |= table->form == EDDY_OBJECT;
    EDDY_HELD struct eddy_value *values = eddy_tuple_new(call->count - 1);
    for (size_t i = 0; i < values->count; i++)
        values->items[i] = call->args[i + 1] ? eddy_ref(call->args[i + 1]) : eddy_void_new();
    bool is_whole = values->count == 1 && first && first->form >= EDDY_TUPLE &&
                    !(first->form == EDDY_TUPLE && schema && schema->count == 1 && first->count != 1);
    size_t count;
    if (eddy_table_insert(table, is_whole ? first : values, &count, call->err) < 0)
        return eddy_as_result(call, NULL);
    return eddy_int_new(EDDY_INT, (int64_t)count);
}

static void push_text(struct eddy_value *vector, const char *text)
{
    eddy_vector_push(vector, (eddy_cell){.s = {text, strlen(text)}});
}

static struct eddy_value *names_of(const struct eddy_schema *schema)
{
    struct eddy_value *names = eddy_vector_new(EDDY_STRING, 0);
    for (size_t i = 0; i < schema->count; i++)
        push_text(names, schema->fields[i].name);
    return names;
}

/* A table of the columns' names, their types' names and their types' numbers: the first `count` of these. */
static struct eddy_value *describe_columns(const struct eddy_schema *schema, const char *const *headings, size_t count,
                                           struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *names = names_of(schema), *spelled = eddy_vector_new(EDDY_STRING, 0),
                                *numbers = eddy_vector_new(EDDY_INT, 0);
    for (size_t i = 0; i < schema->count; i++) {
        push_text(spelled, eddy_type_name(schema->fields[i].type).text);
        eddy_vector_push(numbers, (eddy_cell){.i = schema->fields[i].type});
    }
    return eddy_table_of(headings, (struct eddy_value *[]){names, spelled, numbers}, count, err);
}

static struct eddy_value *call_schema(struct eddy_call *call)
{
    struct eddy_value *table = eddy_arg_table(call, "t");
    if (!table)
        return NULL;
    EDDY_HELD struct eddy_value *key = eddy_string_new("colDefs");
    EDDY_HELD struct eddy_value *columns =
        describe_columns(eddy_table_schema(table), (const char *[]){"name", "typeString", "typeInt"}, 3, call->err);
    struct eddy_value *schema = eddy_dictionary_new(EDDY_STRING, EDDY_ANY);
    eddy_dictionary_set(schema, key, columns, call->err);
    return schema;
}

static struct eddy_value *call_rows(struct eddy_call *call)
{
    return eddy_call_builtin(call->eval, "size", call->args, 1, call->err);
}

static struct eddy_value *call_cols(struct eddy_call *call)
{
    struct eddy_value *table = eddy_arg_table(call, "t");
    return table ? eddy_int_new(EDDY_INT, (int64_t)eddy_table_schema(table)->count) : NULL;
}

static struct eddy_value *call_column_names(struct eddy_call *call)
{
    struct eddy_value *table = eddy_arg_table(call, "t");
    return table ? names_of(eddy_table_schema(table)) : NULL;
}

static struct eddy_value *call_union_all(struct eddy_call *call)
{
    bool listed = call->args[0]->form == EDDY_TUPLE && call->args[0]->count > 0;
    struct eddy_value *const *tables = listed ? call->args[0]->items : call->args;
    size_t count = listed ? call->args[0]->count : 2;
    for (size_t i = 0; i < count; i++) {
        if (!tables[i] || !eddy_table_schema(tables[i])) {
            eddy_arg_fail(call, listed || i == 0 ? "a" : "b", "must be a table%s",
                          listed ? " or a tuple of tables" : "");
            return NULL;
        }
    }
    EDDY_HELD struct eddy_value *all = eddy_table_new(eddy_table_schema(tables[0]));
    for (size_t i = 0; i < count; i++)
        if (eddy_table_append(all, tables[i], call->err) < 0)
            return eddy_as_result(call, NULL);
    return eddy_ref(all);
}

struct eddy_value *eddy_change_table(struct eddy_call *call,
                                     struct eddy_value *(*change)(struct eddy_call *call, struct eddy_value *table))
{
    struct eddy_value *table = call->args[0];
    if (table->form != EDDY_TABLE)
        return eddy_wrong_arg(call, 0, "an ordinary table");
    eddy_table_lock(table);
    struct eddy_value *result = change(call, table);
    eddy_table_unlock(table);
    return result;
}

/* Leaves the table these columns, under `names` where that is given and has one. */
static struct eddy_value *keep_columns(struct eddy_call *call, struct eddy_value *table,
                                       const struct eddy_field *const *fields, const char *const *names, size_t count)
{
    if (count == 0)
        eddy_arg_fail(call, NULL, "a table needs at least one column");
    if (call->failed)
        return NULL;
    const char **new_names = eddy_alloc(count, sizeof *new_names);
    EDDY_HELD struct eddy_value *columns = eddy_tuple_new(count);
    for (size_t i = 0; i < count; i++) {
        new_names[i] = names && names[i] ? names[i] : fields[i]->name;
        columns->items[i] = eddy_ref(eddy_table_column(table, (size_t)(fields[i] - eddy_table_schema(table)->fields)));
    }
    EDDY_HELD struct eddy_value *contents = eddy_table_of(new_names, columns->items, count, call->err);
    free(new_names);
    return eddy_changed(call, contents ? eddy_table_replace(table, contents, call->err) : -call->err->code);
}

/* Adds the schema's other columns to the first `count` of `fields`, and returns how many there are then. */
static size_t add_the_rest(const struct eddy_schema *schema, const struct eddy_field **fields, size_t count)
{
    bool *listed = eddy_alloc(schema->count, sizeof *listed);
    for (size_t i = 0; i < count; i++)
        listed[fields[i] - schema->fields] = true;
    for (size_t i = 0; i < schema->count; i++)
        if (!listed[i])
            fields[count++] = &schema->fields[i];
    free(listed);
    return count;
}

/* reorderColumns!, and with `data` dropColumns!. */
static struct eddy_value *rearrange_locked(struct eddy_call *call, struct eddy_value *table)
{
    const struct eddy_schema *schema = eddy_table_schema(table);
    const struct eddy_field *fields[2 * schema->count + 1];
    size_t named = eddy_arg_columns(call, "cols", schema, fields, schema->count);
    size_t dropped = call->function->builtin->data ? named : 0;
    return keep_columns(call, table, fields + dropped, NULL, add_the_rest(schema, fields, named) - dropped);
}

static struct eddy_value *call_rearrange(struct eddy_call *call)
{
    return eddy_change_table(call, rearrange_locked);
}

static struct eddy_value *rename_locked(struct eddy_call *call, struct eddy_value *table)
{
    const struct eddy_schema *schema = eddy_table_schema(table);
    const struct eddy_field *fields[schema->count + 1];
    size_t slot = call->args[2] ? 2 : 1; /* one vector of names renames every column */
    size_t count =
        slot == 2 ? eddy_arg_columns(call, "old", schema, fields, schema->count) : add_the_rest(schema, fields, 0);
    if (!eddy_value_is_text(call->args[slot]) || call->args[slot]->count != count)
        return eddy_wrong_arg(call, slot, "one name for each column to rename");
    const char **names = eddy_alloc(schema->count, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[fields[i] - schema->fields] = eddy_value_text(call->args[slot], i).data;
    struct eddy_value *result = keep_columns(call, table, fields, names, add_the_rest(schema, fields, 0));
    free(names);
    return result;
}

static struct eddy_value *call_rename(struct eddy_call *call)
{
    return eddy_change_table(call, rename_locked);
}

struct column_scope {
    struct eddy_scope scope;
    struct eddy_value *table;
};

static struct eddy_value *find_column(const struct eddy_scope *scope, const char *name)
{
    const struct eddy_field *field = eddy_schema_find(scope->columns, name);
    struct eddy_value *table = ((const struct column_scope *)scope)->table;
    return field ? eddy_ref(eddy_table_column(table, (size_t)(field - scope->columns->fields))) : NULL;
}

static struct eddy_value *update_locked(struct eddy_call *call, struct eddy_value *table)
{
    EDDY_HELD struct eddy_value *rows = eddy_memory_snapshot(table), *value = NULL;
    struct column_scope columns = {{find_column, eddy_table_schema(rows)}, rows};
    struct eddy_value *given = call->args[2];
    value = given->form == EDDY_CODE ? eddy_eval_expression(call->eval, given->code, &columns.scope, call->err)
                                     : eddy_ref(given);
    return eddy_changed(call, value ? eddy_value_put(&table, call->args[1], value, call->err) : -call->err->code);
}

static struct eddy_value *call_update(struct eddy_call *call)
{
    return eddy_change_table(call, update_locked);
}

static int read_given_schema(struct eddy_value *given, struct eddy_schema *schema, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *table = eddy_table_read(given, err);
    if (!table)
        return -err->code;
    const struct eddy_schema *headings = eddy_table_schema(table);
    const char *type_heading =
        !eddy_schema_find(headings, "type") && eddy_schema_find(headings, "typeString") ? "typeString" : "type";
    const struct eddy_field *name = eddy_schema_require(headings, "name", "the schema", err);
    const struct eddy_field *type = name ? eddy_schema_require(headings, type_heading, "the schema", err) : NULL;
    if (!type)
        return -err->code;
    return eddy_schema_of_lists(eddy_table_column(table, (size_t)(name - headings->fields)),
                                eddy_table_column(table, (size_t)(type - headings->fields)), schema, err);
}

static struct eddy_value *read_rows(struct eddy_reader *reader, const struct eddy_schema *schema,
                                    struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *table = eddy_table_new(schema);
    struct eddy_sink *sink = eddy_table_sink(table, err);
    uint64_t rows = 0;
    int status = sink ? eddy_reader_copy(reader, sink, &rows, err) : -err->code;
    eddy_sink_close(sink);
    return status < 0 ? NULL : eddy_ref(table);
}

/* loadText, and with `data` extractTextSchema. */
static struct eddy_value *call_load_text(struct eddy_call *call)
{
    const char *path = eddy_arg_text(call, "filename", NULL), *delimiter = eddy_arg_text(call, "delimiter", "");
    struct eddy_value *given = eddy_arg_table(call, "schema");
    if (strlen(delimiter) > 1)
        eddy_arg_fail(call, "delimiter", "must be one character, not '%s'", delimiter);
    if (call->failed)
        return NULL;
    struct eddy_reader_options options = {.delimiter = delimiter[0], .by_position = given != NULL};
    struct eddy_reader *reader = eddy_reader_open(path, &options, call->err);
    struct eddy_schema schema = {0};
    struct eddy_value *table = NULL;
    if (reader &&
        (given ? read_given_schema(given, &schema, call->err) : eddy_reader_infer(reader, &schema, call->err)) == 0)
        table = call->function->builtin->data
                    ? describe_columns(&schema, (const char *[]){"name", "type"}, 2, call->err)
                    : read_rows(reader, &schema, call->err);
    eddy_schema_free(&schema);
    if (reader)
        eddy_reader_close(reader);
    return eddy_as_result(call, table);
}

const struct eddy_builtin eddy_table_builtins[] = {
    {"table", "args...", "A table in memory: table(capacity:size, colNames, colTypes), or table(X as name, ...).",
     call_table, NULL},
    {"keyedTable", "keyColumns, args...",
     "A table, given as to table(), in which a row replaces the one that has its key.", call_keyed_table, NULL},
    {"tableInsert", "table, args...", "Appends a table, or one value for each column, and gives the number of rows.",
     call_table_insert, NULL},
    {"schema", "t", "A dictionary whose colDefs is a table of each column's name, typeString and typeInt.", call_schema,
     NULL},
    {"rows", "t", "The number of rows.", call_rows, NULL},
    {"cols", "t", "The number of columns.", call_cols, NULL},
    {"columnNames", "t", "The names of the columns.", call_column_names, NULL},
    {"unionAll", "a, [b]", "The rows of a and then of b, or of each table in the tuple a, matched by position.",
     call_union_all, NULL},
    {"rename!", "t, old, [new]", "Renames columns of an ordinary table; given one vector of names, all of them.",
     call_rename, NULL},
    {"update!", "t, col, value",
     "Sets or adds a column of an ordinary table. The value may be metacode over its columns.", call_update, NULL},
    {"dropColumns!", "t, cols", "Removes columns from an ordinary table.", call_rearrange, "drop"},
    {"reorderColumns!", "t, cols", "Moves these columns of an ordinary table to the front.", call_rearrange, NULL},
    {"loadText", "filename|file, [delimiter], [schema]",
     "Reads a CSV file with a header. A schema is a table of name and type, applied by position.", call_load_text,
     NULL},
    {"extractTextSchema", "filename|file, [delimiter]",
     "The name and type of each column, as loadText would infer them.", call_load_text, "schema"},
    {0},
};
