/* From computed items to the result of a query. */
#include "script/eval/evaluator.h"
#include "script/sql/select.h"

#include <stdlib.h>
#include <string.h>

/* The columns of the result, then those that only order by needs. */
struct columns {
    struct eddy_schema schema;
    struct eddy_buffer vectors;
    size_t shown;
};

/* A name that nobody chose gets a number if it is taken: sum_px, sum_px_1. */
static int add_column(struct eddy_select *select, struct columns *columns, const char *name, bool chosen,
                      struct eddy_value *value)
{
    struct eddy_error *err = select->source.query.err;
    if (value->form == EDDY_VECTOR && value->count != select->rows)
        return eddy_fail(err, EINVAL, "'%s' has %zu values, but the result has %zu rows", name, value->count,
                         select->rows);
    if (value->form != EDDY_VECTOR && value->form != EDDY_SCALAR)
        return eddy_fail(err, EINVAL, "'%s' is %s, which no column holds", name, eddy_describe(value).text);
    struct eddy_value parts = {.form = EDDY_TUPLE, .type = EDDY_ANY, .count = 1, .items = &value};
    struct eddy_value *vector = value->form == EDDY_VECTOR && value->type != EDDY_VOID
                                    ? eddy_ref(value)
                                    : eddy_join_results(&parts, (const uint32_t[]){0, (uint32_t)select->rows}, err);
    if (!vector)
        return -err->code;
    eddy_buffer_append(&columns->vectors, &vector, sizeof vector);
    char numbered[EDDY_MAX_NAME + 32];
    const char *unique = name;
    for (size_t number = 1; !chosen && eddy_schema_find(&columns->schema, unique); number++) {
        snprintf(numbered, sizeof numbered, "%.*s_%zu", EDDY_MAX_NAME, name, number);
        unique = numbered;
    }
    return eddy_schema_add(&columns->schema, unique, vector->type, err);
}

static int add_parts(struct eddy_select *select, struct columns *columns, const struct eddy_item *item)
{
    struct eddy_value *result = item->result;
    size_t names = item->alias ? item->alias->count - 1 : 0;
    if (result->form != EDDY_TUPLE && names <= 1)
        return add_column(select, columns, item->name, item->alias, result);
    size_t width = result->form == EDDY_TUPLE ? result->count : 1;
    if (names > 0 && names != width)
        return eddy_fail(select->source.query.err, EINVAL, "%zu names are given for %zu results", names, width);
    for (size_t k = 0; k < width; k++)
        EDDY_TRY(add_column(select, columns, names ? item->alias->children[k + 1]->name : item->name, names > 0,
                            result->items[k]));
    return 0;
}

static bool key_is_selected(const struct eddy_select *select, size_t key)
{
    for (size_t i = 0; i < select->shown; i++) {
        if (select->items.items[i].origin == EDDY_FROM_KEY && select->items.items[i].index == key)
            return true;
    }
    return false;
}

static int list_columns(struct eddy_select *select, struct columns *columns)
{
    size_t key_count = select->clauses[EDDY_CLAUSE_GROUP_BY]->count;
    for (size_t k = 0; k < key_count; k++) {
        const struct eddy_item *key = &select->keys.items[k];
        if (!key_is_selected(select, k))
            EDDY_TRY(add_column(select, columns, key->name, key->alias, select->groups.keys->items[k]));
    }
    size_t after_having = select->shown + select->clauses[EDDY_CLAUSE_HAVING]->count;
    for (size_t i = 0; i < select->items.count; i++) {
        const struct eddy_item *item = &select->items.items[i];
        if ((i < select->shown || i >= after_having) && add_parts(select, columns, item) < 0)
            return eddy_ast_blame(item->expression, select->source.query.err);
        if (i < select->shown)
            columns->shown = columns->schema.count;
    }
    /* A key that is selected under another name may still order the result by its own. */
    for (size_t k = 0; k < key_count && select->clauses[EDDY_CLAUSE_ORDER_BY]->count > 0; k++) {
        if (!eddy_schema_find(&columns->schema, select->keys.items[k].name))
            EDDY_TRY(add_column(select, columns, select->keys.items[k].name, true, select->groups.keys->items[k]));
    }
    return 0;
}

