#include "agent/bridge/nats/mirror.h"

#include "ringbuf/layout.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define BOOKMARK_FILE "bookmark"
#define QUIET_BEFORE_CHECK (500 * EDDY_NS_PER_MS)
#define SAVE_PERIOD (2 * EDDY_NS_PER_SECOND)
enum { STEP_MS = 100 };

/* Where the table stood after one message. */
struct bookmark {
    uint64_t sequence;
    int64_t stored_at; /* by the servers' clock: it tells that message from a later one of its number */
    uint64_t offset;
    struct source {
        uint64_t outbox, next;
    } sources[];
};

static struct bookmark *bookmark_of(const struct eddy_log_bytes *bytes)
{
    return (struct bookmark *)bytes->data;
}

static struct source *find_source(const struct eddy_nats_mirror *mirror, uint64_t outbox)
{
    for (size_t at = sizeof(struct bookmark); at < mirror->bookmark.length; at += sizeof(struct source))
        if (((struct source *)(mirror->bookmark.data + at))->outbox == outbox)
            return (struct source *)(mirror->bookmark.data + at);
    return NULL;
}

uint64_t eddy_nats_mirror_received(const struct eddy_nats_mirror *mirror, uint64_t outbox)
{
    const struct source *source = find_source(mirror, outbox);
    return source ? source->next : 0;
}

/* Without one that fits the table, the stream is read from its start. */
static int load_bookmark(struct eddy_nats_mirror *mirror, struct eddy_error *err)
{
    struct eddy_log_bytes *bytes = &mirror->bookmark;
    struct eddy_log_folder folder;
    bool loaded = eddy_log_folder_open(&folder, eddy_ring_log_path(mirror->ring), false, err) >= 0 &&
                  eddy_log_note_read(&folder, BOOKMARK_FILE, bytes, err) >= 0;
    eddy_log_folder_close(&folder);
    if (loaded && bytes->length % sizeof(struct source) == sizeof(struct bookmark) % sizeof(struct source) &&
        bytes->length >= sizeof(struct bookmark) && bookmark_of(bytes)->offset <= eddy_ring_head(mirror->ring)) {
        mirror->saved_sequence = bookmark_of(bytes)->sequence;
        return 0;
    }
    bytes->length = 0;
    return eddy_log_put(bytes, &(struct bookmark){0}, sizeof(struct bookmark), err);
}

/* A bookmark waits in `unsaved` for its rows to be durable. One that cannot be saved only makes a restart longer. */
static void save_bookmark(struct eddy_nats_mirror *mirror, int64_t patience)
{
    struct eddy_error ignored;
    struct eddy_log_bytes *unsaved = &mirror->unsaved;
    if (unsaved->length == 0 && bookmark_of(&mirror->bookmark)->sequence > mirror->saved_sequence)
        eddy_log_put(unsaved, mirror->bookmark.data, mirror->bookmark.length, &ignored);
    if (unsaved->length == 0 ||
        eddy_ring_sync(mirror->ring, bookmark_of(unsaved)->offset, true, patience, &ignored) < 0)
        return;
    struct eddy_log_folder folder;
    if (eddy_log_folder_open(&folder, eddy_ring_log_path(mirror->ring), false, &ignored) >= 0 &&
        !eddy_ring_is_dropped(mirror->ring) &&
        eddy_log_note_write(&folder, BOOKMARK_FILE, unsaved, true, &ignored) >= 0)
        mirror->saved_sequence = bookmark_of(unsaved)->sequence;
    eddy_log_folder_close(&folder);
    unsaved->length = 0;
}

static void unsubscribe(struct eddy_nats_mirror *mirror)
{
    eddy_nats.natsSubscription_Destroy(mirror->subscription);
    mirror->subscription = NULL;
}

void eddy_nats_mirror_close(struct eddy_nats_mirror *mirror)
{
    mirror->unsaved.length = 0;
    if (mirror->bookmark.length > 0)
        save_bookmark(mirror, EDDY_NS_PER_SECOND);
    unsubscribe(mirror);
    eddy_ring_writer_close(mirror->writer);
    eddy_wire_close(mirror->wire);
    free(mirror->bookmark.data);
    free(mirror->unsaved.data);
}

static int diverged(const struct eddy_nats_mirror *mirror, struct eddy_error *err)
{
    eddy_fail(err, ESTALE,
              "the stream no longer has its message %" PRIu64 " as this host mirrored it: it has lost "
              "messages, or was made anew",
              bookmark_of(&mirror->bookmark)->sequence);
    return eddy_error_help(err,
                           "save this host's rows if you need them, then drop the table here and declare it again.");
}

