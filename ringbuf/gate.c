#include "ringbuf/gate.h"

#include "ringbuf/cursors.h"
#include "ringbuf/fetch.h"

static _Atomic int64_t data_time = EDDY_NULL_INT;

static uint64_t keeper_byte(void)
{
    return eddy_byte_for("the keeper of the gates", EDDY_CURSOR_UNLISTED);
}

static struct eddy_cursor *cursor_of(const struct eddy_gate *gate)
{
    return &gate->ring->cursors->cursors[gate->index];
}

int eddy_gates_keep(struct eddy_ring *ring, struct eddy_presence *presence, struct eddy_error *err)
{
    EDDY_TRY(eddy_presence_open(presence, ring->cursors_fd, err));
    if (!eddy_presence_take(presence, keeper_byte(), EDDY_DYING_NS))
        return eddy_fail(err, EBUSY, "table '%s' is in another replay's lockstep", ring->name);
    return 0;
}

bool eddy_gate_find(struct eddy_gate *gate, const char *name)
{
    for (; gate->index < eddy_cursors_used(gate->ring); gate->index++)
        if ((gate->ring->cursors->flags[gate->index] & (EDDY_CURSOR_OPEN | EDDY_CURSOR_UNLISTED)) == EDDY_CURSOR_OPEN &&
            eddy_cursor_is_named(gate->ring, gate->index, name) && eddy_gate_is_alive(gate))
            return true;
    return false;
}

bool eddy_gate_has_asked(const struct eddy_gate *gate)
{
    return cursor_of(gate)->has_asked;
}

void eddy_gate_set_time(const struct eddy_gate *gate, int64_t time)
{
    cursor_of(gate)->time = time;
}

void eddy_gate_move(const struct eddy_gate *gate)
{
    cursor_of(gate)->gate = eddy_ring_head(gate->ring) + 1;
    eddy_bell_ring(&gate->ring->cursors->bell);
}

enum eddy_gate_state eddy_gate_state(const struct eddy_gate *gate)
{
    const struct eddy_cursor *cursor = cursor_of(gate);
    /* Whoever sees the position sees what handling those rows published: pairs with eddy_ring_release. */
    uint64_t position = cursor->position, limit = cursor->gate;
    if (limit == 0 || !(gate->ring->cursors->flags[gate->index] & EDDY_CURSOR_OPEN))
        return EDDY_GATE_CLOSED;
    return position + 1 < limit                    ? EDDY_GATE_WORKING
           : position < eddy_ring_head(gate->ring) ? EDDY_GATE_HELD
                                                   : EDDY_GATE_LEVEL;
}

bool eddy_gate_is_alive(const struct eddy_gate *gate)
{
    return eddy_cursor_is_alive(gate->ring, gate->index);
}

size_t eddy_gate_allowance(const struct eddy_ring_reader *reader)
{
    struct eddy_cursor *cursor = reader->cursor;
    uint64_t limit = cursor->gate - 1, offset = reader->offset;
    if (offset < limit) {
        data_time = cursor->time;
        return limit - offset;
    }
    uint64_t head = eddy_ring_head(reader->ring);
    if (offset >= head)
        return 0;
    if (!eddy_byte_is_taken(reader->ring->cursors_fd, keeper_byte())) {
        cursor->gate = 0;
        data_time = EDDY_NULL_INT;
        return SIZE_MAX;
    }
    /* One step that overfills a ring-only table could otherwise never end. */
    if (!reader->holds || !eddy_holds_back(reader->ring, offset, head))
        return 0;
    data_time = cursor->time;
    return head - offset;
}

int64_t eddy_gate_time(void)
{
    return data_time;
}
