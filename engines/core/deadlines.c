#include "engines/core/deadlines.h"

#include <stdbool.h>
#include <string.h>

/* Snapshots hold these as they lie, so there is no padding. */
struct eddy_deadline {
    int64_t due;
    uint64_t turn, key;
};

static bool is_before(const struct eddy_deadline *a, const struct eddy_deadline *b)
{
    return a->due != b->due ? a->due < b->due : a->turn < b->turn;
}

static void push_heap(struct eddy_buffer *buffer, struct eddy_deadline added)
{
    size_t at = buffer->length / sizeof added;
    eddy_buffer_extend(buffer, sizeof added);
    struct eddy_deadline *heap = (struct eddy_deadline *)buffer->data;
    for (; at > 0 && is_before(&added, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = added;
}

static void pop_heap(struct eddy_buffer *buffer)
{
    struct eddy_deadline *heap = (struct eddy_deadline *)buffer->data;
    buffer->length -= sizeof *heap;
    size_t count = buffer->length / sizeof *heap, at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && is_before(&heap[child + 1], &heap[child]);
        if (!is_before(&heap[child], &heap[count]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
}

void eddy_deadlines_push(struct eddy_deadlines *deadlines, int64_t due, uint32_t key)
{
    struct eddy_deadline added = {due, deadlines->turns++, key};
    struct eddy_buffer *queue = &deadlines->queue;
    if (queue->length > 0 && due < ((struct eddy_deadline *)(queue->data + queue->length))[-1].due)
        push_heap(&deadlines->heap, added);
    else
        *(struct eddy_deadline *)eddy_buffer_extend(queue, sizeof added) = added;
}

static const struct eddy_deadline *earliest(const struct eddy_deadlines *deadlines)
{
    const struct eddy_deadline *top = deadlines->heap.length ? (struct eddy_deadline *)deadlines->heap.data : NULL;
    if (deadlines->queue.length == 0)
        return top;
    const struct eddy_deadline *front = (struct eddy_deadline *)(deadlines->queue.data + deadlines->queue_head);
    return top && is_before(top, front) ? top : front;
}

int64_t eddy_deadlines_next(const struct eddy_deadlines *deadlines)
{
    const struct eddy_deadline *next = earliest(deadlines);
    return next ? next->due : INT64_MAX;
}

uint32_t eddy_deadlines_pop(struct eddy_deadlines *deadlines)
{
    const struct eddy_deadline *next = earliest(deadlines);
    struct eddy_buffer *queue = &deadlines->queue;
    uint32_t key = (uint32_t)next->key;
    if ((const char *)next == deadlines->heap.data) {
        pop_heap(&deadlines->heap);
        return key;
    }
    deadlines->queue_head += sizeof *next;
    if (2 * deadlines->queue_head >= queue->length) {
        queue->length -= deadlines->queue_head;
        memmove(queue->data, queue->data + deadlines->queue_head, queue->length);
        deadlines->queue_head = 0;
    }
    return key;
}

void eddy_deadlines_clear(struct eddy_deadlines *deadlines)
{
    deadlines->heap.length = deadlines->queue.length = deadlines->queue_head = 0;
}

bool eddy_deadlines_are_whole(const struct eddy_deadlines *deadlines)
{
    size_t size = sizeof(struct eddy_deadline), head = deadlines->queue_head, queued = deadlines->queue.length;
    return deadlines->heap.length % size == 0 && queued % size == 0 && head % size == 0 && (head == 0 || head < queued);
}
