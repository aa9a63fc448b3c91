/* The built-ins that make, change and drop stream tables. */
#include "agent/bridge/nats/replica.h"
#include "agent/runtime/report.h"
#include "agent/runtime/strand.h"
#include "agent/runtime/stream.h"
#include "base/calendar.h"
#include "ringbuf/status.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { LEAST_CACHE_ROWS = 1000 };

static uint32_t number_of(const struct eddy_schema *schema, const struct eddy_field *column)
{
    return column - schema->fields + 1;
}

static struct eddy_value *done(int status)
{
    return status < 0 ? NULL : eddy_void_new();
}

/* Where table() starts with NULLs, a stream table starts with zeros. */
static struct eddy_value *zeros_like(struct eddy_value *rows, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *zeros = eddy_table_new(eddy_table_schema(rows));
    struct eddy_sink *sink = eddy_table_sink(zeros, err);
    if (!sink)
        return NULL;
    struct eddy_rows same = {eddy_alloc(1, sink->schema->row_size), 0, eddy_table_rows(rows)};
    int status = eddy_sink_finish(sink, eddy_sink_write(sink, &same, err), err);
    eddy_sink_close(sink);
    free(same.first);
    return status < 0 ? NULL : eddy_ref(zeros);
}

static void read_keys(struct eddy_call *call, const char *name, const struct eddy_schema *schema, uint32_t *numbers,
                      size_t most)
{
    const struct eddy_field *columns[EDDY_MAX_KEYS];
    size_t count = eddy_arg(call, name) ? eddy_arg_columns(call, name, schema, columns, most) : 0;
    for (size_t i = 0; i < count && !call->failed; i++) {
        numbers[i] = number_of(schema, columns[i]);
        if (eddy_type_is_array(columns[i]->type))
            eddy_arg_fail(call, name, "cannot be the array column '%s'", columns[i]->name);
    }
}

static void check_latest(struct eddy_call *call, const struct eddy_schema *schema, const uint32_t *latest)
{
    eddy_type first = schema->fields[latest[0] - 1].type, second = latest[1] ? schema->fields[latest[1] - 1].type : 0;
    if (latest[1] ? first != EDDY_DATE || (second != EDDY_SECOND && second != EDDY_TIME && second != EDDY_NANOTIME)
                  : !eddy_type_is_temporal(first) && eddy_type_family(first) != EDDY_FAMILY_INTEGER)
        eddy_arg_fail(call, "timeColumn",
                      "must be an integer or temporal column, or a DATE column and a SECOND, TIME or NANOTIME one");
}

/* The built-in's data is the names of the parameters that come before the table's own. */
static struct eddy_value *make_table(struct eddy_call *call)
{
    const char *const *leading = call->function->builtin->data;
    size_t first = leading[0] ? 1 + (leading[1] != NULL) : 0;
    EDDY_HELD struct eddy_value *given = eddy_arg_new_table(call, first);
    if (!given)
        return NULL;
    const struct eddy_schema *schema = eddy_table_schema(given);
    struct eddy_ring_settings settings = {.kind = EDDY_RING_SHARED};
    for (size_t i = 0; i < first; i++) {
        read_keys(call, leading[i], schema, i ? settings.latest : settings.keys, i ? 2 : EDDY_MAX_KEYS);
        if (!(i ? settings.latest : settings.keys)[0])
            eddy_arg_fail(call, leading[i], "must name a column");
    }
    if (first == 2 && !call->failed)
        check_latest(call, schema, settings.latest);
    if (call->failed)
        return NULL;
    bool is_sized = call->args[first] && call->args[first]->form == EDDY_PAIR && eddy_table_rows(given) > 0;
    EDDY_HELD struct eddy_value *rows = is_sized ? zeros_like(given, call->err) : eddy_ref(given);
    return rows ? eddy_stream_new(eddy_call_context(call), rows, &settings) : NULL;
}

/* A stream table, or the name of a shared one. The call's arguments or the runtime keep it alive. */
static struct eddy_stream_table *arg_stream(struct eddy_call *call, const char *name)
{
    struct eddy_value *given = eddy_arg(call, name);
    if (given && eddy_stream_of(given))
        return eddy_stream_of(given);
    if (!given || given->form != EDDY_SCALAR || given->type != EDDY_STRING) {
        eddy_arg_fail(call, name, "must be a stream table, not %s", given ? eddy_describe(given).text : "NULL");
        return NULL;
    }
    EDDY_HELD struct eddy_value *found =
        call->failed ? NULL : eddy_stream_find(eddy_call_context(call), eddy_arg_text(call, name, ""), call->err);
    call->failed = !found;
    return found ? eddy_stream_of(found) : NULL;
}

