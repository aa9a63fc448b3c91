/* Functions that need a whole vector: those across keys, and those that look ahead. */
#include "script/eval/eval.h"
#include "script/ops/stateless/rank.h"
#include "script/ops/stateless/rules.h"
#include "script/plan/plan.h"
#include "script/sql/groups.h"

#include <stdlib.h>

eddy_type eddy_ranking_type(const struct eddy_ranking *ranking)
{
    return ranking->percent || (ranking->ties == EDDY_TIES_AVERAGE && !ranking->groups) ? EDDY_DOUBLE : EDDY_INT;
}

/* The earlier groups are larger by one. */
static size_t group_of(size_t rank, size_t count, size_t groups)
{
    size_t size = count / groups, in_larger = count % groups * (size + 1);
    return rank < in_larger ? rank / (size + 1) : count % groups + (rank - in_larger) / size;
}

void eddy_rank_in_order(const struct eddy_ranking *ranking, const uint32_t *order, const uint64_t *marks, size_t count,
                        void *ranks)
{
    bool real = eddy_ranking_type(ranking) == EDDY_DOUBLE, untied = ranking->ties == EDDY_TIES_FIRST;
    for (size_t first = 0, end, run = 0; first < count; first = end, run++) {
        for (end = first + 1; end < count && !untied && marks[end] == marks[first];)
            end++;
        size_t whole = ranking->dense                   ? run
                       : ranking->groups                ? group_of(first, count, (size_t)ranking->groups)
                       : ranking->ties == EDDY_TIES_MAX ? end - 1
                                                        : first;
        if (!real) {
            for (size_t i = first; i < end; i++)
                ((int32_t *)ranks)[order[i]] = (int32_t)whole;
            continue;
        }
        double rank = ranking->ties == EDDY_TIES_AVERAGE ? (double)(first + end - 1) / 2 : (double)whole;
        for (size_t i = first; i < end; i++)
            ((double *)ranks)[order[i]] = ranking->percent ? (rank + 1) / (double)count : rank;
    }
}

/* `x` has cells of `type`, which is a constant where that is faster. */
EDDY_INLINE struct eddy_value *rank_cells(const struct eddy_ranking *ranking, struct eddy_value *x, eddy_type type)
{
    eddy_type result = eddy_ranking_type(ranking);
    struct eddy_value *ranks = eddy_vector_new(result, x->count);
    uint32_t *order = eddy_alloc(x->count, sizeof *order);
    const char *cells = x->cells;
    size_t count = 0, size = eddy_type_size(type);
    for (size_t i = 0; i < x->count; i++) {
        if (ranking->ranks_null || !eddy_cell_is_null(type, eddy_cell_load(type, cells + i * size)))
            order[count++] = (uint32_t)i;
        else
            eddy_vector_set(ranks, i, eddy_cell_null(result));
    }
    eddy_sort_positions(order, count, &x, &ranking->descending, 1);
    uint64_t *marks = eddy_alloc(count, sizeof *marks);
    for (size_t i = 0; i < count; i++) {
        eddy_cell cell = eddy_cell_load(type, cells + order[i] * size);
        if (eddy_type_lane(type) == EDDY_LANE_FLOAT)
            cell.f += 0; /* -0 is 0 */
        if (eddy_type_lane(type) == EDDY_LANE_INT || eddy_type_lane(type) == EDDY_LANE_FLOAT)
            marks[i] = (uint64_t)cell.i;
        else if (i > 0)
            marks[i] = marks[i - 1] + (eddy_cell_compare(type, eddy_value_cell(x, order[i - 1]), cell) != 0);
    }
    eddy_rank_in_order(ranking, order, marks, count, ranks->cells);
    free(marks);
    free(order);
    return ranks;
}

static struct eddy_value *rank_vector(const struct eddy_ranking *ranking, struct eddy_value *x)
{
    return x->type == EDDY_DOUBLE ? rank_cells(ranking, x, EDDY_DOUBLE) : rank_cells(ranking, x, x->type);
}

static struct eddy_value *vector_arg(struct eddy_call *call, const char *name)
{
    struct eddy_value *x = call->args[0];
    if (x->form != EDDY_VECTOR)
        eddy_arg_fail(call, name, "must be a vector, not %s", eddy_describe(x).text);
    return x;
}

