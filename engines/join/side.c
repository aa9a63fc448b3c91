#include "engines/join/side.h"

#include "script/compile/inputs.h"

#include <stdlib.h>

/* Columns within this many bytes are kept with those between them, which costs less than cutting them out. */
enum { SHORT_STRETCH = 24 };

/* Bytes that are copied from the input's row to the kept one. */
struct piece {
    uint32_t from, to, size;
};

static bool is_needed(const struct eddy_join_side *side, struct eddy_plan *const *plans, size_t port,
                      const struct eddy_field *column)
{
    for (size_t i = 0; plans[i]; i++)
        if (eddy_plan_reads(plans[i], port, column))
            return true;
    return side->rejects_kept || (side->compares_times && column->offset == side->time.offset);
}

static void keep_column(struct eddy_join_side *side, const struct eddy_field *column)
{
    struct eddy_error never;
    eddy_schema_add(&side->kept, column->name, column->type, &never);
    struct piece added = {column->offset, side->kept.fields[side->kept.count - 1].offset,
                          (uint32_t)eddy_type_size(column->type)};
    struct piece *last = side->pieces.length ? (struct piece *)(side->pieces.data + side->pieces.length) - 1 : NULL;
    if (last && added.from - last->from == added.to - last->to)
        last->size = added.to + added.size - last->to;
    else
        eddy_buffer_append(&side->pieces, &added, sizeof added);
}

static void choose_columns(struct eddy_join_side *side, struct eddy_plan *const *plans, size_t port)
{
    const struct eddy_field *first = side->offered.fields, *last = first + side->offered.count - 1 - !!side->arrival;
    while (first < last && !is_needed(side, plans, port, last))
        last--;
    while (first < last && !is_needed(side, plans, port, first))
        first++;
    bool is_short = last->offset + eddy_type_size(last->type) - first->offset <= SHORT_STRETCH;
    /* One column stays even if none is needed, since rows are counted by their bytes. */
    for (const struct eddy_field *column = first; column <= last; column++)
        if (column == first || (is_short && !eddy_type_is_span(column->type)) || is_needed(side, plans, port, column))
            keep_column(side, column);
}

void eddy_side_narrow(struct eddy_join_side *side, struct eddy_plan *const *plans, size_t port)
{
    choose_columns(side, plans, port);
    if (side->arrival) {
        struct eddy_error never;
        eddy_schema_add(&side->kept, side->arrival->name, side->arrival->type, &never);
        side->arrival = &side->kept.fields[side->kept.count - 1];
    }
    for (size_t i = 0; plans[i]; i++)
        eddy_plan_move_inputs(plans[i], port, &side->offered, &side->kept);
    if (side->compares_times)
        side->time = *eddy_schema_find(&side->kept, side->time.name);
    size_t size = side->kept.row_size;
    if (side->arrival || side->pieces.length > sizeof(struct piece))
        side->narrowed = (struct eddy_rows){eddy_alloc(EDDY_ENGINE_CHUNK, size), size, EDDY_ENGINE_CHUNK};
    side->nulls = eddy_alloc(1, size);
    eddy_row_set_null(&side->kept, side->nulls);
}

bool *eddy_side_unread(const struct eddy_join_side *side, const struct eddy_schema *input)
{
    bool *unread = eddy_alloc(input->count, sizeof *unread);
    for (size_t i = 0; i < input->count; i++) {
        unread[i] = !eddy_schema_find(&side->kept, input->fields[i].name);
        for (size_t k = 0; k < side->keys.count; k++)
            unread[i] &= side->keys.fields[k].offset != input->fields[i].offset;
    }
    return unread;
}

void eddy_side_free(struct eddy_join_side *side)
{
    eddy_schema_free(&side->offered);
    eddy_schema_free(&side->kept);
    eddy_buffer_free(&side->pieces);
    free(side->narrowed.first);
    free(side->nulls);
}

static void copy_piece(const struct eddy_rows to, const char *from, size_t from_stride, size_t size)
{
    EDDY_WITH_ROW_SIZE(size, {
        for (size_t i = 0; i < to.count; i++)
            eddy_row_copy(eddy_row_at(&to, i), from + i * from_stride, SIZE);
    })
}

struct eddy_rows eddy_side_rows(const struct eddy_join_side *side, const struct eddy_rows *rows, int64_t arrival)
{
    char *kept = side->narrowed.first;
    size_t size = side->narrowed.stride;
    if (!kept)
        return (struct eddy_rows){rows->first + ((struct piece *)side->pieces.data)->from, rows->stride, rows->count};
    EDDY_EACH (struct piece, piece, side->pieces)
        copy_piece((struct eddy_rows){kept + piece->to, size, rows->count}, rows->first + piece->from, rows->stride,
                   piece->size);
    if (side->arrival)
        copy_piece((struct eddy_rows){kept + side->arrival->offset, size, rows->count}, (char *)&arrival, 0,
                   sizeof arrival);
    return (struct eddy_rows){kept, size, rows->count};
}
