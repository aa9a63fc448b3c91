#include "ringbuf/log/unframer.h"

#include "ringbuf/log/block.h"

#include <lz4.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void eddy_log_unframer_free(struct eddy_log_unframer *unframer)
{
    free(unframer->ids.data);
    free(unframer->expanded.data);
    free(unframer->rows.data);
    free(unframer->marks.data);
}

/* What it adds is zero: the padding between cells, and the id of the empty symbol. */
static char *zeroed_room(struct eddy_log_bytes *bytes, size_t size, struct eddy_error *err)
{
    size_t had = bytes->capacity;
    char *room = eddy_log_room(bytes, size, err);
    if (room)
        memset(room + had, 0, bytes->capacity - had);
    return room;
}

/* A symbol frame is never compressed, so no id exceeds the bytes that precede its frame's end. */
int eddy_log_unframe_symbols(struct eddy_log_unframer *unframer, const struct eddy_log_frame *frame,
                             const char *payload, struct eddy_log_range *ids, struct eddy_error *err)
{
    uint32_t head[2] = {0}, length;
    memcpy(head, payload, MIN(sizeof head, frame->stored_size));
    uint64_t end_id = (uint64_t)head[0] + head[1];
    if (frame->stored_size < sizeof head || head[0] == 0 || end_id > frame->position + frame->stored_size)
        return -EBADMSG;
    eddy_symbol *known = (eddy_symbol *)zeroed_room(&unframer->ids, end_id * sizeof *known, err);
    if (!known)
        return -ENOMEM;
    const char *at = payload + sizeof head, *end = payload + frame->stored_size;
    for (uint64_t id = head[0]; id < end_id; id++, at += sizeof length + length) {
        memcpy(&length, at, sizeof length);
        if ((size_t)(end - at) < sizeof length + length)
            return -EBADMSG;
        EDDY_TRY(
            unframer->symbols->intern(unframer->symbols, (eddy_span){at + sizeof length, length}, &known[id], err));
    }
    *ids = (struct eddy_log_range){head[0], (int64_t)end_id - 1};
    return 0;
}

int eddy_log_unframe_rows(struct eddy_log_unframer *unframer, const struct eddy_log_frame *frame, const char *payload,
                          struct eddy_log_block *block, struct eddy_error *err)
{
    if (frame->flags & EDDY_FRAME_LZ4) {
        char *expanded = eddy_log_room(&unframer->expanded, frame->size, err);
        if (!expanded)
            return -ENOMEM;
        if (LZ4_decompress_safe(payload, expanded, (int)frame->stored_size, (int)frame->size) != (int)frame->size)
            return -EBADMSG;
        payload = expanded;
    }
    size_t stride = unframer->schema->row_size;
    struct eddy_rows rows = {zeroed_room(&unframer->rows, frame->rows * stride, err), stride, frame->rows};
    uint32_t *marks = (uint32_t *)eddy_log_room(&unframer->marks, frame->rows * sizeof *marks, err);
    struct eddy_log_id_map ids = {(eddy_symbol *)zeroed_room(&unframer->ids, sizeof(eddy_symbol), err),
                                  unframer->last_id + 1};
    if (!rows.first || !marks || !ids.ids)
        return -ENOMEM;
    *block = (struct eddy_log_block){frame->offset, rows, marks};
    return eddy_log_unpack(unframer->schema, payload, frame->size, ids, &rows, marks) ? 0 : -EBADMSG;
}
