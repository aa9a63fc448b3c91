#include "ringbuf/cursors.h"

#include "ringbuf/log/log.h"
#include "ringbuf/reader.h"

#include <string.h>

size_t eddy_cursors_used(const struct eddy_ring *ring)
{
    uint32_t used = ring->cursors->used;
    return MIN(used, EDDY_MAX_SUBSCRIBERS);
}

/* The oldest of `hold` and the cursors whose flags, of those in `mask`, are `wanted`. */
static inline struct eddy_hold oldest_of(const struct eddy_ring *ring, struct eddy_hold hold, uint32_t mask,
                                         uint32_t wanted)
{
    for (size_t i = 0, used = eddy_cursors_used(ring); i < used; i++) {
        if ((ring->cursors->flags[i] & mask) != wanted)
            continue;
        /* A reader is done with the rows below its position before we overwrite them: pairs with its release. */
        uint64_t position = atomic_load_explicit(&ring->cursors->cursors[i].position, memory_order_acquire);
        if (position < hold.offset)
            hold = (struct eddy_hold){position, (int)i};
    }
    return hold;
}

struct eddy_hold eddy_oldest_hold(const struct eddy_ring *ring)
{
    uint64_t written = ring->header->log.written;
    struct eddy_hold log = {written, written == EDDY_NO_HOLD ? EDDY_HOLDER_NONE : EDDY_HOLDER_LOG};
    return oldest_of(ring, log, EDDY_CURSOR_HOLDS, EDDY_CURSOR_HOLDS);
}

struct eddy_hold eddy_oldest_reader(const struct eddy_ring *ring)
{
    struct eddy_hold none = {EDDY_NO_HOLD, EDDY_HOLDER_NONE};
    return oldest_of(ring, none, EDDY_CURSOR_OPEN | EDDY_CURSOR_LOSSY, EDDY_CURSOR_OPEN);
}

bool eddy_cursor_is_alive(const struct eddy_ring *ring, size_t index)
{
    return ring->cursors->flags[index] & EDDY_CURSOR_OPEN && eddy_byte_is_taken(ring->cursors_fd, index);
}

bool eddy_cursor_is_named(const struct eddy_ring *ring, size_t index, const char *name)
{
    return strncmp(ring->cursors->cursors[index].identity.name, name, EDDY_MAX_CLIENT_NAME) == 0;
}

static bool is_durable(const struct eddy_ring *ring, size_t index)
{
    uint32_t flags = ring->cursors->flags[index];
    return flags & EDDY_CURSOR_DURABLE && flags <= EDDY_CURSOR_FLAGS;
}

/* Having the lock proves the reader dead, and keeps a new one out until the flags are cleared. */
static bool reap_with(struct eddy_ring *ring, struct eddy_presence *presence, size_t index)
{
    if (!eddy_presence_take(presence, index, 0))
        return false;
    ring->cursors->flags[index] = is_durable(ring, index) ? EDDY_CURSOR_DURABLE : 0;
    eddy_presence_release(presence, index);
    return true;
}

bool eddy_cursor_reap(struct eddy_ring *ring, size_t index)
{
    struct eddy_presence presence = {0};
    struct eddy_error ignored;
    bool reaped = !eddy_byte_is_taken(ring->cursors_fd, index) &&
                  eddy_presence_open(&presence, ring->cursors_fd, &ignored) == 0 && reap_with(ring, &presence, index);
    eddy_presence_close(&presence);
    return reaped;
}

bool eddy_cursor_is_stuck(const struct eddy_ring *ring, size_t index)
{
    struct eddy_cursor *cursor = &ring->cursors->cursors[index];
    uint64_t position = cursor->position, now = eddy_monotonic_ns();
    if (position >= eddy_ring_head(ring))
        return false;
    if (cursor->seen_position == position)
        return now - cursor->seen_at >= EDDY_NS_PER_SECOND;
    cursor->seen_at = now;
    cursor->seen_position = position;
    return false;
}

