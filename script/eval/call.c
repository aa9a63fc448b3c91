/* Calls and partial applications. */
#include "script/eval/evaluator.h"
#include "script/plan/plan.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_CALL_DEPTH = 5000, FEW_ARGUMENTS = 6 };

/* Everything is borrowed. An argument with a box has `boxed` as its value. */
struct arguments {
    size_t count;
    struct eddy_value **values;
    const struct eddy_ast **nodes;
    const char **names;
    struct eddy_box **boxes;
    struct eddy_value **place; /* where the first one is kept, if it may be changed there */
    bool any_named;
    bool are_spare; /* the values are counted, and a frame may take them over */
    void *few[4 * FEW_ARGUMENTS];
};

static struct eddy_value boxed;

static void arguments_init(struct arguments *args, size_t count)
{
    void **room = count <= FEW_ARGUMENTS ? args->few : eddy_realloc(NULL, 4 * count, sizeof *room);
    args->count = count;
    args->values = (struct eddy_value **)room;
    args->nodes = (const struct eddy_ast **)room + count;
    args->names = (const char **)room + 2 * count;
    args->boxes = (struct eddy_box **)room + 3 * count;
    args->place = NULL;
    args->any_named = args->are_spare = false;
    if (count <= 2)
        memset(args->few, 0, 8 * sizeof *room);
    else
        memset(room, 0, 4 * count * sizeof *room);
}

static void arguments_free(struct arguments *args)
{
    if (args->count > FEW_ARGUMENTS)
        free(args->values);
}

static void move_argument(struct arguments *to, size_t slot, const struct arguments *from, size_t index)
{
    to->values[slot] = from->values[index];
    to->nodes[slot] = from->nodes[index];
    to->boxes[slot] = from->boxes[index];
}

/* Initialises `slots`, unless it fails. */
static int bind(const char *name, const struct eddy_signature *signature, const struct arguments *args,
                struct arguments *slots, struct eddy_error *err)
{
    size_t few[2 * FEW_ARGUMENTS];
    size_t *slot_of = args->count <= FEW_ARGUMENTS ? few : eddy_realloc(NULL, args->count, sizeof *few + sizeof(bool));
    bool *given = (bool *)(slot_of + args->count);
    for (size_t i = 0; i < args->count; i++)
        given[i] = args->values[i] != NULL;
    int count = eddy_signature_bind(signature, name, args->names, given, args->count, slot_of, err);
    if (count >= 0) {
        arguments_init(slots, (size_t)count);
        slots->place = args->place;
    }
    for (size_t i = 0; count >= 0 && i < args->count; i++)
        if (given[i])
            move_argument(slots, slot_of[i], args, i);
    if (slot_of != few)
        free(slot_of);
    return count < 0 ? count : 0;
}

static struct eddy_value *invoke(struct eddy_eval *eval, struct eddy_value *function, struct arguments *args,
                                 struct eddy_error *err);

static struct eddy_value *invoke_partial(struct eddy_eval *eval, const struct eddy_function *partial,
                                         const struct arguments *args, struct eddy_error *err)
{
    if (eddy_stack_check(err) < 0)
        return NULL;
    size_t open = 0, next = 0;
    for (size_t i = 0; i < partial->fixed_count; i++)
        open += !partial->fixed[i];
    struct arguments all;
    arguments_init(&all, partial->fixed_count + (args->count > open ? args->count - open : 0));
    for (size_t i = 0; i < all.count; i++) {
        if (i < partial->fixed_count && partial->fixed[i]) {
            all.boxes[i] = eddy_closure_of(partial)->boxes[i];
            all.values[i] = all.boxes[i] ? &boxed : partial->fixed[i];
        } else if (next < args->count) {
            move_argument(&all, i, args, next++);
        }
    }
    struct eddy_value *result = invoke(eval, partial->target, &all, err);
    arguments_free(&all);
    return result;
}

