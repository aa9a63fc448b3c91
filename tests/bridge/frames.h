/* Puts bytes through every parser of what a peer sends, for the fuzzer and for the seeded test. */
#ifndef EDDY_TESTS_BRIDGE_FRAMES_H
#define EDDY_TESTS_BRIDGE_FRAMES_H

#include "agent/bridge/frame.h"
#include "agent/bridge/wire/parts.h"
#include "base/text/text.h"
#include "script/eval/value.h"

#include <string.h>
#include <xxhash.h>

enum { SAMPLE_FRAMES = 6, SAMPLE_OFFSET = 7 };

/* A kind of every layout, with padding between. */
static inline void add_sample_columns(struct eddy_schema *schema)
{
    struct eddy_error err;
    eddy_schema_add(schema, "sym", EDDY_SYMBOL, &err);
    eddy_schema_add(schema, "n", EDDY_LONG, &err);
    eddy_schema_add(schema, "flag", EDDY_BOOL, &err);
    eddy_schema_add(schema, "text", EDDY_STRING, &err);
    eddy_schema_add(schema, "levels", EDDY_ARRAY(EDDY_DOUBLE), &err);
}

static inline void spell_rows(const struct eddy_schema *schema, const struct eddy_rows *rows, struct eddy_buffer *out)
{
    for (size_t i = 0; i < rows->count; i++) {
        for (const struct eddy_field *field = schema->fields; field < schema->fields + schema->count; field++) {
            eddy_cell_format(out, field->type, eddy_field_load(field, eddy_row_at(rows, i)), EDDY_SPELL_ISO);
            eddy_buffer_printf(out, ";");
        }
    }
}

/* So that an edit reaches the parser of a packed message. */
static inline void mend_checksum(eddy_span message)
{
    struct eddy_wire_header header;
    if (message.length < sizeof header + sizeof(uint64_t))
        return;
    memcpy(&header, message.data, sizeof header);
    size_t length = message.length - sizeof(uint64_t);
    if (header.block_bytes)
        memcpy((char *)message.data + length, &(uint64_t){XXH3_64bits(message.data, length)}, sizeof(uint64_t));
}

/* Returns how many frames were good. It overwrites the bytes. */
static inline size_t parse_frames(eddy_span bytes, const struct eddy_schema *schema, struct eddy_wire *wire)
{
    struct eddy_error err;
    struct eddy_frame frame;
    size_t good = 0;
    for (; eddy_frame_cut(bytes, EDDY_WIRE_LIMIT, &frame, &err) > 0;
         bytes = (eddy_span){(const char *)bytes.data + frame.size, bytes.length - frame.size}) {
        struct eddy_hello hello;
        struct eddy_remote_table table;
        struct eddy_start start;
        struct eddy_wire_message message;
        struct eddy_buffer text = {0};
        good += eddy_hello_parse(&frame, &hello, &err) == 0;
        good += eddy_remote_table_parse(&frame, &table, &err) == 0;
        good += eddy_start_parse(&frame, &start, &err) == 0;
        mend_checksum(frame.body);
        if (frame.kind == EDDY_FRAME_ROWS && eddy_wire_decode(wire, frame.body, &message, &err) == 0) {
            spell_rows(schema, &message.rows, &text);
            good++;
        }
        eddy_buffer_free(&text);
        eddy_schema_free(&table.schema);
        eddy_unref(start.filter);
    }
    return good;
}

static inline void add_frame(struct eddy_buffer *out, enum eddy_frame_kind kind, struct eddy_buffer *body)
{
    eddy_buffer_append(out, &(struct eddy_frame_header){kind, body->length}, sizeof(struct eddy_frame_header));
    eddy_buffer_append(out, body->data, body->length);
    eddy_buffer_append(out, &(uint64_t){0}, -body->length % sizeof(uint64_t));
    eddy_buffer_free(body);
}

struct sample {
    struct eddy_wire *wire;
    struct eddy_rows rows;
};

static inline int add_sample_rows(void *context, size_t goal, struct eddy_error *err)
{
    (void)err;
    struct sample *sample = context;
    size_t count = eddy_wire_add(sample->wire, &sample->rows, goal);
    eddy_wire_end_batch(sample->wire, count - 1, SAMPLE_OFFSET + count - 1);
    return 0;
}

static inline void add_sample_messages(struct eddy_buffer *out, const struct eddy_schema *schema)
{
    struct eddy_error err;
    uint64_t row[8] = {0};
    eddy_symbol_intern((eddy_span){"AAPL", 4}, (eddy_symbol *)row, &err);
    eddy_field_store(&schema->fields[3], row, (eddy_cell){.s = {"text", 4}});
    eddy_field_store(&schema->fields[4], row, (eddy_cell){.s = {(double[]){1, 2}, 2}});
    /* The last is long enough for LZ4. */
    static const struct {
        bool is_packed;
        size_t rows;
    } forms[] = {{false, 3}, {true, 2}, {true, 20}};
    for (size_t i = 0; i < EDDY_COUNT(forms); i++) {
        struct sample sample = {eddy_wire_open(schema, eddy_process_symbols(), EDDY_WIRE_APART),
                                {(char *)row, 0, forms[i].rows}};
        struct eddy_buffer body = {0};
        eddy_span bytes;
        if (forms[i].is_packed) {
            eddy_wire_pack(sample.wire, SAMPLE_OFFSET, EDDY_WIRE_LIMIT, add_sample_rows, &sample, &bytes, &err);
        } else {
            eddy_wire_begin(sample.wire, SAMPLE_OFFSET);
            add_sample_rows(&sample, SIZE_MAX, &err);
            eddy_wire_finish(sample.wire, SAMPLE_OFFSET + forms[i].rows, &bytes, &err);
        }
        eddy_buffer_append(&body, bytes.data, bytes.length);
        add_frame(out, EDDY_FRAME_ROWS, &body);
        eddy_wire_close(sample.wire);
    }
}

/* SAMPLE_FRAMES good ones, for every parser. */
static inline void add_sample_frames(struct eddy_buffer *out, const struct eddy_schema *schema)
{
    struct eddy_error err;
    struct eddy_buffer body = {0};
    eddy_hello_write(&(struct eddy_hello){"ticks", "user", "token"}, &body, &err);
    add_frame(out, EDDY_FRAME_HELLO, &body);
    eddy_remote_table_write(&(struct eddy_remote_table){.schema = *schema, .filter_column = 1}, &body, &err);
    add_frame(out, EDDY_FRAME_TABLE, &body);
    EDDY_HELD struct eddy_value *filter = eddy_tuple_new(0);
    eddy_tuple_push(filter, eddy_int_new(EDDY_INT, 4));
    eddy_tuple_push(filter, eddy_vector_repeat(EDDY_LONG, (eddy_cell){.i = 2}, 2));
    eddy_start_write(&(struct eddy_start){.filter = filter}, &body, &err);
    add_frame(out, EDDY_FRAME_START, &body);
    add_sample_messages(out, schema);
}

#endif
