/* Turns the end of a thread's stack into an error. */
#ifndef EDDY_SCRIPT_SYNTAX_STACK_H
#define EDDY_SCRIPT_SYNTAX_STACK_H

#include "base/error.h"

#include <stdint.h>

/* Above every address until the thread's first check. */
extern _Thread_local uintptr_t eddy_stack_floor;
int eddy_stack_check_slowly(struct eddy_error *err);

/* Fails when little stack is left. Whatever recurses over a script's text or values calls it at each level. */
static inline int eddy_stack_check(struct eddy_error *err)
{
    return (uintptr_t)__builtin_frame_address(0) > eddy_stack_floor ? 0 : eddy_stack_check_slowly(err);
}

#endif
