/* What a finished plan needs of its input rows, for a caller that keeps rows and would keep only that. */
#ifndef EDDY_SCRIPT_COMPILE_INPUTS_H
#define EDDY_SCRIPT_COMPILE_INPUTS_H

#include "script/plan/plan.h"

/* Whether anything that was planned reads this column. */
bool eddy_plan_reads(const struct eddy_plan *plan, size_t stream, const struct eddy_field *column);
/* Whether its kernel will be `fallible`. */
bool eddy_plan_may_fail(struct eddy_plan *plan);
/* Has it read each column of `from` at the place of its namesake in `to`. Nothing more is planned afterwards. */
void eddy_plan_move_inputs(struct eddy_plan *plan, size_t stream, const struct eddy_schema *from,
                           const struct eddy_schema *to);

#endif
