/* Plans and runs one operator over values. Loops in scripts make the same small call again and again, so each thread
 * keeps the kernels of such calls, with their scalars as inputs and not as constants. */
#include "script/plan/vectors.h"

#include "script/compile/kernel.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    FEW = 8, /* arguments of a call that is kept, and results of any */
    KEPT_KERNELS = 512,
    KEPT_ROWS = 64,
    LONG_VECTOR = 8192, /* from here on, planning costs less than constants save */
    BLOCK_ROWS = 1024,
};

/* Which scalars a kernel has as constants. */
enum fixing { FIX_NONE, FIX_OPTIONS, FIX_ALL };

struct routine {
    struct eddy_kernel *kernel;
    struct eddy_value *constant; /* the result, if no kernel computes it; the plan holds the count */
    eddy_type types[FEW];
    size_t result_count;
    bool listed;
};

struct key {
    uint64_t words[1 + 2 * FEW];
    size_t count;
};

struct kept {
    struct key key;
    struct routine routine; /* without a kernel if the rule needs more constants */
};

/* The arguments as streams; the results' streams follow them. */
struct columns {
    struct eddy_stream *streams;
    size_t count;
    size_t rows;
    bool has_vector, has_pair;
};

static _Thread_local struct kept **kept_here;
static pthread_key_t kept_key;
static pthread_once_t kept_once = PTHREAD_ONCE_INIT;

static void free_kept(void *table)
{
    struct kept **kept = table;
    for (size_t i = 0; i < KEPT_KERNELS; i++) {
        if (kept[i])
            eddy_kernel_free(kept[i]->routine.kernel);
        free(kept[i]);
    }
    free(kept);
    kept_here = NULL;
}

static void make_kept_key(void)
{
    pthread_key_create(&kept_key, free_kept);
}

static struct kept **place_for(const struct key *key)
{
    if (!kept_here) {
        pthread_once(&kept_once, make_kept_key);
        kept_here = eddy_alloc(KEPT_KERNELS, sizeof *kept_here);
        pthread_setspecific(kept_key, kept_here);
    }
    uint64_t hash = 0;
    for (size_t i = 0; i < key->count; i++)
        hash = (hash ^ key->words[i] ^ hash >> 32) * 0x9e3779b97f4a7c15u;
    return &kept_here[(hash >> 40) % KEPT_KERNELS];
}

static bool same_key(const struct key *a, const struct key *b)
{
    uint64_t difference = a->count ^ b->count;
    for (size_t i = 0; i < a->count && !difference; i++)
        difference = a->words[i] ^ b->words[i];
    return !difference;
}

static bool is_fixed(const struct eddy_vector_call *call, size_t slot, enum fixing fixing)
{
    return call->args[slot]->type == EDDY_VOID || fixing == FIX_ALL || (fixing == FIX_OPTIONS && slot > 0) ||
           (call->op->whole && eddy_op_takes_whole(call->op, call->signature, slot));
}

/* False if the call has an argument that a key cannot describe. */
static bool make_key(const struct eddy_vector_call *call, enum fixing fixing, struct key *key)
{
    key->words[0] = (uintptr_t)call->op;
    key->count = 1;
    for (size_t i = 0; i < call->count; i++) {
        const struct eddy_value *arg = call->args[i];
        bool fixed = arg && arg->form == EDDY_SCALAR && is_fixed(call, i, fixing);
        key->words[key->count++] =
            arg ? (uint64_t)arg->type << 8 | fixed << 2 | (arg->form != EDDY_SCALAR) << 1 | 1 : 0;
        if (fixed && (eddy_type_lane(arg->type) > EDDY_LANE_FLOAT || arg->type == EDDY_SYMBOL))
            return false;
        if (fixed)
            key->words[key->count++] = (uint64_t)eddy_value_cell(arg, 0).i;
    }
    return true;
}

static struct eddy_stream stream_of(const struct eddy_value *value)
{
    return (struct eddy_stream){value->cells, value->form == EDDY_SCALAR ? 0 : eddy_type_size(value->type)};
}

