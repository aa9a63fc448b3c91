#include "agent/replay/input.h"

#include "base/copy.h"

#include <stdlib.h>
#include <string.h>

enum { MIXED_TIME, MIXED_SOURCE, MIXED_BLOB, MIXED_COMMON };

/* NULL for a plain table. */
static const struct eddy_piece *piece_at(const struct eddy_input *input, size_t index)
{
    return eddy_piece_of(input->value->form == EDDY_TUPLE ? input->value->items[index] : input->value);
}

static const struct eddy_dataset *dataset_at(const struct eddy_input *input, size_t index)
{
    const struct eddy_piece *piece = piece_at(input, index);
    return piece ? (const struct eddy_dataset *)piece->dataset->object : NULL;
}

int eddy_input_bind(struct eddy_input *input, size_t position, struct eddy_error *err)
{
    if (input->name)
        snprintf(input->owner, sizeof input->owner, "input '%s'", input->name);
    else
        snprintf(input->owner, sizeof input->owner, position ? "input %zu" : "the input", position);
    input->times = eddy_whole_table.times;
    input->piece_count = input->value->form == EDDY_TUPLE ? input->value->count : 1;
    for (size_t i = 0; i < input->piece_count; i++) {
        const struct eddy_dataset *dataset = dataset_at(input, i);
        const struct eddy_schema *schema = dataset ? &dataset->schema : eddy_table_schema(input->value);
        if (!schema)
            return eddy_fail(err, EINVAL, "%s must be a table or a list from replayDS, not %s", input->owner,
                             eddy_describe(input->value).text);
        if (i == 0)
            input->schema = schema;
        else if (schema != input->schema && eddy_schema_match(input->schema, schema, err) < 0)
            return eddy_error_prefix(err, "piece %zu of %s differs from the first", i + 1, input->owner);
    }
    if (!input->schema)
        return 0;
    return eddy_timeline_bind(&input->line, input->schema, input->date_column, input->time_column, input->owner, err);
}

static bool converts(eddy_type from, eddy_type to)
{
    if (eddy_type_is_array(from) || eddy_type_is_array(to))
        return eddy_type_is_array(from) && eddy_type_is_array(to) &&
               converts(eddy_type_element(from), eddy_type_element(to));
    if (eddy_type_is_temporal(from))
        return eddy_type_family(from) == eddy_type_family(to) ||
               (eddy_type_is_temporal(to) && eddy_type_family(from) == EDDY_FAMILY_INSTANT) ||
               eddy_common_time(from, to) != EDDY_VOID;
    return eddy_type_is_numeric(from) ? eddy_type_is_numeric(to) : eddy_type_family(from) == eddy_type_family(to);
}

static int check_columns(const struct eddy_input *input, const struct eddy_schema *given, struct eddy_error *err)
{
    const struct eddy_schema *target = input->target;
    for (size_t i = 0; i < given->count && i < target->count; i++)
        if (!converts(given->fields[i].type, target->fields[i].type))
            return eddy_fail(err, EINVAL, "the output's column '%s' is %s, but %s gives it '%s', which is %s",
                             target->fields[i].name, eddy_type_name(target->fields[i].type).text, input->owner,
                             given->fields[i].name, eddy_type_name(given->fields[i].type).text);
    if (given->count > target->count)
        return eddy_fail(err, EINVAL, "the output has no column for '%s' of %s", given->fields[target->count].name,
                         input->owner);
    if (given->count < target->count)
        return eddy_fail(err, EINVAL, "%s has no column for the output's '%s'", input->owner,
                         target->fields[given->count].name);
    return 0;
}

static int plan_envelope(struct eddy_input *input, struct eddy_error *err)
{
    const struct eddy_schema *target = input->target;
    if (target->count < MIXED_COMMON)
        return eddy_fail(err, EINVAL,
                         "the output of a mixed replay needs a time, a source name and a BLOB, but ends "
                         "at column '%s'",
                         target->fields[target->count - 1].name);
    const struct eddy_field *source = &target->fields[MIXED_SOURCE], *blob = &target->fields[MIXED_BLOB];
    bool named = source->type == EDDY_SYMBOL || source->type == EDDY_STRING;
    if (!named || blob->type != EDDY_BLOB)
        return eddy_fail(err, EINVAL, "column '%s' of a mixed replay's output must be %s",
                         (named ? blob : source)->name, named ? "BLOB" : "SYMBOL or STRING");
    input->common = eddy_alloc(target->count, sizeof *input->common);
    for (size_t i = 0; i < target->count; i++) {
        const struct eddy_field *field = &target->fields[i];
        if (i >= MIXED_COMMON &&
            !(input->common[i] = eddy_schema_require(input->schema, field->name, input->owner, err)))
            return -err->code;
        eddy_type type = i == MIXED_TIME ? input->line.type : i < MIXED_COMMON ? field->type : input->common[i]->type;
        EDDY_TRY(eddy_schema_add(&input->envelope, field->name, type, err));
    }
    return eddy_mixed_init(&input->encoding, input->schema, eddy_process_symbols(), err);
}

