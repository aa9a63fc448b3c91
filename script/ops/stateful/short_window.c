#include "script/ops/stateful/short_window.h"

#include <math.h>

struct eddy_pivot_slot eddy_choose_pivot(struct eddy_pivot_window *window, size_t length)
{
    struct eddy_pivot_slot total = {0, 0};
    window->sum = window->squares = 0;
    if (window->count == 0)
        return total;

    /* The newest value stays longest. */
    size_t at = window->next, left = length;
    do {
        at = (at ? at : length) - 1;
        left--;
    } while (!signbit(window->slots[at].squares));
    double pivot = window->pivot = window->slots[at].sum;
    window->pivot_life = (uint16_t)left;
    window->slots[at].sum = 0;

    while (left-- > 0) {
        at = (at ? at : length) - 1;
        struct eddy_pivot_slot row = window->slots[at];
        window->slots[at] = (struct eddy_pivot_slot){total.sum, copysign(total.squares, row.squares)};
        if (signbit(row.squares)) {
            double deviation = row.sum - pivot;
            total.sum += deviation;
            total.squares += deviation * deviation;
        }
    }
    return total;
}
