#include "agent/bridge/mirror.h"

#include "agent/bridge/place.h"
#include "agent/bridge/wire/wire.h"
#include "script/eval/value.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

enum { RETENTION_MINUTES = 1440 };

static const int64_t save_ns = 10 * EDDY_NS_PER_SECOND;

struct mirror {
    struct eddy_bridge bridge;
    struct eddy_remote remote;
    struct eddy_mirror_options options;
    struct eddy_peer peer;
    struct eddy_ring_writer *writer;
    struct eddy_wire *wire;
    /* After the last whole batch. Its version is 0 until the source has said where it starts. */
    struct eddy_mirror_place place;
    uint64_t expected; /* the offset with which the next message starts */
    uint64_t skip;     /* rows still to come that the table has already */
    bool is_in_batch;
    int64_t saved_at;
    uint64_t saved_remote;
    struct eddy_buffer jumps; /* the place after each jump in the offsets, under the bridge's lock */
};

static int greet(struct eddy_peer *peer, const struct eddy_remote *remote, const eddy_interrupt *stop,
                 struct eddy_remote_table *table, struct eddy_error *err)
{
    *table = (struct eddy_remote_table){0};
    EDDY_TRY(
        eddy_peer_dial(peer, remote->host, remote->port, remote->authority[0] ? remote->authority : NULL, stop, err));
    struct eddy_buffer body = {0};
    struct eddy_frame frame;
    int status = eddy_hello_write(&remote->hello, &body, err);
    status = status < 0 ? status : eddy_peer_send(peer, EDDY_FRAME_HELLO, (eddy_span){body.data, body.length}, err);
    eddy_buffer_free(&body);
    status = status < 0 ? status : eddy_peer_receive(peer, EDDY_WIRE_LIMIT, &frame, err);
    if (status < 0 && !peer->tls)
        return eddy_error_help(err, "if the agent uses TLS, name the file of its certificate's authority.");
    return status < 0 ? status : eddy_remote_table_parse(&frame, table, err);
}

int eddy_remote_describe(const struct eddy_remote *remote, struct eddy_remote_table *table, struct eddy_error *err)
{
    struct eddy_peer peer;
    int status = greet(&peer, remote, NULL, table, err);
    eddy_peer_close(&peer);
    return status < 0 ? eddy_error_prefix(err, "%s:%d", remote->host, remote->port) : 0;
}

struct eddy_ring *eddy_mirror_table(struct eddy_namespace *space, const char *name,
                                    const struct eddy_remote_table *source, enum eddy_ring_kind kind,
                                    struct eddy_error *err)
{
    struct eddy_ring *ring = eddy_ring_restore(space, name, err);
    if (ring || err->code != ENOENT)
        return ring;
    struct eddy_ring_definition definition = {
        .schema = &source->schema,
        .settings = {.kind = kind, .filter_column = source->filter_column, .retention_minutes = RETENTION_MINUTES}};
    ring = eddy_ring_create(space, name, &definition, NULL, err);
    if (ring)
        eddy_mirror_place_forget(ring);
    return ring;
}

static int save_place(struct mirror *mirror, struct eddy_error *err)
{
    /* A power cut must leave no fewer rows than it says. */
    EDDY_TRY(eddy_bridge_sync(&mirror->bridge, mirror->writer, err));
    mirror->saved_at = eddy_monotonic_ns();
    mirror->saved_remote = mirror->place.remote;
    return eddy_mirror_place_save(mirror->bridge.ring, &mirror->place, err);
}

static void note_jump(struct mirror *mirror)
{
    pthread_mutex_lock(&mirror->bridge.lock);
    eddy_buffer_append(&mirror->jumps, &mirror->place, sizeof mirror->place);
    pthread_mutex_unlock(&mirror->bridge.lock);
}

