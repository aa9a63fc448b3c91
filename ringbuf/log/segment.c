#include "ringbuf/log/segment.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define INDEX_MAGIC "EDDYINDX"

enum { BLOCK_BYTES = 1 << 20, BLOCK_ROWS = 8192, NAME_DIGITS = 20, INDEX_START = sizeof(struct eddy_log_record) };

struct eddy_log_layout eddy_log_layout_of(const struct eddy_schema *schema)
{
    struct eddy_log_layout layout = {.schema = schema, .block_rows = MIN(BLOCK_BYTES / schema->row_size, BLOCK_ROWS)};
    for (size_t i = 0; i < schema->count && layout.indexed_count < EDDY_LOG_RANGES; i++)
        if (eddy_type_is_temporal(schema->fields[i].type))
            layout.indexed[layout.indexed_count++] = i;
    layout.header_size = offsetof(struct eddy_log_frame, ranges) + layout.indexed_count * sizeof(struct eddy_log_range);
    return layout;
}

uint64_t eddy_log_frame_checksum(const struct eddy_log_layout *layout, const struct eddy_log_frame *frame)
{
    return XXH3_64bits((const char *)frame + sizeof frame->checksum, layout->header_size - sizeof frame->checksum);
}

uint64_t eddy_log_index_position(const struct eddy_log_layout *layout, uint64_t number)
{
    return INDEX_START + number * layout->header_size;
}

struct eddy_log_name eddy_log_segment_name(uint64_t first, const char *suffix)
{
    struct eddy_log_name name;
    snprintf(name.text, sizeof name.text, "%0*" PRIu64 "%s", NAME_DIGITS, first, suffix);
    return name;
}

static int note_segment(void *firsts, const char *name, struct eddy_error *err)
{
    uint64_t first = strtoull(name, NULL, 10);
    if (strcmp(name, eddy_log_segment_name(first, EDDY_LOG_ROWS).text) != 0)
        return 0;
    return eddy_log_put(firsts, &first, sizeof first, err);
}