int eddy_input_aim(struct eddy_input *input, const struct eddy_schema *target, struct eddy_error *err)
{
    input->target = target;
    if (input->name)
        EDDY_TRY(plan_envelope(input, err));
    return check_columns(input, input->name ? &input->envelope : input->schema, err);
}

/* The input's replay time among the columns of the query's table, if a piece sorted by it is also in its own order. */
static bool line_in_table(const struct eddy_input *input, const struct eddy_dataset *dataset,
                          struct eddy_timeline *line)
{
    const struct eddy_replay_query *query = &dataset->query;
    const struct eddy_schema *columns = eddy_table_schema(query->table);
    *line = input->line;
    if (!query->by_row || !eddy_replay_query_keeps(query, line->time->name) ||
        (line->date && !eddy_replay_query_keeps(query, line->date->name)))
        return false;
    line->time = eddy_schema_find(columns, line->time->name);
    line->date = line->date ? eddy_schema_find(columns, line->date->name) : NULL;
    if (dataset->time)
        return line->time == dataset->time;
    return line->time == dataset->date || eddy_type_family(dataset->date->type) != EDDY_FAMILY_INSTANT;
}

static struct eddy_origin *find_origin(const struct eddy_input *input, const struct eddy_dataset *dataset)
{
    struct eddy_origin *origin = input->origins;
    while (origin && origin->dataset != dataset)
        origin = origin->next;
    return origin;
}

static int add_origin(struct eddy_input *input, const struct eddy_dataset *dataset, struct eddy_error *err)
{
    struct eddy_origin *origin = eddy_alloc(1, sizeof *origin);
    *origin = (struct eddy_origin){.next = input->origins, .dataset = dataset, .final = true};
    origin->grain = input->ties[0].type == EDDY_VOID ? EDDY_GRAIN_ROWS : EDDY_GRAIN_TIMES;
    input->origins = origin;
    if (!dataset) {
        origin->store = (struct eddy_store){.table = input->value, .line = input->line};
        return eddy_store_open(&origin->store, NULL, err);
    }
    struct eddy_timeline line;
    bool streams = line_in_table(input, dataset, &line);
    origin->final = streams && dataset->query.every_column && !dataset->query.filters;
    if (!streams)
        origin->grain = EDDY_GRAIN_PART;
    return eddy_dataset_store(dataset, streams ? &line : NULL, &origin->store, err);
}

int eddy_input_open(struct eddy_input *input, struct eddy_error *err)
{
    for (size_t i = 0; i < input->piece_count; i++)
        if (!find_origin(input, dataset_at(input, i)))
            EDDY_TRY(add_origin(input, dataset_at(input, i), err));
    return 0;
}

void eddy_input_close(struct eddy_input *input)
{
    for (struct eddy_origin *origin = input->origins, *next; origin; origin = next) {
        next = origin->next;
        eddy_store_close(&origin->store);
        free(origin);
    }
    eddy_mixed_free(&input->encoding);
    eddy_schema_free(&input->envelope);
    free(input->common);
}

void eddy_loader_start(struct eddy_loader *loader, const struct eddy_input *input, size_t piece)
{
    struct eddy_part part = piece_at(input, piece) ? piece_at(input, piece)->part : eddy_whole_table;
    part.times = input->times;
    loader->input = input;
    loader->origin = find_origin(input, dataset_at(input, piece));
    eddy_sorter_start(&loader->sorter, &loader->origin->store, &part, loader->origin->grain);
}

