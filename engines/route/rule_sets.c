#include "engines/route/rule.h"

#include "base/symbols.h"
#include "engines/route/saved.h"

#include <sys/param.h>

/* Each compilation takes tens of milliseconds, so an engine with more sets interprets the rest. */
enum { MOST_COMPILED_SETS = 16 };

/* A rule is a tuple of its metacode and a dictionary of the variables that it names, as they were when it was given. */
enum { CODE, VARIABLES, RULE_PARTS };

/* Shared tables are left out, since every evaluator finds them. */
static void capture(struct eddy_call *call, const struct eddy_ast *node, struct eddy_value *variables)
{
    for (size_t i = 0; i < node->count; i++)
        capture(call, node->children[i], variables);
    if (node->kind != EDDY_AST_NAME || node->module)
        return;
    EDDY_HELD struct eddy_value *value = eddy_eval_variable(call->eval, node->name),
                                *shared = eddy_runtime_shared(eddy_eval_runtime(call->eval), node->name),
                                *name = eddy_string_new(node->name);
    if (value && value != shared && !call->failed)
        call->failed = eddy_dictionary_set(variables, name, value, call->err) < 0;
}

/* Appends each rule of `given`, which is one, a list of them in one piece of metacode, or a tuple of either. */
static void gather_rules(struct eddy_call *call, const char *parameter, struct eddy_value *given,
                         struct eddy_value *rules, bool nested)
{
    if (given->form == EDDY_CODE) {
        bool is_list = given->code->kind == EDDY_AST_LIST;
        for (size_t i = 0; i < (is_list ? given->code->count : 1); i++) {
            struct eddy_value *rule = eddy_tuple_new(RULE_PARTS);
            rule->items[CODE] = eddy_code_new(is_list ? given->code->children[i] : given->code);
            rule->items[VARIABLES] = eddy_dictionary_new(EDDY_STRING, EDDY_ANY);
            capture(call, rule->items[CODE]->code, rule->items[VARIABLES]);
            eddy_tuple_push(rules, rule);
        }
    } else if (given->form == EDDY_TUPLE && !nested) {
        for (size_t i = 0; i < given->count; i++)
            gather_rules(call, parameter, given->items[i], rules, true);
    } else if (given->form != EDDY_VECTOR || given->count > 0) {
        eddy_arg_fail(call, parameter, "must hold conditions, such as <price > 0>, not %s", eddy_describe(given).text);
    }
}

static struct eddy_kernel *build_set(struct eddy_rule_engine *rules, struct eddy_call *call, const char *parameter,
                                     const struct eddy_value *set, bool compiled)
{
    struct eddy_call apart = *call;
    apart.eval = eddy_eval_fork(call->eval);
    struct eddy_plan *plan = eddy_engine_plan(&rules->engine, &apart, EDDY_PLAN_STATELESS);
    for (size_t i = 0; i < set->count; i++) {
        struct eddy_value *const *rule = set->items[i]->items;
        EDDY_HELD struct eddy_value *names = eddy_dictionary_keys(rule[VARIABLES]),
                                    *values = eddy_dictionary_values(rule[VARIABLES]);
        for (size_t k = 0; k < names->count; k++)
            eddy_eval_set_variable(apart.eval, eddy_value_text(names, k).data, values->items[k]);
        eddy_engine_condition_at(&apart, parameter, rule[CODE], plan, EDDY_RULE_RESULTS, (uint32_t)i);
    }
    struct eddy_kernel *kernel = apart.failed ? NULL : eddy_kernel_build(plan, compiled ? EDDY_ENDLESS : 0, call->err);
    if (apart.failed)
        eddy_plan_free(plan);
    eddy_eval_free(apart.eval);
    call->failed = !kernel;
    return kernel;
}

static void release_set(struct eddy_rule_set *set)
{
    eddy_unref(set->rules);
    if (set->kernel)
        eddy_kernel_free(set->kernel);
}

