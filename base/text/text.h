/* One cell to and from text. */
#ifndef EDDY_BASE_TEXT_TEXT_H
#define EDDY_BASE_TEXT_TEXT_H

#include "base/cell.h"
#include "base/memory.h"

struct eddy_error;

enum eddy_spelling {
    EDDY_SPELL_ISO,    /* 2024-03-01T09:30:00, for files and pipes */
    EDDY_SPELL_SCRIPT, /* 2024.03.01T09:30:00 and 09:30m, as literals and string() have it */
};

/* Appends the cell, unquoted. NULL is nothing, floats round-trip, arrays are [1,,2] or []. */
void eddy_cell_format(struct eddy_buffer *out, eddy_type type, eddy_cell cell, enum eddy_spelling spelling);

/* Reads all of `text` as one cell, in either spelling. Text that is not of the type, or is out of its range, is an
 * error and never NULL. A text cell borrows `text`; an array's elements go to `arena`, which is otherwise unused. */
int eddy_cell_parse(eddy_span text, eddy_type type, struct eddy_arena *arena, eddy_cell *cell, struct eddy_error *err);

#endif
