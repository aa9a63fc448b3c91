/* streamFilter: each route takes the rows that pass its tests. With msgSchema it takes one source's rows, decoded. */
#include "engines/route/route.h"

#include "base/calendar.h"
#include "base/mixed.h"
#include "base/symbols.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { INPUT, VERDICT, STREAMS };
enum { MIXED_SOURCE = 1, MIXED_BODY = 2 };

/* Both ends are included, and in the time column's unit. */
struct time_range {
    int64_t low, high;
    int64_t day; /* if it is a time of day and the column is not: the length of a day; else 0 */
};

struct route {
    struct eddy_outlet outlet;
    struct time_range *ranges;
    size_t range_count;
    struct eddy_kernel *condition;
    bool tests_names;
    struct eddy_keymap names;

    /* With msgSchema. */
    uint32_t source_key;
    struct eddy_schema source;
    struct eddy_mixed decoder;
};

struct filter {
    struct eddy_engine engine;
    const struct eddy_field *time;
    struct eddy_key_columns name_column;
    struct route *routes;
    size_t route_count;
    struct eddy_deferred failure;

    bool is_mixed;
    struct eddy_keymap sources; /* tells the sources apart */
    uint32_t waiting_source;    /* of the rows in the outlets */
    struct eddy_buffer decoded;
};

static bool is_in_time(const struct filter *filter, const struct route *route, const char *row)
{
    int64_t time = route->range_count ? eddy_field_load(filter->time, row).i : 0;
    bool passes = route->range_count == 0;
    for (const struct time_range *range = route->ranges; range < route->ranges + route->range_count; range++) {
        int64_t at = range->day && time != EDDY_NULL_INT ? eddy_floor_mod(time, range->day) : time;
        passes |= at >= range->low && at <= range->high;
    }
    return passes;
}

static int test_condition(struct filter *filter, struct eddy_kernel *condition, const struct eddy_rows *rows,
                          uint8_t *verdicts, struct eddy_error *err)
{
    for (size_t done = 0, count; done < rows->count; done += count) {
        count = eddy_kernel_run_length(condition, rows->count - done);
        struct eddy_stream streams[STREAMS] = {{eddy_row_at(rows, done), rows->stride}, {(char *)verdicts + done, 1}};
        if (condition->step(condition, NULL, streams, count, err) < 0) {
            size_t failed = done + condition->failed_row;
            verdicts[failed] = false;
            count = condition->failed_row + 1;
            EDDY_TRY(eddy_engine_reject_failed(&filter->engine, 0, eddy_row_at(rows, failed), err));
        }
    }
    return 0;
}

static int route_rows(struct filter *filter, struct route *route, const struct eddy_rows *rows, struct eddy_error *err)
{
    uint8_t verdicts[EDDY_ENGINE_CHUNK];
    size_t count = rows->count;
    if (route->condition) {
        EDDY_TRY(test_condition(filter, route->condition, rows, verdicts, err));
    } else if (route->tests_names) {
        uint32_t keys[EDDY_ENGINE_CHUNK];
        eddy_keymap_search_rows(&route->names, &filter->name_column, rows, false, keys);
        for (size_t i = 0; i < count; i++)
            verdicts[i] = keys[i] != EDDY_NO_KEY;
    } else {
        memset(verdicts, true, count);
    }
    for (size_t i = 0; route->range_count && i < count; i++)
        verdicts[i] &= is_in_time(filter, route, eddy_row_at(rows, i));
    eddy_outlet_take(&route->outlet, rows, verdicts, eddy_pick_rows(verdicts, count), &filter->failure);
    return 0;
}

static void deliver(struct filter *filter)
{
    for (size_t i = 0; i < filter->route_count; i++)
        eddy_outlet_deliver(&filter->routes[i].outlet, &filter->failure);
}

static int end_batch(struct eddy_engine *engine, size_t port, struct eddy_error *err)
{
    (void)port;
    deliver((struct filter *)engine);
    return eddy_deferred_take(&((struct filter *)engine)->failure, err);
}

