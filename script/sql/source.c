#include "script/sql/source.h"

#include <stdlib.h>
#include <sys/param.h>

enum { PIECE_ROWS = 8192, THREAD_ROWS = 1 << 20, PRUNE_AFTER = 32768 };

int eddy_row_source_open(struct eddy_row_source *source, struct eddy_eval *eval, struct eddy_value *table,
                         const struct eddy_ast *from, const struct eddy_ast *where, struct eddy_error *err)
{
    struct eddy_query *query = &source->query;
    *source = (struct eddy_row_source){.query = {.eval = eval, .err = err, .arena = &source->arena}};
    if (!eddy_table_schema(table)) {
        eddy_fail(err, EINVAL, "a table is needed here, not %s", eddy_describe(table).text);
        return eddy_ast_blame(from, err);
    }
    query->in_memory = table->form == EDDY_TABLE;
    source->table = query->in_memory ? eddy_table_read(table, err) : eddy_ref(table);
    if (!source->table)
        return eddy_ast_blame(from, err);
    query->schema = eddy_table_schema(source->table);
    query->table_name = from->kind == EDDY_AST_NAME ? from->name : NULL;
    query->rows = query->in_memory ? eddy_table_rows(source->table) : 0;
    source->conditions = eddy_query_alloc(query, where->count, sizeof *source->conditions);
    source->condition_count = where->count;
    for (size_t i = 0; i < where->count; i++) {
        eddy_stage_init(&source->conditions[i], query, &where->children[i], 1, 0);
        EDDY_TRY(eddy_stage_plan(&source->conditions[i], EDDY_PLAN_ROWS, query->in_memory));
        source->needs_vectors |= source->conditions[i].needs_vectors;
    }
    return 0;
}

void eddy_row_source_close(struct eddy_row_source *source)
{
    for (size_t i = 0; i < source->condition_count; i++)
        eddy_stage_clear(&source->conditions[i]);
    eddy_unref(source->table);
    eddy_arena_free(&source->arena);
}

/* Applies the conditions [first, end). */
static int filter(struct eddy_row_source *source, size_t first, size_t end, struct eddy_view *view)
{
    for (size_t i = first; i < end; i++) {
        struct eddy_stage *condition = &source->conditions[i];
        EDDY_TRY(eddy_stage_run(condition, view, NULL));
        if (eddy_view_filter(view, condition->items[0].result, source->query.err) < 0)
            return eddy_ast_blame(condition->items[0].expression, source->query.err);
    }
    return 0;
}

/* Turns an object's rows into filtered views. */
struct reader {
    struct eddy_staged_sink staged;
    struct eddy_row_source *source;
    size_t condition_count; /* the leading ones that take rows in pieces */
    const bool *used;
    struct eddy_view piece;
    size_t piece_rows;
    eddy_piece_fn *take;
    void *context;
};

static int pass_piece_on(struct reader *reader)
{
    int status = filter(reader->source, 0, reader->condition_count, &reader->piece);
    if (status == 0)
        status = reader->take(reader->context, &reader->piece);
    eddy_view_free(&reader->piece);
    return status;
}

static int read_rows(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct reader *reader = (struct reader *)sink;
    struct eddy_view *piece = &reader->piece;
    for (size_t done = 0, count; done < rows->count; done += count) {
        count = reader->piece_rows - piece->rows;
        count = count < rows->count - done ? count : rows->count - done;
        eddy_view_append(piece, &(struct eddy_rows){eddy_row_at(rows, done), rows->stride, count});
        if (piece->rows < reader->piece_rows)
            continue;
        int status = pass_piece_on(reader);
        eddy_view_start(piece, sink->schema, reader->used);
        if (status < 0) {
            *err = *reader->source->query.err;
            return status;
        }
    }
    return 0;
}

static int scan(struct reader *reader)
{
    struct eddy_row_source *source = reader->source;
    const struct eddy_query *query = &source->query;
    struct eddy_buffer bounds = {0};
    /* A condition with state must see every row that those before it let through. */
    for (size_t i = 0; i < reader->condition_count; i++) {
        const struct eddy_stage *condition = &source->conditions[i];
        if (condition->kernel && condition->kernel->state_size > 0)
            break;
        eddy_find_bounds(query, condition->items[0].expression, &bounds);
    }
    struct eddy_scan wanted = {(struct eddy_bound *)bounds.data, bounds.length / sizeof(struct eddy_bound)};
    eddy_view_start(&reader->piece, query->schema, reader->used);
    int status = eddy_staged_sink_init(&reader->staged, query->schema, query->err);
    reader->staged.sink.write = read_rows;
    if (status == 0)
        status = eddy_table_scan(source->table, &wanted, &reader->staged.sink, query->err);
    if (status == 0)
        status = pass_piece_on(reader);
    eddy_view_free(&reader->piece);
    free(reader->staged.stage.first);
    eddy_buffer_free(&bounds);
    return status;
}

