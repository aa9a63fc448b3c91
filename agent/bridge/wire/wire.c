#include "agent/bridge/wire/parts.h"
#include "base/clock.h"

#include <stdlib.h>
#include <xxhash.h>

struct eddy_wire *eddy_wire_open(const struct eddy_schema *schema, struct eddy_symbols *symbols, enum eddy_wire_use use)
{
    struct eddy_wire *wire = eddy_alloc(1, sizeof *wire);
    wire->schema = schema;
    wire->symbols = symbols;
    wire->is_chained = use == EDDY_WIRE_CHAINED;
    wire->header = (struct eddy_wire_header){.magic = EDDY_WIRE_MAGIC, .version = EDDY_WIRE_VERSION};
    for (size_t i = 0; i < schema->count; i++) {
        const struct eddy_field *field = &schema->fields[i];
        wire->header.tag = XXH32(&field->type, sizeof field->type, wire->header.tag);
        if (field->type == EDDY_SYMBOL)
            eddy_buffer_append(&wire->symbol_fields, field, sizeof *field);
        else if (eddy_type_is_span(field->type))
            eddy_buffer_append(&wire->span_fields, field, sizeof *field);
        size_t end = field->offset + eddy_type_size(field->type);
        size_t following = i + 1 < schema->count ? field[1].offset : schema->row_size;
        struct eddy_wire_gap gap = {end, following - end};
        if (gap.size > 0)
            eddy_buffer_append(&wire->gaps, &gap, sizeof gap);
    }
    eddy_buffer_append(&wire->ids, &(eddy_symbol){0}, sizeof(eddy_symbol));
    return wire;
}

void eddy_wire_close(struct eddy_wire *wire)
{
    if (!wire)
        return;
    struct eddy_buffer *buffers[] = {&wire->symbol_fields, &wire->span_fields, &wire->gaps,  &wire->body,
                                     &wire->heap,          &wire->batches,     &wire->texts, &wire->block,
                                     &wire->marks,         &wire->ids,         &wire->places};
    for (size_t i = 0; i < EDDY_COUNT(buffers); i++)
        eddy_buffer_free(buffers[i]);
    free(wire);
}

int64_t eddy_wire_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * EDDY_NS_PER_SECOND + now.tv_nsec;
}
