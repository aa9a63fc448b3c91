/* Scalar metrics are one kernel over the window. A metric that is a vector, with a value for each right row, runs in a
 * second kernel, and its values then become one array cell or one output row each. */
#include "engines/join/window_metrics.h"

#include <stdlib.h>
#include <sys/param.h>

enum { MOST_STATE_BYTES = 8192 };

struct eddy_window_metrics {
    struct eddy_join *join;
    const struct eddy_schema *output;
    struct eddy_kernel *vectors;
    char *states[EDDY_ENGINE_CHUNK]; /* of the join's kernel, for each staged left row */

    struct eddy_schema values; /* a column for each vector metric */
    size_t *column_of_value;
    bool spreads;
    struct eddy_buffer value_rows;
    struct eddy_arena arrays;
    char *shared_cells; /* an output row */
    struct eddy_value *fills;
};

/* The planner would give one its vector meaning inside an aggregate. Joins allow that only in a defg. */
static void refuse_state_functions(struct eddy_call *call, const struct eddy_ast *node)
{
    if (node->kind == EDDY_AST_CALL && node->children[0]->kind == EDDY_AST_NAME) {
        struct eddy_error unknown;
        struct eddy_value *callee EDDY_HELD = eddy_eval_function(call->eval, node->children[0], &unknown);
        if (callee && callee->function->op && callee->function->op->kind == EDDY_OP_STATE)
            eddy_arg_fail(call, "metrics", "cannot call the state function %s in a join; a defg can, on its window",
                          callee->function->name);
    }
    for (size_t i = 0; i < node->count && node->kind != EDDY_AST_FUNCTION; i++)
        refuse_state_functions(call, node->children[i]);
}

static void check_metrics(struct eddy_call *call, const struct eddy_value *metrics, size_t depth)
{
    if (metrics->form == EDDY_CODE)
        refuse_state_functions(call, metrics->code);
    for (size_t i = 0; metrics->form == EDDY_TUPLE && i < metrics->count && depth < EDDY_MAX_NESTING; i++)
        check_metrics(call, metrics->items[i], depth + 1);
}

static int plan_value(struct eddy_window_metrics *metrics, struct eddy_call *call, struct eddy_plan *plan,
                      const struct eddy_term *term, size_t column)
{
    if (column >= metrics->output->count)
        return 0; /* eddy_engine_store refuses the count */
    const struct eddy_field *field = &metrics->output->fields[column];
    metrics->spreads |= !eddy_type_is_array(field->type);
    /* A window may be too long for it. */
    metrics->join->sides[EDDY_LEFT].rejects_kept |= eddy_type_inline_length(field->type) > 0;
    metrics->column_of_value[metrics->values.count] = column;
    EDDY_TRY(eddy_schema_add(&metrics->values, field->name, eddy_type_element(field->type), call->err));
    return eddy_plan_store(plan, term, EDDY_JOIN_OUTPUT, &metrics->values.fields[metrics->values.count - 1], call->err);
}

static void build_kernels(struct eddy_window_metrics *metrics, struct eddy_call *call)
{
    struct eddy_join *join = metrics->join;
    struct eddy_engine *engine = &join->engine;
    struct eddy_plan *scalars = eddy_engine_plan(engine, call, EDDY_PLAN_GROUPS);
    struct eddy_plan *vectors = eddy_engine_plan(engine, call, EDDY_PLAN_STATELESS);
    struct eddy_columns columns = {0};
    eddy_plan_keep_one_state(scalars);
    eddy_join_lead_columns(join, scalars, &columns, true);

    struct eddy_value *given = eddy_arg(call, "metrics");
    struct eddy_row_metrics rows = {.plan = vectors};
    struct eddy_buffer terms = {0};
    if (given)
        check_metrics(call, given, 0);
    else
        eddy_arg_fail(call, "metrics", "is required");
    call->failed = call->failed || eddy_plan_metrics_apart(scalars, given, &terms, &rows, call->err) < 0;
    const struct eddy_term *const *value = (const struct eddy_term **)rows.terms.data;
    EDDY_EACH (const struct eddy_term *, term, terms) {
        if (!*term && !call->failed)
            call->failed = plan_value(metrics, call, vectors, *value++, eddy_columns_count(&columns)) < 0;
        eddy_columns_add(&columns, *term, "the metrics");
        engine->metric_count++;
    }
    eddy_buffer_free(&terms);
    eddy_buffer_free(&rows.terms);
    eddy_join_build(join, call, (struct eddy_plan *[]){scalars, vectors, NULL}, &columns);
    if (metrics->values.count > 0)
        metrics->vectors = eddy_engine_kernel(engine, call, vectors);
    else
        eddy_plan_free(vectors);
}

