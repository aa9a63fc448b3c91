#include "base/schema.h"

#include "base/near.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

int eddy_schema_add(struct eddy_schema *schema, const char *name, eddy_type type, struct eddy_error *err)
{
    if (name[0] == '\0' || strlen(name) > EDDY_MAX_NAME)
        return eddy_fail(err, EINVAL, "the name of column %zu must have 1 to %d bytes", schema->count + 1,
                         EDDY_MAX_NAME);
    if (!eddy_type_is_column(type))
        return eddy_fail(err, EINVAL, "column '%s' cannot have the type %s", name, eddy_type_name(type).text);
    if (eddy_schema_find(schema, name))
        return eddy_fail(err, EINVAL, "there are two columns named '%s'", name);
    if (schema->count == EDDY_MAX_COLUMNS)
        return eddy_fail(err, EINVAL, "column '%s' is past the limit of %d columns", name, EDDY_MAX_COLUMNS);

    const struct eddy_field *last = schema->count ? &schema->fields[schema->count - 1] : NULL;
    size_t align = eddy_type_align(type);
    size_t offset = last ? roundup(last->offset + eddy_type_size(last->type), align) : 0;
    size_t end = offset + eddy_type_size(type);
    if (end > EDDY_MAX_ROW_SIZE)
        return eddy_fail(err, EINVAL, "column '%s' takes the row past the limit of %d bytes", name, EDDY_MAX_ROW_SIZE);

    struct eddy_field *fields = reallocarray(schema->fields, schema->count + 1, sizeof *fields);
    if (fields)
        schema->fields = fields;
    char *copy = fields ? strdup(name) : NULL;
    if (!copy)
        return eddy_fail_system(err, ENOMEM, "cannot add column '%s'", name);
    fields[schema->count++] = (struct eddy_field){copy, type, (uint32_t)offset};
    if (align > schema->row_align)
        schema->row_align = align;
    schema->row_size = roundup(end, schema->row_align);
    schema->span_count += eddy_type_is_span(type);
    return 0;
}

int eddy_schema_extend(struct eddy_schema *schema, const struct eddy_schema *from, struct eddy_error *err)
{
    for (size_t i = 0; i < from->count; i++)
        EDDY_TRY(eddy_schema_add(schema, from->fields[i].name, from->fields[i].type, err));
    return 0;
}

void eddy_schema_free(struct eddy_schema *schema)
{
    for (size_t i = 0; i < schema->count; i++)
        free(schema->fields[i].name);
    free(schema->fields);
    *schema = (struct eddy_schema){0};
}

const struct eddy_field *eddy_schema_find(const struct eddy_schema *schema, const char *name)
{
    /* Most names differ in their first letter by more than its case, which spares the call. */
    for (size_t i = 0; i < schema->count; i++)
        if ((*schema->fields[i].name | 32) == (*name | 32) && strcasecmp(schema->fields[i].name, name) == 0)
            return &schema->fields[i];
    return NULL;
}

const struct eddy_field *eddy_schema_require(const struct eddy_schema *schema, const char *name, const char *owner,
                                             struct eddy_error *err)
{
    const struct eddy_field *field = eddy_schema_find(schema, name);
    if (field)
        return field;
    struct eddy_near near = {.wanted = name};
    for (size_t i = 0; i < schema->count; i++)
        eddy_near_offer(&near, schema->fields[i].name);
    eddy_fail(err, EINVAL, "%s has no column '%s'", owner, name);
    eddy_near_help(&near, "columns", err);
    return NULL;
}

struct eddy_column_name eddy_schema_unused_name(const struct eddy_schema *schema, const char *name)
{
    struct eddy_column_name unused;
    snprintf(unused.text, sizeof unused.text, "%s", name);
    for (unsigned n = 2; eddy_schema_find(schema, unused.text); n++)
        snprintf(unused.text, sizeof unused.text, "%.240s_%u", name, n);
    return unused;
}

bool eddy_schema_same_layout(const struct eddy_schema *a, const struct eddy_schema *b)
{
    if (a->count != b->count)
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (a->fields[i].type != b->fields[i].type)
            return false;
    return true;
}

int eddy_schema_match(const struct eddy_schema *table, const struct eddy_schema *given, struct eddy_error *err)
{
    for (size_t i = 0; i < table->count && i < given->count; i++) {
        const struct eddy_field *has = &table->fields[i], *got = &given->fields[i];
        if (strcasecmp(has->name, got->name) != 0)
            return eddy_fail(err, EINVAL, "column %zu is '%s' in the table, not '%s'", i + 1, has->name, got->name);
        if (has->type != got->type)
            return eddy_fail(err, EINVAL, "column '%s' is %s in the table, not %s", has->name,
                             eddy_type_name(has->type).text, eddy_type_name(got->type).text);
    }
    if (given->count < table->count)
        return eddy_fail(err, EINVAL, "the table's column '%s' is missing", table->fields[given->count].name);
    if (given->count > table->count)
        return eddy_fail(err, EINVAL, "the table has no column '%s'", given->fields[table->count].name);
    return 0;
}

void eddy_row_set_null(const struct eddy_schema *schema, void *row)
{
    for (size_t i = 0; i < schema->count; i++)
        eddy_field_store(&schema->fields[i], row, eddy_cell_null(schema->fields[i].type));
}
