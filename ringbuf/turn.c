#include "ringbuf/turn.h"

#include "ringbuf/slots.h"
#include "shm/barrier.h"

#define LEAST_PATIENCE (100 * EDDY_NS_PER_MS)

/* Having a seat's lock proves its last publisher gone, and keeps a new one from taking the turn under its ticket. */
static bool clear_seat(struct eddy_seat *seat, uint32_t index)
{
    if (!eddy_presence_take(&seat->presence, index, 0))
        return false;
    uint32_t ticket = index + 1;
    atomic_compare_exchange_strong(&seat->tail->turn, &ticket, EDDY_TURN_ORPHANED);
    seat->ring->header->publishers[index].appending = 0;
    seat->ring->header->publishers[index].open = false;
    return true;
}

/* Whether the seat was empty, or its publisher dead. */
static bool reap(struct eddy_seat *seat, uint32_t index)
{
    if (index + 1 == seat->ticket || !clear_seat(seat, index))
        return false;
    eddy_presence_release(&seat->presence, index);
    return true;
}

/* Each step can be cut short by another crash and done again. */
static void repair(struct eddy_ring *ring)
{
    uint64_t head = eddy_ring_head(ring);
    ring->header->tail.head = head;
    eddy_unstamp_followers(ring, head);
    for (size_t i = 0; i < EDDY_MAX_PRODUCERS; i++) {
        struct eddy_tally *tally = &ring->header->tallies[i];
        if (tally->end > head)
            tally->after = tally->before;
    }
    eddy_bell_ring(&ring->cursors->bell);
}

static int fail_stalled(const struct eddy_ring *ring, uint32_t ticket, struct eddy_error *err)
{
    const struct eddy_identity *holder = &ring->header->publishers[(ticket - 1) % EDDY_MAX_PUBLISHERS].identity;
    return eddy_fail(err, EAGAIN, "table '%s' is busy: publisher '%.*s' (pid %d) is stalled in an append", ring->name,
                     EDDY_MAX_CLIENT_NAME, holder->name, holder->pid);
}

/* For one that has taken the turn itself. Returns 0, or the favourite's ticket if it is still appending. */
static uint32_t end_favour(struct eddy_seat *seat)
{
    struct eddy_tail *tail = seat->tail;
    uint64_t favourite = tail->favourite;
    if (favourite == 0)
        return 0;
    uint32_t index = (favourite - 1) % EDDY_MAX_PUBLISHERS;
    if (index + 1 != seat->ticket) {
        if (!(favourite & EDDY_FAVOUR_FENCED)) {
            tail->favourite = favourite | EDDY_FAVOUR_ENDING;
            if (!reap(seat, index)) {
                eddy_barrier_impose();
                tail->favour_from = tail->head + seat->ring->capacity;
            }
            tail->favourite = favourite | EDDY_FAVOUR_ENDING | EDDY_FAVOUR_FENCED;
        }
        uint64_t appending = seat->ring->header->publishers[index].appending;
        if (appending > eddy_ring_head(seat->ring))
            return index + 1;
    }
    repair(seat->ring);
    tail->favourite = 0;
    return 0;
}

/* Returns 0 with the turn, or else the ticket of whoever is in the way. */
static uint32_t contend(struct eddy_seat *seat)
{
    _Atomic uint32_t *turn = &seat->tail->turn;
    uint32_t holder = *turn;
    do {
        if (holder != EDDY_TURN_FREE && holder < EDDY_TURN_ORPHANED)
            return holder;
    } while (!atomic_compare_exchange_strong(turn, &holder, seat->ticket));
    /* The end of a favour repairs too, and nothing may be repaired before it. */
    if (holder != EDDY_TURN_FREE && seat->tail->favourite == 0)
        repair(seat->ring);
    if ((holder = end_favour(seat)))
        *turn = EDDY_TURN_FREE;
    return holder;
}

