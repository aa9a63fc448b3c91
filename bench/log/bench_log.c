/* Persistence and catch-up, against plain writes of the same rows to the same disk; and whether memory stays flat.
 * usage: bench_log FOLDER [MILLIONS] */
#include "agent/persister/persister.h"
#include "base/memory.h"
#include "bench/log/ticks.h"
#include "ringbuf/ring.h"

#include <eddy.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { POOL = 1 << 20, BATCH = 1024, ROUNDS = 3, RAW_ROWS = 32768 };

static const eddy_column columns[] = {EDDY_COLUMN(struct tick, time, EDDY_NANOTIMESTAMP),
                                      EDDY_COLUMN(struct tick, sym, EDDY_SYMBOL),
                                      EDDY_COLUMN(struct tick, price, EDDY_DOUBLE),
                                      EDDY_COLUMN(struct tick, qty, EDDY_LONG),
                                      {0}};

static struct tick *pool;

static double write_raw(size_t rows)
{
    char *path = eddy_format("%s/raw", eddy_namespace_data(space));
    int64_t start = eddy_monotonic_ns();
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    for (size_t done = 0; done < rows; done += RAW_ROWS)
        check(write(fd, pool + done % POOL, RAW_ROWS * sizeof *pool) == RAW_ROWS * sizeof *pool, "cannot write");
    check(fdatasync(fd) == 0, "cannot sync");
    double rate = rate_since(start, rows);
    close(fd);
    unlink(path);
    free(path);
    return rate;
}

static double persist(size_t rows, size_t batch)
{
    struct eddy_ring_definition definition = {.schema = &tick_schema, .settings.kind = EDDY_RING_PERSISTENT};
    struct eddy_ring *ring = eddy_ring_create(space, "ticks", &definition, NULL, &err);
    check(ring, err.message);
    eddy_ring_close(ring);
    eddy_pub *pub = eddy_pub_open(
        "ticks", &(eddy_pub_options){.columns = columns, .exclusive = true, .directory = eddy_namespace_path(space)});
    check(pub, NULL);
    int64_t start = eddy_monotonic_ns();
    for (size_t done = 0; done < rows; done += batch) {
        if (batch > 1) {
            check(eddy_publish(pub, pool + done % POOL, batch, EDDY_FOREVER) == (int64_t)batch, NULL);
        } else {
            *(struct tick *)eddy_claim(pub, EDDY_FOREVER) = pool[done % POOL];
            eddy_commit(pub);
        }
    }
    check(eddy_sync(pub, EDDY_FOREVER) == 0, NULL);
    double rate = rate_since(start, rows);
    eddy_pub_close(pub);
    return rate;
}

static double catch_up(size_t rows)
{
    int64_t start = eddy_monotonic_ns(), total = 0, expected = 0;
    eddy_sub *sub = eddy_sub_open(
        "ticks", &(eddy_sub_options){.columns = columns, .from = EDDY_OLDEST, .directory = eddy_namespace_path(space)});
    check(sub, NULL);
    for (size_t i = 0; i < rows; i++) {
        const struct tick *tick = eddy_next(sub, EDDY_FOREVER);
        check(tick, NULL);
        total += tick->qty;
    }
    double rate = rate_since(start, rows);
    eddy_sub_close(sub);
    for (size_t i = 0; i < POOL; i++)
        expected += pool[i].qty * (int64_t)(rows / POOL);
    check(total == expected, "the rows read are not those written");
    return rate;
}

static void drop(void)
{
    check(eddy_ring_drop(space, "ticks", 0, &err) == 0, err.message);
}

static double peak_after(size_t rows)
{
    persist(rows, BATCH);
    catch_up(rows);
    drop();
    return peak_megabytes();
}

int main(int argc, char **argv)
{
    check(argc > 1, "usage: bench_log FOLDER [MILLIONS]");
    size_t rows = (argc > 2 ? strtoul(argv[2], NULL, 10) : 30) * POOL;
    open_bench(argv[1]);
    struct eddy_persister *persister = eddy_persister_start(space, 0, &err);
    check(persister, err.message);
    pool = next_ticks(eddy_alloc(POOL, sizeof *pool), POOL, &(int64_t){OPENING});
    double small = peak_after(3 * POOL), large = peak_after(30 * POOL);
    printf("peak memory: %.1f MB after 3 M rows, %.1f MB after 30 M\n", small, large);
    printf("M rows/s of %zu bytes:\n%12s %22s %22s %22s\n", sizeof *pool, "raw + sync", "persist, 1024 a batch",
           "persist, 1 a batch", "catch up");
    for (int round = 0; round < ROUNDS; round++) {
        double raw = write_raw(rows), batched = persist(rows, BATCH);
        drop();
        double single = persist(rows, 1), reading = catch_up(rows);
        drop();
        printf("%12.1f %14.1f (%4.1fx) %14.1f (%4.1fx) %14.1f (%4.1fx)\n", raw, batched, batched / raw, single,
               single / raw, reading, reading / raw);
    }
    check(eddy_persister_stop(persister, &err) == 0, err.message);
    return 0;
}