/* Trouble that outlasts an election may be servers that are only slow. */
static struct eddy_cluster cluster_to_ask(const struct eddy_nats_mirror *mirror)
{
    bool is_hasty = mirror->failing_since && eddy_monotonic_ns() - mirror->failing_since < EDDY_LONGEST_ELECTION;
    return is_hasty ? eddy_cluster_hasty(mirror->cluster) : *mirror->cluster;
}

/* Returns whether the stream has messages that the table lacks. */
static int look_at_stream(struct eddy_nats_mirror *mirror, struct eddy_error *err)
{
    struct eddy_ring_settings settings = eddy_ring_settings(mirror->ring);
    struct eddy_cluster cluster = cluster_to_ask(mirror);
    jsStreamInfo *info =
        eddy_cluster_add_table(&cluster, eddy_ring_name(mirror->ring), eddy_ring_schema(mirror->ring), &settings, err);
    if (!info)
        return -err->code;
    uint64_t first = info->State.FirstSeq, last = info->State.LastSeq, had = bookmark_of(&mirror->bookmark)->sequence;
    eddy_nats.jsStreamInfo_Destroy(info);
    mirror->check_due = eddy_monotonic_ns() + QUIET_BEFORE_CHECK;
    if (first > had + 1) {
        eddy_fail(err, ERANGE, "this host needs message %" PRIu64 " of the stream, whose oldest is now %" PRIu64,
                  had + 1, first);
        return eddy_error_help(err, "copy the table's log folder from a host that has kept up.");
    }
    return last < had ? diverged(mirror, err) : last > had;
}

/* From the last message that it has, to see that the stream still has the same. */
static int subscribe(struct eddy_nats_mirror *mirror, struct eddy_error *err)
{
    EDDY_TRY(look_at_stream(mirror, err));
    const char *table = eddy_ring_name(mirror->ring);
    struct eddy_cluster_name stream = eddy_cluster_stream(table);
    jsSubOptions options;
    eddy_nats.jsSubOptions_Init(&options);
    options.Stream = stream.text;
    options.Ordered = true;
    options.Config.DeliverPolicy = js_DeliverByStartSequence;
    options.Config.OptStartSeq = MAX(bookmark_of(&mirror->bookmark)->sequence, 1);
    natsStatus status = eddy_nats.js_SubscribeSync(&mirror->subscription, cluster_to_ask(mirror).streams,
                                                   eddy_cluster_subject(table, ">").text, NULL, &options, NULL);
    mirror->is_fresh = true;
    return status == NATS_OK ? 0 : eddy_cluster_fail(err, status, "cannot read the stream %s", stream.text);
}

/* Appends all but the first `repeated` rows. */
static int append_rows(struct eddy_nats_mirror *mirror, const struct eddy_wire_message *message, uint64_t repeated,
                       struct eddy_error *err)
{
    struct bookmark *bookmark = bookmark_of(&mirror->bookmark);
    uint64_t count = message->rows.count, head = eddy_ring_head(mirror->ring);
    uint64_t passed = MIN(repeated, count) + (mirror->is_keyed ? 0 : head - bookmark->offset);
    EDDY_TRY(eddy_wire_append(message, passed, mirror->writer, err));
    bookmark->offset =
        mirror->is_keyed ? eddy_ring_head(mirror->ring) : bookmark->offset + count - MIN(repeated, count);
    return 0;
}

/* A sender that sees no progress sends its rows again, so a message may repeat rows, or follow one that was lost. Only
 * the rows that continue their outbox are taken. */
static int append_message(struct eddy_nats_mirror *mirror, natsMsg *message, struct eddy_error *err)
{
    struct eddy_wire_message rows;
    eddy_span bytes = {eddy_nats.natsMsg_GetData(message), eddy_nats.natsMsg_GetDataLength(message)};
    EDDY_TRY(eddy_wire_decode(mirror->wire, bytes, &rows, err));
    const char *header;
    uint64_t outbox, first, settled;
    if (eddy_nats.natsMsgHeader_Get(message, EDDY_ROWS_HEADER, &header) != NATS_OK)
        return append_rows(mirror, &rows, 0, err);
    if (sscanf(header, EDDY_ROWS_FORMAT, &outbox, &first, &settled) != 3)
        return eddy_fail(err, ENOMSG, "its header " EDDY_ROWS_HEADER " is not three numbers");
    if (!find_source(mirror, outbox))
        EDDY_TRY(eddy_log_put(&mirror->bookmark, &(struct source){outbox, 0}, sizeof(struct source), err));
    struct source *source = find_source(mirror, outbox);
    uint64_t next = MAX(source->next, settled); /* the earlier rows went to a stream that has since been made anew */
    if (first <= next)
        EDDY_TRY(append_rows(mirror, &rows, next - first, err));
    source->next = first <= next ? MAX(next, first + rows.rows.count) : next;
    return 0;
}