/* Stores element `index` of `keys` as a row of `rules->key`. */
static void read_key(const struct eddy_rule_engine *rules, struct eddy_call *call, const char *parameter,
                     const struct eddy_value *keys, size_t index, eddy_cell *row)
{
    const struct eddy_field *field = &rules->key.fields[0];
    eddy_cell cell = eddy_cell_null(field->type);
    if (keys && !eddy_cell_is_null(keys->type, eddy_value_cell(keys, index))) {
        bool wants_text = field->type != EDDY_LONG;
        if (eddy_type_family(keys->type) != (wants_text ? EDDY_FAMILY_TEXT : EDDY_FAMILY_INTEGER)) {
            eddy_arg_fail(call, parameter, "must give %s keys%s, not %s", wants_text ? "STRING" : "INT",
                          rules->column.count ? " to match ruleSetColumn" : "", eddy_type_name(keys->type).text);
            return;
        }
        cell = wants_text ? (eddy_cell){.s = eddy_value_text(keys, index)} : eddy_value_cell(keys, index);
        eddy_symbol id = 0;
        if (field->type == EDDY_SYMBOL) {
            call->failed |= eddy_symbol_intern(cell.s, &id, call->err) < 0;
            cell.i = id;
        }
    }
    eddy_field_store(field, row, cell);
}

/* Changes nothing if it fails. */
static void put_set(struct eddy_rule_engine *rules, struct eddy_call *call, const char *parameter, const void *key_row,
                    struct eddy_value *set)
{
    uint32_t key = eddy_keymap_find(&rules->sets, &rules->key, key_row);
    struct eddy_kernel *kernel =
        build_set(rules, call, parameter, set, MIN(key, rules->sets.count) < MOST_COMPILED_SETS);
    if (!kernel)
        return;
    struct eddy_rule_set *place = eddy_rule_set_at(rules, eddy_keymap_add(&rules->sets, &rules->key, key_row));
    release_set(place);
    *place = (struct eddy_rule_set){eddy_ref(set), kernel};
}

static bool remove_set(struct eddy_rule_engine *rules, const void *key_row)
{
    uint32_t key = eddy_keymap_find(&rules->sets, &rules->key, key_row);
    if (key == EDDY_NO_KEY || key == rules->default_set)
        return false;
    release_set(eddy_rule_set_at(rules, key));
    eddy_keymap_remove(&rules->sets, key);
    return true;
}

/* `set` is NULL for a deletion. */
static void note_change(struct eddy_rule_engine *rules, const void *key_row, struct eddy_value *set)
{
    uint32_t key = eddy_keymap_add(&rules->changes, &rules->key, key_row);
    struct eddy_buffer *saved = (struct eddy_buffer *)eddy_keymap_entry(&rules->changes, key);
    saved->length = 0;
    if (set)
        eddy_value_save(saved, set);
}

int eddy_rule_sets_restore(struct eddy_rule_engine *rules, struct eddy_error *err)
{
    if (!rules->lacks_changes)
        return 0;
    struct eddy_value *update EDDY_HELD = eddy_runtime_builtin(rules->engine.runtime, "updateRule");
    struct eddy_call call = {.eval = rules->eval, .function = update->function, .err = err};
    for (uint32_t key = 0; key < rules->changes.end && !call.failed; key++) {
        const struct eddy_buffer *saved = (struct eddy_buffer *)eddy_keymap_entry(&rules->changes, key);
        struct eddy_value *set EDDY_HELD = saved->length ? eddy_value_load(call.eval, saved, err) : NULL;
        call.failed = saved->length && !set;
        if (set)
            put_set(rules, &call, "rules", eddy_keymap_key(&rules->changes, key), set);
        else if (!call.failed)
            remove_set(rules, eddy_keymap_key(&rules->changes, key));
    }
    rules->lacks_changes = call.failed;
    return call.failed ? eddy_error_prefix(err, "engine '%s' cannot restore its changed rules", rules->engine.name) : 0;
}

