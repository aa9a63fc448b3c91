/* Assignment, and changes in place: x[i] = v, d[key].append!(v). */
#include "script/eval/evaluator.h"

#include <string.h>

int eddy_check_writable(const struct eddy_entry *entry, struct eddy_error *err)
{
    /* Sending rows to an engine or a stream table changes nothing that the caller holds. */
    if (!entry->read_only || entry->value->form == EDDY_OBJECT)
        return 0;
    eddy_fail(err, EINVAL, "the parameter '%s' cannot be changed in place, as it is not mutable", entry->name);
    return eddy_error_help(err, "declare it as 'mutable %s', or change a copy.", entry->name);
}

static void release(struct eddy_place_of_value *place)
{
    if (place->lock)
        pthread_mutex_unlock(place->lock);
    eddy_unref(place->holder);
}

/* Takes the caller's count on `value`, which may be NULL after a failure. */
static int hold_alone(struct eddy_place_of_value *place, struct eddy_value *value, struct eddy_error *err)
{
    *place = (struct eddy_place_of_value){.slot = &place->holder, .holder = value};
    return value ? 0 : -err->code;
}

static struct eddy_value *evaluate_key(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    if (node->kind == EDDY_AST_MEMBER)
        return eddy_string_new(node->name);
    if (node->count == 2)
        return eddy_evaluate(eval, node->children[1], err);
    eddy_fail(err, EINVAL, "a change in place takes one index, not %zu", node->count - 1);
    return NULL;
}

static bool is_part(const struct eddy_ast *node)
{
    return node->kind == EDDY_AST_INDEX || node->kind == EDDY_AST_MEMBER;
}

static bool lies_in_variable(const struct eddy_ast *node)
{
    while (is_part(node))
        node = node->children[0];
    return node->kind == EDDY_AST_NAME;
}

/* Moves an open place to the part of its value that `key` picks. */
static int enter_part(struct eddy_place_of_value *place, struct eddy_value *key, bool in_variable,
                      struct eddy_error *err)
{
    if ((*place->slot)->form == EDDY_TUPLE && key->form == EDDY_SCALAR &&
        eddy_type_family(key->type) == EDDY_FAMILY_INTEGER &&
        (uint64_t)eddy_value_cell(key, 0).i < (*place->slot)->count && !place->is_copy) {
        place->slot = &eddy_value_own(place->slot)->items[eddy_value_cell(key, 0).i];
        return 0;
    }
    EDDY_HELD struct eddy_value *whole = eddy_ref(*place->slot);
    release(place);
    if (whole->form == EDDY_DICTIONARY) {
        *place = (struct eddy_place_of_value){.lock = eddy_dictionary_lock(whole), .holder = eddy_ref(whole)};
        pthread_mutex_lock(place->lock);
        if ((place->slot = eddy_dictionary_slot(whole, key)))
            return 0;
        release(place);
    }
    EDDY_TRY(hold_alone(place, eddy_value_at(whole, key, err), err));
    place->is_copy = in_variable && eddy_value_is_list(place->holder);
    return 0;
}

static int open_variable(struct eddy_eval *eval, const struct eddy_ast *name, struct eddy_place_of_value *place,
                         struct eddy_error *err)
{
    struct eddy_entry *entry = eddy_find_plain_variable(eval, name);
    if (!entry)
        return hold_alone(place, eddy_look_up(eval, name, err), err);
    if (eddy_check_writable(entry, err) < 0)
        return eddy_ast_blame(name, err);
    *place = (struct eddy_place_of_value){.slot = &entry->value};
    if (entry->box) {
        *place = (struct eddy_place_of_value){.slot = &entry->box->value, .lock = &entry->box->lock};
        pthread_mutex_lock(place->lock);
    }
    return 0;
}

/* The variable that a chain such as x.append!(a).append!(b) changes, or NULL. */
static const struct eddy_ast *chained_variable(const struct eddy_ast *node)
{
    while (node->kind == EDDY_AST_CALL && node->count > 1 && node->children[0]->kind == EDDY_AST_NAME &&
           !node->children[0]->module && strchr(node->children[0]->name, '!'))
        node = node->children[1];
    return lies_in_variable(node) ? node : NULL;
}

static int open_anywhere(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_place_of_value *place,
                         struct eddy_error *err)
{
    EDDY_TRY(eddy_stack_check(err));
    if (node->kind == EDDY_AST_NAME)
        return open_variable(eval, node, place, err);
    if (is_part(node)) {
        EDDY_HELD struct eddy_value *key = evaluate_key(eval, node, err);
        if (!key || open_anywhere(eval, node->children[0], place, err) < 0)
            return -err->code;
        return enter_part(place, key, lies_in_variable(node), err);
    }
    EDDY_TRY(hold_alone(place, eddy_evaluate(eval, node, err), err));
    const struct eddy_ast *variable = eddy_value_is_list(place->holder) ? chained_variable(node) : NULL;
    if (!variable)
        return 0;
    release(place);
    EDDY_TRY(open_anywhere(eval, variable, place, err));
    place->is_copy = false;
    return 0;
}

int eddy_place_open(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_place_of_value *place,
                    struct eddy_error *err)
{
    if (open_anywhere(eval, node, place, err) < 0)
        return eddy_ast_blame(node, err);
    if ((*place->slot)->form <= EDDY_TUPLE)
        return 0;
    struct eddy_value *handle = eddy_ref(*place->slot); /* it has its own lock */
    release(place);
    return hold_alone(place, handle, err);
}

int eddy_place_close(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_place_of_value *place, int status,
                     struct eddy_error *err)
{
    if (status == 0 && place->is_copy)
        status = eddy_assign(eval, node, place->holder, err);
    release(place);
    return status;
}

static int unpack(struct eddy_eval *eval, const struct eddy_ast *targets, struct eddy_value *value,
                  struct eddy_error *err)
{
    if (!eddy_value_is_list(value))
        return eddy_fail(err, EINVAL, "%s cannot be unpacked into %zu variables", eddy_describe(value).text,
                         targets->count);
    if (value->count != targets->count)
        return eddy_fail(err, EINVAL, "%s of size %zu cannot be unpacked into %zu variables", eddy_describe(value).text,
                         value->count, targets->count);
    for (size_t i = 0; i < targets->count; i++) {
        EDDY_HELD struct eddy_value *item = eddy_value_item(value, i);
        EDDY_TRY(eddy_assign(eval, targets->children[i], item, err));
    }
    return 0;
}

int eddy_assign(struct eddy_eval *eval, const struct eddy_ast *target, struct eddy_value *value, struct eddy_error *err)
{
    if (target->kind == EDDY_AST_NAME) {
        eddy_bind_variable(eval, target, eddy_ref(value));
        return 0;
    }
    if (target->kind == EDDY_AST_TUPLE)
        return unpack(eval, target, value, err);
    EDDY_HELD struct eddy_value *key = evaluate_key(eval, target, err);
    struct eddy_place_of_value place;
    if (!key || eddy_place_open(eval, target->children[0], &place, err) < 0)
        return -err->code;
    return eddy_place_close(eval, target->children[0], &place, eddy_value_put(place.slot, key, value, err), err);
}
