/* Finds the known name nearest to a misspelt one, for an error's help line; and a word among its choices. */
#ifndef EDDY_BASE_NEAR_H
#define EDDY_BASE_NEAR_H

#include "base/error.h"

/* Set `wanted`, zero the rest, and offer every known name. */
struct eddy_near {
    const char *wanted;
    char best[64];
    size_t distance;
    char listed[256];
};

void eddy_near_offer(struct eddy_near *near, const char *name);
/* Gives `err` the nearest name, if one is near, and with `plural` ("columns") those offered. Returns its -code. */
int eddy_near_help(const struct eddy_near *near, const char *plural, struct eddy_error *err);

/* The position of `text`, in any case, among `choices`, which end with NULL. If it is not there, fails with a message
 * that is to follow a parameter's name: "must be 'a' or 'b', not 'c'". */
int eddy_choice_find(const char *const *choices, const char *text, struct eddy_error *err);

#endif
