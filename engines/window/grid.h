/* Where a grid of equal windows starts. */
#ifndef EDDY_ENGINES_WINDOW_GRID_H
#define EDDY_ENGINES_WINDOW_GRID_H

#include "base/type.h"

/* What a grid's origin is a multiple of: the smallest round size that is at least `step`, or else the largest. */
int64_t eddy_grid_alignment(eddy_type time_type, int64_t step, bool rounds);

#endif
