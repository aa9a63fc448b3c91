/* cmocka with the headers that it needs first, and seeded random numbers for property tests. */
#ifndef EDDY_TESTS_UNIT_H
#define EDDY_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_contains(text, part) \
    do { \
        if (!strstr(text, part)) \
            fail_msg("\"%s\" lacks \"%s\"", text, part); \
    } while (0)

/* Uniform in [0, bound). */
static inline uint64_t draw(uint64_t *seed, uint64_t bound)
{
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (uint64_t)((unsigned __int128)(*seed ^ *seed >> 29) * bound >> 64);
}

#endif
