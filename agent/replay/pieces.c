#include "agent/replay/pieces.h"

#include "base/calendar.h"
#include "base/clock.h"

#include <stdlib.h>

static void destroy_dataset(struct eddy_object *object)
{
    struct eddy_dataset *dataset = (struct eddy_dataset *)object;
    eddy_replay_query_free(&dataset->query);
    eddy_schema_free(&dataset->schema);
    free(dataset);
}

static void destroy_piece(struct eddy_object *object)
{
    eddy_unref(((struct eddy_piece *)object)->dataset);
    free(object);
}

static const struct eddy_class dataset_class = {.name = "query", .destroy = destroy_dataset};
static const struct eddy_class piece_class = {.name = "piece of a query", .destroy = destroy_piece};

const struct eddy_piece *eddy_piece_of(const struct eddy_value *value)
{
    return (const struct eddy_piece *)eddy_object_of(value, &piece_class);
}

int eddy_dataset_store(const struct eddy_dataset *dataset, const struct eddy_timeline *line, struct eddy_store *store,
                       struct eddy_error *err)
{
    const struct eddy_field *time = dataset->time ? dataset->time : dataset->date;
    *store = (struct eddy_store){.table = dataset->query.table,
                                 .line = {.time = time, .type = time->type, .time_scale = 1},
                                 .cut = {dataset->date, dataset->time}};
    if (line)
        store->line = *line;
    const struct eddy_buffer *bounds = &dataset->query.bounds;
    struct eddy_scan scan = {(struct eddy_bound *)bounds->data, bounds->length / sizeof *scan.bounds};
    return eddy_store_open(store, &scan, err);
}

/* How many of a column's units make a day; 1 for a column that is cut by its values. */
static int64_t day_length(const struct eddy_field *column)
{
    bool instant = eddy_type_family(column->type) == EDDY_FAMILY_INSTANT;
    return instant ? EDDY_NS_PER_DAY / eddy_type_unit_ns(column->type) : 1;
}

static int64_t clamped(__int128 value)
{
    return value == (int64_t)value ? (int64_t)value : value < 0 ? INT64_MIN + 1 : INT64_MAX;
}

static struct eddy_part part_of_day(const struct eddy_dataset *dataset, int64_t day)
{
    struct eddy_part part = eddy_whole_table;
    __int128 length = day_length(dataset->date);
    part.cut[0] = day == EDDY_NULL_INT
                      ? (struct eddy_log_range){day, day}
                      : (struct eddy_log_range){clamped(day * length), clamped(day * length + length - 1)};
    return part;
}

/* The first value of the time column that is not before cut point `index` on this day. */
static int64_t cut_point(const struct eddy_dataset *dataset, const struct eddy_value *points, size_t index, int64_t day)
{
    eddy_type type = dataset->time->type;
    int64_t point = eddy_value_cell(points, index).i, unit = eddy_type_unit_ns(type);
    if (points->type == type || unit == 0)
        return point;
    __int128 ns = (__int128)point * eddy_type_unit_ns(points->type);
    if (eddy_type_family(points->type) != eddy_type_family(type) && day != EDDY_NULL_INT)
        ns += (__int128)day * EDDY_NS_PER_DAY;
    return clamped(ns / unit + (ns % unit > 0));
}

static int check_points(struct eddy_call *call, const struct eddy_dataset *dataset, const struct eddy_value *points)
{
    const char *name = "timeRepartitionSchema";
    if (!dataset->time)
        return eddy_arg_fail(call, name, "needs timeColumn");
    enum eddy_family family = eddy_type_family(dataset->time->type), given = eddy_type_family(points->type);
    bool fits = given == family || (family == EDDY_FAMILY_INSTANT && given == EDDY_FAMILY_TIME_OF_DAY);
    if ((points->form != EDDY_VECTOR && points->form != EDDY_SCALAR) || !fits)
        return eddy_arg_fail(call, name, "must be a vector of times for the %s column '%s', not %s",
                             eddy_type_name(dataset->time->type).text, dataset->time->name, eddy_describe(points).text);
    for (size_t i = 0; i < points->count; i++)
        if (eddy_value_cell(points, i).i <= (i ? eddy_value_cell(points, i - 1).i - 1 : EDDY_NULL_INT))
            return eddy_arg_fail(call, name, "must ascend, and hold no NULL");
    return 0;
}

/* Returns whether the query gives any row on this day. The first that it gives settles its columns' types. */
static int probe(struct eddy_call *call, const struct eddy_dataset *dataset, struct eddy_sorter *sorter,
                 struct eddy_value **sample)
{
    struct eddy_chunk chunk;
    int status;
    while ((status = eddy_sorter_next(sorter, &chunk, call->err)) > 0) {
        struct eddy_value *result EDDY_HELD =
            eddy_replay_query_run(&dataset->query, call->eval, eddy_chunk_rows(&chunk, 0, chunk.count), call->err);
        eddy_chunk_free(&chunk);
        if (!result)
            return -call->err->code;
        if (eddy_table_rows(result) > 0) {
            eddy_unref(*sample);
            *sample = eddy_ref(result);
            return 1;
        }
    }
    return status;
}