static struct eddy_value *read_fill(struct eddy_call *call, struct eddy_value *fill, const struct eddy_field *column)
{
    eddy_type type = eddy_type_element(column->type);
    bool is_array = eddy_type_is_array(column->type);
    if (is_array && fill->form <= EDDY_TUPLE && fill->count == 0)
        return eddy_vector_new(type, 0);
    bool fits =
        (fill->form == EDDY_SCALAR || (is_array && fill->form == EDDY_VECTOR)) && eddy_type_storable(fill->type, type);
    if (!fits) {
        eddy_arg_fail(call, "nullFill", "has %s for column '%s', which is %s", eddy_describe(fill).text, column->name,
                      eddy_type_name(column->type).text);
        return NULL;
    }
    /* As a vector, since a scalar is never a SYMBOL. */
    struct eddy_value *vector EDDY_HELD = fill->form == EDDY_SCALAR ? eddy_list_new(&fill, 1) : eddy_ref(fill);
    struct eddy_value *cast = eddy_value_cast(vector, type, call->err);
    call->failed = !cast;
    return cast;
}

static void read_fills(struct eddy_window_metrics *metrics, struct eddy_call *call)
{
    struct eddy_value *given = eddy_arg(call, "nullFill");
    size_t count = metrics->output->count;
    if (given && (given->form > EDDY_TUPLE || given->count != count))
        eddy_arg_fail(call, "nullFill", "must have a value for each of the %zu output columns", count);
    if (!given || call->failed)
        return;
    metrics->fills = eddy_tuple_new(count);
    for (size_t i = 0; i < count && !call->failed; i++) {
        struct eddy_value *fill EDDY_HELD = eddy_value_item(given, i);
        metrics->fills->items[i] = read_fill(call, fill, &metrics->output->fields[i]);
    }
}

static void fill_nulls(const struct eddy_window_metrics *metrics, char *row)
{
    for (size_t i = 0; i < metrics->output->count; i++) {
        const struct eddy_field *column = &metrics->output->fields[i];
        const struct eddy_value *fill = metrics->fills->items[i];
        if (eddy_cell_is_null(column->type, eddy_field_load(column, row)))
            eddy_field_store(column, row,
                             eddy_type_is_array(column->type) ? (eddy_cell){.s = {fill->cells, fill->count}}
                                                              : eddy_value_cell(fill, 0));
    }
}

/* A state with buffers may be as large as a window, so there is then only one. */
static void make_states(struct eddy_window_metrics *metrics)
{
    struct eddy_join *join = metrics->join;
    size_t size = join->kernel->state_size;
    join->most_staged = join->kernel->buffer_count ? 1 : MIN(join->most_staged, MOST_STATE_BYTES / (size + 1) + 1);
    join->states = metrics->states;
    char *states = eddy_alloc(join->most_staged, size);
    for (size_t i = 0; i < join->most_staged; i++)
        metrics->states[i] = states + i * size;
}

void eddy_window_metrics_build(struct eddy_join *join, struct eddy_call *call, bool spreads)
{
    if (!join->engine.output)
        eddy_arg_fail(call, "outputTable", "is required");
    if (call->failed)
        return;
    struct eddy_window_metrics *metrics = join->metrics = eddy_alloc(1, sizeof *metrics);
    metrics->join = join;
    metrics->output = join->engine.output->schema;
    metrics->column_of_value = eddy_alloc(metrics->output->count, sizeof(size_t));
    build_kernels(metrics, call);
    if (metrics->spreads && !spreads)
        eddy_arg_fail(call, "metrics",
                      "gives the values of a right column to a scalar column, which window 0:0 does not "
                      "allow; aggregate them, or make the output column an array");
    read_fills(metrics, call);
    if (call->failed)
        return;
    make_states(metrics);
    join->finish_row = metrics->fills ? fill_nulls : NULL;
    metrics->shared_cells = eddy_alloc(1, metrics->output->row_size);
}

void eddy_window_metrics_free(struct eddy_window_metrics *metrics)
{
    if (!metrics)
        return;
    if (metrics->states[0])
        eddy_kernel_release(metrics->join->kernel, metrics->states[0]);
    eddy_schema_free(&metrics->values);
    eddy_buffer_free(&metrics->value_rows);
    eddy_arena_free(&metrics->arrays);
    eddy_unref(metrics->fills);
    free(metrics->column_of_value);
    free(metrics->shared_cells);
    free(metrics->states[0]);
    free(metrics);
}

