/* The parameters that the window engines share. */
#include "engines/window/window.h"

#include "base/calendar.h"
#include "base/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { STAGE_BYTES = 8192 };

static void read_keys(struct eddy_window *window, struct eddy_call *call, bool expands_arrays)
{
    const struct eddy_schema *input = &window->engine.inputs[0];
    const struct eddy_field *keys[EDDY_MAX_KEY_COLUMNS];
    size_t count = eddy_arg_columns(call, "keyColumn", input, keys, EDDY_MAX_KEY_COLUMNS);
    for (size_t i = 0; i < count; i++)
        window->expands |= expands_arrays && eddy_type_is_array(keys[i]->type);
    for (const struct eddy_field *field = input->fields; field < input->fields + input->count && !call->failed;
         field++) {
        eddy_type type = window->expands ? eddy_type_element(field->type) : field->type;
        call->failed = eddy_schema_add(&window->rows, field->name, type, call->err) < 0;
    }
    if (!call->failed)
        eddy_arg_keys(call, "keyColumn", &window->rows, &window->keys);
}

static eddy_type instant_with(eddy_type time_of_day)
{
    return time_of_day == EDDY_SECOND     ? EDDY_DATETIME
           : time_of_day == EDDY_TIME     ? EDDY_TIMESTAMP
           : time_of_day == EDDY_NANOTIME ? EDDY_NANOTIMESTAMP
                                          : EDDY_VOID;
}

static void read_time(struct eddy_window *window, struct eddy_call *call)
{
    const struct eddy_field *columns[2];
    size_t count = eddy_arg_columns(call, "timeColumn", &window->rows, columns, 2);
    if (eddy_arg_bool(call, "useSystemTime", false) || call->failed)
        return;
    if (count == 0) {
        eddy_arg_fail(call, "timeColumn", "is required without useSystemTime=true");
        return;
    }
    eddy_type type = count == 1 ? columns[0]->type : instant_with(columns[1]->type);
    if (count == 2 && (columns[0]->type != EDDY_DATE || type == EDDY_VOID))
        eddy_arg_fail(call, "timeColumn", "must name a DATE and then a SECOND, TIME or NANOTIME, not '%s' and '%s'",
                      columns[0]->name, columns[1]->name);
    else if (!eddy_type_is_temporal(type))
        eddy_arg_fail(call, "timeColumn", "must be a date or time, but '%s' is %s", columns[0]->name,
                      eddy_type_name(type).text);
    for (size_t i = 0; i < count; i++)
        window->time_columns[i] = *columns[i];
    window->time_column_count = count;
    window->time_type = call->failed ? window->time_type : type;
}

void eddy_window_read_columns(struct eddy_window *window, struct eddy_call *call, bool expands_arrays)
{
    window->force = window->update = window->silence_ns = window->purge_ns = EDDY_UNSET;
    window->time_type = EDDY_TIMESTAMP;
    read_keys(window, call, expands_arrays);
    read_time(window, call);
    window->time_size = eddy_type_size(window->time_type);
    window->is_time_of_day = eddy_type_family(window->time_type) == EDDY_FAMILY_TIME_OF_DAY;
    window->day = window->time_type == EDDY_MONTH ? 0 : EDDY_NS_PER_DAY / eddy_type_unit_ns(window->time_type);
    window->closed_right = eddy_arg_choice(call, "closed", (const char *const[]){"left", "right", NULL}) == 1;
}

int64_t eddy_window_length(const struct eddy_window *window, struct eddy_call *call, const char *name, size_t index,
                           int64_t least)
{
    struct eddy_value *given = eddy_arg(call, name);
    struct eddy_value *item EDDY_HELD = !given ? NULL
                                        : eddy_value_is_list(given) && index < given->count
                                            ? eddy_value_item(given, index)
                                            : eddy_ref(given);
    int64_t length = least;
    if (!item || item->form != EDDY_SCALAR ||
        (item->type != EDDY_DURATION && eddy_type_family(item->type) != EDDY_FAMILY_INTEGER))
        eddy_arg_fail(call, name, "must be a whole number or a duration, not %s",
                      item ? eddy_describe(item).text : "NULL");
    else if (item->type != EDDY_DURATION)
        length = eddy_value_cell(item, 0).i;
    else if (!eddy_duration_in(eddy_value_cell(item, 0).i, window->time_type, &length))
        eddy_arg_fail(call, name, "is not a whole number of the unit of %s", eddy_type_name(window->time_type).text);
    if (length < least || length > EDDY_WINDOW_LONGEST)
        eddy_arg_fail(call, name, "must be from %" PRId64 " to 2^59", least);
    return call->failed ? MAX(least, 1) : length;
}

