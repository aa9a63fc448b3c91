/* How a type rule reads its arguments and refuses them. */
#include "script/plan/graph.h"

#include "base/near.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

static size_t slot_of(const struct eddy_binding *binding, const char *name)
{
    size_t slot = 0;
    while (slot < binding->signature->count && !eddy_parameter_is_named(&binding->signature->params[slot], name))
        slot++;
    return slot < binding->signature->count ? slot : binding->count;
}

static const struct eddy_term *refuse(struct eddy_binding *binding, int code, const char *name, const char *format,
                                      va_list args)
{
    if (eddy_bind_failed(binding))
        return NULL;
    char reason[512];
    vsnprintf(reason, sizeof reason, format, args);
    eddy_plan_fail(binding->plan, code, "%s: %s%s%s", binding->op->name, name ? name : "", name ? " " : "", reason);
    size_t slot = name ? slot_of(binding, name) : binding->count;
    if (binding->nodes && slot < binding->count && binding->nodes[slot])
        eddy_ast_blame(binding->nodes[slot], binding->plan->err);
    return NULL;
}

const struct eddy_term *eddy_bind_fail(struct eddy_binding *binding, const char *name, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    refuse(binding, EINVAL, name, format, args);
    va_end(args);
    return NULL;
}

const struct eddy_term *eddy_bind_needs_vectors(struct eddy_binding *binding, const char *name, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    refuse(binding, ENOTSUP, name, format, args);
    va_end(args);
    return NULL;
}

bool eddy_bind_failed(const struct eddy_binding *binding)
{
    return binding->plan->status < 0;
}

const struct eddy_term *eddy_term_arg(const struct eddy_binding *binding, const char *name)
{
    size_t slot = slot_of(binding, name);
    if (slot >= binding->count || !binding->args[slot])
        return NULL;
    bool left_out = binding->signature->params[slot].optional && binding->args[slot]->type == EDDY_VOID;
    return left_out ? NULL : binding->args[slot];
}

const struct eddy_term *eddy_term_arg_double(struct eddy_binding *binding, const char *name)
{
    const struct eddy_term *term = eddy_term_arg(binding, name);
    if (term && term->type != EDDY_VOID && !eddy_type_is_numeric(term->type))
        return eddy_bind_fail(binding, name, "must be a number, not %s", eddy_type_name(term->type).text);
    return eddy_cast(binding, term, EDDY_DOUBLE);
}

/* The argument if it is given and is a present constant scalar of a family in `families`; else NULL. */
static const struct eddy_term *constant_arg(struct eddy_binding *binding, const char *name, unsigned families,
                                            const char *wanted)
{
    const struct eddy_term *term = eddy_term_arg(binding, name);
    if (!term || eddy_bind_failed(binding))
        return NULL;
    if (!term->constant)
        return eddy_bind_fail(binding, name, "must be a constant, and cannot come from a column");
    if (!(families >> eddy_type_family(term->type) & 1))
        return eddy_bind_fail(binding, name, "must be %s, not %s", wanted, eddy_describe(term->constant).text);
    if (eddy_cell_is_null(term->type, term->cell))
        return eddy_bind_fail(binding, name, "must be %s, not NULL", wanted);
    return term;
}

enum {
    INTEGERS = 1 << EDDY_FAMILY_LOGICAL | 1 << EDDY_FAMILY_INTEGER,
    NUMBERS = INTEGERS | 1 << EDDY_FAMILY_FLOATING | 1 << EDDY_FAMILY_DECIMAL,
};

int64_t eddy_const_int(struct eddy_binding *binding, const char *name, int64_t absent, int64_t least, int64_t most)
{
    const struct eddy_term *term = constant_arg(binding, name, INTEGERS, "an integer");
    if (term && (term->cell.i < least || term->cell.i > most)) {
        if (most == INT64_MAX)
            eddy_bind_fail(binding, name, "must be at least %" PRId64 ", not %" PRId64, least, term->cell.i);
        else
            eddy_bind_fail(binding, name, "must be from %" PRId64 " to %" PRId64 ", not %" PRId64, least, most,
                           term->cell.i);
    }
    /* A rule goes on after a failure, and may divide by what it gets. */
    if (eddy_bind_failed(binding))
        return absent < least || absent > most ? least : absent;
    return term ? term->cell.i : absent;
}

double eddy_const_double(struct eddy_binding *binding, const char *name, double absent)
{
    const struct eddy_term *term = eddy_cast(binding, constant_arg(binding, name, NUMBERS, "a number"), EDDY_DOUBLE);
    return term ? term->cell.f : absent;
}

bool eddy_const_bool(struct eddy_binding *binding, const char *name, bool absent)
{
    const struct eddy_term *term = constant_arg(binding, name, INTEGERS, "true or false");
    return term ? term->cell.i != 0 : absent;
}

int eddy_const_choice(struct eddy_binding *binding, const char *name, const char *const *choices)
{
    const struct eddy_term *term = constant_arg(binding, name, 1 << EDDY_FAMILY_TEXT, "a string");
    if (!term)
        return 0;
    struct eddy_error err;
    int choice = eddy_choice_find(choices, eddy_value_text(term->constant, 0).data, &err);
    if (choice >= 0)
        return choice;
    eddy_bind_fail(binding, name, "%s", err.message);
    return 0;
}
