/* Signatures, and the checks of arguments that every built-in shares. */
#include "base/near.h"
#include "script/eval/internal.h"
#include "script/syntax/ast.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Past the next comma that is outside brackets and quotes. */
static const char *skip_parameter(const char *at)
{
    int depth = 0;
    for (char quote = 0; *at && (*at != ',' || depth > 0 || quote); at++) {
        if (*at == '"' || *at == '\'')
            quote = quote == *at ? 0 : quote ? quote : *at;
        else if (!quote)
            depth += (*at == '[' || *at == '(') - (*at == ']' || *at == ')');
    }
    return at + strspn(at, ", ");
}

void eddy_signature_parse(struct eddy_signature *signature, const char *params)
{
    *signature = (struct eddy_signature){0};
    if (!params || !*params)
        return;
    /* Every runtime parses hundreds, so each is one block: the parameters, and a copy of the text for their names. */
    size_t most = 1, bytes = strlen(params) + 1;
    for (const char *comma = params; (comma = strchr(comma, ',')); comma++)
        most++;
    signature->params = eddy_realloc(NULL, most * sizeof *signature->params + bytes, 1);
    char *names = memcpy(signature->params + most, params, bytes);
    for (const char *at = params; *at; at = skip_parameter(at)) {
        char *name = names + (at - params) + (*at == '['), *end = name + strcspn(name, "=,]. ");
        signature->variadic = *end == '.';
        signature->params[signature->count++] =
            (struct eddy_parameter){.name = name, .optional = *at == '[' || *end == '=' || signature->variadic};
        *end = '\0';
    }
}

void eddy_signature_free(struct eddy_signature *signature)
{
    free(signature->params);
    *signature = (struct eddy_signature){0};
}

bool eddy_parameter_is_named(const struct eddy_parameter *parameter, const char *name)
{
    const char *own = parameter->name, *bar = strchr(own, '|');
    if (!bar)
        return strcmp(own, name) == 0;
    return strcmp(bar + 1, name) == 0 || (strncmp(own, name, (size_t)(bar - own)) == 0 && !name[bar - own]);
}

/* The signature's count if there is no such parameter. */
static size_t find_slot(const struct eddy_signature *signature, const char *name)
{
    size_t slot = 0;
    while (slot < signature->count && !eddy_parameter_is_named(&signature->params[slot], name))
        slot++;
    return slot;
}

static __attribute__((noinline)) int list_parameters(const struct eddy_signature *signature, const char *wanted,
                                                     struct eddy_error *err)
{
    struct eddy_near near = {.wanted = wanted};
    for (size_t i = 0; i < signature->count; i++)
        eddy_near_offer(&near, signature->params[i].name);
    near.best[0] = wanted[0] ? near.best[0] : '\0';
    return eddy_near_help(&near, "parameters", err);
}

static bool is_filled(size_t slot, const bool *given, const size_t *slot_of_argument, size_t count)
{
    if (slot < count && slot_of_argument[slot] == slot && (!given || given[slot]))
        return true;
    for (size_t i = 0; i < count; i++)
        if (slot_of_argument[i] == slot && (!given || given[i]))
            return true;
    return false;
}

int eddy_signature_bind(const struct eddy_signature *signature, const char *function, const char *const *names,
                        const bool *given, size_t count, size_t *slot_of_argument, struct eddy_error *err)
{
    size_t slots = signature->count;
    const char *last_name = NULL;
    for (size_t i = 0; i < count; i++) {
        const char *name = names ? names[i] : NULL;
        size_t slot = name ? find_slot(signature, name) : i;
        if (!name && last_name)
            return eddy_fail(err, EINVAL, "%s: an argument without a name follows '%s'", function, last_name);
        if (slot >= signature->count && (name || !signature->variadic)) {
            if (name)
                eddy_fail(err, EINVAL, "%s has no parameter '%s'", function, name);
            else
                eddy_fail(err, EINVAL, "%s takes at most %zu argument%s, not %zu", function, signature->count,
                          signature->count == 1 ? "" : "s", count);
            return list_parameters(signature, name ? name : "", err);
        }
        if (name && is_filled(slot, given, slot_of_argument, i))
            return eddy_fail(err, EINVAL, "%s: the argument '%s' is given twice", function, name);
        last_name = name;
        slot_of_argument[i] = slot;
        slots = MAX(slots, slot + 1);
    }
    for (size_t slot = 0; slot < signature->count; slot++) {
        if (!signature->params[slot].optional && !is_filled(slot, given, slot_of_argument, count)) {
            eddy_fail(err, EINVAL, "%s: the argument '%s' is missing", function, signature->params[slot].name);
            return list_parameters(signature, "", err);
        }
    }
    return (int)slots;
}

