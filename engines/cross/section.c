#include "engines/cross/section.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { LEAF_ROWS = 4 };

void eddy_section_set(struct eddy_section *section, size_t row_size, size_t position, const void *row)
{
    if (position == section->count) {
        eddy_buffer_extend(&section->rows, row_size);
        section->count++;
    }
    eddy_row_copy(section->rows.data + position * row_size, row, row_size);
    if (section->leaves == 0)
        return;
    uint32_t leaf = (uint32_t)(position / LEAF_ROWS);
    size_t depth = (size_t)__builtin_ctzl(section->leaves) + 1;
    if (leaf >= section->leaves || section->changed.length / sizeof leaf * depth > 2 * section->leaves)
        section->leaves = 0;
    else
        eddy_buffer_append(&section->changed, &leaf, sizeof leaf);
}

void eddy_section_insert(struct eddy_section *section, size_t row_size, size_t position, const void *row)
{
    if (position < section->count) {
        char *end = eddy_buffer_extend(&section->rows, row_size), *at = section->rows.data + position * row_size;
        memmove(at + row_size, at, (size_t)(end - at));
        section->count++;
        section->leaves = 0;
    }
    eddy_section_set(section, row_size, position, row);
}

void eddy_section_remove(struct eddy_section *section, size_t row_size, size_t position)
{
    char *at = section->rows.data + position * row_size;
    memmove(at, at + row_size, (--section->count - position) * row_size);
    section->rows.length -= row_size;
    section->leaves = 0;
}

void eddy_section_clear(struct eddy_section *section)
{
    section->rows.length = section->count = section->leaves = 0;
}

void eddy_section_free(struct eddy_section *section)
{
    for (size_t i = 0; i < section->ladder_count; i++) {
        eddy_unref(section->ladders[i].marks);
        eddy_buffer_free(&section->ladders[i].rows);
        eddy_buffer_free(&section->ladders[i].sorted_marks);
        eddy_buffer_free(&section->ladders[i].moved);
    }
    free(section->ladders);
    eddy_buffer_free(&section->rows);
    eddy_buffer_free(&section->tree);
    eddy_buffer_free(&section->changed);
    *section = (struct eddy_section){0};
}

/* Runs the rows of `count` leaves, from `first` on, into their states, which are new. */
static int fill_leaves(struct eddy_section *section, size_t row_size, struct eddy_kernel *kernel,
                       struct eddy_stream *streams, size_t first, size_t count, struct eddy_error *err)
{
    char *states[256];
    size_t end = MIN((first + count) * LEAF_ROWS, section->count);
    for (size_t row = first * LEAF_ROWS, rows; row < end; row += rows) {
        rows = MIN(end - row, EDDY_COUNT(states));
        for (size_t i = 0; i < rows; i++)
            states[i] = section->tree.data + (section->leaves + (row + i) / LEAF_ROWS) * kernel->state_size;
        streams[0] = (struct eddy_stream){section->rows.data + row * row_size, row_size};
        EDDY_TRY(kernel->step(kernel, states, streams, rows, err));
    }
    return 0;
}

static void join_children(const struct eddy_kernel *kernel, char *tree, size_t node)
{
    size_t size = kernel->state_size;
    /* Word by word, as they were just stored: a wider load would wait for the stores to reach the cache. */
    for (size_t at = 0; at < size; at += sizeof(uint64_t))
        *(uint64_t *)(tree + node * size + at) = *(const volatile uint64_t *)(tree + 2 * node * size + at);
    eddy_kernel_merge(kernel, tree + node * size, tree + (2 * node + 1) * size);
}

char *eddy_section_aggregate(struct eddy_section *section, size_t row_size, struct eddy_kernel *kernel,
                             struct eddy_stream *streams, struct eddy_error *err)
{
    size_t size = kernel->state_size;
    int status = 0;
    if (section->leaves == 0) {
        for (section->leaves = 1; section->leaves * LEAF_ROWS < section->count;)
            section->leaves *= 2;
        section->tree.length = section->changed.length = 0;
        memset(eddy_buffer_extend(&section->tree, 2 * section->leaves * size), 0, 2 * section->leaves * size);
        status = fill_leaves(section, row_size, kernel, streams, 0, section->leaves, err);
        for (size_t node = section->leaves - 1; node > 0; node--)
            join_children(kernel, section->tree.data, node);
    }
    const uint32_t *changed = (const uint32_t *)section->changed.data;
    for (size_t i = 0; i < section->changed.length / sizeof *changed && status == 0; i++) {
        size_t node = section->leaves + changed[i];
        memset(section->tree.data + node * size, 0, size);
        status = fill_leaves(section, row_size, kernel, streams, changed[i], 1, err);
        while (node /= 2)
            join_children(kernel, section->tree.data, node);
    }
    section->changed.length = 0;
    if (status < 0)
        section->leaves = 0;
    return status < 0 ? NULL : section->tree.data + size;
}

