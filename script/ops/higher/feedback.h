/* A value that one row leaves for the next, held in the state as its site's type. */
#ifndef EDDY_SCRIPT_OPS_HIGHER_FEEDBACK_H
#define EDDY_SCRIPT_OPS_HIGHER_FEEDBACK_H

#include "script/ops/stateful/held.h"

EDDY_INLINE void eddy_recall(EDDY_STEP_PARAMS)
{
    eddy_held_result(site, state, in, out, run);
}

EDDY_INLINE void eddy_remember(EDDY_STEP_PARAMS)
{
    eddy_hold(EDDY_SITE_X_TYPE(site), state, in[0]);
}

#endif
