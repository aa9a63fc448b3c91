/* frame.h: what two agents say to each other. docs/bridges.md has the protocol. Nothing here touches a socket, and
 * every parser is safe on any bytes. */
#ifndef EDDY_AGENT_BRIDGE_FRAME_H
#define EDDY_AGENT_BRIDGE_FRAME_H

#include "base/memory.h"
#include "base/schema.h"
#include "ringbuf/ring.h"

struct eddy_value;

enum eddy_frame_kind {
    EDDY_FRAME_HELLO = 1,
    EDDY_FRAME_TABLE,
    EDDY_FRAME_START,
    EDDY_FRAME_ROWS,
    EDDY_FRAME_END,
    EDDY_FRAME_ERROR,
};

enum { EDDY_HELLO_LIMIT = 4096, EDDY_START_LIMIT = 4 << 20, EDDY_MAX_SECRET = 255 };

/* The body follows, and then zeros up to a multiple of 8. */
struct eddy_frame_header {
    uint32_t kind, length;
};

struct eddy_frame {
    enum eddy_frame_kind kind;
    eddy_span body;
    size_t size; /* with header and padding */
};

/* Gives 1 if `bytes` start with a whole frame; or 0, with the `size` that it takes to say more. EPROTO for what is no
 * frame, or has a body over `limit`. */
int eddy_frame_cut(eddy_span bytes, size_t limit, struct eddy_frame *frame, struct eddy_error *err);
/* Fails unless it is of this kind: with the peer's own error if it is one. */
int eddy_frame_expect(const struct eddy_frame *frame, enum eddy_frame_kind kind, struct eddy_error *err);

struct eddy_hello {
    char table[EDDY_MAX_TABLE_NAME + 1], user[EDDY_MAX_SECRET + 1], token[EDDY_MAX_SECRET + 1];
};

struct eddy_remote_table {
    struct eddy_schema schema;
    uint64_t id, head;
    uint64_t origin; /* the offsets from here on were first given out under this id */
    uint32_t filter_column;
};

struct eddy_start {
    int64_t from;              /* an offset, or EDDY_FROM_* */
    bool resumes;              /* if that row is gone, it wants the oldest */
    struct eddy_value *filter; /* NULL, or one that can travel */
};

/* Whether it is a filter of values, a range or buckets. */
bool eddy_filter_can_travel(const struct eddy_value *filter);

/* These append a body to `out`. */
int eddy_hello_write(const struct eddy_hello *hello, struct eddy_buffer *out, struct eddy_error *err);
int eddy_remote_table_write(const struct eddy_remote_table *table, struct eddy_buffer *out, struct eddy_error *err);
int eddy_start_write(const struct eddy_start *start, struct eddy_buffer *out, struct eddy_error *err);
void eddy_refusal_write(const struct eddy_error *refusal, struct eddy_buffer *out);

/* These check the frame's kind too. The caller frees the schema and the filter, after a failure as well. */
int eddy_hello_parse(const struct eddy_frame *frame, struct eddy_hello *hello, struct eddy_error *err);
int eddy_remote_table_parse(const struct eddy_frame *frame, struct eddy_remote_table *table, struct eddy_error *err);
int eddy_start_parse(const struct eddy_frame *frame, struct eddy_start *start, struct eddy_error *err);

#endif
