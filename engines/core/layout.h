/* The layout of a record, such as a key's entry: plain bytes, and parts that own memory or hold symbols.
 * From it the core frees, measures, saves and loads records, so that no engine does. A record starts as zeros and may
 * be moved. Its plain bytes hold no pointer and no symbol id. */
#ifndef EDDY_ENGINES_CORE_LAYOUT_H
#define EDDY_ENGINES_CORE_LAYOUT_H

#include "engines/core/deque.h"
#include "engines/core/image.h"

struct eddy_kernel;

enum { EDDY_LAYOUT_PARTS = 40 };

/* Zeroed, it is empty. What it points to must outlive it. */
struct eddy_layout {
    size_t size;
    size_t count;
    struct eddy_part {
        enum { EDDY_PART_BUFFER, EDDY_PART_KERNEL, EDDY_PART_DEQUE, EDDY_PART_ROW, EDDY_PART_LIST } kind;
        size_t offset;
        const void *shape; /* the kernel, the schema, or the items' layout */
    } parts[EDDY_LAYOUT_PARTS];
};

/* Each adds a part at the end, aligned to 8, and returns its offset. */
size_t eddy_layout_add_bytes(struct eddy_layout *layout, size_t size);
/* A struct eddy_buffer of plain bytes. */
size_t eddy_layout_add_buffer(struct eddy_layout *layout);
size_t eddy_layout_add_kernel(struct eddy_layout *layout, const struct eddy_kernel *kernel);
size_t eddy_layout_add_deque(struct eddy_layout *layout, const struct eddy_schema *schema);
size_t eddy_layout_add_held_row(struct eddy_layout *layout, const struct eddy_schema *schema);
/* A struct eddy_buffer whose `length` bytes are records of `items`, side by side. */
size_t eddy_layout_add_list(struct eddy_layout *layout, const struct eddy_layout *items);

/* Frees what the record owns, and zeroes it. */
void eddy_record_release(const struct eddy_layout *layout, void *record);
/* The bytes that it owns outside itself. */
size_t eddy_record_memory(const struct eddy_layout *layout, void *record);
void eddy_record_save(const struct eddy_layout *layout, void *record, struct eddy_buffer *out);
/* Into a record that owns nothing. It can be released afterwards even if the image is broken. */
void eddy_record_load(const struct eddy_layout *layout, void *record, struct eddy_image *image);

#endif