int eddy_turn_await(struct eddy_seat *seat, int64_t timeout, struct eddy_error *err)
{
    struct eddy_backoff backoff = {.timeout = MAX(timeout, LEAST_PATIENCE)};
    for (uint32_t holder, late = 0; (holder = contend(seat));) {
        if (seat->ring->header->dropped)
            return eddy_ring_fail_dropped(seat->ring, err);
        if (holder == late)
            return fail_stalled(seat->ring, holder, err);
        if (eddy_backoff_is_slow(&backoff))
            reap(seat, holder - 1);
        if (!eddy_backoff_wait(&backoff))
            late = holder;
    }
    return 0;
}

void eddy_seat_seek_favour(struct eddy_seat *seat)
{
    if (seat->tail->head < seat->tail->favour_from || contend(seat) != 0)
        return;
    seat->tail->limit = 0; /* a lane needs one that was made for its own row */
    seat->tail->favourite = seat->ticket;
    eddy_turn_release(seat);
    seat->favoured = true;
}

/* Others count at the same time, so whoever stores a count must check it afterwards. Two publishers that each seemed
 * alone would take the favour from one another at every append. */
static void count_publishers(struct eddy_ring_header *header)
{
    for (uint32_t stored = UINT32_MAX;;) {
        uint32_t count = 0;
        for (size_t i = 0; i < EDDY_MAX_PUBLISHERS; i++)
            count += header->publishers[i].open;
        if (count == stored)
            return;
        header->publisher_count = stored = count;
    }
}

static int fail_excluded(const struct eddy_ring *ring, bool exclusive, struct eddy_error *err)
{
    const char *trouble =
        exclusive ? "cannot have an exclusive publisher: it has the publisher" : "has the exclusive publisher";
    for (size_t i = 0; i < EDDY_MAX_PUBLISHERS; i++) {
        const struct eddy_publisher *other = &ring->header->publishers[i];
        if (other->open && eddy_byte_is_taken(ring->rows_fd, i))
            return eddy_fail(err, EBUSY, "table '%s' %s '%.*s' (pid %d)", ring->name, trouble, EDDY_MAX_CLIENT_NAME,
                             other->identity.name, other->identity.pid);
    }
    return eddy_fail(err, EBUSY, "table '%s' %s of another process", ring->name, trouble);
}

int eddy_seat_take(struct eddy_seat *seat, struct eddy_ring *ring, const struct eddy_ring_writer_options *options,
                   struct eddy_error *err)
{
    struct eddy_ring_header *header = ring->header;
    seat->ring = ring;
    seat->tail = &header->tail;
    EDDY_TRY(eddy_presence_open(&seat->presence, ring->rows_fd, err));
    if (!(options->exclusive ? eddy_presence_take : eddy_presence_share)(&seat->presence, EDDY_PUBLISHING_BYTE,
                                                                         EDDY_DYING_NS))
        return fail_excluded(ring, options->exclusive, err);
    for (uint32_t i = 0; i < EDDY_MAX_PUBLISHERS; i++)
        if (header->publishers[i].open)
            reap(seat, i);
    uint32_t index = 0;
    while (index < EDDY_MAX_PUBLISHERS && !clear_seat(seat, index))
        index++;
    if (index == EDDY_MAX_PUBLISHERS)
        return eddy_fail(err, EMFILE, "table '%s' has reached its limit of %d publishers", ring->name,
                         EDDY_MAX_PUBLISHERS);
    seat->ticket = index + 1;
    struct eddy_publisher *publisher = &header->publishers[index];
    seat->appending = &publisher->appending;
    seat->eligible = !options->exclusive && eddy_barrier_accept();
    eddy_identify(&publisher->identity, options->name);
    publisher->exclusive = options->exclusive;
    publisher->producer = options->producer;
    publisher->open = true;
    count_publishers(header);
    header->tail.limit = 0; /* it left no slack for us */
    if (options->exclusive)
        EDDY_TRY(eddy_turn_await(seat, 0, err));
    seat->exclusive = options->exclusive;
    return 0;
}

void eddy_seat_leave(struct eddy_seat *seat)
{
    if (seat->presence.open && seat->ticket != 0) {
        struct eddy_ring_header *header = seat->ring->header;
        if (seat->exclusive)
            header->tail.turn = EDDY_TURN_FREE;
        header->publishers[seat->ticket - 1].open = false;
        count_publishers(header);
    }
    eddy_presence_close(&seat->presence);
}
