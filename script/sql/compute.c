/* Running a stage. */
#include "script/sql/stage.h"

#include <stdlib.h>
#include <string.h>

enum {
    PIECE_ROWS = 1024,      /* for one call of a kernel */
    COMPILE_AFTER = 1 << 22 /* rows of a table whose size was not known */
};

/* One pass of a kernel over a view. */
struct pass {
    struct eddy_stage *stage;
    struct eddy_stream *streams;
    struct eddy_value **vectors; /* by stream, borrowed */
    size_t stream_count, first_output;
    char *states[PIECE_ROWS];
    size_t shared_count; /* of these already point to the one state, if there is only one */
};

static void set_result(struct eddy_item *item, struct eddy_value *result)
{
    eddy_unref(item->result);
    item->result = result;
}

/* An interpreted kernel that proves to have many rows gives way to a compiled one, with the same states. */
static void count_rows(struct eddy_stage *stage, size_t rows)
{
    bool was_small = stage->rows_seen < COMPILE_AFTER;
    stage->rows_seen += rows;
    if (stage->query->in_memory || stage->kernel->compiled || !was_small || stage->rows_seen < COMPILE_AFTER)
        return;
    struct eddy_kernel *other = eddy_stage_build(stage, EDDY_ENDLESS), *unused = other;
    if (other && eddy_kernel_fingerprint(other) == eddy_kernel_fingerprint(stage->kernel)) {
        unused = stage->kernel;
        stage->kernel = other;
    }
    if (unused)
        eddy_kernel_free(unused);
}

static void begin_pass(struct pass *pass, struct eddy_stage *stage, struct eddy_view *view, size_t state_count)
{
    pass->stage = stage;
    pass->shared_count = 0;
    pass->first_output = stage->input_count + (stage->keys ? stage->keys->count : 0);
    pass->stream_count = pass->first_output + stage->output_types.length / sizeof(eddy_type);
    pass->streams = eddy_alloc(pass->stream_count, sizeof *pass->streams + sizeof *pass->vectors);
    pass->vectors = (struct eddy_value **)(pass->streams + pass->stream_count);
    if (view)
        count_rows(stage, view->rows);
    for (size_t i = 0; view && i < stage->input_count; i++)
        pass->vectors[i] = eddy_view_column(view, stage->inputs[i]);
    size_t bytes = state_count * stage->kernel->state_size;
    if (bytes > stage->states.length) {
        bytes -= stage->states.length;
        memset(eddy_buffer_extend(&stage->states, bytes), 0, bytes);
    }
}

/* Gives each of the kernel's items new vectors. */
static void make_results(struct pass *pass, size_t rows)
{
    struct eddy_stage *stage = pass->stage;
    const eddy_type *types = (const eddy_type *)stage->output_types.data;
    for (size_t i = 0; i < stage->count; i++) {
        struct eddy_item *item = &stage->items[i];
        if (item->origin != EDDY_BY_KERNEL)
            continue;
        set_result(item, item->width > 1 ? eddy_tuple_new(item->width) : NULL);
        struct eddy_value **parts = item->width > 1 ? item->result->items : &item->result;
        for (size_t k = 0; k < item->width; k++)
            pass->vectors[pass->first_output + item->index + k] = parts[k] =
                eddy_vector_new(types[item->index + k], rows);
    }
}

/* Runs `count` rows from `first` on, each with state ids[row]. */
static int run_piece(struct pass *pass, eddy_kernel_fn *run, const uint32_t *ids, size_t first, size_t count)
{
    struct eddy_stage *stage = pass->stage;
    size_t state_size = stage->kernel->state_size;
    char *states = stage->states.data;
    for (size_t row = ids ? 0 : pass->shared_count; state_size > 0 && row < count; row++)
        pass->states[row] = states + (ids ? ids[first + row] * state_size : 0);
    pass->shared_count = count > pass->shared_count ? count : pass->shared_count;
    for (size_t i = 0; i < pass->stream_count; i++) {
        if (pass->vectors[i]) {
            size_t size = eddy_type_size(pass->vectors[i]->type);
            pass->streams[i] = (struct eddy_stream){(char *)pass->vectors[i]->cells + first * size, size};
        }
    }
    EDDY_TRY(run(stage->kernel, pass->states, pass->streams, count, stage->query->err));
    for (size_t i = pass->first_output; i < pass->stream_count; i++) {
        if (pass->vectors[i] && eddy_type_is_span(pass->vectors[i]->type))
            eddy_vector_own_spans(pass->vectors[i], first, count);
    }
    return 0;
}

