#include "ringbuf/log/framer.h"

#include "base/copy.h"
#include "ringbuf/log/block.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

enum { HEAP_BYTES = 1 << 20, MAX_ROW_SPANS = 1 << 30 };

void eddy_log_framer_free(struct eddy_log_framer *framer)
{
    free(framer->rows.data);
    free(framer->marks.data);
    free(framer->heap.data);
    free(framer->packed.data);
    free(framer->stored_ids.data);
    free(framer->new_symbols.data);
}

void eddy_log_framer_restart(struct eddy_log_framer *framer)
{
    framer->stored_ids.length = 0;
    framer->symbol_count = 0;
    framer->symbols_position = 0;
}

/* Copies the row's spans to the heap, and leaves their positions there in place of their addresses. */
static int keep_spans(struct eddy_log_framer *framer, char *row, struct eddy_error *err)
{
    const struct eddy_schema *schema = framer->options->schema;
    size_t start = framer->heap.length;
    for (const struct eddy_field *field = schema->fields; field < schema->fields + schema->count; field++) {
        if (!eddy_type_is_span(field->type))
            continue;
        eddy_span *span = (eddy_span *)(row + field->offset);
        size_t position = framer->heap.length, size = eddy_span_bytes(field->type, *span);
        if (span->length > MAX_ROW_SPANS || position - start + size > MAX_ROW_SPANS)
            return eddy_fail(err, EMSGSIZE, "column '%s' takes a row past the log's limit of 1 GiB", field->name);
        EDDY_TRY(eddy_log_put(&framer->heap, span->data, size, err));
        span->data = (const void *)position;
    }
    return 0;
}

ssize_t eddy_log_framer_take(struct eddy_log_framer *framer, const struct eddy_log_layout *layout,
                             const struct eddy_rows *rows, const uint32_t *marks, struct eddy_error *err)
{
    size_t size = layout->schema->row_size, count = MIN(rows->count, layout->block_rows - framer->count);
    char *room = eddy_log_room(&framer->rows, count * size, err);
    char *mark_room = eddy_log_room(&framer->marks, count * sizeof *marks, err);
    if (!room || !mark_room)
        return -ENOMEM;
    struct eddy_rows from = *rows;
    if (layout->schema->span_count > 0) {
        size_t taken = 0;
        for (; taken < count && framer->heap.length < HEAP_BYTES; taken++)
            EDDY_TRY(keep_spans(framer, eddy_copy_row(room + taken * size, eddy_row_at(&from, taken), size), err));
        count = taken;
    } else {
        for (size_t i = 0; i < count; i++)
            eddy_copy_row(room + i * size, eddy_row_at(&from, i), size);
    }
    if (marks)
        memcpy(mark_room, marks, count * sizeof *marks);
    else
        memset(mark_room, 0, count * sizeof *marks);
    framer->rows.length += count * size;
    framer->marks.length += count * sizeof *marks;
    framer->count += count;
    return (ssize_t)count;
}

/* Gives the cell its stored id. One that the dictionary does not know is the empty symbol, as it is for readers. */
static int add_symbol(struct eddy_log_framer *framer, eddy_symbol *cell, struct eddy_error *err)
{
    eddy_symbol id = *cell;
    eddy_span text = framer->options->symbols->text(framer->options->symbols, id);
    *cell = 0;
    if (text.length == 0)
        return 0;
    struct eddy_log_bytes *ids = &framer->stored_ids;
    size_t needed = ((size_t)id + 1) * sizeof id;
    if (needed > ids->length) {
        if (!eddy_log_room(ids, needed - ids->length, err))
            return -ENOMEM;
        memset(ids->data + ids->length, 0, needed - ids->length);
        ids->length = needed;
    }
    *cell = ((eddy_symbol *)ids->data)[id] = ++framer->symbol_count;
    EDDY_TRY(eddy_log_put(&framer->new_symbols, &(uint32_t){text.length}, sizeof(uint32_t), err));
    return eddy_log_put(&framer->new_symbols, text.data, text.length, err);
}

/* The inner loop, over symbols that have come before, makes no call and so keeps the table in registers. */
static int renumber(struct eddy_log_framer *framer, struct eddy_rows cells, struct eddy_error *err)
{
    for (char *cell = cells.first, *end = eddy_row_at(&cells, cells.count); cell < end; cell += cells.stride) {
        const eddy_symbol *ids = (const eddy_symbol *)framer->stored_ids.data;
        size_t known = framer->stored_ids.length / sizeof *ids;
        eddy_symbol id;
        while ((id = *(eddy_symbol *)cell) < known && ids[id] != 0) {
            *(eddy_symbol *)cell = ids[id];
            if ((cell += cells.stride) == end)
                return 0;
        }
        if (id != 0)
            EDDY_TRY(add_symbol(framer, (eddy_symbol *)cell, err));
    }
    return 0;
}

