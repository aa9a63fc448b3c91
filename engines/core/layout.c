#include "engines/core/layout.h"

#include "script/compile/kernel.h"

#include <assert.h>
#include <string.h>

size_t eddy_layout_add_bytes(struct eddy_layout *layout, size_t size)
{
    size_t offset = layout->size;
    layout->size += eddy_whole_words(size);
    return offset;
}

static size_t add_part(struct eddy_layout *layout, struct eddy_part part, size_t size)
{
    assert(layout->count < EDDY_LAYOUT_PARTS);
    part.offset = eddy_layout_add_bytes(layout, size);
    layout->parts[layout->count++] = part;
    return part.offset;
}

size_t eddy_layout_add_buffer(struct eddy_layout *layout)
{
    return add_part(layout, (struct eddy_part){.kind = EDDY_PART_BUFFER}, sizeof(struct eddy_buffer));
}

size_t eddy_layout_add_kernel(struct eddy_layout *layout, const struct eddy_kernel *kernel)
{
    if (kernel->buffer_count == 0)
        return eddy_layout_add_bytes(layout, kernel->state_size);
    return add_part(layout, (struct eddy_part){.kind = EDDY_PART_KERNEL, .shape = kernel}, kernel->state_size);
}

size_t eddy_layout_add_deque(struct eddy_layout *layout, const struct eddy_schema *schema)
{
    return add_part(layout, (struct eddy_part){.kind = EDDY_PART_DEQUE, .shape = schema}, eddy_deque_size(schema));
}

size_t eddy_layout_add_held_row(struct eddy_layout *layout, const struct eddy_schema *schema)
{
    return add_part(layout, (struct eddy_part){.kind = EDDY_PART_ROW, .shape = schema}, eddy_held_row_size(schema));
}

size_t eddy_layout_add_list(struct eddy_layout *layout, const struct eddy_layout *items)
{
    return add_part(layout, (struct eddy_part){.kind = EDDY_PART_LIST, .shape = items}, sizeof(struct eddy_buffer));
}

/* The part's buffer number `index`, or NULL past its last. */
static struct eddy_buffer *buffer_of(const struct eddy_part *part, char *record, size_t index)
{
    char *at = record + part->offset;
    switch (part->kind) {
    case EDDY_PART_KERNEL: {
        const struct eddy_kernel *kernel = part->shape;
        return index < kernel->buffer_count ? (struct eddy_buffer *)(at + kernel->buffer_offsets[index]) : NULL;
    }
    case EDDY_PART_ROW:
        return index == 0 ? eddy_held_row_spans(at, part->shape) : NULL;
    case EDDY_PART_DEQUE:
        if (index == 1 && ((const struct eddy_schema *)part->shape)->span_count)
            return &((struct eddy_whole_deque *)at)->spans;
        return index == 0 ? &((struct eddy_deque *)at)->rows : NULL;
    default:
        return index == 0 ? (struct eddy_buffer *)at : NULL;
    }
}

/* No rows unless the part is a list. */
static struct eddy_rows items_of(const struct eddy_part *part, char *record)
{
    if (part->kind != EDDY_PART_LIST)
        return (struct eddy_rows){0};
    const struct eddy_buffer *list = buffer_of(part, record, 0);
    size_t size = ((const struct eddy_layout *)part->shape)->size;
    return (struct eddy_rows){list->data, size, size ? list->length / size : 0};
}

void eddy_record_release(const struct eddy_layout *layout, void *record)
{
    for (const struct eddy_part *part = layout->parts; part < layout->parts + layout->count; part++) {
        struct eddy_rows items = items_of(part, record);
        for (size_t i = 0; i < items.count; i++)
            eddy_record_release(part->shape, eddy_row_at(&items, i));
        struct eddy_buffer *buffer;
        for (size_t i = 0; (buffer = buffer_of(part, record, i)); i++)
            eddy_buffer_free(buffer);
    }
    memset(record, 0, layout->size);
}

size_t eddy_record_memory(const struct eddy_layout *layout, void *record)
{
    size_t bytes = 0;
    for (const struct eddy_part *part = layout->parts; part < layout->parts + layout->count; part++) {
        struct eddy_rows items = items_of(part, record);
        for (size_t i = 0; i < items.count; i++)
            bytes += eddy_record_memory(part->shape, eddy_row_at(&items, i));
        const struct eddy_buffer *buffer;
        for (size_t i = 0; (buffer = buffer_of(part, record, i)); i++)
            bytes += buffer->capacity;
    }
    return bytes;
}

static void save_part(const struct eddy_part *part, char *record, struct eddy_buffer *out)
{
    char *at = record + part->offset;
    if (part->kind == EDDY_PART_ROW) {
        eddy_image_put_row(out, part->shape, at);
    } else if (part->kind == EDDY_PART_DEQUE) {
        struct eddy_rows rows = eddy_deque_rows((struct eddy_deque *)at, part->shape);
        eddy_image_put_number(out, rows.count);
        for (size_t i = 0; i < rows.count; i++)
            eddy_image_put_row(out, part->shape, eddy_row_at(&rows, i));
    } else if (part->kind == EDDY_PART_LIST) {
        struct eddy_rows items = items_of(part, record);
        eddy_image_put_number(out, items.count);
        for (size_t i = 0; i < items.count; i++)
            eddy_record_save(part->shape, eddy_row_at(&items, i), out);
    } else {
        const struct eddy_buffer *buffer;
        for (size_t i = 0; (buffer = buffer_of(part, record, i)); i++)
            eddy_image_put_bytes(out, buffer->data, buffer->length);
    }
}

void eddy_record_save(const struct eddy_layout *layout, void *record, struct eddy_buffer *out)
{
    eddy_image_put_bytes(out, record, layout->size);
    for (size_t i = 0; i < layout->count; i++)
        save_part(&layout->parts[i], record, out);
}

static void load_part(const struct eddy_part *part, char *record, struct eddy_image *image)
{
    char *at = record + part->offset;
    struct eddy_buffer *buffer;
    for (size_t i = 0; (buffer = buffer_of(part, record, i)); i++)
        *buffer = (struct eddy_buffer){0};
    if (part->kind == EDDY_PART_ROW) {
        eddy_held_row_set(at, part->shape, eddy_image_row(image, part->shape));
    } else if (part->kind == EDDY_PART_DEQUE) {
        eddy_deque_clear((struct eddy_deque *)at);
        for (size_t left = eddy_image_count(image); left > 0 && !image->broken; left--)
            eddy_deque_push((struct eddy_deque *)at, part->shape, eddy_image_row(image, part->shape));
    } else if (part->kind == EDDY_PART_LIST) {
        const struct eddy_layout *items = part->shape;
        for (size_t left = eddy_image_count(image); left > 0 && !image->broken; left--)
            eddy_record_load(items, eddy_buffer_extend((struct eddy_buffer *)at, items->size), image);
    } else {
        for (size_t i = 0; (buffer = buffer_of(part, record, i)); i++) {
            eddy_span bytes = eddy_image_bytes(image);
            eddy_buffer_append(buffer, bytes.data, bytes.length);
        }
    }
}

void eddy_record_load(const struct eddy_layout *layout, void *record, struct eddy_image *image)
{
    eddy_image_copy(image, record, layout->size);
    for (size_t i = 0; i < layout->count; i++)
        load_part(&layout->parts[i], record, image);
}
