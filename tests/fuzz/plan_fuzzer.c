/* A libFuzzer target. It parses the input, defines its functions, and prints and plans each of its expressions in every
 * mode, over a table of many types. No other statement runs. */
#include "tests/fuzz/fuzz.h"

#include "script/plan/plan.h"

#include <stdlib.h>
#include <string.h>

/* Planning folds constant calls, so those that reach outside the process are hidden. */
static struct eddy_value *refuse(struct eddy_call *call)
{
    eddy_arg_fail(call, NULL, "is not run here");
    return NULL;
}

static const struct eddy_builtin hidden[] = {
    {"loadText", "args...", "", refuse, NULL},
    {"extractTextSchema", "args...", "", refuse, NULL},
    {"loadOperators", "args...", "", refuse, NULL},
    {"sleep", "args...", "", refuse, NULL},
    {"print", "args...", "", refuse, NULL},
    {"writeLog", "args...", "", refuse, NULL},
    {0},
};

static void add_columns(struct eddy_schema *schema)
{
    static const struct {
        const char *name;
        eddy_type type;
    } columns[] = {
        {"sym", EDDY_SYMBOL},
        {"s", EDDY_STRING},
        {"ts", EDDY_TIMESTAMP},
        {"d", EDDY_DATE},
        {"px", EDDY_DOUBLE},
        {"qty", EDDY_INT},
        {"bid", EDDY_ARRAY(EDDY_DOUBLE)},
        {"b", EDDY_BOOL},
        {"x", EDDY_LONG},
        {"y", EDDY_FLOAT},
        {"fee", EDDY_SCALED(EDDY_DECIMAL64, 4)},
    };
    for (size_t i = 0; i < EDDY_COUNT(columns); i++)
        eddy_schema_add(schema, columns[i].name, columns[i].type, &fuzz_error);
}

static void plan_in_every_mode(struct eddy_eval *eval, const struct eddy_schema *schema,
                               const struct eddy_ast *expression)
{
    for (enum eddy_plan_mode mode = EDDY_PLAN_STATELESS; mode <= EDDY_PLAN_GROUPS; mode++) {
        struct eddy_buffer explained = {0};
        struct eddy_plan *plan = eddy_plan_new(eval, mode);
        eddy_plan_add_input(plan, &(struct eddy_plan_input){.schema = schema, .qualifier = "t"});
        if (eddy_plan_expression(plan, expression, &fuzz_error))
            eddy_plan_explain(plan, &explained);
        eddy_buffer_free(&explained);
        eddy_plan_free(plan);
    }
}

/* Runs a FUNCTION node as a script of its own, which only defines it. */
static void define(struct eddy_eval *eval, const struct eddy_ast *function)
{
    char *text = eddy_format("%s%.*s", function->flags & EDDY_AST_IS_STATE ? "@state " : "",
                             (int)(function->end - function->start), function->source->text + function->start);
    struct eddy_source *source = eddy_parse("definition", text, strlen(text), &fuzz_error);
    if (source && source->root->count == 1 && source->root->children[0]->kind == EDDY_AST_FUNCTION)
        eddy_unref(eddy_eval_source(eval, source, &fuzz_error));
    eddy_source_unref(source);
    free(text);
}

/* A loop in a function that is folded may never end, which is the script's fault. */
static bool has_loop(const struct eddy_ast *node)
{
    bool found = node->kind == EDDY_AST_DO || node->kind == EDDY_AST_TIMER;
    for (size_t i = 0; i < node->count && !found; i++)
        found = has_loop(node->children[i]);
    return found;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct eddy_source *source = eddy_parse("input", (const char *)data, size, &fuzz_error);
    if (!source || has_loop(source->root)) {
        eddy_source_unref(source);
        return 0;
    }
    struct eddy_schema schema = {0};
    add_columns(&schema);
    static struct eddy_runtime *runtime;
    if (!runtime) {
        runtime = eddy_runtime_new(NULL);
        eddy_runtime_add_builtins(runtime, hidden, NULL);
    }
    struct eddy_eval *eval = eddy_eval_new(runtime);
    bool defined = false;
    for (size_t i = 0; i < source->root->count; i++) {
        const struct eddy_ast *statement = source->root->children[i];
        struct eddy_buffer printed = {0};
        eddy_ast_format(&printed, statement);
        eddy_buffer_free(&printed);
        if (statement->kind == EDDY_AST_FUNCTION && statement->name) {
            define(eval, statement);
            defined = true;
        } else if (statement->kind < EDDY_AST_BLOCK) {
            plan_in_every_mode(eval, &schema, statement);
        }
    }
    eddy_eval_free(eval);
    if (defined) { /* the next input must not see them */
        eddy_runtime_free(runtime);
        runtime = NULL;
    }
    eddy_schema_free(&schema);
    eddy_source_unref(source);
    return 0;
}