static int apply_having(struct eddy_select *select, struct eddy_view *view)
{
    for (size_t i = 0; i < select->clauses[EDDY_CLAUSE_HAVING]->count; i++) {
        const struct eddy_item *item = &select->items.items[select->shown + i];
        EDDY_HELD struct eddy_value *truth = view->positions && item->result->form == EDDY_VECTOR
                                                 ? eddy_vector_gather(item->result, view->positions->cells, view->rows)
                                                 : eddy_ref(item->result);
        if (eddy_view_filter(view, truth, select->source.query.err) < 0)
            return eddy_ast_blame(item->expression, select->source.query.err);
    }
    return 0;
}

static void limit_each_group(const struct eddy_select *select, struct eddy_view *view)
{
    struct eddy_value *positions = eddy_vector_new(EDDY_INT, view->rows);
    uint32_t *kept = positions->cells;
    const uint32_t *rows = view->positions ? view->positions->cells : NULL;
    size_t count = 0, most = (size_t)llabs(select->limit);
    for (size_t group = 0, first = 0, end = 0; group < select->groups.count; group++, first = end) {
        end = rows ? end : select->groups.starts[group + 1];
        while (rows && end < view->rows && rows[end] < select->groups.starts[group + 1])
            end++;
        size_t taken = end - first < most ? end - first : most;
        for (size_t i = 0; i < taken; i++)
            kept[count++] = (uint32_t)((select->limit < 0 ? end - taken : first) + i);
    }
    eddy_vector_resize(positions, count);
    eddy_view_pick(view, positions);
}

static int order(struct eddy_select *select, struct eddy_view *view, size_t most)
{
    size_t count = select->clauses[EDDY_CLAUSE_ORDER_BY]->count;
    if (count == 0)
        return 0;
    struct eddy_query query = select->source.query;
    query.schema = view->scope.columns;
    query.table_name = NULL;
    query.rows = view->rows;
    query.in_memory = true;
    struct eddy_stage keys;
    eddy_stage_init(&keys, &query, select->orderings, count, 0);
    int status = eddy_stage_plan(&keys, EDDY_PLAN_ROWS, true);
    if (status == 0)
        status = eddy_stage_sort(&keys, view, most);
    eddy_stage_clear(&keys);
    return status;
}

static struct eddy_value *arrange(struct eddy_select *select, struct eddy_view *view, size_t shown, bool exec)
{
    const struct eddy_query *query = &select->source.query;
    bool per_group = select->clauses[EDDY_CLAUSE_CONTEXT_BY]->count > 0;
    if (apply_having(select, view) < 0)
        return NULL;
    if (per_group && select->limit != INT64_MAX)
        limit_each_group(select, view);
    if (order(select, view, per_group ? SIZE_MAX : (size_t)select->limit) < 0)
        return NULL;
    if (!per_group)
        eddy_view_truncate(view, (size_t)select->limit);
    if (exec && select->shown == 1 && select->items.items[0].result->form != EDDY_TUPLE) {
        struct eddy_value *vector = eddy_view_column(view, shown - 1);
        return select->one_value && view->rows == 1 ? eddy_value_item(vector, 0) : eddy_ref(vector);
    }
    const char **names = eddy_query_alloc(query, shown, sizeof *names);
    struct eddy_value **vectors = eddy_query_alloc(query, shown, sizeof *vectors);
    for (size_t k = 0; k < shown; k++) {
        names[k] = view->scope.columns->fields[k].name;
        vectors[k] = eddy_view_column(view, k);
    }
    return eddy_table_like(&query->eval->recent_layout, names, vectors, shown, query->err);
}

struct eddy_value *eddy_select_finish(struct eddy_select *select, bool exec)
{
    struct columns columns = {0};
    struct eddy_value *result = NULL;
    int status = list_columns(select, &columns);
    struct eddy_value **vectors = (struct eddy_value **)columns.vectors.data;
    if (status == 0) {
        struct eddy_view view;
        eddy_view_init(&view, &columns.schema);
        view.rows = select->rows;
        for (size_t k = 0; k < columns.schema.count; k++)
            view.whole[k] = eddy_hand_over(&vectors[k]);
        result = arrange(select, &view, columns.shown, exec);
        eddy_view_free(&view);
    }
    for (size_t k = 0; k < columns.vectors.length / sizeof *vectors; k++)
        eddy_unref(vectors[k]);
    eddy_buffer_free(&columns.vectors);
    eddy_schema_free(&columns.schema);
    return result;
}
