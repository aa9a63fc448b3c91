/* The files of a log's folder, and the small checksummed records that they start with. */
#ifndef EDDY_RINGBUF_LOG_FOLDER_H
#define EDDY_RINGBUF_LOG_FOLDER_H

#include "base/schema.h"

#include <sys/types.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "logs are little-endian");

enum { EDDY_LOG_VERSION = 1 };

#define EDDY_LOG_SEGMENT_MAGIC "EDDYROWS"
#define EDDY_LOG_ROWS ".rows"
#define EDDY_LOG_INDEX ".index"
#define EDDY_LOG_CURSORS "cursors"

/* Bytes that grow, with 16 more after them that unpacking may read. Zeroed, it is empty. */
struct eddy_log_bytes {
    char *data;
    size_t length, capacity;
};

/* Room for `more` bytes, not yet counted in `length`. NULL if memory has run out, which fills `err`. */
char *eddy_log_room(struct eddy_log_bytes *bytes, size_t more, struct eddy_error *err);
int eddy_log_put(struct eddy_log_bytes *bytes, const void *data, size_t size, struct eddy_error *err);

struct eddy_log_folder {
    char *path;
    int fd;
};

/* With `make`, it and the folders above it are made, private. A folder that failed to open may be closed. */
int eddy_log_folder_open(struct eddy_log_folder *folder, const char *path, bool make, struct eddy_error *err);
void eddy_log_folder_close(struct eddy_log_folder *folder);
int eddy_log_file_open(const struct eddy_log_folder *folder, const char *name, int flags, struct eddy_error *err);
/* Calls `visit` with each name until one fails. */
int eddy_log_folder_each(const struct eddy_log_folder *folder,
                         int (*visit)(void *context, const char *name, struct eddy_error *err), void *context,
                         struct eddy_error *err);

/* These go on after a short transfer. They return the bytes read, or 0 once all is written, or a negative errno. */
ssize_t eddy_log_pread(int fd, void *data, size_t size, uint64_t position);
int eddy_log_pwrite(int fd, const void *data, size_t size, uint64_t position);
/* Makes or replaces a file in one step. */
int eddy_log_file_replace(const struct eddy_log_folder *folder, const char *name, const void *data, size_t size,
                          bool sync, struct eddy_error *err);

struct eddy_log_record {
    char magic[8];
    uint32_t version;
    uint32_t size;     /* of the body, which follows */
    uint64_t checksum; /* of the body */
};

struct eddy_log_record eddy_log_record_of(const char *magic, const void *body, size_t size);
int eddy_log_record_check(const struct eddy_log_folder *folder, const char *name, const char *magic,
                          const struct eddy_log_record *record, struct eddy_error *err);
int eddy_log_record_read(const struct eddy_log_folder *folder, const char *name, int fd, const char *magic,
                         struct eddy_log_bytes *body, struct eddy_error *err);
int eddy_log_record_replace(const struct eddy_log_folder *folder, const char *name, const char *magic,
                            const struct eddy_log_bytes *body, bool sync, struct eddy_error *err);

/* The file "state", which the writer overwrites in place. */
#define EDDY_LOG_STATE "state"
enum { EDDY_LOG_SCRATCH = 1, EDDY_LOG_ATOMIC = 2, EDDY_LOG_UNBORN = 4 /* the log does not exist yet */ };

struct eddy_log_standing {
    uint64_t written, durable, epoch, flags;
    uint64_t cut_bytes; /* that recovery removed, for the next writer to report */
};

int eddy_log_state_read(const struct eddy_log_folder *folder, int fd, struct eddy_log_standing *state,
                        struct eddy_error *err);
int eddy_log_state_write(const struct eddy_log_folder *folder, int fd, const struct eddy_log_standing *state,
                         struct eddy_error *err);

/* Files that are replaced whole. One that is missing reads as empty. */
#define EDDY_LOG_DEFINITION "definition"
#define EDDY_LOG_EPOCHS "epochs" /* for each epoch that has ended, the offset where the next began */

int eddy_log_note_read(const struct eddy_log_folder *folder, const char *name, struct eddy_log_bytes *body,
                       struct eddy_error *err);
int eddy_log_note_write(const struct eddy_log_folder *folder, const char *name, const struct eddy_log_bytes *body,
                        bool sync, struct eddy_error *err);
/* Fails with ESTALE if rows below `offset` have been cut since `*epoch`; else makes `*epoch` the present one. */
int eddy_log_epoch_advance(const struct eddy_log_folder *folder, uint64_t *epoch, uint64_t offset,
                           struct eddy_error *err);

/* The lowest offset of any named cursor, or UINT64_MAX. */
int eddy_log_lowest_cursor(const struct eddy_log_folder *folder, uint64_t *offset, struct eddy_error *err);

#endif