void eddy_rule_sets_read(struct eddy_rule_engine *rules, struct eddy_call *call, struct eddy_value *book)
{
    struct eddy_value *keys EDDY_HELD = eddy_dictionary_keys(book), *sets EDDY_HELD = eddy_dictionary_values(book);
    eddy_type type = rules->column.count ? rules->column.fields[0].type : keys->type;
    type = eddy_type_family(type) != EDDY_FAMILY_TEXT ? EDDY_LONG : type == EDDY_SYMBOL ? type : EDDY_STRING;
    rules->key = (struct eddy_key_columns){1, {{"key", type, 0}}};
    eddy_layout_add_bytes(&rules->sets.layout, sizeof(struct eddy_rule_set));
    eddy_keymap_init(&rules->sets, &rules->key);
    eddy_layout_add_buffer(&rules->changes.layout);
    eddy_keymap_init(&rules->changes, &rules->key);
    eddy_engine_keep_keymap(&rules->engine, &rules->changes);
    eddy_cell key_row;
    for (size_t i = 0; i < keys->count && !call->failed; i++) {
        EDDY_HELD struct eddy_value *given = eddy_value_item(sets, i), *set = eddy_tuple_new(0);
        gather_rules(call, "ruleSets", given, set, false);
        read_key(rules, call, "ruleSets", keys, i, &key_row);
        if (!call->failed)
            put_set(rules, call, "ruleSets", &key_row, set);
    }
    read_key(rules, call, "ruleSets", NULL, 0, &key_row);
    rules->default_set = eddy_keymap_find(&rules->sets, &rules->key, &key_row);
    if (rules->default_set == EDDY_NO_KEY)
        eddy_arg_fail(call, "ruleSets", "needs a default set, under the key NULL");
}

void eddy_rule_sets_free(struct eddy_rule_engine *rules)
{
    for (uint32_t key = 0; key < rules->sets.end; key++)
        if (eddy_keymap_is_live(&rules->sets, key))
            release_set(eddy_rule_set_at(rules, key));
    eddy_keymap_free(&rules->sets);
    if (rules->eval)
        eddy_eval_free(rules->eval);
}

/* Runs `change` between two batches, and gives its answer. */
static struct eddy_value *change_rules(struct eddy_call *call,
                                       bool (*change)(struct eddy_rule_engine *, struct eddy_call *,
                                                      const eddy_cell *key_row))
{
    struct eddy_value *value EDDY_HELD = eddy_arg_engine(call, "engineName"), *key = eddy_arg(call, "key");
    if (!value)
        return NULL;
    struct eddy_engine *engine = eddy_engine_of(value, NULL);
    struct eddy_rule_engine *rules = (struct eddy_rule_engine *)engine;
    eddy_cell key_row;
    if (engine->kind != &eddy_rule_kind)
        eddy_arg_fail(call, "engineName", "must be a rule engine, and '%s' is not", engine->name);
    else if (key && key->form != EDDY_SCALAR)
        eddy_arg_fail(call, "key", "must be one integer, one string or NULL, not %s", eddy_describe(key).text);
    else
        read_key(rules, call, "key", key, 0, &key_row);
    if (call->failed)
        return NULL;
    bool is_new = eddy_engine_hold_to_change(engine);
    if (rules->judging)
        eddy_arg_fail(call, "engineName", "cannot have its rules changed by one of those rules");
    call->failed = call->failed || (is_new && eddy_rule_sets_restore(rules, call->err) < 0);
    bool answer = !call->failed && (!is_new || change(rules, call, &key_row));
    eddy_engine_release(engine);
    return call->failed ? NULL : eddy_int_new(EDDY_BOOL, answer);
}

static bool update_set(struct eddy_rule_engine *rules, struct eddy_call *call, const eddy_cell *key_row)
{
    struct eddy_value *given = eddy_arg(call, "rules"), *set EDDY_HELD = eddy_tuple_new(0);
    uint32_t key = eddy_keymap_find(&rules->sets, &rules->key, key_row);
    const struct eddy_value *old =
        eddy_arg_bool(call, "add", false) && key != EDDY_NO_KEY ? eddy_rule_set_at(rules, key)->rules : NULL;
    for (size_t i = 0; old && i < old->count; i++)
        eddy_tuple_push(set, eddy_ref(old->items[i]));
    if (!given)
        eddy_arg_fail(call, "rules", "must hold conditions, such as <price > 0>");
    else
        gather_rules(call, "rules", given, set, false);
    put_set(rules, call, "rules", key_row, set);
    if (!call->failed)
        note_change(rules, key_row, set);
    return true;
}

static bool delete_set(struct eddy_rule_engine *rules, struct eddy_call *call, const eddy_cell *key_row)
{
    (void)call;
    bool removed = remove_set(rules, key_row);
    if (removed)
        note_change(rules, key_row, NULL);
    return removed;
}

struct eddy_value *eddy_update_rule(struct eddy_call *call)
{
    return change_rules(call, update_set);
}

struct eddy_value *eddy_delete_rule(struct eddy_call *call)
{
    return change_rules(call, delete_set);
}