struct eddy_ranking eddy_ranking_of(struct eddy_call *call)
{
    struct eddy_ranking ranking = {.dense = call->function->builtin->data};
    ranking.descending = !eddy_arg_bool(call, "ascending", true);
    ranking.groups = eddy_arg_int(call, "groupNum", 0, 1, INT32_MAX);
    ranking.ranks_null = !eddy_arg_bool(call, "ignoreNA", true);
    ranking.ties = eddy_arg_choice(call, "tiesMethod", (const char *const[]){"min", "max", "average", "first", NULL});
    ranking.percent = eddy_arg_bool(call, "percent", false);
    if (ranking.percent && ranking.groups)
        eddy_arg_fail(call, "percent", "cannot be given with groupNum");
    return ranking;
}

static struct eddy_value *call_rank(struct eddy_call *call)
{
    struct eddy_value *x = vector_arg(call, "X");
    struct eddy_ranking ranking = eddy_ranking_of(call);
    if (call->failed)
        return NULL;
    if (!eddy_type_is_array(x->type))
        return rank_vector(&ranking, x);
    struct eddy_value *cells = eddy_vector_new(EDDY_ARRAY(eddy_ranking_type(&ranking)), x->count);
    for (size_t i = 0; i < x->count; i++) {
        EDDY_HELD struct eddy_value *cell = eddy_value_item(x, i);
        EDDY_HELD struct eddy_value *ranks = rank_vector(&ranking, cell);
        eddy_vector_set(cells, i, (eddy_cell){.s = {ranks->cells, ranks->count}});
    }
    return cells;
}

bool eddy_is_rank_function(const struct eddy_function *function)
{
    return function->builtin && function->builtin->call == call_rank;
}

/* Calls a built-in with one value or two, and passes on a failure of either. */
static struct eddy_value *apply(struct eddy_call *call, const char *name, size_t count, struct eddy_value *x,
                                struct eddy_value *y)
{
    if (!x || (count == 2 && !y))
        return NULL;
    EDDY_HELD struct eddy_value *function = eddy_runtime_builtin(eddy_eval_runtime(call->eval), name);
    return eddy_eval_call(call->eval, function, (struct eddy_value *[]){x, y}, NULL, count, call->err);
}

static struct eddy_value *call_demean(struct eddy_call *call)
{
    struct eddy_value *x = vector_arg(call, "X");
    if (!call->failed && !eddy_type_is_numeric(x->type))
        eddy_arg_fail(call, "X", "must hold numbers, not %s", eddy_type_name(x->type).text);
    if (call->failed)
        return NULL;
    EDDY_HELD struct eddy_value *mean = apply(call, "avg", 1, x, NULL);
    return apply(call, "sub", 2, x, mean);
}

static struct eddy_value *call_zscore(struct eddy_call *call)
{
    EDDY_HELD struct eddy_value *deviations = call_demean(call);
    EDDY_HELD struct eddy_value *spread = deviations ? apply(call, "std", 1, call->args[0], NULL) : NULL;
    return apply(call, "ratio", 2, deviations, spread);
}

/* The vectors in an argument that is one, or a tuple of them. Each must have `rows` cells. */
static struct eddy_value *const *columns_arg(struct eddy_call *call, size_t slot, size_t *rows, size_t *count)
{
    bool several = call->args[slot]->form == EDDY_TUPLE && call->args[slot]->count > 0;
    struct eddy_value *const *columns = several ? call->args[slot]->items : &call->args[slot];
    *count = several ? call->args[slot]->count : 1;
    for (size_t k = 0; k < *count; k++) {
        *rows = *rows == SIZE_MAX ? columns[k]->count : *rows;
        if (columns[k]->form != EDDY_VECTOR || columns[k]->count != *rows)
            eddy_arg_fail(call, call->function->signature.params[slot].name,
                          "must be a vector, or several, with a value for each row");
    }
    return columns;
}

static struct eddy_value *call_contextby(struct eddy_call *call)
{
    size_t rows = SIZE_MAX, count, key_count;
    struct eddy_value *function = eddy_arg_function(call, "func");
    struct eddy_value *const *columns = columns_arg(call, 1, &rows, &count);
    struct eddy_value *const *keys = columns_arg(call, 2, &rows, &key_count);
    if (call->failed)
        return NULL;
    struct eddy_groups groups = {0};
    eddy_groups_of(&groups, keys, key_count, rows);
    EDDY_HELD struct eddy_value *arranged = eddy_tuple_new(count);
    for (size_t k = 0; k < count; k++)
        arranged->items[k] = eddy_groups_arrange(&groups, columns[k]);
    EDDY_HELD struct eddy_value *results = eddy_tuple_new(groups.count);
    bool sound = true;
    for (size_t i = 0; i < groups.count && sound; i++) {
        EDDY_HELD struct eddy_value *args = eddy_tuple_new(count);
        for (size_t k = 0; k < count; k++)
            args->items[k] =
                eddy_vector_slice(arranged->items[k], groups.starts[i], groups.starts[i + 1] - groups.starts[i]);
        sound = (results->items[i] = eddy_eval_call(call->eval, function, args->items, NULL, count, call->err));
    }
    EDDY_HELD struct eddy_value *joined = sound ? eddy_join_results(results, groups.starts, call->err) : NULL;
    struct eddy_value *result = joined && joined->form == EDDY_VECTOR ? eddy_groups_restore(&groups, joined) : NULL;
    if (joined && !result)
        eddy_arg_fail(call, "func", "must give one result, not several");
    eddy_groups_free(&groups);
    return result;
}

