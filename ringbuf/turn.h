/* turn.h: a publisher's seat at a table, and the turn to append, which a survivor takes over from the dead. */
#ifndef EDDY_RINGBUF_TURN_H
#define EDDY_RINGBUF_TURN_H

#include "ringbuf/layout.h"
#include "ringbuf/writer.h"

struct eddy_seat {
    struct eddy_ring *ring;
    _Atomic uint32_t *turn;
    uint32_t ticket; /* its index + 1, once it has one */
    bool exclusive;  /* it keeps the turn until it leaves */
    struct eddy_presence presence;
};

/* Leave after a failure too. */
int eddy_seat_take(struct eddy_seat *seat, struct eddy_ring *ring, const struct eddy_ring_writer_options *options,
                   struct eddy_error *err);
void eddy_seat_leave(struct eddy_seat *seat);

/* The slow part of eddy_turn_take. */
int eddy_turn_await(struct eddy_seat *seat, int64_t timeout, struct eddy_error *err);

EDDY_INLINE bool eddy_turn_try(struct eddy_seat *seat)
{
    uint32_t was = EDDY_TURN_FREE;
    /* We see all that the last holder wrote: pairs with eddy_turn_release. */
    return seat->exclusive || atomic_compare_exchange_strong_explicit(seat->turn, &was, seat->ticket,
                                                                      memory_order_acquire, memory_order_relaxed);
}

/* The holder is only copying rows, so this waits a little even with no timeout. EAGAIN names one that is stopped. */
EDDY_INLINE int eddy_turn_take(struct eddy_seat *seat, int64_t timeout, struct eddy_error *err)
{
    return eddy_turn_try(seat) ? 0 : eddy_turn_await(seat, timeout, err);
}

EDDY_INLINE void eddy_turn_release(struct eddy_seat *seat)
{
    if (!seat->exclusive)
        atomic_store_explicit(seat->turn, EDDY_TURN_FREE, memory_order_release);
}

#endif
