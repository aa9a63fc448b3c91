#include "ringbuf/append.h"
#include "sdk/table.h"

#include <stdlib.h>
#include <string.h>

#define CLOSING_PATIENCE (5 * EDDY_NS_PER_SECOND)

_Static_assert(offsetof(struct eddy_tail, limit) == 8 && offsetof(struct eddy_tail, favourite) == 16,
               "eddy_claim reads the tail as three words");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "eddy_commit joins the halves of a word");

struct eddy_pub {
    struct eddy_pub_lane lane;
    struct eddy_ring_writer *writer;
    char *stage; /* one row */
    struct eddy_sdk_table table;
};

static bool commits_inline(const eddy_pub *pub)
{
    return pub->lane.offset != UINT64_MAX;
}

/* Sends the next claim and commit to the slow paths. */
static void close_lane(void *context)
{
    static const uint64_t no_room[3];
    eddy_pub *pub = context;
    pub->lane.tail = no_room;
    pub->lane.offset = UINT64_MAX;
}

/* Gives up a claim. Inline commits leave the head behind, and the writer needs it exact; if the favour has ended, the
 * next holder of the turn sees to that. */
static void leave_lane(eddy_pub *pub)
{
    struct eddy_ring_writer *writer = pub->writer;
    if (commits_inline(pub)) {
        writer->offset = pub->lane.offset;
        if (eddy_turn_try(&writer->seat)) {
            atomic_store_explicit(&writer->tail->head, writer->offset, memory_order_release);
            eddy_turn_release(&writer->seat);
        }
    }
    pub->lane.staged = false;
    close_lane(pub);
}

static void *claim_in_lane(eddy_pub *pub)
{
    const struct eddy_ring *ring = pub->table.ring;
    const struct eddy_ring_writer *writer = pub->writer;
    const struct eddy_seat *seat = &writer->seat;
    uint64_t head = writer->tail->head, words = howmany(ring->schema.row_size, sizeof(uint64_t));
    bool is_inline = writer->in_place || (writer->plain && seat->favoured && words <= EDDY_LANE_WORDS);
    pub->lane = (struct eddy_pub_lane){.row = writer->in_place ? eddy_ring_row(ring, head) : pub->stage,
                                       .offset = is_inline ? head : UINT64_MAX,
                                       .claimed = head,
                                       .stride = ring->stride,
                                       .tail = (const uint64_t *)writer->tail,
                                       .favourite = seat->favoured ? seat->ticket : 0,
                                       .bell = (const uint32_t *)&ring->cursors->bell,
                                       .words = writer->in_place ? 0 : words,
                                       .slot = eddy_ring_row(ring, head),
                                       .appending = (uint64_t *)seat->appending,
                                       .timeout = writer->timeout,
                                       .staged = !is_inline};
    return pub->lane.row;
}

static int start(eddy_pub *pub, const char *table, const eddy_pub_options *options, struct eddy_error *err)
{
    struct eddy_sdk_request request = {.table = table,
                                       .directory = options->directory,
                                       .columns = options->columns,
                                       .publishes = true,
                                       .create = options->create,
                                       .capacity = options->capacity,
                                       .heap_bytes = options->heap_bytes,
                                       .timeout = options->timeout,
                                       .reserved = options->reserved};
    EDDY_TRY(eddy_sdk_table_open(&pub->table, &request, err));
    struct eddy_ring *ring = pub->table.ring;
    size_t stage_bytes = roundup(ring->schema.row_size, 64);
    if (!(pub->stage = aligned_alloc(64, stage_bytes)))
        return eddy_ring_fail_memory(ring->name, err);
    explicit_bzero(pub->stage, stage_bytes);
    struct eddy_ring_writer_options writing = {.name = options->name, .exclusive = options->exclusive};
    pub->writer = eddy_ring_writer_open(ring, &writing, err);
    if (!pub->writer)
        return -err->code;
    pub->writer->seat.presence.context = pub;
    pub->writer->seat.presence.on_fork = close_lane;
    return 0;
}

eddy_pub *eddy_pub_open(const char *table, const eddy_pub_options *options)
{
    eddy_pub *pub = calloc(1, sizeof *pub);
    if (!pub) {
        eddy_sdk_fail_with(ENOMEM, "out of memory for a publisher");
        return NULL;
    }
    close_lane(pub);
    struct eddy_error err;
    if (start(pub, table, options ? options : &(eddy_pub_options){0}, &err) == 0)
        return pub;
    eddy_pub_close(pub);
    eddy_sdk_fail(&err);
    return NULL;
}

static bool has_kept_row(const eddy_pub *pub)
{
    return pub->writer->stage.rows.count > 0;
}

/* Before anything else is published. A claim that is still open is given up. */
static int settle(eddy_pub *pub, int64_t timeout, struct eddy_error *err)
{
    leave_lane(pub);
    pub->writer->timeout = pub->lane.timeout = timeout;
    return has_kept_row(pub) ? eddy_writer_flush(pub->writer, err) : 0;
}

void eddy_pub_close(eddy_pub *pub)
{
    if (!pub)
        return;
    struct eddy_error err;
    if (pub->writer && settle(pub, CLOSING_PATIENCE, &err) < 0)
        eddy_sdk_fail(&err);
    eddy_ring_writer_close(pub->writer);
    eddy_sdk_table_close(&pub->table);
    free(pub->stage);
    free(pub);
}