/* Cell i of the result is cell first + i * step; NULL out of range. */
static struct eddy_value *walk(const struct eddy_value *x, size_t first, int step)
{
    uint32_t *positions = eddy_alloc(x->count, sizeof *positions);
    for (size_t i = 0; i < x->count; i++)
        positions[i] = (uint32_t)(first + i * (size_t)step);
    struct eddy_value *walked = eddy_vector_gather(x, positions, x->count);
    free(positions);
    return walked;
}

static struct eddy_value *call_next(struct eddy_call *call)
{
    struct eddy_value *x = vector_arg(call, "X");
    return call->failed ? NULL : walk(x, 1, 1);
}

/* Looking ahead is looking back, in a mirror. */
static struct eddy_value *call_either_way(struct eddy_call *call)
{
    struct eddy_value *x = call->args[0], *steps = call->args[1];
    bool integer = steps && steps->form == EDDY_SCALAR && eddy_type_family(steps->type) == EDDY_FAMILY_INTEGER;
    int64_t count = integer ? eddy_value_cell(steps, 0).i : 0;
    if (count >= 0 || count == EDDY_NULL_INT || x->form != EDDY_VECTOR)
        return eddy_op_call(call);
    EDDY_HELD struct eddy_value *mirrored = walk(x, x->count - 1, -1);
    EDDY_HELD struct eddy_value *back = eddy_int_new(EDDY_LONG, -count);
    struct eddy_call changed = *call;
    changed.args = (struct eddy_value *[]){mirrored, back};
    EDDY_HELD struct eddy_value *result = eddy_op_call(&changed);
    return result ? walk(result, x->count - 1, -1) : NULL;
}

static const struct eddy_term *refuse_in_plans(struct eddy_binding *binding)
{
    return eddy_bind_needs_vectors(binding, NULL, "needs a whole vector, and cannot be computed row by row");
}

#define RANK_PARAMS "X, [ascending=true], [groupNum], [ignoreNA=true], [tiesMethod='min'], [percent=false]"
#define DENSE_PARAMS "X, [ascending=true], [ignoreNA=true]"
#define WHOLE_VECTOR_FUNCTIONS(ENTRY) \
    ENTRY("rank", RANK_PARAMS, "The rank of each value, from 0; of an array vector, within its cell.", call_rank, \
          NULL), \
        ENTRY("rowRank", RANK_PARAMS, "The same as rank.", call_rank, NULL), \
        ENTRY("denseRank", DENSE_PARAMS, "Ranks with no gaps after ties.", call_rank, "dense"), \
        ENTRY("rowDenseRank", DENSE_PARAMS, "The same as denseRank.", call_rank, "dense"), \
        ENTRY("zscore", "X", "How many standard deviations each value is from the mean.", call_zscore, NULL), \
        ENTRY("demean", "X", "Each value less the mean.", call_demean, NULL), \
        ENTRY("contextby", "func, funcArgs, groupingCol", "func within each group, with the results in input order.", \
              call_contextby, NULL), \
        ENTRY("next", "X", "The value one row ahead.", call_next, NULL)
#define AS_BUILTIN(name, params, summary, call, data) \
    { \
        name, params, summary, call, data \
    }
#define AS_OP(name, params, summary, call, data) \
    { \
        name, params, summary, EDDY_OP_CELLWISE, .bind = refuse_in_plans \
    }

const struct eddy_op eddy_across_ops[] = {WHOLE_VECTOR_FUNCTIONS(AS_OP), {0}};

const struct eddy_builtin eddy_across_builtins[] = {
    WHOLE_VECTOR_FUNCTIONS(AS_BUILTIN),
    {"move", "X, steps", "The value that many rows back; in a vector or a query, negative steps look ahead.",
     .call = call_either_way},
    {"deltas", "X, [n=1]", "X less its value n rows back; in a vector or a query, a negative n looks ahead.",
     .call = call_either_way},
    {"percentChange", "X, [n=1]", "X \\ p - 1, p being its value n rows back; a negative n looks ahead.",
     .call = call_either_way},
    {0},
};
