#include "agent/replay/store.h"

#include "agent/history/history.h"
#include "base/calendar.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#define EVERYTHING \
    { \
        INT64_MIN, INT64_MAX \
    }

const struct eddy_part eddy_whole_table = {EVERYTHING, {EVERYTHING, EVERYTHING}};

struct zone {
    uint64_t offset, count;
    struct eddy_part spans; /* what its rows lie within */
};

static void widen(struct eddy_log_range *range, struct eddy_log_range other)
{
    *range = (struct eddy_log_range){MIN(range->low, other.low), MAX(range->high, other.high)};
}

static int64_t cut_value(const struct eddy_field *field, const void *row)
{
    return field ? eddy_field_load(field, row).i : 0;
}

static int64_t time_of(const struct eddy_timeline *line, const void *row)
{
    return eddy_timeline_join(line, cut_value(line->date, row), cut_value(line->time, row));
}

static struct eddy_part part_of_row(const struct eddy_store *store, const void *row)
{
    int64_t time = time_of(&store->line, row), first = cut_value(store->cut[0], row);
    int64_t second = cut_value(store->cut[1], row);
    return (struct eddy_part){{time, time}, {{first, first}, {second, second}}};
}

static void widen_part(struct eddy_part *part, const struct eddy_part *other)
{
    widen(&part->times, other->times);
    for (size_t i = 0; i < EDDY_CUT_COLUMNS; i++)
        widen(&part->cut[i], other->cut[i]);
}

static bool overlaps(const struct eddy_part *a, const struct eddy_part *b)
{
    for (size_t i = 0; i < EDDY_CUT_COLUMNS; i++)
        if (a->cut[i].high < b->cut[i].low || b->cut[i].high < a->cut[i].low)
            return false;
    return a->times.high >= b->times.low && b->times.high >= a->times.low;
}

static bool encloses(const struct eddy_part *outer, const struct eddy_part *inner)
{
    for (size_t i = 0; i < EDDY_CUT_COLUMNS; i++)
        if (inner->cut[i].low < outer->cut[i].low || inner->cut[i].high > outer->cut[i].high)
            return false;
    return inner->times.low >= outer->times.low && inner->times.high <= outer->times.high;
}

/* Gives the first rows from `offset`, `most` at most. `reader` is opened at the first need. */
static int read_rows(const struct eddy_store *store, struct eddy_log_reader **reader, uint64_t offset, uint64_t most,
                     struct eddy_rows *rows, struct eddy_error *err)
{
    if (!eddy_history_is_log(store->table)) {
        *rows = eddy_chunk_rows(&store->copy, offset, most);
        return 0;
    }
    if (!*reader && !(*reader = eddy_history_reader(store->table, err)))
        return -err->code;
    struct eddy_log_block block;
    eddy_log_seek(*reader, offset);
    int status = eddy_log_read(*reader, &block, err);
    if (status <= 0)
        return status < 0 ? status : eddy_fail(err, ESTALE, "row %" PRIu64 " has gone from the table", offset);
    *rows = (struct eddy_rows){block.rows.first, block.rows.stride, MIN(block.rows.count, most)};
    return 0;
}

static int measure(const struct eddy_store *store, struct eddy_log_reader **reader, struct zone *zone,
                   struct eddy_error *err)
{
    struct eddy_rows rows = {0};
    EDDY_TRY(read_rows(store, reader, zone->offset, zone->count, &rows, err));
    zone->spans = part_of_row(store, rows.first);
    for (size_t i = 1; i < rows.count; i++) {
        struct eddy_part row = part_of_row(store, eddy_row_at(&rows, i));
        widen_part(&zone->spans, &row);
    }
    return 0;
}

/* Small blocks, as a live table's log has, are joined. */
static void add_zone(struct eddy_store *store, const struct zone *zone)
{
    struct zone *last = store->zones.length ? (struct zone *)(store->zones.data + store->zones.length) - 1 : NULL;
    if (last && last->offset + last->count == zone->offset && last->count + zone->count <= EDDY_CHUNK_ROWS) {
        last->count += zone->count;
        widen_part(&last->spans, &zone->spans);
    } else {
        eddy_buffer_append(&store->zones, zone, sizeof *zone);
    }
}

/* False if the index does not tell, or tells too little, as when the block has rows of two days. */
static bool read_summary(const struct eddy_store *store, const struct eddy_log_reader *reader,
                         const struct eddy_log_summary *summary, struct eddy_part *spans)
{
    struct eddy_log_range date = {0}, time = {0};
    const struct eddy_field *columns[] = {store->line.date, store->line.time, store->cut[0], store->cut[1]};
    struct eddy_log_range *ranges[] = {&date, &time, &spans->cut[0], &spans->cut[1]};
    for (size_t i = 0; i < EDDY_COUNT(columns); i++) {
        int range = columns[i] ? eddy_log_range_of(reader, columns[i] - store->copy.schema->fields) : 0;
        if (range < 0)
            return false;
        *ranges[i] = columns[i] ? summary->ranges[range] : (struct eddy_log_range){0};
    }
    spans->times.low = eddy_timeline_join(&store->line, date.low, time.low);
    spans->times.high = eddy_timeline_join(&store->line, date.high, time.high);
    return date.low == date.high;
}

