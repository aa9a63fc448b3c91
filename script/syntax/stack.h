/* Turns the end of a thread's stack into an error. */
#ifndef EDDY_SCRIPT_SYNTAX_STACK_H
#define EDDY_SCRIPT_SYNTAX_STACK_H

#include "base/error.h"

/* Fails when little stack is left. Whatever recurses over a script's text or values calls it at each level. */
int eddy_stack_check(struct eddy_error *err);

#endif