/* Gives the built-in a first argument that nobody else holds. */
static struct eddy_value *call_changing(struct eddy_call *call, const struct arguments *args)
{
    struct eddy_box *box = args->boxes[0];
    EDDY_HELD struct eddy_value *copy = box || args->place ? NULL : eddy_ref(args->values[0]);
    struct eddy_value **slot = box ? &box->value : args->place ? args->place : &copy, *given = args->values[0];
    if (box)
        pthread_mutex_lock(&box->lock);
    call->args[0] = eddy_value_is_list(*slot) ? eddy_value_own(slot) : *slot;
    call->eval->may_have_appended |= call->args[0]->form == EDDY_OBJECT;
    struct eddy_value *result = call->function->builtin->call(call);
    call->args[0] = given;
    if (box)
        pthread_mutex_unlock(&box->lock);
    return result;
}

static struct eddy_value *call_operator(struct eddy_call *call)
{
    struct eddy_operand numbers[EDDY_MOST_NUMBERS], result;
    bool all_numbers = call->count > 0 && call->count <= EDDY_MOST_NUMBERS;
    for (size_t i = 0; all_numbers && i < call->count; i++)
        all_numbers = call->args[i] && eddy_read_number(call->args[i], &numbers[i]);
    if (all_numbers && eddy_compute_number(call->eval, call->function, numbers, call->count, &result))
        return eddy_operand_value(&result);
    return eddy_op_call(call);
}

static struct eddy_value *invoke_builtin(struct eddy_eval *eval, const struct eddy_function *function,
                                         struct arguments *args, struct eddy_error *err)
{
    struct eddy_call call = {eval, function, args->values, args->nodes, args->count, err, false};
    if (!function->builtin)
        return call_operator(&call);
    if (args->count > 0 && args->values[0] && function->signature.params[0].is_mutable)
        return call_changing(&call, args);
    struct eddy_value *result = function->builtin->call(&call);
    eval->may_have_appended |= eddy_closure_of(function)->foreign;
    return result;
}

static int fill_frame(struct eddy_eval *eval, struct eddy_value *value, const struct arguments *args,
                      struct eddy_error *err)
{
    const struct eddy_function *function = value->function;
    const struct eddy_ast *definition = function->definition;
    struct eddy_names *variables = &eval->frame->variables;
    if (function->captured) {
        EDDY_HELD struct eddy_value *names = NULL, *values = NULL;
        eddy_dictionary_entries(function->captured, &names, &values);
        for (size_t i = 0; i < names->count; i++) {
            const char *name = eddy_value_text(names, i).data;
            eddy_entry_bind(eddy_names_enter(variables, name, eddy_name_hash(name), false), eddy_value_item(values, i));
        }
    }
    if (definition->flags & EDDY_AST_IS_LOCAL)
        eddy_bind_variable(eval, definition, eddy_ref(value));
    for (size_t i = 0; i < function->signature.count; i++) {
        const struct eddy_ast *parameter = definition->children[i + 1];
        struct eddy_value *argument = args->boxes[i] ? NULL : args->values[i];
        if (!args->values[i] && !(argument = eddy_evaluate(eval, parameter->children[0], err)))
            return -err->code;
        if (args->are_spare && !args->boxes[i])
            args->values[i] = NULL;
        else if (args->values[i])
            eddy_ref(argument);
        struct eddy_entry *entry = eddy_names_enter(variables, parameter->name, parameter->hash, false);
        eddy_entry_bind(entry, argument);
        entry->box = eddy_box_ref(args->boxes[i]);
        entry->read_only = !(parameter->flags & EDDY_AST_IS_MUTABLE);
    }
    return 0;
}

static __attribute__((noinline)) void name_function_in_error(const char *name, struct eddy_error *err)
{
    char prefix[128];
    snprintf(prefix, sizeof prefix, "in %s: ", name);
    if (!strstr(err->message, prefix))
        eddy_error_prefix(err, "in %s", name);
}

