/* A pipeline's snapshot: a list of named records, in memory and in its folder of the data folder.
 * The file is a label, the records and a checksum. The one before it is kept too, for when the newest is damaged. */
#ifndef EDDY_AGENT_RECOVERY_SNAPSHOT_H
#define EDDY_AGENT_RECOVERY_SNAPSHOT_H

#include "base/error.h"
#include "base/memory.h"

#include <eddy/types.h>
#include <stdbool.h>

/* These numbers, and the order of the values below, are in files. */
enum eddy_record_kind {
    EDDY_RECORD_PIPELINE,
    EDDY_RECORD_ENGINE,       /* `bytes` is its state */
    EDDY_RECORD_SUBSCRIPTION, /* `bytes` is its table's name */
    EDDY_RECORD_FEED,         /* what a script or a job has given straight to the engine named in `bytes` */
    EDDY_RECORD_OUTPUT,       /* what one producer has written to the table named in `bytes` */
    EDDY_RECORD_DROP,         /* the script has done the drop that the key names */
};

struct eddy_record {
    enum eddy_record_kind kind;
    char *key;
    union {
        uint64_t values[6];
        struct {
            uint64_t life;  /* random, and new at each fresh start */
            uint64_t epoch; /* the journals from this one on follow the snapshot */
        };
        uint64_t fingerprint;
        struct {
            uint64_t position; /* the next row to handle; or the rows fed, or written */
            uint64_t ring_id;
            uint64_t is_persistent;
            union {
                struct {
                    uint64_t origin;      /* where the subscription began */
                    uint64_t quiet_until; /* rows below this only warm its engines */
                    uint64_t is_retired;  /* the script has unsubscribed it */
                };
                struct {
                    uint64_t before_ring; /* the rows written before this ring was made */
                    uint64_t head;        /* the table's, when `position` was counted */
                    uint64_t mark;        /* the producer's number */
                };
            };
        };
    };
    struct eddy_buffer bytes;
    bool is_filled;     /* only these are stored */
    bool is_unexpected; /* a rehearsal of the script did not make it */
    bool is_inherited;  /* a new subscription took it over from another */
    bool is_claimed;    /* by something that this process has made */
};

/* Zeroed, it is empty. */
struct eddy_snapshot {
    struct eddy_buffer records; /* pointers */
};

struct eddy_record *eddy_snapshot_find(const struct eddy_snapshot *snapshot, enum eddy_record_kind kind,
                                       const char *key);
/* The record of that key, which is added unfilled if there is none. */
struct eddy_record *eddy_snapshot_record(struct eddy_snapshot *snapshot, enum eddy_record_kind kind, const char *key);
/* Accepts a NULL record. */
void eddy_snapshot_remove(struct eddy_snapshot *snapshot, struct eddy_record *record);
void eddy_snapshot_free(struct eddy_snapshot *snapshot);
/* Terminated. */
const char *eddy_record_table(const struct eddy_record *record);
void eddy_record_set_table(struct eddy_record *record, const char *table);

/* Replaces `image` with the file's bytes. */
void eddy_snapshot_encode(const struct eddy_snapshot *snapshot, struct eddy_buffer *image);
/* Fills an empty snapshot. `path` names the image in errors. */
int eddy_snapshot_decode(eddy_span image, const char *path, struct eddy_snapshot *snapshot, struct eddy_error *err);
/* Makes it the newest, durably. */
int eddy_snapshot_store(const char *folder, const struct eddy_buffer *image, struct eddy_error *err);
/* Leaves `snapshot` empty if there is none. Returns 1, with `err` filled, if it had to take the one before. */
int eddy_snapshot_load(const char *folder, struct eddy_snapshot *snapshot, struct eddy_error *err);
void eddy_snapshot_delete(const char *folder);

#endif
