#include "base/memory.h"
#include "bench/transport/entrants.h"
#include "bench/transport/play.h"

#include <eddy.h>
#include <stdlib.h>
#include <sys/statvfs.h>

struct handles {
    eddy_pub *pub;
    eddy_sub *sub;
};

static void close_handles(void *link)
{
    struct handles *handles = link;
    eddy_pub_close(handles->pub);
    eddy_sub_close(handles->sub);
    free(handles);
}

/* The default, unless shared memory is as small as a container's. */
static uint64_t capacity_for(const struct eddy_bench_side *side)
{
    struct statvfs volume;
    bool roomy = statvfs(side->directory, &volume) == 0 && volume.f_blocks * volume.f_frsize >= 1 << 30;
    return roomy || side->row_bytes < 64 ? 0 : (4 << 20) / side->row_bytes;
}

static void *open_handles(const struct eddy_bench_side *side, bool exclusive, bool lossy, struct eddy_error *err)
{
    const eddy_column columns[] = {{.name = "words", .type = EDDY_INLINE_ARRAY(EDDY_LONG, side->row_bytes / 8)}, {0}};
    uint64_t forth = capacity_for(side), back = side->one_way ? 2 : forth;
    char out[32], in[32];
    snprintf(out, sizeof out, "rows%d-%d", side->index, side->leader);
    snprintf(in, sizeof in, "rows%d-%d", side->index, !side->leader);
    struct handles *handles = eddy_alloc_lines(sizeof *handles);
    handles->pub = eddy_pub_open(out, &(eddy_pub_options){.columns = columns,
                                                          .create = true,
                                                          .capacity = side->leader ? forth : back,
                                                          .exclusive = exclusive,
                                                          .directory = side->directory});
    handles->sub = eddy_sub_open(in, &(eddy_sub_options){.columns = columns,
                                                         .wait = exclusive ? EDDY_SPIN : EDDY_SPIN_THEN_SLEEP,
                                                         .lossy = lossy,
                                                         .create = true,
                                                         .capacity = side->leader ? back : forth,
                                                         .directory = side->directory});
    if (handles->pub && handles->sub)
        return handles;
    eddy_fail(err, errno, "%s", eddy_error());
    close_handles(handles);
    return NULL;
}

static void *open_exclusive(const struct eddy_bench_side *side, struct eddy_error *err)
{
    return open_handles(side, true, false, err);
}

static void *open_shared(const struct eddy_bench_side *side, struct eddy_error *err)
{
    return open_handles(side, false, false, err);
}

static void *open_copying(const struct eddy_bench_side *side, struct eddy_error *err)
{
    return open_handles(side, false, true, err);
}

EDDY_INLINE void put(void *link, size_t bytes, uint64_t value)
{
    eddy_pub *pub = ((struct handles *)link)->pub;
    eddy_bench_fill(eddy_claim(pub, EDDY_FOREVER), bytes, value);
    eddy_commit(pub);
}

EDDY_INLINE uint64_t get(void *link, size_t bytes)
{
    return eddy_bench_value(eddy_next(((struct handles *)link)->sub, EDDY_FOREVER), bytes);
}

static bool play(void *link, const struct eddy_bench_task *task)
{
    struct handles in_registers = *(struct handles *)link;
    return eddy_bench_play(&in_registers, task, put, get);
}

const struct eddy_bench_transport eddy_bench_exclusive = {"eddy, exclusive", NULL, open_exclusive, play, close_handles};
const struct eddy_bench_transport eddy_bench_shared = {"eddy, default options", NULL, open_shared, play, close_handles};
const struct eddy_bench_transport eddy_bench_copying = {"eddy, checked copies", NULL, open_copying, play,
                                                        close_handles};
