#include "ringbuf/log/unframer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

struct eddy_log_reader {
    struct eddy_log_folder folder;
    struct eddy_schema schema;
    struct eddy_log_layout layout;
    int state_fd;
    struct eddy_log_standing state; /* as last read */
    uint64_t next;
    bool placed; /* the segment is at or before the frame of `next` */
    struct eddy_log_range bounds[EDDY_LOG_RANGES];
    struct eddy_log_bytes firsts, stored;
    struct eddy_log_unframer unframer;
    uint64_t ids_position; /* of the last symbol frame that it has, with those before; or 0 */
    struct eddy_log_segment segment;
};

static int removed(const struct eddy_log_reader *reader, struct eddy_error *err)
{
    return eddy_fail(err, ENOENT, "the log %s has been removed", reader->folder.path);
}

static int refresh(struct eddy_log_reader *reader, struct eddy_error *err)
{
    struct eddy_log_standing state;
    EDDY_TRY(eddy_log_state_read(&reader->folder, reader->state_fd, &state, err));
    if (state.epoch != reader->state.epoch) {
        uint64_t epoch = reader->state.epoch;
        EDDY_TRY(eddy_log_epoch_advance(&reader->folder, &epoch, reader->next, err));
        eddy_log_segment_close(&reader->segment);
        reader->placed = false;
    }
    reader->state = state;
    reader->segment.window_count = 0; /* entries past the old end may have been cut and written again */
    return 0;
}

/* Gives the first offsets of the oldest segment, and of the one that would hold `offset`. */
static int find_segment(struct eddy_log_reader *reader, uint64_t offset, uint64_t *oldest, uint64_t *holder,
                        struct eddy_error *err)
{
    ssize_t count = eddy_log_segments(&reader->folder, &reader->firsts, err);
    if (count <= 0)
        return count < 0 && count != -ENOENT ? (int)count : removed(reader, err);
    const uint64_t *firsts = (const uint64_t *)reader->firsts.data;
    while (count > 1 && firsts[count - 1] > offset)
        count--;
    *oldest = firsts[0];
    *holder = firsts[count - 1];
    return 0;
}

static int enter(struct eddy_log_reader *reader, uint64_t first, struct eddy_error *err)
{
    reader->ids_position = reader->unframer.last_id = 0;
    return eddy_log_segment_open(&reader->segment, &reader->folder, first, false, &reader->schema, err);
}

static int start(struct eddy_log_reader *reader, const char *path, struct eddy_error *err)
{
    EDDY_TRY(eddy_log_folder_open(&reader->folder, path, false, err));
    reader->state_fd = eddy_log_file_open(&reader->folder, EDDY_LOG_STATE, O_RDONLY, err);
    EDDY_TRY(reader->state_fd);
    EDDY_TRY(eddy_log_state_read(&reader->folder, reader->state_fd, &reader->state, err));
    if (reader->state.flags & EDDY_LOG_UNBORN)
        return eddy_fail_system(err, ENOENT, "cannot open the log %s", path);
    uint64_t last = 0;
    EDDY_TRY(find_segment(reader, UINT64_MAX, &reader->next, &last, err));
    EDDY_TRY(enter(reader, last, err));
    reader->layout = reader->segment.layout;
    for (size_t i = 0; i < EDDY_LOG_RANGES; i++)
        reader->bounds[i] = (struct eddy_log_range){INT64_MIN, INT64_MAX};
    return 0;
}

struct eddy_log_reader *eddy_log_reader_open(const char *path, struct eddy_symbols *symbols, struct eddy_error *err)
{
    struct eddy_log_reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        eddy_fail_system(err, ENOMEM, "cannot read the log %s", path);
        return NULL;
    }
    reader->unframer = (struct eddy_log_unframer){.schema = &reader->schema, .symbols = symbols};
    reader->state_fd = -1;
    if (start(reader, path, err) >= 0)
        return reader;
    eddy_log_reader_close(reader);
    return NULL;
}

void eddy_log_reader_close(struct eddy_log_reader *reader)
{
    if (!reader)
        return;
    eddy_log_segment_close(&reader->segment);
    if (reader->state_fd >= 0)
        close(reader->state_fd);
    eddy_log_folder_close(&reader->folder);
    eddy_schema_free(&reader->schema);
    free(reader->firsts.data);
    free(reader->stored.data);
    eddy_log_unframer_free(&reader->unframer);
    free(reader);
}

const struct eddy_schema *eddy_log_schema(const struct eddy_log_reader *reader)
{
    return &reader->schema;
}

int eddy_log_extent(struct eddy_log_reader *reader, uint64_t *oldest, uint64_t *end, struct eddy_error *err)
{
    uint64_t holder;
    EDDY_TRY(find_segment(reader, 0, oldest, &holder, err));
    EDDY_TRY(refresh(reader, err));
    *end = MAX(reader->state.written, *oldest);
    return 0;
}

