/* The transport's benchmark alone, linked to the shared libeddy as a user's program is. */
#include "bench/transport/transport.h"

#include <stdlib.h>

int main(int count, char **arguments)
{
    double seconds = count == 2 ? strtod(arguments[1], NULL) : 2;
    if (count > 2 || !(seconds > 0)) {
        fprintf(stderr, "usage: %s [SECONDS PER RACE]\n", arguments[0]);
        return 2;
    }
    struct eddy_error err;
    struct eddy_bench_options options = {seconds, stdout, .figures = true};
    if (eddy_bench_transport(EDDY_BENCH_SINGLE_ROWS | EDDY_BENCH_OTHER_LOADS, &options, &err) == 0)
        return 0;
    eddy_error_print(&err, stderr);
    return 1;
}
