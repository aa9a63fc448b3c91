#include "engines/join/join.h"

#include "base/calendar.h"
#include "base/clock.h"
#include "base/file.h"
#include "script/compile/inputs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Memory is measured by visiting every key, so that is done only after this many rows for each. */
enum { ROWS_PER_KEY_BETWEEN_CHECKS = 128, LEAST_ROWS_BETWEEN_CHECKS = 4096, KEY_BYTES = 256 };

enum { MOST_STAGED_BYTES = 65536 };

static const char *const side_owners[] = {"leftTable", "rightTable"};

static const struct eddy_field *find_column(struct eddy_join *join, struct eddy_call *call, const char *parameter,
                                            size_t port, struct eddy_value *names, size_t index)
{
    if (call->failed)
        return NULL;
    const char *name = eddy_value_text(names, index).data;
    const struct eddy_field *field =
        eddy_schema_require(&join->engine.inputs[port], name, side_owners[port], call->err);
    if (!field) {
        eddy_error_prefix(call->err, "%s: %s", call->function->name, parameter);
        call->failed = true;
    }
    return field;
}

static bool is_names(const struct eddy_value *value)
{
    return value && value->form <= EDDY_VECTOR && eddy_type_family(value->type) == EDDY_FAMILY_TEXT && value->count > 0;
}

/* The type in which both sides' keys compare, or EDDY_VOID. */
static eddy_type common_key_type(eddy_type left, eddy_type right)
{
    enum eddy_family family = eddy_type_family(left);
    if (family != eddy_type_family(right) || family == EDDY_FAMILY_FLOATING || family == EDDY_FAMILY_ARRAY)
        return EDDY_VOID;
    if (left == right)
        return left;
    return family == EDDY_FAMILY_INTEGER ? EDDY_LONG : family == EDDY_FAMILY_TEXT ? EDDY_STRING : EDDY_VOID;
}

static void read_key_pair(struct eddy_join *join, struct eddy_call *call, struct eddy_value *const *names, size_t index)
{
    const struct eddy_field *left = find_column(join, call, "matchingColumn", EDDY_LEFT, names[EDDY_LEFT], index);
    const struct eddy_field *right = find_column(join, call, "matchingColumn", EDDY_RIGHT, names[EDDY_RIGHT], index);
    if (call->failed)
        return;
    if (common_key_type(left->type, right->type) == EDDY_VOID)
        eddy_arg_fail(
            call, "matchingColumn",
            "cannot match '%s' (%s) with '%s' (%s): keys are both integers, both text or of one temporal type",
            left->name, eddy_type_name(left->type).text, right->name, eddy_type_name(right->type).text);
    join->sides[EDDY_LEFT].keys.fields[join->sides[EDDY_LEFT].keys.count++] = *left;
    join->sides[EDDY_RIGHT].keys.fields[join->sides[EDDY_RIGHT].keys.count++] = *right;
}

void eddy_join_read_keys(struct eddy_join *join, struct eddy_call *call)
{
    for (size_t port = 0; port < 2 && !call->failed; port++)
        call->failed = eddy_schema_extend(&join->sides[port].offered, &join->engine.inputs[port], call->err) < 0;
    struct eddy_value *given = eddy_arg(call, "matchingColumn");
    bool by_side = given && given->form == EDDY_TUPLE && given->count == 2;
    struct eddy_value *names[] = {by_side ? given->items[0] : given, by_side ? given->items[1] : given};
    if (!is_names(names[EDDY_LEFT]) || !is_names(names[EDDY_RIGHT]))
        eddy_arg_fail(call, "matchingColumn",
                      "must be a name, a vector of names, or a tuple of a left and a right vector");
    else if (names[EDDY_LEFT]->count != names[EDDY_RIGHT]->count)
        eddy_arg_fail(call, "matchingColumn", "has %zu left names but %zu right ones", names[EDDY_LEFT]->count,
                      names[EDDY_RIGHT]->count);
    else if (names[EDDY_LEFT]->count >= EDDY_MAX_KEY_COLUMNS)
        eddy_arg_fail(call, "matchingColumn", "may have %d columns at most", EDDY_MAX_KEY_COLUMNS - 1);
    for (size_t i = 0; !call->failed && i < names[EDDY_LEFT]->count; i++)
        read_key_pair(join, call, names, i);
}

bool eddy_join_read_times(struct eddy_join *join, struct eddy_call *call)
{
    struct eddy_value *names = eddy_arg(call, "timeColumn");
    if (!names)
        return false;
    if (!is_names(names) || names->count > 2)
        eddy_arg_fail(call, "timeColumn", "must be a name, or the left name and the right name");
    const struct eddy_field *left = find_column(join, call, "timeColumn", EDDY_LEFT, names, 0);
    const struct eddy_field *right = find_column(join, call, "timeColumn", EDDY_RIGHT, names, names->count - 1);
    if (call->failed)
        return true;
    if (left->type != right->type)
        eddy_arg_fail(call, "timeColumn", "must have one type, but left '%s' is %s and right '%s' is %s", left->name,
                      eddy_type_name(left->type).text, right->name, eddy_type_name(right->type).text);
    if (!eddy_type_is_temporal(left->type) && left->type != EDDY_INT && left->type != EDDY_LONG)
        eddy_arg_fail(call, "timeColumn", "must be temporal, but '%s' is %s", left->name,
                      eddy_type_name(left->type).text);
    join->sides[EDDY_LEFT].time = *left;
    join->sides[EDDY_RIGHT].time = *right;
    return true;
}

