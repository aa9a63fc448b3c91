#include "agent/replay/query.h"

#include "script/sql/sql.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct variable {
    const char *name;
    struct eddy_value *value;
};

/* Rows that act as the table, and note what the query asks of it. */
struct stand_in {
    struct eddy_object object;
    const struct eddy_schema *schema;
    struct eddy_rows rows;
    struct eddy_buffer *bounds;
};

static const struct eddy_schema *schema_of(struct eddy_object *object)
{
    return ((struct stand_in *)object)->schema;
}

static int scan_rows(struct eddy_object *object, const struct eddy_scan *scan, struct eddy_sink *sink,
                     struct eddy_error *err)
{
    struct stand_in *self = (struct stand_in *)object;
    if (self->bounds && scan)
        eddy_buffer_append(self->bounds, scan->bounds, scan->bound_count * sizeof *scan->bounds);
    return self->rows.count ? eddy_sink_write(sink, &self->rows, err) : 0;
}

static void destroy(struct eddy_object *object)
{
    free(object);
}

static const struct eddy_class stand_in_class = {
    .name = "table", .schema = schema_of, .scan = scan_rows, .destroy = destroy};

static const struct eddy_ast *clause(const struct eddy_replay_query *query, enum eddy_clause which)
{
    return query->code->code->children[which];
}

static struct eddy_value *run(const struct eddy_replay_query *query, const struct eddy_eval *parent,
                              struct eddy_rows rows, struct eddy_buffer *bounds, struct eddy_error *err)
{
    struct eddy_ast select = *query->code->code, from = *clause(query, EDDY_CLAUSE_FROM), name = *from.children[0];
    if (name.kind != EDDY_AST_NAME)
        name = (struct eddy_ast){
            .kind = EDDY_AST_NAME, .name = "the piece", .source = name.source, .start = name.start, .end = name.end};
    const struct eddy_ast *clauses[EDDY_CLAUSES];
    select.children = memcpy(clauses, select.children, sizeof clauses);
    from.children = (const struct eddy_ast *[]){&name};
    clauses[EDDY_CLAUSE_FROM] = &from;

    struct stand_in *stand_in = eddy_alloc(1, sizeof *stand_in);
    *stand_in = (struct stand_in){{.class = &stand_in_class}, eddy_table_schema(query->table), rows, bounds};
    struct eddy_value *table EDDY_HELD = eddy_object_new(&stand_in->object);
    struct eddy_eval *eval = eddy_eval_fork(parent);
    const struct variable *variables = (const struct variable *)query->variables.data;
    for (size_t i = 0; i < query->variables.length / sizeof *variables; i++)
        eddy_eval_set_variable(eval, variables[i].name, variables[i].value);
    eddy_eval_set_variable(eval, name.name, table);
    struct eddy_value *result = eddy_sql_run(eval, &select, err);
    eddy_eval_free(eval);
    return result;
}

struct eddy_value *eddy_replay_query_run(const struct eddy_replay_query *query, const struct eddy_eval *eval,
                                         struct eddy_rows rows, struct eddy_error *err)
{
    return run(query, eval, rows, NULL, err);
}

static void capture(struct eddy_replay_query *query, struct eddy_eval *eval, const struct eddy_ast *node)
{
    struct variable variable = {node->name, NULL};
    if (node->kind == EDDY_AST_NAME && !node->module && (variable.value = eddy_eval_variable(eval, node->name)))
        eddy_buffer_append(&query->variables, &variable, sizeof variable);
    for (size_t i = 0; i < node->count; i++)
        capture(query, eval, node->children[i]);
}

static bool names_column(const struct eddy_schema *schema, const struct eddy_ast *node)
{
    bool names = (node->kind == EDDY_AST_NAME || node->kind == EDDY_AST_MEMBER) && eddy_schema_find(schema, node->name);
    for (size_t i = node->kind == EDDY_AST_CALL; !names && i < node->count; i++)
        names = names_column(schema, node->children[i]);
    return names || node->kind == EDDY_AST_STAR;
}

