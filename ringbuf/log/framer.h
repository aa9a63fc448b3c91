/* Gathers rows and turns them into frames, in memory. */
#ifndef EDDY_RINGBUF_LOG_FRAMER_H
#define EDDY_RINGBUF_LOG_FRAMER_H

#include "ringbuf/log/log.h"
#include "ringbuf/log/segment.h"

/* Frames bound for one write, and their headers again for the index. */
struct eddy_log_output {
    struct eddy_log_bytes frames, index;
    struct eddy_log_place start;
    uint64_t end_offset;
};

/* Set `options` and zero the rest. */
struct eddy_log_framer {
    const struct eddy_log_options *options;
    unsigned untried; /* blocks until LZ4 is tried again */
    size_t count;     /* rows gathered */
    struct eddy_log_bytes rows, marks, heap, packed;
    /* A segment numbers its symbols from 1, in the order that they come. */
    struct eddy_log_bytes stored_ids; /* by the dictionary's id; 0 until it comes */
    struct eddy_log_bytes new_symbols;
    uint32_t symbol_count;
    uint64_t symbols_position;
};

void eddy_log_framer_free(struct eddy_log_framer *framer);
/* Numbers symbols afresh, as for a new segment. */
void eddy_log_framer_restart(struct eddy_log_framer *framer);
/* Gathers the first of `rows`, as many as the block has room for, and returns how many. */
ssize_t eddy_log_framer_take(struct eddy_log_framer *framer, const struct eddy_log_layout *layout,
                             const struct eddy_rows *rows, const uint32_t *marks, struct eddy_error *err);
/* Adds frames of all gathered rows to `output`, and moves the segment's place past them. */
int eddy_log_framer_emit(struct eddy_log_framer *framer, struct eddy_log_segment *segment,
                         struct eddy_log_output *output, struct eddy_error *err);

static inline uint32_t *eddy_log_last_mark(const struct eddy_log_framer *framer)
{
    return (uint32_t *)framer->marks.data + framer->count - 1;
}

#endif
