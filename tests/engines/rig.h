/* A runtime with engines, whose clock the test moves. */
#ifndef EDDY_TESTS_ENGINES_RIG_H
#define EDDY_TESTS_ENGINES_RIG_H

#include "tests/unit.h"

#include "base/clock.h"
#include "base/text/codec.h"
#include "engines/core/engines.h"

#include <stdarg.h>
#include <stdlib.h>

struct rig {
    struct eddy_engine_host host;
    struct eddy_time now;
    struct eddy_runtime *runtime;
    struct eddy_engines *engines;
    struct eddy_eval *eval;
    struct eddy_error err;
    char *printed;
};

static inline struct eddy_time rig_clock(struct eddy_engine_host *host, struct eddy_engine *engine)
{
    (void)engine;
    return ((struct rig *)host)->now;
}

/* Both clocks start at 2024.01.01T00:00:00. */
static inline struct rig *rig_new(void)
{
    struct rig *rig = eddy_alloc(1, sizeof *rig);
    rig->host.clock = rig_clock;
    rig->now.wall = rig->now.steady = 19723 * EDDY_NS_PER_DAY;
    rig->runtime = eddy_runtime_new(NULL);
    rig->engines = eddy_engines_new(rig->runtime, &rig->host);
    rig->eval = eddy_eval_new(rig->runtime);
    return rig;
}

static inline void rig_free(struct rig *rig)
{
    eddy_eval_free(rig->eval);
    eddy_engines_free(rig->engines);
    eddy_runtime_free(rig->runtime);
    free(rig->printed);
    free(rig);
}

static inline struct eddy_value *rig_value(struct rig *rig, const char *script)
{
    struct eddy_value *value = eddy_eval_text(rig->eval, "test.dos", script, &rig->err);
    if (!value)
        fail_msg("%s\n%s", script, rig->err.message);
    return value;
}

EDDY_PRINTF(2) static inline void rig_run(struct rig *rig, const char *format, ...)
{
    char *script;
    va_list args;
    va_start(args, format);
    assert_true(vasprintf(&script, format, args) >= 0);
    va_end(args);
    eddy_unref(rig_value(rig, script));
    free(script);
}

/* The message with which the script is refused. */
static inline const char *rig_refusal(struct rig *rig, const char *script)
{
    if (eddy_eval_text(rig->eval, "test.dos", script, &rig->err))
        fail_msg("%s was not refused", script);
    return rig->err.message;
}

/* The rows of the script's table as CSV without the header. Valid until the next call. */
static inline const char *rig_rows(struct rig *rig, const char *script)
{
    struct eddy_value *table EDDY_HELD = rig_value(rig, script);
    size_t length;
    free(rig->printed);
    FILE *out = open_memstream(&rig->printed, &length);
    struct eddy_sink *printer = eddy_printer_open(out, EDDY_FORMAT_CSV, eddy_table_schema(table), &rig->err);
    assert_int_equal(
        eddy_sink_finish(printer, eddy_table_scan(table, &(struct eddy_scan){0}, printer, &rig->err), &rig->err), 0);
    eddy_sink_close(printer);
    fclose(out);
    return strchr(rig->printed, '\n') + 1;
}

/* Borrowed. */
static inline struct eddy_engine *rig_engine(struct rig *rig, const char *name)
{
    struct eddy_value *value EDDY_HELD = eddy_engines_find(rig->engines, name, &rig->err);
    assert_non_null(value);
    return eddy_engine_of(value, NULL);
}

static inline struct eddy_engine_counts rig_counts(struct rig *rig, const char *name)
{
    struct eddy_engine_counts counts;
    eddy_engine_count(rig_engine(rig, name), &counts);
    return counts;
}

/* Appends one batch of C rows to a port. */
static inline void rig_feed(struct rig *rig, const char *name, size_t port, const void *rows, size_t count)
{
    struct eddy_sink *input = eddy_engine_input(rig_engine(rig, name), port, &rig->err);
    struct eddy_rows batch = {(char *)rows, input->schema->row_size, count};
    if (eddy_sink_finish(input, eddy_sink_write(input, &batch, &rig->err), &rig->err) < 0)
        fail_msg("%s", rig->err.message);
    eddy_sink_close(input);
}

/* Moves both clocks, and fires the timers that are then due. */
static inline void rig_wait_ms(struct rig *rig, int64_t ms)
{
    rig->now.wall += ms * EDDY_NS_PER_MS;
    rig->now.steady += ms * EDDY_NS_PER_MS;
    struct eddy_value *list EDDY_HELD = eddy_engines_list(rig->engines);
    for (size_t i = 0; i < list->count; i++) {
        struct eddy_engine *engine = eddy_engine_of(list->items[i], NULL);
        if (eddy_engine_deadline(engine) <= rig->now.steady && eddy_engine_fire(engine, &rig->err) < 0)
            fail_msg("%s", rig->err.message);
    }
}

/* Drops the engine, makes it again with `create`, and gives it the old one's snapshot. */
static inline void rig_restart(struct rig *rig, const char *name, const char *create)
{
    struct eddy_buffer snapshot = {0};
    eddy_engine_save(rig_engine(rig, name), &snapshot);
    rig_run(rig, "dropStreamEngine(\"%s\")\n%s", name, create);
    if (eddy_engine_load(rig_engine(rig, name), (eddy_span){snapshot.data, snapshot.length}, &rig->err) < 0)
        fail_msg("%s", rig->err.message);
    eddy_buffer_free(&snapshot);
}

#endif
