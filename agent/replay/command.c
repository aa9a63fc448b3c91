/* eddy replay: stored tables into the stream tables of a namespace. */
#include "agent/history/history.h"
#include "agent/history/import.h"
#include "agent/persister/persister.h"
#include "agent/replay/lockstep.h"
#include "base/text/text.h"
#include "ringbuf/writer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct session {
    struct eddy_invocation *call;
    struct eddy_error *err;
    struct eddy_replay replay;
    struct eddy_lockstep lockstep;
    struct eddy_persister *persister;
    struct eddy_definition script;
    const char **tables; /* the name of each output */
    size_t table_count;
    struct eddy_ring **rings;
    char *time_columns, *sort_columns;
    bool in_lockstep;
};

/* Cuts "a,b" in two, and gives b or NULL. */
static const char *second_of(char *pair)
{
    char *comma = strchr(pair, ',');
    if (comma)
        *comma++ = '\0';
    return comma;
}

static int read_pace(struct session *session)
{
    struct eddy_invocation *call = session->call;
    struct eddy_replay *replay = &session->replay;
    const char *speed = eddy_option_text(call, "speed", NULL);
    session->in_lockstep = eddy_option_flag(call, "lockstep");
    replay->threads = 1;
    replay->rate = (double)eddy_option_int(call, "rate", 0, 1, INT64_MAX);
    replay->pace = speed                  ? EDDY_PACE_PRECISE
                   : replay->rate > 0     ? EDDY_PACE_ROWS
                   : session->in_lockstep ? EDDY_PACE_STEPS
                                          : EDDY_PACE_FULL;
    if (replay->rate > 0 && (speed || session->in_lockstep))
        return eddy_wrong_call(call, "--rate cannot go with --%s", speed ? "speed" : "lockstep");
    char *end = "";
    if (speed && (!((replay->rate = strtod(speed, &end)) > 0) || !isfinite(replay->rate) || *end != '\0'))
        return eddy_wrong_call(call, "--speed takes a number above 0, not '%s'", speed);
    if (eddy_option_text(call, "script", NULL) && !session->in_lockstep)
        return eddy_wrong_call(call, "--script needs --lockstep; otherwise run the pipeline under 'eddy agent'");
    return call->wrong ? -EINVAL : 0;
}

static const char *first_of_family(const struct eddy_schema *schema, enum eddy_family family)
{
    for (const struct eddy_field *field = schema->fields; field < schema->fields + schema->count; field++)
        if (eddy_type_family(field->type) == family && field->type != EDDY_MONTH)
            return field->name;
    return NULL;
}

static size_t output_named(struct session *session, const char *table)
{
    size_t index = 0;
    while (index < session->table_count && strcmp(session->tables[index], table) != 0)
        index++;
    session->tables[index] = table;
    session->table_count += index == session->table_count;
    return index;
}

static int add_source(struct session *session, char *address, struct eddy_input *input)
{
    char *equals = strrchr(address, '=');
    if (equals)
        *equals = '\0';
    const char *name = eddy_history_split(address), *mixed = eddy_option_text(session->call, "mixed", NULL);
    if (!name)
        return eddy_wrong_call(session->call, "a stored table is named like dfs://market/trades, not '%s'", address);
    input->value =
        eddy_history_load(&(struct eddy_history){.space = session->lockstep.space}, address, name, session->err);
    if (!input->value)
        return -session->err->code;
    const char *target = equals ? equals + 1 : name, *stream = eddy_history_stream(input->value);
    input->name = mixed ? target : NULL;
    input->output = output_named(session, mixed ? mixed : target);
    if (stream && strcmp(stream, session->tables[input->output]) == 0) {
        eddy_fail(session->err, EINVAL, "table '%s' cannot be replayed into itself", stream);
        return eddy_error_help(session->err, "name another, as in %s/%s=replayed.", address, name);
    }
    const struct eddy_schema *schema = eddy_table_schema(input->value);
    input->date_column = first_of_family(schema, EDDY_FAMILY_DATE);
    input->time_column = first_of_family(schema, EDDY_FAMILY_INSTANT);
    if (!input->time_column)
        input->time_column = first_of_family(schema, EDDY_FAMILY_TIME_OF_DAY);
    return 0;
}

/* Leaves `time` alone if the option is absent. */
static int read_time(struct session *session, const char *option, int64_t less, int64_t *time)
{
    const char *text = eddy_option_text(session->call, option, NULL);
    eddy_type type = session->replay.time_type;
    if (!text || type == EDDY_VOID)
        return 0;
    eddy_cell cell;
    eddy_span span = {text, strlen(text)};
    if (eddy_cell_parse(span, type, NULL, &cell, session->err) < 0 || cell.i == EDDY_NULL_INT)
        return eddy_wrong_call(session->call, "--%s takes a %s, as the replay time is, not '%s'", option,
                               eddy_type_name(type).text, text);
    *time = cell.i - less;
    return 0;
}