int eddy_cursor_take(struct eddy_ring *ring, struct eddy_presence *presence, const char *name, struct eddy_error *err)
{
    struct eddy_cursors *cursors = ring->cursors;
    /* A dead reader stays in status until it is replaced. */
    for (size_t i = 0, used = eddy_cursors_used(ring); i < used; i++)
        if (cursors->flags[i] & EDDY_CURSOR_OPEN && eddy_cursor_is_named(ring, i, name))
            reap_with(ring, presence, i);
    for (uint32_t i = 0; i < EDDY_MAX_SUBSCRIBERS; i++) {
        if (is_durable(ring, i) || !eddy_presence_take(presence, i, 0))
            continue;
        if (is_durable(ring, i)) {
            eddy_presence_release(presence, i);
            continue;
        }
        cursors->flags[i] = 0;
        for (uint32_t used = cursors->used; used <= i && !atomic_compare_exchange_weak(&cursors->used, &used, i + 1);)
            continue;
        return (int)i;
    }
    return eddy_fail(err, EMFILE, "table '%s' has reached its limit of %d subscribers, saved positions included",
                     ring->name, EDDY_MAX_SUBSCRIBERS);
}

int eddy_cursor_take_name(struct eddy_ring *ring, struct eddy_presence *presence, const char *name,
                          struct eddy_error *err)
{
    if (!name || name[0] == '\0' || strlen(name) > EDDY_MAX_CLIENT_NAME)
        return eddy_fail(err, EINVAL, "a durable subscriber to table '%s' needs a name of 1 to %d bytes", ring->name,
                         EDDY_MAX_CLIENT_NAME);
    if (!eddy_presence_take(presence, eddy_byte_for(name, 0), EDDY_DYING_NS))
        return eddy_fail(err, EBUSY, "the durable subscriber '%s' to table '%s' is already open", name, ring->name);
    return 0;
}

int eddy_cursor_find_durable(const struct eddy_ring *ring, const char *name)
{
    for (size_t i = 0, used = eddy_cursors_used(ring); i < used; i++)
        if (is_durable(ring, i) && eddy_cursor_is_named(ring, i, name))
            return (int)i;
    return -1;
}

bool eddy_cursors_find_subscriber(const struct eddy_ring *ring, char name[EDDY_MAX_CLIENT_NAME + 1])
{
    for (size_t i = 0, used = eddy_cursors_used(ring); i < used; i++) {
        if (!(ring->cursors->flags[i] & EDDY_CURSOR_UNLISTED) && eddy_cursor_is_alive(ring, i)) {
            eddy_copy_shared_text(name, ring->cursors->cursors[i].identity.name, EDDY_MAX_CLIENT_NAME + 1);
            return true;
        }
    }
    return false;
}

/* The cursor in shared memory is exact. The log's copy of it is for after a reboot. */
int eddy_ring_saved_offset(struct eddy_ring *ring, const char *name, uint64_t *offset, struct eddy_error *err)
{
    int index = eddy_cursor_find_durable(ring, name);
    if (index >= 0) {
        *offset = ring->cursors->cursors[index].position;
        return 0;
    }
    if (eddy_ring_settings(ring).kind == EDDY_RING_PERSISTENT)
        return eddy_log_cursor_get(ring->header->log_path, name, offset, err);
    return eddy_fail(err, ENOENT, "table '%s' has no saved position for '%s'", ring->name, name);
}

static int forget_with(struct eddy_ring *ring, struct eddy_presence *presence, const char *name, struct eddy_error *err)
{
    EDDY_TRY(eddy_cursor_take_name(ring, presence, name, err));
    int index = eddy_cursor_find_durable(ring, name);
    if (index >= 0 && eddy_presence_take(presence, index, EDDY_NEVER))
        ring->cursors->flags[index] = 0;
    if (eddy_ring_settings(ring).kind != EDDY_RING_PERSISTENT)
        return 0;
    int status = eddy_log_cursor_remove(ring->header->log_path, name, err);
    return status == -ENOENT ? 0 : status;
}

int eddy_ring_forget(struct eddy_ring *ring, const char *name, struct eddy_error *err)
{
    struct eddy_presence presence = {0};
    EDDY_TRY(eddy_presence_open(&presence, ring->cursors_fd, err));
    int status = forget_with(ring, &presence, name, err);
    eddy_presence_close(&presence);
    return status;
}

/* A publisher that finds no room leaves the limit at 0, and has freed all that lies below the oldest hold. */
bool eddy_holds_back(const struct eddy_ring *ring, uint64_t position, uint64_t head)
{
    const struct eddy_tail *tail = &ring->header->tail;
    bool refused = tail->limit == 0 && position < head && position == tail->reusable &&
                   (head - position > ring->capacity / 2 || tail->heap_limit - tail->heap_head < ring->heap_bytes / 16);
    return refused || (position < head && head - position >= ring->capacity);
}
