#include "agent/runtime/stream.h"

#include "agent/bridge/nats/replica.h"
#include "agent/runtime/drops.h"
#include "agent/runtime/subscription.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

/* For the rings that few rows pass through. */
enum { SMALL_RING_BYTES = 1 << 18, LEAST_ROWS = 1024 };

static const struct eddy_class stream_class;

struct eddy_stream_table *eddy_stream_of(const struct eddy_value *value)
{
    return (struct eddy_stream_table *)eddy_object_of(value, &stream_class);
}

/* Sinks that are open keep the schema that they began with. */
static void note_stamp(struct eddy_stream_table *table, const struct eddy_ring_settings *settings)
{
    struct eddy_error unused;
    for (size_t i = table->unstamped.count; settings->stamped && i + 1 < table->schema.count; i++) {
        eddy_schema_add(&table->unstamped, table->schema.fields[i].name, table->schema.fields[i].type, &unused);
        table->object.generation++;
    }
}

static struct eddy_stream_table *new_table(struct eddy_pipeline *pipeline, const struct eddy_schema *schema,
                                           const struct eddy_ring_settings *settings)
{
    struct eddy_stream_table *table = eddy_alloc(1, sizeof *table);
    struct eddy_error unused;
    eddy_schema_extend(&table->schema, schema, &unused);
    table->object.class = &stream_class;
    table->pipeline = pipeline;
    table->definition = (struct eddy_ring_definition){.schema = &table->schema, .settings = *settings};
    table->value = eddy_object_new(&table->object);
    note_stamp(table, settings);
    pthread_mutex_init(&table->lock, NULL);
    return table;
}

struct eddy_value *eddy_stream_new(struct eddy_pipeline *pipeline, struct eddy_value *rows,
                                   const struct eddy_ring_settings *settings)
{
    struct eddy_stream_table *table = new_table(pipeline, eddy_table_schema(rows), settings);
    table->first_rows = eddy_table_rows(rows) > 0 ? eddy_ref(rows) : NULL;
    return table->value;
}

struct eddy_value *eddy_stream_attach(struct eddy_pipeline *pipeline, const char *name, struct eddy_error *err)
{
    struct eddy_value *value = NULL;
    pthread_mutex_lock(&pipeline->lists);
    EDDY_EACH (struct eddy_value *, found, pipeline->found) {
        struct eddy_stream_table *table = eddy_stream_of(*found);
        if (strcmp(table->name, name) == 0 && !eddy_ring_is_dropped(table->ring))
            value = eddy_ref(*found);
    }
    pthread_mutex_unlock(&pipeline->lists);
    if (value)
        return value;
    struct eddy_namespace *space = pipeline->options.space;
    struct eddy_ring *ring =
        eddy_ring_attach(space, name, eddy_is_rehearsal(pipeline) ? EDDY_READ : EDDY_WRITE, 0, err);
    if (!ring && err->code == EACCES)
        ring = eddy_ring_attach(space, name, EDDY_READ, 0, err);
    if (!ring)
        return NULL;
    struct eddy_ring_settings settings = eddy_ring_settings(ring);
    struct eddy_stream_table *table = new_table(pipeline, eddy_ring_schema(ring), &settings);
    table->name = eddy_format("%s", name);
    table->ring = ring;
    table->is_found = true;
    pthread_mutex_lock(&pipeline->lists);
    eddy_buffer_append(&pipeline->found, &table->value, sizeof table->value);
    pthread_mutex_unlock(&pipeline->lists);
    return eddy_ref(table->value);
}

struct eddy_value *eddy_stream_find(struct eddy_pipeline *pipeline, const char *name, struct eddy_error *err)
{
    struct eddy_value *value = eddy_runtime_shared(pipeline->runtime, name);
    if (!value) /* the tables that are still to be made are among the near names */
        return eddy_streams_publish(pipeline, err) < 0 ? NULL : eddy_stream_attach(pipeline, name, err);
    if (eddy_stream_of(value))
        return value;
    eddy_fail(err, EINVAL, "'%s' is %s, not a stream table", name, eddy_describe(value).text);
    eddy_unref(value);
    return NULL;
}

static uint64_t small_capacity(const struct eddy_schema *schema)
{
    return MAX(SMALL_RING_BYTES / schema->row_size, MIN(LEAST_ROWS, 16 * SMALL_RING_BYTES / schema->row_size));
}

