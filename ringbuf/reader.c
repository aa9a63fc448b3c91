/* A reader's life: its cursor, where it starts, and how it follows the table's kind. */
#include "ringbuf/cursors.h"
#include "ringbuf/fetch.h"

#include <inttypes.h>
#include <stdlib.h>

int eddy_reader_fail_gone(const struct eddy_ring *ring, uint64_t offset, struct eddy_error *err)
{
    return eddy_fail(err, ERANGE, "table '%s' no longer has offset %" PRIu64 "; the oldest row left is %" PRIu64,
                     ring->name, offset, eddy_ring_oldest(ring));
}

int64_t eddy_ring_from_origin(const struct eddy_ring *ring)
{
    uint64_t origin = ring->header->origin;
    return origin > eddy_ring_oldest(ring) ? (int64_t)origin : EDDY_FROM_OLDEST;
}

static int open_saved(struct eddy_ring_reader *reader, const char *name, uint64_t *offset, struct eddy_error *err)
{
    reader->saved = eddy_log_cursor_open(reader->ring->header->log_path, name, offset, err);
    return reader->saved ? 0 : eddy_error_prefix(err, "subscriber '%s' to table '%s'", name, reader->ring->name);
}

int eddy_reader_follow(struct eddy_ring_reader *reader, struct eddy_error *err)
{
    struct eddy_ring *ring = reader->ring;
    if (reader->presence.inherited)
        return eddy_ring_fail_inherited(ring, err);
    uint32_t changes = ring->header->changes, kind = eddy_ring_settings(ring).kind;
    eddy_guard_arm_if_shared(ring->guard);
    if (reader->durable && !reader->saved && kind == EDDY_RING_PERSISTENT && !ring->header->dropped) {
        char name[EDDY_MAX_CLIENT_NAME + 1];
        eddy_copy_shared_text(name, reader->cursor->identity.name, sizeof name);
        EDDY_TRY(open_saved(reader, name, &(uint64_t){reader->offset}, err));
        eddy_log_cursor_save(reader->saved, reader->offset);
    }
    if (reader->holds && kind != EDDY_RING_ONLY) {
        if (reader->offset < ring->header->log.first)
            return 0; /* these rows are in no log: hold them, and look again at the next read */
        reader->holds = false;
        ring->cursors->flags[reader->index] &= ~EDDY_CURSOR_HOLDS;
    }
    reader->changes = changes;
    return 0;
}

/* Takes the durable cursor if there is one, and replaces `from` with the saved position if the options ask for that. */
static int find_durable(struct eddy_ring_reader *reader, const struct eddy_ring_reader_options *options, int64_t *from,
                        struct eddy_error *err)
{
    struct eddy_ring *ring = reader->ring;
    EDDY_TRY(eddy_cursor_take_name(ring, &reader->presence, options->name, err));
    reader->index = eddy_cursor_find_durable(ring, options->name);
    if (reader->index >= 0 && !eddy_presence_take(&reader->presence, reader->index, EDDY_NEVER))
        return eddy_fail_system(err, errno, "cannot lock a cursor of table '%s'", ring->name);
    uint64_t saved;
    int status = options->resume ? eddy_ring_saved_offset(ring, options->name, &saved, err) : -ENOENT;
    if (status == 0 && reader->index < 0) /* it comes from the log, which knows whether it lies past a cut */
        status = open_saved(reader, options->name, &saved, err);
    if (status == 0)
        *from = (int64_t)MIN(saved, INT64_MAX);
    return status == -ENOENT ? 0 : status;
}

static int check_start(const struct eddy_ring *ring, int64_t from, bool forgiving, struct eddy_error *err)
{
    if (from == EDDY_FROM_NEW || from == EDDY_FROM_OLDEST)
        return 0;
    uint64_t head = eddy_ring_head(ring);
    if (from < 0 || (uint64_t)from > head)
        return eddy_fail(err, ERANGE, "table '%s' has no offset %" PRId64 "; its next row will be %" PRIu64, ring->name,
                         from, head);
    return forgiving || (uint64_t)from >= eddy_ring_oldest(ring) ? 0 : eddy_reader_fail_gone(ring, from, err);
}

