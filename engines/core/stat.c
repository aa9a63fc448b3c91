/* An engine's counters, and getStreamEngineStat. */
#include "engines/core/internal.h"

#include "base/text/text.h"

#include <pwd.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *name;
    bool is_join;
} stat_tables[] = {
    {"TimeSeriesEngine", false},       {"DailyTimeSeriesEngine", false},
    {"TimeBucketEngine", false},       {"SessionWindowEngine", false},
    {"ReactiveStreamEngine", false},   {"CrossSectionalEngine", false},
    {"AnomalyDetectionEngine", false}, {"RuleEngine", false},
    {"StreamFilter", false},           {"StreamDispatchEngine", false},
    {"AsofJoinEngine", true},          {"WindowJoinEngine", true},
    {"EqualJoinEngine", true},         {"LookupJoinEngine", true},
    {"LeftSemiJoinEngine", true},      {"SnapshotJoinEngine", true},
    {"NearestJoinEngine", true},
};

void eddy_engine_count(struct eddy_engine *engine, struct eddy_engine_counts *counts)
{
    *counts = engine->counts;
    counts->memory = engine->kind->size + eddy_kept_memory(engine);
    if (engine->kind->count)
        engine->kind->count(engine, counts);
}

/* A table that takes its columns from the first row that is added. */
struct report {
    const char *names[48];
    struct eddy_value *columns[48];
    size_t count, next;
};

static void add_cell(struct report *report, const char *name, eddy_type type, eddy_cell cell)
{
    if (report->next == report->count) {
        report->names[report->count] = name;
        report->columns[report->count++] = eddy_vector_new(type, 0);
    }
    eddy_vector_push(report->columns[report->next++], cell);
}

static void add_text(struct report *report, const char *name, const char *text)
{
    add_cell(report, name, EDDY_STRING, (eddy_cell){.s = {text ? text : "", text ? strlen(text) : 0}});
}

static void add_count(struct report *report, const char *name, uint64_t count)
{
    add_cell(report, name, EDDY_LONG, (eddy_cell){.i = (int64_t)count});
}

static void add_setting(struct report *report, const struct eddy_setting *setting, struct eddy_value *value)
{
    if (setting->type == EDDY_STRING) {
        struct eddy_buffer text = {0};
        for (size_t i = 0; i < value->count; i++) {
            eddy_buffer_append(&text, ",", i > 0);
            eddy_cell_format(&text, value->type, eddy_value_cell(value, i), EDDY_SPELL_SCRIPT);
        }
        add_cell(report, setting->name, EDDY_STRING, (eddy_cell){.s = {text.data, text.length}});
        eddy_buffer_free(&text);
        return;
    }
    struct eddy_error ignored;
    struct eddy_value *cast EDDY_HELD = value->count ? eddy_value_cast(value, setting->type, &ignored) : NULL;
    add_cell(report, setting->name, setting->type, cast ? eddy_value_cell(cast, 0) : eddy_cell_null(setting->type));
}

static void add_engine(struct report *report, struct eddy_engine *engine, bool is_join, const char *user)
{
    struct eddy_engine_counts counts;
    eddy_engine_count(engine, &counts);
    report->next = 0;
    add_text(report, "name", engine->name);
    add_text(report, "user", user);
    add_text(report, "status", engine->is_stopped ? "FATAL" : "OK");
    add_text(report, "lastErrMsg", engine->last_error);
    for (size_t i = 0; engine->settings && i < engine->settings->count; i++)
        add_setting(report, &engine->kind->settings[i], engine->settings->items[i]);
    add_count(report, "numGroups", counts.keys);
    add_count(report, is_join ? "leftTableNumRows" : "numRows", counts.rows_in[0]);
    if (is_join)
        add_count(report, "rightTableNumRows", counts.rows_in[1]);
    add_count(report, "numMetrics", engine->metric_count);
    add_text(report, "metrics", engine->metrics_text);
    add_count(report, "memoryUsed", counts.memory);
    const struct eddy_snapshot_files *files = engine->files;
    add_text(report, "snapshotDir", files ? files->folder : NULL);
    add_cell(report, "snapshotInterval", EDDY_LONG, (eddy_cell){.i = files ? files->interval : EDDY_NULL_INT});
    add_cell(report, "snapshotMsgId", EDDY_LONG, (eddy_cell){.i = files ? files->saved_ids[0] : -1});
    add_cell(report, "snapshotTimestamp", EDDY_TIMESTAMP, (eddy_cell){.i = files ? files->saved_at : EDDY_NULL_INT});
    add_count(report, "numOutputRows", counts.rows_out);
    add_count(report, "numRejectedRows", counts.rejected);
    add_count(report, is_join ? "numWaitingRows" : "numOpenWindows",
              is_join ? counts.waiting_rows : counts.open_windows);
    if (is_join) {
        add_count(report, "leftRowsHeld", counts.held_rows[0]);
        add_count(report, "rightRowsHeld", counts.held_rows[1]);
    }
}

static struct eddy_value *stat_table(struct eddy_value *list, size_t which, const char *user, struct eddy_error *err)
{
    struct report report = {0};
    for (size_t i = 0; i < list->count; i++) {
        struct eddy_engine *engine = eddy_engine_of(list->items[i], NULL);
        if (strcmp(engine->kind->stat_table, stat_tables[which].name) == 0) {
            eddy_engine_hold(engine);
            add_engine(&report, engine, stat_tables[which].is_join, user);
            eddy_engine_release(engine);
        }
    }
    if (report.count == 0) { /* no rows, but the columns that every engine has */
        add_engine(&report, &(struct eddy_engine){.kind = &(struct eddy_engine_kind){0}}, stat_tables[which].is_join,
                   user);
        for (size_t i = 0; i < report.count; i++)
            eddy_vector_resize(report.columns[i], 0);
    }
    struct eddy_value *table = eddy_table_of(report.names, report.columns, report.count, err);
    for (size_t i = 0; i < report.count; i++)
        eddy_unref(report.columns[i]);
    return table;
}

static struct eddy_value *engine_stat(struct eddy_call *call)
{
    if (eddy_eval_settle(call->eval, call->err) < 0)
        return NULL;
    struct passwd entry, *found = NULL;
    char strings[1024];
    getpwuid_r(geteuid(), &entry, strings, sizeof strings, &found);
    struct eddy_value *list EDDY_HELD = eddy_engines_list(eddy_call_context(call));
    struct eddy_value *tables EDDY_HELD = eddy_dictionary_new(EDDY_STRING, EDDY_ANY);
    for (size_t i = 0; i < EDDY_COUNT(stat_tables); i++) {
        struct eddy_value *name EDDY_HELD = eddy_string_new(stat_tables[i].name);
        struct eddy_value *table EDDY_HELD = stat_table(list, i, found ? found->pw_name : "", call->err);
        if (!table || eddy_dictionary_set(tables, name, table, call->err) < 0)
            return NULL;
    }
    return eddy_ref(tables);
}

const struct eddy_builtin eddy_stat_builtins[] = {
    {"getStreamEngineStat", "", "A dictionary with a table of status for each kind of engine.", engine_stat, NULL},
    {"getAggregatorStat", "", "The same as getStreamEngineStat.", engine_stat, NULL},
    {0},
};
