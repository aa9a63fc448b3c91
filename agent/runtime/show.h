/* Prints what a script shows. */
#ifndef EDDY_AGENT_RUNTIME_SHOW_H
#define EDDY_AGENT_RUNTIME_SHOW_H

#include "base/text/codec.h"
#include "script/eval/value.h"

/* A table comes in `format`, a dictionary as a line for each entry, and any other value on one line. */
int eddy_show(struct eddy_value *value, enum eddy_text_format format, FILE *out, struct eddy_error *err);

#endif
