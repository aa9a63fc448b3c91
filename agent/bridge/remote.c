#include "agent/bridge/calls.h"
#include "agent/bridge/mirror.h"
#include "agent/runtime/stream.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

enum { OFFSET_SAVED = -2, LONGEST_STEM = 128 };

static const int64_t catching_up_ns = 10 * EDDY_NS_PER_SECOND;

struct connection {
    struct eddy_object object;
    struct eddy_remote remote;
    char *site;
};

struct eddy_remote_feed {
    struct eddy_remote remote;
    struct eddy_value *filter;
    bool reconnects;
    uint64_t head; /* of the source, when it was asked */
    struct eddy_ring *ring;
    _Atomic(struct eddy_bridge *) bridge;
};

static void destroy(struct eddy_object *object)
{
    free(((struct connection *)object)->site);
    free(object);
}

static const struct eddy_class connection_class = {.name = "connection", .destroy = destroy};

/* Leaves `to` as it is if the argument is absent or empty. */
static void copy_argument(struct eddy_call *call, const char *name, char *to, size_t size)
{
    const char *text = eddy_arg_text(call, name, "");
    if (text && *text && (size_t)snprintf(to, size, "%s", text) >= size)
        eddy_arg_fail(call, name, "is longer than %zu bytes", size - 1);
}

static struct eddy_value *xdb(struct eddy_call *call)
{
    struct connection *connection = eddy_alloc(1, sizeof *connection);
    struct eddy_remote *remote = &connection->remote;
    const char *token = getenv("EDDY_TOKEN");
    snprintf(remote->hello.token, sizeof remote->hello.token, "%s", token ? token : "");
    copy_argument(call, "host", remote->host, sizeof remote->host);
    remote->port = (int)eddy_arg_int(call, "port", 0, 1, UINT16_MAX);
    copy_argument(call, "userId", remote->hello.user, sizeof remote->hello.user);
    copy_argument(call, "password", remote->hello.token, sizeof remote->hello.token);
    copy_argument(call, "caFile", remote->authority, sizeof remote->authority);
    if (!remote->host[0] || strchr(remote->host, '/'))
        eddy_arg_fail(call, "host", "must be a host's name or address");
    connection->object.class = &connection_class;
    connection->site = eddy_format("%s:%d", remote->host, remote->port);
    EDDY_HELD struct eddy_value *value = eddy_object_new(&connection->object);
    return call->failed ? NULL : eddy_ref(value);
}

const struct eddy_builtin eddy_remote_builtins[] = {
    {"xdb", "host, port, [userId], [password], [caFile]",
     "Names another agent, for the server of subscribeTable. The password is a token of that agent.", xdb, NULL},
    {0},
};

static const struct connection *arg_connection(struct eddy_call *call)
{
    struct eddy_value *server = eddy_arg(call, "server");
    const struct eddy_object *object = server ? eddy_object_of(server, &connection_class) : NULL;
    if (server && !object &&
        (server->form != EDDY_SCALAR || server->type != EDDY_STRING || eddy_value_text(server, 0).length))
        eddy_arg_fail(call, "server", "must be empty for a table of this namespace, or xdb(host, port)");
    return (const struct connection *)object;
}

const char *eddy_arg_site(struct eddy_call *call)
{
    const struct connection *connection = arg_connection(call);
    return connection ? connection->site : "local";
}

static char *mirror_name(const char *topic, const char *owner)
{
    const char *table = strchr(topic, '/') + 1;
    uint64_t hash = XXH3_64bits_withSeed(topic, strlen(topic), XXH3_64bits(owner, strlen(owner)));
    return eddy_format("%.*s_mirror_%012" PRIx64, (int)MIN(strcspn(table, "/"), LONGEST_STEM), table, hash >> 16);
}

/* A saved offset goes by its topic alone, so that another script can take it up. */
char *eddy_remote_feed_table_of(const char *topic)
{
    return mirror_name(topic, "");
}

static struct eddy_value *rehearse_table(struct eddy_pipeline *pipeline, const char *name,
                                         const struct eddy_remote_table *source)
{
    EDDY_HELD struct eddy_value *rows = eddy_table_new(&source->schema);
    struct eddy_value *table = eddy_stream_new(
        pipeline, rows, &(struct eddy_ring_settings){.kind = EDDY_RING_SHARED, .filter_column = source->filter_column});
    eddy_stream_of(table)->name = eddy_format("%s", name);
    return table;
}

/* With a log, so that a slow handler delays no link and a pipeline can go back to its snapshot. */
static int make_table(struct eddy_pipeline *pipeline, const char *name, const struct eddy_remote_table *source,
                      bool persists_offset, struct eddy_error *err)
{
    bool outlasts = persists_offset || pipeline->options.mode == EDDY_RECOVERABLE;
    struct eddy_ring *ring = eddy_mirror_table(pipeline->options.space, name, source,
                                               outlasts ? EDDY_RING_PERSISTENT : EDDY_RING_SHARED, err);
    if (!ring)
        return -err->code;
    struct eddy_ring_settings settings = eddy_ring_settings(ring);
    settings.filter_column = source->filter_column;
    int status = eddy_schema_match(eddy_ring_schema(ring), &source->schema, err) < 0
                     ? eddy_error_prefix(err, "the remote table has changed; drop its mirror, table '%s'", name)
                     : eddy_ring_configure(ring, &settings, err);
    eddy_ring_close(ring);
    return status;
}

