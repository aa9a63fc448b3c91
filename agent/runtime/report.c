#include "agent/runtime/report.h"

#include <stdlib.h>

struct eddy_value *eddy_report_new(const char *columns)
{
    struct eddy_schema schema = {0};
    for (const char *at = columns; *at; at += strspn(at, ", ")) {
        char *name = eddy_copy_text(at, strcspn(at, " "));
        const char *spelling = at + strlen(name) + 1;
        at = spelling + strcspn(spelling, ",");
        eddy_type type = EDDY_VOID;
        struct eddy_error unused;
        eddy_type_parse(spelling, at - spelling, &type);
        eddy_schema_add(&schema, name, type, &unused);
        free(name);
    }
    struct eddy_value *report = eddy_table_new(&schema);
    eddy_schema_free(&schema);
    return report;
}

void eddy_report_add(struct eddy_value *report, const eddy_cell *cells)
{
    const struct eddy_schema *schema = eddy_table_schema(report);
    struct eddy_rows row = {eddy_alloc(1, schema->row_size), schema->row_size, 1};
    for (size_t i = 0; i < schema->count; i++)
        eddy_field_store(&schema->fields[i], row.first, cells[i]);
    struct eddy_error unused;
    struct eddy_sink *sink = eddy_table_sink(report, &unused);
    eddy_sink_finish(sink, eddy_sink_write(sink, &row, &unused), &unused);
    eddy_sink_close(sink);
    free(row.first);
}

int eddy_table_print(struct eddy_value *table, enum eddy_text_format format, FILE *out, struct eddy_error *err)
{
    struct eddy_sink *printer = eddy_printer_open(out, format, eddy_table_schema(table), err);
    if (!printer)
        return -err->code;
    int status = eddy_sink_finish(printer, eddy_table_scan(table, NULL, printer, err), err);
    eddy_sink_close(printer);
    return status;
}

void eddy_report_put(struct eddy_value *dictionary, const char *name, struct eddy_value *value)
{
    EDDY_HELD struct eddy_value *key = eddy_string_new(name);
    struct eddy_error unused;
    eddy_dictionary_set(dictionary, key, value, &unused);
    eddy_unref(value);
}

int eddy_each_table(struct eddy_namespace *space,
                    void (*visit)(void *context, struct eddy_ring *ring, const struct eddy_ring_status *status),
                    void *context, FILE *complaints, struct eddy_error *err)
{
    struct eddy_names tables;
    EDDY_TRY(eddy_ring_list(space, &tables, err));
    int has_failed = 0;
    for (size_t i = 0; i < tables.count; i++) {
        struct eddy_ring *ring = eddy_ring_attach(space, tables.names[i], EDDY_READ, 0, err);
        struct eddy_ring_status status;
        if (ring && eddy_ring_status(ring, &status, err) == 0) {
            visit(context, ring, &status);
            eddy_ring_status_free(&status);
        } else if (err->code != ENOENT && complaints) {
            eddy_error_print(err, complaints);
            has_failed = 1;
        }
        eddy_ring_close(ring);
    }
    eddy_names_free(&tables);
    return has_failed;
}