static struct reader reader_of(struct eddy_row_source *source, bool *used, eddy_piece_fn *take, void *context)
{
    struct reader reader = {.source = source, .used = used, .piece_rows = PIECE_ROWS, .take = take, .context = context};
    while (reader.condition_count < source->condition_count &&
           !source->conditions[reader.condition_count].needs_vectors)
        reader.condition_count++;
    for (size_t i = 0; i < source->condition_count; i++)
        eddy_stage_mark_columns(&source->conditions[i], used);
    return reader;
}

/* What is computed on the way from a long table then stays in the cache. */
static int stream_slices(struct reader *reader)
{
    struct eddy_view whole;
    eddy_view_of_table(&whole, reader->source->table);
    int status = 0;
    for (size_t first = 0, count; first < whole.rows && status == 0; first += count) {
        count = reader->source->threads > 1 ? reader->source->threads * THREAD_ROWS : PIECE_ROWS;
        eddy_view_slice(&reader->piece, &whole, reader->used, first, MIN(whole.rows - first, count));
        status = pass_piece_on(reader);
    }
    eddy_view_free(&whole);
    return status;
}

static int read_pieces(struct reader *reader)
{
    return reader->source->query.in_memory ? stream_slices(reader) : scan(reader);
}

struct collector {
    struct eddy_view *view;
    size_t most;
    const struct eddy_row_source *source;
    size_t kept; /* by the last pruning */
};

static int collect(void *context, struct eddy_view *piece)
{
    struct collector *collector = context;
    struct eddy_view *view = collector->view;
    const struct eddy_row_source *source = collector->source;
    struct eddy_error *err = source->query.err;
    if (source->prune && !source->needs_vectors && view->rows >= 2 * collector->kept + PRUNE_AFTER) {
        EDDY_TRY(source->prune(source->prune_context, view));
        eddy_view_compact(view);
        collector->kept = view->rows;
    }
    if (view->rows + piece->rows > EDDY_MAX_ELEMENTS)
        return eddy_fail(err, EINVAL, "a query cannot hold more than %zu rows", EDDY_MAX_ELEMENTS);
    for (size_t k = 0; k < view->scope.columns->count; k++) {
        const struct eddy_value *column = view->whole[k] ? eddy_view_column(piece, k) : NULL;
        if (column && piece->rows > 0)
            eddy_vector_append(eddy_value_own(&view->whole[k]), column->cells, eddy_type_size(column->type),
                               piece->rows);
    }
    view->rows += piece->rows;
    return view->rows < collector->most ? 0 : eddy_fail(err, ECANCELED, "the query has all its rows");
}

int eddy_row_source_load(struct eddy_row_source *source, bool *used, size_t most, struct eddy_view *view)
{
    size_t applied = 0;
    bool may_stop_early = most < PIECE_ROWS && source->query.rows > PIECE_ROWS && !source->needs_vectors;
    if (source->query.in_memory && !may_stop_early) {
        eddy_view_of_table(view, source->table);
    } else {
        for (size_t i = 0; source->needs_vectors && i < source->condition_count; i++)
            eddy_stage_mark_columns(&source->conditions[i], used);
        eddy_view_start(view, source->query.schema, used);
        struct collector collector = {view, source->needs_vectors ? SIZE_MAX : most, source, 0};
        struct reader reader = reader_of(source, used, collect, &collector);
        if (source->condition_count == 0 && most < PIECE_ROWS)
            reader.piece_rows = most > 0 ? most : 1;
        int status = read_pieces(&reader);
        if (status < 0 && !(status == -ECANCELED && view->rows >= collector.most))
            return status;
        applied = reader.condition_count;
    }
    EDDY_TRY(filter(source, applied, source->condition_count, view));
    eddy_view_truncate(view, most);
    return 0;
}

int eddy_row_source_stream(struct eddy_row_source *source, bool *used, eddy_piece_fn *take, void *context)
{
    if ((!source->query.in_memory || source->query.rows > PIECE_ROWS) && !source->needs_vectors) {
        struct reader reader = reader_of(source, used, take, context);
        return read_pieces(&reader);
    }
    struct eddy_view view;
    int status = eddy_row_source_load(source, used, SIZE_MAX, &view);
    if (status == 0)
        status = take(context, &view);
    eddy_view_free(&view);
    return status;
}
