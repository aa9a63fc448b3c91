/* layout.h: a stream table in shared memory. NAME.rows has a header, the columns, the slots, the heap and then the
 * index of keys; only publishers and the persister write it. NAME.cursors is all that a subscriber writes, and nothing
 * in it is trusted for more than how long to wait.
 *
 * Row n lies in slot n % capacity, after a stamp: the low half of n, below its mark. A span in a slot has a position in
 * the heap in place of its pointer. The .pml files of tests/transport model the protocol.
 *
 * Appending. Only the holder of the turn writes slots, heap and tail. It stamps a batch's first row last, with release,
 *     and that publishes the batch. Readers poll the stamp. `head` follows at once, except that the single rows of
 *     an SDK lane may run ahead of it as far as `limit`.
 * Favour. A sole publisher makes itself the favourite, and then has the turn whenever it says that it is appending and
 *     finds itself still the favourite: no locked instruction. Whoever takes the turn itself first ends the favour: it
 *     marks the word, imposes a fence on the favourite, sees that it is not appending, and repairs as after a crash.
 * Reusing. The holder raises `horizon`, fences, scans the holds, and overwrites only below both. A reader that holds
 *     stores its cursor, fences, and starts no lower than `horizon`. Any other copies rows, then checks `horizon`.
 * Crash. A publisher that dies with the turn leaves `head` behind, or stamps after a first row that has none. Whoever
 *     gets the dead one's lock byte marks the turn orphaned and it as not appending, and its next holder repairs. */
#ifndef EDDY_RINGBUF_LAYOUT_H
#define EDDY_RINGBUF_LAYOUT_H

#include "ringbuf/ring.h"
#include "shm/file.h"
#include "shm/guard.h"

#include <limits.h>
#include <stdalign.h>
#include <sys/param.h>

/* Fields with different writers lie two cache lines apart, since processors fetch lines in pairs. */
#define EDDY_APART alignas(128)
#define EDDY_NO_HOLD UINT64_MAX
/* How long to wait for a lock whose holder may just have been killed. */
#define EDDY_DYING_NS (50 * EDDY_NS_PER_MS)

/* For people to read. */
struct eddy_identity {
    uint64_t pid_namespace;
    int32_t pid;
    char name[EDDY_MAX_CLIENT_NAME + 1];
};

/* Publisher i has lock byte i of the rows file, and writes this before it stores `open`. */
struct eddy_publisher {
    _Atomic uint32_t open;
    uint32_t exclusive, producer;
    struct eddy_identity identity;
    /* The favourite is appending while this is past the last published row. A single row's stamp so ends its append. */
    EDDY_APART _Atomic uint64_t appending;
};

enum {
    EDDY_PUBLISHING_BYTE = EDDY_MAX_PUBLISHERS, /* shared by publishers, or taken by an exclusive one */
    EDDY_KEEPER_BYTE,
};

/* A producer has appended `after` rows if the head has reached `end`, else `before`. The turn's holder writes it. */
struct eddy_tally {
    _Atomic uint64_t producer, before, end, after;
};

/* Otherwise the turn is its holder's index + 1. */
enum { EDDY_TURN_FREE = 0, EDDY_TURN_ORPHANED = EDDY_MAX_PUBLISHERS + 1 };

/* The favourite is 0, or a publisher's index + 1 to which these are added in turn. */
enum { EDDY_FAVOUR_ENDING = 1 << 16, EDDY_FAVOUR_FENCED = 1 << 17 };

/* The limit is at most this far past the rows that room was made for. */
enum { EDDY_MOST_STEP = 1024 };

struct eddy_tail {
    _Atomic uint64_t head;
    _Atomic uint64_t limit;     /* rows below it need no look at the holds; anyone may zero it to get attention */
    _Atomic uint64_t favourite; /* written only by one that has taken `turn` */
    _Atomic uint32_t turn;
    uint64_t heap_head, heap_limit;
    _Atomic uint64_t reusable; /* rows below it may be overwritten; never above the horizon */
    _Atomic uint64_t discarded;
    _Atomic uint64_t favour_from; /* no favour is sought until the head is here, since ending one stalls everybody */
};

/* The index of a keyed table (keys.h), under the turn. */
struct eddy_key_state {
    _Atomic uint64_t region;  /* 0, or where its entries lie in the file plus the logarithm of their number */
    _Atomic uint64_t indexed; /* it has the keys of the rows below this */
    uint64_t count;
};

