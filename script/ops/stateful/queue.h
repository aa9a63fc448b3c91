/* Records that leave in the order in which they came, in one piece of memory. Zeroed, it is empty. */
#ifndef EDDY_SCRIPT_OPS_STATEFUL_QUEUE_H
#define EDDY_SCRIPT_OPS_STATEFUL_QUEUE_H

#include "base/memory.h"

#include <string.h>

struct eddy_queue {
    struct eddy_buffer bytes;
    size_t start; /* of the oldest record */
};

static inline size_t eddy_queue_bytes(const struct eddy_queue *queue)
{
    return queue->bytes.length - queue->start;
}

static inline void *eddy_queue_front(const struct eddy_queue *queue)
{
    return queue->bytes.data + queue->start;
}

/* Earlier pointers into the queue lapse. It closes up once half has left, which costs each byte one move. */
static inline void *eddy_queue_push(struct eddy_queue *queue, size_t size)
{
    if (queue->start >= 64 && queue->start >= eddy_queue_bytes(queue)) {
        memcpy(queue->bytes.data, eddy_queue_front(queue), eddy_queue_bytes(queue));
        queue->bytes.length -= queue->start;
        queue->start = 0;
    }
    return eddy_buffer_extend(&queue->bytes, size);
}

static inline void eddy_queue_pop(struct eddy_queue *queue, size_t size)
{
    queue->start += size;
}

#endif