int64_t eddy_window_option(const struct eddy_window *window, struct eddy_call *call, const char *name, int64_t least)
{
    const struct eddy_value *given = eddy_arg(call, name);
    if (given && given->form != EDDY_SCALAR)
        eddy_arg_fail(call, name, "must be one length, not %s", eddy_describe(given).text);
    return given ? eddy_window_length(window, call, name, 0, least) : EDDY_UNSET;
}

int64_t eddy_window_time_of_day(const struct eddy_window *window, struct eddy_call *call, const char *name,
                                size_t index)
{
    const struct eddy_value *given = eddy_arg(call, name);
    if (!eddy_value_has_cells(given) || eddy_type_family(given->type) != EDDY_FAMILY_TIME_OF_DAY)
        eddy_arg_fail(call, name, "must be times of day, such as 09:30:00, not %s", eddy_describe(given).text);
    else if (window->day <= 1)
        eddy_arg_fail(call, name, "needs a timeColumn with a time of day, not %s",
                      eddy_type_name(window->time_type).text);
    if (call->failed)
        return 0;
    int64_t count = eddy_value_cell(given, index).i, unit = eddy_type_unit_ns(given->type);
    if (count < 0 || count >= EDDY_NS_PER_DAY / unit)
        eddy_arg_fail(call, name, "must not hold a NULL");
    else if (count * unit % eddy_type_unit_ns(window->time_type) != 0)
        eddy_arg_fail(call, name, "is finer than the timeColumn, which is %s", eddy_type_name(window->time_type).text);
    return call->failed ? 0 : count * unit / eddy_type_unit_ns(window->time_type);
}

void eddy_window_refuse_both(struct eddy_call *call, bool both, const char *name, const char *other)
{
    if (both)
        eddy_arg_fail(call, name, "cannot be used with %s", other);
}

void eddy_window_list_metrics(struct eddy_call *call, struct eddy_value *metrics, struct eddy_buffer *expressions)
{
    if (metrics && metrics->form == EDDY_TUPLE) {
        for (size_t i = 0; i < metrics->count; i++)
            eddy_window_list_metrics(call, metrics->items[i], expressions);
    } else if (!metrics || metrics->form != EDDY_CODE) {
        eddy_arg_fail(call, "metrics", "must be metacode, such as <[sum(qty), avg(price)]>");
    } else if (metrics->code->kind == EDDY_AST_LIST || metrics->code->kind == EDDY_AST_TUPLE) {
        eddy_buffer_append(expressions, metrics->code->children, metrics->code->count * sizeof metrics->code);
    } else {
        eddy_buffer_append(expressions, &metrics->code, sizeof metrics->code);
    }
}

struct eddy_plan *eddy_window_plan(struct eddy_window *window, struct eddy_call *call, enum eddy_plan_mode mode)
{
    if (!window->expands)
        return eddy_engine_plan(&window->engine, call, mode);
    struct eddy_plan *plan = eddy_plan_new(call->eval, mode);
    eddy_plan_keep_state_portable(plan);
    eddy_plan_add_input(plan, &(struct eddy_plan_input){.stream = EDDY_WINDOW_INPUT, .schema = &window->rows});
    return plan;
}

void eddy_window_add_head(struct eddy_window *window, struct eddy_plan *plan, struct eddy_columns *columns)
{
    struct eddy_field label = {"time", window->time_type, 0};
    eddy_columns_add(columns, plan ? eddy_plan_field(plan, EDDY_WINDOW_LABEL, &label) : NULL, "the time");
    window->engine.keys[0] = &window->keys;
    window->engine.keys_at = 1;
    size_t offset = 0; /* a key's row is a struct of its cells */
    for (size_t i = 0; i < window->keys.count; i++) {
        struct eddy_field field = window->keys.fields[i];
        field.offset = (uint32_t)roundup(offset, eddy_type_align(field.type));
        offset = field.offset + eddy_type_size(field.type);
        eddy_columns_add(columns, plan ? eddy_plan_field(plan, EDDY_WINDOW_KEY, &field) : NULL, "the keys");
    }
}

static bool is_word(const struct eddy_value *value, const char *word)
{
    return value->form == EDDY_SCALAR && eddy_value_is_text(value) && strcmp(eddy_value_text(value, 0).data, word) == 0;
}

static struct eddy_value *read_fill_rule(struct eddy_call *call, struct eddy_value *rule,
                                         const struct eddy_field *column)
{
    eddy_type type = eddy_type_element(column->type);
    if (is_word(rule, "ffill"))
        return eddy_void_new();
    if (is_word(rule, "null") || eddy_value_is_void(rule))
        return eddy_vector_repeat(type, eddy_cell_null(type), !eddy_type_is_array(column->type));
    if (rule->form != EDDY_SCALAR || eddy_value_is_text(rule))
        eddy_arg_fail(call, "fill", "must be 'none', or for each metric 'null', 'ffill' or a number");
    else if (!eddy_type_storable(rule->type, type))
        eddy_arg_fail(call, "fill", "has %s for column '%s', which is %s", eddy_describe(rule).text, column->name,
                      eddy_type_name(column->type).text);
    struct eddy_value *vector EDDY_HELD = call->failed ? NULL : eddy_list_new(&rule, 1);
    struct eddy_value *cast = vector ? eddy_value_cast(vector, type, call->err) : NULL;
    call->failed = !cast;
    return cast;
}

