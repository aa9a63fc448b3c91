/* The anomaly detection engine: a row of output each time a condition is true. */
#include "engines/window/conditions.h"
#include "engines/window/series.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct anomalies {
    struct eddy_series series;
    struct eddy_conditions conditions;
    size_t row_state_at, results_at, has_results_at;
    char *results; /* a row of them for each row of a chunk */
    size_t results_stride;
    int8_t *verdicts; /* for each such row, one for each condition */
};

/* The EDDY_WINDOW_LABEL of the head kernel, which makes the whole output row. */
struct alert {
    int64_t time;
    eddy_span text;
    int32_t index;
};

static int raise_alert(struct anomalies *anomalies, uint32_t key, int64_t time, size_t index, struct eddy_error *err)
{
    struct eddy_window *window = &anomalies->series.window;
    const char *text = anomalies->conditions.items[index].text;
    struct alert alert = {.text = {text, strlen(text)}, .index = (int32_t)index};
    eddy_window_store_label(window, &alert.time, time);
    if (eddy_window_store_head(window, key, &alert, err) < 0)
        return eddy_window_failed(window, key, time, err);
    return eddy_window_take_output(window, err);
}

static int test_window(struct eddy_window *window, uint32_t key, int64_t step, int64_t end, struct eddy_error *err)
{
    struct anomalies *anomalies = (struct anomalies *)window;
    const struct eddy_conditions *conditions = &anomalies->conditions;
    char *entry = eddy_keymap_entry(&window->entries, key), *results = entry + anomalies->results_at;
    if (eddy_window_emit(window, window->lanes, key, step, NULL, anomalies->results, err) < 0)
        return eddy_window_failed(window, key, end, err);
    eddy_held_row_set(results, &conditions->results, anomalies->results);
    entry[anomalies->has_results_at] = true;
    for (size_t i = 0; i < conditions->count; i++)
        if (conditions->items[i].kind == EDDY_CONDITION_WINDOW &&
            eddy_field_load(&conditions->results.fields[conditions->items[i].result], results).i == 1)
            EDDY_TRY(raise_alert(anomalies, key, end, i, err));
    return 0;
}

static int raise_row_alerts(struct anomalies *anomalies, const char *entry, int64_t time, const int8_t *verdicts,
                            struct eddy_error *err)
{
    const struct eddy_conditions *conditions = &anomalies->conditions;
    const struct eddy_window *window = &anomalies->series.window;
    for (size_t i = 0; i < conditions->count; i++)
        if (verdicts[i] == 1 && (conditions->items[i].kind == EDDY_CONDITION_ROW || entry[anomalies->has_results_at]))
            EDDY_TRY(raise_alert(anomalies, eddy_window_key_number(window, (const void *)entry), time, i, err));
    return 0;
}

/* Gives each row its key's state, and the results of its last window. */
static void gather_keys(struct anomalies *anomalies, char *const *window_states, size_t count, char **states)
{
    const struct eddy_schema *schema = &anomalies->conditions.results;
    size_t state_at = anomalies->row_state_at, results_at = anomalies->results_at, flag_at = anomalies->has_results_at;
    size_t size = schema->row_size, stride = anomalies->results_stride;
    for (size_t i = 0; i < count; i++)
        states[i] = (char *)eddy_window_key_before(window_states[i]) + state_at;
    char *results = anomalies->results;
    for (size_t i = 0; size > 0 && i < count; i++, results += stride) {
        const char *entry = states[i] - state_at;
        if (!entry[flag_at])
            eddy_row_set_null(schema, results);
        else if (stride == sizeof(uint64_t))
            memcpy(results, entry + results_at, sizeof(uint64_t));
        else
            eddy_row_copy(results, entry + results_at, size);
    }
}

static int test_rows(struct eddy_window *window, const struct eddy_rows *rows, struct eddy_stream times,
                     char *const *window_states, struct eddy_error *err)
{
    struct anomalies *anomalies = (struct anomalies *)window;
    const struct eddy_conditions *conditions = &anomalies->conditions;
    struct eddy_kernel *kernel = conditions->per_row;
    size_t at_once = kernel && kernel->fallible ? 1 : rows->count;
    for (size_t first = 0; kernel && first < rows->count; first += at_once) {
        char *states[EDDY_ENGINE_CHUNK];
        gather_keys(anomalies, window_states + first, at_once, states);
        struct eddy_stream streams[EDDY_WINDOW_STREAMS] = {
            [EDDY_WINDOW_INPUT] = {eddy_row_at(rows, first), rows->stride},
            [EDDY_WINDOW_OUTPUT] = {(char *)anomalies->verdicts, conditions->count},
            [EDDY_CONDITION_RESULTS] = {anomalies->results, anomalies->results_stride}};
        if (kernel->step(kernel, states, streams, at_once, err) < 0) {
            EDDY_TRY(eddy_window_reject(window, eddy_row_at(rows, first), NULL, err));
            continue;
        }
        const int8_t *verdicts = anomalies->verdicts, *end = verdicts + at_once * conditions->count;
        for (const int8_t *found = verdicts; (found = memchr(found, 1, (size_t)(end - found)));) {
            size_t i = (size_t)(found - verdicts) / conditions->count;
            int64_t time = *(const int64_t *)(times.first + (first + i) * times.stride);
            EDDY_TRY(raise_row_alerts(anomalies, states[i] - anomalies->row_state_at, time,
                                      verdicts + i * conditions->count, err));
            found = verdicts + (i + 1) * conditions->count;
        }
    }
    return 0;
}

