/* A stream table as scripts see it.
 * Its ring is made at its first use, or when the script pauses or ends. So the calls that follow `share` still choose
 * its kind and size, and a script that runs again does not raise a live table on the way. A table that is used without
 * being shared has a hidden ring, which goes with it. */
#ifndef EDDY_AGENT_RUNTIME_STREAM_H
#define EDDY_AGENT_RUNTIME_STREAM_H

#include "agent/runtime/internal.h"
#include "ringbuf/writer.h"

struct eddy_stream_table {
    struct eddy_object object;
    struct eddy_pipeline *pipeline;
    struct eddy_value *value; /* uncounted */
    struct eddy_schema schema;
    struct eddy_schema unstamped;      /* without the last column, if the table sets that */
    _Atomic(struct eddy_ring *) ring;  /* NULL until it is made */
    _Atomic(struct eddy_port *) spare; /* a writer that scripts and handlers take for a batch */
    atomic_bool is_written_here;

    pthread_mutex_t lock;                   /* guards the rest */
    char *name;                             /* NULL until it is shared */
    struct eddy_ring_definition definition; /* until the ring is made */
    struct eddy_ring *hidden;
    struct eddy_value *first_rows;
    bool is_found; /* rather than shared by this pipeline */
    bool is_new;   /* this process made its ring */
    bool is_gone;
    struct eddy_buffer long_batches; /* in an embedded pipeline: the first offset and the end of each */
    atomic_bool has_long_batches;
};

static inline bool eddy_is_rehearsal(const struct eddy_pipeline *pipeline)
{
    return pipeline->options.mode == EDDY_REHEARSAL;
}

/* `rows` is a memory table with its columns and first rows. */
struct eddy_value *eddy_stream_new(struct eddy_pipeline *pipeline, struct eddy_value *rows,
                                   const struct eddy_ring_settings *settings);
/* NULL if the value is not one. */
struct eddy_stream_table *eddy_stream_of(const struct eddy_value *value);
/* A table of the namespace that the script has not shared itself; NULL if there is none. */
struct eddy_value *eddy_stream_attach(struct eddy_pipeline *pipeline, const char *name, struct eddy_error *err);
/* The shared stream table of that name, whoever made it. Fails with a near name. */
struct eddy_value *eddy_stream_find(struct eddy_pipeline *pipeline, const char *name, struct eddy_error *err);
/* The table for the rejects of an engine or a subscription. */
struct eddy_value *eddy_stream_rejects(struct eddy_pipeline *pipeline, const char *name,
                                       const struct eddy_schema *schema, struct eddy_error *err);

/* Borrowed, and made if need be. A rehearsal makes none, and fails with ENOENT. */
struct eddy_ring *eddy_stream_ring(struct eddy_stream_table *table, struct eddy_error *err);
struct eddy_ring_settings eddy_stream_settings(struct eddy_stream_table *table);
/* `capacity` counts only before the ring is made, and 0 leaves it. */
int eddy_stream_configure(struct eddy_stream_table *table, const struct eddy_ring_settings *settings, uint64_t capacity,
                          struct eddy_error *err);
/* Removes a table of the namespace, with the flags of eddy_ring_drop. `table` is NULL if no object stands for it. */
int eddy_stream_drop(struct eddy_pipeline *pipeline, struct eddy_stream_table *table, const char *name, unsigned flags,
                     struct eddy_error *err);

/* The script pauses or has ended: makes the rings that it has shared, and closes its idle writers, which would keep an
 * exclusive publisher out. */
int eddy_streams_publish(struct eddy_pipeline *pipeline, struct eddy_error *err);
/* Only closes those writers. */
void eddy_streams_rest(struct eddy_pipeline *pipeline);
/* Drops the hidden rings that an earlier process of the pipeline left. */
void eddy_streams_sweep(struct eddy_pipeline *pipeline);

/* stream_read.c */

/* The `scan` and `count` of its class. */
int eddy_stream_scan(struct eddy_object *object, const struct eddy_scan *needed, struct eddy_sink *sink,
                     struct eddy_error *err);
int eddy_stream_count(struct eddy_object *object, size_t *rows, struct eddy_error *err);
/* Writes the rows from `from`, which may be EDDY_FROM_OLDEST, up to `end`, without ending the batch. */
int eddy_ring_copy(struct eddy_ring *ring, int64_t from, uint64_t end, struct eddy_sink *sink, struct eddy_error *err);

/* A batch that outgrows the ring goes through it in pieces. Where a log keeps them all, they still make one message. */
void eddy_stream_note_long_batch(struct eddy_stream_table *table, uint64_t first, uint64_t end);
bool eddy_stream_is_in_long_batch(struct eddy_stream_table *table, uint64_t offset);

/* output.c */

/* A sink for whichever script, job or handler uses it. */
struct eddy_sink *eddy_stream_open_sink(struct eddy_stream_table *table, struct eddy_error *err);
/* A sink with a writer of its own. */
struct eddy_sink *eddy_stream_open_output(struct eddy_stream_table *table, struct eddy_owner owner,
                                          struct eddy_error *err);
void eddy_stream_close_spare(struct eddy_stream_table *table);

#endif
