/* eddy.h: publish to and subscribe to Eddy's stream tables. For C11 and C++; link with `pkg-config --libs eddy`.
 * One thread uses a handle at a time. A call that fails returns NULL or -1, sets errno, and eddy_error() says why.
 * The reference is docs/sdk.md. */
#ifndef EDDY_H
#define EDDY_H

#include <eddy/types.h>
#include <errno.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct eddy_pub eddy_pub;
typedef struct eddy_sub eddy_sub;

/* Timeouts are in nanoseconds, and 0 never waits. */
#define EDDY_FOREVER INT64_MAX

/* What went wrong in this thread's last failed call. */
const char *eddy_error(void);

/* One member of the caller's row struct. A list of them ends with {0}. With no struct, give only name and type. */
typedef struct eddy_column {
    const char *name;
#if defined(__cplusplus) && __cplusplus >= 201402L /* where {0} would draw a warning for each member after the first \
                                                    */
    eddy_type type = 0;
    uint32_t offset = 0, size = 0, row_size = 0;
#else
    eddy_type type;
    uint32_t offset, size, row_size;
#endif
} eddy_column;

// clang-format off
#define EDDY_COLUMN(row, member, type) \
    {#member, (eddy_type)(type), offsetof(row, member), sizeof(((row *)0)->member), sizeof(row)}
// clang-format on

/* Publishing. */

/* Zeroed options are the safe defaults. */
typedef struct {
    const eddy_column *columns; /* checked against the table; NULL takes the table's own */
    bool create;                /* make a ring-only table if there is none */
    uint64_t capacity;          /* of a new table, in rows: 65,536 by default */
    bool exclusive;             /* be the only publisher, and write straight into the ring */
    uint64_t heap_bytes;        /* of a new table, for its variable-length cells */
    int64_t timeout;            /* how long to wait for the table to exist */
    const char *name;           /* in status and errors; the program's name by default */
    const char *directory;      /* the namespace, in place of $EDDY_DIR */
    uint64_t reserved[8];       /* zero: later releases put their options here */
} eddy_pub_options;

/* `options` may be NULL. */
eddy_pub *eddy_pub_open(const char *table, const eddy_pub_options *options);
/* Accepts NULL. Drops a claim that was never committed. */
void eddy_pub_close(eddy_pub *pub);

/* A row to fill, whose bytes are undefined. NULL with EAGAIN if the ring stays full, or EPIPE if the table is gone. */
void *eddy_claim(eddy_pub *pub, int64_t timeout);
/* Publishes the claimed row as a batch of one, copying the bytes of its spans. EMSGSIZE if they exceed the heap.
 * EAGAIN if they, or other publishers, took the room and the claim's timeout ran out: the row is then kept, and goes
 * first at the next commit, claim, publish or close. */
int eddy_commit(eddy_pub *pub);
/* Gives up the claimed or kept row. */
void eddy_abort(eddy_pub *pub);
/* Publishes an array of rows as one batch, seen whole or not at all if it fits the ring. Returns how many it took;
 * if that is not `count`, errno says why. -1 with ETIMEDOUT if a synchronous table took all but has not written them.
 */
int64_t eddy_publish(eddy_pub *pub, const void *rows, size_t count, int64_t timeout);
/* Waits until every row that this handle has published is durable. EINVAL unless the table is persistent. */
int eddy_sync(eddy_pub *pub, int64_t timeout);
/* Ends the stream: subscribers that have read every row get ENODATA, until a publisher next opens the table. */
int eddy_end(eddy_pub *pub);

/* The id of `text`, which is added to the dictionary if it is new. 0 for empty text, and on failure. */
eddy_symbol eddy_intern(eddy_pub *pub, const char *text);
/* The table's columns, laid out as in a row. Valid until the handle is closed. */
const eddy_column *eddy_pub_columns(const eddy_pub *pub);

/* Subscribing. */

/* Values of `from`. */
#define EDDY_NEW INT64_C(0)
#define EDDY_OLDEST INT64_C(-1)
#define EDDY_LATEST_PER_KEY INT64_C(-2) /* each key's last row, then every later row */
#define EDDY_AT(offset) ((int64_t)(offset) + 1)

typedef enum { EDDY_SPIN_THEN_SLEEP, EDDY_SPIN, EDDY_SLEEP } eddy_wait_mode;

/* Zeroed options are the safe defaults. */
typedef struct {
    const eddy_column *columns; /* the table's columns or its first few; NULL takes the table's own */
    int64_t from;
    eddy_wait_mode wait;
    bool lossy;       /* never hold publishers back: skip rows instead, and be told by eddy_missed */
    const char *name; /* in status and errors; the program's name by default */
    bool durable;     /* save the position under `name`, and start from a saved one rather than at `from` */
    /* The column for `only` and EDDY_LATEST_PER_KEY. By default the table's keys, its filter column, or else its first
     * SYMBOL column. */
    const char *key;
    const char *const *only; /* deliver only the rows whose key is one of these symbols; ends with NULL */
    bool (*filter)(const void *row, void *context); /* deliver only the rows for which this is true */
    void *context;
    bool create;           /* make a ring-only table if there is none, */
    uint64_t capacity;     /* of this many rows, */
    uint64_t heap_bytes;   /* and this much heap */
    int64_t timeout;       /* how long to wait for the table to exist */
    const char *directory; /* the namespace, in place of $EDDY_DIR */
    uint64_t reserved[8];  /* zero: later releases put their options here */
} eddy_sub_options;

/* `options` may be NULL. */
eddy_sub *eddy_sub_open(const char *table, const eddy_sub_options *options);
/* Accepts NULL. The rows already returned count as handled. */
void eddy_sub_close(eddy_sub *sub);
/* The same, but those of the last read do not, so a durable subscriber gets them again. */
void eddy_sub_abandon(eddy_sub *sub);

/* The next row. It and its spans are valid until the next read, which also marks it as handled.
 * NULL with EAGAIN on timeout, ENODATA at the end of the stream, or EPIPE if the table is gone. */
const void *eddy_next(eddy_sub *sub, int64_t timeout);
/* The offset of the row just returned. */
uint64_t eddy_offset(const eddy_sub *sub);
/* Whether the row just returned was the last of its batch when it was published. */
bool eddy_ends_batch(const eddy_sub *sub);
/* How many rows a lossy subscriber lost just before the last read. Unless NULL, `first` gets the first one's offset. */
uint64_t eddy_missed(const eddy_sub *sub, uint64_t *first);

/* Rows of consecutive offsets, `stride` bytes apart. */
typedef struct {
    const void *rows;
    size_t count, stride;
    uint64_t offset; /* of the first */
} eddy_batch;

#define EDDY_ROW(batch, index) ((const void *)((const char *)(batch).rows + (index) * (batch).stride))

/* As eddy_next, for 1 to `most` rows that are ready. */
int eddy_next_batch(eddy_sub *sub, eddy_batch *batch, size_t most, int64_t timeout);
#define EDDY_MAX_WAIT 1024
/* Waits, as the first of `subs` would, until eddy_next on one of them would not, and returns its index. They take
 * turns. It counts as a read of each. */
int eddy_wait(eddy_sub *const *subs, size_t count, int64_t timeout);
/* A descriptor for poll or epoll. When it is readable, call eddy_next with no timeout until EAGAIN. The handle owns it,
 * and a thread that watches the table. */
int eddy_sub_fd(eddy_sub *sub);
/* How many publishers have the table open and are alive, as the kernel knows it. */
int eddy_publishers(eddy_sub *sub);

/* Terminated, and valid until the handle is closed. Empty for an id that the dictionary never gave. */
const char *eddy_symbol_text(const eddy_sub *sub, eddy_symbol symbol);
/* As eddy_intern. */
eddy_symbol eddy_symbol_id(eddy_sub *sub, const char *text);
const eddy_column *eddy_sub_columns(const eddy_sub *sub);

/* Replays: see docs/replay.md. */

/* The local wall clock in ns since 1970, as a script's now() has it. In a process that `eddy replay --lockstep` waits
 * for, it is the data's time from the first row on. */
int64_t eddy_now(void);

typedef struct eddy_decoder eddy_decoder;

/* Decodes the BLOBs of one source of a mixed replay that `sub` reads. `columns` are all of that source's. */
eddy_decoder *eddy_decoder_open(const eddy_sub *sub, const eddy_column *columns);
/* Accepts NULL. */
void eddy_decoder_close(eddy_decoder *decoder);
/* The row, valid until the next call and no longer than `blob`. NULL with EINVAL if it has other columns. */
const void *eddy_decode(eddy_decoder *decoder, eddy_span blob);

/* Tables of the namespace `directory`, or of $EDDY_DIR if that is NULL. */

/* Removes the table and its log. */
int eddy_drop(const char *table, const char *directory);
/* Removes a durable subscriber's saved position. */
int eddy_forget(const char *table, const char *name, const char *directory);

#include <eddy/inline.h>

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
