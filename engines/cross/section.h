/* Rows that are calculated together, side by side, with what one calculation leaves for the next.
 * All of it follows from the engine's table alone, so none of it is saved. */
#ifndef EDDY_ENGINES_CROSS_SECTION_H
#define EDDY_ENGINES_CROSS_SECTION_H

#include "engines/cross/tally.h"
#include "script/ops/stateless/rank.h"

/* Rows in order of one value. A mark is that value as an integer which orders as the rank does. */
struct eddy_ladder {
    struct eddy_value *marks; /* by row */
    struct eddy_buffer rows, sorted_marks, moved;
};

/* Zeroed, it is empty. */
struct eddy_section {
    struct eddy_rows rows;     /* the table's own, or `copies` */
    struct eddy_buffer copies; /* whose spans stay borrowed */

    /* Since its aggregates were last asked for. */
    struct eddy_buffer changed; /* positions */
    bool all_changed;

    struct eddy_tally tally;
    /* Where that cannot follow: a binary tree of states, the root at 1, with a few rows under each leaf. Nothing is
     * subtracted there, so a value that has been replaced leaves no trace. */
    struct eddy_buffer tree;
    size_t leaves; /* a power of two; 0 if the tree must be built afresh */

    struct eddy_ladder *ladders;
    size_t ladder_count;
};

/* The row at `position` is another one now. */
static inline void eddy_section_note(struct eddy_section *section, size_t position)
{
    enum { FEW = 8 };
    if (section->all_changed)
        return;
    *(uint32_t *)eddy_buffer_extend(&section->changed, sizeof(uint32_t)) = (uint32_t)position;
    section->all_changed = section->changed.length / sizeof(uint32_t) > section->rows.count / 4 + FEW;
}

static inline void eddy_section_forget_changes(struct eddy_section *section)
{
    section->changed.length = 0;
    section->all_changed = false;
}

/* Copies in a row. The caller notes it. */
void eddy_section_insert(struct eddy_section *section, size_t row_size, size_t position, const void *row);
void eddy_section_remove(struct eddy_section *section, size_t position);
void eddy_section_clear(struct eddy_section *section);
void eddy_section_free(struct eddy_section *section);

/* Brings the tally up to date, and tells whether its total is the state of all the rows. */
bool eddy_section_follow(struct eddy_section *section, struct eddy_tallying *tallying, struct eddy_stream *streams);

static inline bool eddy_merges_in_tree(const struct eddy_kernel *kernel)
{
    return kernel->mergeable && kernel->buffer_count == 0;
}

/* The state of all its rows, for such a kernel that reads stream 0 alone. NULL after a failure. */
char *eddy_section_merge(struct eddy_section *section, struct eddy_kernel *kernel, struct eddy_stream *streams,
                         struct eddy_error *err);

/* A change on its way from a leaf to the root, where `state` ends as that of all the rows. */
struct eddy_climb {
    char *tree, *state;
    size_t node; /* whose new state it carries; 0 once it changes nothing more */
};

/* In place of eddy_section_note and eddy_section_merge, for a kernel that cannot fail. `state` is zeroed. It does
 * nothing, and gives false, unless the tree is up to date but for climbs. Those must finish before the next merge. */
bool eddy_climb_begin(struct eddy_climb *climb, const struct eddy_section *section, struct eddy_kernel *kernel,
                      struct eddy_stream *streams, size_t position, char *state);
/* Up to EDDY_ENGINE_CHUNK of them, in the order in which they began. */
void eddy_climbs_finish(struct eddy_climb *climbs, size_t count, const struct eddy_kernel *kernel);

/* Tells whether `to` has changed. Wider loads would wait for the words that were just stored to reach the cache. */
static inline bool eddy_copy_state(char *to, const char *from, size_t size)
{
    uint64_t difference = 0;
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = *(const volatile uint64_t *)(from + at);
        difference |= word ^ *(uint64_t *)(to + at);
        *(uint64_t *)(to + at) = word;
    }
    return difference != 0;
}

/* Ranks `values`, a LONG or a DOUBLE for each row. Only those that differ from the last call's are sorted. */
void eddy_section_rank(struct eddy_section *section, size_t index, const struct eddy_ranking *ranking, eddy_type type,
                       const void *values, void *ranks);

#endif