static int compare_offsets(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

ssize_t eddy_log_segments(const struct eddy_log_folder *folder, struct eddy_log_bytes *firsts, struct eddy_error *err)
{
    firsts->length = 0;
    EDDY_TRY(eddy_log_folder_each(folder, note_segment, firsts, err));
    size_t count = firsts->length / sizeof(uint64_t);
    if (count > 0)
        qsort(firsts->data, count, sizeof(uint64_t), compare_offsets);
    return (ssize_t)count;
}

/* The record's body is the first offset, then each column's type and terminated name. */
int eddy_log_segment_create(const struct eddy_log_folder *folder, uint64_t first, const struct eddy_schema *schema,
                            bool sync, struct eddy_error *err)
{
    struct eddy_log_bytes body = {0};
    int status = eddy_log_record_replace(folder, eddy_log_segment_name(first, EDDY_LOG_INDEX).text, INDEX_MAGIC, &body,
                                         false, err);
    if (status >= 0)
        status = eddy_log_put(&body, &first, sizeof first, err);
    for (const struct eddy_field *field = schema->fields; status >= 0 && field < schema->fields + schema->count;
         field++) {
        status = eddy_log_put(&body, &field->type, sizeof field->type, err);
        if (status >= 0)
            status = eddy_log_put(&body, field->name, strlen(field->name) + 1, err);
    }
    if (status >= 0)
        status = eddy_log_record_replace(folder, eddy_log_segment_name(first, EDDY_LOG_ROWS).text,
                                         EDDY_LOG_SEGMENT_MAGIC, &body, sync, err);
    free(body.data);
    return status;
}

static int parse_schema(const struct eddy_log_segment *segment, const struct eddy_log_bytes *body,
                        struct eddy_schema *schema, struct eddy_error *err)
{
    size_t at = sizeof segment->start.offset;
    if (body->length <= at || memcmp(body->data, &segment->start.offset, at) != 0 || body->data[body->length - 1] != 0)
        return eddy_log_segment_damaged(segment, 0, err);
    while (at < body->length) {
        eddy_type type;
        if (body->length - at <= sizeof type)
            return eddy_log_segment_damaged(segment, 0, err);
        memcpy(&type, body->data + at, sizeof type);
        const char *name = body->data + at + sizeof type;
        EDDY_TRY(eddy_schema_add(schema, name, type, err));
        at += sizeof type + strlen(name) + 1;
    }
    return 0;
}

static int read_schema(struct eddy_log_segment *segment, const char *name, struct eddy_schema *schema,
                       struct eddy_error *err)
{
    struct eddy_log_bytes body = {0};
    struct eddy_schema stored = {0};
    int status = eddy_log_record_read(segment->folder, name, segment->fd, EDDY_LOG_SEGMENT_MAGIC, &body, err);
    if (status >= 0)
        status = parse_schema(segment, &body, &stored, err);
    if (status >= 0 && schema->count == 0) {
        *schema = stored;
        stored = (struct eddy_schema){0};
    } else if (status >= 0 && eddy_schema_match(&stored, schema, err) < 0) {
        status = eddy_error_prefix(err, "the log %s has other columns", segment->folder->path);
    }
    segment->start.position = sizeof(struct eddy_log_record) + body.length;
    eddy_schema_free(&stored);
    free(body.data);
    return status;
}

static int open_index(struct eddy_log_segment *segment, bool writable, struct eddy_error *err)
{
    struct eddy_log_name name = eddy_log_segment_name(segment->start.offset, EDDY_LOG_INDEX);
    segment->index_fd = eddy_log_file_open(segment->folder, name.text, writable ? O_RDWR | O_CREAT : O_RDONLY, err);
    if (!writable || segment->index_fd < 0)
        return writable ? segment->index_fd : 0;
    struct eddy_log_record record = eddy_log_record_of(INDEX_MAGIC, NULL, 0);
    int status = eddy_log_pwrite(segment->index_fd, &record, sizeof record, 0);
    return status < 0 ? eddy_fail_system(err, -status, "cannot write %s/%s", segment->folder->path, name.text) : 0;
}

int eddy_log_segment_open(struct eddy_log_segment *segment, const struct eddy_log_folder *folder, uint64_t first,
                          bool writable, struct eddy_schema *schema, struct eddy_error *err)
{
    struct eddy_log_name name = eddy_log_segment_name(first, EDDY_LOG_ROWS);
    int fd = eddy_log_file_open(folder, name.text, writable ? O_RDWR : O_RDONLY, err);
    EDDY_TRY(fd);
    eddy_log_segment_close(segment);
    *segment = (struct eddy_log_segment){.folder = folder, .fd = fd, .index_fd = -1, .start.offset = first};
    int status = read_schema(segment, name.text, schema, err);
    if (status >= 0)
        status = open_index(segment, writable, err);
    if (status < 0) {
        eddy_log_segment_close(segment);
        return status;
    }
    segment->layout = eddy_log_layout_of(schema);
    segment->next = segment->start;
    return 0;
}

void eddy_log_segment_close(struct eddy_log_segment *segment)
{
    if (!segment->folder)
        return;
    close(segment->fd);
    if (segment->index_fd >= 0)
        close(segment->index_fd);
    segment->folder = NULL;
}

int eddy_log_segment_damaged(const struct eddy_log_segment *segment, uint64_t position, struct eddy_error *err)
{
    return eddy_fail(err, EBADMSG, "%s/%s is damaged or cut short at byte %" PRIu64 ", offset %" PRIu64,
                     segment->folder->path, eddy_log_segment_name(segment->start.offset, EDDY_LOG_ROWS).text, position,
                     segment->next.offset);
}

bool eddy_log_frame_is_sound(const struct eddy_log_layout *layout, const struct eddy_log_frame *frame)
{
    return frame->checksum == eddy_log_frame_checksum(layout, frame) && frame->rows <= layout->block_rows &&
           frame->size <= EDDY_LOG_MAX_PAYLOAD && frame->stored_size <= frame->size &&
           (frame->flags & EDDY_FRAME_LZ4 || frame->stored_size == frame->size) && frame->symbols < frame->position;
}

static bool index_entry(struct eddy_log_segment *segment, uint64_t number, size_t ahead, struct eddy_log_frame *frame)
{
    size_t size = segment->layout.header_size;
    if (number - segment->window_first >= segment->window_count) {
        ssize_t got = eddy_log_pread(segment->index_fd, segment->window, ahead * size,
                                     eddy_log_index_position(&segment->layout, number));
        segment->window_first = number;
        segment->window_count = MAX(got, 0) / size;
        if (segment->window_count == 0)
            return false;
    }
    memcpy(frame, segment->window + (number - segment->window_first) * size, size);
    return eddy_log_frame_is_sound(&segment->layout, frame);
}

void eddy_log_segment_seek(struct eddy_log_segment *segment, uint64_t offset)
{
    struct stat status;
    uint64_t low = 0, high = fstat(segment->index_fd, &status) < 0 ? 0 : status.st_size / segment->layout.header_size;
    segment->next = segment->start;
    segment->window_count = 0;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        struct eddy_log_frame frame;
        if (index_entry(segment, middle, 1, &frame) && frame.offset <= offset) {
            low = middle;
            segment->next = (struct eddy_log_place){middle, frame.position, frame.offset};
        } else {
            high = middle;
        }
    }
}

