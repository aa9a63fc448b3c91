/* Keys in order of when they are due, on any clock. Equal times come out in the order that they went in.
 * Nothing is taken out early: an engine ignores an entry that has become stale when it comes up. */
#ifndef EDDY_ENGINES_CORE_DEADLINES_H
#define EDDY_ENGINES_CORE_DEADLINES_H

#include "base/memory.h"

#include <stdint.h>

/* Zeroed, it is empty. Times that come in order wait in a queue, at O(1) each; the others in a binary heap. */
struct eddy_deadlines {
    struct eddy_buffer heap, queue;
    size_t queue_head;
    uint64_t turns;
};

void eddy_deadlines_push(struct eddy_deadlines *deadlines, int64_t due, uint32_t key);
/* INT64_MAX if there is none. */
int64_t eddy_deadlines_next(const struct eddy_deadlines *deadlines);
/* Takes out the earliest, which must exist, and returns its key. */
uint32_t eddy_deadlines_pop(struct eddy_deadlines *deadlines);
void eddy_deadlines_clear(struct eddy_deadlines *deadlines);
/* Whether what a snapshot gave is safe to read. */
bool eddy_deadlines_are_whole(const struct eddy_deadlines *deadlines);

#endif
