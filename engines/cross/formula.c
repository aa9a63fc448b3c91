/* Running a formula. */
#include "engines/cross/formula.h"

#include "script/sql/view.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Points the streams that have a cell for each row at row `first`. */
static void seek(struct eddy_formula *formula, const struct eddy_section *section, size_t first)
{
    formula->streams[EDDY_CROSS_ROWS] = (struct eddy_stream){eddy_row_at(&section->rows, first), section->rows.stride};
    for (size_t i = 0; i < formula->lifted_count; i++) {
        const struct eddy_lifted *lifted = &formula->lifted[i];
        struct eddy_stream *streams = &formula->streams[EDDY_CROSS_LIFTED + 2 * i];
        if (lifted->is_rank) {
            streams[0] = (struct eddy_stream){lifted->values.data + first * sizeof(int64_t), sizeof(int64_t)};
            streams[1] =
                (struct eddy_stream){lifted->results.data + first * lifted->result.row_size, lifted->result.row_size};
        }
    }
}

/* Runs rows [first, first + count) with one state. */
static int run_piece(struct eddy_formula *formula, struct eddy_kernel *kernel, char *state,
                     const struct eddy_section *section, size_t first, size_t count, struct eddy_error *err)
{
    char *states[EDDY_ENGINE_CHUNK];
    for (size_t i = 0; kernel->state_size > 0 && i < count; i++)
        states[i] = state;
    seek(formula, section, first);
    return kernel->step(kernel, states, formula->streams, count, err);
}

static int run_all(struct eddy_formula *formula, struct eddy_kernel *kernel, char *state,
                   const struct eddy_section *section, struct eddy_error *err)
{
    eddy_kernel_reset(kernel, state);
    for (size_t first = 0; first < section->rows.count; first += EDDY_ENGINE_CHUNK)
        EDDY_TRY(run_piece(formula, kernel, state, section, first, MIN(section->rows.count - first, EDDY_ENGINE_CHUNK),
                           err));
    return 0;
}

char *eddy_formula_total(struct eddy_formula *formula, size_t level, struct eddy_section *section,
                         struct eddy_error *err)
{
    struct eddy_kernel *kernel = formula->levels[level].aggregates;
    char *state = formula->levels[level].aggregates_state;
    bool tallies = level == 0 && formula->tallying.kernel;
    if (tallies && eddy_section_follow(section, &formula->tallying, formula->streams))
        return section->tally.total;
    if (level == 0 && eddy_merges_in_tree(kernel)) {
        char *root = eddy_section_merge(section, kernel, formula->streams, err);
        if (!root || !tallies)
            return root;
        memcpy(state, root, kernel->state_size);
    } else if (run_all(formula, kernel, state, section, err) < 0) {
        return NULL;
    }
    if (tallies) {
        eddy_section_forget_changes(section);
        eddy_tallying_settle(&formula->tallying, state);
    }
    return state;
}

static int aggregate(struct eddy_formula *formula, size_t level, struct eddy_section *section, struct eddy_error *err)
{
    struct eddy_kernel *kernel = formula->levels[level].aggregates;
    char *state = eddy_formula_total(formula, level, section, err);
    return state ? kernel->emit(kernel, &state, formula->streams, 1, err) : -err->code;
}

static int rank(struct eddy_formula *formula, size_t level, struct eddy_section *section, struct eddy_error *err)
{
    EDDY_TRY(run_all(formula, formula->levels[level].ranked, formula->levels[level].ranked_state, section, err));
    for (size_t i = 0; i < formula->lifted_count; i++) {
        struct eddy_lifted *lifted = &formula->lifted[i];
        if (lifted->is_rank && lifted->level == level)
            eddy_section_rank(section, i, &lifted->ranking, lifted->ranked_type, lifted->values.data,
                              lifted->results.data);
    }
    return 0;
}

static int keep_column(struct eddy_formula *formula, size_t column, struct eddy_value *value, size_t count,
                       size_t *rows, struct eddy_error *err)
{
    const struct eddy_field *field = &formula->output->fields[column];
    EDDY_HELD struct eddy_value *cells = eddy_ref(value);
    if (value->form == EDDY_VECTOR && eddy_type_is_array(field->type) && !eddy_type_is_array(value->type)) {
        eddy_unref(cells); /* the vector is one cell */
        eddy_tuple_push(cells = eddy_tuple_new(0), eddy_ref(value));
    } else if (value->form == EDDY_VECTOR && value->count == count) {
        *rows = count;
    } else if (value->form != EDDY_SCALAR) {
        return eddy_fail(err, EINVAL, "column '%s' needs one value, or one for each of %zu keys, but gets %s of %zu",
                         field->name, count, eddy_describe(value).text, value->count);
    }
    eddy_unref(formula->columns[column]);
    formula->columns[column] = eddy_value_store_as(cells, field->type, err);
    return formula->columns[column] ? 0 : eddy_error_prefix(err, "column '%s'", field->name);
}

