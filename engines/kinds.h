/* The built-ins of every kind of engine. */
#ifndef EDDY_ENGINES_KINDS_H
#define EDDY_ENGINES_KINDS_H

#include "script/eval/function.h"

extern const struct eddy_builtin eddy_reactive_builtins[], eddy_join_builtins[], eddy_route_builtins[],
    eddy_window_builtins[], eddy_cross_builtins[];

/* Ends with NULL. */
extern const struct eddy_builtin *const eddy_kind_builtins[];

#endif