static int64_t arg_span(struct eddy_call *call, const char *name, const struct eddy_field *column)
{
    struct eddy_value *given = eddy_arg(call, name);
    int64_t count = 0;
    if (given->form != EDDY_SCALAR || given->type != EDDY_DURATION)
        return eddy_arg_int(call, name, 0, 1, INT64_MAX);
    if (!eddy_duration_in(eddy_value_cell(given, 0).i, column->type, &count) || count <= 0)
        eddy_arg_fail(call, name, "must be a positive whole number of the unit of column '%s'", column->name);
    return count;
}

static void read_cache(struct eddy_call *call, const struct eddy_schema *schema, struct eddy_ring_settings *settings)
{
    int64_t rows = eddy_arg_int(call, "cacheSize", 0, 0, EDDY_MAX_CAPACITY / 2);
    settings->cache_rows = rows ? MAX(rows, LEAST_CACHE_ROWS) : 0;
    settings->purge_column = 0;
    int given = !!eddy_arg(call, "cachePurgeTimeColumn") + !!eddy_arg(call, "cachePurgeInterval") +
                !!eddy_arg(call, "cacheRetentionTime");
    if (given > 0 && given < 3)
        eddy_arg_fail(call, NULL, "give cachePurgeTimeColumn, cachePurgeInterval and cacheRetentionTime, or none");
    if (given > 0 && rows)
        eddy_arg_fail(call, "cacheSize", "cannot be given with cachePurgeTimeColumn");
    const struct eddy_field *column;
    if (given == 0 || call->failed || eddy_arg_columns(call, "cachePurgeTimeColumn", schema, &column, 1) == 0)
        return;
    if (!eddy_type_is_temporal(column->type))
        eddy_arg_fail(call, "cachePurgeTimeColumn", "must be temporal, and '%s' is not", column->name);
    settings->purge_column = number_of(schema, column);
    settings->purge_interval = arg_span(call, "cachePurgeInterval", column);
    settings->purge_retention = arg_span(call, "cacheRetentionTime", column);
    if (settings->purge_retention >= settings->purge_interval)
        eddy_arg_fail(call, "cacheRetentionTime", "must be less than cachePurgeInterval");
}

static void read_persistence(struct eddy_call *call, struct eddy_ring_settings *settings)
{
    settings->synchronous = !eddy_arg_bool(call, "asynWrite", true);
    settings->uncompressed = !eddy_arg_bool(call, "compress", true);
    settings->flush_batches = eddy_arg_int(call, "flushMode", 0, 0, 1);
    settings->retention_minutes = eddy_arg_int(call, "retentionMinutes", 0, 1, INT32_MAX);
    settings->pre_cache = eddy_arg_int(call, "preCache", 0, 0, INT64_MAX);
}

/* A ring that has a log is never so small that publishers wait for it. */
static uint64_t capacity_for(const struct eddy_ring_settings *settings)
{
    return settings->kind == EDDY_RING_ONLY ? settings->cache_rows : 0;
}

/* The four enableTable... calls. The built-in's data is the least kind that it gives. */
static struct eddy_value *enable(struct eddy_call *call)
{
    struct eddy_pipeline *pipeline = eddy_call_context(call);
    enum eddy_ring_kind kind = *(const enum eddy_ring_kind *)call->function->builtin->data;
    struct eddy_stream_table *table = arg_stream(call, "table");
    const char *name = eddy_arg_text(call, "tableName", NULL);
    if (call->failed)
        return NULL;
    struct eddy_ring_settings settings = eddy_stream_settings(table);
    read_cache(call, &table->schema, &settings);
    if (kind == EDDY_RING_PERSISTENT)
        read_persistence(call, &settings);
    if (settings.kind != EDDY_RING_PERSISTENT) /* only a cacheSize bounds the rows kept, so that a ring will do */
        settings.kind = kind == EDDY_RING_ONLY && !settings.cache_rows ? EDDY_RING_SHARED : kind;
    if (!name && !table->name && kind == EDDY_RING_PERSISTENT)
        eddy_arg_fail(call, "table", "must be shared first; enableTableShareAndPersistence does both");
    if (name && (table->first_rows || (table->hidden && eddy_ring_head(table->hidden) > 0)))
        eddy_arg_fail(call, "table", "must be empty");
    if (call->failed || eddy_stream_configure(table, &settings, capacity_for(&settings), call->err) < 0 ||
        (name && eddy_runtime_share(pipeline->runtime, name, table->value, call->err) < 0))
        return NULL;
    /* Its kind is settled now, and a log with other columns is refused by this call. */
    bool is_due = table->name && pipeline->options.mode != EDDY_REHEARSAL;
    return is_due && !eddy_stream_ring(table, call->err) ? NULL : eddy_void_new();
}