/* The next row of the table will be the source's at `offset`, or with a filter the first that passes from there. */
static int jump(struct mirror *mirror, uint64_t offset, struct eddy_error *err)
{
    mirror->place.version = EDDY_MIRROR_PLACE_VERSION;
    mirror->place.local_id = eddy_ring_id(mirror->bridge.ring);
    mirror->place.local = eddy_ring_head(mirror->bridge.ring);
    mirror->bridge.position = mirror->place.remote = offset;
    mirror->skip = 0;
    note_jump(mirror);
    mirror->bridge.is_hopeless = save_place(mirror, err) < 0;
    return mirror->bridge.is_hopeless ? -err->code : 0;
}

static int receive_message(struct mirror *mirror, struct eddy_wire_message *message, struct eddy_error *err)
{
    struct eddy_frame frame;
    do
        EDDY_TRY(eddy_peer_receive(&mirror->peer, EDDY_WIRE_LIMIT, &frame, err));
    while (frame.kind == EDDY_FRAME_END && !mirror->options.ends);
    if (frame.kind == EDDY_FRAME_END)
        return 1;
    EDDY_TRY(eddy_frame_expect(&frame, EDDY_FRAME_ROWS, err));
    return eddy_wire_decode(mirror->wire, frame.body, message, err);
}

/* Where to go on from. The table may have rows past the place: with a filter, only counting finds them again. */
static int plan_resumption(struct mirror *mirror, const struct eddy_remote_table *source, struct eddy_error *err)
{
    struct eddy_mirror_place *place = &mirror->place;
    uint64_t past = eddy_ring_head(mirror->bridge.ring) - place->local;
    mirror->skip = mirror->options.filter ? past : 0;
    place->remote += past - mirror->skip;
    place->local += past - mirror->skip;
    if (place->source_id == source->id)
        return 0;
    place->source_id = source->id;
    if (place->remote + mirror->skip <= source->origin)
        return save_place(mirror, err);
    eddy_fail(err, ESTALE, "the table was made again, and its new rows start at offset %" PRIu64, source->origin);
    eddy_bridge_complain(&mirror->bridge, err);
    return jump(mirror, source->origin, err);
}

static int subscribe(struct mirror *mirror, const struct eddy_remote_table *source, struct eddy_error *err)
{
    if (eddy_schema_match(eddy_ring_schema(mirror->bridge.ring), &source->schema, err) < 0) {
        mirror->bridge.is_hopeless = true;
        return eddy_error_prefix(err, "the remote table has other columns than its mirror");
    }
    struct eddy_start start = {mirror->options.from, mirror->place.version != 0, mirror->options.filter};
    EDDY_TRY(start.resumes ? plan_resumption(mirror, source, err) : 0);
    start.from = start.resumes ? (int64_t)mirror->place.remote : start.from;
    struct eddy_buffer body = {0};
    int status = eddy_start_write(&start, &body, err);
    if (status == 0)
        status = eddy_peer_send(&mirror->peer, EDDY_FRAME_START, (eddy_span){body.data, body.length}, err);
    eddy_buffer_free(&body);
    struct eddy_wire_message first = {0};
    EDDY_TRY(status < 0 ? status : receive_message(mirror, &first, err));
    mirror->place.source_id = source->id;
    mirror->expected = first.first;
    if (start.resumes && first.first > mirror->place.remote)
        eddy_bridge_lose(&mirror->bridge, first.first - mirror->place.remote, first.first);
    return start.resumes && first.first == mirror->place.remote ? 0 : jump(mirror, first.first, err);
}

static int connect_mirror(struct eddy_bridge *bridge, struct eddy_error *err)
{
    struct mirror *mirror = (struct mirror *)bridge;
    struct eddy_remote_table source;
    int status = greet(&mirror->peer, &mirror->remote, &bridge->stop, &source, err);
    status = status < 0 ? status : subscribe(mirror, &source, err);
    eddy_schema_free(&source.schema);
    return status;
}

