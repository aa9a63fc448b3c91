#include "engines/cross/section.h"

#include <stdlib.h>
#include <string.h>

void eddy_section_insert(struct eddy_section *section, size_t row_size, size_t position, const void *row)
{
    char *end = eddy_buffer_extend(&section->copies, row_size), *at = section->copies.data + position * row_size;
    if (at < end) {
        memmove(at + row_size, at, (size_t)(end - at));
        section->all_changed = true;
    }
    eddy_row_copy(at, row, row_size);
    section->rows = (struct eddy_rows){section->copies.data, row_size, section->rows.count + 1};
}

void eddy_section_remove(struct eddy_section *section, size_t position)
{
    size_t row_size = section->rows.stride;
    char *at = eddy_row_at(&section->rows, position);
    memmove(at, at + row_size, (--section->rows.count - position) * row_size);
    section->copies.length -= row_size;
    section->all_changed = true;
}

void eddy_section_clear(struct eddy_section *section)
{
    section->copies.length = section->rows.count = 0;
    section->all_changed = true;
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
    eddy_buffer_free(&section->copies);
    eddy_tally_free(&section->tally);
    eddy_buffer_free(&section->tree);
    eddy_buffer_free(&section->changed);
    *section = (struct eddy_section){0};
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
    size_t first = 0, end = section->rows.count;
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
