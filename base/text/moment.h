/* Dates and times as files spell them. */
#ifndef EDDY_BASE_TEXT_MOMENT_H
#define EDDY_BASE_TEXT_MOMENT_H

#include "base/cell.h"

/* Of a date that ends with its year. A set of bits: one cell may allow both. */
enum eddy_date_order { EDDY_DAY_FIRST = 1, EDDY_MONTH_FIRST = 2, EDDY_EITHER_FIRST = 3 };

struct eddy_moment {
    eddy_type type;  /* the coarsest that has all its parts */
    int64_t days;    /* since 1970; a MONTH's first day */
    int64_t ns;      /* since midnight */
    unsigned orders; /* those that it can be read in. If both, and `ambiguous`, `days` is not to be trusted */
    bool ambiguous;
    bool zoned; /* it ends with an offset from UTC other than zero */
};

/* Reads all of `text` as a valid date, time of day or both, in one of `orders`. */
bool eddy_moment_scan(eddy_span text, unsigned orders, struct eddy_moment *moment);

/* A column's cells mostly have the date of the one before. Zeroed, it has none. */
struct eddy_last_date {
    char text[sizeof "2024-03-01" - 1];
    int32_t days;
};

/* The same, sooner, for what has its parts in fixed places: 2024-03-01 or 2024.03.01, 09:30:00 with any fraction, or
 * both. False for all else. */
bool eddy_moment_scan_iso(eddy_span text, unsigned orders, struct eddy_last_date *last, struct eddy_moment *moment);

#endif
