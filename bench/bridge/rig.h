/* What the bridges' benchmarks share: rows, a table on each side of a link, and a race in turns against a library. */
#ifndef EDDY_BENCH_BRIDGE_RIG_H
#define EDDY_BENCH_BRIDGE_RIG_H

#include "bench/figure.h"
#include "ringbuf/reader.h"
#include "ringbuf/writer.h"

enum { LARGEST_BATCH = 1024, LONGEST_NOTE = 200 };

/* A table without notes has the first 32 bytes. */
struct tick {
    int64_t number;
    double price;
    int64_t quantity;
    eddy_symbol symbol;
    int32_t venue;
    eddy_span note;
};

/* `rows` in all, numbered from 0, in batches of `batch`. */
struct load {
    int64_t rows;
    size_t batch, symbols;
    bool has_notes;
};

/* One way to send rows, Eddy's or a library's. A thread for each calls `put` and `get`. */
struct route {
    void (*put)(struct route *route, const struct load *load, struct tick *ticks);
    /* Waits for some rows, which must be numbered from `first`, and returns how many there were. */
    int64_t (*get)(struct route *route, const struct load *load, int64_t first);
    int64_t window;     /* the most rows to have on their way, or 0 if `put` holds its caller back */
    struct route *back; /* for a round trip */
    _Alignas(64) _Atomic int64_t received;
};

/* Rows are put into one table and taken from another. The caller bridges the two. */
struct tables {
    struct route route;
    struct eddy_ring *source, *copy;
    struct eddy_ring_writer *writer;
    struct eddy_ring_reader *reader;
};

extern _Thread_local struct eddy_error err;

/* Ends the program with `err` unless it holds. */
void require(bool holds);
/* Whether $WORKLOAD, if it is set, is part of this title. */
bool is_wanted(const char *workload);
/* From now on each of two hosts has half of the cores. */
void share_out_cores(void);
/* Moves this thread, and those that it starts, to the cores of host 0, which publishes, or 1. */
void enter_host(int host);
/* A namespace that is removed at exit. Symbols have the same ids in all. */
struct eddy_namespace *open_host(void);
void open_tables(struct tables *tables, struct eddy_namespace *from, struct eddy_namespace *to, bool has_notes);
/* Fills a batch, whose rows lie row_size_of apart. */
void make_ticks(const struct load *load, int64_t first, struct tick *ticks);

static inline size_t row_size_of(const struct load *load)
{
    return load->has_notes ? sizeof(struct tick) : offsetof(struct tick, note);
}

/* A batch as one would send it by hand: the rows as they lie, and then their notes. It lasts until the next call. */
eddy_span flatten(const struct load *load, const struct tick *ticks);
/* Checks such a message as `get` must, and counts its rows. */
int64_t check_flat(const struct load *load, eddy_span message, int64_t first);

typedef double measure(struct route *route, const struct load *load);
double million_rows_a_second(struct route *route, const struct load *load);
/* The two take turns, so that both meet the same noise. */
void race(struct figure figure, measure *how, const struct load *load, struct route *eddy, const char *peer_name,
          struct route *peer);

#endif