/* Rows [start, end) of the message. */
static int append(struct mirror *mirror, const struct eddy_rows *all, size_t start, size_t end, bool ends_batch,
                  struct eddy_error *err)
{
    size_t known = MIN(mirror->skip, end - start);
    struct eddy_rows rows = {eddy_row_at(all, start + known), all->stride, end - start - known};
    mirror->skip -= known;
    if (ends_batch && !mirror->is_in_batch)
        return rows.count > 0 ? eddy_ring_writer_append(mirror->writer, &rows, err) : 0;
    struct eddy_sink *sink = eddy_ring_writer_sink(mirror->writer);
    mirror->is_in_batch = !ends_batch;
    EDDY_TRY(eddy_sink_write(sink, &rows, err));
    return ends_batch ? sink->end_batch(sink, err) : 0;
}

static void count_rows(struct eddy_bridge *bridge, uint64_t rows, int64_t sent_at)
{
    if (rows == 0)
        return;
    double latency = (double)(int64_t)((uint64_t)eddy_wire_clock() - (uint64_t)sent_at), mean = bridge->mean_latency;
    bridge->last_latency = latency;
    bridge->mean_latency = mean + (latency - mean) * (double)rows / (double)(bridge->rows + rows);
    eddy_bridge_count(bridge, rows);
}

static int take_message(struct mirror *mirror, const struct eddy_wire_message *message, struct eddy_error *err)
{
    struct eddy_bridge *bridge = &mirror->bridge;
    uint64_t head = eddy_ring_head(bridge->ring);
    size_t start = 0;
    for (size_t i = 0; i < message->batch_count; start = message->batches[i++].end)
        EDDY_TRY(append(mirror, &message->rows, start, message->batches[i].end, true, err));
    bool is_whole = start == message->rows.count && !mirror->is_in_batch;
    if (is_whole || start > 0) {
        mirror->place.remote =
            is_whole ? message->next : message->first + message->batches[message->batch_count - 1].through;
        mirror->place.local = eddy_ring_head(bridge->ring) - mirror->skip;
    }
    EDDY_TRY(is_whole ? 0 : append(mirror, &message->rows, start, message->rows.count, false, err));
    count_rows(bridge, eddy_ring_head(bridge->ring) - head, message->made_at);
    bridge->position = mirror->place.remote;
    return 0;
}

static int move(struct eddy_bridge *bridge, struct eddy_error *err)
{
    struct mirror *mirror = (struct mirror *)bridge;
    struct eddy_wire_message message;
    int status = receive_message(mirror, &message, err);
    if (status > 0)
        eddy_ring_end(bridge->ring);
    if (status != 0)
        return status;
    if (message.first < mirror->expected || (message.first > mirror->expected && mirror->is_in_batch))
        return eddy_fail(err, EPROTO, "the peer sent offset %" PRIu64 " out of turn", message.first);
    if (message.first > mirror->expected) {
        eddy_bridge_lose(bridge, message.first - mirror->expected, message.first);
        EDDY_TRY(jump(mirror, message.first, err));
    }
    mirror->expected = message.next;
    eddy_ring_writer_hush(mirror->writer, message.batch_count > 1);
    status = take_message(mirror, &message, err);
    eddy_ring_writer_hush(mirror->writer, false);
    bridge->is_hopeless = status == -EMSGSIZE;
    bool is_due = mirror->options.filter && mirror->place.remote != mirror->saved_remote &&
                  eddy_monotonic_ns() - mirror->saved_at > save_ns;
    return status == 0 && is_due ? save_place(mirror, err) : status;
}

static void disconnect(struct eddy_bridge *bridge)
{
    struct mirror *mirror = (struct mirror *)bridge;
    eddy_peer_close(&mirror->peer);
    eddy_ring_writer_abort(mirror->writer);
    mirror->is_in_batch = false;
}

static void destroy(struct eddy_bridge *bridge)
{
    struct mirror *mirror = (struct mirror *)bridge;
    eddy_ring_writer_close(mirror->writer);
    eddy_wire_close(mirror->wire);
    eddy_unref(mirror->options.filter);
    eddy_buffer_free(&mirror->jumps);
    free(mirror);
}

