#include "engines/core/deque.h"

#include <string.h>

void eddy_deque_make_room(struct eddy_deque *deque, size_t bytes)
{
    size_t live = eddy_deque_bytes(deque);
    /* Moving only once a third is popped keeps a push O(1). */
    if (deque->head > 0 && 2 * deque->head >= live) {
        memmove(deque->rows.data, eddy_deque_front(deque), live);
        deque->rows.length = live;
        deque->head = 0;
    } else {
        eddy_buffer_grow(&deque->rows, deque->rows.length + bytes);
    }
}

static size_t span_bytes(const struct eddy_schema *schema, const char *row)
{
    size_t bytes = 0;
    for (const struct eddy_field *field = schema->fields; field < schema->fields + schema->count; field++)
        if (eddy_type_is_span(field->type))
            bytes += eddy_whole_words(eddy_span_bytes(field->type, *(const eddy_span *)(row + field->offset)));
    return bytes;
}

/* `spans` has room for them. */
static void move_spans(const struct eddy_schema *schema, char *row, struct eddy_buffer *spans)
{
    for (const struct eddy_field *field = schema->fields; field < schema->fields + schema->count; field++) {
        if (!eddy_type_is_span(field->type))
            continue;
        eddy_span *span = (eddy_span *)(row + field->offset);
        size_t bytes = eddy_span_bytes(field->type, *span);
        span->data = bytes ? memcpy(spans->data + spans->length, span->data, bytes) : "";
        spans->length += eddy_whole_words(bytes);
    }
}

void eddy_deque_own_back(struct eddy_deque *deque, const struct eddy_schema *schema)
{
    struct eddy_buffer *spans = &((struct eddy_whole_deque *)deque)->spans;
    char *back = eddy_deque_back(deque, schema);
    if (back == eddy_deque_front(deque))
        spans->length = 0;
    if (span_bytes(schema, back) <= spans->capacity - spans->length) {
        move_spans(schema, back, spans);
        return;
    }
    /* Full: the live rows' bytes go to a buffer with room for as much again as this walk cost. */
    struct eddy_rows rows = eddy_deque_rows(deque, schema);
    size_t live = eddy_deque_bytes(deque);
    for (size_t i = 0; i < rows.count; i++)
        live += span_bytes(schema, eddy_row_at(&rows, i));
    struct eddy_buffer fresh = {0};
    eddy_buffer_grow(&fresh, 2 * live);
    for (size_t i = 0; i < rows.count; i++)
        move_spans(schema, eddy_row_at(&rows, i), &fresh);
    eddy_buffer_free(spans);
    *spans = fresh;
}

void eddy_deque_free(struct eddy_deque *deque, const struct eddy_schema *schema)
{
    eddy_buffer_free(&deque->rows);
    deque->head = 0;
    if (schema->span_count)
        eddy_buffer_free(&((struct eddy_whole_deque *)deque)->spans);
}

void eddy_held_row_own(void *held, const struct eddy_schema *schema)
{
    struct eddy_buffer *spans = eddy_held_row_spans(held, schema);
    spans->length = 0;
    eddy_buffer_grow(spans, span_bytes(schema, held));
    move_spans(schema, held, spans);
}