/* A host that has the table already can start while the servers are down. */
static int64_t declare_replica(struct eddy_pipeline *pipeline, const char *name, const struct eddy_schema *schema,
                               const struct eddy_ring_settings *settings, struct eddy_error *err)
{
    struct eddy_ring *ring = eddy_ring_attach(pipeline->options.space, name, EDDY_READ, 0, err);
    bool is_known = (ring && eddy_ring_settings(ring).replication) || pipeline->options.mode == EDDY_REHEARSAL;
    eddy_ring_close(ring);
    const char *servers = getenv("EDDY_NATS");
    return is_known && servers && *servers ? 0 : eddy_replica_declare(name, schema, settings, err);
}

static struct eddy_value *make_replicated(struct eddy_call *call)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    struct eddy_pipeline *pipeline = eddy_call_context(call);
    struct eddy_value *given = eddy_arg_table(call, "table");
    const char *name = eddy_arg_text(call, "tableName", "");
    EDDY_HELD struct eddy_value *rows = call->failed || !given ? NULL : eddy_table_read(given, call->err);
    if (!rows)
        return given || call->failed ? NULL : done(eddy_arg_fail(call, "table", "must be a table"));
    const struct eddy_schema *schema = eddy_table_schema(rows);
    struct eddy_ring_settings settings = {.kind = EDDY_RING_PERSISTENT, .replication = EDDY_REPLICA};
    read_cache(call, schema, &settings);
    read_persistence(call, &settings);
    read_keys(call, "keyColumn", schema, settings.keys, EDDY_MAX_KEYS);
    settings.cache_rows = settings.keys[0] ? 0 : settings.cache_rows;
    if (eddy_table_rows(rows) > 0)
        eddy_arg_fail(call, "table", "must be empty");
    if (name[0] == '\0' || name[strspn(name, letters)] != '\0' || strlen(name) > EDDY_MAX_TABLE_NAME / 2)
        eddy_arg_fail(call, "tableName", "must be up to %d letters, digits and underscores", EDDY_MAX_TABLE_NAME / 2);
    int64_t messages = call->failed ? -EINVAL : declare_replica(pipeline, name, schema, &settings, call->err);
    if (messages < 0)
        return NULL;
    EDDY_HELD struct eddy_value *table = eddy_stream_new(pipeline, rows, &settings);
    if (eddy_runtime_share(pipeline->runtime, name, table, call->err) < 0)
        return NULL;
    if (pipeline->options.mode == EDDY_REHEARSAL)
        return eddy_ref(table);
    struct eddy_ring *ring = eddy_stream_ring(eddy_stream_of(table), call->err);
    if (ring)
        eddy_replica_await(ring, messages);
    return ring ? eddy_ref(table) : NULL;
}

static struct eddy_value *set_timestamp(struct eddy_call *call)
{
    struct eddy_stream_table *table = arg_stream(call, "streamTable");
    const struct eddy_field *column;
    if (!table || eddy_arg_columns(call, "columnName", &table->schema, &column, 1) == 0)
        return NULL;
    if (number_of(&table->schema, column) != table->schema.count || table->schema.count == 1)
        eddy_arg_fail(call, "columnName", "must be the last of several columns, and '%s' is not", column->name);
    if (!eddy_type_is_temporal(column->type))
        eddy_arg_fail(call, "columnName", "must be temporal, and '%s' is not", column->name);
    if (table->is_written_here)
        eddy_arg_fail(call, "streamTable", "is the output of an engine or a subscription");
    if (call->failed ||
        (table->first_rows && table->pipeline->options.mode != EDDY_REHEARSAL && !eddy_stream_ring(table, call->err)))
        return NULL;
    struct eddy_ring_settings settings = eddy_stream_settings(table);
    settings.stamped = true;
    return done(eddy_stream_configure(table, &settings, 0, call->err));
}

