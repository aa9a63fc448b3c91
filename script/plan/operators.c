/* Operators by name, for rules that call one another, and what the planner may assume of a built-in. */
#include "script/ops/ops.h"
#include "script/plan/planner.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static struct eddy_buffer known; /* of struct eddy_known_op, by name; it lasts as long as the process */
static struct eddy_signature binary_signature;
static pthread_once_t once = PTHREAD_ONCE_INIT;

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct eddy_known_op *)a)->op->name, ((const struct eddy_known_op *)b)->op->name);
}

static void index_ops(void)
{
    const struct eddy_op *const *lists[] = {eddy_stateless_ops, eddy_stateful_ops, eddy_higher_order_ops};
    for (size_t i = 0; i < EDDY_COUNT(lists); i++) {
        for (const struct eddy_op *const *table = lists[i]; *table; table++) {
            for (const struct eddy_op *op = *table; op->name; op++) {
                struct eddy_known_op entry = {.op = op};
                eddy_signature_parse(&entry.signature, op->params);
                eddy_buffer_append(&known, &entry, sizeof entry);
            }
        }
    }
    qsort(known.data, EDDY_ITEM_COUNT(known, struct eddy_known_op), sizeof(struct eddy_known_op), by_name);
    eddy_signature_parse(&binary_signature, "X, Y");
}

const struct eddy_known_op *eddy_find_op(const char *name)
{
    pthread_once(&once, index_ops);
    struct eddy_known_op wanted = {.op = &(struct eddy_op){.name = name}};
    return bsearch(&wanted, known.data, EDDY_ITEM_COUNT(known, struct eddy_known_op), sizeof wanted, by_name);
}

struct eddy_known_op eddy_resolve_op(const struct eddy_function *function, bool has_second)
{
    if (!function->op->binary || !has_second)
        return (struct eddy_known_op){function->op, function->signature};
    pthread_once(&once, index_ops);
    return (struct eddy_known_op){function->op->binary, binary_signature};
}

bool eddy_op_takes_whole(const struct eddy_op *op, const struct eddy_signature *signature, size_t slot)
{
    return op->whole && slot < signature->count && eddy_parameter_is_named(&signature->params[slot], op->whole);
}

bool eddy_builtin_needs_vectors(const struct eddy_builtin *builtin)
{
    for (const struct eddy_builtin *const *table = eddy_whole_vector_builtins; *table; table++)
        for (const struct eddy_builtin *entry = *table; entry->name; entry++)
            if (entry == builtin)
                return true;
    return false;
}

bool eddy_builtin_is_pure(const struct eddy_builtin *builtin)
{
    static const char *const pure[] = {
        "array", "arrayVector", "at",       "cols",      "columnNames", "concat",     "copy", "cut",     "cutPoints",
        "dict",  "distinct",    "duration", "eqObj",     "flatten",     "funcByName", "head", "in",      "isort",
        "join",  "keys",        "pair",     "parseExpr", "reverse",     "row",        "rows", "schema",  "seq",
        "size",  "sort",        "split",    "subarray",  "tail",        "take",       "type", "typestr", "values"};
    for (size_t i = 0; i < EDDY_COUNT(pure); i++)
        if (strcmp(pure[i], builtin->name) == 0)
            return true;
    return eddy_builtin_needs_vectors(builtin);
}