static int compute_vectors(struct eddy_window_metrics *metrics, const char *left, const struct eddy_rows *window,
                           struct eddy_error *err)
{
    size_t size = metrics->values.row_size;
    char *rows = eddy_buffer_room(&metrics->value_rows, MAX(window->count, 1) * size);
    struct eddy_stream streams[EDDY_JOIN_STREAMS] = {
        {(char *)left, 0}, {window->first, window->stride}, {0}, {rows, size}};
    if (window->count == 0)
        eddy_row_set_null(&metrics->values, rows);
    else
        EDDY_TRY(metrics->vectors->step(metrics->vectors, NULL, streams, window->count, err));

    eddy_arena_reset(&metrics->arrays);
    for (size_t i = 0; i < metrics->values.count; i++) {
        const struct eddy_field *value = &metrics->values.fields[i];
        const struct eddy_field *column = &metrics->output->fields[metrics->column_of_value[i]];
        if (!eddy_type_is_array(column->type))
            continue;
        size_t limit = eddy_type_inline_length(column->type), element = eddy_type_size(value->type);
        if (limit && window->count > limit)
            return eddy_fail(err, EINVAL, "column '%s' holds %zu values, not %zu", column->name, limit, window->count);
        char *array = eddy_arena_alloc(&metrics->arrays, window->count * element);
        for (size_t row = 0; row < window->count; row++)
            eddy_cell_store(value->type, array + row * element, eddy_field_load(value, rows + row * size));
        eddy_field_store(column, metrics->shared_cells, (eddy_cell){.s = {array, window->count}});
    }
    return 0;
}

static void spread_values(const struct eddy_window_metrics *metrics, size_t index, char *row)
{
    eddy_row_copy(row, metrics->shared_cells, metrics->output->row_size);
    const char *values = metrics->value_rows.data + index * metrics->values.row_size;
    for (size_t i = 0; i < metrics->values.count; i++) {
        const struct eddy_field *column = &metrics->output->fields[metrics->column_of_value[i]];
        if (!eddy_type_is_array(column->type))
            eddy_field_store(column, row, eddy_field_load(&metrics->values.fields[i], values));
    }
}

static int write_with_vectors(struct eddy_window_metrics *metrics, const char *left, const struct eddy_rows *window,
                              struct eddy_error *err)
{
    struct eddy_engine *engine = &metrics->join->engine;
    struct eddy_kernel *kernel = metrics->join->kernel;
    struct eddy_stream streams[EDDY_JOIN_STREAMS] = {
        [EDDY_LEFT] = {(char *)left, 0}, [EDDY_JOIN_OUTPUT] = {metrics->shared_cells, 0}};
    struct eddy_rows room;
    if (kernel->emit(kernel, metrics->states, streams, 1, err) < 0 || compute_vectors(metrics, left, window, err) < 0)
        return eddy_engine_reject_failed(engine, EDDY_LEFT, left, err);
    for (size_t done = 0, count = metrics->spreads ? MAX(window->count, 1) : 1; done < count; done += room.count) {
        EDDY_TRY(eddy_output_claim(engine->output, count - done, &room, err));
        for (size_t i = 0; i < room.count; i++) {
            spread_values(metrics, done + i, eddy_row_at(&room, i));
            if (metrics->fills)
                fill_nulls(metrics, eddy_row_at(&room, i));
        }
        EDDY_TRY(eddy_output_commit(engine->output, room.count, err));
    }
    return 0;
}

int eddy_window_metrics_write(struct eddy_window_metrics *metrics, const char *left, const struct eddy_rows *window,
                              struct eddy_error *err)
{
    struct eddy_join *join = metrics->join;
    struct eddy_kernel *kernel = join->kernel;
    char *const *state = &metrics->states[join->staged];
    struct eddy_stream streams[EDDY_JOIN_STREAMS] = {
        [EDDY_LEFT] = {(char *)left, 0}, [EDDY_RIGHT] = {window->first, window->stride}};
    eddy_kernel_reset(kernel, *state);
    if (window->count > 0 && kernel->state_size > 0 && kernel->step(kernel, state, streams, window->count, err) < 0)
        return eddy_engine_reject_failed(&join->engine, EDDY_LEFT, left, err);
    if (metrics->vectors)
        return write_with_vectors(metrics, left, window, err);
    eddy_join_stage(join, EDDY_LEFT, left);
    return eddy_join_count_staged(join, err);
}