/* The purge by time, under the turn. `timed_column` is cleared first and set last, so a crash leaves no wrong time. */
struct eddy_purge_state {
    _Atomic uint64_t first;        /* the first row that it keeps, in the ring or in the log */
    _Atomic uint64_t gone;         /* no new reader gets the rows below this; never raised for a persistent table */
    _Atomic int64_t first_time;    /* that of row `first` */
    _Atomic uint64_t timed_column; /* the number of the column that `first_time` is from, or 0 */
    uint64_t retry_at;             /* no purge is tried until the head is here */
};

/* The persister writes this, but for `requests` and what is wanted. `first` is set once, with the first hold. */
struct eddy_persisted {
    _Atomic uint64_t written; /* the log's hold on the ring, or EDDY_NO_HOLD */
    _Atomic uint64_t durable, oldest, first;
    _Atomic uint64_t wanted_written, wanted_durable;
    _Atomic uint32_t requests;
    eddy_bell request_bell, progress_bell;
    _Atomic uint32_t plain_writes;
    _Atomic uint64_t mirrored; /* of a replica: how many messages of its stream it has */
    char error[256];
};

struct eddy_ring_header {
    struct eddy_label label;
    uint64_t id, dictionary_id;
    uint64_t capacity, heap_bytes, column_count;
    uint64_t origin; /* the head when it was made: 0, or the end of its log */

    /* `changes` counts changes to the fields below it, after each. Settings and path change under the namespace's lock
     * on the name, and `generation` then picks the copy that was written, so a crash leaves the old one whole. */
    EDDY_APART _Atomic uint32_t changes;
    _Atomic uint32_t dropped, ended, generation;
    _Atomic uint32_t publisher_count;
    struct eddy_ring_settings settings[2];
    char log_path[PATH_MAX];

    EDDY_APART _Atomic uint64_t horizon; /* rows below it may be gone; it never falls */
    EDDY_APART struct eddy_tail tail;
    struct eddy_key_state keys;
    EDDY_APART struct eddy_purge_state purge;
    EDDY_APART struct eddy_persisted log;
    EDDY_APART struct eddy_tally tallies[EDDY_MAX_PRODUCERS];
    struct eddy_publisher publishers[EDDY_MAX_PUBLISHERS];
    struct eddy_stored_column {
        eddy_type type;
        char name[EDDY_MAX_NAME + 1];
    } columns[];
};

enum {
    EDDY_CURSOR_OPEN = 1,
    EDDY_CURSOR_HOLDS = 2,
    EDDY_CURSOR_LOSSY = 4,
    EDDY_CURSOR_DURABLE = 8, /* stays when it is closed */
    EDDY_CURSOR_UNLISTED = 16,
    EDDY_CURSOR_FLAGS = 31, /* with any other, a cursor is garbage */
};

/* Cursor i and its flags belong to whoever has lock byte i of the cursors file. A dead reader's stay until reaped. */
struct eddy_cursor {
    EDDY_APART _Atomic uint64_t position; /* it has handled the rows below this; stored with release */
    _Atomic uint64_t lost;
    _Atomic uint64_t seen_position, seen_at; /* anyone's note of when it was first found behind at that position */
    _Atomic uint64_t gate;                   /* 0, or 1 more than the offset before which it must stop (gate.h) */
    _Atomic int64_t time;                    /* of the rows before the gate */
    _Atomic uint64_t has_asked;
    struct eddy_identity identity;
    char error[152];
};

struct eddy_cursors {
    struct eddy_label label;
    uint64_t id;
    EDDY_APART eddy_bell bell;
    EDDY_APART _Atomic uint32_t used; /* no cursor past these was ever taken */
    _Atomic uint32_t flags[EDDY_MAX_SUBSCRIBERS];
    struct eddy_cursor cursors[EDDY_MAX_SUBSCRIBERS];
};

/* How far ahead of its stores a publisher fetches slots and heap. Slots of several lines go by faster and outgrow the
 * caches, so they are fetched twice as far ahead. */
enum { EDDY_PREFETCH_BYTES = 2048 };

/* What a process has worked out and checked for itself; it never reads sizes from the header again. */
struct eddy_ring {
    struct eddy_ring_header *header;
    struct eddy_cursors *cursors;
    char *rows; /* that of slot 0 */
    char *heap; /* mapped twice in a row, so that no cell wraps */
    uint64_t capacity, stride;
    uint64_t row_start; /* in a slot */
    uint64_t prefetch_rows;
    uint64_t heap_bytes, heap_align;
    uint64_t slots_at, file_bytes;
    struct eddy_schema schema;
    struct eddy_field *spans; /* the columns that lie in the heap */
    struct eddy_namespace *space;
    int rows_fd, cursors_fd;
    struct eddy_guard *guard; /* of the cursors */
    bool writable;
    atomic_bool prepared;
    struct eddy_presence in_use;
    atomic_size_t references;
    char name[EDDY_MAX_TABLE_NAME + 1];
};