static int count_rows(const struct eddy_vector_call *call, const struct eddy_value *value, struct columns *columns)
{
    if (value->form == EDDY_SCALAR)
        return 0;
    if (columns->has_vector && columns->rows != value->count)
        return eddy_fail(call->err, EINVAL, "%s: the vectors have different lengths, %zu and %zu", call->op->name,
                         columns->rows, value->count);
    columns->has_pair = value->form == EDDY_PAIR && (columns->has_pair || !columns->has_vector);
    columns->has_vector = true;
    columns->rows = value->count;
    return 0;
}

/* Whether a plain vector stands for the same array on every row, beside an argument that has one on each. */
static bool stands_for_cell(const struct eddy_vector_call *call, const struct eddy_value *vector)
{
    const struct eddy_op *op = call->op;
    for (size_t i = 0; i < call->count; i++) {
        const struct eddy_value *other = call->args[i];
        if (!other || other->form == EDDY_SCALAR || eddy_type_is_array(vector->type))
            continue;
        if (other == vector && op->kind == EDDY_OP_STATE)
            break;
        bool cells = other->form == EDDY_VECTOR && eddy_type_is_array(other->type);
        /* The row functions of two series, such as rowWavg; and the options that talib passes on. */
        bool weighs = op->kind == EDDY_OP_CELLWISE && call->signature->count == 2 && strcmp(op->name, "rowAt") != 0;
        bool passes_on = op->kind == EDDY_OP_STATE && call->signature->variadic && other->form == EDDY_VECTOR;
        if (weighs && (other->form == EDDY_TUPLE || (cells && other->count > 0)) &&
            vector->count == (cells ? eddy_value_cell(other, 0).s.length : other->count))
            return true;
        if ((cells || passes_on) && other->count != vector->count)
            return true;
    }
    return false;
}

static bool is_column(const struct eddy_vector_call *call, size_t slot)
{
    const struct eddy_value *arg = call->args[slot];
    return eddy_value_has_cells(arg) && !eddy_op_takes_whole(call->op, call->signature, slot) &&
           (arg->form == EDDY_SCALAR || !stands_for_cell(call, arg));
}

static const struct eddy_term *column_term(struct eddy_plan *plan, const struct eddy_value *value, size_t stream)
{
    return eddy_input_term(plan, stream, &(struct eddy_field){.type = value->type}, EDDY_PER_ROW);
}

/* A tuple of vectors or a table, where several columns are given as one argument. */
static const struct eddy_term *columns_term(struct eddy_plan *plan, const struct eddy_vector_call *call,
                                            struct eddy_value *value, struct columns *columns)
{
    bool table = value->form == EDDY_TABLE;
    if (table && !(value = eddy_plan_keep(plan, eddy_table_read(value, call->err))))
        return eddy_plan_failed(plan);
    size_t count = table ? eddy_table_schema(value)->count : value->count;
    const struct eddy_term **items = eddy_plan_alloc(plan, count, sizeof *items);
    columns->streams = eddy_realloc(columns->streams, columns->count + count + FEW, sizeof *columns->streams);
    for (size_t i = 0; i < count; i++) {
        struct eddy_value *item = table ? eddy_table_column(value, i) : value->items[i];
        if (item->form == EDDY_VECTOR && count_rows(call, item, columns) < 0)
            return eddy_plan_failed(plan);
        columns->streams[columns->count] = item->form == EDDY_VECTOR ? stream_of(item) : (struct eddy_stream){0};
        items[i] = item->form == EDDY_VECTOR ? column_term(plan, item, columns->count++)
                                             : eddy_value_term(plan, eddy_ref(item));
    }
    return eddy_list_term(plan, items, count, EDDY_BRACKETED);
}

static void store_results(struct eddy_plan *plan, const struct eddy_vector_call *call, const struct eddy_term *result,
                          size_t first_stream, struct routine *routine)
{
    routine->listed = eddy_term_is_list(result) && !result->constant;
    routine->result_count = routine->listed ? result->item_count : 1;
    if (result->type == EDDY_ANY && result->constant) {
        routine->constant = result->constant;
        routine->result_count = 0;
    }
    if (routine->result_count > FEW)
        eddy_plan_fail(plan, EINVAL, "%s gives more than %d results", call->op->name, FEW);
    for (size_t i = 0; i < routine->result_count && plan->status == 0; i++) {
        const struct eddy_term *term = routine->listed ? result->items[i] : result;
        routine->types[i] = term->type;
        if (term->type == EDDY_ANY || (eddy_type_is_array(term->type) && !eddy_type_is_column(term->type)))
            eddy_plan_fail(plan, EINVAL, "%s: no vector can hold its results here", call->op->name);
        else
            eddy_add_store(plan, term, first_stream + i, &(struct eddy_field){.type = term->type});
    }
}