static int find_days(struct eddy_call *call, const struct eddy_dataset *dataset, struct eddy_buffer *found,
                     struct eddy_value **sample)
{
    const struct eddy_replay_query *query = &dataset->query;
    struct eddy_store store;
    struct eddy_sorter sorter = {0};
    int status = eddy_dataset_store(dataset, NULL, &store, call->err);
    if (status >= 0)
        status = eddy_store_distinct(&store, day_length(dataset->date), found, call->err);
    int64_t *days = (int64_t *)found->data;
    size_t kept = 0;
    for (size_t i = 0; status >= 0 && i < found->length / sizeof *days; i++) {
        struct eddy_part part = part_of_day(dataset, days[i]);
        if (query->filters || (!query->every_column && i == 0)) {
            eddy_sorter_start(&sorter, &store, &part, query->by_row ? EDDY_GRAIN_ROWS : EDDY_GRAIN_PART);
            status = probe(call, dataset, &sorter, sample);
        }
        if (!query->filters || status > 0)
            days[kept++] = days[i];
    }
    found->length = kept * sizeof *days;
    eddy_sorter_free(&sorter);
    eddy_store_close(&store);
    return status;
}

static struct eddy_value *cut_pieces(struct eddy_value *holder, const struct eddy_buffer *found,
                                     const struct eddy_value *points)
{
    const struct eddy_dataset *dataset = (const struct eddy_dataset *)holder->object;
    const int64_t *days = (const int64_t *)found->data;
    size_t per_day = points ? points->count + 1 : 1;
    struct eddy_value *pieces = eddy_tuple_new(found->length / sizeof *days * per_day);
    for (size_t i = 0; i < pieces->count; i++) {
        int64_t day = days[i / per_day];
        size_t part = i % per_day;
        struct eddy_piece *piece = eddy_alloc(1, sizeof *piece);
        *piece = (struct eddy_piece){{.class = &piece_class}, eddy_ref(holder), part_of_day(dataset, day)};
        if (part > 0)
            piece->part.cut[1].low = cut_point(dataset, points, part - 1, day);
        if (part + 1 < per_day)
            piece->part.cut[1].high = cut_point(dataset, points, part, day) - 1;
        pieces->items[i] = eddy_object_new(&piece->object);
    }
    return pieces;
}

static const struct eddy_field *time_argument(struct eddy_call *call, const char *name,
                                              const struct eddy_schema *schema, const struct eddy_field *column)
{
    eddy_arg_columns(call, name, schema, &column, 1);
    if (!call->failed && column && !eddy_type_is_temporal(column->type) &&
        eddy_type_family(column->type) != EDDY_FAMILY_INTEGER)
        eddy_arg_fail(call, name, "must hold dates or times, but '%s' is %s", column->name,
                      eddy_type_name(column->type).text);
    return column;
}

struct eddy_value *eddy_replay_ds(struct eddy_call *call)
{
    struct eddy_value *code = call->args[0], *points = eddy_arg(call, "timeRepartitionSchema");
    if (code->form != EDDY_CODE || code->code->kind != EDDY_AST_QUERY || code->code->flags & EDDY_AST_IS_EXEC) {
        eddy_arg_fail(call, "sqlObj", "must be a query, as in <select * from t>");
        return NULL;
    }
    struct eddy_dataset *dataset = eddy_alloc(1, sizeof *dataset);
    dataset->object.class = &dataset_class;
    struct eddy_value *holder EDDY_HELD = eddy_object_new(&dataset->object);
    struct eddy_value *sample EDDY_HELD = eddy_replay_query_open(&dataset->query, call->eval, code, call->err);
    if (!sample)
        return NULL;
    const struct eddy_schema *columns = eddy_table_schema(dataset->query.table);
    dataset->date = time_argument(call, "dateColumn", columns, columns->fields);
    dataset->time = time_argument(call, "timeColumn", columns, NULL);
    if (points && !dataset->time && day_length(dataset->date) > 1)
        dataset->time = dataset->date;
    if (call->failed || (points && check_points(call, dataset, points) < 0))
        return NULL;
    struct eddy_buffer days = {0};
    int status = find_days(call, dataset, &days, &sample);
    if (status >= 0)
        status = eddy_schema_extend(&dataset->schema, dataset->query.every_column ? columns : eddy_table_schema(sample),
                                    call->err);
    struct eddy_value *pieces = status < 0 ? NULL : cut_pieces(holder, &days, points);
    eddy_buffer_free(&days);
    return pieces;
}
