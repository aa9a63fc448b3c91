/* keys.h: de-duplication for keyed and latest-keyed tables.
 * A key is known by a 128-bit hash seeded with the table's id, so an entry has one size whatever the columns.
 * Owner:     the index lies at the end of the rows file, and belongs to the holder of the turn.
 * Invariant: it has only keys of published rows, and all of those below `indexed`.
 *            An entry whose row is no longer checked is forgotten: another key may take it, or a sweep free it.
 * Crash:     indexing a row twice changes nothing, so the next holder goes on from `indexed`. A larger index is built
 *            beside the old one and takes its place with one store. */
#ifndef EDDY_RINGBUF_KEYS_H
#define EDDY_RINGBUF_KEYS_H

#include "ringbuf/layout.h"

struct eddy_key_hash {
    uint64_t low, high; /* `low` is odd */
};

/* Of the cells in these columns, numbered from 1 and ending at a 0 or after EDDY_MAX_KEYS. */
struct eddy_key_hash eddy_key_hash(const struct eddy_ring *ring, const uint32_t *columns, const char *row);

struct eddy_key_entry {
    struct eddy_key_hash hash; /* zero while the entry is free */
    uint64_t offset;           /* of the key's last row */
    int64_t time;
};

/* Open addressing, at most half full. */
struct eddy_key_table {
    struct eddy_key_entry *entries;
    uint64_t size;
};

/* The key's entry, or the free one where it belongs. */
struct eddy_key_entry *eddy_key_find(const struct eddy_key_table *table, struct eddy_key_hash hash);

/* One writer's view. Set `ring` and `settings`, and zero the rest. */
struct eddy_keys {
    struct eddy_ring *ring;
    const struct eddy_ring_settings *settings;
    struct eddy_key_table index;
    uint64_t region;              /* that `index` maps */
    struct eddy_key_entry *batch; /* one for each row of the batch; zero for a row that another of it beats */
    struct eddy_key_table rivals;
    size_t batch_room;
    struct eddy_rows kept;
    size_t *kept_from; /* for each kept row, its place in the batch */
    size_t kept_room;
};

void eddy_keys_free(struct eddy_keys *keys);
/* Settles the rivalries within a batch. Needs no turn. */
int eddy_keys_begin_batch(struct eddy_keys *keys, const struct eddy_rows *batch, struct eddy_error *err);
/* Copies to `kept` the rows of `piece`, which starts at row `start` of the batch, that the table takes. */
int eddy_keys_select(struct eddy_keys *keys, const struct eddy_rows *piece, size_t start, struct eddy_error *err);
/* Indexes the kept rows, which have been published from `offset`. */
void eddy_keys_record(struct eddy_keys *keys, uint64_t offset);

#endif