/* Argument i is stream i. `columns` is NULL for a kernel that will be kept, whose arguments all have cells. */
static int make_routine(const struct eddy_vector_call *call, enum fixing fixing, struct columns *columns, size_t rows,
                        struct routine *routine)
{
    struct eddy_plan *plan =
        eddy_plan_new(call->eval, call->op->kind == EDDY_OP_AGGREGATE ? EDDY_PLAN_GROUPS : EDDY_PLAN_ROWS);
    plan->err = call->err;
    plan->vector_meaning = plan->one_state = true;
    size_t slots = MAX(call->count, call->signature->count);
    struct eddy_binding binding = {
        plan, call->op, call->signature, eddy_plan_alloc(plan, slots, sizeof *binding.args), call->count, call->nodes};
    for (size_t i = 0; i < call->count; i++) {
        struct eddy_value *arg = call->args[i];
        if (!arg)
            continue;
        bool several =
            (arg->form == EDDY_TUPLE || arg->form == EDDY_TABLE) && !eddy_op_takes_whole(call->op, call->signature, i);
        if (several && columns)
            binding.args[i] = columns_term(plan, call, arg, columns);
        else if (is_column(call, i) && (arg->form != EDDY_SCALAR || !is_fixed(call, i, fixing)))
            binding.args[i] = column_term(plan, arg, i);
        else
            binding.args[i] = eddy_value_term(plan, eddy_ref(arg));
    }
    const struct eddy_term *result = eddy_bind_op(&binding);
    *routine = (struct routine){0};
    if (result)
        store_results(plan, call, result, columns ? columns->count : call->count, routine);
    if (plan->status < 0) {
        eddy_plan_free(plan);
        return -(call->err->code = EINVAL);
    }
    rows = columns ? columns->rows : rows;
    routine->kernel =
        rows >= LONG_VECTOR ? eddy_kernel_build(plan, rows, call->err) : eddy_kernel_interpret(plan, rows);
    return routine->kernel ? 0 : -call->err->code;
}

/* Runs the rows as one key. Spans in the results last for one call of the kernel, so those are copied after each. */
static int run_rows(struct eddy_kernel *kernel, char *state, const struct columns *columns, size_t result_count,
                    struct eddy_value *const *vectors, struct eddy_error *err)
{
    for (size_t done = 0; done < columns->rows; done += BLOCK_ROWS) {
        size_t count = MIN(columns->rows - done, BLOCK_ROWS);
        int status = kernel->step(kernel, &state, columns->streams, count, err);
        for (size_t i = 0; vectors && status == 0 && i < result_count; i++)
            if (eddy_type_is_span(vectors[i]->type))
                eddy_vector_own_spans(vectors[i], done, count);
        for (size_t i = 0; i < columns->count + result_count; i++)
            if (columns->streams[i].stride)
                columns->streams[i].first += count * columns->streams[i].stride;
        EDDY_TRY(status);
    }
    return 0;
}

static int run_kernel(struct eddy_kernel *kernel, const struct columns *columns, size_t result_count,
                      struct eddy_value *const *vectors, struct eddy_error *err)
{
    if (!vectors && !kernel->emit && kernel->state_size == 0)
        return kernel->step(kernel, NULL, columns->streams, 1, err);
    uint64_t small[32];
    char *state =
        kernel->state_size <= sizeof small ? memset(small, 0, kernel->state_size) : eddy_alloc(kernel->state_size, 1);
    int status = run_rows(kernel, state, columns, result_count, vectors, err);
    if (status == 0 && kernel->emit)
        status = kernel->emit(kernel, &state, columns->streams, 1, err);
    eddy_kernel_release(kernel, state);
    if (state != (char *)small)
        free(state);
    return status;
}

