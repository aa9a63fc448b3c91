/* What a query needs to know of its expressions as they are written. */
#ifndef EDDY_SCRIPT_SQL_EXPRESSION_H
#define EDDY_SCRIPT_SQL_EXPRESSION_H

#include "script/eval/eval.h"

/* What the parts of one statement share. */
struct eddy_query {
    struct eddy_eval *eval;
    struct eddy_error *err;
    struct eddy_arena *arena; /* lasts as long as the statement runs */
    const struct eddy_schema *schema;
    const char *table_name; /* t in t.col; may be NULL */
    size_t rows;            /* of a memory table; 0 for an object */
    bool in_memory;
};

/* Zeroed, from the arena. */
void *eddy_query_alloc(const struct eddy_query *query, size_t count, size_t size);
/* An evaluator for a part of its work, which is cancelled with its own. The caller frees it. */
struct eddy_eval *eddy_query_helper(const struct eddy_query *query);

/* The column that a NAME node means, or NULL. */
const struct eddy_field *eddy_named_column(const struct eddy_schema *schema, const struct eddy_ast *node);
/* Whether it reads the table's rows. Sets the flag of each column that it names, if `used` is given. */
bool eddy_reads_rows(const struct eddy_schema *schema, const struct eddy_ast *node, bool *used);
/* Refuses a name that is no column, variable or function, with the table's columns as help. */
int eddy_check_names(const struct eddy_query *query, const struct eddy_ast *node);
bool eddy_same_expression(const struct eddy_ast *a, const struct eddy_ast *b);
/* The name of its column if it has no `as`: px, sum_qty, px_mul. */
const char *eddy_default_name(const struct eddy_query *query, const struct eddy_ast *node);

/* The function that a node calls by name, or NULL with no error. */
struct eddy_value *eddy_callee_of(const struct eddy_query *query, const struct eddy_ast *node);
/* The operator that it calls, or NULL. */
const struct eddy_op *eddy_called_op(const struct eddy_query *query, const struct eddy_ast *node);
bool eddy_calls_aggregate(const struct eddy_query *query, const struct eddy_ast *node);
/* purity.c: if evaluating it surely ends and changes nothing, the script's variables that it reads, as a dictionary;
 * else NULL. */
struct eddy_value *eddy_variables_if_pure(const struct eddy_query *query, const struct eddy_ast *node);
/* The name, which no script can write, of a group's value of that key. */
#define EDDY_KEY_PREFIX "group key "
const char *eddy_key_name(const struct eddy_query *query, size_t key);

/* A copy whose children may be replaced. */
struct eddy_ast *eddy_copy_node(const struct eddy_query *query, const struct eddy_ast *node);
/* Gives the node to put in the place of this one, or NULL to look inside it. */
typedef const struct eddy_ast *eddy_replacer(const struct eddy_query *query, const struct eddy_ast *node,
                                             const void *context);
/* Copies the nodes on the way to each replacement, and shares the rest. */
const struct eddy_ast *eddy_rewrite(const struct eddy_query *query, const struct eddy_ast *node, eddy_replacer *replace,
                                    const void *context);
/* A NAME at the place of `at`. */
const struct eddy_ast *eddy_name_node(const struct eddy_query *query, const struct eddy_ast *at, const char *name);
/* With t.col as col. */
const struct eddy_ast *eddy_unqualified(const struct eddy_query *query, const struct eddy_ast *node);
/* With the * of count(*) as a name that a view knows, for the evaluator. */
const struct eddy_ast *eddy_with_star_named(const struct eddy_query *query, const struct eddy_ast *node);

#endif
