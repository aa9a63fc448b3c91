/* Quickselect, with no branch on the values inside a partition: those cannot be predicted. */
#include "script/ops/stateful/selection.h"

#include <math.h>
#include <sys/param.h>

/* Moves those below the pivot to the front, or with `inclusive` those not above it, and counts them. */
EDDY_INLINE size_t partition(double *values, size_t count, double pivot, bool inclusive)
{
    size_t front = 0;
    for (size_t i = 0; i < count; i++) {
        double x = values[i];
        values[i] = values[front];
        values[front] = x;
        front += inclusive ? x <= pivot : x < pivot;
    }
    return front;
}

/* The middle one of three values at places that look random, so that no usual order is a bad one. */
static double choose_pivot(const double *values, size_t count, uint64_t *seed)
{
    double three[3];
    for (size_t i = 0; i < 3; i++) {
        *seed = *seed * 6364136223846793005u + 1442695040888963407u;
        three[i] = values[(size_t)(((unsigned __int128)*seed * count) >> 64)];
    }
    double lower = MIN(three[0], three[1]), upper = MAX(three[0], three[1]), capped = MIN(upper, three[2]);
    return MAX(lower, capped);
}

double eddy_select_rank(double *values, size_t count, size_t rank)
{
    uint64_t seed = count;
    double next = INFINITY; /* the least of those that were left behind above */
    while (count > 1) {
        double pivot = choose_pivot(values, count, &seed);
        size_t front = partition(values, count, pivot, false);
        if (rank < front) {
            count = front;
            next = pivot;
            continue;
        }
        if (front == 0 && rank < (front = partition(values, count, pivot, true))) {
            for (size_t i = rank + 1; i < count; i++)
                next = MIN(next, values[i]);
            break;
        }
        values += front;
        count -= front;
        rank -= front;
    }
    return next;
}