struct eddy_value *eddy_stream_rejects(struct eddy_pipeline *pipeline, const char *name,
                                       const struct eddy_schema *schema, struct eddy_error *err)
{
    /* Rejects of other columns, from another engine of this name, are kept beside these. */
    for (unsigned attempt = 1;; attempt++) {
        char numbered[EDDY_MAX_TABLE_NAME + 1];
        snprintf(numbered, sizeof numbered, "%.190s%.0u", name, attempt > 1 ? attempt : 0);
        struct eddy_value *value = eddy_runtime_shared(pipeline->runtime, numbered);
        if (value && eddy_stream_of(value) && eddy_schema_match(eddy_table_schema(value), schema, err) == 0)
            return value;
        if (value) {
            eddy_unref(value);
            continue;
        }
        struct eddy_stream_table *table =
            new_table(pipeline, schema, &(struct eddy_ring_settings){.kind = EDDY_RING_SHARED});
        EDDY_HELD struct eddy_value *made = table->value;
        table->definition.capacity = small_capacity(schema);
        return eddy_runtime_share(pipeline->runtime, numbered, made, err) < 0 ? NULL : eddy_ref(made);
    }
}

struct hidden_prefix {
    char text[32];
};

static struct hidden_prefix hidden_prefix(const struct eddy_pipeline *pipeline)
{
    struct hidden_prefix prefix;
    const char *name = pipeline->options.name;
    snprintf(prefix.text, sizeof prefix.text, "unshared_%08" PRIx32 "_", (uint32_t)XXH3_64bits(name, strlen(name)));
    return prefix;
}

void eddy_streams_sweep(struct eddy_pipeline *pipeline)
{
    struct hidden_prefix prefix = hidden_prefix(pipeline);
    struct eddy_names tables = {0};
    struct eddy_error ignored;
    eddy_ring_list(pipeline->options.space, &tables, &ignored);
    for (size_t i = 0; i < tables.count; i++)
        if (strncmp(tables.names[i], prefix.text, strlen(prefix.text)) == 0)
            eddy_ring_drop(pipeline->options.space, tables.names[i], 0, &ignored);
    eddy_names_free(&tables);
}

static struct eddy_ring *create_hidden(struct eddy_stream_table *table, struct eddy_error *err)
{
    struct eddy_ring_definition definition = table->definition;
    definition.capacity = definition.capacity ? definition.capacity : small_capacity(&table->schema);
    char name[64];
    snprintf(name, sizeof name, "%s%u", hidden_prefix(table->pipeline).text, ++table->pipeline->hidden_tables);
    table->hidden = eddy_ring_create(table->pipeline->options.space, name, &definition, NULL, err);
    return table->hidden ? eddy_ring_retain(table->hidden) : NULL;
}

static struct eddy_ring *create_named(struct eddy_stream_table *table, struct eddy_error *err)
{
    struct eddy_namespace *space = table->pipeline->options.space;
    struct eddy_ring_definition definition = table->definition;
    struct eddy_ring *ring = eddy_ring_create(space, table->name, &definition, &table->is_new, err);
    if (!ring && err->code == ENOSPC && definition.settings.kind != EDDY_RING_ONLY && !definition.settings.keys[0]) {
        definition.capacity = definition.settings.cache_rows = 0; /* the log has whatever a smaller ring has not */
        ring = eddy_ring_create(space, table->name, &definition, &table->is_new, err);
    }
    if (!ring)
        return NULL;
    struct eddy_ring_settings settings = eddy_ring_settings(ring);
    if (!definition.settings.filter_column)
        definition.settings.filter_column = settings.filter_column;
    if (eddy_ring_configure(ring, &definition.settings, err) == 0)
        return ring;
    eddy_ring_close(ring);
    return NULL;
}

static struct eddy_ring *make_ring(struct eddy_stream_table *table, struct eddy_error *err)
{
    if (eddy_is_rehearsal(table->pipeline)) {
        eddy_fail(err, ENOENT, "a rehearsal makes no table");
        return NULL;
    }
    return table->name ? create_named(table, err) : create_hidden(table, err);
}

struct eddy_ring *eddy_stream_ring(struct eddy_stream_table *table, struct eddy_error *err)
{
    struct eddy_ring *ring = table->ring;
    if (ring)
        return ring;
    EDDY_HELD struct eddy_value *rows = NULL;
    pthread_mutex_lock(&table->lock);
    ring = table->ring;
    ring = ring ? ring : make_ring(table, err);
    table->ring = ring;
    if (ring) {
        rows = table->first_rows;
        table->first_rows = NULL;
    }
    pthread_mutex_unlock(&table->lock);
    return rows && eddy_table_append(table->value, rows, err) < 0 ? NULL : ring;
}

struct eddy_ring_settings eddy_stream_settings(struct eddy_stream_table *table)
{
    pthread_mutex_lock(&table->lock);
    bool is_live = table->ring && !eddy_is_rehearsal(table->pipeline);
    struct eddy_ring_settings settings = is_live ? eddy_ring_settings(table->ring) : table->definition.settings;
    pthread_mutex_unlock(&table->lock);
    return settings;
}

