/* Rows to and from CSV and JSON Lines: the one codec of loadText, pub, sub, import and the bridges. */
#ifndef EDDY_BASE_TEXT_CODEC_H
#define EDDY_BASE_TEXT_CODEC_H

#include "base/sink.h"

enum eddy_text_format { EDDY_FORMAT_TABLE, EDDY_FORMAT_CSV, EDDY_FORMAT_JSONL };

/* Reads "table", "csv" or "jsonl". */
int eddy_text_format_parse(const char *name, enum eddy_text_format *format, struct eddy_error *err);

/* A sink that prints rows to `out`, after a header even if there are none. It never flushes or closes `out`.
 * `schema` must outlive it. */
struct eddy_sink *eddy_printer_open(FILE *out, enum eddy_text_format format, const struct eddy_schema *schema,
                                    struct eddy_error *err);

/* Zeroed, the reader works everything out from the file and matches its columns by name. */
struct eddy_reader_options {
    char delimiter;
    const char *encoding; /* an iconv name; UTF-8 if NULL */
    bool by_position;     /* ignore the header's names */
    /* Called now and then with the bytes of the file read so far. */
    void (*progress)(void *context, uint64_t bytes);
    void *context;
};

struct eddy_reader;

/* Opens CSV with a header, or JSON Lines, plain or zstd. The path "-" is standard input. */
struct eddy_reader *eddy_reader_open(const char *path, const struct eddy_reader_options *options,
                                     struct eddy_error *err);
/* Adds the file's columns to an empty `schema`, with types that hold every one of its cells. It reads the
 * file to its end, and keeps a pipe's text in a temporary file for eddy_reader_copy. */
int eddy_reader_infer(struct eddy_reader *reader, struct eddy_schema *schema, struct eddy_error *err);
/* After eddy_reader_infer: whether a column has only NULLs, so that its type is a guess. */
bool eddy_reader_is_blank(const struct eddy_reader *reader, size_t column);
/* Sends every row to `sink`, ending a batch before each wait for a pipe, and at the end. A bad cell stops it, with
 * line and column; `rows` counts those sent before. */
int eddy_reader_copy(struct eddy_reader *reader, struct eddy_sink *sink, uint64_t *rows, struct eddy_error *err);
void eddy_reader_close(struct eddy_reader *reader);

struct eddy_parser;

/* Reads messages that lie in memory. CSV has its cells in the columns' order, with or without their names above them.
 * JSON is objects, one after another or in an array. `schema` must outlive it. */
struct eddy_parser *eddy_parser_open(const struct eddy_schema *schema, enum eddy_text_format format);
/* Gives all the rows of one message, or fails, naming row and column. No message has a bearing on another. The rows
 * last until the next call, and as long as `message`. */
int eddy_parser_read(struct eddy_parser *parser, eddy_span message, struct eddy_rows *rows, struct eddy_error *err);
/* Accepts NULL. */
void eddy_parser_close(struct eddy_parser *parser);

#endif
