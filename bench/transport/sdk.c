#include "base/memory.h"
#include "bench/transport/entrants.h"
#include "bench/transport/play.h"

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

static void *open_handles(const struct eddy_bench_side *side, struct eddy_error *err)
{
    static const struct eddy_bench_sdk_options defaults;
    const struct eddy_bench_sdk_options *options = side->context ? side->context : &defaults;
    eddy_type type = side->race->varies ? EDDY_BLOB : EDDY_INLINE_ARRAY(EDDY_LONG, side->row_bytes / 8);
    const eddy_column own[] = {{.name = "words", .type = type}, {0}}, *columns = options->table ? NULL : own;
    char out[32], in[32];
    snprintf(out, sizeof out, "rows%d-%d", side->index, side->leader);
    snprintf(in, sizeof in, "rows%d-%d", side->index, !side->leader);
    struct handles *handles = eddy_alloc_lines(sizeof *handles);
    bool sends = side->leader || !side->one_way, receives = !side->leader || !side->one_way;
    eddy_pub_options sending = {.columns = columns,
                                .create = !options->table,
                                .capacity = capacity_for(side),
                                .exclusive = options->exclusive,
                                .directory = side->directory};
    eddy_sub_options receiving = {.columns = columns,
                                  .wait = options->wait,
                                  .lossy = options->lossy,
                                  .create = !options->table,
                                  .capacity = sending.capacity,
                                  .directory = side->directory};
    if ((!sends || (handles->pub = eddy_pub_open(options->table ? options->table : out, &sending))) &&
        (!receives || (handles->sub = eddy_sub_open(options->table ? options->table : in, &receiving))))
        return handles;
    eddy_fail(err, errno, "%s", eddy_error());
    close_handles(handles);
    return NULL;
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

EDDY_INLINE void put_blob(void *link, size_t bytes, uint64_t value)
{
    eddy_pub *pub = ((struct handles *)link)->pub;
    uint64_t words[EDDY_BENCH_MOST_WORDS];
    eddy_bench_fill(words, bytes, value);
    *(eddy_span *)eddy_claim(pub, EDDY_FOREVER) = (eddy_span){words, bytes};
    eddy_commit(pub);
}

EDDY_INLINE uint64_t get_blob(void *link, size_t bytes)
{
    const eddy_span *blob = eddy_next(((struct handles *)link)->sub, EDDY_FOREVER);
    return blob->length == bytes ? eddy_bench_value(blob->data, bytes) : UINT64_MAX;
}

EDDY_INLINE void give(void *link, const void *rows, size_t count)
{
    eddy_publish(((struct handles *)link)->pub, rows, count, EDDY_FOREVER);
}

EDDY_INLINE size_t take(void *link, size_t most, const char **rows, size_t *stride)
{
    eddy_batch batch;
    eddy_next_batch(((struct handles *)link)->sub, &batch, most, EDDY_FOREVER);
    *rows = batch.rows;
    *stride = batch.stride;
    return batch.count;
}

static bool play(void *link, const struct eddy_bench_task *task)
{
    struct handles in_registers = *(struct handles *)link;
    if (task->race->varies)
        return eddy_bench_play_varying(&in_registers, task, put_blob, get_blob);
    if (task->race->batch)
        return eddy_bench_play_batches(&in_registers, task, give, take);
    return eddy_bench_play(&in_registers, task, put, get);
}

const struct eddy_bench_transport eddy_bench_sdk = {"Eddy", NULL, open_handles, play, close_handles};