static int prepare(struct mirror *mirror, struct eddy_error *err)
{
    struct eddy_ring *ring = mirror->bridge.ring;
    struct eddy_ring_settings settings = eddy_ring_settings(ring);
    if (settings.keys[0] || settings.stamped)
        return eddy_fail(err, EINVAL, "table '%s' cannot be a mirror: it has keys or a timestamp of its own",
                         eddy_ring_name(ring));
    if (!(mirror->writer = eddy_bridge_writer(&mirror->bridge, ring, true, err)))
        return -err->code;
    struct eddy_buffer text = {0};
    eddy_buffer_printf(&text, "%s", mirror->remote.hello.table);
    int status = eddy_start_write(&(struct eddy_start){.filter = mirror->options.filter}, &text, err);
    uint64_t request = XXH3_64bits(text.data, text.length);
    eddy_buffer_free(&text);
    EDDY_TRY(status);
    mirror->place = mirror->options.resumes ? eddy_mirror_place_load(ring) : (struct eddy_mirror_place){0};
    if (mirror->place.version && mirror->place.request != request) {
        eddy_fail(err, EINVAL, "table '%s' mirrors another table, or has another filter", eddy_ring_name(ring));
        return eddy_error_help(err, "use another name, or drop the table.");
    }
    mirror->place.request = request;
    mirror->place.local_id = eddy_ring_id(ring);
    mirror->bridge.position = mirror->place.remote;
    note_jump(mirror);
    return 0;
}

struct eddy_bridge *eddy_mirror_start(struct eddy_ring *ring, const struct eddy_remote *remote,
                                      const struct eddy_mirror_options *options, struct eddy_error *err)
{
    static const struct eddy_bridge_kind kind = {connect_mirror, move, disconnect, destroy};
    struct mirror *mirror = eddy_alloc(1, sizeof *mirror);
    eddy_bridge_init(&mirror->bridge, &kind, ring, eddy_format("%s", eddy_ring_name(ring)),
                     eddy_format("%s:%d", remote->host, remote->port));
    mirror->remote = *remote;
    mirror->options = *options;
    mirror->bridge.connects_once = options->connects_once;
    eddy_ref(options->filter);
    mirror->wire =
        eddy_wire_open(eddy_ring_schema(ring), eddy_namespace_symbols(eddy_ring_namespace(ring)), EDDY_WIRE_CHAINED);
    if (prepare(mirror, err) < 0) {
        eddy_bridge_close(&mirror->bridge);
        return NULL;
    }
    return eddy_bridge_start(&mirror->bridge, mirror->place.version != 0, err) < 0 ? NULL : &mirror->bridge;
}

uint64_t eddy_mirror_source_offset(struct eddy_bridge *bridge, uint64_t local)
{
    struct mirror *mirror = (struct mirror *)bridge;
    pthread_mutex_lock(&bridge->lock);
    const struct eddy_mirror_place *first = (const void *)mirror->jumps.data;
    const struct eddy_mirror_place *place = first + mirror->jumps.length / sizeof *place - 1;
    while (place > first && place->local >= local && place[-1].version)
        place--;
    uint64_t offset = place->remote + local - place->local;
    pthread_mutex_unlock(&bridge->lock);
    return offset;
}

uint64_t eddy_mirror_saved_offset(struct eddy_ring *ring, uint64_t local)
{
    struct eddy_mirror_place place = eddy_mirror_place_load(ring);
    return place.version ? place.remote + local - place.local : 0;
}

void eddy_mirror_drop(struct eddy_ring *ring)
{
    struct eddy_error ignored;
    if (eddy_ring_drop(eddy_ring_namespace(ring), eddy_ring_name(ring), 0, &ignored) == 0)
        eddy_mirror_place_forget(ring);
}