static int survey_log(struct eddy_store *store, const struct eddy_scan *scan, struct eddy_log_reader *index,
                      struct eddy_log_reader **reader, struct eddy_error *err)
{
    uint64_t oldest, end;
    EDDY_TRY(eddy_log_extent(index, &oldest, &end, err));
    for (size_t i = 0; scan && i < scan->bound_count; i++)
        eddy_log_bound(index, scan->bounds[i].column, scan->bounds[i].low, scan->bounds[i].high);
    struct eddy_log_summary summary;
    int status;
    while ((status = eddy_log_summarize(index, &summary, err)) > 0 && summary.offset < end) {
        struct zone zone = {.offset = summary.offset, .count = summary.count};
        if (!read_summary(store, index, &summary, &zone.spans))
            EDDY_TRY(measure(store, reader, &zone, err));
        add_zone(store, &zone);
    }
    return MIN(status, 0);
}

int eddy_store_open(struct eddy_store *store, const struct eddy_scan *scan, struct eddy_error *err)
{
    store->copy.schema = eddy_table_schema(store->table);
    if (eddy_history_is_log(store->table)) {
        struct eddy_log_reader *index = eddy_history_reader(store->table, err), *reader = NULL;
        int status = index ? survey_log(store, scan, index, &reader, err) : -err->code;
        eddy_log_reader_close(index);
        eddy_log_reader_close(reader);
        return status;
    }
    EDDY_TRY(eddy_chunk_add_table(&store->copy, store->table, err));
    for (size_t first = 0; first < store->copy.count; first += EDDY_CHUNK_ROWS) {
        struct zone zone = {.offset = first, .count = MIN(store->copy.count - first, EDDY_CHUNK_ROWS)};
        EDDY_TRY(measure(store, NULL, &zone, err));
        add_zone(store, &zone);
    }
    return 0;
}

void eddy_store_close(struct eddy_store *store)
{
    eddy_chunk_free(&store->copy);
    eddy_buffer_free(&store->zones);
}

static const struct zone *zones_of(const struct eddy_store *store, size_t *count)
{
    *count = store->zones.length / sizeof(struct zone);
    return (const struct zone *)store->zones.data;
}

static int64_t in_units(int64_t value, int64_t unit)
{
    return value == EDDY_NULL_INT ? value : eddy_floor_div(value, unit);
}

static void add_unless_last(struct eddy_buffer *values, int64_t value)
{
    if (values->length == 0 || ((int64_t *)(values->data + values->length))[-1] != value)
        eddy_buffer_append(values, &value, sizeof value);
}

