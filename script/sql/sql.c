/* Reading a query's clauses into stages. */
#include "script/sql/sql.h"

#include "script/sql/select.h"

#include <strings.h>

static const struct eddy_item *item_named(const struct eddy_item *items, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        const struct eddy_ast *alias = items[i].alias;
        for (size_t k = 2; alias && k < alias->count; k++) {
            if (strcasecmp(alias->children[k]->name, name) == 0)
                return &items[i];
        }
        if (strcasecmp(items[i].name, name) == 0)
            return &items[i];
    }
    return NULL;
}

/* The item that `as` gave this name, which is no key's; or NULL. */
static const struct eddy_ast *aliased_item(const struct eddy_select *select, const struct eddy_ast *node)
{
    if (node->kind != EDDY_AST_NAME || item_named(select->keys.items, select->keys.count, node->name))
        return NULL;
    const struct eddy_item *item = item_named(select->items.items, select->shown, node->name);
    return item && item->alias && item->alias->count == 2 ? item->expression : NULL;
}

/* A column comes before an item of the same name. */
static const struct eddy_ast *expand_alias(const struct eddy_query *query, const struct eddy_ast *node,
                                           const void *context)
{
    return eddy_named_column(query->schema, node) ? NULL : aliased_item(context, node);
}

/* A group has no one value of a column, so outside any function the item comes first: sum(v) as v ... having v > 0. */
static const struct eddy_ast *expand_group_alias(const struct eddy_query *query, const struct eddy_ast *node,
                                                 const void *context)
{
    bool is_function = node->kind == EDDY_AST_CALL && !node->operator_text;
    return is_function ? eddy_rewrite(query, node, expand_alias, context) : aliased_item(context, node);
}

static bool names_only_results(const struct eddy_select *select, const struct eddy_ast *node)
{
    const struct eddy_query *query = &select->source.query;
    if (node->kind == EDDY_AST_NAME)
        return !eddy_named_column(query->schema, node) || item_named(select->items.items, select->shown, node->name) ||
               (select->clauses[EDDY_CLAUSE_GROUP_BY]->count > 0 &&
                item_named(select->keys.items, select->keys.count, node->name));
    for (size_t i = node->kind == EDDY_AST_CALL; i < node->count; i++) {
        if (!names_only_results(select, node->children[i]))
            return false;
    }
    return node->kind != EDDY_AST_STAR;
}

/* An ordering that needs what the result lacks is computed beside it, as an item that is not shown. */
static void read_orderings(struct eddy_select *select)
{
    const struct eddy_query *query = &select->source.query;
    const struct eddy_ast *clause = select->clauses[EDDY_CLAUSE_ORDER_BY];
    select->orderings = eddy_query_alloc(query, clause->count, sizeof *select->orderings);
    for (size_t i = 0; i < clause->count; i++) {
        struct eddy_ast *ordering = eddy_copy_node(query, clause->children[i]);
        const struct eddy_ast *key = eddy_unqualified(query, ordering->children[0]);
        for (size_t k = 0; k < select->shown && key->kind != EDDY_AST_NAME; k++) {
            if (eddy_same_expression(key, select->items.items[k].expression))
                key = eddy_name_node(query, key, select->items.items[k].name);
        }
        if (!names_only_results(select, key)) {
            char *name = eddy_query_alloc(query, 32, 1);
            snprintf(name, 32, "order by %zu", i + 1);
            eddy_stage_add(&select->items, eddy_rewrite(query, key, expand_alias, select))->name = name;
            key = eddy_name_node(query, key, name);
        }
        ordering->children[0] = key;
        select->orderings[i] = ordering;
    }
}

