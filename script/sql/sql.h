/* select, exec, update and delete. */
#ifndef EDDY_SCRIPT_SQL_SQL_H
#define EDDY_SCRIPT_SQL_SQL_H

#include "script/eval/eval.h"

/* Runs a QUERY, UPDATE or DELETE node among the evaluator's current variables. */
struct eddy_value *eddy_sql_run(struct eddy_eval *eval, const struct eddy_ast *statement, struct eddy_error *err);

struct eddy_kept_kernels;
/* Of an evaluator. Accepts NULL. */
void eddy_kept_kernels_free(struct eddy_kept_kernels *all);

#endif