static struct eddy_value *run_routine(const struct eddy_vector_call *call, const struct routine *routine,
                                      const struct columns *columns)
{
    if (routine->constant)
        return eddy_ref(routine->constant);
    bool scalars = !columns->has_vector || routine->kernel->emit;
    eddy_cell cells[FEW];
    struct eddy_value *results[FEW];
    for (size_t i = 0; i < routine->result_count; i++) {
        results[i] = scalars ? NULL : eddy_vector_new(routine->types[i], columns->rows);
        columns->streams[columns->count + i] =
            scalars ? (struct eddy_stream){(char *)&cells[i], 0} : stream_of(results[i]);
    }
    int status = run_kernel(routine->kernel, columns, routine->result_count, scalars ? NULL : results, call->err);
    for (size_t i = 0; i < routine->result_count; i++) {
        if (status < 0)
            eddy_unref(results[i]);
        else if (scalars)
            results[i] = eddy_scalar_new(routine->types[i], eddy_cell_load(routine->types[i], &cells[i]));
        else if (columns->has_pair && call->op->kind == EDDY_OP_ELEMENTWISE)
            results[i]->form = EDDY_PAIR;
    }
    if (status < 0 || !routine->listed)
        return status < 0 ? NULL : results[0];
    struct eddy_value *tuple = eddy_tuple_new(routine->result_count);
    memcpy(tuple->items, results, routine->result_count * sizeof *results);
    return tuple;
}

/* The kept routine for the call, made now if need be; NULL if it can have none. */
static const struct routine *kept_routine(const struct eddy_vector_call *call, size_t rows)
{
    for (enum fixing fixing = FIX_NONE; fixing < FIX_ALL; fixing++) {
        struct key key;
        if (!make_key(call, fixing, &key))
            break;
        key.words[0] += rows > 1;
        struct kept **place = place_for(&key);
        if (!*place || !same_key(&(*place)->key, &key)) {
            /* Planning may make calls of its own, which may take this place first. */
            struct routine routine;
            make_routine(call, fixing, NULL, rows > 1 ? KEPT_ROWS : 1, &routine);
            if (*place)
                eddy_kernel_free((*place)->routine.kernel);
            else
                *place = eddy_alloc(1, sizeof **place);
            **place = (struct kept){key, routine};
        }
        if ((*place)->routine.kernel)
            return &(*place)->routine;
    }
    return NULL;
}

static struct eddy_value *run_afresh(const struct eddy_vector_call *call)
{
    struct columns columns = {eddy_alloc(call->count + FEW, sizeof *columns.streams), call->count, .rows = 1};
    int status = 0;
    for (size_t i = 0; i < call->count && status == 0; i++) {
        if (call->args[i] && is_column(call, i)) {
            columns.streams[i] = stream_of(call->args[i]);
            status = count_rows(call, call->args[i], &columns);
        }
    }
    struct routine routine;
    struct eddy_value *result = NULL;
    if (status == 0 && make_routine(call, FIX_ALL, &columns, 0, &routine) == 0) {
        eddy_kernel_lend(routine.kernel, call->eval); /* nobody would cancel one of its own */
        result = run_routine(call, &routine, &columns);
        eddy_kernel_free(routine.kernel);
    }
    free(columns.streams);
    return result;
}

struct eddy_value *eddy_run_on_vectors(const struct eddy_vector_call *call)
{
    struct eddy_stream streams[2 * FEW];
    struct columns columns = {streams, call->count, .rows = 1};
    if (call->count > FEW)
        return run_afresh(call);
    for (size_t i = 0; i < call->count; i++) {
        const struct eddy_value *arg = call->args[i];
        streams[i] = arg ? stream_of(arg) : (struct eddy_stream){0};
        if (!arg || arg->form == EDDY_SCALAR)
            continue;
        if (!is_column(call, i) || arg->count >= LONG_VECTOR)
            return run_afresh(call);
        if (count_rows(call, arg, &columns) < 0)
            return NULL;
    }
    const struct routine *routine = kept_routine(call, columns.rows);
    if (!routine)
        return run_afresh(call);
    eddy_kernel_lend(routine->kernel, call->eval);
    return run_routine(call, routine, &columns);
}