static struct eddy_value *invoke_definition(struct eddy_eval *eval, struct eddy_value *value,
                                            const struct arguments *args, struct eddy_error *err)
{
    /* By thread, as a function may come back to itself through a kernel, which has an evaluator of its own. */
    static _Thread_local unsigned depth;
    struct eddy_frame frame, *outer = eval->frame;
    explicit_bzero(&frame, sizeof frame); /* GCC makes a slower `rep stos` of memset or an initialiser */
    frame.in_function = true;
    const struct eddy_scope *scope = eval->scope;
    eval->frame = &frame;
    eval->scope = NULL;
    int status = ++depth > MAX_CALL_DEPTH
                     ? eddy_fail(err, EINVAL, "recursion is deeper than the limit of %d calls", MAX_CALL_DEPTH)
                     : fill_frame(eval, value, args, err);
    if (status == 0)
        status = eddy_run_body(eval, value->function->definition->children[0], err);
    depth--;
    eval->frame = outer;
    eval->scope = scope;
    eddy_names_release(&frame.variables);
    if (status == 0)
        return frame.returned ? frame.returned : eddy_void_new();
    eddy_unref(frame.returned);
    name_function_in_error(value->function->name, err);
    return NULL;
}

static struct eddy_value *dispatch(struct eddy_eval *eval, struct eddy_value *value, struct arguments *slots,
                                   struct eddy_error *err)
{
    const struct eddy_function *function = value->function;
    if (function->definition)
        return invoke_definition(eval, value, slots, err);
    return function->target ? invoke_partial(eval, function, slots, err) : invoke_builtin(eval, function, slots, err);
}

static __attribute__((noinline)) struct eddy_value *bind_and_dispatch(struct eddy_eval *eval, struct eddy_value *value,
                                                                      struct arguments *args, struct eddy_error *err)
{
    struct arguments slots;
    if (bind(value->function->name, &value->function->signature, args, &slots, err) < 0)
        return NULL;
    struct eddy_value *result = dispatch(eval, value, &slots, err);
    arguments_free(&slots);
    return result;
}

static struct eddy_value *invoke(struct eddy_eval *eval, struct eddy_value *function, struct arguments *args,
                                 struct eddy_error *err)
{
    const struct eddy_signature *signature = &function->function->signature;
    bool in_slots =
        !args->any_named && (signature->variadic ? args->count >= signature->count : args->count == signature->count);
    for (size_t i = 0; in_slots && i < args->count; i++)
        in_slots = args->values[i] != NULL;
    return in_slots ? dispatch(eval, function, args, err) : bind_and_dispatch(eval, function, args, err);
}

struct eddy_value *eddy_eval_call(struct eddy_eval *eval, struct eddy_value *function, struct eddy_value *const *args,
                                  const char *const *names, size_t count, struct eddy_error *err)
{
    if (function->form != EDDY_FUNCTION) {
        eddy_fail(err, EINVAL, "%s cannot be called", eddy_describe(function).text);
        return NULL;
    }
    if (eddy_stack_check(err) < 0 || eddy_check_cancelled(eval, err) < 0)
        return NULL;
    struct arguments all;
    arguments_init(&all, count);
    for (size_t i = 0; i < count; i++) {
        all.values[i] = args[i];
        all.names[i] = names ? names[i] : NULL;
        all.any_named |= all.names[i] != NULL;
    }
    struct eddy_value *result = invoke(eval, function, &all, err);
    arguments_free(&all);
    return result;
}

struct eddy_value *eddy_call_as_written(struct eddy_eval *eval, struct eddy_value *function,
                                        const struct eddy_ast *node, struct eddy_value *const *values,
                                        struct eddy_error *err)
{
    struct arguments all;
    arguments_init(&all, node->count - 1);
    for (size_t i = 0; i < all.count; i++) {
        all.values[i] = values[i];
        all.nodes[i] = node->children[i + 1];
    }
    struct eddy_value *result = invoke(eval, function, &all, err);
    arguments_free(&all);
    return result;
}