static int decode_row(struct filter *filter, const char *row, struct eddy_error *err)
{
    eddy_span body = eddy_field_load(&filter->engine.inputs[0].fields[MIXED_BODY], row).s;
    for (struct route *route = filter->routes; route < filter->routes + filter->route_count; route++) {
        if (route->source_key != filter->waiting_source || !is_in_time(filter, route, row))
            continue;
        size_t row_room = roundup(route->source.row_size, 16);
        char *decoded = eddy_buffer_room(&filter->decoded, row_room + body.length + 16 * route->decoder.count);
        if (eddy_mixed_decode(&route->decoder, body, decoded, decoded + row_room, err) < 0)
            return eddy_engine_reject_failed(&filter->engine, 0, row, err);
        eddy_deque_push(&route->outlet.rows.deque, &route->source, decoded);
    }
    return 0;
}

/* Handlers see the rows in the input's order: what waits is delivered before another source's row.  */
static int push_mixed(struct filter *filter, const struct eddy_rows *rows, struct eddy_error *err)
{
    for (size_t i = 0; i < rows->count; i++) {
        const char *row = eddy_row_at(rows, i);
        uint32_t source = eddy_keymap_find(&filter->sources, &filter->name_column, row);
        if (source == EDDY_NO_KEY)
            continue;
        if (source != filter->waiting_source)
            deliver(filter);
        filter->waiting_source = source;
        EDDY_TRY(decode_row(filter, row, err));
    }
    return 0;
}

static int push(struct eddy_engine *engine, size_t port, const struct eddy_rows *rows, struct eddy_error *err)
{
    (void)port;
    struct filter *filter = (struct filter *)engine;
    if (filter->is_mixed)
        return push_mixed(filter, rows, err);
    for (size_t i = 0; i < filter->route_count; i++)
        EDDY_TRY(route_rows(filter, &filter->routes[i], rows, err));
    return 0;
}

/* A pair's end in the column's unit, rounded toward the inside of the range. NULL leaves that end open. */
static int64_t convert_end(int64_t end, int64_t unit, int64_t column_unit, bool is_low)
{
    if (end == EDDY_NULL_INT)
        return is_low ? INT64_MIN : INT64_MAX;
    __int128 scaled = (__int128)end * unit, whole = scaled / column_unit, rest = scaled % column_unit;
    whole += is_low ? rest > 0 : -(rest < 0);
    return whole > INT64_MAX ? INT64_MAX : whole <= INT64_MIN ? INT64_MIN + 1 : (int64_t)whole;
}

static struct time_range read_range(const struct filter *filter, struct eddy_call *call, const struct eddy_value *pair)
{
    struct time_range range = {0};
    if (pair->form != EDDY_PAIR) {
        eddy_arg_fail(call, "filter", "must have a pair a:b, or a tuple of pairs, as timeRange, not %s",
                      eddy_describe(pair).text);
        return range;
    }
    eddy_type type = filter->time->type;
    enum eddy_family given = eddy_type_family(pair->type), column = eddy_type_family(type);
    int64_t unit = eddy_type_unit_ns(pair->type), column_unit = eddy_type_unit_ns(type);
    if (given == EDDY_FAMILY_TIME_OF_DAY && column == EDDY_FAMILY_INSTANT) {
        range.day = eddy_type_unit_ns(EDDY_DATE) / column_unit;
    } else if ((pair->type == EDDY_MONTH && type == EDDY_MONTH) || (given == column && given == EDDY_FAMILY_INTEGER)) {
        unit = column_unit = 1;
    } else if (!unit || !column_unit || (given == EDDY_FAMILY_TIME_OF_DAY) != (column == EDDY_FAMILY_TIME_OF_DAY)) {
        eddy_arg_fail(call, "filter", "has a timeRange of %s, but the time column '%s' is %s",
                      eddy_type_name(pair->type).text, filter->time->name, eddy_type_name(type).text);
        return range;
    }
    int64_t low = eddy_value_cell(pair, 0).i, high = eddy_value_cell(pair, 1).i;
    if (high != EDDY_NULL_INT && low > high)
        eddy_arg_fail(call, "filter", "has a timeRange that ends before it begins; give one across midnight as two");
    range.low = convert_end(low, unit, column_unit, true);
    range.high = convert_end(high, unit, column_unit, false);
    return range;
}

static void init_names(const struct filter *filter, struct eddy_keymap *names)
{
    eddy_layout_add_bytes(&names->layout, 1);
    eddy_keymap_init(names, &filter->name_column);
}