static int compare_values(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static void sort_distinct(struct eddy_buffer *values)
{
    size_t count = values->length / sizeof(int64_t);
    if (count > 0)
        qsort(values->data, count, sizeof(int64_t), compare_values);
    values->length = 0;
    for (size_t i = 0; i < count; i++)
        add_unless_last(values, ((int64_t *)values->data)[i]);
}

int eddy_store_distinct(const struct eddy_store *store, int64_t unit, struct eddy_buffer *values,
                        struct eddy_error *err)
{
    size_t count, tidy_length = 0;
    const struct zone *zones = zones_of(store, &count);
    struct eddy_log_reader *reader = NULL;
    int status = 0;
    for (size_t z = 0; status >= 0 && z < count; z++) {
        int64_t low = in_units(zones[z].spans.cut[0].low, unit);
        add_unless_last(values, low);
        uint64_t done = low == in_units(zones[z].spans.cut[0].high, unit) ? zones[z].count : 0;
        for (struct eddy_rows rows = {0}; status >= 0 && done < zones[z].count; done += rows.count) {
            status = read_rows(store, &reader, zones[z].offset + done, zones[z].count - done, &rows, err);
            for (size_t i = 0; status >= 0 && i < rows.count; i++)
                add_unless_last(values, in_units(cut_value(store->cut[0], eddy_row_at(&rows, i)), unit));
        }
        if (values->length > 2 * tidy_length + EDDY_CHUNK_ROWS) {
            sort_distinct(values);
            tidy_length = values->length;
        }
    }
    eddy_log_reader_close(reader);
    sort_distinct(values);
    return status;
}

struct step {
    const struct zone *zone;
    int64_t earliest; /* of this zone and those after it */
};

void eddy_sorter_start(struct eddy_sorter *sorter, const struct eddy_store *store, const struct eddy_part *part,
                       enum eddy_grain grain)
{
    if (sorter->store != store)
        eddy_sorter_free(sorter);
    eddy_chunk_free(&sorter->held);
    sorter->held.schema = store->copy.schema;
    sorter->store = store;
    sorter->part = *part;
    sorter->grain = grain;
    sorter->next = sorter->steps.length = 0;
    size_t count;
    const struct zone *zones = zones_of(store, &count);
    for (size_t i = 0; i < count; i++)
        if (overlaps(part, &zones[i].spans))
            eddy_buffer_append(&sorter->steps, &(struct step){&zones[i], zones[i].spans.times.low},
                               sizeof(struct step));
    struct step *steps = (struct step *)sorter->steps.data;
    for (size_t i = sorter->steps.length / sizeof *steps; i > 1; i--)
        steps[i - 2].earliest = MIN(steps[i - 2].earliest, steps[i - 1].earliest);
}

void eddy_sorter_free(struct eddy_sorter *sorter)
{
    eddy_log_reader_close(sorter->reader);
    eddy_buffer_free(&sorter->steps);
    eddy_chunk_free(&sorter->held);
    *sorter = (struct eddy_sorter){0};
}

static void hold_members(struct eddy_sorter *sorter, const struct eddy_rows *rows)
{
    for (size_t first = 0, end = 0; first < rows->count; first = ++end) {
        for (; end < rows->count; end++) {
            struct eddy_part row = part_of_row(sorter->store, eddy_row_at(rows, end));
            if (!encloses(&sorter->part, &row))
                break;
        }
        eddy_chunk_add(&sorter->held, &(struct eddy_rows){eddy_row_at(rows, first), rows->stride, end - first});
    }
}

static int hold_zone(struct eddy_sorter *sorter, const struct zone *zone, struct eddy_error *err)
{
    struct eddy_rows rows = {0};
    for (uint64_t done = 0; done < zone->count; done += rows.count) {
        EDDY_TRY(read_rows(sorter->store, &sorter->reader, zone->offset + done, zone->count - done, &rows, err));
        if (encloses(&sorter->part, &zone->spans))
            eddy_chunk_add(&sorter->held, &rows);
        else
            hold_members(sorter, &rows);
    }
    if (sorter->held.count > EDDY_MAX_ELEMENTS)
        return eddy_fail(err, EINVAL, "more than %zu rows would have to be sorted at once", EDDY_MAX_ELEMENTS);
    eddy_chunk_time(&sorter->held, &sorter->store->line);
    return 0;
}

/* How many of the held rows precede every row to come, the first of which is at `earliest`. */
static size_t count_ready(const struct eddy_sorter *sorter, int64_t earliest)
{
    if (sorter->grain == EDDY_GRAIN_TIMES && earliest == INT64_MIN)
        return 0;
    const int64_t *times = eddy_chunk_times(&sorter->held), latest = earliest - (sorter->grain == EDDY_GRAIN_TIMES);
    size_t ready = 0;
    for (size_t i = 0; i < sorter->held.count; i++)
        ready += times[i] <= latest;
    return ready;
}

int eddy_sorter_next(struct eddy_sorter *sorter, struct eddy_chunk *chunk, struct eddy_error *err)
{
    struct eddy_chunk *held = &sorter->held;
    const struct step *steps = (const struct step *)sorter->steps.data;
    size_t step_count = sorter->steps.length / sizeof *steps, ready = held->count;
    /* Sorting only when half can go, and looking only after growth, keeps the work in proportion to the rows. */
    size_t look_at = 1;
    bool fresh = held->count == 0;
    for (; sorter->next < step_count; fresh = held->count == 0) {
        const struct zone *zone = steps[sorter->next++].zone;
        EDDY_TRY(hold_zone(sorter, zone, err));
        ready = held->count;
        if (sorter->next == step_count || sorter->grain == EDDY_GRAIN_PART || held->count < look_at)
            continue;
        int64_t earliest = steps[sorter->next].earliest;
        if (!fresh || sorter->grain != EDDY_GRAIN_ROWS || zone->spans.times.high > earliest)
            ready = count_ready(sorter, earliest);
        if (2 * ready >= held->count)
            break;
        look_at = held->count + held->count / 4;
    }
    if (ready == 0)
        return 0;
    eddy_chunk_sort(held);
    *chunk = *held;
    *held = (struct eddy_chunk){.schema = chunk->schema};
    struct eddy_rows rest = eddy_chunk_rows(chunk, ready, chunk->count - ready);
    eddy_chunk_add(held, &rest);
    chunk->count = ready;
    chunk->rows.length = ready * rest.stride;
    chunk->times.length = ready * sizeof(int64_t);
    return 1;
}
