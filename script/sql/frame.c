#include "script/sql/frame.h"

#include "script/plan/plan.h"

#include <stdlib.h>
#include <string.h>

static struct eddy_value *find_column(const struct eddy_scope *scope, const char *name)
{
    struct eddy_frame *frame = (struct eddy_frame *)scope;
    if (strcmp(name, EDDY_EVERY_ROW) == 0) {
        struct eddy_value *ones = eddy_vector_new(EDDY_BOOL, frame->rows);
        if (frame->rows > 0)
            memset(ones->cells, 1, frame->rows);
        return ones;
    }
    const struct eddy_field *field = eddy_schema_find(scope->columns, name);
    return field ? eddy_ref(eddy_frame_column(frame, (size_t)(field - scope->columns->fields))) : NULL;
}

void eddy_frame_init(struct eddy_frame *frame, const struct eddy_schema *schema)
{
    *frame = (struct eddy_frame){.scope = {find_column, schema}};
    frame->whole = eddy_alloc(2 * schema->count, sizeof *frame->whole);
    frame->gathered = frame->whole + schema->count;
}

void eddy_frame_of_table(struct eddy_frame *frame, const struct eddy_value *table)
{
    eddy_frame_init(frame, eddy_table_schema(table));
    frame->rows = eddy_table_rows(table);
    for (size_t k = 0; k < frame->scope.columns->count; k++)
        frame->whole[k] = eddy_ref(eddy_table_column(table, k));
}

void eddy_frame_copy(struct eddy_frame *copy, const struct eddy_frame *frame)
{
    eddy_frame_init(copy, frame->scope.columns);
    copy->rows = frame->rows;
    for (size_t k = 0; k < frame->scope.columns->count; k++)
        copy->whole[k] = eddy_ref(frame->whole[k]);
    if (frame->positions)
        eddy_frame_pick(copy, copy, frame->positions, frame->rows);
}

void eddy_frame_free(struct eddy_frame *frame)
{
    for (size_t k = 0; frame->whole && k < 2 * frame->scope.columns->count; k++)
        eddy_unref(frame->whole[k]);
    free(frame->whole);
    free(frame->positions);
    *frame = (struct eddy_frame){0};
}

struct eddy_value *eddy_frame_column(struct eddy_frame *frame, size_t column)
{
    if (!frame->positions || !frame->whole[column])
        return frame->whole[column];
    if (!frame->gathered[column])
        frame->gathered[column] = eddy_vector_gather(frame->whole[column], frame->positions, frame->rows);
    return frame->gathered[column];
}

/* Takes `positions`, which are in `from`. */
static void adopt(struct eddy_frame *frame, const struct eddy_frame *from, uint32_t *positions, size_t count)
{
    for (size_t i = 0; from->positions && i < count; i++)
        positions[i] = from->positions[positions[i]];
    for (size_t k = 0; k < frame->scope.columns->count; k++) {
        eddy_unref(frame->gathered[k]);
        frame->gathered[k] = NULL;
    }
    free(frame->positions);
    frame->positions = positions;
    frame->rows = count;
}

void eddy_frame_pick(struct eddy_frame *frame, const struct eddy_frame *from, const uint32_t *positions, size_t count)
{
    uint32_t *copy = eddy_realloc(NULL, count + 1, sizeof *copy);
    adopt(frame, from, memcpy(copy, positions, count * sizeof *copy), count);
}

int eddy_frame_filter(struct eddy_frame *frame, struct eddy_value *truth, struct eddy_error *err)
{
    if ((truth->form != EDDY_SCALAR && truth->form != EDDY_VECTOR) ||
        (truth->type != EDDY_VOID && !eddy_type_is_numeric(truth->type)))
        return eddy_fail(err, EINVAL, "a condition must be true or false for each row, not %s",
                         eddy_describe(truth).text);
    if (truth->form == EDDY_VECTOR && truth->count != frame->rows)
        return eddy_fail(err, EINVAL, "the condition gives %zu values for %zu rows", truth->count, frame->rows);
    EDDY_HELD struct eddy_value *flags =
        truth->type == EDDY_BOOL ? eddy_ref(truth) : eddy_value_cast(truth, EDDY_BOOL, err);
    if (!flags)
        return -err->code;
    const int8_t *cells = flags->cells;
    if (flags->form == EDDY_SCALAR) {
        eddy_frame_truncate(frame, cells[0] > 0 ? frame->rows : 0);
        return 0;
    }
    uint32_t *kept = eddy_realloc(NULL, frame->rows + 1, sizeof *kept);
    size_t count = 0;
    for (size_t row = 0, rows = frame->rows; row < rows; row++) {
        kept[count] = (uint32_t)row;
        count += cells[row] > 0;
    }
    if (count < frame->rows)
        adopt(frame, frame, kept, count);
    else
        free(kept);
    return 0;
}

uint32_t *eddy_first_positions(size_t count)
{
    uint32_t *positions = eddy_realloc(NULL, count + 1, sizeof *positions);
    for (size_t i = 0; i < count; i++)
        positions[i] = (uint32_t)i;
    return positions;
}

void eddy_frame_truncate(struct eddy_frame *frame, size_t count)
{
    if (count < frame->rows)
        adopt(frame, frame, eddy_first_positions(count), count);
}

/* Times usually come in order, and then no column need move. */
static bool never_falls(const struct eddy_value *key)
{
    if (eddy_type_lane(key->type) != EDDY_LANE_INT || key->type == EDDY_SYMBOL)
        return false;
    size_t size = eddy_type_size(key->type);
    const char *cells = key->cells;
    for (size_t row = 1; row < key->count; row++) {
        if (eddy_load_int(size, cells + row * size) < eddy_load_int(size, cells + (row - 1) * size))
            return false;
    }
    return true;
}

void eddy_frame_sort(struct eddy_frame *frame, struct eddy_value *const *keys, const bool *descending, size_t count)
{
    if (count == 0 || (count == 1 && !descending[0] && never_falls(keys[0])))
        return;
    uint32_t *order = eddy_first_positions(frame->rows);
    eddy_sort_positions(order, frame->rows, keys, descending, count);
    adopt(frame, frame, order, frame->rows);
}