/* Errs towards no: a query that is not known to be so is run on its whole piece at once. */
static bool works_by_row(const struct eddy_schema *schema, const struct eddy_ast *node)
{
    static const char *const functions[] = {"abs",    "between",    "date",   "double", "endsWith", "hour",
                                            "iif",    "in",         "int",    "isNull", "isValid",  "like",
                                            "long",   "minute",     "month",  "not",    "nullFill", "round",
                                            "second", "startsWith", "string", "time",   "timestamp"};
    if (!names_column(schema, node) || node->kind == EDDY_AST_NAME || node->kind == EDDY_AST_STAR)
        return true;
    if (node->kind == EDDY_AST_MEMBER)
        return node->children[0]->kind == EDDY_AST_NAME;
    if (node->kind == EDDY_AST_ALIAS)
        return works_by_row(schema, node->children[0]);
    if (node->kind != EDDY_AST_CALL || node->children[0]->kind != EDDY_AST_NAME)
        return false;
    const struct eddy_ast *callee = node->children[0];
    bool known = node->operator_text && callee->module && !callee->module[0];
    for (size_t i = 0; i < EDDY_COUNT(functions); i++)
        known |= strcmp(callee->name, functions[i]) == 0;
    if (strcmp(callee->name, "in") == 0 && node->count == 3 && names_column(schema, node->children[2]))
        return false;
    for (size_t i = 1; known && i < node->count; i++)
        known = node->children[i]->kind != EDDY_AST_STAR && works_by_row(schema, node->children[i]);
    return known;
}

struct eddy_value *eddy_replay_query_open(struct eddy_replay_query *query, struct eddy_eval *eval,
                                          struct eddy_value *code, struct eddy_error *err)
{
    *query = (struct eddy_replay_query){.code = eddy_ref(code), .by_row = true};
    const struct eddy_ast *from = clause(query, EDDY_CLAUSE_FROM)->children[0];
    query->table = eddy_eval_expression(eval, from, NULL, err);
    const struct eddy_schema *schema = query->table ? eddy_table_schema(query->table) : NULL;
    if (query->table && !schema) {
        eddy_fail(err, EINVAL, "a table is needed here, not %s", eddy_describe(query->table).text);
        eddy_ast_blame(from, err);
    }
    if (!schema)
        return NULL;
    for (enum eddy_clause which = 0; which < EDDY_CLAUSES; which++) {
        const struct eddy_ast *list = clause(query, which);
        for (size_t i = 0; which != EDDY_CLAUSE_FROM && i < list->count; i++) {
            capture(query, eval, list->children[i]);
            query->by_row &= which <= EDDY_CLAUSE_WHERE && works_by_row(schema, list->children[i]);
        }
    }
    const struct eddy_ast *items = clause(query, EDDY_CLAUSE_ITEMS);
    query->every_column = query->by_row && items->count == 1 && items->children[0]->kind == EDDY_AST_STAR;
    query->filters = clause(query, EDDY_CLAUSE_WHERE)->count > 0;
    return run(query, eval, (struct eddy_rows){0}, &query->bounds, err);
}

void eddy_replay_query_free(struct eddy_replay_query *query)
{
    const struct variable *variables = (const struct variable *)query->variables.data;
    for (size_t i = 0; i < query->variables.length / sizeof *variables; i++)
        eddy_unref(variables[i].value);
    eddy_buffer_free(&query->variables);
    eddy_buffer_free(&query->bounds);
    eddy_unref(query->table);
    eddy_unref(query->code);
}

bool eddy_replay_query_keeps(const struct eddy_replay_query *query, const char *name)
{
    const struct eddy_ast *items = clause(query, EDDY_CLAUSE_ITEMS);
    for (size_t i = 0; i < items->count; i++) {
        const struct eddy_ast *item = items->children[i];
        if (item->kind == EDDY_AST_STAR || (item->kind == EDDY_AST_NAME && strcasecmp(item->name, name) == 0))
            return eddy_schema_find(eddy_table_schema(query->table), name);
    }
    return false;
}
