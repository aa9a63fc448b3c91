/* ring.h: a stream table as one process has it mapped. Any thread may use a handle.
 * Rows go in through writer.h and come out through reader.h; layout.h says what lies in shared memory. */
#ifndef EDDY_RINGBUF_RING_H
#define EDDY_RINGBUF_RING_H

#include "base/schema.h"
#include "shm/namespace.h"
#include "shm/wait.h"

enum {
    EDDY_DEFAULT_CAPACITY = 1 << 16,
    EDDY_MAX_CAPACITY = 1 << 30,
    EDDY_MAX_TABLE_NAME = 200,
    EDDY_MAX_CLIENT_NAME = 159,
    EDDY_MAX_PUBLISHERS = 256,
    EDDY_MAX_SUBSCRIBERS = 256,
    EDDY_MAX_PRODUCERS = 1024,
    EDDY_MAX_KEYS = 16,
    EDDY_MAX_PRODUCER = INT32_MAX,
};

/* A table's kind only rises. */
enum eddy_ring_kind { EDDY_RING_ONLY, EDDY_RING_SHARED, EDDY_RING_PERSISTENT };

/* Only a mirror writes to a replica. Any other writer goes to its outbox, a table whose keeper sends the rows to the
 * other hosts in place of a log. */
enum eddy_replication { EDDY_UNREPLICATED, EDDY_REPLICA, EDDY_OUTBOX };

/* Zeroed, a ring-only table with no keys. Columns are numbered from 1, and 0 is none.
 * A persistent log stores these bytes as its definition, so fields are only ever added, at the end. */
struct eddy_ring_settings {
    uint32_t kind;                /* enum eddy_ring_kind */
    uint32_t keys[EDDY_MAX_KEYS]; /* a row whose key is already there is discarded, unless it is later: */
    uint32_t latest[2];           /* the time column of a latest-keyed table, or its date and its time of day */
    uint32_t filter_column;
    uint32_t purge_column;
    bool stamped;                            /* each append sets the last column to the wall clock */
    bool synchronous;                        /* an append returns once it is written, */
    bool flush_batches;                      /* and with this once it is durable */
    bool uncompressed;                       /* of the log */
    int64_t purge_interval, purge_retention; /* in the units of the purge column */
    uint64_t cache_rows;                     /* at least these stay in the ring; 0 makes a logged table keep all keys */
    uint64_t pre_cache;                      /* rows loaded from the log after a reboot; 0 fills the ring */
    int64_t retention_minutes;               /* 0 is for ever */
    uint64_t replication; /* enum eddy_replication; it can be set while the table is empty, but not changed */
};

struct eddy_ring_definition {
    const struct eddy_schema *schema;
    struct eddy_ring_settings settings;
    uint64_t capacity; /* rows, rounded up to a power of two; 0 is EDDY_DEFAULT_CAPACITY, or less for very wide rows */
    uint64_t heap_bytes; /* for variable-length cells; 0 sizes it by the capacity */
};

enum eddy_access { EDDY_READ, EDDY_WRITE };

struct eddy_ring;

/* Attaches for writing, first making the table if it is missing: from its persistent log, if there is one, so that
 * offsets carry on. A table that exists must have these columns; it keeps its size, and its settings until
 * eddy_ring_configure. Unless NULL, `made` tells whether this call made it. */
struct eddy_ring *eddy_ring_create(struct eddy_namespace *space, const char *name,
                                   const struct eddy_ring_definition *definition, bool *made, struct eddy_error *err);
/* The same with the definition in the table's persistent log. NULL with ENOENT if there is neither table nor log. */
struct eddy_ring *eddy_ring_restore(struct eddy_namespace *space, const char *name, struct eddy_error *err);
/* Waits up to `timeout` ns for the table to exist. NULL with ENOENT, and a near name, if it does not. */
struct eddy_ring *eddy_ring_attach(struct eddy_namespace *space, const char *name, enum eddy_access access,
                                   int64_t timeout, struct eddy_error *err);
