/* The parameters that all engines share, and an engine as a script's object. */
#include "engines/core/internal.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME = 128 };

/* One input of a join, as a table. */
struct side {
    struct eddy_object object;
    struct eddy_value *engine;
    size_t port;
};

static const struct eddy_class engine_class, side_class;

struct eddy_engine *eddy_engine_of(const struct eddy_value *value, size_t *port)
{
    const struct side *side = (struct side *)eddy_object_of(value, &side_class);
    if (port)
        *port = side ? side->port : 0;
    return (struct eddy_engine *)eddy_object_of(side ? side->engine : value, &engine_class);
}

static struct eddy_sink *open_port(struct eddy_engine *engine, size_t port, struct eddy_error *err)
{
    struct eddy_engine_host *host = engine->host;
    struct eddy_sink *input = eddy_engine_input(engine, port, err);
    return input && host->guard_input ? host->guard_input(host, engine, port, input) : input;
}

static const struct eddy_schema *side_schema(struct eddy_object *object)
{
    const struct side *side = (struct side *)object;
    return &eddy_engine_of(side->engine, NULL)->inputs[side->port];
}

static struct eddy_sink *side_sink(struct eddy_object *object, struct eddy_error *err)
{
    const struct side *side = (struct side *)object;
    return open_port(eddy_engine_of(side->engine, NULL), side->port, err);
}

static void destroy_side(struct eddy_object *object)
{
    eddy_unref(((struct side *)object)->engine);
    free(object);
}

static const struct eddy_class side_class = {
    .name = "join input", .schema = side_schema, .open_sink = side_sink, .destroy = destroy_side};

struct eddy_value *eddy_engine_side(struct eddy_value *engine, size_t port)
{
    struct side *side = eddy_alloc(1, sizeof *side);
    *side = (struct side){{.class = &side_class}, eddy_ref(engine), port};
    return eddy_object_new(&side->object);
}

static const struct eddy_schema *engine_schema(struct eddy_object *object)
{
    return &((struct eddy_engine *)object)->inputs[0];
}

static struct eddy_sink *engine_sink(struct eddy_object *object, struct eddy_error *err)
{
    struct eddy_engine *engine = (struct eddy_engine *)object;
    if (engine->ports == 1)
        return open_port(engine, 0, err);
    eddy_fail(err, EINVAL, "join engine '%s' has two inputs, so rows cannot be appended to it", engine->name);
    eddy_error_help(err, "use appendForJoin, getLeftStream or getRightStream.");
    return NULL;
}

static int scan_engine(struct eddy_object *object, const struct eddy_scan *scan, struct eddy_sink *sink,
                       struct eddy_error *err)
{
    (void)scan;
    struct eddy_engine *engine = (struct eddy_engine *)object;
    if (!engine->kind->scan)
        return eddy_fail(err, EINVAL, "engine '%s' keeps no rows to read; read its output table", engine->name);
    eddy_engine_hold(engine);
    int status = engine->kind->scan(engine, sink, err);
    eddy_engine_release(engine);
    return status;
}

static void destroy_engine(struct eddy_object *object)
{
    struct eddy_engine *engine = (struct eddy_engine *)object;
    /* Kept state and sinks use the kind's schemas and the kernels, so they go first. */
    eddy_kept_free(engine);
    EDDY_EACH (struct eddy_output *, output, engine->outputs)
        eddy_output_close(*output);
    if (engine->kind->destroy)
        engine->kind->destroy(engine);
    EDDY_EACH (struct eddy_kernel *, kernel, engine->kernels)
        eddy_kernel_free(*kernel);
    eddy_buffer_free(&engine->outputs);
    eddy_buffer_free(&engine->kernels);
    eddy_rejects_free(engine->rejects);
    eddy_snapshot_files_free(engine->files);
    eddy_schema_free(&engine->inputs[0]);
    eddy_schema_free(&engine->inputs[1]);
    eddy_schema_free(&engine->handler_schema);
    eddy_unref(engine->settings);
    free(engine->metrics_text);
    free(engine->last_error);
    free(engine->unread[0]);
    free(engine->unread[1]);
    free(engine->name);
    free(engine);
}

static const struct eddy_class engine_class = {.name = "engine",
                                               .schema = engine_schema,
                                               .open_sink = engine_sink,
                                               .scan = scan_engine,
                                               .destroy = destroy_engine};

struct eddy_value *eddy_engine_value(const struct eddy_engine *engine)
{
    return engine->value;
}

const char *eddy_engine_name(const struct eddy_engine *engine)
{
    return engine->name;
}

const char *eddy_engine_last_error(const struct eddy_engine *engine)
{
    return engine->last_error ? engine->last_error : "";
}

