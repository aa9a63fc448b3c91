#include "agent/monitor/rows.h"

#include "agent/monitor/overview.h"
#include "base/text/text.h"
#include "ringbuf/reader.h"

#include <inttypes.h>

enum { LONGEST_CELL = 200 };

static json_t *spell_row(const struct eddy_schema *schema, const void *row, uint64_t offset)
{
    json_t *cells = json_pack("[o]", json_sprintf("%" PRIu64, offset));
    struct eddy_buffer text = {0};
    for (const struct eddy_field *field = schema->fields; field < schema->fields + schema->count; field++) {
        text.length = 0;
        eddy_buffer_room(&text, 0);
        eddy_cell_format(&text, field->type, eddy_field_load(field, row), EDDY_SPELL_ISO);
        if (text.length > LONGEST_CELL) {
            text.length = LONGEST_CELL;
            eddy_buffer_printf(&text, "...");
        }
        eddy_mend_text(text.data, text.length);
        json_array_append_new(cells, json_stringn(text.data, text.length));
    }
    eddy_buffer_free(&text);
    return cells;
}

json_t *eddy_rows_peek(struct eddy_ring *ring, uint64_t from, uint64_t end, struct eddy_error *err)
{
    struct eddy_ring_reader_options options = {.from = (int64_t)from, .lossy = true, .unlisted = true};
    struct eddy_ring_reader *reader = eddy_ring_reader_open(ring, &options, err);
    if (!reader)
        return err->code == ERANGE ? json_array() : NULL;
    json_t *rows = json_array();
    int status = 1;
    for (uint64_t at; status > 0 && (at = eddy_ring_reader_offset(reader)) < end;) {
        struct eddy_delivery delivery;
        status = eddy_ring_read(reader, end - at, &delivery, err);
        for (size_t i = 0; status > 0 && i < delivery.rows.count && delivery.offset + i < end; i++)
            json_array_append_new(
                rows, spell_row(eddy_ring_schema(ring), eddy_row_at(&delivery.rows, i), delivery.offset + i));
    }
    eddy_ring_reader_close(reader);
    if (status >= 0 || status == -ENODATA)
        return rows;
    json_decref(rows);
    return NULL;
}