static int read_sources(struct session *session)
{
    struct eddy_invocation *call = session->call;
    struct eddy_replay *replay = &session->replay;
    replay->inputs = eddy_alloc(call->count, sizeof *replay->inputs);
    replay->input_count = call->count;
    session->tables = eddy_alloc(call->count, sizeof *session->tables);
    char *time = session->time_columns = eddy_format("%s", eddy_option_text(call, "time", ""));
    char *sort = session->sort_columns = eddy_format("%s", eddy_option_text(call, "sort", ""));
    const char *time_of_day = second_of(time);
    replay->sort_columns[1] = second_of(sort);
    replay->sort_columns[0] = *sort ? sort : NULL;
    for (size_t i = 0; i < call->count; i++) {
        EDDY_TRY(add_source(session, call->args[i], &replay->inputs[i]));
        if (*time) {
            replay->inputs[i].date_column = time;
            replay->inputs[i].time_column = time_of_day;
        }
    }
    EDDY_TRY(eddy_replay_prepare(replay, session->err));
    EDDY_TRY(eddy_replay_check_times(replay, session->err));
    struct eddy_log_range times = eddy_whole_table.times;
    EDDY_TRY(read_time(session, "from", 0, &times.low));
    EDDY_TRY(read_time(session, "to", 1, &times.high));
    if (times.low > times.high)
        return eddy_wrong_call(call, "--to must be later than --from");
    for (size_t i = 0; i < call->count; i++)
        replay->inputs[i].times = times;
    return 0;
}

/* The script runs at the time of the first row, so that its timers start there. */
static int start_pipeline(struct session *session, const char *path)
{
    struct eddy_lockstep *lockstep = &session->lockstep;
    struct eddy_console console = {.out = stdout, .format = eddy_option_format(session->call, EDDY_FORMAT_TABLE)};
    EDDY_TRY(session->call->wrong ? -EINVAL : eddy_definition_read(&session->script, path, "replay", session->err));
    struct eddy_pipeline_options options = {
        .mode = EDDY_EMBEDDED, .name = session->script.name, .space = lockstep->space, .data_time = &lockstep->time};
    lockstep->pipeline = eddy_pipeline_open(&options, console, session->err);
    struct eddy_value *last EDDY_HELD = lockstep->pipeline ? eddy_pipeline_run(lockstep->pipeline, session->script.file,
                                                                               session->script.text, session->err)
                                                           : NULL;
    return last ? 0 : -session->err->code;
}

/* A table that is missing is made with the columns of its first source, or those of a mixed stream. */
static struct eddy_ring *open_table(struct session *session, size_t output)
{
    struct eddy_namespace *space = session->lockstep.space;
    struct eddy_error *err = session->err;
    struct eddy_ring *ring = eddy_ring_restore(space, session->tables[output], err);
    if (ring || err->code != ENOENT)
        return ring;
    const struct eddy_input *input = session->replay.inputs;
    while (input->output != output)
        input++;
    struct eddy_schema mixed = {0};
    struct eddy_ring_definition definition = {.schema = input->name ? &mixed : input->schema};
    if (eddy_schema_add(&mixed, "time", input->line.type, err) >= 0 &&
        eddy_schema_add(&mixed, "source", EDDY_SYMBOL, err) >= 0 && eddy_schema_add(&mixed, "row", EDDY_BLOB, err) >= 0)
        ring = eddy_ring_create(space, session->tables[output], &definition, NULL, err);
    eddy_schema_free(&mixed);
    return ring;
}

static int make_room(void *lockstep, struct eddy_error *err)
{
    return eddy_lockstep_settle(lockstep, err);
}

static int open_outputs(struct session *session)
{
    struct eddy_replay *replay = &session->replay;
    struct eddy_ring_writer_options options = {.name = "eddy replay",
                                               .timeout = EDDY_NEVER,
                                               .while_waiting = session->in_lockstep ? make_room : NULL,
                                               .context = &session->lockstep};
    session->rings = eddy_alloc(session->table_count, sizeof *session->rings);
    replay->outputs = eddy_alloc(session->table_count, sizeof *replay->outputs);
    for (size_t i = 0; i < session->table_count; i++) {
        session->rings[i] = open_table(session, i);
        struct eddy_ring_writer *writer =
            session->rings[i] ? eddy_ring_writer_open(session->rings[i], &options, session->err) : NULL;
        if (!writer)
            return -session->err->code;
        replay->outputs[replay->output_count++] = eddy_ring_writer_sink(writer);
    }
    return 0;
}

/* Columns go by position. An import has them in its file's order, so a bid could land in the ask unnoticed. */
static int check_column_order(const struct session *session, const struct eddy_input *input)
{
    const struct eddy_schema *target = session->replay.outputs[input->output]->schema;
    for (size_t i = 0; !input->name && i < input->schema->count; i++) {
        const struct eddy_field *namesake = eddy_schema_find(target, input->schema->fields[i].name);
        if (!namesake || (size_t)(namesake - target->fields) == i)
            continue;
        eddy_fail(session->err, EINVAL, "'%s' is column %zu of %s, but column %td of table '%s'", namesake->name, i + 1,
                  input->owner, namesake - target->fields + 1, session->tables[input->output]);
        return eddy_error_help(session->err, "columns go by position: give both tables the same order, or select "
                                             "them in a script's replayDS.");
    }
    return 0;
}

