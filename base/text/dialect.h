/* How one column of a file spells what could be read in two ways. Whatever is unknown is settled by the first cell that
 * shows it, and binds all later cells, so that no column is read in two ways. */
#ifndef EDDY_BASE_TEXT_DIALECT_H
#define EDDY_BASE_TEXT_DIALECT_H

#include "base/error.h"
#include "base/memory.h"
#include "base/text/moment.h"

struct eddy_dialect {
    char decimal_mark;    /* 0 if unknown */
    char usual_mark;      /* what decides 1.234 or 1,234 while it is unknown: the other of the two is refused */
    unsigned date_orders; /* those still possible */
    int64_t epoch_ns;     /* the unit of a time that is an integer; 0 if unknown */
    bool epoch_is_recent; /* the first cell showed that unit by its size */
    struct eddy_last_date last_date;
};

/* Reads trimmed text that is not empty as a number, truth value, time, duration or array of them. */
int eddy_dialect_parse(struct eddy_dialect *dialect, eddy_span text, eddy_type type, struct eddy_arena *arena,
                       eddy_cell *cell, struct eddy_error *err);

/* Takes the next element off the inside of an array's brackets. After the last, `rest->data` is NULL. */
eddy_span eddy_next_element(eddy_span *rest);
/* Fails with "'text' <reason>", the text shortened and safe to show. */
int eddy_fail_cell(struct eddy_error *err, eddy_span text, const char *format, ...) EDDY_PRINTF(3);

#endif