struct eddy_value *eddy_call_builtin(struct eddy_eval *eval, const char *name, struct eddy_value *const *args,
                                     size_t count, struct eddy_error *err)
{
    return eddy_eval_call(eval, eddy_names_get(&eval->runtime->builtins, name), args, NULL, count, err);
}

static struct eddy_value *apply_partially(struct eddy_value *target, const struct arguments *args,
                                          struct eddy_error *err)
{
    const struct eddy_signature *whole = &target->function->signature;
    struct eddy_closure *closure = eddy_closure_alloc(target->function->name);
    EDDY_HELD struct eddy_value *partial = &closure->value;
    struct eddy_function *function = &closure->function;
    struct eddy_signature *rest = &function->signature;
    function->target = eddy_ref(target);
    *rest = (struct eddy_signature){eddy_alloc(whole->count, sizeof *rest->params), whole->count, whole->variadic};
    for (size_t i = 0; i < whole->count; i++) /* for binding, nothing is required yet */
        rest->params[i] = (struct eddy_parameter){.name = whole->params[i].name, .optional = true};
    struct arguments slots;
    if (bind(function->name, rest, args, &slots, err) < 0)
        return NULL;
    function->fixed = eddy_alloc(slots.count, sizeof *function->fixed);
    closure->boxes = eddy_alloc(slots.count, sizeof *closure->boxes);
    for (size_t i = 0; i < slots.count; i++) {
        closure->boxes[i] = eddy_box_ref(slots.boxes[i]);
        function->fixed[i] = slots.boxes[i] ? eddy_box_read(slots.boxes[i]) : eddy_ref(slots.values[i]);
        function->fixed_count = function->fixed[i] ? i + 1 : function->fixed_count;
    }
    rest->count = 0;
    for (size_t i = 0; i < whole->count; i++)
        if (!slots.values[i] || (whole->variadic && i == whole->count - 1))
            rest->params[rest->count++] = whole->params[i];
    arguments_free(&slots);
    return eddy_ref(partial);
}

static bool is_mutable(const struct eddy_signature *signature, const char *name, size_t position)
{
    for (size_t i = 0; name && i < signature->count; i++)
        if (strcmp(signature->params[i].name, name) == 0)
            return signature->params[i].is_mutable;
    return !name && position < signature->count && signature->params[position].is_mutable;
}

/* A variable is passed in its box, unless it is a handle. */
static int pass_mutable(struct eddy_eval *eval, const struct eddy_ast *name, struct arguments *args, size_t index,
                        struct eddy_error *err)
{
    struct eddy_entry *entry = eddy_find_plain_variable(eval, name);
    if (entry && eddy_check_writable(entry, err) < 0)
        return eddy_ast_blame(name, err);
    if (entry && (entry->box || entry->value->form <= EDDY_TUPLE)) {
        args->boxes[index] = eddy_box_ref(eddy_entry_box(entry));
        args->values[index] = &boxed;
        return 0;
    }
    return (args->values[index] = eddy_look_up(eval, name, err)) ? 0 : -err->code;
}

/* Here `args` holds counts, from `first` on. */
static int evaluate_arguments(struct eddy_eval *eval, const struct eddy_ast *call, const struct eddy_function *function,
                              struct arguments *args, size_t first, struct eddy_error *err)
{
    for (size_t i = first; i < args->count; i++) {
        const struct eddy_ast *node = call->children[i + 1];
        if (node->kind == EDDY_AST_NAMED) {
            args->names[i] = node->name;
            args->any_named = true;
            node = node->children[0];
        }
        if (node->kind == EDDY_AST_GAP)
            continue;
        args->nodes[i] = node;
        if (node->kind == EDDY_AST_NAME && is_mutable(&function->signature, args->names[i], i))
            EDDY_TRY(pass_mutable(eval, node, args, i, err));
        else if (!(args->values[i] = eddy_evaluate(eval, node, err)))
            return -err->code;
    }
    return 0;
}

