/* streamEngineParser: makes each stage's engine by calling its built-in. */
#include "engines/route/parser.h"

#include "engines/route/route.h"

#include <strings.h>

enum { MOST_ARGUMENTS = 32 };

/* A call of an engine's built-in. It holds a count on its values. */
struct arguments {
    const char *names[MOST_ARGUMENTS];
    struct eddy_value *values[MOST_ARGUMENTS];
    size_t count;
};

static bool is_first(const struct eddy_chain_parser *parser, size_t index)
{
    return index + 1 == parser->chain.count;
}

/* Takes the count on `value`. */
static void give(struct arguments *arguments, const char *name, struct eddy_value *value)
{
    if (!value)
        return;
    arguments->names[arguments->count] = name;
    arguments->values[arguments->count++] = value;
}

/* Passes on the parser's own arguments; `names` ends with NULL. */
static void forward(const struct eddy_chain_parser *parser, struct arguments *arguments, const char *const *names)
{
    for (; *names; names++)
        give(arguments, *names, eddy_ref(eddy_arg(parser->call, *names)));
}
#define FORWARD(parser, arguments, ...) forward(parser, arguments, (const char *const[]){__VA_ARGS__, NULL})

/* The stage's metrics as a tuple, after those that pass on the time or the keys. */
static struct eddy_value *stage_metrics(struct eddy_chain_parser *parser, size_t index)
{
    struct eddy_formulas *formulas = &parser->chain.formulas;
    const struct eddy_stage *stage = eddy_stage_at(parser, index);
    bool joins = stage->kind == EDDY_JOINING_STAGE;
    size_t leading = joins                                            ? 1 + parser->chain.keys.count
                     : index == 0 || stage->kind == EDDY_WINDOW_STAGE ? 0
                     : stage->kind == EDDY_CROSS_STAGE                ? parser->chain.keys.count
                                                                      : eddy_stage_passes_time(parser, stage);
    struct eddy_value *metrics = eddy_tuple_new(leading + eddy_stage_result_count(stage));
    for (size_t i = 0; i < metrics->count; i++) {
        struct eddy_formula *formula;
        if (i >= leading)
            formula = eddy_stage_result(stage, i - leading)->formula;
        else if (joins)
            formula = eddy_formula_name(formulas, parser->place, stage->input.fields[i].name);
        else if (stage->kind == EDDY_CROSS_STAGE)
            formula = eddy_formula_name(formulas, parser->place, parser->chain.keys.fields[i].name);
        else if (parser->time_count == 2 && is_first(parser, index))
            formula = eddy_formula_call(formulas, "concatDateTime",
                                        eddy_formula_name(formulas, parser->place, parser->time[0]->name),
                                        eddy_formula_name(formulas, parser->place, parser->time[1]->name));
        else
            formula = eddy_formula_name(formulas, parser->place, parser->time_out.name);
        metrics->items[i] = eddy_stage_code(parser, index, formula);
    }
    return metrics;
}

static void give_time(struct eddy_chain_parser *parser, size_t index, struct arguments *arguments)
{
    give(arguments, "useSystemTime", eddy_int_new(EDDY_BOOL, parser->uses_clock));
    if (parser->time_count > 0)
        give(arguments, "timeColumn",
             is_first(parser, index) ? eddy_ref(eddy_arg(parser->call, "timeColumn"))
                                     : eddy_string_new(parser->time_out.name));
}

/* Where the windows differ, each metric has a size of its own. */
static void give_windows(struct eddy_chain_parser *parser, const struct eddy_stage *stage, struct arguments *arguments)
{
    size_t count = eddy_stage_result_count(stage);
    int64_t largest = 0, least = INT64_MAX;
    bool has_fill = false;
    for (size_t i = 0; i < count; i++) {
        const struct eddy_stage_result *result = eddy_stage_result(stage, i);
        largest = result->window > largest ? result->window : largest;
        least = result->window && result->window < least ? result->window : least;
        has_fill |= result->fill && !(result->fill->type == EDDY_STRING &&
                                      strcasecmp(eddy_value_text(result->fill, 0).data, "none") == 0);
    }
    struct eddy_value *sizes EDDY_HELD = eddy_vector_new(EDDY_LONG, count), *fills EDDY_HELD = eddy_tuple_new(count);
    for (size_t i = 0; i < count; i++) {
        const struct eddy_stage_result *result = eddy_stage_result(stage, i);
        eddy_vector_set(sizes, i, (eddy_cell){.i = result->window ? result->window : largest});
        fills->items[i] = result->fill ? eddy_ref(result->fill) : eddy_string_new(result->window ? "null" : "ffill");
    }
    give(arguments, "windowSize", least == largest ? eddy_int_new(EDDY_LONG, largest) : eddy_ref(sizes));
    give(arguments, "step", eddy_int_new(EDDY_LONG, stage->step));
    give(arguments, "fill", eddy_ref(has_fill ? fills : eddy_arg(parser->call, "fill")));
}

