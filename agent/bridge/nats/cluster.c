#include "agent/bridge/nats/cluster.h"

#include "agent/bridge/nats/replica.h"
#include "agent/bridge/wire/wire.h"
#include "base/memory.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <xxhash.h>

enum { MOST_SERVERS = 32, HEADER_BYTES = 1024, REPLICAS = 3, DESCRIBED_BYTES = 300 };
enum { REQUEST_MS = 1000, HASTY_MS = 100, RECONNECT_MS = 100, PING_MS = 1000, MISSED_PINGS = 3 };

#define QUOTE(number) #number
#define SONAME(major, minor) "libnats.so." QUOTE(major) "." QUOTE(minor)

struct eddy_nats eddy_nats;

int eddy_nats_load(struct eddy_error *err)
{
    return eddy_library_load(SONAME(NATS_VERSION_MAJOR, NATS_VERSION_MINOR), EDDY_NATS_FUNCTIONS(EDDY_LIBRARY_NAME),
                             &eddy_nats, err);
}

int eddy_cluster_fail(struct eddy_error *err, natsStatus status, const char *format, ...)
{
    char what[256];
    va_list args;
    va_start(args, format);
    vsnprintf(what, sizeof what, format, args);
    va_end(args);
    natsStatus last;
    const char *detail = eddy_nats.nats_GetLastError(&last);
    const char *after_place = detail && last == status ? strstr(detail, "): ") : NULL;
    return eddy_fail(err, status == NATS_TIMEOUT || status == NATS_NO_RESPONDERS ? ETIMEDOUT : EIO, "%s: %s", what,
                     after_place && after_place[3] ? after_place + 3 : eddy_nats.natsStatus_GetText(status));
}

/* Whoever waits for a message notices trouble by itself, and the library would print it. */
static void ignore_trouble(natsConnection *connection, natsSubscription *subscription, natsStatus status, void *context)
{
    (void)connection, (void)subscription, (void)status, (void)context;
}

static natsStatus set_options(natsOptions *options, const char *servers)
{
    char *list = eddy_format("%s", servers), *rest = list;
    const char *urls[MOST_SERVERS];
    int count = 0;
    while (count < MOST_SERVERS && (urls[count] = strtok_r(NULL, ", ", &rest)))
        count++;
    natsStatus status = count ? eddy_nats.natsOptions_SetServers(options, urls, count) : NATS_NO_SERVER;
    free(list);
    eddy_nats.natsOptions_SetName(options, "eddy");
    eddy_nats.natsOptions_SetTimeout(options, REQUEST_MS);
    eddy_nats.natsOptions_SetMaxReconnect(options, -1);
    eddy_nats.natsOptions_SetReconnectWait(options, RECONNECT_MS);
    eddy_nats.natsOptions_SetPingInterval(options, PING_MS);
    eddy_nats.natsOptions_SetMaxPingsOut(options, MISSED_PINGS);
    eddy_nats.natsOptions_SetWriteDeadline(options, MISSED_PINGS * PING_MS);
    eddy_nats.natsOptions_SetSendAsap(options, true);
    eddy_nats.natsOptions_SetErrorHandler(options, ignore_trouble, NULL);
    return status;
}

int eddy_cluster_connect(struct eddy_cluster *cluster, struct eddy_error *err)
{
    *cluster = (struct eddy_cluster){0};
    const char *servers = getenv("EDDY_NATS");
    if (!servers || !*servers) {
        eddy_fail(err, EINVAL, "a replicated table needs $EDDY_NATS, which is not set");
        return eddy_error_help(err, "list the NATS servers there, as in EDDY_NATS=nats://a:4222,nats://b:4222.");
    }
    EDDY_TRY(eddy_nats_load(err));
    natsOptions *options = NULL;
    natsStatus status = eddy_nats.natsOptions_Create(&options);
    if (status == NATS_OK)
        status = set_options(options, servers);
    int64_t began = eddy_monotonic_ns();
    if (status == NATS_OK)
        status = eddy_nats.natsConnection_Connect(&cluster->connection, options);
    eddy_nats.natsOptions_Destroy(options);
    if (status == NATS_OK)
        status = eddy_nats.natsConnection_JetStream(&cluster->streams, cluster->connection,
                                                    &(jsOptions){.Wait = REQUEST_MS});
    jsOptions hasty = {.Wait = MIN(HASTY_MS + 2 * (eddy_monotonic_ns() - began) / EDDY_NS_PER_MS, REQUEST_MS)};
    if (status == NATS_OK)
        status = eddy_nats.natsConnection_JetStream(&cluster->hasty_streams, cluster->connection, &hasty);
    if (status == NATS_OK)
        return 0;
    eddy_cluster_fail(err, status, "cannot connect to the servers of $EDDY_NATS"); /* which may hold passwords */
    eddy_cluster_close(cluster);
    return -err->code;
}

void eddy_cluster_close(struct eddy_cluster *cluster)
{
    eddy_nats.jsCtx_Destroy(cluster->streams);
    eddy_nats.jsCtx_Destroy(cluster->hasty_streams);
    eddy_nats.natsConnection_Destroy(cluster->connection);
    *cluster = (struct eddy_cluster){0};
}