/* Returns the key of the last. */
static uint32_t add_names(const struct filter *filter, struct eddy_call *call, struct eddy_keymap *names,
                          const struct eddy_value *given)
{
    struct eddy_key_columns lone = {1, {{"name", filter->name_column.fields[0].type, 0}}};
    uint32_t key = EDDY_NO_KEY;
    for (size_t i = 0; i < given->count && !call->failed; i++) {
        eddy_span text = eddy_value_text(given, i);
        eddy_symbol id = 0;
        if (lone.fields[0].type == EDDY_SYMBOL)
            call->failed = eddy_symbol_intern(text, &id, call->err) < 0;
        key = eddy_keymap_add(names, &lone, lone.fields[0].type == EDDY_SYMBOL ? (void *)&id : (void *)&text);
    }
    return key;
}

static void read_source(struct filter *filter, struct eddy_call *call, struct route *route,
                        struct eddy_value *condition)
{
    if (!condition || condition->form > EDDY_VECTOR || condition->count != 1 ||
        eddy_type_family(condition->type) != EDDY_FAMILY_TEXT) {
        eddy_arg_fail(call, "filter", "must have one source's name as each condition, since msgSchema is given");
        return;
    }
    const char *name = eddy_value_text(condition, 0).data;
    struct eddy_value *table EDDY_HELD = eddy_dictionary_find(eddy_arg(call, "msgSchema"), name);
    if (!table || !eddy_table_schema(table)) {
        eddy_arg_fail(call, "msgSchema", "has no table for the source '%s'", name);
        return;
    }
    call->failed = call->failed || eddy_schema_extend(&route->source, eddy_table_schema(table), call->err) < 0 ||
                   eddy_mixed_init(&route->decoder, &route->source, eddy_process_symbols(), call->err) < 0;
    route->source_key = add_names(filter, call, &filter->sources, condition);
}

static void read_condition(struct filter *filter, struct eddy_call *call, struct route *route,
                           struct eddy_value *condition)
{
    if (condition->form == EDDY_CODE) {
        struct eddy_plan *plan = eddy_engine_plan(&filter->engine, call, EDDY_PLAN_STATELESS);
        eddy_engine_condition_at(call, "filter", condition, plan, VERDICT, 0);
        route->condition = eddy_engine_kernel(&filter->engine, call, plan);
    } else if (condition->form > EDDY_VECTOR || eddy_type_family(condition->type) != EDDY_FAMILY_TEXT) {
        eddy_arg_fail(call, "filter", "must have metacode or strings as a condition, not %s",
                      eddy_describe(condition).text);
    } else if (filter->name_column.count > 0) {
        route->tests_names = true;
        init_names(filter, &route->names);
        add_names(filter, call, &route->names, condition);
    }
}

static void check_entries(struct eddy_call *call, struct eddy_value *entries)
{
    struct eddy_value *keys EDDY_HELD = entries->form == EDDY_DICTIONARY ? eddy_dictionary_keys(entries) : NULL;
    if (!keys || eddy_type_family(keys->type) != EDDY_FAMILY_TEXT)
        eddy_arg_fail(call, "filter", "must be a dictionary with STRING keys, or a tuple of them");
    for (size_t i = 0; !call->failed && i < keys->count; i++) {
        const char *key = eddy_value_text(keys, i).data;
        if (strcmp(key, "handler") != 0 && strcmp(key, "timeRange") != 0 && strcmp(key, "condition") != 0)
            eddy_arg_fail(call, "filter", "has the key '%s'; its keys are handler, timeRange and condition", key);
    }
}

/* NULL for an untyped NULL too. */
static struct eddy_value *entry_of(struct eddy_value *entries, const char *key)
{
    struct eddy_value *entry EDDY_HELD = eddy_dictionary_find(entries, key);
    return entry && entry->type != EDDY_VOID ? eddy_ref(entry) : NULL;
}

