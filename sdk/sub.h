/* sub.h: the inside of a subscriber. sub.c opens and closes it, and next.c reads with it. */
#ifndef EDDY_SDK_SUB_H
#define EDDY_SDK_SUB_H

#include "ringbuf/fetch.h"
#include "sdk/latest.h"
#include "sdk/table.h"
#include "sdk/watcher.h"

struct eddy_sub {
    struct eddy_sub_lane lane;
    struct eddy_ring_reader *reader;
    enum eddy_ring_wait wait;
    bool sifts;                    /* it has a filter, or the latest rows are yet to be returned */
    struct eddy_delivery unsifted; /* what is left of the last delivery, after the lane */
    struct {
        uint64_t first, count;
        uint64_t until; /* it came before the last read if the lane's `next` is this */
    } gap;
    uint64_t waited_at; /* how many calls of eddy_wait there had been when one chose it */
    uint64_t nowhere;   /* takes the lane's progress through rows that the reader has already released */

    bool (*filter)(const void *row, void *context);
    void *context;
    const struct eddy_field *key;
    struct eddy_names only;
    uint8_t *verdicts; /* by symbol: whether it is one of those, or EDDY_UNJUDGED */
    size_t verdict_count;
    struct eddy_latest latest;

    struct eddy_sdk_table table;
    struct eddy_watcher watcher;
};

enum { EDDY_UNJUDGED = 2 };

/* Whether the symbol is wanted, which it then remembers. */
bool eddy_sub_judge(eddy_sub *sub, eddy_symbol symbol);

#endif
