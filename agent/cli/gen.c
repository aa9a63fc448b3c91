#include "agent/cli/support.h"
#include "ringbuf/ring.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Of C and C++, and the macros that a column is likely to be named as; between spaces. */
static const char reserved[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t char8_t class"
    " compl concept const const_cast consteval constexpr constinit continue co_await co_return co_yield decltype"
    " default delete do double dynamic_cast else enum errno explicit export extern false float for friend goto if"
    " inline int linux long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected"
    " public register reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast"
    " stderr stdin stdout struct switch template this thread_local throw true try typedef typeid typename typeof"
    " union unix unsigned using virtual void volatile wchar_t while xor xor_eq NULL EOF int8_t int16_t int32_t"
    " int64_t eddy_span eddy_symbol NAN INFINITY ";

static bool is_taken(const char *taken, const char *name)
{
    char *word = eddy_format(" %s ", name);
    bool found = strstr(taken, word);
    free(word);
    return found;
}

/* A C name for `name` that is not among the words of `taken`, to which it is added. */
static char *c_name(const char *name, struct eddy_buffer *taken)
{
    char *plain = eddy_format("%s%s", isalpha((unsigned char)name[0]) ? "" : "c_", name);
    for (char *c = plain; *c; c++)
        *c = isalnum((unsigned char)*c) ? *c : '_';
    char *unique = eddy_format("%s", plain);
    for (unsigned n = 0; is_taken(taken->data, unique); n++) {
        free(unique);
        unique = eddy_format("%s_%.0u", plain, n);
    }
    eddy_buffer_printf(taken, "%s ", unique);
    free(plain);
    return unique;
}

static const char *c_type(eddy_type type)
{
    enum eddy_kind kind = eddy_type_kind(type);
    size_t size = eddy_type_element_size(type);
    if (eddy_type_is_span(type))
        return "eddy_span";
    if (kind == EDDY_SYMBOL)
        return "eddy_symbol";
    if (kind == EDDY_FLOAT || kind == EDDY_DOUBLE)
        return kind == EDDY_FLOAT ? "float" : "double";
    return size == 1   ? "int8_t"
           : size == 2 ? "int16_t"
           : size == 4 ? "int32_t"
           : size == 8 ? "int64_t"
                       : "__extension__ __int128";
}

static void print_type(eddy_type type)
{
    struct eddy_type_name kind = eddy_type_name(eddy_type_kind(type));
    bool is_scaled = eddy_type_kind(type) >= EDDY_DECIMAL32;
    size_t length = eddy_type_inline_length(type);
    printf("%s%sEDDY_%.*s",
           length                     ? "EDDY_INLINE_ARRAY("
           : eddy_type_is_array(type) ? "EDDY_ARRAY("
                                      : "",
           is_scaled ? "EDDY_SCALED(" : "", (int)strcspn(kind.text, "("), kind.text);
    if (is_scaled)
        printf(", %u)", eddy_type_scale(type));
    if (length)
        printf(", %zu", length);
    printf("%s", eddy_type_is_array(type) ? ")" : "");
}

static void print_column(const struct eddy_field *field, const char *row, const char *member)
{
    if (strcmp(field->name, member) == 0) {
        printf("    EDDY_COLUMN(%s, %s, ", row, member);
        print_type(field->type);
        printf("),\n");
        return;
    }
    printf("    {\"");
    for (const unsigned char *c = (const unsigned char *)field->name; *c; c++)
        printf(isalnum(*c) || *c == ' ' || *c == '_' ? "%c" : "\\%03o", *c);
    printf("\", ");
    print_type(field->type);
    printf(", offsetof(%s, %s), sizeof(((%s *)0)->%s), sizeof(%s)},\n", row, member, row, member, row);
}

static void print_struct(const struct eddy_schema *schema, const char *wanted)
{
    struct eddy_buffer taken = {0};
    eddy_buffer_printf(&taken, "%s", reserved);
    char *row = c_name(wanted, &taken), **members = eddy_alloc(schema->count, sizeof *members);
    printf("#pragma once\n#include <eddy.h>\n\ntypedef struct {\n");
    for (size_t i = 0; i < schema->count; i++) {
        eddy_type type = schema->fields[i].type;
        members[i] = c_name(schema->fields[i].name, &taken);
        printf("    %s %s", c_type(type), members[i]);
        if (eddy_type_inline_length(type))
            printf("[%zu]", eddy_type_inline_length(type));
        printf("; /* %s */\n", eddy_type_name(type).text);
    }
    printf("} %s;\n\nstatic const eddy_column %s_columns[] = {\n", row, row);
    for (size_t i = 0; i < schema->count; i++) {
        print_column(&schema->fields[i], row, members[i]);
        free(members[i]);
    }
    printf("    {NULL, 0, 0, 0, 0},\n};\n");
    free(members);
    free(row);
    eddy_buffer_free(&taken);
}

static int run(struct eddy_invocation *call)
{
    struct eddy_namespace *space = eddy_namespace_open(NULL, NULL, call->err);
    struct eddy_ring *ring = space ? eddy_ring_attach(space, call->args[0], EDDY_READ, 0, call->err) : NULL;
    if (ring)
        print_struct(eddy_ring_schema(ring), eddy_option_text(call, "name", call->args[0]));
    eddy_ring_close(ring);
    eddy_namespace_close(space);
    return ring ? 0 : -call->err->code;
}

const struct eddy_command eddy_gen_command = {
    .name = "gen",
    .arguments = "TABLE",
    .least = 1,
    .most = 1,
    .summary = "Print a C header with a table's row struct and columns",
    .options = {{"name", "NAME", "of the struct (default: the table's); its columns are NAME_columns", 0}},
    .run = run,
};
