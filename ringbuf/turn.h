/* turn.h: a publisher's seat at a table, and the turn to append, which a survivor takes over from the dead. */
#ifndef EDDY_RINGBUF_TURN_H
#define EDDY_RINGBUF_TURN_H

#include "ringbuf/layout.h"
#include "ringbuf/writer.h"

struct eddy_seat {
    struct eddy_ring *ring;
    struct eddy_tail *tail;
    _Atomic uint64_t *appending;
    uint32_t ticket; /* its index + 1, once it has one */
    bool exclusive;  /* it keeps the turn until it leaves */
    bool eligible;   /* it may become the favourite */
    bool favoured;   /* it was the favourite when it last looked */
    struct eddy_presence presence;
};

/* Leave after a failure too. */
int eddy_seat_take(struct eddy_seat *seat, struct eddy_ring *ring, const struct eddy_ring_writer_options *options,
                   struct eddy_error *err);
void eddy_seat_leave(struct eddy_seat *seat);

/* The slow parts of eddy_seat_review and eddy_turn_take. */
void eddy_seat_seek_favour(struct eddy_seat *seat);
int eddy_turn_await(struct eddy_seat *seat, int64_t timeout, struct eddy_error *err);

/* Without the turn: becomes the favourite if it is the only publisher, or stops acting as one if it is not. */
EDDY_INLINE void eddy_seat_review(struct eddy_seat *seat)
{
    if (atomic_load_explicit(&seat->ring->header->publisher_count, memory_order_relaxed) != 1)
        seat->favoured = false;
    else if (!seat->favoured && seat->eligible)
        eddy_seat_seek_favour(seat);
}

/* Takes the turn as the favourite, if it still is that. */
EDDY_INLINE bool eddy_turn_try_favour(struct eddy_seat *seat)
{
    atomic_store_explicit(seat->appending, UINT64_MAX, memory_order_relaxed);
    /* We see the favour ending, or its ender sees us appending: pairs with the barrier in end_favour. */
    atomic_signal_fence(memory_order_seq_cst);
    if (__builtin_expect(atomic_load_explicit(&seat->tail->favourite, memory_order_relaxed) == seat->ticket, 1))
        return true;
    atomic_store_explicit(seat->appending, 0, memory_order_release);
    return seat->favoured = false;
}

EDDY_INLINE bool eddy_turn_try(struct eddy_seat *seat)
{
    if (seat->favoured)
        return eddy_turn_try_favour(seat);
    if (seat->exclusive)
        return true;
    uint32_t was = EDDY_TURN_FREE;
    /* We see all that the last holder wrote: pairs with eddy_turn_release. */
    if (!atomic_compare_exchange_strong_explicit(&seat->tail->turn, &was, seat->ticket, memory_order_acquire,
                                                 memory_order_relaxed))
        return false;
    if (__builtin_expect(atomic_load_explicit(&seat->tail->favourite, memory_order_relaxed) == 0, 1))
        return true;
    atomic_store_explicit(&seat->tail->turn, EDDY_TURN_FREE, memory_order_release);
    return false;
}

/* The holder is only copying rows, so this waits a little even with no timeout. EAGAIN names one that is stopped. */
EDDY_INLINE int eddy_turn_take(struct eddy_seat *seat, int64_t timeout, struct eddy_error *err)
{
    return eddy_turn_try(seat) ? 0 : eddy_turn_await(seat, timeout, err);
}

EDDY_INLINE void eddy_turn_release(struct eddy_seat *seat)
{
    if (seat->favoured)
        atomic_store_explicit(seat->appending, 0, memory_order_release);
    else if (!seat->exclusive)
        atomic_store_explicit(&seat->tail->turn, EDDY_TURN_FREE, memory_order_release);
}

#endif
