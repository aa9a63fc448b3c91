/* The arguments of a script's replay. */
#include "agent/replay/replay.h"

#include "agent/replay/player.h"

#include <math.h>

enum { MAX_THREADS = 64 };

struct request {
    struct eddy_call *call;
    struct eddy_replay replay;
    struct eddy_buffer held; /* values that the replay borrows */
    bool several;            /* the inputs came as a tuple */
};

static struct eddy_value *hold(struct request *request, struct eddy_value *value)
{
    eddy_buffer_append(&request->held, &value, sizeof value);
    return value;
}

static bool is_text(const struct eddy_value *value)
{
    return (value->form == EDDY_SCALAR || value->form == EDDY_VECTOR) &&
           eddy_type_family(value->type) == EDDY_FAMILY_TEXT;
}

static const char *text_at(const struct eddy_value *value, size_t index)
{
    const char *text = eddy_value_text(value, index).data;
    return text[0] != '\0' ? text : NULL;
}

/* The name that dateColumn or timeColumn gives for this input. */
static const char *column_for(struct request *request, const char *parameter, size_t index)
{
    struct eddy_value *names = eddy_arg(request->call, parameter);
    const char *source = request->replay.inputs[index].name;
    if (names && names->form == EDDY_DICTIONARY && source) {
        names = hold(request, eddy_dictionary_find(names, source));
        if (!names)
            eddy_arg_fail(request->call, parameter, "has no entry for source '%s'", source);
    }
    if (names && names->form == EDDY_TUPLE && names->count == request->replay.input_count)
        names = names->items[index];
    if (!names || names->type == EDDY_VOID)
        return NULL;
    if (is_text(names) && (names->count == 1 || names->count == request->replay.input_count))
        return text_at(names, names->count == 1 ? 0 : index);
    eddy_arg_fail(request->call, parameter, "must be a name, or one for each input, not %s", eddy_describe(names).text);
    return NULL;
}

static int read_inputs(struct request *request)
{
    struct eddy_call *call = request->call;
    struct eddy_replay *replay = &request->replay;
    struct eddy_value *given = call->args[0], *names = NULL;
    if (given->form == EDDY_DICTIONARY) {
        names = hold(request, eddy_dictionary_keys(given));
        given = hold(request, eddy_dictionary_values(given));
        if (!is_text(names) || given->form != EDDY_TUPLE || given->count != names->count || given->count == 0)
            return eddy_arg_fail(call, "inputTables", "must map the names of sources to their tables");
    }
    request->several = given->form == EDDY_TUPLE && given->count > 0 && (names || !eddy_piece_of(given->items[0]));
    replay->input_count = request->several ? given->count : 1;
    replay->inputs = eddy_alloc(replay->input_count, sizeof *replay->inputs);
    for (size_t i = 0; i < replay->input_count; i++) {
        struct eddy_input *input = &replay->inputs[i];
        input->value = request->several ? given->items[i] : given;
        input->name = names ? eddy_value_text(names, i).data : NULL;
        input->date_column = column_for(request, "dateColumn", i);
        input->time_column = column_for(request, "timeColumn", i);
    }
    const struct eddy_value *sort = eddy_arg(call, "sortColumns");
    if (sort && (!is_text(sort) || sort->count > EDDY_MAX_TIES))
        return eddy_arg_fail(call, "sortColumns", "must be one or two names");
    for (size_t i = 0; sort && i < sort->count; i++)
        replay->sort_columns[i] = text_at(sort, i);
    return call->failed ? -EINVAL : 0;
}