/* Without windows no row is late. */
static int test_timed_rows(struct eddy_window *window, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct eddy_stream times =
        eddy_window_read_times(window, &(struct eddy_gated_rows){rows->count, .rows = {rows->first, rows->stride}});
    for (size_t first = 0, end = 0; first < rows->count; first = ++end) {
        while (end < rows->count && *(const int64_t *)(times.first + end * times.stride) != EDDY_NULL_INT)
            end++;
        struct eddy_rows run = {eddy_row_at(rows, first), rows->stride, end - first};
        eddy_keymap_entries(&window->entries, &window->keys, &run, window->states);
        for (size_t i = 0; i < run.count; i++)
            window->states[i] += sizeof(struct eddy_window_key);
        EDDY_TRY(test_rows(window, &run, (struct eddy_stream){times.first + first * times.stride, times.stride},
                           window->states, err));
        if (end < rows->count)
            EDDY_TRY(eddy_window_reject(window, eddy_row_at(rows, end), "no time", err));
    }
    return 0;
}

static int push(struct eddy_engine *engine, size_t port, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct eddy_window *window = (struct eddy_window *)engine;
    if (window->lane_count > 0)
        return eddy_window_push(engine, port, rows, err);
    return eddy_window_send(window, test_timed_rows(window, rows, err), err);
}

static void build_alert_kernel(struct eddy_window *window, struct eddy_call *call)
{
    struct eddy_field index = {"index", EDDY_INT, offsetof(struct alert, index)};
    struct eddy_field text = {"text", EDDY_STRING, offsetof(struct alert, text)};
    struct eddy_plan *plan = eddy_plan_new(call->eval, EDDY_PLAN_STATELESS);
    struct eddy_columns columns = {0};
    eddy_window_add_head(window, plan, &columns);
    eddy_columns_add(&columns, eddy_plan_field(plan, EDDY_WINDOW_LABEL, &index), "the condition's index");
    eddy_columns_add(&columns, eddy_plan_field(plan, EDDY_WINDOW_LABEL, &text), "its text");
    eddy_engine_store(&window->engine, call, plan, EDDY_WINDOW_OUTPUT, &columns);
    window->head = eddy_engine_kernel(&window->engine, call, plan);
}

static int create(struct eddy_engine *engine, struct eddy_call *call)
{
    static const struct eddy_window_rules rules = {.locate = eddy_series_locate,
                                                   .bounds = eddy_series_bounds,
                                                   .admit = eddy_series_admit,
                                                   .write = test_window,
                                                   .joined = test_rows};
    struct anomalies *anomalies = (struct anomalies *)engine;
    struct eddy_window *window = &anomalies->series.window;
    struct eddy_conditions *conditions = &anomalies->conditions;
    window->rules = &rules;
    eddy_window_read_columns(window, call, false);
    eddy_window_option(window, call, "windowSize", 1);
    if (call->failed)
        return -EINVAL;
    eddy_conditions_read(conditions, window, call);
    if (conditions->per_window) {
        eddy_series_read_grid(&anomalies->series, call);
        window->lanes[0].kernel = conditions->per_window;
    }
    build_alert_kernel(window, call);
    EDDY_TRY(eddy_window_lay_out(window, call));

    struct eddy_layout *entry = &window->entries.layout;
    if (conditions->per_row)
        anomalies->row_state_at = eddy_layout_add_kernel(entry, conditions->per_row);
    anomalies->results_at = eddy_layout_add_held_row(entry, &conditions->results);
    anomalies->has_results_at = eddy_layout_add_bytes(entry, sizeof(bool));
    anomalies->results_stride = roundup(conditions->results.row_size, sizeof(uint64_t));
    anomalies->results = eddy_alloc(EDDY_ENGINE_CHUNK, anomalies->results_stride);
    anomalies->verdicts = eddy_alloc(EDDY_ENGINE_CHUNK, conditions->count);
    eddy_window_start(window);
    return 0;
}

static void destroy(struct eddy_engine *engine)
{
    struct anomalies *anomalies = (struct anomalies *)engine;
    free(anomalies->results);
    free(anomalies->verdicts);
    eddy_conditions_free(&anomalies->conditions);
    eddy_window_destroy(engine);
}

const struct eddy_engine_kind eddy_anomaly_kind = {
    .stat_table = "AnomalyDetectionEngine",
    .settings = (const struct eddy_setting[]){{"windowSize", EDDY_STRING}, {"step", EDDY_STRING}, {0}},
    .size = sizeof(struct anomalies),
    .create = create,
    .push = push,
    .destroy = destroy,
    EDDY_WINDOW_CORE,
};