static size_t piece_at(size_t first, size_t rows)
{
    return rows - first < PIECE_ROWS ? rows - first : PIECE_ROWS;
}

/* Runs all rows, and ends the pass. */
static int finish_pass(struct pass *pass, eddy_kernel_fn *run, const uint32_t *ids, size_t rows)
{
    int status = 0;
    for (size_t first = 0; first < rows && status == 0; first += PIECE_ROWS)
        status = run_piece(pass, run, ids, first, piece_at(first, rows));
    free(pass->streams);
    return status;
}

/* One state serves each group in turn, and so stays in the cache. */
static int run_each_group(struct pass *pass, const struct eddy_groups *groups)
{
    struct eddy_kernel *kernel = pass->stage->kernel;
    int status = 0;
    for (size_t i = 0; i < groups->count && status == 0; i++) {
        eddy_kernel_reset(kernel, pass->stage->states.data);
        size_t end = groups->starts[i + 1];
        for (size_t first = groups->starts[i]; first < end && status == 0; first += PIECE_ROWS)
            status = run_piece(pass, kernel->step, NULL, first, piece_at(first, end));
    }
    free(pass->streams);
    return status;
}

static struct eddy_value *key_in_groups(const struct eddy_value *key, const struct eddy_groups *groups)
{
    struct eddy_value *result = eddy_vector_new(key->type, groups->starts[groups->count]);
    size_t size = eddy_type_size(key->type);
    for (size_t i = 0; i < groups->count; i++) {
        char *run = (char *)result->cells + groups->starts[i] * size;
        size_t bytes = (groups->starts[i + 1] - groups->starts[i]) * size;
        eddy_vector_set(result, groups->starts[i], eddy_value_cell(key, i));
        for (size_t done = size; done < bytes; done *= 2)
            memcpy(run + done, run, done < bytes - done ? done : bytes - done);
    }
    return result;
}

/* One group's rows and keys. */
struct group_scope {
    struct eddy_scope scope;
    struct eddy_view rows;
    const struct eddy_groups *groups;
    size_t group;
};

static struct eddy_value *find_in_group(const struct eddy_scope *scope, const char *name)
{
    const struct group_scope *group = (const struct group_scope *)scope;
    size_t prefix = strlen(EDDY_KEY_PREFIX);
    if (strncmp(name, EDDY_KEY_PREFIX, prefix) == 0)
        return eddy_value_item(group->groups->keys->items[strtoul(name + prefix, NULL, 10)], group->group);
    return group->rows.scope.find(&group->rows.scope, name);
}

/* Without any group, it runs on no rows, only for the type of its result. */
static struct eddy_value *evaluate_no_group(const struct eddy_stage *stage, const struct eddy_ast *expression,
                                            struct eddy_view *view)
{
    const struct eddy_query *query = stage->query;
    EDDY_HELD struct eddy_value *results = eddy_tuple_new(1);
    results->items[0] = eddy_eval_expression(query->eval, expression, &view->scope, query->err);
    struct eddy_value *joined =
        results->items[0]
            ? eddy_join_results(results, stage->mode == EDDY_PLAN_ROWS ? (const uint32_t[]){0, 0} : NULL, query->err)
            : NULL;
    if (!joined)
        return eddy_vector_new(EDDY_DOUBLE, 0);
    for (size_t k = 0; k < (joined->form == EDDY_TUPLE ? joined->count : 1); k++) {
        struct eddy_value *part = joined->form == EDDY_TUPLE ? joined->items[k] : joined;
        if (part->form == EDDY_VECTOR)
            eddy_vector_resize(part, 0);
    }
    return joined;
}

static struct eddy_value *evaluate_groups(const struct eddy_stage *stage, const struct eddy_ast *expression,
                                          struct eddy_view *view, const struct eddy_groups *groups)
{
    const struct eddy_query *query = stage->query;
    if (groups->count == 0)
        return evaluate_no_group(stage, expression, view);
    EDDY_HELD struct eddy_value *results = eddy_tuple_new(groups->count);
    struct group_scope scope = {{find_in_group, view->scope.columns}, .groups = groups};
    bool *used = eddy_query_alloc(query, query->schema->count, sizeof *used), sound = true;
    eddy_reads_rows(query->schema, expression, used);
    for (size_t i = 0; i < groups->count && sound; scope.group = ++i) {
        eddy_view_slice(&scope.rows, view, used, groups->starts[i], groups->starts[i + 1] - groups->starts[i]);
        results->items[i] = eddy_eval_expression(query->eval, expression, &scope.scope, query->err);
        sound = results->items[i];
        eddy_view_free(&scope.rows);
    }
    if (!sound)
        return NULL;
    struct eddy_value *joined =
        eddy_join_results(results, stage->mode == EDDY_PLAN_ROWS ? groups->starts : NULL, query->err);
    if (!joined)
        eddy_error_prefix(query->err, "'%s'", eddy_default_name(query, expression));
    return joined;
}