EDDY_INLINE char *eddy_ring_row(const struct eddy_ring *ring, uint64_t offset)
{
    return ring->rows + (offset & (ring->capacity - 1)) * ring->stride;
}

/* As many of `count` rows from `offset` as lie one after another. */
EDDY_INLINE size_t eddy_before_wrap(const struct eddy_ring *ring, uint64_t offset, size_t count)
{
    return MIN(count, ring->capacity - (offset & (ring->capacity - 1)));
}

EDDY_INLINE _Atomic uint64_t *eddy_stamp_of(const char *row)
{
    return (_Atomic uint64_t *)row - 1;
}

#define EDDY_STAMP_ENDS_BATCH (UINT64_C(1) << 32)

EDDY_INLINE uint64_t eddy_stamp(uint64_t offset, uint32_t mark)
{
    return (uint64_t)mark << 32 | (uint32_t)offset;
}

/* Whoever sees the stamp must see the whole batch: pairs with the store in eddy_publish_batch. */
EDDY_INLINE bool eddy_is_stamped(const char *row, uint64_t offset)
{
    return (uint32_t)atomic_load_explicit(eddy_stamp_of(row), memory_order_acquire) == (uint32_t)offset;
}

/* Gives a slot a stamp that none of its rows can have. */
EDDY_INLINE void eddy_unstamp(const struct eddy_ring *ring, uint64_t offset)
{
    atomic_store_explicit(eddy_stamp_of(eddy_ring_row(ring, offset)), eddy_stamp(offset + 1, 0), memory_order_release);
}

EDDY_INLINE eddy_span *eddy_span_in(const struct eddy_field *field, const char *row)
{
    return (eddy_span *)(row + field->offset);
}

EDDY_INLINE char *eddy_heap_at(const struct eddy_ring *ring, uint64_t position)
{
    return ring->heap + (position & (ring->heap_bytes - 1));
}

/* The heap that a cell takes, which is more than there is if its length is absurd. */
EDDY_INLINE uint64_t eddy_heap_size(const struct eddy_ring *ring, eddy_type type, eddy_span span)
{
    span.length = MIN(span.length, ring->heap_bytes + 1);
    return (eddy_span_bytes(type, span) + ring->heap_align - 1) & -ring->heap_align;
}

EDDY_INLINE uint64_t eddy_row_heap_size(const struct eddy_ring *ring, const char *row)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < ring->schema.span_count; i++)
        bytes += eddy_heap_size(ring, ring->spans[i].type, *eddy_span_in(&ring->spans[i], row));
    return bytes;
}

EDDY_INLINE bool eddy_ring_is_logged(const struct eddy_ring *ring)
{
    return atomic_load_explicit(&ring->header->log.written, memory_order_acquire) != EDDY_NO_HOLD;
}

/* Raises `word` to `value`. False if it was there already. */
bool eddy_raise(_Atomic uint64_t *word, uint64_t value);
/* Copies text that another process may be writing, and terminates it. */
void eddy_copy_shared_text(char *to, const char *from, size_t size);
/* Describes this process, under `name` or else that of its program. */
void eddy_identify(struct eddy_identity *identity, const char *name);

/* Readies the mapping for a reader or a writer: no page of it will fault. */
void eddy_ring_prepare(struct eddy_ring *ring);
/* Tells publishers, subscribers and the persister to look at the header again. */
void eddy_ring_announce(struct eddy_ring *ring);
/* The oldest row that ring or log still has, even if it is purged. */
uint64_t eddy_ring_oldest_stored(const struct eddy_ring *ring);
/* The oldest row kept, on disk too. */
uint64_t eddy_ring_oldest(const struct eddy_ring *ring);
/* Fails with EINVAL, naming the setting, if `settings` do not suit the schema. */
int eddy_settings_check(const struct eddy_ring_settings *settings, const struct eddy_schema *schema, const char *table,
                        struct eddy_error *err);

int eddy_ring_fail_dropped(const struct eddy_ring *ring, struct eddy_error *err);
int eddy_ring_fail_inherited(const struct eddy_ring *ring, struct eddy_error *err);
int eddy_ring_fail_memory(const char *table, struct eddy_error *err);
int eddy_ring_require_writable(const struct eddy_ring *ring, struct eddy_error *err);

#endif