int eddy_stream_configure(struct eddy_stream_table *table, const struct eddy_ring_settings *settings, uint64_t capacity,
                          struct eddy_error *err)
{
    pthread_mutex_lock(&table->lock);
    int status =
        table->ring && !eddy_is_rehearsal(table->pipeline) ? eddy_ring_configure(table->ring, settings, err) : 0;
    if (status == 0) {
        table->definition.settings = *settings;
        table->definition.capacity = capacity ? capacity : table->definition.capacity;
        note_stamp(table, settings);
    }
    pthread_mutex_unlock(&table->lock);
    return status;
}

static int check_existing(struct eddy_stream_table *table, const char *name, struct eddy_error *err)
{
    struct eddy_pipeline *pipeline = table->pipeline;
    /* In a rehearsal, the table that is there is read, unless the script would have dropped it. */
    if (eddy_is_rehearsal(pipeline) && eddy_drops_include(pipeline, name))
        return 0;
    struct eddy_ring *ring = eddy_ring_attach(pipeline->options.space, name, EDDY_READ, 0, err);
    if (!ring)
        return err->code == ENOENT ? 0 : -err->code;
    int status = eddy_schema_match(eddy_ring_schema(ring), &table->schema, err);
    if (status == 0 && eddy_is_rehearsal(pipeline))
        table->ring = eddy_ring_retain(ring);
    eddy_ring_close(ring);
    if (status == 0)
        return 0;
    unsigned flags;
    if (eddy_drops_owed(pipeline, name, &flags)) /* the table is that of the script before a revision */
        return eddy_ring_drop(pipeline->options.space, name, flags, err);
    eddy_error_prefix(err, "table '%s' exists with other columns", name);
    return eddy_error_help(
        err, "a table outlives its agent. dropStreamTable(\"%s\") removes it, in this script or with 'eddy exec'.",
        name);
}

static void drop_hidden(struct eddy_stream_table *table)
{
    struct eddy_error ignored;
    if (table->hidden && !eddy_ring_is_dropped(table->hidden))
        eddy_ring_drop(table->pipeline->options.space, eddy_ring_name(table->hidden), 0, &ignored);
}

/* Gives it a name in the namespace, as sharing does. */
static int give_name(struct eddy_stream_table *table, const char *name, struct eddy_error *err)
{
    if (table->name)
        return strcmp(table->name, name) == 0 && !table->is_gone
                   ? 0
                   : eddy_fail(err, EINVAL, "this stream table %s '%s'; a stream table has one name",
                               table->is_gone ? "was" : "is already shared as", table->name);
    EDDY_TRY(check_existing(table, name, err));
    eddy_drops_note_made(table->pipeline, name);
    struct eddy_value *rows = table->hidden ? eddy_table_read(table->value, err) : NULL;
    if (table->hidden && !rows)
        return -err->code;
    pthread_mutex_lock(&table->lock);
    table->name = eddy_format("%s", name);
    if (rows) {
        table->first_rows = rows;
        eddy_ring_close(atomic_exchange(&table->ring, NULL));
        drop_hidden(table);
    }
    bool has_rows = table->first_rows && !eddy_is_rehearsal(table->pipeline);
    pthread_mutex_lock(&table->pipeline->lists);
    eddy_buffer_append(&table->pipeline->streams, &table->value, sizeof table->value);
    pthread_mutex_unlock(&table->pipeline->lists);
    pthread_mutex_unlock(&table->lock);
    eddy_ref(table->value);
    return has_rows && !eddy_stream_ring(table, err) ? -err->code : 0;
}

static void forget(struct eddy_pipeline *pipeline, struct eddy_stream_table *table)
{
    table->is_gone = true;
    eddy_stream_close_spare(table);
    pthread_mutex_lock(&pipeline->lists);
    bool was_listed =
        eddy_list_remove(&pipeline->streams, table->value) || eddy_list_remove(&pipeline->found, table->value);
    pthread_mutex_unlock(&pipeline->lists);
    if (was_listed)
        eddy_unref(table->value);
}

static int drop_ring(struct eddy_pipeline *pipeline, struct eddy_stream_table *table, const char *name, unsigned flags,
                     struct eddy_error *err)
{
    EDDY_TRY(eddy_pipeline_arrange(pipeline, err)); /* closes the readers of what was unsubscribed */
    struct eddy_ring *ring = table ? eddy_stream_ring(table, err) : NULL;
    if (table && !ring)
        return -err->code;
    if (ring && flags & EDDY_DROP_KEEP_LOG && eddy_ring_settings(ring).kind == EDDY_RING_PERSISTENT)
        EDDY_TRY(eddy_ring_sync(ring, eddy_ring_head(ring), true, 30 * EDDY_NS_PER_SECOND, err));
    return eddy_ring_drop(pipeline->options.space, name, flags, err);
}

