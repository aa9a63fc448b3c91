#include "agent/runtime/filter.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { CHUNK = 256 };

void eddy_arg_check_arity(struct eddy_call *call, const char *name, const struct eddy_value *function, size_t count)
{
    const struct eddy_signature *signature = &function->function->signature;
    size_t needed = 0;
    for (size_t i = 0; i < signature->count; i++)
        needed = signature->params[i].optional ? needed : i + 1;
    if (needed > count || (signature->count < count && !signature->variadic))
        eddy_arg_fail(call, name, "must take %s, but it takes %zu argument%s",
                      count == 1 ? "one message" : "a message and its id", needed > count ? needed : signature->count,
                      (needed > count ? needed : signature->count) == 1 ? "" : "s");
}

static struct eddy_kernel *build_test(struct eddy_eval *eval, const char *condition, const struct eddy_field *column,
                                      struct eddy_error *err)
{
    struct eddy_source *source = eddy_parse("filter", condition, strlen(condition), err);
    if (!source)
        return NULL;
    struct eddy_field value = {"value", column->type, 0};
    struct eddy_schema input = {&value, 1, eddy_type_size(value.type), eddy_type_align(value.type),
                                eddy_type_is_span(value.type)};
    struct eddy_plan *plan = eddy_plan_new(eval, EDDY_PLAN_STATELESS);
    eddy_plan_add_input(plan, &(struct eddy_plan_input){.stream = 0, .schema = &input});
    const struct eddy_term *term = eddy_plan_expression(plan, source->root->children[0], err);
    struct eddy_kernel *kernel = NULL;
    if (term && eddy_plan_store(plan, term, 1, &(struct eddy_field){"passes", EDDY_BOOL, 0}, err) == 0)
        kernel = eddy_kernel_build(plan, EDDY_ENDLESS, err);
    else
        eddy_plan_free(plan);
    eddy_source_unref(source);
    return kernel;
}

static void set_item(struct eddy_eval *eval, const char *name, struct eddy_value *list, size_t index)
{
    EDDY_HELD struct eddy_value *item = eddy_value_item(list, index);
    eddy_eval_set_variable(eval, name, item);
}

static bool has_integers(const struct eddy_value *value, enum eddy_form form)
{
    return value->form == form && eddy_type_family(value->type) == EDDY_FAMILY_INTEGER;
}

static const char *read_buckets(struct eddy_call *call, struct eddy_value *given, struct eddy_eval *eval)
{
    struct eddy_value *count = given->count == 2 ? given->items[0] : NULL, *chosen = count ? given->items[1] : NULL;
    if (!count || !has_integers(count, EDDY_SCALAR) ||
        !(has_integers(chosen, EDDY_SCALAR) || has_integers(chosen, EDDY_PAIR))) {
        eddy_arg_fail(call, "filter", "as a tuple must be (buckets, bucket) or (buckets, first:end)");
        return NULL;
    }
    int64_t buckets = eddy_value_cell(count, 0).i, first = eddy_value_cell(chosen, 0).i;
    int64_t last = chosen->form == EDDY_PAIR ? MAX(eddy_value_cell(chosen, 1).i, 0) - 1 : first;
    if (first < 0 || first > last || last >= buckets) {
        eddy_arg_fail(call, "filter", "must choose from the buckets 0 to %lld", (long long)MAX(buckets, 1) - 1);
        return NULL;
    }
    EDDY_HELD struct eddy_value *low = eddy_int_new(EDDY_LONG, first);
    EDDY_HELD struct eddy_value *high = eddy_int_new(EDDY_LONG, last);
    eddy_eval_set_variable(eval, "buckets", count);
    eddy_eval_set_variable(eval, "low", low);
    eddy_eval_set_variable(eval, "high", high);
    return "::hashBucket(value, buckets) >= low && ::hashBucket(value, buckets) <= high";
}

/* Gives `eval` the variables of the condition that it returns. */
static const char *read_condition(struct eddy_call *call, struct eddy_value *given, struct eddy_eval *eval)
{
    if (given->form == EDDY_TUPLE)
        return read_buckets(call, given, eval);
    if (given->form == EDDY_PAIR) {
        set_item(eval, "low", given, 0);
        set_item(eval, "high", given, 1);
        return "value >= low && value < high";
    }
    if (given->form != EDDY_VECTOR) {
        eddy_arg_fail(call, "filter", "must be a vector, a pair, a tuple or a function, not %s",
                      eddy_describe(given).text);
        return NULL;
    }
    eddy_eval_set_variable(eval, "wanted", given);
    return "value in wanted";
}

