/* A segment: a file of frames after a record with the schema, and an index file that repeats each frame's header.
 * The index is only a short cut: where an entry is missing or wrong, the header is read from the segment. */
#ifndef EDDY_RINGBUF_LOG_SEGMENT_H
#define EDDY_RINGBUF_LOG_SEGMENT_H

#include "ringbuf/log/folder.h"
#include "ringbuf/log/log.h"

enum { EDDY_LOG_MAX_PAYLOAD = 0x7e000000 /* the most that LZ4 takes */ };
enum { EDDY_FRAME_LZ4 = 1, EDDY_FRAME_ENDS_BATCH = 2 };

/* A frame's header. Only as many ranges are stored as the schema has indexed columns. */
struct eddy_log_frame {
    uint64_t checksum; /* of the rest of the header */
    uint64_t payload_checksum;
    uint64_t offset;   /* of its first row, or of the next row */
    uint64_t position; /* in the file */
    uint64_t symbols;  /* the position of the symbol frame that it builds on, or 0 */
    uint32_t rows;     /* 0 in a symbol frame */
    uint32_t stored_size, size;
    uint32_t flags;
    struct eddy_log_range ranges[EDDY_LOG_RANGES];
};

/* What follows from a schema. */
struct eddy_log_layout {
    const struct eddy_schema *schema;
    size_t indexed[EDDY_LOG_RANGES], indexed_count; /* the columns that have ranges */
    size_t header_size;
    size_t block_rows; /* the most in a frame */
};

struct eddy_log_layout eddy_log_layout_of(const struct eddy_schema *schema);
uint64_t eddy_log_frame_checksum(const struct eddy_log_layout *layout, const struct eddy_log_frame *frame);
bool eddy_log_frame_is_sound(const struct eddy_log_layout *layout, const struct eddy_log_frame *frame);
uint64_t eddy_log_index_position(const struct eddy_log_layout *layout, uint64_t number);

struct eddy_log_name {
    char text[32];
};

struct eddy_log_name eddy_log_segment_name(uint64_t first, const char *suffix);
/* Fills `firsts` with the first offset of each segment, as ascending uint64_t. Returns their number. */
ssize_t eddy_log_segments(const struct eddy_log_folder *folder, struct eddy_log_bytes *firsts, struct eddy_error *err);

/* A place between two frames. */
struct eddy_log_place {
    uint64_t number, position, offset;
};

enum { EDDY_LOG_INDEX_WINDOW = 64 };

struct eddy_log_segment {
    const struct eddy_log_folder *folder; /* NULL while it is closed */
    struct eddy_log_layout layout;
    int fd, index_fd;
    struct eddy_log_place start, next;
    uint64_t window_first, window_count; /* index entries read ahead; zero the count to forget them */
    char window[EDDY_LOG_INDEX_WINDOW * sizeof(struct eddy_log_frame)];
};

/* An empty `schema` is filled with the segment's; any other must equal it. */
int eddy_log_segment_open(struct eddy_log_segment *segment, const struct eddy_log_folder *folder, uint64_t first,
                          bool writable, struct eddy_schema *schema, struct eddy_error *err);
void eddy_log_segment_close(struct eddy_log_segment *segment);
int eddy_log_segment_create(const struct eddy_log_folder *folder, uint64_t first, const struct eddy_schema *schema,
                            bool sync, struct eddy_error *err);
/* Moves to the frame that holds `offset`, or to one before it. */
void eddy_log_segment_seek(struct eddy_log_segment *segment, uint64_t offset);
/* The header of the next frame. These three fail with EBADMSG if there is no sound one. */
int eddy_log_segment_peek(struct eddy_log_segment *segment, struct eddy_log_frame *frame, struct eddy_error *err);
int eddy_log_segment_header(const struct eddy_log_segment *segment, uint64_t position, struct eddy_log_frame *frame,
                            struct eddy_error *err);
/* Reads the frame into `buffer`, and gives its stored payload, aligned to 16. */
int eddy_log_segment_load(const struct eddy_log_segment *segment, const struct eddy_log_frame *frame,
                          struct eddy_log_bytes *buffer, char **payload, struct eddy_error *err);
void eddy_log_segment_pass(struct eddy_log_segment *segment, const struct eddy_log_frame *frame);
int eddy_log_segment_damaged(const struct eddy_log_segment *segment, uint64_t position, struct eddy_error *err);

#endif
