#include "agent/bridge/wire/parts.h"
#include "ringbuf/log/block.h"
#include "ringbuf/log/log.h"

#include <lz4.h>
#include <string.h>
#include <xxhash.h>

static int damaged(struct eddy_error *err, const char *part)
{
    return eddy_fail(err, EBADMSG, "the binary message is damaged or cut short in its %s", part);
}

static int check_batches(const struct eddy_wire_message *message, struct eddy_error *err)
{
    struct eddy_wire_batch last = {0};
    for (size_t i = 0; i < message->batch_count; i++) {
        if (message->batches[i].end <= last.end || message->batches[i].through <= last.through)
            return damaged(err, "batches");
        last = message->batches[i];
    }
    return last.end <= message->rows.count && last.through <= message->next - message->first ? 0
                                                                                             : damaged(err, "batches");
}

static int intern_symbols(struct eddy_wire *wire, const struct eddy_wire_header *header, eddy_span texts,
                          struct eddy_error *err)
{
    size_t may_know = wire->is_chained ? eddy_wire_symbol_count(wire) : 0, left = texts.length;
    if (header->known_symbols > may_know || header->known_symbols > EDDY_WIRE_CHAIN_SYMBOLS)
        return damaged(err, "symbols");
    wire->ids.length = (header->known_symbols + 1) * sizeof(eddy_symbol);
    const char *at = texts.data;
    for (size_t i = 0; i < header->symbols; i++) {
        uint32_t length = 0;
        if (left < sizeof length)
            return damaged(err, "symbols");
        memcpy(&length, at, sizeof length);
        if (length > left - sizeof length)
            return damaged(err, "symbols");
        eddy_symbol id;
        EDDY_TRY(wire->symbols->intern(wire->symbols, (eddy_span){at + sizeof length, length}, &id, err));
        eddy_buffer_append(&wire->ids, &id, sizeof id);
        at += sizeof length + length;
        left -= sizeof length + length;
    }
    return left == 0 ? 0 : damaged(err, "symbols");
}

static int restore_symbols(struct eddy_wire *wire, struct eddy_rows rows, struct eddy_error *err)
{
    const eddy_symbol *ids = (const eddy_symbol *)wire->ids.data;
    size_t count = eddy_wire_symbol_count(wire);
    EDDY_EACH (struct eddy_field, field, wire->symbol_fields) {
        char *cell = rows.first + field->offset;
#pragma GCC unroll 4
        for (size_t i = 0; i < rows.count; i++, cell += rows.stride) {
            if (*(uint32_t *)cell > count)
                return damaged(err, "rows");
            *(eddy_symbol *)cell = ids[*(uint32_t *)cell];
        }
    }
    return 0;
}

/* Cells take their bytes in order, so a small message cannot stand for a huge table. */
static int restore_spans(struct eddy_wire *wire, struct eddy_rows rows, eddy_span heap, struct eddy_error *err)
{
    size_t used = 0;
    for (size_t i = 0; wire->span_fields.length > 0 && i < rows.count; i++) {
        EDDY_EACH (struct eddy_field, field, wire->span_fields) {
            char *cell = eddy_row_at(&rows, i) + field->offset;
            struct eddy_wire_span span = *(struct eddy_wire_span *)cell;
            if (span.at != (eddy_type_is_array(field->type) ? eddy_wire_aligned(used) : used) ||
                span.length > heap.length)
                return damaged(err, "rows");
            used = span.at + eddy_span_bytes(field->type, (eddy_span){NULL, span.length});
            if (used > heap.length)
                return damaged(err, "rows");
            *(eddy_span *)cell = (eddy_span){(const char *)heap.data + span.at, span.length};
        }
    }
    return 0;
}

static int read_plain(struct eddy_wire *wire, const struct eddy_wire_header *header, eddy_span rest,
                      struct eddy_wire_message *message, struct eddy_error *err)
{
    size_t heap_at = eddy_wire_aligned(header->rows * wire->schema->row_size);
    size_t batches_at = heap_at + eddy_wire_aligned(header->heap_bytes);
    size_t texts_at = batches_at + header->batches * sizeof(struct eddy_wire_batch);
    if (texts_at > rest.length)
        return damaged(err, "header");
    char *body = (char *)rest.data;
    eddy_span texts = {body + texts_at, rest.length - texts_at};
    bool is_rewritten = wire->symbol_fields.length > 0 || wire->span_fields.length > 0;
    if ((uintptr_t)body % EDDY_WIRE_ALIGN || (is_rewritten && !wire->is_chained))
        body = memcpy(eddy_buffer_room(&wire->body, texts_at), body, texts_at);
    message->rows.first = body;
    message->batches = (const struct eddy_wire_batch *)(body + batches_at);
    message->batch_count = header->batches;
    EDDY_TRY(check_batches(message, err));
    EDDY_TRY(restore_spans(wire, message->rows, (eddy_span){body + heap_at, header->heap_bytes}, err));
    EDDY_TRY(intern_symbols(wire, header, texts, err));
    return restore_symbols(wire, message->rows, err);
}