void eddy_join_stamp_side(struct eddy_join *join, struct eddy_call *call, size_t port, eddy_type type)
{
    struct eddy_join_side *side = &join->sides[port];
    call->failed = call->failed || eddy_schema_add(&side->offered, "time of arrival", type, call->err) < 0;
    if (call->failed)
        return;
    side->arrival = &side->offered.fields[side->offered.count - 1];
    join->engine.needs_clock = true;
}

int64_t eddy_join_length(struct eddy_call *call, const char *name, struct eddy_value *value, size_t index,
                         eddy_type type)
{
    bool is_duration = value->form <= EDDY_VECTOR && value->type == EDDY_DURATION;
    bool is_integer = value->form <= EDDY_VECTOR && eddy_type_family(value->type) == EDDY_FAMILY_INTEGER;
    int64_t length =
        (is_duration || is_integer) && index < value->count ? eddy_value_cell(value, index).i : EDDY_NULL_INT;
    if (length == EDDY_NULL_INT)
        eddy_arg_fail(call, name, "must be given in integers or durations, not as %s", eddy_describe(value).text);
    else if (is_duration && !eddy_duration_in(length, type, &length))
        eddy_arg_fail(call, name, "must be a whole number of the unit of %s", eddy_type_name(type).text);
    return call->failed ? 0 : length;
}

int64_t eddy_join_delay(struct eddy_call *call, const char *name, eddy_type type, bool has_default)
{
    struct eddy_value *given = eddy_arg(call, name);
    int64_t unit = eddy_type_unit_ns(type);
    if (!given)
        return has_default ? MAX(unit ? 3 * EDDY_NS_PER_SECOND / unit : 1, 1) : 0;
    int64_t delay = eddy_join_length(call, name, given, 0, type);
    if (delay <= 0 || given->count != 1)
        eddy_arg_fail(call, name, "must be one positive length of time");
    return delay;
}

/* $EDDY_JOIN_MEMORY_MB, or a quarter of what the machine or the control group has. */
static size_t memory_limit(void)
{
    const char *setting = getenv("EDDY_JOIN_MEMORY_MB");
    size_t megabytes = setting ? strtoull(setting, NULL, 10) : 0;
    if (megabytes > 0)
        return MIN(megabytes, SIZE_MAX >> 20) << 20;
    size_t total = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    struct eddy_buffer text = {0};
    struct eddy_error absent;
    size_t group = eddy_file_read("/sys/fs/cgroup/memory.max", &text, &absent) < 0 ? 0 : strtoull(text.data, NULL, 10);
    eddy_buffer_free(&text);
    return (group ? MIN(group, total) : total) / 4;
}

void eddy_join_lead_columns(struct eddy_join *join, struct eddy_plan *plan, struct eddy_columns *columns,
                            bool with_time)
{
    if (with_time)
        eddy_columns_add(columns, eddy_plan_field(plan, EDDY_LEFT, &join->sides[EDDY_LEFT].time), "the time");
    join->engine.keys_at = eddy_columns_count(columns);
    eddy_columns_add_keys(columns, plan, EDDY_LEFT, &join->sides[EDDY_LEFT].keys);
}

static void make_stages(struct eddy_join *join)
{
    size_t bytes = 0;
    for (size_t i = 0; i < EDDY_JOIN_OUTPUT; i++) {
        if (i != EDDY_JOIN_KEY)
            join->stages[i].stride = join->sides[i].kept.row_size;
        bytes += join->stages[i].stride;
    }
    bool fails_on_either = join->kernel->fallible && join->stages[EDDY_JOIN_KEY].stride > 0;
    join->most_staged = fails_on_either ? 1 : MIN(MOST_STAGED_BYTES / bytes + 1, EDDY_ENGINE_CHUNK);
    for (struct eddy_rows *stage = join->stages; stage < join->stages + EDDY_JOIN_OUTPUT; stage++)
        stage->first = stage->stride ? eddy_alloc_lines(join->most_staged * stage->stride) : NULL;
}

