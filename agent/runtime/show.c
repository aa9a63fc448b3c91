#include "agent/runtime/show.h"

#include "base/text/text.h"
#include "script/eval/eval.h"

static int show_table(struct eddy_value *table, enum eddy_text_format format, FILE *out, struct eddy_error *err)
{
    struct eddy_sink *printer = eddy_printer_open(out, format, eddy_table_schema(table), err);
    if (!printer)
        return -err->code;
    int status = eddy_sink_finish(printer, eddy_table_scan(table, &(struct eddy_scan){0}, printer, err), err);
    eddy_sink_close(printer);
    return status;
}

static void format_value(struct eddy_buffer *line, struct eddy_value *value)
{
    if (value->form == EDDY_SCALAR) {
        if (value->type != EDDY_VOID)
            eddy_cell_format(line, value->type, eddy_value_cell(value, 0), EDDY_SPELL_ISO);
    } else if (value->form <= EDDY_TUPLE) {
        const char *marks = value->form == EDDY_TUPLE ? "(,)" : "[,]";
        eddy_buffer_append(line, marks, 1);
        for (size_t i = 0; i < value->count; i++) {
            EDDY_HELD struct eddy_value *item = eddy_value_item(value, i);
            eddy_buffer_append(line, marks + 1, i > 0);
            format_value(line, item);
        }
        eddy_buffer_append(line, marks + 2, 1);
    } else {
        eddy_buffer_printf(line, "%s", eddy_describe(value).text);
    }
}

int eddy_show(struct eddy_value *value, enum eddy_text_format format, FILE *out, struct eddy_error *err)
{
    if (eddy_table_schema(value))
        return show_table(value, format, out, err);
    struct eddy_buffer line = {0};
    format_value(&line, value);
    eddy_buffer_append(&line, "\n", 1);
    fwrite(line.data, 1, line.length, out);
    eddy_buffer_free(&line);
    return 0;
}