/* As eddy_ring_attach, for a client that may come before the agent: a missing table is first restored, if it has a
 * persistent log. */
struct eddy_ring *eddy_ring_await(struct eddy_namespace *space, const char *name, enum eddy_access access,
                                  int64_t timeout, struct eddy_error *err);
/* A reference to the table that writers to `ring` write to: a replica's outbox, made if need be, or else itself. */
struct eddy_ring *eddy_ring_inlet(struct eddy_ring *ring, struct eddy_error *err);
/* Another reference, which needs its own close. Readers and writers take their own. */
struct eddy_ring *eddy_ring_retain(struct eddy_ring *ring);
/* Accepts NULL. The table lives on. */
void eddy_ring_close(struct eddy_ring *ring);
/* The names of the tables, sorted. */
int eddy_ring_list(const struct eddy_namespace *space, struct eddy_names *names, struct eddy_error *err);

enum {
    EDDY_DROP_UNSUBSCRIBED = 1, /* fail with EBUSY, naming it, if there is a subscriber */
    EDDY_DROP_KEEP_LOG = 2,     /* leave a persistent log; flush it first with eddy_ring_sync */
    EDDY_DROP_UNLOADED = 4,     /* if there is only a log, remove that */
};
/* Removes the table and its log. Its publishers get EPIPE, and so do its subscribers once they have read the ring. */
int eddy_ring_drop(struct eddy_namespace *space, const char *name, unsigned flags, struct eddy_error *err);

const char *eddy_ring_name(const struct eddy_ring *ring);
const struct eddy_schema *eddy_ring_schema(const struct eddy_ring *ring);
struct eddy_namespace *eddy_ring_namespace(const struct eddy_ring *ring);
/* Random: it differs from that of any earlier table of this name. */
uint64_t eddy_ring_id(const struct eddy_ring *ring);
uint64_t eddy_ring_capacity(const struct eddy_ring *ring);
/* The log's folder, whether or not it has one yet: "tables/NAME" in the data folder of whoever gave it a log. */
const char *eddy_ring_log_path(const struct eddy_ring *ring);
bool eddy_ring_is_dropped(const struct eddy_ring *ring);

struct eddy_ring_settings eddy_ring_settings(const struct eddy_ring *ring);
/* Replaces the settings of a live table; publishers and subscribers follow. A lower kind leaves the kind and the log's
 * settings as they are. Keys and the timestamp can be set but not changed, and leaving them out leaves them. */
int eddy_ring_configure(struct eddy_ring *ring, const struct eddy_ring_settings *settings, struct eddy_error *err);

/* The offset of the next row, which is the number of rows ever appended. */
uint64_t eddy_ring_head(const struct eddy_ring *ring);
/* The oldest row in memory. */
uint64_t eddy_ring_horizon(const struct eddy_ring *ring);

/* These need a table that is attached for writing, as does eddy_ring_configure. */

/* Waits until the rows below `offset` are in the log, or with `durable` are synced. EINVAL if there is no such log;
 * EAGAIN, with the persister's trouble if any, after `timeout` ns. */
int eddy_ring_sync(struct eddy_ring *ring, uint64_t offset, bool durable, int64_t timeout, struct eddy_error *err);
/* How many rows writers with this producer have appended since the ring was made, those that a keyed table discarded
 * included. Exact whenever they were killed. Producer 0 is not counted. */
uint64_t eddy_ring_produced(const struct eddy_ring *ring, uint32_t producer);
/* Takes that count back to 0, which frees its place among the table's EDDY_MAX_PRODUCERS. */
void eddy_ring_forget_producer(struct eddy_ring *ring, uint32_t producer);
/* Ends the stream: readers that have read every row get ENODATA. Opening a writer takes the end back. */
void eddy_ring_end(struct eddy_ring *ring);

#endif