/* d[key].append!(x), x.append!(a).append!(b), and a variable's list, which then needs no box. */
static bool changes_a_place(const struct eddy_eval *eval, const struct eddy_ast *call,
                            const struct eddy_function *function)
{
    if (call->kind != EDDY_AST_CALL || call->count < 2 || !function->builtin ||
        !is_mutable(&function->signature, NULL, 0))
        return false;
    enum eddy_ast_kind kind = call->children[1]->kind;
    const struct eddy_entry *entry = kind == EDDY_AST_NAME ? eddy_find_plain_variable(eval, call->children[1]) : NULL;
    if (entry)
        return entry->value && eddy_value_is_list(entry->value) && !entry->read_only;
    return kind == EDDY_AST_INDEX || kind == EDDY_AST_MEMBER || kind == EDDY_AST_CALL;
}

static __attribute__((noinline)) struct eddy_value *invoke_on_place(struct eddy_eval *eval, struct eddy_value *function,
                                                                    const struct eddy_ast *node, struct arguments *args,
                                                                    struct eddy_error *err)
{
    struct eddy_place_of_value place;
    if (eddy_place_open(eval, node, &place, err) < 0)
        return NULL;
    args->values[0] = &boxed;
    args->nodes[0] = node;
    args->place = place.slot;
    struct eddy_value *result = invoke(eval, function, args, err);
    if (eddy_place_close(eval, node, &place, result ? 0 : -err->code, err) == 0)
        return result;
    eddy_unref(result);
    return NULL;
}

/* Borrowed, from `held` unless it is a built-in: that lasts as long as the runtime, and threads would fight over its
 * count. */
static struct eddy_value *evaluate_callee(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_value **held,
                                          struct eddy_error *err)
{
    struct eddy_value *value;
    if (node->kind == EDDY_AST_NAME) {
        struct eddy_entry *entry = eddy_find_variable(eval, node);
        value = eval->scope && !node->module ? eval->scope->find(eval->scope, node->name) : NULL;
        value = !value && entry ? eddy_entry_read(entry) : value;
        struct eddy_value *function =
            value && value->form == EDDY_FUNCTION ? NULL : eddy_find_function(eval, node, err);
        if (function || !value) {
            eddy_unref(value);
            if (function && function->function->builtin)
                return function;
            return *held = function ? eddy_ref(function) : eddy_eval_function(eval, node, err);
        }
    } else {
        value = eddy_evaluate(eval, node, err);
    }
    if (!value || value->form == EDDY_FUNCTION)
        return *held = value;
    eddy_fail(err, EINVAL, "'%.*s' is %s, not a function", (int)MIN(node->end - node->start, 60),
              node->source->text + node->start, eddy_describe(value).text);
    eddy_unref(value);
    return NULL;
}

struct eddy_value *eddy_evaluate_call(struct eddy_eval *eval, const struct eddy_ast *node, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *held = NULL;
    struct eddy_value *function = evaluate_callee(eval, node->children[0], &held, err);
    if (!function)
        return NULL;
    struct arguments args;
    arguments_init(&args, node->count - 1);
    args.are_spare = true;
    bool on_place = changes_a_place(eval, node, function->function);
    struct eddy_value *result = NULL;
    if (evaluate_arguments(eval, node, function->function, &args, on_place, err) == 0) {
        if (node->kind == EDDY_AST_PARTIAL)
            result = apply_partially(function, &args, err);
        else if (on_place)
            result = invoke_on_place(eval, function, node->children[1], &args, err);
        else
            result = invoke(eval, function, &args, err);
    }
    for (size_t i = 0; i < args.count; i++) {
        if (args.values[i] != &boxed)
            eddy_unref(args.values[i]);
        else
            eddy_box_unref(args.boxes[i]);
    }
    arguments_free(&args);
    return result;
}
