/* Rows with keys that never repeat, into a ring-only keyed table that has no subscriber. */
#include "base/folder.h"
#include "bench/figure.h"
#include "bench/percentile.h"
#include "ringbuf/ring.h"

#include <eddy.h>
#include <string.h>

enum { ROWS = 1000000, ROUNDS = 5, MOST_BATCH = 10000, WINDOW = EDDY_DEFAULT_CAPACITY, BUCKETS = 4 * WINDOW };

struct row {
    int64_t id, time, price, qty;
};

static const eddy_column columns[] = {EDDY_COLUMN(struct row, id, EDDY_LONG),
                                      EDDY_COLUMN(struct row, time, EDDY_LONG),
                                      EDDY_COLUMN(struct row, price, EDDY_LONG),
                                      EDDY_COLUMN(struct row, qty, EDDY_LONG),
                                      {0}};

static struct row next_row(void)
{
    static uint64_t id;
    id = id * 6364136223846793005u + 1442695040888963407u;
    return (struct row){(int64_t)id, 1, 2, 3};
}

/* The reference chains the rows of a private ring by the hash of their key. A link to a row that has left ends a chain.
 */
struct {
    struct row rows[WINDOW];
    uint64_t earlier[WINDOW], latest[BUCKETS], head;
} by_hand = {.head = WINDOW + 1};

static void append_by_hand(struct row row)
{
    uint64_t *latest = &by_hand.latest[((uint64_t)row.id * UINT64_C(0x9e3779b97f4a7c15) >> 32) % BUCKETS];
    for (uint64_t at = *latest; at + WINDOW > by_hand.head; at = by_hand.earlier[at % WINDOW])
        if (by_hand.rows[at % WINDOW].id == row.id)
            return;
    by_hand.rows[by_hand.head % WINDOW] = row;
    by_hand.earlier[by_hand.head % WINDOW] = *latest;
    *latest = by_hand.head++;
}

static bool compare(eddy_pub *pub, const char *title, size_t batch)
{
    static struct row rows[MOST_BATCH];
    const char *only = getenv("WORKLOAD");
    if (only && !strstr(title, only))
        return true;
    double own[ROUNDS], reference[ROUNDS], ratios[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        int64_t start = eddy_monotonic_ns();
        for (size_t sent = 0; sent < ROWS; sent += batch) {
            for (size_t i = 0; i < batch; i++)
                rows[i] = next_row();
            if (eddy_publish(pub, rows, batch, 0) != (int64_t)batch)
                return false;
        }
        int64_t middle = eddy_monotonic_ns();
        for (size_t sent = 0; sent < ROWS; sent++)
            append_by_hand(next_row());
        own[round] = (double)(middle - start) / ROWS;
        reference[round] = (double)(eddy_monotonic_ns() - middle) / ROWS;
        ratios[round] = own[round] / reference[round];
    }
    struct figure figure = {title, "SDK", "ns/row"};
    figure_print(figure, "Eddy", median_of(own, ROUNDS), 0);
    figure_print(figure, "C loop", median_of(reference, ROUNDS), median_of(ratios, ROUNDS));
    return true;
}

static int give_key(const char *directory, struct eddy_error *err)
{
    struct eddy_namespace *space = eddy_namespace_open(directory, NULL, err);
    struct eddy_ring *ring = space ? eddy_ring_attach(space, "orders", EDDY_WRITE, 0, err) : NULL;
    int status = ring ? eddy_ring_configure(ring, &(struct eddy_ring_settings){.keys = {1}}, err) : -err->code;
    eddy_ring_close(ring);
    eddy_namespace_close(space);
    return status;
}

int main(void)
{
    char directory[] = "/dev/shm/eddy-bench-XXXXXX";
    if (!mkdtemp(directory)) {
        perror(directory);
        return 1;
    }
    struct eddy_error err = {0};
    eddy_pub *pub = eddy_pub_open("orders", &(eddy_pub_options){columns, .create = true, .directory = directory});
    bool done = pub && give_key(directory, &err) == 0 && compare(pub, "new keys of a keyed table, one at a time", 1) &&
                compare(pub, "new keys of a keyed table, in batches of 10,000", MOST_BATCH);
    if (!done)
        fprintf(stderr, "error: %s\n", err.code ? err.message : eddy_error());
    eddy_pub_close(pub);
    eddy_folder_remove(directory);
    return !done;
}