static int take_message(struct eddy_nats_mirror *mirror, natsMsg *message, struct eddy_error *err)
{
    jsMsgMetaData *about;
    natsStatus described = eddy_nats.natsMsg_GetMetaData(&about, message);
    if (described != NATS_OK)
        return eddy_cluster_fail(err, described, "a message has no place in the stream");
    uint64_t sequence = about->Sequence.Stream, had = bookmark_of(&mirror->bookmark)->sequence;
    int64_t stored_at = about->Timestamp;
    eddy_nats.jsMsgMetaData_Destroy(about);
    bool was_fresh = mirror->is_fresh;
    mirror->is_fresh = false;
    mirror->check_due = eddy_monotonic_ns() + QUIET_BEFORE_CHECK;
    if (sequence == had)
        return stored_at == bookmark_of(&mirror->bookmark)->stored_at ? 0 : diverged(mirror, err);
    if (sequence != had + 1)
        return eddy_fail(err, was_fresh ? ERANGE : ECONNRESET, "message %" PRIu64 " of the stream came after %" PRIu64,
                         sequence, had);
    int status = append_message(mirror, message, err);
    if (status < 0)
        eddy_error_prefix(err, "message %" PRIu64 " of the stream", sequence);
    if (status == -ENOMSG) /* every host finds it so */
        fprintf(stderr, "warning: table '%s' passes over %s\n", eddy_ring_name(mirror->ring), err->message);
    else
        EDDY_TRY(status);
    bookmark_of(&mirror->bookmark)->sequence = sequence;
    bookmark_of(&mirror->bookmark)->stored_at = stored_at;
    return 0;
}

static int prepare(struct eddy_nats_mirror *mirror, struct eddy_error *err)
{
    struct eddy_ring *ring = mirror->ring;
    mirror->is_keyed = eddy_ring_settings(ring).keys[0] != 0;
    if (!mirror->writer && !(mirror->writer = eddy_ring_writer_open(ring, &mirror->writing, err)))
        return -err->code;
    struct eddy_symbols *symbols = eddy_namespace_symbols(eddy_ring_namespace(ring));
    if (!mirror->wire)
        mirror->wire = eddy_wire_open(eddy_ring_schema(ring), symbols, EDDY_WIRE_APART);
    if (mirror->bookmark.length == 0)
        EDDY_TRY(load_bookmark(mirror, err));
    return subscribe(mirror, err);
}

/* A subscription dies silently with the server that it is on, so a quiet one is checked against the stream. */
static int receive(struct eddy_nats_mirror *mirror, struct eddy_error *err)
{
    natsMsg *message = NULL;
    natsStatus got = eddy_nats.natsSubscription_NextMsg(&message, mirror->subscription, STEP_MS);
    if (got == NATS_TIMEOUT && eddy_monotonic_ns() < mirror->check_due)
        return 0;
    if (got == NATS_TIMEOUT) {
        int behind = look_at_stream(mirror, err);
        if (behind <= 0)
            return behind;
        got = eddy_nats.natsSubscription_NextMsg(&message, mirror->subscription, 2 * STEP_MS);
    }
    if (got != NATS_OK) {
        unsubscribe(mirror);
        return 0;
    }
    int status = take_message(mirror, message, err);
    eddy_nats.natsMsg_Destroy(message);
    return status;
}

int eddy_nats_mirror_step(struct eddy_nats_mirror *mirror, struct eddy_error *err)
{
    int status = mirror->subscription ? 0 : prepare(mirror, err);
    if (status >= 0)
        status = receive(mirror, err);
    mirror->failing_since = status >= 0 ? 0 : mirror->failing_since ? mirror->failing_since : eddy_monotonic_ns();
    if (status < 0) {
        unsubscribe(mirror);
        return status;
    }
    mirror->ring->header->log.mirrored = bookmark_of(&mirror->bookmark)->sequence;
    if (eddy_monotonic_ns() >= mirror->save_due) {
        save_bookmark(mirror, 0);
        mirror->save_due = eddy_monotonic_ns() + SAVE_PERIOD;
    }
    return 0;
}