int eddy_arg_fail(struct eddy_call *call, const char *name, const char *format, ...)
{
    if (call->failed)
        return -EINVAL;
    char text[sizeof call->err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    call->failed = true;
    eddy_fail(call->err, EINVAL, "%s: %s%s%s", call->function->name, name ? name : "", name ? " " : "", text);
    size_t slot = name ? find_slot(&call->function->signature, name) : SIZE_MAX;
    if (slot < MIN(call->count, call->function->signature.count) && call->nodes && call->nodes[slot])
        eddy_ast_blame(call->nodes[slot], call->err);
    return -EINVAL;
}

struct eddy_value *eddy_arg(const struct eddy_call *call, const char *name)
{
    size_t slot = find_slot(&call->function->signature, name);
    struct eddy_value *value = slot < MIN(call->count, call->function->signature.count) ? call->args[slot] : NULL;
    return value && !eddy_value_is_void(value) ? value : NULL;
}

/* The argument, if it is there and `fits`. A required one that is NULL fails too, so that no built-in misses it. */
static struct eddy_value *checked_arg(struct eddy_call *call, const char *name, bool (*fits)(const struct eddy_value *),
                                      const char *expected)
{
    const struct eddy_signature *signature = &call->function->signature;
    struct eddy_value *value = eddy_arg(call, name);
    if (value && fits(value))
        return value;
    size_t slot = find_slot(signature, name);
    if (value || (slot < signature->count && !signature->params[slot].optional))
        eddy_arg_fail(call, name, "must be %s, not %s", expected, value ? eddy_describe(value).text : "NULL");
    return NULL;
}

static bool is_number(const struct eddy_value *value)
{
    return value->form == EDDY_SCALAR && eddy_type_is_numeric(value->type);
}

/* Scripts write 1e6 for a million. */
static bool is_whole(const struct eddy_value *value)
{
    if (!is_number(value) || eddy_type_lane(value->type) == EDDY_LANE_DECIMAL)
        return false;
    eddy_cell cell = eddy_value_cell(value, 0);
    return eddy_type_lane(value->type) == EDDY_LANE_INT ||
           (__builtin_fabs(cell.f) < 0x1p63 && cell.f == (double)(int64_t)cell.f);
}

int64_t eddy_arg_int(struct eddy_call *call, const char *name, int64_t absent, int64_t least, int64_t most)
{
    struct eddy_value *value = checked_arg(call, name, is_whole, "an integer");
    if (!value)
        return absent;
    eddy_cell cell = eddy_value_cell(value, 0);
    int64_t number = eddy_type_lane(value->type) == EDDY_LANE_INT ? cell.i : (int64_t)cell.f;
    if (number == EDDY_NULL_INT)
        eddy_arg_fail(call, name, "must be an integer, not NULL");
    else if (number < least)
        eddy_arg_fail(call, name, "must be at least %jd, not %jd", (intmax_t)least, (intmax_t)number);
    else if (number > most)
        eddy_arg_fail(call, name, "must be at most %jd, not %jd", (intmax_t)most, (intmax_t)number);
    else
        return number;
    return absent;
}

double eddy_arg_double(struct eddy_call *call, const char *name, double absent)
{
    struct eddy_value *value = checked_arg(call, name, is_number, "a number");
    struct eddy_error unfit;
    EDDY_HELD struct eddy_value *number = value ? eddy_value_store_as(value, EDDY_DOUBLE, &unfit) : NULL;
    if (number && !eddy_cell_is_null(EDDY_DOUBLE, eddy_value_cell(number, 0)))
        return eddy_value_cell(number, 0).f;
    if (value)
        eddy_arg_fail(call, name, "must be a number, not NULL");
    return absent;
}

static bool is_truth(const struct eddy_value *value)
{
    return is_number(value) && eddy_type_lane(value->type) == EDDY_LANE_INT;
}

bool eddy_arg_bool(struct eddy_call *call, const char *name, bool absent)
{
    struct eddy_value *value = checked_arg(call, name, is_truth, "true or false");
    return value && eddy_value_cell(value, 0).i != EDDY_NULL_INT ? eddy_value_cell(value, 0).i != 0 : absent;
}

static bool is_string(const struct eddy_value *value)
{
    return value->form == EDDY_SCALAR && (eddy_value_is_text(value) || value->type == EDDY_CHAR);
}

const char *eddy_arg_text(struct eddy_call *call, const char *name, const char *absent)
{
    /* One character in single quotes is a CHAR, which stands for its string. */
#define PAIRS_4(c) (c), 0, (c) + 1, 0, (c) + 2, 0, (c) + 3, 0
#define PAIRS_16(c) PAIRS_4(c), PAIRS_4((c) + 4), PAIRS_4((c) + 8), PAIRS_4((c) + 12)
#define PAIRS_64(c) PAIRS_16(c), PAIRS_16((c) + 16), PAIRS_16((c) + 32), PAIRS_16((c) + 48)
    static const char characters[] = {PAIRS_64(0), PAIRS_64(64)};
    struct eddy_value *value = checked_arg(call, name, is_string, "a string");
    if (value && value->type == EDDY_CHAR)
        return &characters[2 * MAX(eddy_value_cell(value, 0).i, 0)];
    return value ? eddy_value_text(value, 0).data : absent;
}

static bool is_scalar(const struct eddy_value *value)
{
    return value->form == EDDY_SCALAR;
}

eddy_type eddy_arg_type(struct eddy_call *call, const char *name, eddy_type absent)
{
    struct eddy_value *value = eddy_arg(call, name);
    if (value && value->form != EDDY_FUNCTION)
        value = checked_arg(call, name, is_scalar, "a type");
    struct eddy_error err;
    eddy_type type = absent;
    if (!value || eddy_value_as_type(value, 0, &type, &err) == 0)
        return type;
    eddy_arg_fail(call, name, "is wrong: %s", err.message);
    return absent;
}

int eddy_arg_choice(struct eddy_call *call, const char *name, const char *const *choices)
{
    struct eddy_error err;
    int choice = eddy_choice_find(choices, eddy_arg_text(call, name, choices[0]), &err);
    if (choice < 0)
        eddy_arg_fail(call, name, "%s", err.message);
    return MAX(choice, 0);
}

static bool is_function(const struct eddy_value *value)
{
    return value->form == EDDY_FUNCTION;
}

struct eddy_value *eddy_arg_function(struct eddy_call *call, const char *name)
{
    return checked_arg(call, name, is_function, "a function");
}

static bool is_table(const struct eddy_value *value)
{
    return eddy_table_schema(value) != NULL;
}

struct eddy_value *eddy_arg_table(struct eddy_call *call, const char *name)
{
    return checked_arg(call, name, is_table, "a table");
}

static bool is_names(const struct eddy_value *value)
{
    return eddy_value_is_text(value) || (eddy_value_is_list(value) && value->count == 0);
}

size_t eddy_arg_columns(struct eddy_call *call, const char *name, const struct eddy_schema *schema,
                        const struct eddy_field **columns, size_t most)
{
    struct eddy_value *names = checked_arg(call, name, is_names, "a column's name or a vector of names");
    if (!names || !schema || (names->count == 1 && eddy_value_text(names, 0).length == 0))
        return 0;
    if (names->count > most) {
        eddy_arg_fail(call, name, "may name at most %zu column%s, not %zu", most, most == 1 ? "" : "s", names->count);
        return 0;
    }
    for (size_t i = 0; i < names->count; i++) {
        const char *wanted = eddy_value_text(names, i).data;
        struct eddy_error missing;
        columns[i] = eddy_schema_require(schema, wanted, "the table", &missing);
        if (columns[i])
            continue;
        if (!call->failed) {
            eddy_arg_fail(call, name, "names '%s', but the table has no such column", wanted);
            eddy_error_help(call->err, "%s", missing.help);
        }
        return 0;
    }
    return names->count;
}