void eddy_log_seek(struct eddy_log_reader *reader, uint64_t offset)
{
    reader->placed = reader->placed && offset == reader->next;
    reader->next = offset;
}

int eddy_log_range_of(const struct eddy_log_reader *reader, size_t column)
{
    for (size_t i = 0; i < reader->layout.indexed_count; i++)
        if (reader->layout.indexed[i] == column)
            return (int)i;
    return -1;
}

bool eddy_log_bound(struct eddy_log_reader *reader, size_t column, int64_t low, int64_t high)
{
    int range = eddy_log_range_of(reader, column);
    if (range >= 0)
        reader->bounds[range] = (struct eddy_log_range){low, high};
    return range >= 0;
}

static bool is_wanted(const struct eddy_log_reader *reader, const struct eddy_log_frame *frame)
{
    for (size_t i = 0; i < reader->layout.indexed_count; i++)
        if (frame->ranges[i].high < reader->bounds[i].low || frame->ranges[i].low > reader->bounds[i].high)
            return false;
    return true;
}

static int place(struct eddy_log_reader *reader, struct eddy_error *err)
{
    uint64_t oldest = 0, holder = 0;
    EDDY_TRY(find_segment(reader, reader->next, &oldest, &holder, err));
    if (reader->next < oldest)
        return eddy_fail(err, ERANGE, "row %" PRIu64 " is no longer kept in the log %s: the oldest left is %" PRIu64,
                         reader->next, reader->folder.path, oldest);
    if (!reader->segment.folder || reader->segment.start.offset != holder)
        EDDY_TRY(enter(reader, holder, err));
    eddy_log_segment_seek(&reader->segment, reader->next);
    reader->placed = true;
    return 0;
}

static int at_end(const struct eddy_log_reader *reader, struct eddy_error *err)
{
    struct stat status;
    return fstat(reader->state_fd, &status) == 0 && status.st_nlink == 0 ? removed(reader, err) : 0;
}

/* Finds the next frame with rows that are wanted, and stays before it. Returns 0 if there is none yet. */
static int find_frame(struct eddy_log_reader *reader, struct eddy_log_frame *frame, struct eddy_error *err)
{
    struct eddy_log_segment *segment = &reader->segment;
    for (;;) {
        if (reader->next >= reader->state.written)
            EDDY_TRY(refresh(reader, err));
        if (reader->next >= reader->state.written)
            return at_end(reader, err);
        if (!reader->placed)
            EDDY_TRY(place(reader, err));
        int status = eddy_log_segment_peek(segment, frame, err);
        if (status == -EBADMSG && segment->next.offset > segment->start.offset) {
            struct eddy_error unused;
            if (enter(reader, segment->next.offset, &unused) >= 0)
                continue;
        }
        EDDY_TRY(status);
        uint64_t end = frame->offset + frame->rows;
        if (end > reader->next && is_wanted(reader, frame))
            return 1;
        reader->next = MAX(reader->next, end);
        eddy_log_segment_pass(segment, frame);
    }
}

/* Follows the chain of symbol frames back from `position`, as far as the one last loaded or to its start. */
static int load_symbols(struct eddy_log_reader *reader, uint64_t position, struct eddy_error *err)
{
    struct eddy_log_unframer *unframer = &reader->unframer;
    uint64_t loaded = reader->ids_position;
    if (position == loaded)
        return 0;
    int64_t had = (int64_t)unframer->last_id, last = 0, first = 1;
    reader->ids_position = unframer->last_id = 0;
    struct eddy_log_frame frame = {.symbols = position};
    while (frame.symbols != 0 && frame.symbols != loaded) {
        char *payload;
        struct eddy_log_range ids = {0};
        EDDY_TRY(eddy_log_segment_header(&reader->segment, frame.symbols, &frame, err));
        EDDY_TRY(eddy_log_segment_load(&reader->segment, &frame, &reader->stored, &payload, err));
        int status = eddy_log_unframe_symbols(unframer, &frame, payload, &ids, err);
        if (status == -EBADMSG || (status == 0 && frame.position != position && ids.high + 1 != first))
            return eddy_log_segment_damaged(&reader->segment, frame.position, err);
        EDDY_TRY(status);
        last = MAX(last, ids.high);
        first = ids.low;
    }
    if (first != (frame.symbols ? had + 1 : 1))
        return eddy_log_segment_damaged(&reader->segment, frame.position, err);
    reader->ids_position = position;
    unframer->last_id = last;
    return 0;
}