void eddy_join_build(struct eddy_join *join, struct eddy_call *call, struct eddy_plan *const *plans,
                     struct eddy_columns *columns)
{
    eddy_columns_add_elapsed(columns, call, true);
    eddy_engine_store(&join->engine, call, plans[0], EDDY_JOIN_OUTPUT, columns);
    for (size_t i = 0; plans[i] && !call->failed; i++)
        join->sides[EDDY_LEFT].rejects_kept |= eddy_plan_may_fail(plans[i]);
    /* Only an output row that may lack its left row needs the key's own. */
    if (join->stages[EDDY_JOIN_KEY].stride > 0)
        join->sides[EDDY_RIGHT].rejects_kept = join->sides[EDDY_LEFT].rejects_kept;
    for (size_t port = 0; port < 2 && !call->failed; port++) {
        eddy_side_narrow(&join->sides[port], plans, port);
        /* A function that the metrics call may have been changed to read other columns. */
        const struct eddy_schema *kept = &join->sides[port].kept;
        for (const struct eddy_field *column = kept->fields; column < kept->fields + kept->count; column++)
            eddy_engine_mix_fingerprint(&join->engine, column->name, strlen(column->name) + 1);
        join->engine.keys[port] = &join->sides[port].keys;
    }
    join->kernel = eddy_engine_kernel(&join->engine, call, plans[0]);
    if (join->kernel)
        make_stages(join);
    join->memory_limit = memory_limit();
}

void eddy_join_build_pairs(struct eddy_join *join, struct eddy_call *call, struct eddy_plan *plan,
                           struct eddy_columns *columns)
{
    eddy_columns_add(columns, eddy_engine_metrics(&join->engine, call, plan), "the metrics");
    eddy_join_build(join, call, (struct eddy_plan *[]){plan, NULL}, columns);
}

struct eddy_key_columns eddy_join_common_keys(const struct eddy_join *join)
{
    struct eddy_key_columns keys = join->sides[EDDY_LEFT].keys;
    for (size_t i = 0; i < keys.count; i++)
        keys.fields[i].type = common_key_type(keys.fields[i].type, join->sides[EDDY_RIGHT].keys.fields[i].type);
    return keys;
}

void eddy_join_start_map(struct eddy_join *join, struct eddy_keymap *map)
{
    struct eddy_key_columns keys = eddy_join_common_keys(join);
    eddy_keymap_init(map, &keys);
    eddy_engine_keep_keymap(&join->engine, map);
}

void eddy_join_destroy(struct eddy_engine *engine)
{
    struct eddy_join *join = (struct eddy_join *)engine;
    for (size_t port = 0; port < 2; port++)
        eddy_side_free(&join->sides[port]);
    for (size_t i = 0; i < EDDY_JOIN_OUTPUT; i++)
        free(join->stages[i].first);
}

int eddy_join_check_memory(struct eddy_join *join, struct eddy_error *err)
{
    struct eddy_engine *engine = &join->engine;
    struct eddy_engine_counts counts;
    eddy_engine_count(engine, &counts);
    engine->is_stopped = counts.memory > join->memory_limit;
    if (!engine->is_stopped) {
        /* Every row may bring a new key, so the check comes sooner as the limit comes near. */
        size_t row_bytes = KEY_BYTES + join->sides[EDDY_LEFT].kept.row_size + join->sides[EDDY_RIGHT].kept.row_size;
        size_t rows = MIN(ROWS_PER_KEY_BETWEEN_CHECKS * counts.keys, (join->memory_limit - counts.memory) / row_bytes);
        join->rows_before_check = MAX(rows, MAX(counts.keys / 4, LEAST_ROWS_BETWEEN_CHECKS));
        return 0;
    }
    join->rows_before_check = 0;
    eddy_fail(err, ENOMEM, "join '%s' has stopped at its memory limit of %zu MB, holding %ju left and %ju right rows",
              engine->name, join->memory_limit >> 20, (uintmax_t)counts.held_rows[EDDY_LEFT],
              (uintmax_t)counts.held_rows[EDDY_RIGHT]);
    return eddy_error_help(err, "rows pile up while the other side is silent. EDDY_JOIN_MEMORY_MB sets the limit.");
}

int eddy_join_write(struct eddy_join *join, const struct eddy_rows *sources, size_t count, struct eddy_error *err)
{
    struct eddy_output *output = join->engine.output;
    struct eddy_kernel *kernel = join->kernel;
    for (size_t done = 0; done < count;) {
        struct eddy_rows room;
        EDDY_TRY(eddy_output_claim(output, eddy_kernel_run_length(kernel, count - done), &room, err));
        struct eddy_stream streams[EDDY_JOIN_STREAMS] = {[EDDY_JOIN_OUTPUT] = {room.first, room.stride}};
        for (size_t i = 0; i < EDDY_JOIN_OUTPUT; i++)
            streams[i] = (struct eddy_stream){eddy_row_at(&sources[i], done), sources[i].stride};
        struct eddy_error failure;
        int status = join->states ? kernel->emit(kernel, join->states + done, streams, room.count, &failure)
                                  : kernel->step(kernel, NULL, streams, room.count, &failure);
        size_t made = status < 0 ? kernel->failed_row : room.count;
        for (size_t i = 0; join->finish_row && i < made; i++)
            join->finish_row(join->metrics, eddy_row_at(&room, i));
        EDDY_TRY(eddy_output_commit(output, made, err));
        done += made;
        if (status < 0) {
            *err = failure;
            const char *row = eddy_row_at(&sources[join->failing_port], done++);
            EDDY_TRY(eddy_engine_reject_failed(&join->engine, join->failing_port, row, err));
        }
    }
    return 0;
}
