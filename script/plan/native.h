/* The built-ins that come with the planner. Each table ends with a zeroed entry. */
#ifndef EDDY_SCRIPT_PLAN_NATIVE_H
#define EDDY_SCRIPT_PLAN_NATIVE_H

#include "script/eval/function.h"

extern const struct eddy_builtin eddy_native_builtins[];
extern const struct eddy_builtin eddy_higher_order_builtins[];

#endif