static struct eddy_value *set_filter_column(struct eddy_call *call)
{
    struct eddy_stream_table *table = arg_stream(call, "streamTable");
    const struct eddy_field *column;
    if (!table || eddy_arg_columns(call, "columnName", &table->schema, &column, 1) == 0)
        return NULL;
    if (column->type == EDDY_BOOL || eddy_type_is_array(column->type))
        return done(eddy_arg_fail(call, "columnName", "cannot be the %s column '%s'", eddy_type_name(column->type).text,
                                  column->name));
    struct eddy_ring_settings settings = eddy_stream_settings(table);
    settings.filter_column = number_of(&table->schema, column);
    return done(eddy_stream_configure(table, &settings, 0, call->err));
}

static struct eddy_value *get_filter_column(struct eddy_call *call)
{
    struct eddy_stream_table *table = arg_stream(call, "streamTable");
    uint32_t number = table ? eddy_stream_settings(table).filter_column : 0;
    return table ? eddy_string_new(number ? table->schema.fields[number - 1].name : "") : NULL;
}

static struct eddy_value *drop_table(struct eddy_call *call)
{
    struct eddy_pipeline *pipeline = eddy_call_context(call);
    const char *name = eddy_arg_text(call, "tableName", "");
    unsigned flags = EDDY_DROP_UNSUBSCRIBED | (eddy_arg_bool(call, "force", false) ? EDDY_DROP_UNLOADED : 0);
    if (call->failed)
        return NULL;
    EDDY_HELD struct eddy_value *value = eddy_stream_find(pipeline, name, call->err);
    if ((!value && call->err->code != ENOENT) ||
        eddy_stream_drop(pipeline, value ? eddy_stream_of(value) : NULL, name, flags, call->err) < 0)
        return NULL;
    return done(value && !eddy_stream_of(value)->is_found ? eddy_runtime_unshare(pipeline->runtime, name, call->err)
                                                          : 0);
}

static struct eddy_value *find_table(struct eddy_call *call)
{
    const char *name = eddy_arg_text(call, "tableName", "");
    return call->failed ? NULL : eddy_stream_find(eddy_call_context(call), name, call->err);
}

static struct eddy_value *exists_table(struct eddy_call *call)
{
    EDDY_HELD struct eddy_value *value = find_table(call);
    return call->failed ? NULL : eddy_int_new(EDDY_BOOL, value != NULL);
}

static struct eddy_value *create_ipc_table(struct eddy_call *call)
{
    struct eddy_pipeline *pipeline = eddy_call_context(call);
    int64_t size = eddy_arg_int(call, "size", 0, 1, EDDY_MAX_CAPACITY / 2);
    const char *name = eddy_arg_text(call, "tableName", "");
    EDDY_HELD struct eddy_value *empty = eddy_vector_repeat(EDDY_INT, (eddy_cell){.i = 0}, 2);
    empty->form = EDDY_PAIR;
    struct eddy_call shape = *call;
    shape.args = (struct eddy_value *[]){empty, call->args[2], call->args[3]};
    shape.nodes = NULL;
    shape.count = 3;
    EDDY_HELD struct eddy_value *rows = eddy_arg_new_table(&shape, 0);
    if (!rows)
        return NULL;
    struct eddy_ring_settings settings = {.kind = EDDY_RING_ONLY, .cache_rows = MAX(size, LEAST_CACHE_ROWS)};
    EDDY_HELD struct eddy_value *value = eddy_stream_new(pipeline, rows, &settings);
    struct eddy_stream_table *table = eddy_stream_of(value);
    table->definition.capacity = capacity_for(&settings);
    if (eddy_runtime_share(pipeline->runtime, name, value, call->err) < 0 ||
        (pipeline->options.mode != EDDY_REHEARSAL && !eddy_stream_ring(table, call->err)))
        return NULL;
    return eddy_ref(value);
}