static int apply_query(const struct eddy_loader *loader, const struct eddy_eval *eval, struct eddy_chunk *chunk,
                       struct eddy_error *err)
{
    struct eddy_value *result EDDY_HELD =
        eddy_replay_query_run(&loader->origin->dataset->query, eval, eddy_chunk_rows(chunk, 0, chunk->count), err);
    eddy_chunk_clear(chunk);
    chunk->schema = loader->input->schema;
    EDDY_TRY(result ? eddy_chunk_add_table(chunk, result, err) : -err->code);
    eddy_chunk_time(chunk, &loader->input->line);
    return 0;
}

static struct eddy_value *read_tie(const struct eddy_tie *tie, const struct eddy_chunk *chunk)
{
    struct eddy_value *vector = eddy_vector_new(tie->type, chunk->count);
    struct eddy_rows rows = eddy_chunk_rows(chunk, 0, chunk->count);
    eddy_type own = tie->column ? tie->column->type : tie->type;
    for (size_t i = 0; i < rows.count; i++) {
        eddy_cell cell = tie->column ? eddy_field_load(tie->column, eddy_row_at(&rows, i)) : eddy_cell_null(own);
        if (eddy_cell_is_null(own, cell))
            cell = eddy_cell_null(tie->type);
        else if (own == EDDY_SYMBOL && tie->type != own)
            cell.s = eddy_symbol_span(cell.i);
        else if (eddy_type_lane(own) == EDDY_LANE_INT && tie->type == EDDY_DOUBLE)
            cell.f = (double)cell.i;
        eddy_vector_set(vector, i, cell);
    }
    return vector;
}

static int wrap(const struct eddy_input *input, struct eddy_chunk *chunk, struct eddy_error *err)
{
    const struct eddy_schema *envelope = &input->envelope;
    const struct eddy_field *fields = envelope->fields;
    eddy_cell source = {.s = {input->name, strlen(input->name)}};
    if (fields[MIXED_SOURCE].type == EDDY_SYMBOL) {
        eddy_symbol id;
        EDDY_TRY(eddy_symbol_intern(source.s, &id, err));
        source.i = id;
    }
    struct eddy_buffer wrapped = {0};
    char *out = eddy_buffer_extend(&wrapped, chunk->count * envelope->row_size);
    const char *row = chunk->rows.data;
    for (size_t i = 0; i < chunk->count; i++, out += envelope->row_size, row += chunk->schema->row_size) {
        size_t size = eddy_mixed_size(&input->encoding, row);
        void *blob = eddy_arena_alloc(&chunk->spans, size);
        eddy_mixed_encode(&input->encoding, row, blob);
        eddy_store_int(eddy_type_size(fields[MIXED_TIME].type), out, eddy_chunk_times(chunk)[i]);
        eddy_field_store(&fields[MIXED_SOURCE], out, source);
        *(eddy_span *)(out + fields[MIXED_BLOB].offset) = (eddy_span){blob, size};
        for (size_t k = MIXED_COMMON; k < envelope->count; k++)
            eddy_copy_row(out + fields[k].offset, row + input->common[k]->offset, eddy_type_size(fields[k].type));
    }
    eddy_buffer_free(&chunk->rows);
    chunk->rows = wrapped;
    chunk->schema = envelope;
    return 0;
}

static int finish(const struct eddy_loader *loader, const struct eddy_eval *eval, struct eddy_chunk *chunk,
                  struct eddy_error *err)
{
    const struct eddy_input *input = loader->input;
    if (!loader->origin->final)
        EDDY_TRY(apply_query(loader, eval, chunk, err));
    for (size_t i = 0; i < EDDY_MAX_TIES && input->ties[i].type != EDDY_VOID; i++)
        chunk->ties[i] = read_tie(&input->ties[i], chunk);
    if (!loader->origin->final || chunk->ties[0])
        eddy_chunk_sort(chunk);
    if (input->name)
        EDDY_TRY(wrap(input, chunk, err));
    return chunk->count > 0 ? eddy_chunk_convert(chunk, input->target, err) : 0;
}

int eddy_loader_next(struct eddy_loader *loader, const struct eddy_eval *eval, struct eddy_chunk *chunk,
                     struct eddy_error *err)
{
    int status;
    while ((status = eddy_sorter_next(&loader->sorter, chunk, err)) > 0) {
        status = finish(loader, eval, chunk, err);
        if (status >= 0 && chunk->count > 0)
            return 1;
        eddy_chunk_free(chunk);
        EDDY_TRY(status);
    }
    return status;
}