static int load_rows(struct eddy_log_reader *reader, const struct eddy_log_frame *frame, struct eddy_log_block *block,
                     struct eddy_error *err)
{
    char *payload;
    EDDY_TRY(load_symbols(reader, frame->symbols, err));
    EDDY_TRY(eddy_log_segment_load(&reader->segment, frame, &reader->stored, &payload, err));
    int status = eddy_log_unframe_rows(&reader->unframer, frame, payload, block, err);
    if (status < 0)
        return status == -EBADMSG ? eddy_log_segment_damaged(&reader->segment, frame->position, err) : status;
    size_t skipped = reader->next - frame->offset;
    block->offset += skipped;
    block->rows.first = eddy_row_at(&block->rows, skipped);
    block->rows.count -= skipped;
    block->marks += skipped;
    return 1;
}

/* Loads the next frame's rows, if there is a `block` for them, and moves past it. */
static int advance(struct eddy_log_reader *reader, struct eddy_log_frame *frame, struct eddy_log_block *block,
                   struct eddy_error *err)
{
    /* What looks like damage may be retention, a cut or a removal just now. Looking afresh tells which. */
    for (int attempt = 0;; attempt++) {
        int status = find_frame(reader, frame, err);
        if (status > 0 && block)
            status = load_rows(reader, frame, block, err);
        if (status > 0) {
            eddy_log_segment_pass(&reader->segment, frame);
            reader->next = frame->offset + frame->rows;
        }
        if (status >= 0)
            return status;
        reader->placed = false;
        eddy_log_segment_close(&reader->segment);
        if (attempt == 2 || (status != -EBADMSG && status != -ENOENT))
            return status;
        EDDY_TRY(refresh(reader, err));
    }
}

int eddy_log_read(struct eddy_log_reader *reader, struct eddy_log_block *block, struct eddy_error *err)
{
    struct eddy_log_frame frame;
    return advance(reader, &frame, block, err);
}

int eddy_log_summarize(struct eddy_log_reader *reader, struct eddy_log_summary *summary, struct eddy_error *err)
{
    struct eddy_log_frame frame = {0};
    int status = advance(reader, &frame, NULL, err);
    *summary = (struct eddy_log_summary){.offset = frame.offset, .count = frame.rows};
    memcpy(summary->ranges, frame.ranges, sizeof frame.ranges);
    return status;
}

/* The last frame of a file leads to all the symbols of that file. */
int eddy_log_intern_symbols(struct eddy_log_reader *reader, uint64_t end, struct eddy_error *err)
{
    for (uint64_t oldest = 0, first = 0; end > oldest; end = first) {
        EDDY_TRY(find_segment(reader, end - 1, &oldest, &first, err));
        struct eddy_log_frame frame = {0};
        eddy_log_seek(reader, end - 1);
        int status = find_frame(reader, &frame, err);
        if (status > 0)
            status = load_symbols(reader, frame.symbols, err);
        if (status < 0 && status != -EBADMSG && status != -ERANGE && status != -ENOENT)
            return status;
    }
    return 0;
}

static int gather_info(struct eddy_log_reader *reader, struct eddy_log_info *info, struct eddy_error *err)
{
    EDDY_TRY(eddy_log_extent(reader, &info->oldest, &info->end, err));
    info->durable = reader->state.flags & EDDY_LOG_SCRATCH ? info->oldest : reader->state.durable;
    info->epoch = reader->state.epoch;
    info->scratch = reader->state.flags & EDDY_LOG_SCRATCH;
    info->atomic = reader->state.flags & EDDY_LOG_ATOMIC;
    const uint64_t *firsts = (const uint64_t *)reader->firsts.data;
    for (size_t i = 0; i < reader->firsts.length / sizeof *firsts; i++) {
        struct stat status;
        if (fstatat(reader->folder.fd, eddy_log_segment_name(firsts[i], EDDY_LOG_ROWS).text, &status, 0) == 0)
            info->bytes += status.st_size;
    }
    struct eddy_log_bytes definition = {0};
    int status = eddy_log_note_read(&reader->folder, EDDY_LOG_DEFINITION, &definition, err);
    info->definition = (eddy_span){definition.data, definition.length};
    info->schema = reader->schema;
    reader->schema = (struct eddy_schema){0};
    return status;
}

int eddy_log_describe(const char *path, struct eddy_log_info *info, struct eddy_error *err)
{
    *info = (struct eddy_log_info){0};
    struct eddy_log_reader *reader = eddy_log_reader_open(path, NULL, err);
    int status = reader ? gather_info(reader, info, err) : -err->code;
    eddy_log_reader_close(reader);
    if (status < 0)
        eddy_log_info_free(info);
    return status;
}

void eddy_log_info_free(struct eddy_log_info *info)
{
    eddy_schema_free(&info->schema);
    free((void *)info->definition.data);
    *info = (struct eddy_log_info){0};
}
