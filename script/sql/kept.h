/* The kernels of small queries, kept by their evaluator: a handler runs the same query on each batch, and planning it
 * takes longer than running it. */
#ifndef EDDY_SCRIPT_SQL_KEPT_H
#define EDDY_SCRIPT_SQL_KEPT_H

#include "script/sql/stage.h"

/* Gives a stage whose inputs are known the kernel of an equal one, if that is kept. */
bool eddy_take_kept_kernel(struct eddy_stage *stage);
/* Takes the kernel of a stage that is being cleared, and keeps or frees it. */
void eddy_retire_kernel(struct eddy_stage *stage);

#endif
