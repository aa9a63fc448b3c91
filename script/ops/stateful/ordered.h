/* A window's rows in order of a key. A window of up to EDDY_SCANNED_WINDOW rows is a sorted array, any other a tree. */
#ifndef EDDY_SCRIPT_OPS_STATEFUL_ORDERED_H
#define EDDY_SCRIPT_OPS_STATEFUL_ORDERED_H

#include "script/ops/stateful/frame.h"
#include "script/ops/stateful/queue.h"
#include "script/ops/stateful/tree.h"

/* More options of a site. */
enum { EDDY_IN_ARRAY = 64, EDDY_KEEP_NULL = 128 };

struct eddy_tree_window {
    struct eddy_buffer nodes;
    struct eddy_queue arrivals;
    uint64_t rows;
};

struct eddy_array_window {
    struct eddy_recent recent;
    uint64_t keys[]; /* a ring of the rows, NULLs too; then the same in order */
};

struct eddy_long_array_window {
    struct eddy_buffer ring, sorted;
    struct eddy_recent recent;
};

/* A window's rows in order, however they are kept. */
struct eddy_ordered {
    size_t count;
    const uint64_t *keys; /* or NULL for the tree */
    struct eddy_tree tree;
};

/* Adds a row of (X, clock) to either kind of window. */
struct eddy_ordered eddy_slide_in_order(const struct eddy_site *site, void *state, const eddy_cell *in);
/* Adds a row, with `cells` for the accumulator if there is one. A window of 0 keeps every row. */
struct eddy_ordered eddy_slide_tree(const struct eddy_site *site, struct eddy_tree_window *window, eddy_key key,
                                    int64_t now, const struct eddy_accumulator *accumulator, const eddy_cell *cells);

eddy_key eddy_ordered_key(const struct eddy_ordered *rows, size_t rank);
/* How many keys are less than this; with `inclusive`, or equal. */
size_t eddy_ordered_rank(const struct eddy_ordered *rows, eddy_key key, bool inclusive);
size_t eddy_count_below(const uint64_t *keys, size_t count, uint64_t key, bool inclusive);

/* Shifts the items between two places, so that the one at `from` is gone and `to` is free. */
static inline void eddy_make_way(void *items, size_t size, size_t from, size_t to)
{
    size_t low = from < to ? from : to, count = from < to ? to - from : from - to;
    memmove((char *)items + (low + (from > to)) * size, (char *)items + (low + (from < to)) * size, count * size);
}

#endif
