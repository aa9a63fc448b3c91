/* log.h: a table's rows on disk, as a folder that can be copied to another host and read alone (docs/formats.md).
 * Owner:     one writer at a time, under a lock that dies with it; any number of readers, which take no lock.
 * Invariant: offsets are dense. Readers see the rows below `end`, and whatever they are given has passed its checksum.
 * Crash:     a writer that dies leaves at most a torn tail past `end`, which the next writer cuts.
 * Nothing here aborts, and only the writer needs liburing. One thread uses a handle at a time. */
#ifndef EDDY_RINGBUF_LOG_LOG_H
#define EDDY_RINGBUF_LOG_LOG_H

#include "base/schema.h"
#include "base/symbols.h"

/* Each row has a mark: its producer, in 31 bits, and whether it ends its batch. */
#define EDDY_LOG_MARK(producer, ends_batch) ((uint32_t)(producer) << 1 | !!(ends_batch))
#define EDDY_LOG_ENDS_BATCH(mark) ((mark)&1)

/* A log as a whole. */

struct eddy_log_info {
    struct eddy_schema schema;
    uint64_t oldest, end; /* it holds the offsets [oldest, end) */
    uint64_t durable;     /* those below this have been synced */
    uint64_t epoch;       /* how often it has been cut or restored */
    uint64_t bytes;       /* on disk */
    bool scratch, atomic; /* as its last writer had them */
    eddy_span definition; /* as its last writer gave it */
};

/* -ENOENT if there is no log at `path`. */
int eddy_log_describe(const char *path, struct eddy_log_info *info, struct eddy_error *err);
void eddy_log_info_free(struct eddy_log_info *info);
/* For a log whose ring is gone, and rows with it, before anything is read: cuts a torn tail and a half-written batch,
 * keeps all that was synced, and begins a new epoch. -EBUSY if a writer keeps it for seconds. */
int eddy_log_recover(const char *path, struct eddy_error *err);
/* Removes the log with its cursors, in one step as others see it. -ENOENT if there is none. */
int eddy_log_remove(const char *path, struct eddy_error *err);

/* Reading. */

struct eddy_log_reader;

/* Rows in the table's layout, densely packed. They, and their spans, last until the reader's next call. */
struct eddy_log_block {
    uint64_t offset; /* of the first */
    struct eddy_rows rows;
    const uint32_t *marks;
};

/* Starts at the oldest row. SYMBOL cells come as ids of `symbols`, into which their text is interned.
 * NULL with ENOENT if there is no log. */
struct eddy_log_reader *eddy_log_reader_open(const char *path, struct eddy_symbols *symbols, struct eddy_error *err);
/* Accepts NULL. */
void eddy_log_reader_close(struct eddy_log_reader *reader);
const struct eddy_schema *eddy_log_schema(const struct eddy_log_reader *reader);
/* The offsets [oldest, end) that the log holds now. */
int eddy_log_extent(struct eddy_log_reader *reader, uint64_t *oldest, uint64_t *end, struct eddy_error *err);
/* The next read starts at `offset`, which need not be written yet. */
void eddy_log_seek(struct eddy_log_reader *reader, uint64_t offset);
/* Lets reads skip blocks in which no row has low <= column <= high; other rows still come. Bounds on several columns
 * all apply, and a new one replaces its column's last. False if the column has no index: the first four temporal
 * columns have. NULL is EDDY_NULL_INT. */
bool eddy_log_bound(struct eddy_log_reader *reader, size_t column, int64_t low, int64_t high);
/* Returns 1 with the next rows, or 0 at the end, from where a later call may go on. Fails with ERANGE, naming the
 * oldest row left, if retention took the next one; with EBADMSG, naming file and offset, at damage; with ESTALE if the
 * log was cut below the reader; and with ENOENT if it was removed. */
int eddy_log_read(struct eddy_log_reader *reader, struct eddy_log_block *block, struct eddy_error *err);
/* Interns the symbols of all rows below `end`, without loading the rows. Files that are damaged or gone are passed
 * over. Seek before the next read. */
int eddy_log_intern_symbols(struct eddy_log_reader *reader, uint64_t end, struct eddy_error *err);

enum { EDDY_LOG_RANGES = 4 };

struct eddy_log_range {
    int64_t low, high;
};

/* What the index knows of a block. */
struct eddy_log_summary {
    uint64_t offset, count;
    struct eddy_log_range ranges[EDDY_LOG_RANGES];
};