static int admit(eddy_pub *pub, int64_t timeout, struct eddy_error *err)
{
    struct eddy_ring_writer *writer = pub->writer;
    EDDY_TRY(settle(pub, timeout, err));
    /* Making room sets the limit, which may hide an announcement that zeroed it. */
    do {
        EDDY_TRY(eddy_writer_check(writer, err));
        eddy_seat_review(&writer->seat);
        uint64_t rows = 1 + (writer->seat.exclusive || writer->seat.favoured ? 0 : eddy_room_slack(writer->ring));
        bool head_may_lag = !writer->seat.favoured && writer->tail->favourite != 0;
        if (head_may_lag || writer->tail->head >= writer->tail->limit)
            EDDY_TRY(eddy_writer_await_room(writer, rows, writer->headroom, err));
    } while (writer->changes != writer->ring->header->changes);
    return 0;
}

void *eddy_claim_slowly(eddy_pub *pub, int64_t timeout)
{
    struct eddy_error err;
    if (admit(pub, timeout, &err) < 0) {
        eddy_sdk_fail(&err);
        return NULL;
    }
    return claim_in_lane(pub);
}

/* A caller that ignores what commit returns must not lose the row, and its spans may not last. */
static __attribute__((cold)) int fail_commit(eddy_pub *pub, const struct eddy_rows *left, struct eddy_error *err)
{
    close_lane(pub);
    if (err->code == EAGAIN)
        eddy_sink_write(eddy_ring_writer_sink(pub->writer), left, err);
    return eddy_sdk_fail(err);
}

static __attribute__((noinline)) int commit_slowly(eddy_pub *pub)
{
    struct eddy_error err;
    if (pub->writer->seat.presence.inherited && eddy_writer_check(pub->writer, &err) < 0)
        return eddy_sdk_fail(&err);
    if (pub->lane.claimed == pub->lane.offset) /* the lane has been barred since the claim */
        leave_lane(pub);
    else if (!pub->lane.staged && !has_kept_row(pub))
        return eddy_sdk_fail_with(EINVAL, "eddy_commit needs a row from eddy_claim");
    else if (!pub->lane.staged)
        return settle(pub, pub->lane.timeout, &err) < 0 ? eddy_sdk_fail(&err) : 0;
    pub->lane.staged = false;
    pub->writer->timeout = pub->lane.timeout;
    struct eddy_rows row = {pub->stage, 0, 1};
    return eddy_ring_writer_append(pub->writer, &row, &err) < 0 ? fail_commit(pub, &row, &err) : 0;
}

int eddy_commit_staged(eddy_pub *pub)
{
    if (!pub->lane.staged || !eddy_append_at_once(pub->writer, pub->stage))
        return commit_slowly(pub);
    pub->lane.staged = false;
    return 0;
}

void eddy_commit_wake(eddy_pub *pub)
{
    eddy_bell_ring(&pub->table.ring->cursors->bell);
}

void eddy_abort(eddy_pub *pub)
{
    leave_lane(pub);
    eddy_ring_writer_abort(pub->writer);
}

/* The caller's struct lacks the column that the table stamps, so the last row would be read past its end. */
static int append_widened(eddy_pub *pub, struct eddy_rows *rows, struct eddy_error *err)
{
    size_t size = pub->table.ring->schema.row_size;
    char *copy = calloc(rows->count, size);
    if (!copy)
        return eddy_ring_fail_memory(pub->table.ring->name, err);
    for (size_t i = 0; i < rows->count; i++)
        memcpy(copy + i * size, eddy_row_at(rows, i), rows->stride);
    *rows = (struct eddy_rows){copy, size, rows->count};
    int status = eddy_ring_writer_append(pub->writer, rows, err);
    free(copy);
    return status;
}

int64_t eddy_publish(eddy_pub *pub, const void *rows, size_t count, int64_t timeout)
{
    struct eddy_error err;
    struct eddy_rows left = {(char *)rows, pub->table.row_size, count};
    bool narrow = count > 0 && left.stride < pub->table.ring->schema.row_size;
    if (settle(pub, timeout, &err) < 0 ||
        (narrow ? append_widened(pub, &left, &err) : eddy_ring_writer_append(pub->writer, &left, &err)) < 0) {
        eddy_sdk_fail(&err);
        return left.count == 0 ? -1 : (int64_t)(count - left.count);
    }
    return (int64_t)count;
}

/* Unlike settle, it leaves an open claim alone. */
static int flush(eddy_pub *pub, int64_t timeout, struct eddy_error *err)
{
    if (pub->writer->seat.presence.inherited)
        return eddy_ring_fail_inherited(pub->table.ring, err);
    return has_kept_row(pub) ? settle(pub, timeout, err) : 0;
}

int eddy_sync(eddy_pub *pub, int64_t timeout)
{
    struct eddy_error err;
    if (flush(pub, timeout, &err) < 0)
        return eddy_sdk_fail(&err);
    uint64_t offset = commits_inline(pub) ? pub->lane.offset : pub->writer->offset;
    return eddy_ring_sync(pub->table.ring, offset, true, timeout, &err) < 0 ? eddy_sdk_fail(&err) : 0;
}

int eddy_end(eddy_pub *pub)
{
    struct eddy_error err;
    if (flush(pub, CLOSING_PATIENCE, &err) < 0)
        return eddy_sdk_fail(&err);
    eddy_ring_end(pub->table.ring);
    return 0;
}

eddy_symbol eddy_intern(eddy_pub *pub, const char *text)
{
    return eddy_sdk_intern(&pub->table, text);
}

const eddy_column *eddy_pub_columns(const eddy_pub *pub)
{
    return pub->table.columns;
}
