#include "base/text/source.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum { CHUNK_BYTES = 1 << 17, MAGIC_BYTES = 4, MOST_UTF8_BYTES_PER_BYTE = 4 };

#define NO_ICONV ((iconv_t)-1)

void eddy_buffer_drop(struct eddy_buffer *buffer, size_t count)
{
    buffer->length -= count;
    if (count > 0)
        memmove(buffer->data, buffer->data + count, buffer->length);
}

int eddy_source_open(struct eddy_source *source, const char *path, const char *encoding, struct eddy_error *err)
{
    *source = (struct eddy_source){.iconv = NO_ICONV, .encoding = encoding};
    eddy_buffer_grow(&source->text, CHUNK_BYTES);
    source->fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (source->fd < 0 || fstat(source->fd, &status) != 0)
        return eddy_fail_system(err, errno, "cannot open '%s'", path);
    if (S_ISDIR(status.st_mode))
        return eddy_fail_system(err, EISDIR, "cannot read '%s'", path);
    source->seekable = S_ISREG(status.st_mode);
    source->start = source->seekable ? lseek(source->fd, 0, SEEK_CUR) : 0;
    if (encoding)
        source->iconv = iconv_open("UTF-8", encoding);
    if (!encoding || source->iconv != NO_ICONV)
        return 0;
    eddy_fail(err, EINVAL, "unknown encoding '%s'", encoding);
    return eddy_error_help(err, "`iconv -l` lists the names");
}

static bool is_readable(const struct eddy_source *source, int timeout_ms)
{
    return source->seekable || poll(&(struct pollfd){.fd = source->fd, .events = POLLIN}, 1, timeout_ms) > 0;
}

/* Returns the bytes read, which are none at the end. A signal that the process handles ends the wait with EINTR. */
static int read_chunk(struct eddy_source *source, struct eddy_buffer *into, struct eddy_error *err)
{
    ssize_t count;
    do
        count = read(source->fd, eddy_buffer_room(into, CHUNK_BYTES), CHUNK_BYTES);
    while (count < 0 && errno == EAGAIN && is_readable(source, -1));
    if (count < 0)
        return eddy_fail_system(err, errno, "cannot read");
    into->length += (size_t)count;
    source->bytes_read += (size_t)count;
    return (int)count;
}

/* Reads enough to tell a zstd frame, or the skippable frame that pzstd starts with, from text. */
static int sniff(struct eddy_source *source, struct eddy_buffer *plain, struct eddy_error *err)
{
    struct eddy_buffer *raw = &source->raw;
    int count;
    do {
        count = read_chunk(source, raw, err);
        EDDY_TRY(count);
    } while (count > 0 && raw->length < MAGIC_BYTES);
    source->sniffed = true;
    if (raw->length >= MAGIC_BYTES &&
        (memcmp(raw->data, "\x28\xb5\x2f\xfd", MAGIC_BYTES) == 0 || memcmp(raw->data, "P*M\x18", MAGIC_BYTES) == 0)) {
        source->zstd = ZSTD_createDCtx();
        return source->zstd ? 0 : eddy_fail_system(err, ENOMEM, "cannot decompress");
    }
    eddy_buffer_append(plain, raw->data, raw->length);
    raw->length = 0;
    source->ended = count == 0;
    return 0;
}

static int decompress(struct eddy_source *source, struct eddy_buffer *plain, struct eddy_error *err)
{
    if (source->raw.length == 0 && !source->zstd_has_more) {
        EDDY_TRY(read_chunk(source, &source->raw, err));
        source->ended = source->raw.length == 0;
        if (source->ended)
            return source->inside_frame ? eddy_fail(err, EINVAL, "the zstd data is cut short") : 0;
    }
    ZSTD_inBuffer in = {source->raw.data, source->raw.length, 0};
    ZSTD_outBuffer out = {eddy_buffer_room(plain, CHUNK_BYTES), CHUNK_BYTES, 0};
    size_t left = ZSTD_decompressStream(source->zstd, &out, &in);
    if (ZSTD_isError(left))
        return eddy_fail(err, EINVAL, "cannot decompress: %s", ZSTD_getErrorName(left));
    plain->length += out.pos;
    eddy_buffer_drop(&source->raw, in.pos);
    source->inside_frame = left != 0;
    source->zstd_has_more = source->inside_frame && out.pos == out.size;
    return 0;
}

