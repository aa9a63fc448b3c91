/* Division of integers, rounded down. A compiler turns a constant divisor into a multiplication; the interpreter's
 * loops do the same for one that all rows of a chunk share. Generated kernels include this header. */
#ifndef EDDY_SCRIPT_OPS_STATELESS_DIVISION_H
#define EDDY_SCRIPT_OPS_STATELESS_DIVISION_H

#include "base/calendar.h"
#include "script/plan/step.h"

/* 2^(63 + shift) / divisor, rounded up: exact for dividends below 2^63, as Granlund and Montgomery show. */
struct eddy_reciprocal {
    uint64_t multiplier;
    int shift;
};

/* Of a positive divisor. */
EDDY_INLINE struct eddy_reciprocal eddy_reciprocal_of(int64_t divisor)
{
    int shift = 63 - __builtin_clzll(2 * (uint64_t)divisor - 1);
    return (struct eddy_reciprocal){(uint64_t)((((unsigned __int128)1 << (63 + shift)) - 1) / (uint64_t)divisor) + 1,
                                    shift};
}

/* `b` is not 0, and is the step's divisor number `which`. The site's data, if any, are their reciprocals. */
EDDY_INLINE int64_t eddy_quotient(const struct eddy_site *site, size_t which, int64_t a, int64_t b)
{
    const struct eddy_reciprocal *known = site->data;
    if (!known)
        return b > 0 ? eddy_floor_div(a, b) : a / b - (a % b > 0);
    uint64_t sign = (uint64_t)(a >> 63), twice = 2 * ((uint64_t)a ^ sign);
    return (int64_t)((uint64_t)((unsigned __int128)twice * known[which].multiplier >> 64) >> known[which].shift ^ sign);
}

/* With the sign of `b`. */
EDDY_INLINE int64_t eddy_remainder(const struct eddy_site *site, size_t which, int64_t a, int64_t b)
{
    if (site->data)
        return (int64_t)((uint64_t)a - (uint64_t)eddy_quotient(site, which, a, b) * (uint64_t)b);
    return b > 0 ? eddy_floor_mod(a, b) : a % b + (a % b > 0 ? b : 0);
}

#endif