static struct eddy_value *persistence_meta(struct eddy_call *call)
{
    struct eddy_stream_table *table = arg_stream(call, "table");
    if (!table || eddy_eval_settle(call->eval, call->err) < 0)
        return NULL;
    struct eddy_ring_status status = {.settings = eddy_stream_settings(table)};
    if (status.settings.kind != EDDY_RING_PERSISTENT)
        return done(eddy_arg_fail(call, "table", "is not persistent"));
    struct eddy_ring *ring = table->ring;
    struct eddy_error lagging;
    if (ring && table->pipeline->options.mode != EDDY_REHEARSAL)
        eddy_ring_sync(ring, eddy_ring_head(ring), false, 5 * EDDY_NS_PER_SECOND, &lagging);
    if (ring && eddy_ring_status(ring, &status, call->err) < 0)
        return NULL;
    struct eddy_value *meta = eddy_dictionary_new(EDDY_STRING, EDDY_ANY);
    eddy_report_put(meta, "totalSize", eddy_int_new(EDDY_LONG, (int64_t)status.head));
    eddy_report_put(meta, "sizeInMemory", eddy_int_new(EDDY_LONG, (int64_t)(status.head - status.horizon)));
    eddy_report_put(meta, "memoryOffset", eddy_int_new(EDDY_LONG, (int64_t)status.horizon));
    eddy_report_put(meta, "sizeOnDisk",
                    eddy_int_new(EDDY_LONG, (int64_t)(MAX(status.written, status.oldest) - status.oldest)));
    eddy_report_put(meta, "diskOffset", eddy_int_new(EDDY_LONG, (int64_t)status.oldest));
    eddy_report_put(meta, "asynWrite", eddy_int_new(EDDY_BOOL, !status.settings.synchronous));
    eddy_report_put(meta, "compress", eddy_int_new(EDDY_BOOL, !status.settings.uncompressed));
    int64_t minutes = status.settings.retention_minutes;
    eddy_report_put(meta, "retentionMinutes", eddy_int_new(EDDY_LONG, minutes ? minutes : EDDY_NULL_INT));
    eddy_report_put(meta, "persistenceDir", eddy_string_new(ring ? eddy_ring_log_path(ring) : ""));
    eddy_ring_status_free(&status);
    return meta;
}

#define PURGE "[cachePurgeTimeColumn], [cachePurgeInterval], [cacheRetentionTime]"
#define PERSISTENCE "[asynWrite=true], [compress=true], [cacheSize], [retentionMinutes], [flushMode=0]"

static const enum eddy_ring_kind ring_only = EDDY_RING_ONLY, persistent = EDDY_RING_PERSISTENT;
static const char *const unkeyed[] = {NULL}, *const keyed[] = {"keyColumn", NULL},
                         *const latest_keyed[] = {"keyColumns", "timeColumn"};

const struct eddy_builtin eddy_stream_builtins[] = {
    {"streamTable", "args...", "A table that is only appended to, from the arguments that table() takes.", make_table,
     unkeyed},
    {"keyedStreamTable", "keyColumn, args...", "A stream table that discards a row whose key it has.", make_table,
     keyed},
    {"latestKeyedStreamTable", "keyColumns, timeColumn, args...",
     "A stream table that discards a row unless it is its key's latest.", make_table, latest_keyed},
    {"haStreamTable", "raftGroup, table, tableName, cacheSize|cacheLimit, [keyColumn], [retentionMinutes], [preCache]",
     "Shares a stream table that is replicated through the servers of $EDDY_NATS.", make_replicated, NULL},
    {"enableTableShareAndPersistence", "table, tableName, " PERSISTENCE ", [preCache], " PURGE,
     "Shares a stream table and gives it a durable log.", enable, &persistent},
    {"enableTablePersistence", "table, " PERSISTENCE ", " PURGE ", [preCache]",
     "Gives a shared stream table a durable log.", enable, &persistent},
    {"enableTableShareAndCachePurge", "table, tableName, [cacheSize], " PURGE,
     "Shares a stream table that keeps only its newest rows, in memory.", enable, &ring_only},
    {"enableTableCachePurge", "table, [cacheSize], " PURGE,
     "Makes a stream table keep only its newest rows, in memory.", enable, &ring_only},
    {"createIPCInMemoryTable", "size, tableName, columnNames, columnTypes",
     "A shared stream table that keeps its newest rows, in memory.", create_ipc_table, NULL},
    {"loadIPCInMemoryTable", "tableName", "The stream table of that name, whichever process made it.", find_table,
     NULL},
    {"dropIPCInMemoryTable", "tableName", "The same as dropStreamTable.", drop_table, NULL},
    {"dropStreamTable", "tableName, [force=false]", "Removes a stream table and its log.", drop_table, NULL},
    {"existsStreamTable", "tableName", "Whether there is a shared stream table of that name.", exists_table, NULL},
    {"setStreamTableTimestamp", "streamTable, columnName", "Makes the last column the time of each append.",
     set_timestamp, NULL},
    {"setStreamTableFilterColumn", "streamTable, columnName", "Names the column that subscriptions filter by.",
     set_filter_column, NULL},
    {"getStreamTableFilterColumn", "streamTable", "The name of that column.", get_filter_column, NULL},
    {"getPersistenceMeta", "table", "A dictionary of a persistent table's sizes, offsets and settings.",
     persistence_meta, NULL},
    {0},
};
