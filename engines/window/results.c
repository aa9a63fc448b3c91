/* Output rows: computed, filled or failed. */
#include "engines/window/window.h"

#include "base/calendar.h"

int eddy_window_send(struct eddy_window *window, int status, struct eddy_error *err)
{
    struct eddy_rows rows = window->stage;
    struct eddy_error later;
    window->stage.count = 0;
    int sent = rows.count ? eddy_output_write(window->engine.output, &rows, status < 0 ? &later : err) : 0;
    return status < 0 ? status : sent;
}

int eddy_window_take_output(struct eddy_window *window, struct eddy_error *err)
{
    return ++window->stage.count < window->stage_capacity ? 0 : eddy_window_send(window, 0, err);
}

void eddy_window_store_label(const struct eddy_window *window, void *cell, int64_t label)
{
    bool wraps = (label < 0 || label >= window->day) && window->is_time_of_day;
    eddy_store_int(window->time_size, cell, wraps ? eddy_floor_mod(label, window->day) : label);
}

/* The window's rows are gone, so one row with its keys and time stands for them. */
int eddy_window_failed(struct eddy_window *window, uint32_t id, int64_t label, struct eddy_error *err)
{
    char *row = window->scratch_rows[EDDY_SCRATCH_FAILED];
    eddy_row_set_null(&window->rows, row);
    for (size_t i = 0; i < window->keys.count; i++)
        eddy_field_store(&window->keys.fields[i], row,
                         eddy_field_load(&window->entries.schema.fields[i], eddy_keymap_key(&window->entries, id)));
    if (window->time_column_count == 1)
        eddy_window_store_label(window, row + window->time_columns[0].offset, label);
    eddy_error_prefix(err, "the window is not written");
    return eddy_window_reject(window, row, NULL, err);
}

int eddy_window_store_head(struct eddy_window *window, uint32_t id, void *label, struct eddy_error *err)
{
    struct eddy_stream streams[EDDY_WINDOW_STREAMS] = {[EDDY_WINDOW_OUTPUT] = {eddy_window_next_output(window), 0},
                                                       [EDDY_WINDOW_LABEL] = {label, 0},
                                                       [EDDY_WINDOW_KEY] = {eddy_keymap_key(&window->entries, id), 0}};
    return window->head->step(window->head, NULL, streams, 1, err);
}

static char *last_output(const struct eddy_window *window, uint32_t id)
{
    return (char *)eddy_window_key(window, id) + window->last_output_at;
}

int eddy_window_write(struct eddy_window *window, uint32_t id, int64_t step, int64_t label, struct eddy_error *err)
{
    const struct eddy_schema *schema = window->engine.output->schema;
    char *out = eddy_window_next_output(window);
    int64_t time;
    eddy_window_store_label(window, &time, label);
    int status = window->head ? eddy_window_store_head(window, id, &time, err) : 0;
    for (struct eddy_window_lane *lane = window->lanes; status >= 0 && lane < window->lanes + window->lane_count;
         lane++) {
        status = eddy_window_emit(window, lane, id, step, &time, out, err);
        for (size_t i = lane->first_column; status == 0 && i < lane->first_column + lane->column_count; i++)
            eddy_field_store(&schema->fields[i], out, eddy_cell_null(schema->fields[i].type));
    }
    if (status < 0) {
        if (window->last_output_at)
            eddy_row_set_null(schema, last_output(window, id));
        return eddy_window_failed(window, id, label, err);
    }
    if (window->last_output_at)
        eddy_held_row_set(last_output(window, id), schema, out);
    return eddy_window_take_output(window, err);
}

int eddy_window_write_fill(struct eddy_window *window, uint32_t id, int64_t label, struct eddy_error *err)
{
    const struct eddy_field *metrics = window->engine.output->schema->fields + window->first_metric;
    int64_t time;
    eddy_window_store_label(window, &time, label);
    if (eddy_window_store_head(window, id, &time, err) < 0)
        return eddy_window_failed(window, id, label, err);
    for (size_t i = 0; i < window->fill_values->count; i++) {
        const struct eddy_value *value = window->fill_values->items[i];
        eddy_cell cell = eddy_value_is_void(value)             ? eddy_field_load(&metrics[i], last_output(window, id))
                         : eddy_type_is_array(metrics[i].type) ? (eddy_cell){.s = {value->cells, value->count}}
                                                               : eddy_value_cell(value, 0);
        eddy_field_store(&metrics[i], eddy_window_next_output(window), cell);
    }
    return eddy_window_take_output(window, err);
}