static int read_whole(const struct eddy_log_segment *segment, void *data, size_t size, uint64_t position,
                      struct eddy_error *err)
{
    ssize_t got = eddy_log_pread(segment->fd, data, size, position);
    if (got < 0)
        return eddy_fail_system(err, (int)-got, "cannot read %s/%s at byte %" PRIu64, segment->folder->path,
                                eddy_log_segment_name(segment->start.offset, EDDY_LOG_ROWS).text, position);
    return (size_t)got == size ? 0 : eddy_log_segment_damaged(segment, position, err);
}

int eddy_log_segment_header(const struct eddy_log_segment *segment, uint64_t position, struct eddy_log_frame *frame,
                            struct eddy_error *err)
{
    EDDY_TRY(read_whole(segment, frame, segment->layout.header_size, position, err));
    if (!eddy_log_frame_is_sound(&segment->layout, frame) || frame->position != position)
        return eddy_log_segment_damaged(segment, position, err);
    return 0;
}

int eddy_log_segment_peek(struct eddy_log_segment *segment, struct eddy_log_frame *frame, struct eddy_error *err)
{
    const struct eddy_log_place *next = &segment->next;
    if (!index_entry(segment, next->number, EDDY_LOG_INDEX_WINDOW, frame) || frame->position != next->position)
        EDDY_TRY(eddy_log_segment_header(segment, next->position, frame, err));
    return frame->offset == next->offset ? 0 : eddy_log_segment_damaged(segment, next->position, err);
}

int eddy_log_segment_load(const struct eddy_log_segment *segment, const struct eddy_log_frame *frame,
                          struct eddy_log_bytes *buffer, char **payload, struct eddy_error *err)
{
    size_t header_size = segment->layout.header_size, lead = roundup(header_size, 16);
    if (!eddy_log_room(buffer, lead + frame->stored_size, err))
        return -ENOMEM;
    *payload = buffer->data + lead;
    char *header = *payload - header_size;
    EDDY_TRY(read_whole(segment, header, header_size + frame->stored_size, frame->position, err));
    if (memcmp(header, frame, header_size) != 0 || XXH3_64bits(*payload, frame->stored_size) != frame->payload_checksum)
        return eddy_log_segment_damaged(segment, frame->position, err);
    return 0;
}

void eddy_log_segment_pass(struct eddy_log_segment *segment, const struct eddy_log_frame *frame)
{
    segment->next.number++;
    segment->next.position += segment->layout.header_size + frame->stored_size;
    segment->next.offset += frame->rows;
}
