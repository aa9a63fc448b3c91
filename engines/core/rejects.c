/* NAME_rejects: the rows that an engine leaves out. It has the input's columns and the reason. A join's has the left
 * columns, those right columns that the left lacks, and the side. */
#include "engines/core/internal.h"

#include "base/symbols.h"

#include <stdlib.h>
#include <string.h>

struct eddy_rejects {
    struct eddy_schema schema;
    size_t *column_of[2];
    struct eddy_output *output;
};

/* Adds it under a name that is not taken. */
static int add_column(struct eddy_schema *schema, const char *name, eddy_type type, struct eddy_error *err)
{
    return eddy_schema_add(schema, eddy_schema_unused_name(schema, name).text, type, err);
}

static int lay_out(struct eddy_rejects *rejects, const struct eddy_engine *engine, struct eddy_error *err)
{
    struct eddy_schema *schema = &rejects->schema;
    for (size_t port = 0; port < engine->ports; port++) {
        const struct eddy_schema *input = &engine->inputs[port];
        rejects->column_of[port] = eddy_alloc(input->count, sizeof(size_t));
        for (size_t i = 0; i < input->count; i++) {
            const struct eddy_field *field = &input->fields[i];
            const struct eddy_field *left = port ? eddy_schema_find(&engine->inputs[0], field->name) : NULL;
            bool is_common = left && left->type == field->type;
            rejects->column_of[port][i] = is_common ? (size_t)(left - engine->inputs[0].fields) : schema->count;
            if (!is_common)
                EDDY_TRY(add_column(schema, field->name, field->type, err));
        }
    }
    if (engine->ports == 2)
        EDDY_TRY(add_column(schema, "side", EDDY_SYMBOL, err));
    return add_column(schema, "reason", EDDY_STRING, err);
}

static struct eddy_value *make_table(struct eddy_engine *engine, const char *name, const struct eddy_schema *schema,
                                     struct eddy_error *err)
{
    if (engine->host->make_rejects)
        return engine->host->make_rejects(engine->host, name, schema, err);
    struct eddy_value *table = eddy_runtime_shared(engine->runtime, name);
    if (table)
        return table;
    table = eddy_table_new(schema);
    if (eddy_runtime_share(engine->runtime, name, table, err) == 0)
        return table;
    eddy_unref(table);
    return NULL;
}

static int open_rejects(struct eddy_engine *engine, struct eddy_error *err)
{
    struct eddy_rejects *rejects = eddy_alloc(1, sizeof *rejects);
    char *name = eddy_format("%s_rejects", engine->name);
    struct eddy_value *table EDDY_HELD =
        lay_out(rejects, engine, err) < 0 ? NULL : make_table(engine, name, &rejects->schema, err);
    free(name);
    rejects->output = table ? eddy_output_open(engine, NULL, table, &rejects->schema, true, err) : NULL;
    if (!rejects->output) {
        eddy_rejects_free(rejects);
        return eddy_error_prefix(err, "engine '%s' cannot keep a rejected row", engine->name);
    }
    engine->rejects = rejects;
    return 0;
}

void eddy_rejects_free(struct eddy_rejects *rejects)
{
    if (!rejects)
        return;
    eddy_schema_free(&rejects->schema);
    free(rejects->column_of[0]);
    free(rejects->column_of[1]);
    free(rejects);
}

int eddy_engine_reject(struct eddy_engine *engine, size_t port, const void *row, const char *reason,
                       struct eddy_error *err)
{
    if (engine->muted)
        return 0;
    if (!engine->rejects)
        EDDY_TRY(open_rejects(engine, err));
    struct eddy_rejects *rejects = engine->rejects;
    const struct eddy_field *fields = rejects->schema.fields, *last = &fields[rejects->schema.count - 1];
    const char *side = port ? "right" : "left";
    eddy_symbol side_id = 0;
    if (engine->ports == 2)
        EDDY_TRY(eddy_symbol_intern((eddy_span){side, strlen(side)}, &side_id, err));

    struct eddy_rows room;
    EDDY_TRY(eddy_output_claim(rejects->output, 1, &room, err));
    eddy_row_set_null(&rejects->schema, room.first);
    for (size_t i = 0; row && i < engine->inputs[port].count; i++)
        eddy_field_store(&fields[rejects->column_of[port][i]], room.first,
                         eddy_field_load(&engine->inputs[port].fields[i], row));
    if (engine->ports == 2)
        eddy_field_store(last - 1, room.first, (eddy_cell){.i = side_id});
    eddy_field_store(last, room.first, (eddy_cell){.s = {reason, strlen(reason)}});
    engine->counts.rejected++;
    return rejects->output->sink->commit(rejects->output->sink, 1, err);
}

int eddy_engine_reject_failed(struct eddy_engine *engine, size_t port, const void *row, struct eddy_error *err)
{
    if (engine->muted)
        return 0;
    engine->counts.failed++;
    eddy_engine_note_error(engine, err);
    if (engine->host->row_failed)
        engine->host->row_failed(engine->host, engine, err);
    return eddy_engine_reject(engine, port, row, engine->last_error, err);
}