static int unpack_rows(struct eddy_wire *wire, const char *block, size_t size, struct eddy_wire_message *message,
                       struct eddy_error *err)
{
    struct eddy_rows *rows = &message->rows;
    rows->first = eddy_buffer_room(&wire->body, rows->count * rows->stride);
    if (wire->gaps.length > 0)
        memset(rows->first, 0, rows->count * rows->stride);
    uint32_t *marks = eddy_buffer_room(&wire->marks, rows->count * sizeof *marks);
    struct eddy_log_id_map symbols = {(const eddy_symbol *)wire->ids.data, eddy_wire_symbol_count(wire) + 1};
    if (!eddy_log_unpack(wire->schema, block, size, symbols, rows, marks))
        return damaged(err, "rows");
    struct eddy_wire_batch *batch = eddy_buffer_room(&wire->batches, rows->count * sizeof *batch);
    message->batches = batch;
    for (uint32_t i = 0; i < rows->count; i++) {
        *batch = (struct eddy_wire_batch){i + 1, i + 1};
        batch += EDDY_LOG_ENDS_BATCH(marks[i]);
    }
    message->batch_count = batch - message->batches;
    return 0;
}

static int read_packed(struct eddy_wire *wire, const struct eddy_wire_header *header, eddy_span rest,
                       struct eddy_wire_message *message, struct eddy_error *err)
{
    uint64_t checksum;
    size_t size = header->block_bytes, stored_size = header->heap_bytes;
    if (stored_size + sizeof checksum > rest.length || stored_size > size || size > EDDY_WIRE_LIMIT ||
        header->rows > EDDY_WIRE_LIMIT / (wire->schema->row_size + sizeof(struct eddy_wire_batch)))
        return damaged(err, "header");
    const char *stored = rest.data;
    size_t length = rest.length - sizeof checksum;
    memcpy(&checksum, stored + length, sizeof checksum);
    if (checksum != XXH3_64bits(stored - sizeof *header, sizeof *header + length))
        return damaged(err, "checksum");
    /* A block's arrays are aligned from its start, and unpacking reads a word past its end. */
    char *block = eddy_buffer_room(&wire->block, size + sizeof(uint64_t));
    if (stored_size == size)
        memcpy(block, stored, size);
    else if (LZ4_decompress_safe(stored, block, (int)stored_size, (int)size) != (int)size)
        return damaged(err, "rows");
    EDDY_TRY(intern_symbols(wire, header, (eddy_span){stored + stored_size, length - stored_size}, err));
    return unpack_rows(wire, block, size, message, err);
}

int eddy_wire_decode(struct eddy_wire *wire, eddy_span bytes, struct eddy_wire_message *message, struct eddy_error *err)
{
    struct eddy_wire_header header = {0};
    if (bytes.length >= sizeof header)
        memcpy(&header, bytes.data, sizeof header);
    if (memcmp(header.magic, EDDY_WIRE_MAGIC, sizeof header.magic) != 0)
        return eddy_fail(err, ENOMSG, "the message is not in Eddy's binary format");
    if (header.version != EDDY_WIRE_VERSION)
        return eddy_fail(err, EPROTO, "the binary message has format version %d, and this program reads version %d",
                         header.version, EDDY_WIRE_VERSION);
    if (header.tag != wire->header.tag)
        return eddy_fail(err, ENOMSG, "the binary message has other column types than the table");
    if (bytes.length > EDDY_WIRE_LIMIT || header.next < header.first || header.next - header.first < header.rows)
        return damaged(err, "header");
    *message = (struct eddy_wire_message){.rows = {NULL, wire->schema->row_size, header.rows},
                                          .first = header.first,
                                          .next = header.next,
                                          .made_at = header.made_at};
    eddy_span rest = {(const char *)bytes.data + sizeof header, bytes.length - sizeof header};
    return (header.block_bytes ? read_packed : read_plain)(wire, &header, rest, message, err);
}

int eddy_wire_append(const struct eddy_wire_message *message, size_t skip, struct eddy_ring_writer *writer,
                     struct eddy_error *err)
{
    for (size_t i = 0; skip < message->rows.count; i++) {
        size_t end = i < message->batch_count ? message->batches[i].end : message->rows.count;
        if (end <= skip)
            continue;
        struct eddy_rows batch = {eddy_row_at(&message->rows, skip), message->rows.stride, end - skip};
        EDDY_TRY(eddy_ring_writer_append(writer, &batch, err));
        skip = end;
    }
    return 0;
}