static void read_fill(struct eddy_window *window, struct eddy_call *call)
{
    struct eddy_value *given = eddy_arg(call, "fill");
    size_t count = window->engine.metric_count;
    bool is_list = eddy_value_is_list(given);
    if (is_list && given->count != count)
        eddy_arg_fail(call, "fill", "has %zu rules for %zu metrics", given->count, count);
    window->fill_values = eddy_tuple_new(0);
    for (size_t i = 0; i < count && !call->failed; i++) {
        struct eddy_value *rule EDDY_HELD = is_list ? eddy_value_item(given, i) : eddy_ref(given);
        struct eddy_value *value =
            read_fill_rule(call, rule, &window->engine.output->schema->fields[window->first_metric + i]);
        if (value)
            eddy_tuple_push(window->fill_values, value);
    }
}

/* Each kernel stores its own columns of the one output row. `lane` is NULL for the head's. */
static struct eddy_kernel *build_kernel(struct eddy_window *window, struct eddy_call *call, struct eddy_plan *plan,
                                        struct eddy_window_lane *lane, const struct eddy_term *metrics)
{
    struct eddy_columns columns = {0};
    if (call->failed)
        return eddy_engine_kernel(&window->engine, call, plan);
    eddy_window_add_head(window, lane && window->head ? NULL : plan, &columns);
    eddy_columns_add_elapsed(&columns, call, false);
    window->first_metric = eddy_columns_count(&columns);
    for (size_t i = 0; i < window->lane_count; i++) {
        window->lanes[i].first_column = eddy_columns_count(&columns);
        for (size_t item = 0; item < window->lanes[i].column_count; item++)
            eddy_columns_add(&columns, lane == &window->lanes[i] ? metrics->items[item] : NULL, "the metrics");
    }
    window->engine.metric_count = eddy_columns_count(&columns) - window->first_metric;
    eddy_engine_store(&window->engine, call, plan, EDDY_WINDOW_OUTPUT, &columns);
    return eddy_engine_kernel(&window->engine, call, plan);
}

/* The metrics of one window size among several: an element of a tuple, or of <[a, b]>. */
static struct eddy_value *metrics_of_lane(struct eddy_window *window, struct eddy_call *call, size_t lane)
{
    struct eddy_value *metrics = eddy_arg(call, "metrics");
    if (window->lane_count == 1)
        return eddy_ref(metrics);
    if (metrics->form == EDDY_TUPLE && metrics->count == window->lane_count)
        return eddy_ref(metrics->items[lane]);
    if (metrics->form == EDDY_CODE && metrics->code->kind == EDDY_AST_LIST &&
        metrics->code->count == window->lane_count)
        return eddy_code_new(metrics->code->children[lane]);
    eddy_arg_fail(call, "metrics", "must have one element for each of the %zu sizes in windowSize", window->lane_count);
    return NULL;
}

void eddy_window_read_metrics(struct eddy_window *window, struct eddy_call *call)
{
    struct eddy_plan *plans[EDDY_MAX_WINDOW_SIZES];
    const struct eddy_term *metrics[EDDY_MAX_WINDOW_SIZES];
    const struct eddy_value *fill = eddy_arg(call, "fill");
    window->fills = fill && !is_word(fill, "none");
    eddy_window_refuse_both(call, window->fills && eddy_arg_int(call, "keyPurgeFreqInSec", -1, -1, INT32_MAX) >= 0,
                            "keyPurgeFreqInSec", "fill");
    if (!eddy_arg(call, "metrics"))
        eddy_arg_fail(call, "metrics", "is required");
    if (call->failed)
        return;
    for (size_t i = 0; i < window->lane_count; i++) {
        struct eddy_value *code EDDY_HELD = call->failed ? NULL : metrics_of_lane(window, call, i);
        plans[i] = eddy_window_plan(window, call, EDDY_PLAN_GROUPS);
        if (window->lane_count == 1)
            eddy_plan_gate(plans[i], window->gap);
        if (window->lanes[i].steps > 1)
            eddy_plan_merge_often(plans[i]);
        metrics[i] = code ? eddy_plan_metrics(plans[i], code, call->err) : NULL;
        call->failed = !metrics[i];
        window->lanes[i].column_count = metrics[i] ? metrics[i]->item_count : 0;
    }
    /* A row that no one kernel computes gets its time and keys from a kernel of their own. */
    if (window->fills || window->lane_count > 1)
        window->head = build_kernel(window, call, eddy_plan_new(call->eval, EDDY_PLAN_STATELESS), NULL, NULL);
    for (size_t i = 0; i < window->lane_count; i++)
        window->lanes[i].kernel = build_kernel(window, call, plans[i], &window->lanes[i], metrics[i]);
    if (window->fills && !call->failed)
        read_fill(window, call);
}