static void read_name(struct eddy_engine *engine, struct eddy_call *call)
{
    const char *name = eddy_arg_text(call, "name", "");
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || name[length] == '_')
        length++;
    if (!isalpha((unsigned char)name[0]) || name[length] != '\0' || length > LONGEST_NAME)
        eddy_arg_fail(call, "name", "must be a letter and up to %d more letters, digits and _, not '%s'",
                      LONGEST_NAME - 1, name);
    engine->name = eddy_format("%s", name);
}

static void read_input(struct eddy_engine *engine, struct eddy_call *call, const char *name)
{
    struct eddy_value *given = eddy_arg(call, name);
    bool is_query = given && given->form == EDDY_CODE && given->code->kind == EDDY_AST_QUERY && engine->ports == 1;
    if (!given)
        eddy_arg_fail(call, name, "must be a table");
    if (call->failed)
        return;
    struct eddy_value *table EDDY_HELD = is_query ? eddy_eval_expression(call->eval, given->code, NULL, call->err)
                                                  : eddy_ref(eddy_arg_table(call, name));
    if (table && !eddy_table_schema(table))
        eddy_arg_fail(call, name, "must give a table");
    call->failed = call->failed || !table ||
                   eddy_schema_extend(&engine->inputs[engine->ports++], eddy_table_schema(table), call->err) < 0;
}

struct eddy_output *eddy_engine_add_output(struct eddy_engine *engine, struct eddy_call *call,
                                           struct eddy_value *target, const struct eddy_schema *schema, bool as_table)
{
    if (call->failed)
        return NULL;
    struct eddy_output *output = eddy_output_open(engine, call->eval, target, schema, as_table, call->err);
    if (!output) {
        eddy_error_prefix(call->err, "%s: output", call->function->name);
        call->failed = true;
    }
    return output;
}

static void read_output(struct eddy_engine *engine, struct eddy_call *call)
{
    struct eddy_value *table = eddy_arg_table(call, "outputTable"), *handler = eddy_arg_function(call, "outputHandler");
    bool as_table = eddy_arg_bool(call, "msgAsTable", false);
    if (call->failed || !table)
        return;
    if (handler)
        call->failed = eddy_schema_extend(&engine->handler_schema, eddy_table_schema(table), call->err) < 0;
    engine->output = eddy_engine_add_output(engine, call, handler ? handler : table,
                                            handler ? &engine->handler_schema : NULL, as_table);
}

void eddy_arg_keys(struct eddy_call *call, const char *name, const struct eddy_schema *schema,
                   struct eddy_key_columns *keys)
{
    const struct eddy_field *columns[EDDY_MAX_KEY_COLUMNS];
    keys->count = eddy_arg_columns(call, name, schema, columns, EDDY_MAX_KEY_COLUMNS);
    for (size_t i = 0; i < keys->count; i++) {
        keys->fields[i] = *columns[i];
        if (eddy_type_is_array(columns[i]->type))
            eddy_arg_fail(call, name, "cannot be the array column '%s'", columns[i]->name);
    }
    if (call->failed)
        keys->count = 0;
}

static void read_common(struct eddy_engine *engine, struct eddy_call *call)
{
    read_name(engine, call);
    bool is_join = eddy_arg(call, "leftTable") || eddy_arg(call, "rightTable");
    read_input(engine, call, is_join ? "leftTable" : "dummyTable");
    if (is_join)
        read_input(engine, call, "rightTable");
    eddy_arg_int(call, "parallelism", 1, 1, 63);
    eddy_arg_int(call, "keyCapacity", 1, 1, INT64_MAX);
    eddy_arg_int(call, "cachedTableCapacity", 1, 1, INT64_MAX);
    eddy_arg_int(call, "garbageSize", 1, 1, INT64_MAX);
    eddy_snapshot_files_open(engine, call);
    if (!engine->kind->own_outputs)
        read_output(engine, call);
}

struct eddy_value *eddy_engine_create(struct eddy_call *call)
{
    struct eddy_engines *engines = eddy_call_context(call);
    const struct eddy_engine_kind *kind = call->function->builtin->data;
    struct eddy_engine *engine = eddy_alloc_lines(kind->size);
    engine->object.class = &engine_class;
    engine->kind = kind;
    engine->runtime = engines->runtime;
    engine->host = engines->host;
    engine->deadline = EDDY_NEVER;
    engine->message_ids[0] = engine->message_ids[1] = -1;
    struct eddy_value *value EDDY_HELD = engine->value = eddy_object_new(&engine->object);

    read_common(engine, call);
    if (call->failed)
        return NULL;
    eddy_engine_record_definition(engine, call);
    eddy_engine_read_clock(engine);
    if (kind->create(engine, call) < 0 || call->failed)
        return NULL;
    if (eddy_snapshot_files_load(engine, call->err) < 0 || eddy_engines_add(engines, engine, call->err) < 0)
        return NULL;
    return eddy_ref(value);
}
