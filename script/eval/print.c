/* Values as text, for people. */
#include "base/text/codec.h"
#include "base/text/text.h"
#include "script/eval/internal.h"
#include "script/syntax/ast.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_PRINTED_DEPTH = 200 };

struct eddy_description eddy_describe(const struct eddy_value *value)
{
    static const char *const forms[] = {
        [EDDY_SCALAR] = "",           [EDDY_PAIR] = " pair",  [EDDY_VECTOR] = " vector",
        [EDDY_TUPLE] = "tuple",       [EDDY_TABLE] = "table", [EDDY_DICTIONARY] = "dictionary",
        [EDDY_FUNCTION] = "function",
    };
    if (eddy_value_is_void(value))
        return (struct eddy_description){"NULL"};
    if (value->form == EDDY_CODE)
        return (struct eddy_description){"metacode"};
    struct eddy_type_name type =
        eddy_value_has_cells(value) ? eddy_type_name(value->type) : (struct eddy_type_name){""};
    const char *form = value->form == EDDY_OBJECT ? value->object->class->name : forms[value->form];
    struct eddy_description description;
    snprintf(description.text, sizeof description.text, "%s %s%.28s",
             strchr("AEIOUaeiou", type.text[0] ? type.text[0] : form[0]) ? "an" : "a", type.text, form);
    return description;
}

static void put(struct eddy_buffer *out, const char *text)
{
    eddy_buffer_append(out, text, strlen(text));
}

static void format_cell(struct eddy_buffer *out, const struct eddy_value *value, size_t index, bool quoted)
{
    eddy_cell cell = eddy_value_cell(value, index);
    const char *quote = quoted && eddy_type_family(value->type) == EDDY_FAMILY_TEXT ? "\"" : "";
    if (eddy_cell_is_null(value->type, cell) && !eddy_type_is_array(value->type))
        return;
    put(out, quote);
    eddy_cell_format(out, value->type, cell, EDDY_SPELL_SCRIPT);
    put(out, quote);
}

static int format_table(struct eddy_buffer *out, struct eddy_value *value, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *table = eddy_table_read(value, err);
    if (!table)
        return -err->code;
    char *text;
    size_t length;
    FILE *file = open_memstream(&text, &length);
    if (!file)
        return eddy_fail_system(err, errno, "cannot print a table");
    struct eddy_sink *printer = eddy_printer_open(file, EDDY_FORMAT_CSV, eddy_table_schema(table), err);
    int status = printer ? eddy_sink_finish(printer, eddy_rows_to_sink(table, printer, err), err) : -err->code;
    eddy_sink_close(printer);
    fclose(file);
    eddy_buffer_append(out, text, length - (length > 0)); /* all but the last line's end */
    free(text);
    return status;
}

static int format_value(struct eddy_buffer *out, struct eddy_value *value, unsigned depth, struct eddy_error *err);

static int format_element(struct eddy_buffer *out, struct eddy_value *list, size_t index, unsigned depth,
                          struct eddy_error *err)
{
    if (list->form == EDDY_TUPLE)
        return format_value(out, list->items[index], depth + 1, err);
    format_cell(out, list, index, true);
    return 0;
}

static int format_list(struct eddy_buffer *out, struct eddy_value *list, const char *open, const char *between,
                       const char *close, unsigned depth, struct eddy_error *err)
{
    put(out, open);
    for (size_t i = 0; i < list->count; i++) {
        put(out, i ? between : "");
        EDDY_TRY(format_element(out, list, i, depth, err));
    }
    put(out, close);
    return 0;
}

static int format_dictionary(struct eddy_buffer *out, struct eddy_value *dictionary, unsigned depth,
                             struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *keys = NULL, *values = NULL;
    eddy_dictionary_entries(dictionary, &keys, &values);
    put(out, depth ? "{" : "");
    for (size_t i = 0; i < keys->count; i++) {
        put(out, i == 0 ? "" : depth ? "," : "\n");
        format_cell(out, keys, i, false);
        put(out, "->");
        EDDY_TRY(format_element(out, values, i, depth, err));
    }
    put(out, depth ? "}" : "");
    return 0;
}

static int format_value(struct eddy_buffer *out, struct eddy_value *value, unsigned depth, struct eddy_error *err)
{
    if (depth > MAX_PRINTED_DEPTH)
        return eddy_fail(err, EINVAL, "cannot print a value nested more than %d deep", MAX_PRINTED_DEPTH);
    switch (value->form) {
    case EDDY_SCALAR:
        format_cell(out, value, 0, depth > 0);
        return 0;
    case EDDY_PAIR:
        return format_list(out, value, "", ":", "", depth, err);
    case EDDY_VECTOR:
        return format_list(out, value, "[", ",", "]", depth, err);
    case EDDY_TUPLE:
        return format_list(out, value, "(", ",", ")", depth, err);
    case EDDY_DICTIONARY:
        return format_dictionary(out, value, depth, err);
    case EDDY_FUNCTION:
        put(out, value->function->name);
        return 0;
    case EDDY_CODE:
        put(out, "<");
        eddy_ast_format(out, value->code);
        put(out, ">");
        return 0;
    default:
        if (value->form == EDDY_TABLE)
            return format_table(out, value, err);
        /* Most engines have no rows to show. */
        if (!value->object->class->scan || format_table(out, value, err) < 0)
            put(out, eddy_describe(value).text);
        return 0;
    }
}

int eddy_value_format(struct eddy_buffer *out, struct eddy_value *value, struct eddy_error *err)
{
    int status = format_value(out, value, 0, err);
    *(char *)eddy_buffer_room(out, 1) = '\0';
    return status;
}