static int convert(struct eddy_source *source, struct eddy_error *err)
{
    struct eddy_buffer *encoded = &source->encoded;
    while (encoded->length > 0) {
        size_t left = encoded->length, room = MOST_UTF8_BYTES_PER_BYTE * left + CHUNK_BYTES;
        char *in = encoded->data, *out = eddy_buffer_room(&source->text, room);
        int code = iconv(source->iconv, &in, &left, &out, &room) == (size_t)-1 ? errno : 0;
        source->text.length = (size_t)(out - source->text.data);
        eddy_buffer_drop(encoded, encoded->length - left);
        if (code == EILSEQ || (code == EINVAL && source->ended))
            return eddy_fail(err, EILSEQ, "the text is not valid %s", source->encoding);
        if (code == EINVAL) /* the rest of this character is still to come */
            break;
    }
    return 0;
}

static int advance(struct eddy_source *source, struct eddy_error *err)
{
    struct eddy_buffer *plain = source->encoding ? &source->encoded : &source->text;
    if (!source->sniffed) {
        EDDY_TRY(sniff(source, plain, err));
    } else if (source->zstd) {
        EDDY_TRY(decompress(source, plain, err));
    } else {
        int count = read_chunk(source, plain, err);
        EDDY_TRY(count);
        source->ended = count == 0;
    }
    EDDY_TRY(convert(source, err));
    if (!source->past_mark && source->text.length > 0) {
        source->past_mark = true;
        if (source->text.length >= 3 && memcmp(source->text.data, "\xef\xbb\xbf", 3) == 0)
            eddy_buffer_drop(&source->text, 3);
    }
    return 0;
}

int eddy_source_fill(struct eddy_source *source, size_t wanted, struct eddy_error *err)
{
    size_t goal = source->text.length + wanted;
    do
        EDDY_TRY(advance(source, err));
    while (!source->ended && source->text.length < goal &&
           (source->raw.length > 0 || source->zstd_has_more || is_readable(source, 0)));
    return 0;
}

int eddy_source_make_seekable(struct eddy_source *source, struct eddy_error *err)
{
    if (source->seekable)
        return 0;
    FILE *copy = tmpfile();
    if (!copy)
        return eddy_fail_system(err, errno, "cannot make a temporary file");
    int status;
    while ((status = read_chunk(source, &source->raw, err)) > 0 && fwrite(source->raw.data, (size_t)status, 1, copy))
        source->raw.length = 0;
    if (status > 0 || (status == 0 && (fflush(copy) != 0 || dup3(fileno(copy), source->fd, O_CLOEXEC) < 0)))
        status = eddy_fail_system(err, errno, "cannot keep the input in a temporary file");
    fclose(copy);
    source->seekable = status == 0;
    return status < 0 ? status : eddy_source_rewind(source, err);
}

int eddy_source_rewind(struct eddy_source *source, struct eddy_error *err)
{
    if (lseek(source->fd, source->start, SEEK_SET) < 0)
        return eddy_fail_system(err, errno, "cannot read the file again");
    ZSTD_freeDCtx(source->zstd);
    source->zstd = NULL;
    if (source->encoding)
        iconv(source->iconv, NULL, NULL, NULL, NULL);
    source->text.length = source->raw.length = source->encoded.length = source->bytes_read = 0;
    source->ended = source->sniffed = source->past_mark = source->inside_frame = source->zstd_has_more = false;
    return 0;
}

void eddy_source_close(struct eddy_source *source)
{
    if (source->fd >= 0)
        close(source->fd);
    if (source->iconv != NO_ICONV)
        iconv_close(source->iconv);
    ZSTD_freeDCtx(source->zstd);
    eddy_buffer_free(&source->text);
    eddy_buffer_free(&source->raw);
    eddy_buffer_free(&source->encoded);
}