/* Adds the arguments of the stage's kind, and returns the name of its built-in. */
static const char *give_own_arguments(struct eddy_chain_parser *parser, size_t index, struct arguments *arguments)
{
    const struct eddy_stage *stage = eddy_stage_at(parser, index);
    if (stage->kind == EDDY_JOINING_STAGE)
        return "createReactiveStateEngine";
    FORWARD(parser, arguments, "keyColumn");
    if (stage->kind == EDDY_REACTIVE_STAGE) {
        FORWARD(parser, arguments, "keepOrder");
        if (eddy_stage_takes(parser, index, "filter"))
            FORWARD(parser, arguments, "filter");
        if (eddy_stage_takes(parser, index, "keyPurgeFilter"))
            FORWARD(parser, arguments, "keyPurgeFilter", "keyPurgeFreqInSecond");
        return "createReactiveStateEngine";
    }
    give_time(parser, index, arguments);
    if (stage->kind == EDDY_CROSS_STAGE) {
        FORWARD(parser, arguments, "triggeringPattern", "triggeringInterval", "lastBatchOnly", "roundTime");
        if (eddy_stage_takes(parser, index, "contextByColumn"))
            FORWARD(parser, arguments, "contextByColumn");
        return "createCrossSectionalEngine";
    }
    give_windows(parser, stage, arguments);
    FORWARD(parser, arguments, "updateTime", "useWindowStartTime", "roundTime", "forceTriggerTime", "closed",
            "garbageSize", "keyPurgeFreqInSec");
    if (!eddy_arg(parser->call, "sessionBegin"))
        return "createTimeSeriesEngine";
    FORWARD(parser, arguments, "sessionBegin", "sessionEnd", "mergeSessionEnd", "forceTriggerSessionEndTime");
    return "createDailyTimeSeriesEngine";
}

/* Calls a built-in, and releases the arguments. */
static struct eddy_value *call_builtin(struct eddy_chain_parser *parser, const char *name, struct arguments *arguments,
                                       struct eddy_error *err)
{
    struct eddy_eval *eval = parser->chain.formulas.eval;
    struct eddy_value *function EDDY_HELD = eddy_runtime_builtin(eddy_eval_runtime(eval), name);
    struct eddy_value *result =
        eddy_eval_call(eval, function, arguments->values, arguments->names, arguments->count, err);
    while (arguments->count > 0)
        eddy_unref(arguments->values[--arguments->count]);
    return result;
}

static struct eddy_value *create_stage(struct eddy_chain_parser *parser, size_t index, struct eddy_value *output)
{
    struct eddy_value *metrics EDDY_HELD = stage_metrics(parser, index);
    if (parser->call->failed)
        return NULL;
    struct arguments arguments = {0};
    give(&arguments, "name", eddy_string_new(eddy_stage_name(parser, index).text));
    give(&arguments, "metrics", eddy_ref(metrics));
    give(&arguments, "dummyTable", eddy_table_new(&eddy_stage_at(parser, index)->input));
    give(&arguments, "outputTable", eddy_ref(output));
    FORWARD(parser, &arguments, "snapshotDir", "snapshotIntervalInMsgCount", "raftGroup");
    struct eddy_value *engine =
        call_builtin(parser, give_own_arguments(parser, index, &arguments), &arguments, parser->call->err);
    if (!engine)
        eddy_error_prefix(parser->call->err, "%s: stage %s", parser->call->function->name,
                          eddy_stage_name(parser, index).text);
    return engine;
}

/* The last stage comes first, as each writes to the next. */
struct eddy_value *eddy_stages_create(struct eddy_chain_parser *parser)
{
    struct eddy_value *engine = eddy_ref(eddy_arg(parser->call, "outputTable"));
    size_t made = 0;
    for (; made < parser->chain.count; made++) {
        struct eddy_value *output EDDY_HELD = engine;
        if (!(engine = create_stage(parser, made, output)))
            break;
    }
    while (!engine && made > 0) {
        struct arguments arguments = {0};
        struct eddy_error ignored;
        give(&arguments, NULL, eddy_string_new(eddy_stage_name(parser, --made).text));
        eddy_unref(call_builtin(parser, "dropStreamEngine", &arguments, &ignored));
    }
    return engine;
}
