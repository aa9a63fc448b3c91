/* Script values in a snapshot. Metacode is kept as text, and a function by its name. */
#ifndef EDDY_ENGINES_ROUTE_SAVED_H
#define EDDY_ENGINES_ROUTE_SAVED_H

#include "script/eval/eval.h"

/* Of a table or a function without a name only a description is kept, with which loading fails. */
void eddy_value_save(struct eddy_buffer *out, struct eddy_value *value);
struct eddy_value *eddy_value_load(struct eddy_eval *eval, const struct eddy_buffer *saved, struct eddy_error *err);

#endif
