/* Work on long vectors, spread over the cores that the calling thread may use. The threads last for one call, and
 * inherit its affinity: so they keep off an agent's spinning cores, and a pinned thread works alone. */
#ifndef EDDY_SCRIPT_EVAL_PARALLEL_H
#define EDDY_SCRIPT_EVAL_PARALLEL_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    EDDY_MOST_THREADS = 64,
    EDDY_TASK_ROWS = 1 << 14, /* a grain for work that costs a nanosecond or so for each row */
};

/* How many threads repay their start on so many rows: 1 for few, and inside a task that already has others beside it.
 * $EDDY_THREADS stands in for the number of cores, unless there is only one. */
size_t eddy_threads_for(size_t rows);

struct eddy_task {
    size_t number, first, end; /* the items [first, end) */
    size_t thread;             /* below the number of threads; the caller's is 0 */
    struct eddy_error *err;
};

typedef int eddy_task_fn(void *context, const struct eddy_task *task);

/* Runs `count` items as tasks of `grain` each, which begin in order. After a failure no more begin, and that of the
 * lowest task is returned, whichever came first. `err` may be NULL if none can fail. */
int eddy_spread(size_t threads, size_t count, size_t grain, eddy_task_fn *run, void *context, struct eddy_error *err);

/* The grain that makes at most so many tasks. */
static inline size_t eddy_grain_for(size_t count, size_t tasks)
{
    return count / tasks + 1;
}

#endif
