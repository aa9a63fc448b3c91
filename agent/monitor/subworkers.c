#include "agent/monitor/subworkers.h"

#include "agent/runtime/report.h"
#include "base/clock.h"

#include <stdlib.h>

void eddy_subworkers_add(struct eddy_value *report, const struct eddy_item_counters *counters, const char *topic,
                         const struct eddy_ring *ring, const eddy_cell *parameters)
{
    uint64_t processed = counters->processed, rows = counters->rows_in, failed_at = counters->failed_at;
    bool is_bounded = ring && eddy_ring_settings(ring).kind == EDDY_RING_ONLY;
    char *error = eddy_copy_text(counters->last_error, strnlen(counters->last_error, sizeof counters->last_error));
    const eddy_cell counted[] = {eddy_int_cell(counters->thread),
                                 eddy_text_cell(topic),
                                 eddy_text_cell("shared memory"),
                                 eddy_int_cell(is_bounded ? eddy_ring_capacity(ring) : (uint64_t)EDDY_NULL_INT),
                                 eddy_int_cell(ring ? eddy_ring_head(ring) - processed : 0),
                                 eddy_int_cell(rows),
                                 eddy_int_cell(rows ? processed - 1 : UINT64_MAX),
                                 eddy_int_cell(counters->failed),
                                 eddy_int_cell(counters->failed_offset - 1),
                                 eddy_int_cell(failed_at ? failed_at / EDDY_NS_PER_MS : (uint64_t)EDDY_NULL_INT),
                                 eddy_text_cell(error)};
    const struct eddy_schema *schema = eddy_table_schema(report);
    eddy_cell *cells = memcpy(eddy_alloc(schema->count, sizeof *cells), counted, sizeof counted);
    for (size_t i = EDDY_COUNT(counted); i < schema->count; i++)
        cells[i] = parameters ? *parameters++ : eddy_cell_null(schema->fields[i].type);
    eddy_report_add(report, cells);
    free(cells);
    free(error);
}

void eddy_subworkers_add_others(struct eddy_value *report, const struct eddy_pipeline_options *own)
{
    struct eddy_buffer copies = {0};
    struct eddy_error unreadable; /* as to a user who is not the agent's */
    eddy_counters_read(own->space, &copies, &unreadable);
    EDDY_EACH (struct eddy_process_counters *, each, copies) {
        const struct eddy_process_counters *process = *each;
        if (process->phase == EDDY_DOWN || (own->mode != EDDY_EMBEDDED && strcmp(process->name, own->name) == 0))
            continue;
        for (size_t i = 0; i < process->item_count; i++) {
            const struct eddy_item_counters *item = &process->items[i];
            if (item->kind != EDDY_ITEM_SUBSCRIPTION)
                continue;
            struct eddy_ring *ring = eddy_ring_attach(own->space, item->table, EDDY_READ, 0, &unreadable);
            char *topic = eddy_format("local/%s/%s", item->table, item->name);
            eddy_subworkers_add(report, item, topic, ring, NULL);
            free(topic);
            eddy_ring_close(ring);
        }
    }
    eddy_counters_free_copies(&copies);
}