static int join_cursor(struct eddy_ring_reader *reader, const struct eddy_ring_reader_options *options, int64_t from,
                       struct eddy_error *err)
{
    struct eddy_ring *ring = reader->ring;
    struct eddy_cursor *cursor = reader->cursor = &ring->cursors->cursors[reader->index];
    reader->offset = from >= 0 ? (uint64_t)from : from == EDDY_FROM_NEW ? eddy_ring_head(ring) : eddy_ring_oldest(ring);
    reader->unstarted = from == EDDY_FROM_OLDEST;
    reader->holds = !options->lossy && eddy_ring_settings(ring).kind == EDDY_RING_ONLY;
    eddy_identify(&cursor->identity, options->name);
    cursor->error[0] = '\0';
    cursor->lost = cursor->gate = cursor->has_asked = 0;
    cursor->seen_position = EDDY_NO_HOLD;
    cursor->position = reader->offset;
    ring->cursors->flags[reader->index] =
        EDDY_CURSOR_OPEN | (reader->holds ? EDDY_CURSOR_HOLDS : 0) | (options->lossy ? EDDY_CURSOR_LOSSY : 0) |
        (options->durable ? EDDY_CURSOR_DURABLE : 0) | (options->unlisted ? EDDY_CURSOR_UNLISTED : 0);
    /* A publisher sees our cursor, or we see its horizon: pairs with the fence in reclaim. */
    atomic_thread_fence(memory_order_seq_cst);
    uint64_t horizon = ring->header->horizon;
    if (!reader->holds || reader->offset >= horizon)
        return 0;
    if (from >= 0)
        return eddy_reader_fail_gone(ring, reader->offset, err);
    cursor->position = reader->offset = horizon;
    return 0;
}

static int start(struct eddy_ring_reader *reader, const struct eddy_ring_reader_options *options,
                 struct eddy_error *err)
{
    struct eddy_ring *ring = reader->ring;
    eddy_ring_prepare(ring);
    EDDY_TRY(eddy_tray_init(&reader->tray, ring, err));
    EDDY_TRY(eddy_presence_open(&reader->presence, ring->cursors_fd, err));
    int64_t from = options->from;
    if (options->durable)
        EDDY_TRY(find_durable(reader, options, &from, err));
    EDDY_TRY(check_start(ring, from, options->lossy && from != options->from, err));
    if (reader->index < 0)
        EDDY_TRY(reader->index = eddy_cursor_take(ring, &reader->presence,
                                                  options->name ? options->name : program_invocation_short_name, err));
    EDDY_TRY(join_cursor(reader, options, from, err));
    reader->changes = ring->header->changes - 1;
    return eddy_reader_follow(reader, err);
}

struct eddy_ring_reader *eddy_ring_reader_open(struct eddy_ring *ring, const struct eddy_ring_reader_options *options,
                                               struct eddy_error *err)
{
    struct eddy_ring_reader *reader = malloc(sizeof *reader);
    if (!reader) {
        eddy_ring_fail_memory(ring->name, err);
        return NULL;
    }
    *reader = (struct eddy_ring_reader){.ring = eddy_ring_retain(ring),
                                        .lossy = options->lossy,
                                        .by_batch = options->by_batch,
                                        .durable = options->durable,
                                        .index = -1};
    if (start(reader, options, err) == 0)
        return reader;
    eddy_ring_reader_close(reader);
    return NULL;
}

void eddy_ring_reader_close(struct eddy_ring_reader *reader)
{
    if (!reader)
        return;
    if (reader->cursor && !reader->presence.inherited) {
        if (reader->saved)
            eddy_log_cursor_save(reader->saved, reader->cursor->position);
        reader->ring->cursors->flags[reader->index] &= EDDY_CURSOR_DURABLE;
    }
    eddy_presence_close(&reader->presence);
    eddy_log_cursor_close(reader->saved);
    eddy_log_reader_close(reader->log);
    eddy_tray_free(&reader->tray);
    eddy_ring_close(reader->ring);
    free(reader);
}

uint64_t eddy_ring_reader_offset(const struct eddy_ring_reader *reader)
{
    return reader->offset;
}

void eddy_ring_reader_report(struct eddy_ring_reader *reader, const char *message)
{
    if (!reader->presence.inherited)
        snprintf(reader->cursor->error, sizeof reader->cursor->error, "%s", message);
}
