#include "agent/replay/merge.h"

#include "base/copy.h"

#include <stdlib.h>
#include <sys/param.h>

enum { STAGE_BYTES = 16384, LONG_RUN = 32 };

EDDY_INLINE bool row_precedes(const struct eddy_head *head, size_t row, const struct eddy_head *other)
{
    int64_t time = eddy_chunk_times(&head->chunk)[row];
    if (time != other->time)
        return time < other->time;
    int order = head->chunk.ties[0] ? eddy_chunk_compare_ties(&head->chunk, row, &other->chunk, other->row) : 0;
    return order != 0 ? order < 0 : head->input < other->input;
}

EDDY_INLINE bool precedes(const struct eddy_head *a, const struct eddy_head *b)
{
    return a->time != b->time ? a->time < b->time : row_precedes(a, a->row, b);
}

EDDY_INLINE size_t earlier_child(const struct eddy_merge *merge, size_t at)
{
    size_t child = 2 * at + 1;
    return child + (child + 1 < merge->heap_count && precedes(merge->heap[child + 1], merge->heap[child]));
}

EDDY_INLINE void sift_down(struct eddy_merge *merge, size_t at)
{
    struct eddy_head **heap = merge->heap, *head = heap[at];
    for (size_t child; (child = earlier_child(merge, at)) < merge->heap_count && precedes(heap[child], head);
         at = child)
        heap[at] = heap[child];
    heap[at] = head;
}

static int next_chunk(struct eddy_merge *merge, struct eddy_head *head, struct eddy_error *err)
{
    size_t piece = head->piece;
    eddy_chunk_free(&head->chunk);
    head->row = 0;
    struct eddy_chunk chunk;
    int status = eddy_feed_next(merge->feed, head->input, &chunk, &head->piece, err);
    if (status > 0) {
        head->chunk = chunk;
        head->time = eddy_chunk_times(&chunk)[0];
    }
    merge->piece_ended |= head->piece != piece && !eddy_table_schema(merge->inputs[head->input].value);
    return status;
}

static void aim(struct eddy_merge *merge, struct eddy_sink *direct)
{
    merge->direct = direct;
    merge->stage.stride = direct ? direct->schema->row_size : 1;
    merge->stage_room = MAX(STAGE_BYTES / merge->stage.stride, LONG_RUN);
    merge->stage.first = eddy_realloc(merge->stage.first, merge->stage_room, merge->stage.stride);
}

int eddy_merge_open(struct eddy_merge *merge, struct eddy_error *err)
{
    merge->heads = eddy_alloc(merge->input_count, sizeof *merge->heads);
    merge->heap = eddy_alloc(merge->input_count, sizeof *merge->heap);
    merge->parts = eddy_alloc(merge->output_count, sizeof *merge->parts);
    for (size_t i = 0; i < merge->output_count; i++)
        merge->parts[i].schema = merge->outputs[i]->schema;
    aim(merge, merge->output_count == 1 ? merge->outputs[0] : NULL);
    for (size_t i = 0; i < merge->input_count; i++) {
        merge->heads[i].input = i;
        EDDY_TRY(next_chunk(merge, &merge->heads[i], err));
        if (merge->heads[i].chunk.count > 0)
            merge->heap[merge->heap_count++] = &merge->heads[i];
    }
    for (size_t at = merge->heap_count; at-- > 0;)
        sift_down(merge, at);
    return 0;
}

void eddy_merge_close(struct eddy_merge *merge)
{
    for (size_t i = 0; i < merge->input_count; i++)
        eddy_chunk_free(&merge->heads[i].chunk);
    for (size_t i = 0; i < merge->output_count; i++)
        eddy_chunk_free(&merge->parts[i]);
    free(merge->heads);
    free(merge->heap);
    free(merge->parts);
    free(merge->stage.first);
}

void eddy_merge_single_out(struct eddy_merge *merge, size_t input)
{
    merge->heap[0] = &merge->heads[input];
    merge->heap_count = 1;
    aim(merge, merge->outputs[merge->inputs[input].output]);
}

