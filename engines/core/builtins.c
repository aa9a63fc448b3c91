/* The built-ins that work on any engine. */
#include "engines/core/internal.h"

struct eddy_value *eddy_arg_engine(struct eddy_call *call, const char *name)
{
    struct eddy_value *given = eddy_arg(call, name);
    if (given && eddy_engine_of(given, NULL))
        return eddy_ref(given);
    if (!given || given->form != EDDY_SCALAR || given->type != EDDY_STRING) {
        eddy_arg_fail(call, name, "must be an engine or its name, not %s", given ? eddy_describe(given).text : "NULL");
        return NULL;
    }
    struct eddy_value *engine =
        call->failed ? NULL : eddy_engines_find(eddy_call_context(call), eddy_arg_text(call, name, ""), call->err);
    call->failed = !engine;
    return engine;
}

static struct eddy_value *get_engine(struct eddy_call *call)
{
    return eddy_arg_engine(call, "name");
}

static struct eddy_value *drop_engine(struct eddy_call *call)
{
    struct eddy_value *engine EDDY_HELD = eddy_arg_engine(call, "name");
    if (!engine)
        return NULL;
    eddy_engines_drop(eddy_call_context(call), eddy_engine_of(engine, NULL));
    return eddy_void_new();
}

bool eddy_engine_hold_to_change(struct eddy_engine *engine)
{
    if (engine->host->hold_to_change)
        return engine->host->hold_to_change(engine->host, engine);
    eddy_engine_hold(engine);
    return true;
}

static struct eddy_value *flush_engine(struct eddy_call *call)
{
    struct eddy_value *value EDDY_HELD = eddy_arg_engine(call, "engine");
    if (!value || eddy_eval_settle(call->eval, call->err) < 0)
        return NULL;
    struct eddy_engine *engine = eddy_engine_of(value, NULL);
    int status = eddy_engine_hold_to_change(engine) && engine->kind->flush
                     ? eddy_engine_run(engine, engine->kind->flush, call->err)
                     : 0;
    eddy_engine_release(engine);
    return status < 0 ? NULL : eddy_void_new();
}

static int append_held(struct eddy_engine *engine, size_t port, struct eddy_value *rows, struct eddy_error *err)
{
    struct eddy_sink *input = eddy_engine_input(engine, port, err);
    if (!input)
        return -err->code;
    int status = eddy_sink_finish(input, eddy_rows_to_sink(rows, input, err), err);
    eddy_sink_close(input);
    return status;
}

/* A stream table is read first, so that no engine is held while it is. */
static struct eddy_value *arg_rows(struct eddy_call *call, struct eddy_value *given)
{
    return given->form == EDDY_OBJECT ? eddy_table_read(given, call->err) : eddy_ref(given);
}

static struct eddy_value *warm_up(struct eddy_call *call)
{
    struct eddy_value *value EDDY_HELD = eddy_arg_engine(call, "engine");
    if (!value)
        return NULL;
    struct eddy_engine *engine = eddy_engine_of(value, NULL);
    if (!engine->kind->warms_up) {
        eddy_arg_fail(call, "engine", "must be a reactive, time-series or daily engine; '%s' is not", engine->name);
        return NULL;
    }
    struct eddy_value *rows EDDY_HELD = arg_rows(call, call->args[1]);
    if (!rows)
        return NULL;
    int status = 0;
    if (eddy_engine_hold_to_change(engine)) {
        bool was_muted = engine->muted;
        eddy_engine_mute(engine, true);
        status = append_held(engine, 0, rows, call->err);
        eddy_engine_mute(engine, was_muted);
    }
    eddy_engine_release(engine);
    return status < 0 ? NULL : eddy_void_new();
}

/* A join has an id for each side, so it must be given by one. */
static struct eddy_engine *port_of(struct eddy_call *call, struct eddy_value *value, size_t *port)
{
    struct eddy_engine *engine = value ? eddy_engine_of(value, port) : NULL;
    if (engine && engine->ports == 2 && engine->value == value)
        eddy_arg_fail(call, "engine", "is a join: give getLeftStream(engine) or getRightStream(engine)");
    return call->failed ? NULL : engine;
}

static struct eddy_value *append_message(struct eddy_call *call)
{
    struct eddy_value *value EDDY_HELD = eddy_arg_engine(call, "engine");
    int64_t id = eddy_arg_int(call, "msgId", -1, -1, INT64_MAX);
    size_t port;
    struct eddy_engine *engine = port_of(call, value, &port);
    struct eddy_value *rows EDDY_HELD = engine ? arg_rows(call, call->args[1]) : NULL;
    if (!rows)
        return NULL;
    int status = 0;
    if (eddy_engine_hold_to_change(engine)) {
        engine->message_ids[port] = id; /* before the batch, whose end may take the snapshot */
        status = append_held(engine, port, rows, call->err);
    }
    eddy_engine_release(engine);
    return status < 0 ? NULL : eddy_void_new();
}

static struct eddy_value *snapshot_message_id(struct eddy_call *call)
{
    struct eddy_value *value EDDY_HELD = eddy_arg_engine(call, "engine");
    size_t port;
    struct eddy_engine *engine = port_of(call, value, &port);
    if (!engine || eddy_eval_settle(call->eval, call->err) < 0)
        return NULL;
    eddy_engine_hold(engine);
    int64_t id = engine->files ? engine->files->saved_ids[port] : -1;
    eddy_engine_release(engine);
    return eddy_int_new(EDDY_LONG, id);
}

const struct eddy_builtin eddy_core_builtins[] = {
    {"getStreamEngine", "name", "The engine of that name.", get_engine, NULL},
    {"dropStreamEngine", "name", "Removes an engine; what it has open is not written.", drop_engine, NULL},
    {"dropAggregator", "name", "The same as dropStreamEngine.", drop_engine, NULL},
    {"flushStreamEngine", "engine", "Writes an engine's open windows and waiting rows now.", flush_engine, NULL},
    {"warmupStreamEngine", "engine, msgs", "Builds an engine's state from these rows, without output.", warm_up, NULL},
    {"appendMsg", "engine, msgBody, msgId", "Appends rows, and notes their id for the engine's snapshot.",
     append_message, NULL},
    {"getSnapshotMsgId", "engine", "The id of the last message in the engine's snapshot, or -1.", snapshot_message_id,
     NULL},
    {0},
};
