/* The mean and variance of a short window of doubles, in 16 bytes a row: a step touches the header and one slot.
 *
 * It sums deviations from a pivot, a value that is in the window, so cancellation costs no more than a factor of the
 * window's length. Rows since the pivot was chosen are summed in the header. The slot of each older row holds the sums
 * of the older rows that came after it, which are what remains when it leaves: nothing is ever subtracted. When the
 * pivot leaves, every value in the window is in its slot as it came, and a new pivot is chosen. */
#ifndef EDDY_SCRIPT_OPS_STATEFUL_SHORT_WINDOW_H
#define EDDY_SCRIPT_OPS_STATEFUL_SHORT_WINDOW_H

#include "script/plan/step.h"

struct eddy_pivot_window {
    double pivot, sum, squares;
    uint16_t next;       /* the slot of the oldest row */
    uint16_t count;      /* of values */
    uint16_t pivot_life; /* the rows that can come before the pivot leaves */
    struct eddy_pivot_slot {
        double sum;     /* or the value itself */
        double squares; /* its sign bit says that the row has a value */
    } slots[];
};

/* Returns the sums over the whole window. */
struct eddy_pivot_slot eddy_choose_pivot(struct eddy_pivot_window *window, size_t length);

/* Gives the count, the sum of squared deviations and the mean of the last n[0] rows. */
EDDY_INLINE void eddy_pivot_moments(EDDY_STEP_PARAMS)
{
    struct eddy_pivot_window *window = state;
    struct eddy_pivot_slot *slot = &window->slots[window->next], total = *slot;
    double x = in[0].f;
    int count = window->count - (__builtin_signbit(total.squares) != 0);
    window->next = (uint16_t)(window->next + 1 == site->n[0] ? 0 : window->next + 1);
    if (__builtin_expect(x == x, 1)) {
        double deviation = x - window->pivot;
        *slot = (struct eddy_pivot_slot){x, -0.0};
        window->sum += deviation;
        window->squares += deviation * deviation;
        count++;
    } else {
        *slot = (struct eddy_pivot_slot){0, 0};
    }
    window->count = (uint16_t)count;
    if (__builtin_expect(window->pivot_life > 0, 1)) {
        window->pivot_life--;
        total = (struct eddy_pivot_slot){total.sum + window->sum, __builtin_fabs(total.squares) + window->squares};
    } else {
        total = eddy_choose_pivot(window, (size_t)site->n[0]);
    }
    double shift = total.sum / count, squares = total.squares - total.sum * shift;
    out[0].i = count;
    out[1].f = squares < 0 && total.squares < __builtin_inf() ? 0 : squares;
    out[2].f = eddy_finite(window->pivot + shift);
}

#endif