size_t eddy_cluster_payload(const struct eddy_cluster *cluster)
{
    return MAX(eddy_nats.natsConnection_GetMaxPayload(cluster->connection), 2 * HEADER_BYTES) - HEADER_BYTES;
}

struct eddy_cluster_name eddy_cluster_stream(const char *table)
{
    struct eddy_cluster_name name;
    snprintf(name.text, sizeof name.text, "EDDY_%s", table);
    return name;
}

struct eddy_cluster_name eddy_cluster_subject(const char *table, const char *rest)
{
    struct eddy_cluster_name name;
    snprintf(name.text, sizeof name.text, "eddy.%s.%s", table, rest);
    return name;
}

jsStreamInfo *eddy_cluster_add_stream(const struct eddy_cluster *cluster, jsStreamConfig config, struct eddy_error *err)
{
    jsStreamInfo *info = NULL;
    jsErrCode code = 0;
    natsStatus status = eddy_nats.js_GetStreamInfo(&info, cluster->streams, config.Name, NULL, &code);
    config.Storage = js_FileStorage;
    config.Replicas = REPLICAS;
    if (code == JSStreamNotFoundErr)
        status = eddy_nats.js_AddStream(&info, cluster->streams, &config, NULL, &code);
    if (code == JSStreamReplicasNotSupportedErr) {
        fprintf(stderr, "warning: the NATS server is in no cluster, so stream %s has one copy only\n", config.Name);
        config.Replicas = 1;
        status = eddy_nats.js_AddStream(&info, cluster->streams, &config, NULL, &code);
    }
    if (status == NATS_OK)
        return info;
    eddy_cluster_fail(err, status, "cannot open the JetStream stream %s", config.Name);
    if (code == JSClusterNoPeersErr || code == JSInsufficientResourcesErr || code == JSClusterNotAvailErr ||
        code == JSStreamNameExistErr || code == JSStreamOfflineErr)
        err->code = ETIMEDOUT; /* servers still joining, an election, or another host making it just now */
    return NULL;
}

/* Readable as far as it fits, and then a hash of all of it. */
static char *describe(const struct eddy_schema *schema, const struct eddy_ring_settings *settings)
{
    struct eddy_buffer text = {0};
    for (size_t i = 0; i < schema->count; i++)
        eddy_buffer_printf(&text, "%s%s %s", i ? ", " : "", schema->fields[i].name,
                           eddy_type_name(schema->fields[i].type).text);
    for (size_t i = 0; i < EDDY_MAX_KEYS && settings->keys[i]; i++)
        eddy_buffer_printf(&text, "%s%s", i ? ", " : "; keyed by ", schema->fields[settings->keys[i] - 1].name);
    uint64_t hash = XXH3_64bits(text.data, text.length);
    for (size_t i = 0; i < text.length; i++)
        if (text.data[i] < ' ' || text.data[i] > '~' || text.data[i] == '"' || text.data[i] == '\\')
            text.data[i] = '?'; /* the library puts it in JSON as it is */
    char *description =
        eddy_format("%.*s (%016" PRIx64 ", format %d)", DESCRIBED_BYTES, text.data, hash, EDDY_WIRE_VERSION);
    eddy_buffer_free(&text);
    return description;
}

jsStreamInfo *eddy_cluster_add_table(const struct eddy_cluster *cluster, const char *table,
                                     const struct eddy_schema *schema, const struct eddy_ring_settings *settings,
                                     struct eddy_error *err)
{
    struct eddy_cluster_name name = eddy_cluster_stream(table), subjects = eddy_cluster_subject(table, ">");
    char *description = describe(schema, settings);
    jsStreamConfig config;
    eddy_nats.jsStreamConfig_Init(&config);
    config.Name = name.text;
    config.Description = description;
    config.Subjects = (const char *[]){subjects.text};
    config.SubjectsLen = 1;
    if (__builtin_mul_overflow(settings->retention_minutes, 60 * EDDY_NS_PER_SECOND, &config.MaxAge))
        config.MaxAge = 0;
    jsStreamInfo *info = eddy_cluster_add_stream(cluster, config, err);
    const char *has = info && info->Config->Description ? info->Config->Description : "";
    if (info && strcmp(has, description) != 0) {
        eddy_fail(err, EINVAL, "the stream %s holds [%s], not [%s]", name.text, has, description);
        eddy_nats.jsStreamInfo_Destroy(info);
        info = NULL;
    }
    free(description);
    return info;
}

int64_t eddy_replica_declare(const char *table, const struct eddy_schema *schema,
                             const struct eddy_ring_settings *settings, struct eddy_error *err)
{
    struct eddy_cluster cluster;
    EDDY_TRY(eddy_cluster_connect(&cluster, err));
    jsStreamInfo *info;
    int64_t deadline = eddy_deadline(EDDY_LONGEST_ELECTION);
    while (!(info = eddy_cluster_add_table(&cluster, table, schema, settings, err)) && err->code == ETIMEDOUT &&
           eddy_monotonic_ns() < deadline)
        usleep(RECONNECT_MS * 1000);
    int64_t status = info ? (int64_t)info->State.LastSeq : -err->code;
    eddy_nats.jsStreamInfo_Destroy(info);
    eddy_cluster_close(&cluster);
    return status;
}
