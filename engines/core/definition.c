/* What an engine was made from: its settings, and the fingerprint that tells whether a saved state still fits it. */
#include "engines/core/internal.h"

#include "base/text/text.h"

#include <string.h>
#include <xxhash.h>

uint64_t eddy_engine_fingerprint(const struct eddy_engine *engine)
{
    return engine->fingerprint;
}

void eddy_engine_mix_fingerprint(struct eddy_engine *engine, const void *bytes, size_t length)
{
    engine->fingerprint = XXH3_64bits_withSeed(bytes, length, engine->fingerprint);
}

/* The script's own functions that an engine's metacode reaches, each once. */
struct callees {
    struct eddy_eval *eval;
    struct eddy_buffer definitions;
};

static void note_function(struct callees *callees, const struct eddy_value *value)
{
    while (value && value->form == EDDY_FUNCTION && value->function->target)
        value = value->function->target;
    const struct eddy_ast *definition = value && value->form == EDDY_FUNCTION ? value->function->definition : NULL;
    if (!definition)
        return;
    EDDY_EACH (const struct eddy_ast *, seen, callees->definitions)
        if (*seen == definition)
            return;
    eddy_buffer_append(&callees->definitions, &definition, sizeof definition);
}

/* Only metacode sees the script's variables; a function's body does not. */
static void note_callees(struct callees *callees, const struct eddy_ast *node, bool sees_variables)
{
    if (node->kind == EDDY_AST_NAME) {
        struct eddy_error ignored;
        EDDY_HELD struct eddy_value *variable =
            sees_variables ? eddy_eval_own_variable(callees->eval, node->name) : NULL;
        note_function(callees, variable);
        note_function(callees, eddy_find_function(callees->eval, node, &ignored));
    }
    for (size_t i = 0; i < node->count; i++)
        if (node->children[i])
            note_callees(callees, node->children[i], sees_variables);
}

/* By its tree, so that comments and layout make no difference. */
static void spell_tree(struct eddy_buffer *out, const struct eddy_ast *node)
{
    eddy_buffer_printf(out, "(%d %u %s ", node->kind, node->flags & ~EDDY_AST_IS_GROUPED, node->name ? node->name : "");
    if (node->kind == EDDY_AST_LITERAL)
        eddy_ast_format(out, node);
    for (size_t i = 0; i < node->count; i++)
        if (node->children[i])
            spell_tree(out, node->children[i]);
    eddy_buffer_printf(out, ")");
}

static void spell_callees(struct eddy_buffer *out, struct callees *callees)
{
    /* The list grows meanwhile. */
    for (size_t i = 0; i < callees->definitions.length / sizeof(void *); i++) {
        const struct eddy_ast *definition = ((const struct eddy_ast **)callees->definitions.data)[i];
        spell_tree(out, definition);
        note_callees(callees, definition, false);
    }
}

/* Appends an argument as text that is the same in every run. */
static void spell(struct eddy_buffer *out, struct eddy_value *value, struct callees *callees, unsigned depth)
{
    const struct eddy_schema *schema = eddy_table_schema(value);
    if (value->form == EDDY_CODE) {
        eddy_ast_format(out, value->code);
        note_callees(callees, value->code, true);
    }
    for (size_t i = 0; schema && i < schema->count; i++)
        eddy_buffer_printf(out, "%s,", eddy_type_name(schema->fields[i].type).text);
    for (size_t i = 0; value->form <= EDDY_TUPLE && i < value->count && depth < 8; i++) {
        if (i > 0)
            eddy_buffer_printf(out, ", ");
        if (value->form == EDDY_TUPLE)
            spell(out, value->items[i], callees, depth + 1);
        else
            eddy_cell_format(out, value->type, eddy_value_cell(value, i), EDDY_SPELL_SCRIPT);
    }
    if (value->form == EDDY_DICTIONARY) {
        struct eddy_value *keys EDDY_HELD = eddy_dictionary_keys(value),
                                *values EDDY_HELD = eddy_dictionary_values(value);
        spell(out, keys, callees, depth + 1);
        spell(out, values, callees, depth + 1);
    }
}

static bool changes_no_value(const char *parameter)
{
    static const char *const inert[] = {"snapshotDir", "snapshotIntervalInMsgCount", "raftGroup", "keyCapacity",
                                        "parallelism", "cachedTableCapacity"};
    for (size_t i = 0; i < EDDY_COUNT(inert); i++)
        if (strcmp(parameter, inert[i]) == 0)
            return true;
    return false;
}

void eddy_engine_record_definition(struct eddy_engine *engine, struct eddy_call *call)
{
    struct eddy_buffer text = {0};
    struct callees callees = {.eval = call->eval};
    eddy_buffer_printf(&text, "%s", engine->kind->stat_table);
    const struct eddy_signature *signature = &call->function->signature;
    for (size_t slot = 0; slot < signature->count; slot++) {
        const char *name = signature->params[slot].name;
        if (!eddy_arg(call, name) || changes_no_value(name))
            continue;
        eddy_buffer_printf(&text, " %s=", name);
        size_t start = text.length;
        spell(&text, call->args[slot], &callees, 0);
        if (strcmp(name, "metrics") == 0)
            engine->metrics_text = eddy_copy_text(text.data + start, text.length - start);
    }
    spell_callees(&text, &callees);
    eddy_engine_mix_fingerprint(engine, text.data, text.length);
    eddy_buffer_free(&callees.definitions);
    eddy_buffer_free(&text);

    size_t count = 0;
    while (engine->kind->settings && engine->kind->settings[count].name)
        count++;
    engine->settings = eddy_tuple_new(count);
    for (size_t i = 0; i < count; i++) {
        struct eddy_value *setting = eddy_arg(call, engine->kind->settings[i].name);
        engine->settings->items[i] = setting && setting->form <= EDDY_VECTOR ? eddy_ref(setting) : eddy_void_new();
    }
}
