/* The inside of a recoverable pipeline's recovery. */
#ifndef EDDY_AGENT_RECOVERY_STATE_H
#define EDDY_AGENT_RECOVERY_STATE_H

#include "agent/recovery/journal.h"
#include "agent/recovery/recovery.h"

/* What one strand did, in order. Strands share nothing but tables, so their tracks are replayed in any order. */
struct eddy_track {
    struct eddy_buffer entries;
    size_t next;
};

struct eddy_recovery {
    char *folder, *journal_folder;
    struct eddy_presence folder_lock;

    /* Guards these three. A record's values belong to its driver's strand, and are read with `arranging` held. */
    pthread_mutex_t lock;
    struct eddy_snapshot snapshot;
    struct eddy_buffer producers, feeds;
    struct eddy_record *header;

    atomic_size_t unclaimed; /* the engines and subscriptions that deliveries wait for */
    atomic_bool is_replaying;
    bool has_refused_state;
    struct eddy_track tracks[EDDY_MAX_THREADS]; /* these two belong to the first strand */
    struct eddy_buffer readings;                /* of the clock, by every strand */

    /* These belong to `arranging`. */
    uint64_t epoch;        /* of the journals that are being written */
    uint64_t stored_epoch; /* of the newest snapshot on disk */
    struct eddy_buffer image, needs;
    bool is_image_unstored;
    int64_t saved_at, least_interval;

    pthread_t saver;
    bool has_saver;
    atomic_bool saver_ends;
    eddy_interrupt saver_wake;
};

/* claims.c */

/* Counts the records that deliveries will wait for. */
void eddy_recovery_expect_claims(struct eddy_pipeline *pipeline);
void eddy_recovery_forget_unclaimed(struct eddy_recovery *recovery);

/* A succession's producer, whose outflow the caller opens. */
struct eddy_producer *eddy_recovery_numbered(struct eddy_pipeline *pipeline, const char *writer, uint64_t owner,
                                             struct eddy_ring *ring, bool is_counted);

/* succession.c */

/* Gives the succession, if there is one, what the strand has journalled since the last call. */
void eddy_succession_share_steps(struct eddy_strand *strand);

/* resume.c */

char *eddy_journal_path(const struct eddy_recovery *recovery, uint64_t epoch, size_t strand);
/* Loads the journals that follow the snapshot. */
int eddy_journals_load(struct eddy_recovery *recovery, struct eddy_error *err);
/* Takes them from a succession instead. */
void eddy_journals_inherit(struct eddy_recovery *recovery, const struct eddy_buffer *steps);
void eddy_journals_remove_before(struct eddy_recovery *recovery, uint64_t epoch);
void eddy_journals_forget(struct eddy_recovery *recovery);
/* Takes a driver's steps out of the replay, and returns the position to which they would have brought it. */
uint64_t eddy_journals_strike(struct eddy_recovery *recovery, uint64_t id);

/* revise.c */

/* Makes a snapshot of an earlier script fit the rehearsed one. With `out`, says what becomes of each engine.
 * `recovery` may be NULL. */
void eddy_revise(struct eddy_snapshot *snapshot, struct eddy_pipeline *rehearsal, struct eddy_recovery *recovery,
                 FILE *out);

/* saver.c */

int eddy_saver_start(struct eddy_pipeline *pipeline, struct eddy_error *err);
/* With the lock: records what is counted in the name of one driver, or with an `owner` of 0 of the script and jobs. */
void eddy_saver_cut_counts(struct eddy_recovery *recovery, uint64_t owner);
void eddy_saver_free(struct eddy_recovery *recovery);

/* partitions.c */

/* Fails if partitions would split rows that one of the pipeline's engines computes together. */
int eddy_check_partition_keys(struct eddy_pipeline *rehearsal, struct eddy_error *err);

#endif
