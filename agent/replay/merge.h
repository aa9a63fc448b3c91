/* Merges inputs by time, then ties, then position, into batches of their outputs. */
#ifndef EDDY_AGENT_REPLAY_MERGE_H
#define EDDY_AGENT_REPLAY_MERGE_H

#include "agent/replay/feed.h"

/* Where an input has got to. */
struct eddy_head {
    int64_t time; /* of its next row */
    size_t row, piece, input;
    struct eddy_chunk chunk; /* empty at its end */
};

struct eddy_merge {
    struct eddy_feed *feed;
    const struct eddy_input *inputs;
    struct eddy_sink *const *outputs;
    size_t input_count, output_count;
    struct eddy_head *heads;
    struct eddy_head **heap; /* those that take part and have rows, the earliest first */
    size_t heap_count;
    int64_t last_time; /* of the last row taken */
    bool piece_ended;  /* an input has moved on to another piece; the caller clears it */
    /* A thread may have only one batch open. So rows go straight to `direct`, the one output of all that take part,
     * and if there is none they wait in `parts` for the batch's end. */
    struct eddy_sink *direct;
    struct eddy_rows stage;
    size_t stage_room;
    struct eddy_chunk *parts;
};

/* Set the first five, and zero the rest. All inputs take part. Close it after a failure too. */
int eddy_merge_open(struct eddy_merge *merge, struct eddy_error *err);
void eddy_merge_close(struct eddy_merge *merge);
/* Lets only this input take part. */
void eddy_merge_single_out(struct eddy_merge *merge, size_t input);

/* Adds up to `most` rows to the batch, and returns how many. With `by_piece` it stops when a piece has ended. */
ssize_t eddy_merge_take(struct eddy_merge *merge, size_t most, bool by_piece, struct eddy_error *err);
/* Adds the remaining rows of the last time taken. */
int eddy_merge_finish_time(struct eddy_merge *merge, struct eddy_error *err);
/* Ends the batch of one output after work that gave `status`. Returns the first failure, or whether it had rows. */
int eddy_merge_end_batch(struct eddy_merge *merge, size_t output, int status, struct eddy_error *err);

#endif
