/* A Unix socket that keeps message boundaries, polled. */
#include "base/memory.h"
#include "bench/transport/entrants.h"
#include "bench/transport/play.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

struct ends {
    int listener, fd; /* the leader accepts when it first plays, as the follower opens after it */
};

static void close_ends(void *link)
{
    struct ends *ends = link;
    close(ends->listener);
    close(ends->fd);
    free(ends);
}

static void *open_ends(const struct eddy_bench_side *side, struct eddy_error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", side->directory);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    struct ends *ends = eddy_alloc(1, sizeof *ends);
    *ends = side->leader ? (struct ends){fd, -1} : (struct ends){-1, fd};
    if (side->leader ? bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 1) == 0
                     : connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return ends;
    eddy_fail_system(err, errno, "cannot use %s", address.sun_path);
    close_ends(ends);
    return NULL;
}

EDDY_INLINE void put(void *link, size_t bytes, uint64_t value)
{
    uint64_t row[EDDY_BENCH_MOST_WORDS];
    eddy_bench_fill(row, bytes, value);
    while (send(((struct ends *)link)->fd, row, bytes, MSG_DONTWAIT) < 0)
        eddy_pause();
}

EDDY_INLINE uint64_t get(void *link, size_t bytes)
{
    uint64_t row[EDDY_BENCH_MOST_WORDS];
    while (recv(((struct ends *)link)->fd, row, bytes, MSG_DONTWAIT) <= 0)
        eddy_pause();
    return eddy_bench_value(row, bytes);
}

static bool play(void *link, const struct eddy_bench_task *task)
{
    struct ends *ends = link;
    if (ends->fd < 0)
        ends->fd = accept4(ends->listener, NULL, NULL, SOCK_CLOEXEC);
    return ends->fd >= 0 && eddy_bench_play(link, task, put, get);
}

const struct eddy_bench_transport eddy_bench_socket = {"Unix socket, polled", NULL, open_ends, play, close_ends};