static int flush_stage(struct eddy_merge *merge, struct eddy_error *err)
{
    struct eddy_rows rows = merge->stage;
    merge->stage.count = 0;
    return rows.count > 0 ? eddy_sink_write(merge->direct, &rows, err) : 0;
}

/* Passes on the next `count` rows of the earliest input. */
EDDY_INLINE int emit(struct eddy_merge *merge, size_t count, struct eddy_error *err)
{
    struct eddy_head *head = merge->heap[0];
    struct eddy_rows rows = eddy_chunk_rows(&head->chunk, head->row, count);
    if (!merge->direct) {
        eddy_chunk_add(&merge->parts[merge->inputs[head->input].output], &rows);
    } else if (count >= LONG_RUN) {
        EDDY_TRY(flush_stage(merge, err));
        EDDY_TRY(eddy_sink_write(merge->direct, &rows, err));
    } else {
        if (merge->stage.count + count > merge->stage_room)
            EDDY_TRY(flush_stage(merge, err));
        eddy_copy_row(eddy_row_at(&merge->stage, merge->stage.count), rows.first, count * rows.stride);
        merge->stage.count += count;
    }
    const int64_t *times = eddy_chunk_times(&head->chunk);
    head->row += count;
    merge->last_time = times[head->row - 1];
    if (head->row < head->chunk.count) {
        head->time = times[head->row];
    } else {
        EDDY_TRY(flush_stage(merge, err)); /* staged rows borrow the chunk's spans */
        EDDY_TRY(next_chunk(merge, head, err));
        if (head->chunk.count == 0)
            merge->heap[0] = merge->heap[--merge->heap_count];
    }
    if (merge->heap_count > 1)
        sift_down(merge, 0);
    return 0;
}

/* How many rows, up to `most`, the earliest input has before any other's next. */
EDDY_INLINE size_t run_length(const struct eddy_merge *merge, size_t most)
{
    const struct eddy_head *head = merge->heap[0];
    size_t end = head->row + MIN(head->chunk.count - head->row, most), row = head->row + 1;
    if (merge->heap_count == 1)
        return end - head->row;
    const struct eddy_head *second = merge->heap[earlier_child(merge, 0)];
    while (row < end && row_precedes(head, row, second))
        row++;
    return row - head->row;
}

ssize_t eddy_merge_take(struct eddy_merge *merge, size_t most, bool by_piece, struct eddy_error *err)
{
    size_t taken = 0;
    while (taken < most && merge->heap_count > 0 && !(by_piece && merge->piece_ended)) {
        size_t count = run_length(merge, most - taken);
        EDDY_TRY(emit(merge, count, err));
        taken += count;
    }
    return (ssize_t)taken;
}

int eddy_merge_finish_time(struct eddy_merge *merge, struct eddy_error *err)
{
    while (merge->heap_count > 0 && merge->heap[0]->time == merge->last_time) {
        const struct eddy_head *head = merge->heap[0];
        const int64_t *times = eddy_chunk_times(&head->chunk) + head->row;
        size_t most = merge->heap_count == 1 || !head->chunk.ties[0] ? head->chunk.count - head->row : 1, count = 1;
        while (count < most && times[count] == times[0])
            count++;
        EDDY_TRY(emit(merge, count, err));
    }
    return 0;
}

int eddy_merge_end_batch(struct eddy_merge *merge, size_t output, int status, struct eddy_error *err)
{
    struct eddy_sink *sink = merge->outputs[output];
    struct eddy_chunk *part = &merge->parts[output];
    if (sink != merge->direct && (part->count == 0 || status < 0))
        return MIN(status, 0);
    struct eddy_rows rows = eddy_chunk_rows(part, 0, part->count);
    if (status >= 0)
        status = sink == merge->direct ? flush_stage(merge, err) : eddy_sink_write(sink, &rows, err);
    status = eddy_sink_finish(sink, status, err);
    eddy_chunk_clear(part);
    return status < 0 ? status : 1;
}