static int evaluate_one(struct eddy_formula *formula, const struct eddy_evaluated *metric, struct eddy_view *view,
                        size_t *rows, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *value = eddy_eval_expression(formula->eval, metric->expression, &view->scope, err);
    if (!value)
        return -err->code;
    if (metric->width == 1)
        return keep_column(formula, metric->first_column, value, view->rows, rows, err);
    if (!eddy_value_is_list(value) || value->count != metric->width)
        return eddy_fail(err, EINVAL, "a metric must fill %zu columns, but gives %s", metric->width,
                         eddy_describe(value).text);
    for (size_t k = 0; k < metric->width; k++) {
        EDDY_HELD struct eddy_value *part = eddy_value_item(value, k);
        EDDY_TRY(keep_column(formula, metric->first_column + k, part, view->rows, rows, err));
    }
    return 0;
}

int eddy_formula_run_evaluated(struct eddy_formula *formula, const struct eddy_evaluated *metrics, size_t count,
                               const struct eddy_rows *section, size_t *rows, struct eddy_error *err)
{
    struct eddy_view view;
    eddy_view_start(&view, formula->input, formula->used);
    eddy_view_append(&view, section);
    int status = 0;
    for (size_t i = 0; i < count && status == 0; i++) {
        if (evaluate_one(formula, &metrics[i], &view, rows, err) < 0)
            status = eddy_ast_blame(metrics[i].expression, err);
    }
    eddy_view_free(&view);
    return status;
}

int eddy_formula_begin(struct eddy_formula *formula, struct eddy_section *section, const void *time, size_t *rows,
                       struct eddy_error *err)
{
    formula->streams[EDDY_CROSS_TIME] = (struct eddy_stream){(char *)time, 0};
    for (size_t i = 0; i < formula->lifted_count; i++) {
        if (formula->lifted[i].is_rank) {
            eddy_buffer_room(&formula->lifted[i].values, section->rows.count * sizeof(int64_t));
            eddy_buffer_room(&formula->lifted[i].results, section->rows.count * sizeof(int64_t));
        }
    }
    for (size_t level = 0; level < formula->level_count; level++) {
        if (formula->levels[level].aggregates)
            EDDY_TRY(aggregate(formula, level, section, err));
        if (formula->levels[level].ranked)
            EDDY_TRY(rank(formula, level, section, err));
    }
    if (formula->last->state_size > 0)
        eddy_kernel_reset(formula->last, formula->last_state);
    *rows = formula->per_key ? section->rows.count : 1;
    return formula->evaluated_count > 0
               ? eddy_formula_run_evaluated(formula, formula->evaluated, formula->evaluated_count, &section->rows, rows,
                                            err)
               : 0;
}

int eddy_formula_write(struct eddy_formula *formula, const struct eddy_section *section, size_t first,
                       const struct eddy_rows *room, struct eddy_error *err)
{
    formula->streams[EDDY_CROSS_OUTPUT] = (struct eddy_stream){room->first, room->stride};
    EDDY_TRY(run_piece(formula, formula->last, formula->last_state, section, first, room->count, err));
    for (size_t k = 0; formula->evaluated_count > 0 && k < formula->output->count; k++) {
        const struct eddy_value *cells = formula->columns[k];
        for (size_t i = 0; cells && i < room->count; i++)
            eddy_field_store(&formula->output->fields[k], eddy_row_at(room, i),
                             eddy_value_cell(cells, cells->count > 1 ? first + i : 0));
    }
    return 0;
}

static void free_state(const struct eddy_kernel *kernel, char *state)
{
    if (state)
        eddy_kernel_release(kernel, state);
    free(state);
}

void eddy_formula_free(struct eddy_formula *formula)
{
    for (size_t i = 0; i < formula->lifted_count; i++) {
        eddy_schema_free(&formula->lifted[i].result);
        eddy_buffer_free(&formula->lifted[i].values);
        eddy_buffer_free(&formula->lifted[i].results);
    }
    for (size_t level = 0; level < formula->level_count; level++) {
        free_state(formula->levels[level].aggregates, formula->levels[level].aggregates_state);
        free_state(formula->levels[level].ranked, formula->levels[level].ranked_state);
    }
    eddy_tallying_free(&formula->tallying);
    free_state(formula->last, formula->last_state);
    for (size_t k = 0; k < formula->column_count; k++)
        eddy_unref(formula->columns[k]);
    if (formula->eval)
        eddy_eval_free(formula->eval);
    free(formula->lifted);
    free(formula->evaluated);
    eddy_unref(formula->code);
    eddy_arena_free(&formula->arena);
}