int eddy_window_lay_out(struct eddy_window *window, struct eddy_call *call)
{
    struct eddy_layout *entry = &window->entries.layout;
    if (call->failed || eddy_schema_extend(&window->kept_schema, &window->rows, call->err) < 0 ||
        eddy_schema_add(&window->kept_schema, "step of the row", EDDY_LONG, call->err) < 0 ||
        eddy_schema_add(&window->kept_schema, "step of its arrival", EDDY_LONG, call->err) < 0)
        return -EINVAL;
    eddy_panes_lay_out(window);
    window->engine.needs_clock |= window->time_column_count == 0 || window->update > 0 ||
                                  window->silence_ns != EDDY_UNSET || window->purge_ns != EDDY_UNSET;
    if (window->gap)
        window->opened_at = eddy_layout_add_bytes(entry, sizeof(int64_t));
    if (window->engine.needs_clock || window->delay > 0 || window->force != EDDY_UNSET || window->update == 0)
        window->watch_at = eddy_layout_add_bytes(entry, sizeof(struct eddy_window_watch));
    for (size_t i = 0; window->fills && !window->last_output_at && i < window->fill_values->count; i++)
        if (eddy_value_is_void(window->fill_values->items[i]))
            window->last_output_at = eddy_layout_add_held_row(entry, window->engine.output->schema);
    return 0;
}

static void choose_quick_paths(struct eddy_window *window)
{
    window->no_key.limit = INT64_MIN;
    window->lone_key = (struct eddy_key_columns){1, {{.type = window->keys.fields[0].type}}};
    if (window->lane_count == 1 && !window->kept_at && !window->rules->joined && window->lanes->kernel->step_gated)
        window->gated = window->lanes->kernel;
    if (window->gated && !window->expands && window->keys.count <= 1 && window->time_column_count <= 1)
        window->engine.push_columns = eddy_window_push_columns;
}

void eddy_window_start(struct eddy_window *window)
{
    struct eddy_engine *engine = &window->engine;
    const struct eddy_schema *output = engine->output->schema;
    /* A kernel's spans last only until its next call. */
    window->stage_capacity = output->span_count ? 1 : MAX(STAGE_BYTES / output->row_size, 1);
    window->stage = (struct eddy_rows){eddy_alloc(window->stage_capacity, output->row_size), output->row_size, 0};
    for (size_t i = 0; i < EDDY_COUNT(window->scratch_rows); i++)
        window->scratch_rows[i] = eddy_alloc(1, MAX(window->rows.row_size, engine->inputs[0].row_size));
    window->marks.clock = window->marks.forced_next = window->marks.purged_below = INT64_MIN;
    window->marks.next_purge = engine->now.steady + window->purge_ns;
    eddy_keymap_init(&window->entries, &window->keys);
    eddy_engine_keep_keymap(engine, &window->entries);
    if (window->purge_ns != EDDY_UNSET) {
        eddy_layout_add_bytes(&window->purged.layout, 1);
        eddy_keymap_init(&window->purged, &window->keys);
        eddy_engine_keep_keymap(engine, &window->purged);
    }
    eddy_engine_keep_bytes(engine, &window->marks, sizeof window->marks);
    eddy_engine_keep_deadlines(engine, &window->forced);
    eddy_engine_keep_deadlines(engine, &window->reports);
    eddy_engine_keep_deadlines(engine, &window->silences);
    choose_quick_paths(window);
    eddy_window_rethink(window);
}

void eddy_window_destroy(struct eddy_engine *engine)
{
    struct eddy_window *window = (struct eddy_window *)engine;
    for (struct eddy_window_lane *lane = window->lanes; lane < window->lanes + window->lane_count; lane++) {
        if (lane->scratch)
            eddy_kernel_release(lane->kernel, lane->scratch);
        free(lane->scratch);
    }
    for (size_t i = 0; i < EDDY_COUNT(window->scratch_rows); i++)
        free(window->scratch_rows[i]);
    if (window->spare_pane)
        eddy_record_release(&window->pane_layout, window->spare_pane);
    free(window->spare_pane);
    free(window->stage.first);
    eddy_unref(window->fill_values);
    eddy_buffer_free(&window->touched);
    eddy_schema_free(&window->rows);
    eddy_schema_free(&window->kept_schema);
}
