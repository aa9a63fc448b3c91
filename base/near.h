/* Finds the known name nearest to a misspelt one, for an error's help line. */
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

#endif
