/* Turns the payloads of frames that have passed their checksums back into symbols and rows. */
#ifndef EDDY_RINGBUF_LOG_UNFRAMER_H
#define EDDY_RINGBUF_LOG_UNFRAMER_H

#include "ringbuf/log/segment.h"

/* Set the first two and zero the rest. Its calls give -EBADMSG, without filling `err`, for a payload that is unsound.
 */
struct eddy_log_unframer {
    const struct eddy_schema *schema;
    struct eddy_symbols *symbols;
    struct eddy_log_bytes ids; /* what each stored id stands for */
    size_t last_id;            /* that rows may use */
    struct eddy_log_bytes expanded, rows, marks;
};

void eddy_log_unframer_free(struct eddy_log_unframer *unframer);
/* Interns the frame's symbols, and gives its first and last id. */
int eddy_log_unframe_symbols(struct eddy_log_unframer *unframer, const struct eddy_log_frame *frame,
                             const char *payload, struct eddy_log_range *ids, struct eddy_error *err);
/* `payload` is aligned to 16, and may be read 8 bytes past its end. The spans may point into it. */
int eddy_log_unframe_rows(struct eddy_log_unframer *unframer, const struct eddy_log_frame *frame, const char *payload,
                          struct eddy_log_block *block, struct eddy_error *err);

#endif
