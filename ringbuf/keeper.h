/* keeper.h: the persister's end of a logged table.
 * Publishers never overwrite a row at or past `written`. That hold is in the table, so it outlives the persister. */
#ifndef EDDY_RINGBUF_KEEPER_H
#define EDDY_RINGBUF_KEEPER_H

#include "ringbuf/reader.h"

struct eddy_keeper;

/* `ring` must be logged, and attached for writing. NULL with EBUSY while it has another keeper. */
struct eddy_keeper *eddy_keeper_open(struct eddy_ring *ring, struct eddy_error *err);
/* Accepts NULL. */
void eddy_keeper_close(struct eddy_keeper *keeper);

struct eddy_keeper_state {
    uint64_t head;
    uint64_t first;                          /* where a log that does not exist yet must start */
    uint64_t written, durable;               /* as last reported */
    uint64_t wanted_written, wanted_durable; /* what publishers wait for, or soon will: the ring is half full */
    uint64_t unwanted;                       /* the rows below this are purged, and no reader is left among them */
};

struct eddy_keeper_state eddy_keeper_state(const struct eddy_keeper *keeper);

/* Gives 1 with up to `most` rows from `offset`, which is at least `written`, or 0 if there are none yet. Spans point
 * into the heap, and eddy_row_mark works. The rows last until the next read. */
int eddy_keeper_read(struct eddy_keeper *keeper, uint64_t offset, size_t most, struct eddy_delivery *delivery,
                     struct eddy_error *err);

/* Lets publishers reuse the rows below `written`, which readers must now find in the log, and wakes those that wait. */
void eddy_keeper_report(struct eddy_keeper *keeper, uint64_t oldest, uint64_t written, uint64_t durable);
/* What publishers and status are told is wrong. NULL once it is mended. */
void eddy_keeper_set_error(struct eddy_keeper *keeper, const struct eddy_error *err);
void eddy_keeper_set_plain_writes(struct eddy_keeper *keeper, int code);

/* Sleeps until, since it last returned, a publisher of one of these tables wants more or a table's settings changed or
 * it was dropped; or until `timeout` ns have passed or `interrupt`, which may be NULL, is raised. Rows alone do not
 * wake it, so that a publisher makes no system call for them: poll persistent tables with the timeout. */
void eddy_keeper_wait(struct eddy_keeper *const *keepers, size_t count, int64_t timeout, eddy_interrupt *interrupt);

#endif
