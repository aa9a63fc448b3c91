/* Cuts text into records, and a record of CSV or JSON into the text of its cells. */
#ifndef EDDY_BASE_TEXT_RECORDS_H
#define EDDY_BASE_TEXT_RECORDS_H

#include "base/memory.h"
#include "base/schema.h"

#include <csv.h>

enum { EDDY_COLUMN_HINTS = 2048 };

struct eddy_position {
    size_t at;
    uint64_t line; /* from 1 */
    bool after_cr; /* so an LF that comes next ends no line */
};

struct eddy_piece {
    eddy_span text; /* trimmed, unless it was quoted */
    bool quoted;
    bool is_literal; /* its quotes say that it is text, whatever it spells */
    bool is_number;  /* a bare one of JSON, whose decimal mark is a point whatever the rest of its column has */
};

struct eddy_records {
    eddy_span text;
    bool ended; /* no more text will come, so the last line needs no end */
    struct eddy_position next;
    char delimiter; /* 0 for JSON Lines */

    /* The record just read. Its cells lie in `text` or in `arena`, which the caller resets. */
    struct eddy_piece *cells;
    size_t count, capacity;
    uint64_t line;
    struct eddy_arena arena;

    /* The file's columns; only their names count. JSON adds each new key, and puts its value in that cell. */
    struct eddy_schema columns;
    uint16_t column_hints[EDDY_COLUMN_HINTS]; /* by the hash of a JSON key: the column that it may name */
    bool header_is_quoted;
    struct csv_parser quoted_parser;
    bool quoted_row_ended;
};

/* False if the text is too long for a column's name, or holds a NUL. */
bool eddy_copy_name(eddy_span text, char name[static EDDY_MAX_NAME + 1]);

void eddy_records_init(struct eddy_records *records);
void eddy_records_free(struct eddy_records *records);
/* Gives 1 and the next record that is not empty, or 0 if the text holds no more whole ones. */
int eddy_records_next(struct eddy_records *records, struct eddy_error *err);
bool eddy_records_all_quoted(const struct eddy_records *records);
/* False if the text ends before that line. */
bool eddy_records_skip_to(struct eddy_records *records, uint64_t line);

/* Reads the first records to find the format, the delimiter and the header, and stops at the first row. `wanted` are
 * the names to look for, or NULL. Gives 1, or 0 if it takes more text to tell. */
int eddy_records_find_header(struct eddy_records *records, char delimiter, const struct eddy_schema *wanted,
                             struct eddy_error *err);

#endif
