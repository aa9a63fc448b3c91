#include "ringbuf/log/parcel.h"

#include "ringbuf/log/framer.h"
#include "ringbuf/log/unframer.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define PARCEL_MAGIC "EDDYPRCL"

struct label {
    struct eddy_log_record record;
    uint64_t types; /* a hash of the columns' */
};

struct eddy_parcel {
    struct label label;
    struct eddy_log_options options;
    struct eddy_log_framer framer;
    struct eddy_log_output output;
    struct eddy_log_unframer unframer;
    struct eddy_log_bytes aligned;
    eddy_span source;
    struct eddy_log_segment segment; /* only its layout and its place */
};

struct eddy_parcel *eddy_parcel_new(const struct eddy_schema *schema, struct eddy_symbols *symbols,
                                    struct eddy_error *err)
{
    struct eddy_parcel *parcel = calloc(1, sizeof *parcel);
    if (!parcel) {
        eddy_fail_system(err, ENOMEM, "cannot pack rows");
        return NULL;
    }
    uint64_t *types = &parcel->label.types;
    for (size_t i = 0; i < schema->count; i++)
        *types = XXH3_64bits_withSeed(&schema->fields[i].type, sizeof(eddy_type), *types);
    parcel->label.record = eddy_log_record_of(PARCEL_MAGIC, types, sizeof *types);
    parcel->options = (struct eddy_log_options){.schema = schema, .symbols = symbols};
    parcel->framer.options = &parcel->options;
    parcel->unframer = (struct eddy_log_unframer){.schema = schema, .symbols = symbols};
    parcel->segment.layout = eddy_log_layout_of(schema);
    return parcel;
}

void eddy_parcel_free(struct eddy_parcel *parcel)
{
    if (!parcel)
        return;
    eddy_log_framer_free(&parcel->framer);
    eddy_log_unframer_free(&parcel->unframer);
    free(parcel->output.frames.data);
    free(parcel->output.index.data);
    free(parcel->aligned.data);
    free(parcel);
}

static int emit(struct eddy_parcel *parcel, struct eddy_error *err)
{
    if (parcel->output.frames.length == 0) {
        eddy_log_framer_restart(&parcel->framer);
        parcel->segment.next = (struct eddy_log_place){.position = sizeof parcel->label};
        EDDY_TRY(eddy_log_put(&parcel->output.frames, &parcel->label, sizeof parcel->label, err));
    }
    parcel->output.index.length = 0;
    return eddy_log_framer_emit(&parcel->framer, &parcel->segment, &parcel->output, err);
}

int eddy_parcel_add(struct eddy_parcel *parcel, const struct eddy_rows *rows, const uint32_t *marks,
                    struct eddy_error *err)
{
    for (size_t done = 0; done < rows->count;) {
        struct eddy_rows rest = {eddy_row_at(rows, done), rows->stride, rows->count - done};
        ssize_t taken =
            eddy_log_framer_take(&parcel->framer, &parcel->segment.layout, &rest, marks ? marks + done : NULL, err);
        EDDY_TRY((int)taken);
        done += taken;
        if (done < rows->count)
            EDDY_TRY(emit(parcel, err));
    }
    return 0;
}

int eddy_parcel_seal(struct eddy_parcel *parcel, eddy_span *bytes, struct eddy_error *err)
{
    if (parcel->framer.count > 0)
        *eddy_log_last_mark(&parcel->framer) |= EDDY_LOG_MARK(0, true);
    int status = emit(parcel, err);
    *bytes = (eddy_span){parcel->output.frames.data, parcel->output.frames.length};
    parcel->output.frames.length = 0;
    return status;
}

int eddy_parcel_open(struct eddy_parcel *parcel, eddy_span bytes, struct eddy_error *err)
{
    struct label label = {0};
    if (bytes.length >= sizeof label)
        memcpy(&label, bytes.data, sizeof label);
    if (memcmp(label.record.magic, PARCEL_MAGIC, sizeof label.record.magic) == 0 &&
        label.record.version != EDDY_LOG_VERSION)
        return eddy_fail(err, EPROTO, "it has format version %u, and this program reads version %d",
                         label.record.version, EDDY_LOG_VERSION);
    if (memcmp(&label, &parcel->label, sizeof label) != 0)
        return eddy_fail(err, ENOMSG, "it does not hold rows of this table");
    parcel->source = bytes;
    parcel->segment.next = (struct eddy_log_place){.position = sizeof label};
    parcel->unframer.last_id = 0;
    return 0;
}

/* Returns 1 for a frame of rows, and 0 for one of symbols. */
static int read_frame(struct eddy_parcel *parcel, struct eddy_log_block *block, struct eddy_error *err)
{
    const struct eddy_log_layout *layout = &parcel->segment.layout;
    size_t position = parcel->segment.next.position, left = parcel->source.length - position;
    const char *at = (const char *)parcel->source.data + position;
    struct eddy_log_frame frame;
    if (left < layout->header_size)
        return -EBADMSG;
    memcpy(&frame, at, layout->header_size);
    if (!eddy_log_frame_is_sound(layout, &frame) || frame.position != position ||
        frame.offset != parcel->segment.next.offset || frame.stored_size > left - layout->header_size ||
        XXH3_64bits(at + layout->header_size, frame.stored_size) != frame.payload_checksum)
        return -EBADMSG;
    parcel->aligned.length = 0;
    EDDY_TRY(eddy_log_put(&parcel->aligned, at + layout->header_size, frame.stored_size, err));
    eddy_log_segment_pass(&parcel->segment, &frame);
    if (frame.rows > 0) {
        EDDY_TRY(eddy_log_unframe_rows(&parcel->unframer, &frame, parcel->aligned.data, block, err));
        return 1;
    }
    struct eddy_log_range ids;
    EDDY_TRY(eddy_log_unframe_symbols(&parcel->unframer, &frame, parcel->aligned.data, &ids, err));
    if ((size_t)ids.low != parcel->unframer.last_id + 1)
        return -EBADMSG;
    parcel->unframer.last_id = ids.high;
    return 0;
}

int eddy_parcel_read(struct eddy_parcel *parcel, struct eddy_log_block *block, struct eddy_error *err)
{
    int status = 0;
    while (status == 0 && parcel->segment.next.position < parcel->source.length)
        status = read_frame(parcel, block, err);
    return status == -EBADMSG ? eddy_fail(err, EBADMSG, "its rows are damaged") : status;
}