/* Then it is not a later table than the one that an earlier run dropped. A persistent one may come from its log. */
static bool began_in_this_run(struct eddy_stream_table *table)
{
    return table->is_new && !eddy_is_rehearsal(table->pipeline) &&
           eddy_stream_settings(table).kind != EDDY_RING_PERSISTENT;
}

int eddy_stream_drop(struct eddy_pipeline *pipeline, struct eddy_stream_table *table, const char *name, unsigned flags,
                     struct eddy_error *err)
{
    EDDY_TRY(eddy_subscriptions_refuse_drop(pipeline, name, err));
    if (eddy_drops_take(pipeline, name, flags) || (table && began_in_this_run(table)))
        EDDY_TRY(drop_ring(pipeline, table, name, flags, err));
    if (table)
        forget(pipeline, table);
    return 0;
}

static int rest_streams(struct eddy_pipeline *pipeline, bool makes_rings, struct eddy_error *err)
{
    struct eddy_buffer tables = {0};
    pthread_mutex_lock(&pipeline->lists);
    eddy_buffer_append(&tables, pipeline->streams.data, pipeline->streams.length);
    eddy_buffer_append(&tables, pipeline->found.data, pipeline->found.length);
    EDDY_EACH (struct eddy_value *, value, tables)
        eddy_ref(*value);
    pthread_mutex_unlock(&pipeline->lists);
    int status = 0;
    EDDY_EACH (struct eddy_value *, value, tables) {
        struct eddy_stream_table *table = eddy_stream_of(*value);
        if (status == 0 && makes_rings && !eddy_stream_ring(table, err))
            status = -err->code;
        eddy_stream_close_spare(table);
        eddy_unref(*value);
    }
    eddy_buffer_free(&tables);
    return status;
}

int eddy_streams_publish(struct eddy_pipeline *pipeline, struct eddy_error *err)
{
    return rest_streams(pipeline, !eddy_is_rehearsal(pipeline), err);
}

void eddy_streams_rest(struct eddy_pipeline *pipeline)
{
    rest_streams(pipeline, false, NULL);
}

int eddy_pipeline_make_tables(struct eddy_pipeline *rehearsal, struct eddy_error *err)
{
    EDDY_EACH (struct eddy_value *, value, rehearsal->streams) {
        struct eddy_stream_table *table = eddy_stream_of(*value);
        if (!table->ring && table->definition.settings.replication == EDDY_REPLICA)
            EDDY_TRY(eddy_replica_declare(table->name, &table->schema, &table->definition.settings, err));
        struct eddy_ring *ring = create_named(table, err);
        if (!ring)
            return -err->code;
        eddy_ring_close(ring);
    }
    return 0;
}

static const struct eddy_schema *schema_of(struct eddy_object *object)
{
    return &((struct eddy_stream_table *)object)->schema;
}

static struct eddy_sink *open_sink(struct eddy_object *object, struct eddy_error *err)
{
    return eddy_stream_open_sink((struct eddy_stream_table *)object, err);
}

static int on_share(struct eddy_object *object, const char *name, struct eddy_error *err)
{
    return give_name((struct eddy_stream_table *)object, name, err);
}

static int on_unshare(struct eddy_object *object, struct eddy_error *err)
{
    struct eddy_stream_table *table = (struct eddy_stream_table *)object;
    if (table->is_gone)
        return 0;
    return eddy_stream_drop(table->pipeline, table, table->name, EDDY_DROP_UNSUBSCRIBED | EDDY_DROP_KEEP_LOG, err);
}

static void destroy(struct eddy_object *object)
{
    struct eddy_stream_table *table = (struct eddy_stream_table *)object;
    eddy_stream_close_spare(table);
    drop_hidden(table);
    eddy_ring_close(table->ring);
    eddy_ring_close(table->hidden);
    eddy_unref(table->first_rows);
    eddy_schema_free(&table->schema);
    eddy_schema_free(&table->unstamped);
    eddy_buffer_free(&table->long_batches);
    free(table->name);
    free(table);
}

static const struct eddy_class stream_class = {
    .name = "stream table",
    .schema = schema_of,
    .open_sink = open_sink,
    .scan = eddy_stream_scan,
    .count = eddy_stream_count,
    .share = on_share,
    .unshare = on_unshare,
    .destroy = destroy,
};
