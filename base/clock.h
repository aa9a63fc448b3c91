/* The two clocks, in nanoseconds. */
#ifndef EDDY_BASE_CLOCK_H
#define EDDY_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define EDDY_NS_PER_MS INT64_C(1000000)
#define EDDY_NS_PER_SECOND INT64_C(1000000000)
#define EDDY_NS_PER_DAY (86400 * EDDY_NS_PER_SECOND)

/* For timeouts: it never steps. */
static inline int64_t eddy_monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * EDDY_NS_PER_SECOND + now.tv_nsec;
}

/* The local wall clock since 1970, as a script's now() shows it. */
static inline int64_t eddy_local_ns(void)
{
    struct timespec now;
    struct tm local;
    clock_gettime(CLOCK_REALTIME, &now);
    localtime_r(&now.tv_sec, &local);
    return (now.tv_sec + local.tm_gmtoff) * EDDY_NS_PER_SECOND + now.tv_nsec;
}

#endif