static int play(struct session *session)
{
    struct eddy_invocation *call = session->call;
    struct eddy_lockstep *lockstep = &session->lockstep;
    struct eddy_error *err = session->err;
    bool has_agent = eddy_agent_is_running(lockstep->space);
    if (has_agent && session->in_lockstep) {
        eddy_fail(err, EBUSY, "an agent runs in %s, and its pipelines live by the wall clock",
                  eddy_namespace_path(lockstep->space));
        return eddy_error_help(err, "give the backtest an $EDDY_DIR of its own, and its pipeline with --script.");
    }
    if (!has_agent && !(session->persister = eddy_persister_start(lockstep->space, 0, err)))
        return -err->code;
    EDDY_TRY(read_sources(session));
    int64_t start = 0;
    if (session->in_lockstep)
        EDDY_TRY(eddy_replay_start_time(&session->replay, &start, err));
    lockstep->time = start;
    if (eddy_option_text(call, "script", NULL))
        EDDY_TRY(start_pipeline(session, eddy_option_text(call, "script", NULL)));
    EDDY_TRY(open_outputs(session));
    for (size_t i = 0; i < session->replay.input_count; i++)
        EDDY_TRY(check_column_order(session, &session->replay.inputs[i]));
    EDDY_TRY(eddy_lockstep_gather(lockstep, eddy_option_text(call, "wait-for", ""), err));
    if (session->in_lockstep) {
        EDDY_TRY(eddy_lockstep_begin(lockstep, err));
        session->replay.guide = &lockstep->guide;
    }
    EDDY_TRY(eddy_replay_play(&session->replay, err));
    if (session->replay.batches == 0)
        fprintf(stderr, "note: there was no row to replay\n");
    int status = lockstep->pipeline ? eddy_pipeline_finish(lockstep->pipeline, stderr, err) : 0;
    if (session->in_lockstep)
        eddy_lockstep_end(lockstep);
    for (size_t i = 0; eddy_option_flag(call, "end") && i < session->table_count; i++)
        eddy_ring_end(session->rings[i]);
    return status;
}

static int close_session(struct session *session, int status)
{
    for (size_t i = 0; i < session->replay.input_count; i++) {
        eddy_input_close(&session->replay.inputs[i]);
        eddy_unref(session->replay.inputs[i].value);
    }
    session->replay.input_count = 0;
    eddy_replay_free(&session->replay);
    for (size_t i = 0; session->rings && i < session->table_count; i++)
        eddy_ring_close(session->rings[i]);
    eddy_lockstep_free(&session->lockstep);
    eddy_pipeline_close(session->lockstep.pipeline);
    struct eddy_error later;
    int stopped = eddy_persister_stop(session->persister, status < 0 ? &later : session->err);
    eddy_namespace_close(session->lockstep.space);
    eddy_definition_free(&session->script);
    free(session->rings);
    free(session->tables);
    free(session->time_columns);
    free(session->sort_columns);
    return status < 0 || stopped == 0 ? status : stopped;
}

static int run(struct eddy_invocation *call)
{
    struct session session = {.call = call, .err = call->err};
    EDDY_TRY(read_pace(&session));
    session.lockstep.space = eddy_history_namespace(call);
    return close_session(&session, session.lockstep.space ? play(&session) : -call->err->code);
}

const struct eddy_command eddy_replay_command = {
    .name = "replay",
    .arguments = "dfs://DB/NAME[=TABLE]...",
    .least = 1,
    .most = EDDY_ANY_NUMBER,
    .summary = "Play stored tables into stream tables, in time order",
    .details =
        "Each goes to the table of its own name, or to TABLE, which is made if it is missing. Without --speed or\n"
        "--rate it goes at full speed.",
    .options = {{"from", "TIME", "leave out earlier rows", 0},
                {"to", "TIME", "leave out rows from this time on", 0},
                {"speed", "X", "keep the gaps between rows, X times as fast", 0},
                {"rate", "N", "N rows once a second", 0},
                {"time", "COLUMNS", "the replay time: a column, or a date and a time, as in day,time", 0},
                {"sort", "COLUMNS", "one or two columns that order rows of equal time", 0},
                {"mixed", "TABLE", "write all sources to this one table, encoded", 0},
                {"wait-for", "NAMES", "start once subscribers of these names are ready", 0},
                {"lockstep", NULL, "after each time, wait until they and the script have handled all that it caused",
                 0},
                {"script", "FILE", "in lockstep, run this pipeline on the data's clock", 0},
                {"end", NULL, "end the tables' streams afterwards, as --lockstep does", 0},
                {"data", "DIR", "the data folder, in place of $EDDY_DATA", 0},
                EDDY_FORMAT_OPTION("table")},
    .run = run,
};
