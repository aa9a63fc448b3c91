/* The inside of eddy_probe_call. Samples are counted, and NULL is a value that it could not work out. */
#ifndef EDDY_SCRIPT_PLAN_PROBE_H
#define EDDY_SCRIPT_PLAN_PROBE_H

#include "script/plan/planner.h"

enum { EDDY_SAMPLE_LENGTH = 4, EDDY_DEEPEST_PROBE = 500 };

struct eddy_walk {
    struct eddy_eval *eval;
    struct eddy_probe found;
    struct eddy_error ignored;
    size_t depth, steps;
};

struct eddy_walk_frame;

/* probe_body.c */
struct eddy_value *eddy_sample_defined(struct eddy_walk *walk, const struct eddy_walk_frame *caller,
                                       const struct eddy_function *function, struct eddy_value *const *slots);

/* probe.c */
struct eddy_value *eddy_sample_call(struct eddy_walk *walk, const struct eddy_walk_frame *caller,
                                    struct eddy_value *callee, struct eddy_value *const *args, const char *const *names,
                                    size_t count);
/* Of a list; any other value stands for itself. */
struct eddy_value *eddy_first_item(struct eddy_value *value);

#endif