static int read_limit(struct eddy_select *select)
{
    const struct eddy_query *query = &select->source.query;
    const struct eddy_ast *clause = select->clauses[EDDY_CLAUSE_LIMIT];
    select->limit = INT64_MAX;
    if (clause->count == 0)
        return 0;
    EDDY_HELD struct eddy_value *limit = eddy_eval_expression(query->eval, clause->children[0], NULL, query->err);
    if (!limit)
        return -query->err->code;
    bool integer = limit->form == EDDY_SCALAR && eddy_type_family(limit->type) == EDDY_FAMILY_INTEGER;
    select->limit = integer ? eddy_value_cell(limit, 0).i : EDDY_NULL_INT;
    if (select->limit == EDDY_NULL_INT)
        eddy_fail(query->err, EINVAL, "top and limit need an integer, not %s",
                  integer ? "NULL" : eddy_describe(limit).text);
    else if (select->limit < 0 && select->clauses[EDDY_CLAUSE_CONTEXT_BY]->count == 0)
        eddy_fail(query->err, EINVAL, "a negative limit takes the last rows of each group, and needs context by");
    else
        return 0;
    return eddy_ast_blame(clause->children[0], query->err);
}

static int read_clauses(struct eddy_select *select)
{
    const struct eddy_query *query = &select->source.query;
    const struct eddy_ast *const *clauses = select->clauses;
    const struct eddy_ast *items = clauses[EDDY_CLAUSE_ITEMS], *having = clauses[EDDY_CLAUSE_HAVING];
    const struct eddy_ast *keys =
        clauses[clauses[EDDY_CLAUSE_GROUP_BY]->count ? EDDY_CLAUSE_GROUP_BY : EDDY_CLAUSE_CONTEXT_BY];
    eddy_stage_init(&select->items, query, items->children, items->count,
                    having->count + clauses[EDDY_CLAUSE_ORDER_BY]->count);
    select->shown = select->items.count;
    eddy_stage_init(&select->keys, query, NULL, 0, keys->count);
    for (size_t i = 0; i < keys->count; i++) {
        const struct eddy_ast *key = keys->children[i], *item = expand_alias(query, key, select);
        struct eddy_item *added = eddy_stage_add(&select->keys, item ? item : key);
        if (item)
            added->name = key->name;
    }
    eddy_stage_init(&select->csort, query, clauses[EDDY_CLAUSE_CSORT]->children, clauses[EDDY_CLAUSE_CSORT]->count, 0);
    eddy_replacer *expand = clauses[EDDY_CLAUSE_GROUP_BY]->count ? expand_group_alias : expand_alias;
    for (size_t i = 0; i < having->count; i++)
        eddy_stage_add(&select->items, eddy_rewrite(query, having->children[i], expand, select));
    read_orderings(select);
    select->used = eddy_query_alloc(query, query->schema->count, sizeof *select->used);
    eddy_stage_mark_columns(&select->items, select->used);
    eddy_stage_mark_columns(&select->keys, select->used);
    eddy_stage_mark_columns(&select->csort, select->used);
    return read_limit(select);
}

struct eddy_value *eddy_sql_run(struct eddy_eval *eval, const struct eddy_ast *statement, struct eddy_error *err)
{
    if (statement->kind != EDDY_AST_QUERY)
        return eddy_sql_change(eval, statement, err);
    struct eddy_select select = {.clauses = statement->children};
    const struct eddy_ast *from = select.clauses[EDDY_CLAUSE_FROM]->children[0];
    EDDY_HELD struct eddy_value *table = eddy_eval_expression(eval, from, NULL, err);
    if (!table)
        return NULL;
    struct eddy_value *result = NULL;
    if (eddy_row_source_open(&select.source, eval, table, from, select.clauses[EDDY_CLAUSE_WHERE], err) == 0 &&
        read_clauses(&select) == 0 && eddy_select_compute(&select) == 0)
        result = eddy_select_finish(&select, statement->flags & EDDY_AST_IS_EXEC);
    if (!result)
        eddy_ast_blame(statement, err);
    eddy_groups_free(&select.groups);
    eddy_stage_clear(&select.items);
    eddy_stage_clear(&select.keys);
    eddy_stage_clear(&select.csort);
    eddy_stage_clear(&select.ranking);
    eddy_row_source_close(&select.source);
    return result;
}