/* The items that are not the kernel's. */
static int compute_others(struct eddy_stage *stage, struct eddy_view *view, const struct eddy_groups *groups)
{
    const struct eddy_query *query = stage->query;
    int status = 0;
    for (size_t i = 0; i < stage->count && status == 0; i++) {
        struct eddy_item *item = &stage->items[i];
        if (item->origin == EDDY_FROM_COLUMN) {
            set_result(item, eddy_ref(eddy_view_column(view, item->index)));
        } else if (item->origin == EDDY_FROM_KEY) {
            struct eddy_value *key = groups->keys->items[item->index];
            set_result(item, stage->mode == EDDY_PLAN_ROWS ? key_in_groups(key, groups) : eddy_ref(key));
        } else if (item->origin == EDDY_BY_EVALUATOR) {
            const struct eddy_ast *expression = eddy_with_star_named(query, item->expression);
            set_result(item, groups ? evaluate_groups(stage, expression, view, groups)
                                    : eddy_eval_expression(query->eval, expression, &view->scope, query->err));
            if (!item->result)
                status = eddy_ast_blame(item->expression, query->err);
        }
    }
    return status;
}

int eddy_stage_run(struct eddy_stage *stage, struct eddy_view *view, const struct eddy_groups *groups)
{
    if (stage->kernel) {
        struct pass pass;
        begin_pass(&pass, stage, view, 1);
        make_results(&pass, view->rows);
        EDDY_TRY(groups && stage->kernel->state_size > 0 ? run_each_group(&pass, groups)
                                                         : finish_pass(&pass, stage->kernel->step, NULL, view->rows));
    }
    return compute_others(stage, view, groups);
}

struct eddy_value *eddy_stage_vectors(struct eddy_stage *stage, struct eddy_view *view)
{
    struct eddy_error *err = stage->query->err;
    if (eddy_stage_run(stage, view, NULL) < 0)
        return NULL;
    EDDY_HELD struct eddy_value *vectors = eddy_tuple_new(stage->count);
    for (size_t i = 0; i < stage->count; i++) {
        struct eddy_item *item = &stage->items[i];
        if (item->result->form == EDDY_SCALAR)
            set_result(item, eddy_vector_repeat(item->result->type, eddy_value_cell(item->result, 0), view->rows));
        if (item->result->form == EDDY_VECTOR && item->result->count == view->rows) {
            vectors->items[i] = eddy_ref(item->result);
            continue;
        }
        eddy_fail(err, EINVAL, "one value is needed for each of %zu rows, but this gives %s of %zu", view->rows,
                  eddy_describe(item->result).text, item->result->count);
        eddy_ast_blame(item->expression, err);
        return NULL;
    }
    return eddy_ref(vectors);
}

int eddy_stage_sort(struct eddy_stage *stage, struct eddy_view *view)
{
    if (stage->count == 0)
        return 0;
    EDDY_HELD struct eddy_value *keys = eddy_stage_vectors(stage, view);
    if (!keys)
        return -stage->query->err->code;
    bool *descending = eddy_query_alloc(stage->query, stage->count, sizeof *descending);
    for (size_t i = 0; i < stage->count; i++)
        descending[i] = stage->items[i].descending;
    eddy_view_sort(view, keys->items, descending, stage->count);
    return 0;
}

int eddy_stage_take(struct eddy_stage *stage, struct eddy_view *view, const uint32_t *ids, size_t group_count)
{
    if (!stage->kernel)
        return 0;
    struct pass pass;
    begin_pass(&pass, stage, view, group_count);
    return finish_pass(&pass, stage->kernel->step, ids, view->rows);
}

int eddy_stage_emit(struct eddy_stage *stage, struct eddy_view *view, const struct eddy_groups *groups)
{
    size_t count = groups ? groups->count : 1;
    if (stage->kernel) {
        struct pass pass;
        begin_pass(&pass, stage, NULL, count);
        for (size_t k = 0; groups && k < groups->keys->count; k++)
            pass.vectors[stage->input_count + k] = groups->keys->items[k];
        make_results(&pass, count);
        EDDY_TRY(finish_pass(&pass, stage->kernel->emit, groups ? groups->numbers : NULL, count));
    }
    return compute_others(stage, view, groups);
}
