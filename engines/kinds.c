#include "engines/kinds.h"

const struct eddy_builtin *const eddy_kind_builtins[] = {
    eddy_reactive_builtins, eddy_window_builtins, eddy_cross_builtins, eddy_join_builtins, eddy_route_builtins, NULL,
};