static int read_pace(struct eddy_call *call, struct eddy_replay *replay)
{
    replay->rate = eddy_arg_double(call, "replayRate", -1);
    replay->threads = eddy_arg_int(call, "parallelLevel", 1, 1, INT32_MAX);
    replay->threads = replay->threads < MAX_THREADS ? replay->threads : MAX_THREADS;
    bool absolute = eddy_arg_bool(call, "absoluteRate", true), precise = eddy_arg_bool(call, "preciseRate", false);
    replay->pace = !(replay->rate >= 0) ? EDDY_PACE_FULL
                   : precise            ? EDDY_PACE_PRECISE
                   : absolute           ? EDDY_PACE_ROWS
                                        : EDDY_PACE_SPAN;
    if (replay->rate == 0)
        return eddy_arg_fail(call, "replayRate", "must not be 0; leave it out for full speed");
    if (replay->pace == EDDY_PACE_ROWS && replay->rate != floor(replay->rate))
        return eddy_arg_fail(call, "replayRate", "must be a whole number of rows a second");
    return call->failed ? -EINVAL : 0;
}

static int open_output(struct request *request, struct eddy_value *table)
{
    struct eddy_call *call = request->call;
    if (table->form == EDDY_SCALAR && is_text(table)) {
        const char *name = eddy_value_text(table, 0).data;
        table = hold(request, eddy_runtime_shared(eddy_eval_runtime(call->eval), name));
        if (!table)
            return eddy_arg_fail(call, "outputTables", "names '%s', but no table is shared under that name", name);
    }
    if (!eddy_table_schema(table))
        return eddy_arg_fail(call, "outputTables", "must be a table, an engine or a shared table's name, not %s",
                             eddy_describe(table).text);
    struct eddy_sink *sink = eddy_table_sink(table, call->err);
    if (sink)
        request->replay.outputs[request->replay.output_count++] = sink;
    return sink ? 0 : -call->err->code;
}

static int read_outputs(struct request *request)
{
    struct eddy_replay *replay = &request->replay;
    struct eddy_value *given = request->call->args[1];
    bool listed = given->form == EDDY_TUPLE || given->form == EDDY_VECTOR;
    size_t count = listed ? given->count : 1;
    if (count != 1 && replay->inputs[0].name)
        return eddy_arg_fail(request->call, "outputTables", "must be one table, since the inputs are a dictionary");
    if (count != 1 && count != replay->input_count)
        return eddy_arg_fail(request->call, "outputTables", "has %zu outputs for %zu input%s", count,
                             replay->input_count, replay->input_count == 1 ? "" : "s");
    replay->outputs = eddy_alloc(count, sizeof *replay->outputs);
    for (size_t i = 0; i < count; i++) {
        replay->inputs[i].output = i;
        EDDY_TRY(open_output(request, listed ? hold(request, eddy_value_item(given, i)) : given));
    }
    return 0;
}

static int play(struct request *request)
{
    struct eddy_error *err = request->call->err;
    EDDY_TRY(read_inputs(request));
    EDDY_TRY(read_pace(request->call, &request->replay));
    EDDY_TRY(read_outputs(request));
    if (eddy_replay_prepare(&request->replay, err) < 0 || eddy_replay_play(&request->replay, err) < 0)
        return eddy_error_prefix(err, "replay");
    return 0;
}

static int run(struct eddy_call *call)
{
    struct request request = {.call = call, .replay = {.eval = call->eval, .in_turns = true}};
    int status = play(&request);
    eddy_replay_free(&request.replay);
    for (size_t at = 0; at < request.held.length; at += sizeof(struct eddy_value *))
        eddy_unref(*(struct eddy_value **)(request.held.data + at));
    eddy_buffer_free(&request.held);
    return status;
}

static struct eddy_value *replay(struct eddy_call *call)
{
    return eddy_jobs_foreground(eddy_call_context(call), call, run) < 0 ? NULL : eddy_void_new();
}

const struct eddy_builtin eddy_replay_builtins[] = {
    {"replay",
     "inputTables, outputTables, [dateColumn], [timeColumn], [replayRate], [absoluteRate=true], [parallelLevel=1], "
     "[sortColumns], [preciseRate=false]",
     "Appends stored rows to tables or engines in time order, at a chosen pace.", replay, NULL},
    {"replayDS", "sqlObj, [dateColumn], [timeColumn], [timeRepartitionSchema]",
     "Cuts a query into pieces by day and time, which replay runs as it needs them.", eddy_replay_ds, NULL},
    {0},
};
