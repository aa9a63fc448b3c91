/* The two forms of table(), which stream tables and keyed tables take too. */
#include "script/eval/evaluator.h"
#include "script/syntax/ast.h"

#include <stdlib.h>
#include <sys/param.h>

/* A capacity is only a hint, so a wild one reserves no more than this. */
enum { MOST_RESERVED_BYTES = 1 << 28 };
enum { FEW_COLUMNS = 64 };

int eddy_schema_of_lists(struct eddy_value *names, struct eddy_value *types, struct eddy_schema *schema,
                         struct eddy_error *err)
{
    if (!eddy_value_is_text(names) || names->count == 0)
        return eddy_fail(err, EINVAL, "colNames must be a vector of strings, not %s", eddy_describe(names).text);
    if (names->count != types->count)
        return eddy_fail(err, EINVAL, "colNames has a length of %zu but colTypes of %zu", names->count, types->count);
    for (size_t i = 0; i < names->count; i++) {
        const char *name = eddy_value_text(names, i).data;
        eddy_type type;
        if (eddy_value_as_type(types, i, &type, err) < 0)
            return eddy_error_prefix(err, "colTypes, for column '%s'", name);
        EDDY_TRY(eddy_schema_add(schema, name, type, err));
    }
    return 0;
}

static int append_nulls(struct eddy_value *table, size_t rows, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *columns = eddy_tuple_new(eddy_memory_schema(table)->count);
    for (size_t i = 0; i < columns->count; i++)
        columns->items[i] = eddy_vector_repeat(eddy_table_column(table, i)->type,
                                               eddy_cell_null(eddy_table_column(table, i)->type), rows);
    return eddy_table_append(table, columns, err);
}

static struct eddy_value *table_of_schema(struct eddy_value *const *args, size_t count, struct eddy_error *err)
{
    if (count != 3 || !args[1] || !args[2]) {
        eddy_fail(err, EINVAL, "capacity:size must be followed by colNames and colTypes, and nothing else");
        return NULL;
    }
    EDDY_HELD struct eddy_value *sizes = eddy_value_store_as(args[0], EDDY_LONG, err);
    if (!sizes || eddy_value_cell(sizes, 0).i < 0 || eddy_value_cell(sizes, 1).i < 0) {
        eddy_fail(err, EINVAL, "capacity:size must be two integers that are not negative");
        return NULL;
    }
    size_t capacity = (size_t)eddy_value_cell(sizes, 0).i, rows = (size_t)eddy_value_cell(sizes, 1).i;
    struct eddy_schema schema = {0};
    int status = eddy_schema_of_lists(args[1], args[2], &schema, err);
    EDDY_HELD struct eddy_value *table = status == 0 ? eddy_table_new(&schema) : NULL;
    if (table)
        eddy_memory_reserve(table, MIN(capacity, MOST_RESERVED_BYTES / schema.row_size));
    eddy_schema_free(&schema);
    if (!table || eddy_vector_check_size(EDDY_STRING, rows, err) < 0 || append_nulls(table, rows, err) < 0)
        return NULL;
    return eddy_ref(table);
}

static void add_column(struct eddy_value *names, struct eddy_value *columns, const char *name, struct eddy_value *value)
{
    char numbered[32];
    if (!name)
        snprintf(numbered, sizeof numbered, "col%zu", names->count + 1);
    eddy_tuple_push(names, eddy_string_new(name ? name : numbered));
    eddy_tuple_push(columns, eddy_ref(value));
}

/* The one name that an argument gives its column, or NULL. */
static const char *written_name(const struct eddy_ast *node)
{
    if (node && node->kind == EDDY_AST_ALIAS)
        return node->count == 2 ? node->children[1]->name : NULL;
    return node && (node->kind == EDDY_AST_NAME || node->kind == EDDY_AST_MEMBER) ? node->name : NULL;
}

/* Adds the columns that one argument stands for. */
static int add_argument(struct eddy_value *names, struct eddy_value *columns, struct eddy_value *value,
                        const struct eddy_ast *node, struct eddy_error *err)
{
    size_t aliases = node && node->kind == EDDY_AST_ALIAS ? node->count - 1 : 0;
    if (aliases > 1) {
        if (value->form != EDDY_TUPLE || value->count != aliases)
            return eddy_fail(err, EINVAL, "%zu names are given to %s", aliases, eddy_describe(value).text);
        for (size_t i = 0; i < aliases; i++)
            add_column(names, columns, node->children[i + 1]->name, value->items[i]);
    } else if (eddy_table_schema(value)) {
        EDDY_HELD struct eddy_value *table = eddy_table_read(value, err);
        if (!table)
            return -err->code;
        for (size_t i = 0; i < eddy_table_schema(table)->count; i++)
            add_column(names, columns, eddy_table_schema(table)->fields[i].name, eddy_table_column(table, i));
    } else {
        add_column(names, columns, written_name(node), value);
    }
    return 0;
}

/* Whether each argument is one column with a name as written, which is then noted. */
static bool are_named_columns(const struct eddy_call *call, size_t first, size_t end, const char **names)
{
    for (size_t i = first; i < end; i++)
        if (!call->args[i] || !eddy_value_has_cells(call->args[i]) ||
            !(names[i - first] = written_name(call->nodes ? call->nodes[i] : NULL)))
            return false;
    return end > first;
}

static struct eddy_value *table_of_columns(const struct eddy_call *call, size_t first, size_t end)
{
    const char *written[FEW_COLUMNS];
    if (end - first <= FEW_COLUMNS && are_named_columns(call, first, end, written))
        return eddy_table_like(&call->eval->recent_layout, written, call->args + first, end - first, call->err);
    EDDY_HELD struct eddy_value *names = eddy_tuple_new(0);
    EDDY_HELD struct eddy_value *columns = eddy_tuple_new(0);
    for (size_t i = first; i < end; i++)
        if (call->args[i] &&
            add_argument(names, columns, call->args[i], call->nodes ? call->nodes[i] : NULL, call->err))
            return NULL;
    if (columns->count == 0) {
        eddy_fail(call->err, EINVAL, "a table needs at least one column");
        return NULL;
    }
    const char **texts = eddy_alloc(names->count, sizeof *texts);
    for (size_t i = 0; i < names->count; i++)
        texts[i] = eddy_value_text(names->items[i], 0).data;
    struct eddy_value *table = eddy_table_of(texts, columns->items, columns->count, call->err);
    free(texts);
    return table;
}

struct eddy_value *eddy_arg_new_table(struct eddy_call *call, size_t first)
{
    if (call->failed)
        return NULL;
    size_t end = call->count;
    while (end > first && !call->args[end - 1])
        end--;
    struct eddy_value *table = end > first && call->args[first] && call->args[first]->form == EDDY_PAIR
                                   ? table_of_schema(call->args + first, end - first, call->err)
                                   : table_of_columns(call, first, end);
    call->failed = !table;
    if (!table)
        eddy_error_prefix(call->err, "%s", call->function->name);
    return table;
}
