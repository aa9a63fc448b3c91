#include "agent/access/calls.h"

#include "agent/access/access.h"
#include "agent/runtime/stream.h"

#include <stdlib.h>
#include <string.h>

struct request {
    struct eddy_pipeline *pipeline;
    enum eddy_access_verb verb;
    const char *user;
    struct eddy_principal who;
    enum eddy_access access;
};

static int change_table(const struct request *request, const char *name, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *value = eddy_stream_find(request->pipeline, name, err);
    if (!value)
        return err->code == EINVAL ? eddy_error_help(err, "other users can reach only stream tables") : -err->code;
    if (request->pipeline->options.mode == EDDY_REHEARSAL)
        return 0;
    struct eddy_ring *ring = eddy_stream_ring(eddy_stream_of(value), err);
    if (!ring)
        return -err->code;
    /* Doing it again would undo what has been denied or revoked since. A standby may never have run its script. */
    const struct eddy_pipeline_options *options = &request->pipeline->options;
    if (options->is_rerun && !options->succession && eddy_in_script() && !eddy_stream_of(value)->is_new)
        return 0;
    EDDY_TRY(eddy_access_change(ring, request->verb, request->who, request->access, err));
    /* The folders above ours are not ours to open. No other user is meant to reach an embedded pipeline's. */
    char *obstacle = request->verb == EDDY_GRANT && request->pipeline->options.mode != EDDY_EMBEDDED
                         ? eddy_access_obstacle(ring, request->who)
                         : NULL;
    if (obstacle)
        fprintf(stderr, "warning: '%s' needs to search %s to reach all of table '%s': setfacl -m %c:%u:x on it\n",
                request->user, obstacle, name, request->who.tag == ACL_USER ? 'u' : 'g', request->who.id);
    free(obstacle);
    return 0;
}

static int change_all_tables(const struct request *request, struct eddy_error *err)
{
    struct eddy_names names;
    EDDY_TRY(eddy_streams_publish(request->pipeline, err));
    EDDY_TRY(eddy_ring_list(request->pipeline->options.space, &names, err));
    int status = 0;
    for (size_t i = 0; status == 0 && i < names.count; i++)
        status = change_table(request, names.names[i], err);
    eddy_names_free(&names);
    return status;
}

static int change_tables(const struct request *request, struct eddy_call *call)
{
    const struct eddy_value *tables = eddy_arg(call, "objs");
    if (!tables)
        return change_all_tables(request, call->err);
    if ((tables->form != EDDY_SCALAR && tables->form != EDDY_VECTOR) ||
        eddy_type_family(tables->type) != EDDY_FAMILY_TEXT)
        return eddy_arg_fail(call, "objs", "must be the name of a stream table, or a vector of names");
    int status = 0;
    for (size_t i = 0; status == 0 && i < tables->count; i++) {
        eddy_span text = eddy_value_text(tables, i);
        char *name = eddy_copy_text(text.data, text.length);
        status =
            strcmp(name, "*") == 0 ? change_all_tables(request, call->err) : change_table(request, name, call->err);
        free(name);
    }
    return status;
}

static struct eddy_value *change_access(struct eddy_call *call)
{
    struct request request = {.pipeline = eddy_call_context(call),
                              .verb = *(const enum eddy_access_verb *)call->function->builtin->data,
                              .user = eddy_arg_text(call, "userId", ""),
                              .access = eddy_arg_int(call, "accessType", EDDY_READ, EDDY_READ, EDDY_WRITE)};
    if (call->failed || eddy_principal_find(request.user, &request.who, call->err) < 0 ||
        change_tables(&request, call) < 0)
        return NULL;
    return eddy_void_new();
}

static struct eddy_value *keep_private(struct eddy_call *call)
{
    (void)call;
    return eddy_void_new();
}

#define PARAMETERS "userId|groupId, accessType, [objs]"
static const enum eddy_access_verb verbs[] = {EDDY_GRANT, EDDY_DENY, EDDY_REVOKE};
static const struct eddy_builtin builtins[] = {
    {"grant", PARAMETERS, "Lets a Unix user or group read or write stream tables.", change_access, &verbs[EDDY_GRANT]},
    {"deny", PARAMETERS, "Keeps a user or group out, whatever their groups are granted.", change_access,
     &verbs[EDDY_DENY]},
    {"revoke", PARAMETERS, "Takes back a grant or a denial.", change_access, &verbs[EDDY_REVOKE]},
    {"addAccessControl", "table", "Does nothing, since every table and engine is private from the start.", keep_private,
     NULL},
    {0},
};

void eddy_access_add_builtins(struct eddy_pipeline *pipeline)
{
    eddy_runtime_add_builtins(pipeline->runtime, builtins, pipeline);
    struct eddy_value *reading EDDY_HELD = eddy_int_new(EDDY_INT, EDDY_READ);
    struct eddy_value *writing EDDY_HELD = eddy_int_new(EDDY_INT, EDDY_WRITE);
    eddy_runtime_add_constant(pipeline->runtime, "TABLE_READ", reading);
    eddy_runtime_add_constant(pipeline->runtime, "TABLE_WRITE", writing);
}
