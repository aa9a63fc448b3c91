/* The text of a file or pipe: decompressed, converted to UTF-8, and without its byte-order mark. */
#ifndef EDDY_BASE_TEXT_SOURCE_H
#define EDDY_BASE_TEXT_SOURCE_H

#include "base/memory.h"
#include "base/text/codec.h"

#include <iconv.h>
#include <sys/types.h>

struct eddy_source {
    struct eddy_buffer text; /* the caller removes what it has used */
    bool ended;
    bool seekable;
    uint64_t bytes_read;

    int fd;
    off_t start;
    bool sniffed, past_mark, inside_frame;
    struct eddy_buffer raw;     /* read, and not yet decompressed */
    struct eddy_buffer encoded; /* decompressed, and not yet converted */
    struct ZSTD_DCtx_s *zstd;
    bool zstd_has_more;
    iconv_t iconv;
    const char *encoding;
};

/* Close it after a failure too. */
int eddy_source_open(struct eddy_source *source, const char *path, const char *encoding, struct eddy_error *err);
/* Waits for input, then takes what is there until `text` has grown by about `wanted` bytes. It may not grow at all. */
int eddy_source_fill(struct eddy_source *source, size_t wanted, struct eddy_error *err);
/* Copies a pipe that has not been read to an unnamed file, and reads that instead. */
int eddy_source_make_seekable(struct eddy_source *source, struct eddy_error *err);
int eddy_source_rewind(struct eddy_source *source, struct eddy_error *err);
void eddy_source_close(struct eddy_source *source);

/* Removes the first `count` bytes. */
void eddy_buffer_drop(struct eddy_buffer *buffer, size_t count);

#endif