static void read_route(struct filter *filter, struct eddy_call *call, struct route *route, struct eddy_value *entries)
{
    check_entries(call, entries);
    if (call->failed)
        return;
    struct eddy_value *handler EDDY_HELD = entry_of(entries, "handler");
    struct eddy_value *ranges EDDY_HELD = entry_of(entries, "timeRange");
    struct eddy_value *condition EDDY_HELD = entry_of(entries, "condition");
    if (ranges) {
        route->range_count = ranges->form == EDDY_TUPLE ? ranges->count : 1;
        route->ranges = eddy_alloc(route->range_count, sizeof *route->ranges);
        for (size_t i = 0; i < route->range_count; i++)
            route->ranges[i] = read_range(filter, call, ranges->form == EDDY_TUPLE ? ranges->items[i] : ranges);
    }
    if (filter->is_mixed)
        read_source(filter, call, route, condition);
    else if (condition)
        read_condition(filter, call, route, condition);
    if (!handler || (handler->form != EDDY_FUNCTION && !eddy_table_schema(handler)))
        eddy_arg_fail(call, "filter", "needs a table, an engine or a function as each handler");
    else
        eddy_outlet_open(&route->outlet, &filter->engine, call, "filter", "a handler", handler,
                         filter->is_mixed ? &route->source : &filter->engine.inputs[0]);
}

static void read_mixed(struct filter *filter, struct eddy_call *call)
{
    const struct eddy_schema *input = &filter->engine.inputs[0];
    if (eddy_arg(call, "msgSchema")->form != EDDY_DICTIONARY) {
        eddy_arg_fail(call, "msgSchema", "must be a dictionary from each source's name to a table");
    } else if (input->count <= MIXED_BODY || eddy_type_family(input->fields[MIXED_SOURCE].type) != EDDY_FAMILY_TEXT ||
               input->fields[MIXED_BODY].type != EDDY_BLOB) {
        eddy_arg_fail(call, "dummyTable",
                      "must begin with a time, the source's name and a BLOB, since msgSchema is given");
    } else {
        filter->name_column = (struct eddy_key_columns){1, {input->fields[MIXED_SOURCE]}};
        init_names(filter, &filter->sources);
    }
}

/* Such a condition must not find a handler's table with part of the batch in it. */
static bool may_read_tables(const struct filter *filter)
{
    for (const struct route *route = filter->routes; route < filter->routes + filter->route_count; route++)
        if (route->condition && route->condition->impure)
            return true;
    return false;
}

static int create(struct eddy_engine *engine, struct eddy_call *call)
{
    struct filter *filter = (struct filter *)engine;
    const struct eddy_schema *input = &engine->inputs[0];
    filter->time = input->fields;
    eddy_arg_columns(call, "timeColumn", input, &filter->time, 1);
    eddy_arg_keys(call, "conditionColumn", input, &filter->name_column);
    if (filter->name_column.count > 1 ||
        (filter->name_column.count && eddy_type_family(filter->name_column.fields[0].type) != EDDY_FAMILY_TEXT))
        eddy_arg_fail(call, "conditionColumn", "must name one STRING or SYMBOL column");
    filter->is_mixed = eddy_arg(call, "msgSchema");
    if (filter->is_mixed)
        read_mixed(filter, call);
    struct eddy_value *routes = eddy_arg(call, "filter");
    if (!routes || (routes->form == EDDY_TUPLE && routes->count == 0))
        return eddy_arg_fail(call, "filter", "must be a dictionary, or a tuple of them");
    filter->route_count = routes->form == EDDY_TUPLE ? routes->count : 1;
    filter->routes = eddy_alloc(filter->route_count, sizeof *filter->routes);
    for (size_t i = 0; i < filter->route_count && !call->failed; i++)
        read_route(filter, call, &filter->routes[i], routes->form == EDDY_TUPLE ? routes->items[i] : routes);
    filter->routes[0].outlet.is_direct = !filter->is_mixed && !may_read_tables(filter);
    return 0;
}

static void destroy(struct eddy_engine *engine)
{
    struct filter *filter = (struct filter *)engine;
    for (size_t i = 0; i < filter->route_count; i++) {
        struct route *route = &filter->routes[i];
        eddy_outlet_free(&route->outlet);
        free(route->ranges);
        eddy_keymap_free(&route->names);
        eddy_mixed_free(&route->decoder);
        eddy_schema_free(&route->source);
    }
    free(filter->routes);
    eddy_keymap_free(&filter->sources);
    eddy_buffer_free(&filter->decoded);
}

const struct eddy_engine_kind eddy_filter_kind = {
    .stat_table = "StreamFilter",
    .size = sizeof(struct filter),
    .own_outputs = true,
    .create = create,
    .push = push,
    .end_batch = end_batch,
    .destroy = destroy,
};
