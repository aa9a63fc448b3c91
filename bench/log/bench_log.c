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

/* In M rows/s. */
struct raw_rates {
    double writing, reading;
};

static double read_raw(int fd, size_t rows)
{
    static struct tick ticks[RAW_ROWS / 8];
    int64_t start = eddy_monotonic_ns(), total = 0;
    for (size_t done = 0; done < rows; done += EDDY_COUNT(ticks)) {
        check(pread(fd, ticks, sizeof ticks, (off_t)(done * sizeof *ticks)) == sizeof ticks, "cannot read");
        for (size_t i = 0; i < EDDY_COUNT(ticks); i++)
            total += ticks[i].qty;
    }
    check(total > 0, "the rows read are not those written");
    return rate_since(start, rows);
}

static struct raw_rates move_raw(size_t rows)
{
    char *path = eddy_format("%s/raw", eddy_namespace_data(space));
    int64_t start = eddy_monotonic_ns();
    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    for (size_t done = 0; done < rows; done += RAW_ROWS)
        check(write(fd, pool + done % POOL, RAW_ROWS * sizeof *pool) == RAW_ROWS * sizeof *pool, "cannot write");
    check(fdatasync(fd) == 0, "cannot sync");
    struct raw_rates rates = {.writing = rate_since(start, rows)};
    rates.reading = read_raw(fd, rows);
    close(fd);
    unlink(path);
    free(path);
    return rates;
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
    size_t rows = (argc > 2 ? strtoul(argv[2], NULL, 10) : 16) * POOL;
    open_bench(argv[1]);
    struct eddy_persister *persister = eddy_persister_start(space, 0, &err);
    check(persister, err.message);
    pool = next_ticks(eddy_alloc(POOL, sizeof *pool), POOL, &(int64_t){OPENING});
    double small = peak_after(3 * POOL), large = peak_after(30 * POOL);
    print_peaks("Peak memory: persisting and catching up, after 30 M rows", "SDK", small, large);
    struct figure writing = {"Persisting ticks of 32 bytes", "SDK", "M rows/s"};
    struct figure reading = {"Catching up from a log in the page cache", "SDK", "M rows/s"};
    for (int round = 0; round < ROUNDS; round++) {
        struct raw_rates raw = move_raw(rows);
        figure_print(writing, "Eddy, 1,024 rows a batch", persist(rows, BATCH), 0);
        drop();
        figure_print(writing, "Eddy, one row a batch", persist(rows, 1), 0);
        figure_print(writing, "write and fdatasync of raw rows", raw.writing, 0);
        figure_print(reading, "Eddy", catch_up(rows), 0);
        figure_print(reading, "read of raw rows", raw.reading, 0);
        drop();
    }
    check(eddy_persister_stop(persister, &err) == 0, err.message);
    return 0;
}
