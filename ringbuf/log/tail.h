/* The end of a log as its writer holds it: the lock, the state, and the last segment. */
#ifndef EDDY_RINGBUF_LOG_TAIL_H
#define EDDY_RINGBUF_LOG_TAIL_H

#include "ringbuf/log/log.h"
#include "ringbuf/log/segment.h"

struct eddy_log_tail {
    struct eddy_log_folder folder;
    int state_fd;
    struct eddy_log_standing state;
    uint64_t oldest, cut_bytes;
    bool restoring; /* the ring is gone */
    bool locked;
    bool mid_batch;                  /* the last row does not end its batch */
    struct eddy_log_segment segment; /* `next` is its end */
};

/* Locks the log, making it if need be, and cuts what a writer left unfinished. A tail that failed may be closed. */
int eddy_log_tail_open(struct eddy_log_tail *tail, const char *path, const struct eddy_log_options *options,
                       struct eddy_error *err);
/* A log that never came to exist goes. */
void eddy_log_tail_close(struct eddy_log_tail *tail);
void eddy_log_tail_unlock(struct eddy_log_tail *tail);
/* Waits for the lock. Returns 1 if the log is as it was left, and 0 if it must be opened again. */
int eddy_log_tail_relock(struct eddy_log_tail *tail, struct eddy_error *err);
int eddy_log_tail_add_segment(struct eddy_log_tail *tail, uint64_t first, const struct eddy_log_options *options,
                              struct eddy_error *err);
/* Deletes as eddy_log_trim. */
int eddy_log_tail_trim(struct eddy_log_tail *tail, int64_t before, uint64_t keep, struct eddy_error *err);
/* Fills `err` for a failure to write or sync the last segment. */
int eddy_log_tail_fail(const struct eddy_log_tail *tail, int code, const char *verb, struct eddy_error *err);

#endif