static struct eddy_value *restore_table(struct eddy_pipeline *pipeline, const char *name)
{
    struct eddy_error missing;
    if (pipeline->options.mode != EDDY_REHEARSAL)
        eddy_ring_close(eddy_ring_restore(pipeline->options.space, name, &missing));
    return eddy_stream_attach(pipeline, name, &missing);
}

/* A mirror that is there already serves while its source is down. */
static struct eddy_value *open_table(struct eddy_pipeline *pipeline, struct eddy_remote_feed *feed, const char *name,
                                     bool persists_offset, struct eddy_error *err)
{
    struct eddy_remote_table source;
    struct eddy_value *table = NULL;
    if (eddy_remote_describe(&feed->remote, &source, err) < 0)
        table = restore_table(pipeline, name);
    else if (pipeline->options.mode == EDDY_REHEARSAL)
        table = rehearse_table(pipeline, name, &source);
    else if (make_table(pipeline, name, &source, persists_offset, err) == 0)
        table = eddy_stream_attach(pipeline, name, err);
    feed->head = source.head;
    eddy_schema_free(&source.schema);
    return table;
}

struct eddy_value *eddy_remote_feed_open(struct eddy_call *call, const char *table, const char *topic,
                                         struct eddy_remote_feed **feed)
{
    struct eddy_pipeline *pipeline = eddy_call_context(call);
    const struct connection *connection = arg_connection(call);
    if (!connection)
        return eddy_stream_find(pipeline, table, call->err);
    struct eddy_remote_feed *made = eddy_alloc(1, sizeof *made);
    struct eddy_hello *hello = &made->remote.hello;
    made->remote = connection->remote;
    copy_argument(call, "tableName", hello->table, sizeof hello->table);
    copy_argument(call, "userId", hello->user, sizeof hello->user);
    copy_argument(call, "password", hello->token, sizeof hello->token);
    if (eddy_arg_int(call, "raftGroup", -1, -1, INT32_MAX) >= 0)
        eddy_arg_fail(call, "raftGroup", "is for a replicated table, not for one of another server");
    made->reconnects = eddy_arg_bool(call, "reconnect", true);
    /* The source's offsets can be told only of a mirror that has every row. */
    bool persists_offset = eddy_arg_bool(call, "persistOffset", false);
    struct eddy_value *filter = eddy_arg(call, "filter");
    if (eddy_filter_can_travel(filter) && !persists_offset && !eddy_arg_bool(call, "handlerNeedMsgId", false))
        made->filter = eddy_ref(filter);
    char *name = persists_offset ? eddy_remote_feed_table_of(topic) : mirror_name(topic, pipeline->options.name);
    struct eddy_value *mirror = call->failed ? NULL : open_table(pipeline, made, name, persists_offset, call->err);
    free(name);
    if (mirror)
        *feed = made;
    else
        eddy_remote_feed_close(made, false);
    return mirror;
}

int eddy_remote_feed_start(struct eddy_subscription *subscription, struct eddy_error *err)
{
    struct eddy_remote_feed *feed = subscription->feed;
    if (!feed || !subscription->reader || subscription->has_halted)
        return 0;
    struct eddy_mirror_options options = {.from = subscription->offset == OFFSET_SAVED ? EDDY_FROM_OLDEST
                                                                                       : subscription->offset,
                                          .resumes = subscription->has_resumed,
                                          .connects_once = !feed->reconnects,
                                          .filter = feed->filter};
    feed->ring = eddy_ring_retain(subscription->ring);
    feed->bridge = eddy_mirror_start(feed->ring, &feed->remote, &options, err);
    if (!feed->bridge)
        return -err->code;
    /* A script that runs to its end sees the stored rows at its next statement, as with a local table. */
    bool waits = subscription->driver.pipeline->options.mode == EDDY_EMBEDDED;
    return waits ? eddy_bridge_await(feed->bridge, feed->head, catching_up_ns, err) : 0;
}

void eddy_remote_feed_close(struct eddy_remote_feed *feed, bool drops_table)
{
    if (!feed)
        return;
    eddy_bridge_close(feed->bridge);
    if (feed->ring && drops_table)
        eddy_mirror_drop(feed->ring);
    eddy_ring_close(feed->ring);
    eddy_unref(feed->filter);
    free(feed);
}

uint64_t eddy_remote_feed_offset(const struct eddy_remote_feed *feed, uint64_t local)
{
    return feed && feed->bridge && !feed->filter ? eddy_mirror_source_offset(feed->bridge, local) : local;
}

struct eddy_bridge *eddy_remote_feed_bridge(const struct eddy_remote_feed *feed)
{
    return feed ? feed->bridge : NULL;
}
