/* What a strategy needs to run against a replay as it runs live. */
#include "base/mixed.h"
#include "ringbuf/gate.h"
#include "sdk/sub.h"

#include <stdlib.h>

int64_t eddy_now(void)
{
    int64_t time = eddy_gate_time();
    return time == EDDY_NULL_INT ? eddy_local_ns() : time;
}

struct eddy_decoder {
    struct eddy_namespace *space;
    struct eddy_mixed encoding;
    char *row; /* then the room for its arrays */
    size_t row_size, room;
};

eddy_decoder *eddy_decoder_open(const eddy_sub *sub, const eddy_column *columns)
{
    eddy_decoder *decoder = calloc(1, sizeof *decoder);
    if (!decoder) {
        eddy_sdk_fail_with(ENOMEM, "there is no memory for a decoder");
        return NULL;
    }
    decoder->space = eddy_namespace_retain(eddy_ring_namespace(sub->table.ring));
    struct eddy_schema schema = {0};
    struct eddy_error err;
    int status = eddy_sdk_describe(columns, &schema, &err);
    if (status >= 0)
        status = eddy_mixed_init(&decoder->encoding, &schema, eddy_namespace_symbols(decoder->space), &err);
    decoder->row_size = MAX(schema.row_size, columns->row_size);
    eddy_schema_free(&schema);
    if (status >= 0)
        return decoder;
    eddy_decoder_close(decoder);
    eddy_sdk_fail(&err);
    return NULL;
}

void eddy_decoder_close(eddy_decoder *decoder)
{
    if (!decoder)
        return;
    eddy_mixed_free(&decoder->encoding);
    eddy_namespace_close(decoder->space);
    free(decoder->row);
    free(decoder);
}

const void *eddy_decode(eddy_decoder *decoder, eddy_span blob)
{
    size_t needed = decoder->row_size + eddy_mixed_scratch(&decoder->encoding, blob);
    if (needed > decoder->room) {
        free(decoder->row);
        decoder->row = calloc(2, needed);
        decoder->room = decoder->row ? 2 * needed : 0;
    }
    struct eddy_error err;
    if (!decoder->row)
        eddy_sdk_fail_with(ENOMEM, "there is no memory to decode a row");
    else if (eddy_mixed_decode(&decoder->encoding, blob, decoder->row, decoder->row + decoder->row_size, &err) < 0)
        eddy_sdk_fail(&err);
    else
        return decoder->row;
    return NULL;
}