EDDY_INLINE int64_t mark_of(eddy_type type, const void *values, size_t row)
{
    eddy_cell cell = eddy_cell_load(type, (const int64_t *)values + row);
    if (type == EDDY_LONG || eddy_cell_is_null(type, cell))
        return type == EDDY_LONG ? cell.i : EDDY_NULL_INT;
    cell.f += 0; /* -0 is 0 */
    return cell.i < 0 ? cell.i ^ INT64_MAX : cell.i;
}

/* Brings the marks up to date, and lists the rows whose mark is new. `flip` is -1 for a falling order, else 0. */
EDDY_INLINE size_t find_moved(struct eddy_ladder *ladder, eddy_type type, const void *values, size_t count,
                              int64_t flip)
{
    size_t known = ladder->marks->count, found = 0;
    eddy_vector_resize(ladder->marks, count);
    int64_t *marks = ladder->marks->cells;
    uint32_t *moved = eddy_buffer_room(&ladder->moved, count * sizeof *moved);
    for (size_t row = 0; row < count; row++) {
        int64_t mark = mark_of(type, values, row) ^ flip;
        if (row >= known || mark != marks[row]) {
            marks[row] = mark;
            moved[found++] = (uint32_t)row;
        }
    }
    return found;
}

/* Takes out the rows that have moved or gone, and merges the moved ones in again from the back. */
static void reorder(struct eddy_ladder *ladder, size_t moved_count)
{
    size_t count = ladder->marks->count, before = ladder->rows.length / sizeof(uint32_t), kept = 0;
    if (count > before) {
        eddy_buffer_room(&ladder->rows, (count - before) * sizeof(uint32_t));
        eddy_buffer_room(&ladder->sorted_marks, (count - before) * sizeof(int64_t));
    }
    uint32_t *rows = (uint32_t *)ladder->rows.data, *moved = (uint32_t *)ladder->moved.data;
    int64_t *sorted = (int64_t *)ladder->sorted_marks.data, *marks = ladder->marks->cells;
    for (size_t i = 0; i < before; i++) {
        bool stays = rows[i] < count && marks[rows[i]] == sorted[i];
        rows[kept] = rows[i];
        sorted[kept] = sorted[i];
        kept += stays;
    }
    eddy_sort_positions(moved, moved_count, &ladder->marks, NULL, 1);
    for (size_t left = moved_count; left > 0; left--) {
        uint32_t row = moved[left - 1];
        size_t low = 0, high = kept;
        while (low < high) {
            size_t middle = (low + high) / 2;
            bool after = sorted[middle] > marks[row] || (sorted[middle] == marks[row] && rows[middle] > row);
            high = after ? middle : high;
            low = after ? low : middle + 1;
        }
        memmove(rows + low + left, rows + low, (kept - low) * sizeof *rows);
        memmove(sorted + low + left, sorted + low, (kept - low) * sizeof *sorted);
        kept = low;
        rows[low + left - 1] = row;
        sorted[low + left - 1] = marks[row];
    }
    ladder->rows.length = count * sizeof *rows;
    ladder->sorted_marks.length = count * sizeof *sorted;
}

void eddy_section_rank(struct eddy_section *section, size_t index, const struct eddy_ranking *ranking, eddy_type type,
                       const void *values, void *ranks)
{
    while (section->ladder_count <= index) {
        section->ladders = eddy_realloc(section->ladders, section->ladder_count + 1, sizeof *section->ladders);
        section->ladders[section->ladder_count++] = (struct eddy_ladder){.marks = eddy_vector_new(EDDY_LONG, 0)};
    }
    struct eddy_ladder *ladder = &section->ladders[index];
    size_t first = 0, end = section->count;
    int64_t flip = ranking->descending ? -1 : 0;
    size_t moved = type == EDDY_LONG ? find_moved(ladder, EDDY_LONG, values, end, flip)
                                     : find_moved(ladder, EDDY_DOUBLE, values, end, flip);
    if (moved > 0 || ladder->rows.length != end * sizeof(uint32_t))
        reorder(ladder, moved);
    const uint32_t *rows = (const uint32_t *)ladder->rows.data;
    const int64_t *sorted = (const int64_t *)ladder->sorted_marks.data;
    eddy_type result = eddy_ranking_type(ranking);
    while (!ranking->ranks_null && first < end && (sorted[flip ? end - 1 : first] ^ flip) == EDDY_NULL_INT) {
        uint32_t row = rows[flip ? --end : first++];
        eddy_cell_store(result, (char *)ranks + row * eddy_type_size(result), eddy_cell_null(result));
    }
    eddy_rank_in_order(ranking, rows + first, (const uint64_t *)sorted + first, end - first, ranks);
}