/* A function's name, or a lambda. */
static struct eddy_value *read_function(struct eddy_call *call, const char *text)
{
    struct eddy_eval *eval = eddy_eval_fork(call->eval);
    char *statement = eddy_format("[%s][0]", text);
    struct eddy_value *function = eddy_eval_text(eval, "filter", statement, call->err);
    free(statement);
    eddy_eval_free(eval);
    if (function && function->form == EDDY_FUNCTION)
        return function;
    eddy_arg_fail(call, "filter", "as a string must be a function or its name; for one value write [\"%s\"]: %s", text,
                  function ? eddy_describe(function).text : call->err->message);
    eddy_unref(function);
    return NULL;
}

static void read_test(struct eddy_filter *filter, struct eddy_call *call, struct eddy_value *given,
                      const struct eddy_field *column, struct eddy_partition partition)
{
    struct eddy_eval *eval = eddy_eval_new(eddy_eval_runtime(call->eval));
    const char *chosen = given ? read_condition(call, given, eval) : "true";
    char *condition = !chosen ? NULL
                      : partition.count == 1
                          ? eddy_format("%s", chosen)
                          : eddy_format("(%s) && ::hashBucket(value, %u) %s %u", chosen, partition.count,
                                        partition.index ? "==" : "<=", partition.index);
    filter->offset = column->offset;
    filter->test = condition ? build_test(eval, condition, column, call->err) : NULL;
    if (condition && !filter->test)
        eddy_arg_fail(call, given ? "filter" : "partitions", "does not fit the %s column '%s': %s",
                      eddy_type_name(column->type).text, column->name, call->err->message);
    free(condition);
    eddy_eval_free(eval);
}

void eddy_filter_read(struct eddy_filter *filter, struct eddy_call *call, const struct eddy_field *column,
                      struct eddy_partition partition)
{
    struct eddy_value *given = eddy_arg(call, "filter");
    if (call->failed)
        return;
    if (given) {
        struct eddy_buffer text = {0};
        eddy_value_format(&text, given, call->err);
        filter->text = eddy_copy_text(text.data, text.length);
        eddy_buffer_free(&text);
    }
    if (given && (given->form == EDDY_FUNCTION || (given->form == EDDY_SCALAR && given->type == EDDY_STRING))) {
        filter->function =
            given->form == EDDY_FUNCTION ? eddy_ref(given) : read_function(call, eddy_value_text(given, 0).data);
        if (filter->function)
            eddy_arg_check_arity(call, "filter", filter->function, 1);
        given = NULL;
    }
    if (call->failed || (!given && partition.count == 1))
        return;
    if (column) {
        read_test(filter, call, given, column, partition);
        return;
    }
    eddy_arg_fail(call, "filter", "needs the table to have a filter column");
    eddy_error_help(call->err, "name one with setStreamTableFilterColumn(table, column).");
}

void eddy_filter_free(struct eddy_filter *filter)
{
    if (filter->test)
        eddy_kernel_free(filter->test);
    eddy_unref(filter->function);
    free(filter->text);
}

int eddy_filter_write(struct eddy_filter *filter, const struct eddy_rows *rows, struct eddy_sink *sink, size_t *passed,
                      struct eddy_error *err)
{
    int8_t passes[CHUNK];
    for (size_t done = 0; done < rows->count; done += CHUNK) {
        size_t count = MIN(rows->count - done, CHUNK);
        struct eddy_stream streams[] = {{eddy_row_at(rows, done) + filter->offset, rows->stride}, {(char *)passes, 1}};
        EDDY_TRY(filter->test->step(filter->test, NULL, streams, count, err));
        for (size_t first = 0, end; first < count; first = end + 1) {
            for (end = first; end < count && passes[end] > 0;)
                end++;
            *passed += end - first;
            filter->dropped = (end > first ? 0 : filter->dropped) + (end < count);
            if (end > first)
                EDDY_TRY(eddy_sink_write(
                    sink, &(struct eddy_rows){eddy_row_at(rows, done + first), rows->stride, end - first}, err));
        }
    }
    return 0;
}
