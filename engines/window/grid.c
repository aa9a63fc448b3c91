#include "engines/window/grid.h"

#include "base/clock.h"

#include <sys/param.h>

int64_t eddy_grid_alignment(eddy_type time_type, int64_t step, bool rounds)
{
    /* Each list ends with 0, and -1 stands before the sizes that roundTime adds. */
    static const int64_t seconds[] = {2, 3, 5, 10, 15, 20, 30, 60, -1, 120, 180, 300, 600, 900, 1200, 1800, 3600, 0};
    static const int64_t ms[] = {2,      5,      10,     20,     25,      50,      100,     200,   250,   500,
                                 1000,   2000,   3000,   5000,   10000,   15000,   20000,   30000, 60000, -1,
                                 120000, 300000, 600000, 900000, 1200000, 1800000, 3600000, 0};
    static const int64_t ns[] = {
        2,          5,           10,          20,          25,          50,          100,        200,        250,
        500,        1000,        -1,          1000000,     10000000,    100000000,   1000000000, 2000000000, 3000000000,
        5000000000, 10000000000, 15000000000, 20000000000, 30000000000, 60000000000, 0};
    int64_t unit = eddy_type_unit_ns(time_type), alignment = 1;
    if (time_type == EDDY_MONTH)
        return 12;
    if (unit > 60 * EDDY_NS_PER_SECOND)
        return 1;
    for (const int64_t *size = unit == 1                ? ns
                               : unit == EDDY_NS_PER_MS ? ms
                                                        : seconds;
         *size > 0 || (*size && rounds); size++) {
        alignment = MAX(alignment, *size);
        if (alignment >= step)
            break;
    }
    return alignment;
}