static int add_frame(struct eddy_log_framer *framer, struct eddy_log_segment *segment, struct eddy_log_frame *frame,
                     const char *payload, struct eddy_log_output *output, struct eddy_error *err)
{
    size_t header_size = segment->layout.header_size;
    char *header = eddy_log_room(&output->frames, header_size + frame->size, err);
    if (!header)
        return -ENOMEM;
    char *stored = header + header_size;
    if (frame->rows > 0 && !framer->options->uncompressed)
        frame->stored_size = eddy_log_compress(&framer->untried, payload, frame->size, stored);
    if (frame->stored_size > 0)
        frame->flags |= EDDY_FRAME_LZ4;
    else
        memcpy(stored, payload, frame->stored_size = frame->size);
    frame->offset = segment->next.offset;
    frame->position = segment->next.position;
    frame->symbols = framer->symbols_position;
    frame->payload_checksum = XXH3_64bits(stored, frame->stored_size);
    frame->checksum = eddy_log_frame_checksum(&segment->layout, frame);
    memcpy(header, frame, header_size);
    if (output->frames.length == 0)
        output->start = segment->next;
    output->frames.length += header_size + frame->stored_size;
    eddy_log_segment_pass(segment, frame);
    output->end_offset = segment->next.offset;
    return eddy_log_put(&output->index, frame, header_size, err);
}

static int add_symbol_frame(struct eddy_log_framer *framer, struct eddy_log_segment *segment,
                            const struct eddy_rows *rows, struct eddy_log_output *output, struct eddy_error *err)
{
    const struct eddy_schema *schema = framer->options->schema;
    uint32_t head[2] = {framer->symbol_count + 1, 0};
    framer->new_symbols.length = 0;
    EDDY_TRY(eddy_log_put(&framer->new_symbols, head, sizeof head, err));
    for (const struct eddy_field *field = schema->fields; field < schema->fields + schema->count; field++)
        if (field->type == EDDY_SYMBOL)
            EDDY_TRY(renumber(framer, (struct eddy_rows){rows->first + field->offset, rows->stride, rows->count}, err));
    head[1] = framer->symbol_count + 1 - head[0];
    if (head[1] == 0)
        return 0;
    if (framer->new_symbols.length > EDDY_LOG_MAX_PAYLOAD)
        return eddy_fail(err, EMSGSIZE, "the symbols of %zu rows are too long for the log", rows->count);
    memcpy(framer->new_symbols.data, head, sizeof head);
    struct eddy_log_frame frame = {.size = framer->new_symbols.length};
    EDDY_TRY(add_frame(framer, segment, &frame, framer->new_symbols.data, output, err));
    framer->symbols_position = frame.position;
    return 0;
}

/* From both ends at once, which halves the chains of comparisons that wait for one another. */
EDDY_INLINE struct eddy_log_range measure(size_t size, struct eddy_rows cells)
{
    struct eddy_log_range range = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; 2 * i < cells.count; i++) {
        int64_t early = eddy_load_int(size, eddy_row_at(&cells, i));
        int64_t late = eddy_load_int(size, eddy_row_at(&cells, cells.count - 1 - i));
        range = (struct eddy_log_range){MIN(range.low, MIN(early, late)), MAX(range.high, MAX(early, late))};
    }
    return range;
}

static int add_row_frame(struct eddy_log_framer *framer, struct eddy_log_segment *segment, size_t first, size_t count,
                         struct eddy_log_output *output, struct eddy_error *err)
{
    const struct eddy_schema *schema = framer->options->schema;
    struct eddy_rows rows = {framer->rows.data + first * schema->row_size, schema->row_size, count};
    const uint32_t *marks = (const uint32_t *)framer->marks.data + first;
    EDDY_TRY(add_symbol_frame(framer, segment, &rows, output, err));
    struct eddy_log_frame frame = {.rows = count};
    if (EDDY_LOG_ENDS_BATCH(marks[count - 1]))
        frame.flags = EDDY_FRAME_ENDS_BATCH;
    for (size_t i = 0; i < segment->layout.indexed_count; i++) {
        const struct eddy_field *field = &schema->fields[segment->layout.indexed[i]];
        struct eddy_rows cells = {rows.first + field->offset, rows.stride, count};
        frame.ranges[i] = eddy_type_size(field->type) == 8 ? measure(8, cells) : measure(4, cells);
    }
    char *packed = eddy_log_room(&framer->packed, eddy_log_pack_bound(schema, count, framer->heap.length), err);
    if (!packed)
        return -ENOMEM;
    frame.size = eddy_log_pack(schema, &rows, marks, framer->heap.data, framer->options->uncompressed, packed);
    return add_frame(framer, segment, &frame, packed, output, err);
}

/* A frame ends a batch or lies within one, so that a log can be cut to whole batches between frames. */
int eddy_log_framer_emit(struct eddy_log_framer *framer, struct eddy_log_segment *segment,
                         struct eddy_log_output *output, struct eddy_error *err)
{
    const uint32_t *marks = (const uint32_t *)framer->marks.data;
    size_t whole = framer->count;
    while (whole > 0 && !EDDY_LOG_ENDS_BATCH(marks[whole - 1]))
        whole--;
    if (whole > 0)
        EDDY_TRY(add_row_frame(framer, segment, 0, whole, output, err));
    if (whole < framer->count)
        EDDY_TRY(add_row_frame(framer, segment, whole, framer->count - whole, output, err));
    framer->count = framer->rows.length = framer->marks.length = framer->heap.length = 0;
    return 0;
}