/* Which of the ranges is this column's, or -1. */
int eddy_log_range_of(const struct eddy_log_reader *reader, size_t column);
/* As eddy_log_read, but passes over the next block without loading it. */
int eddy_log_summarize(struct eddy_log_reader *reader, struct eddy_log_summary *summary, struct eddy_error *err);

/* Named cursors. Each is the offset of the next row that its owner wants, and retention spares that row and those after
 * it. A cursor outlives its process; after a power loss it may be some seconds old. Keeping two owners from one name
 * is the caller's task. The log need not exist yet. */

struct eddy_log_cursor;

/* Opens the cursor and gives its offset, making it at `*offset` if it is new. NULL with ESTALE if it lies past a cut.
 */
struct eddy_log_cursor *eddy_log_cursor_open(const char *path, const char *name, uint64_t *offset,
                                             struct eddy_error *err);
/* One store to a mapped file: no system call. */
void eddy_log_cursor_save(struct eddy_log_cursor *cursor, uint64_t offset);
/* Accepts NULL. */
void eddy_log_cursor_close(struct eddy_log_cursor *cursor);
/* Both give -ENOENT if there is no such cursor. */
int eddy_log_cursor_get(const char *path, const char *name, uint64_t *offset, struct eddy_error *err);
int eddy_log_cursor_remove(const char *path, const char *name, struct eddy_error *err);

/* Writing. These are in log_writer_dep, which libeddy does not link. */

struct eddy_log_options {
    const struct eddy_schema *schema; /* must outlive the writer; an existing log must have the same columns */
    struct eddy_symbols *symbols;     /* gives the text of the rows' ids */
    eddy_span definition;             /* the caller's own bytes, from which it can make its table again */
    uint64_t first_offset;            /* of a new log */
    uint64_t segment_bytes;           /* a file is full at this size; 64 MiB if 0 */
    bool uncompressed;
    bool scratch; /* never synced */
    bool atomic;  /* a flush ends the one open batch, and only then does a row, or a new log, come to exist */
    bool wait;    /* for another writer to let go, rather than fail with EBUSY */
    /* Optional. Asked under the lock, before anything is changed, so that a table dropped just now leaves no log. */
    bool (*is_dropped)(const void *table);
    const void *table;
};

struct eddy_log_progress {
    uint64_t oldest;
    uint64_t appended;  /* the offset of the next row */
    uint64_t written;   /* readers see the rows below this, and they survive the writer's death */
    uint64_t durable;   /* these survive a power loss */
    uint64_t cut_bytes; /* of a torn tail, cut since the last writer opened */
    int plain_writes;   /* why io_uring is not in use, as an errno; else 0 */
};

struct eddy_log_writer;

/* Opens the log, making it and the folders above it if need be, and cuts a torn tail. After any failure of the calls
 * below the writer can only be closed: open another, and append again from its `appended`. */
struct eddy_log_writer *eddy_log_writer_open(const char *path, const struct eddy_log_options *options,
                                             struct eddy_error *err);
/* Drops what has not been flushed. Accepts NULL. */
void eddy_log_writer_close(struct eddy_log_writer *writer);
const struct eddy_log_progress *eddy_log_progress(const struct eddy_log_writer *writer);
/* Copies the rows and their spans; full blocks are written in the background. NULL `marks` are all 0. */
int eddy_log_append(struct eddy_log_writer *writer, const struct eddy_rows *rows, const uint32_t *marks,
                    struct eddy_error *err);
/* Waits until all that was appended is written, and with `sync` until it is durable. */
int eddy_log_flush(struct eddy_log_writer *writer, bool sync, struct eddy_error *err);
/* Starts writing all that was appended, once the write before has ended. Not for an atomic log. */
int eddy_log_flush_soon(struct eddy_log_writer *writer, struct eddy_error *err);
/* Takes note of a background sync that has ended, and starts one for what is written, unless one is running. */
int eddy_log_sync_soon(struct eddy_log_writer *writer, struct eddy_error *err);
/* Deletes the full files last written before `before` (seconds of the wall clock) whose rows all lie below `keep` and
 * below every cursor. */
int eddy_log_trim(struct eddy_log_writer *writer, int64_t before, uint64_t keep, struct eddy_error *err);
/* Goes on at a later offset. Readers are told of damage at the rows in between. */
int eddy_log_skip(struct eddy_log_writer *writer, uint64_t offset, struct eddy_error *err);
/* Lets other writers in, after a flush, until eddy_log_resume has waited for them and caught up. */
void eddy_log_pause(struct eddy_log_writer *writer);
int eddy_log_resume(struct eddy_log_writer *writer, struct eddy_error *err);

#endif
