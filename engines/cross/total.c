/* The state of a section's aggregates, from what has changed since the last one. */
#include "engines/cross/section.h"

#include "engines/core/engine.h"

#include <string.h>
#include <sys/param.h>

/* Past this many changed rows, one pass selects a percentile sooner than they are all put in order. */
enum { LEAF_ROWS = 4, MOST_SORTED_IN = 64 };

bool eddy_section_follow(struct eddy_section *section, struct eddy_tallying *tallying, struct eddy_stream *streams)
{
    struct eddy_tally *tally = &section->tally;
    const uint32_t *changed = (const uint32_t *)section->changed.data;
    size_t count = section->all_changed ? section->rows.count : section->changed.length / sizeof *changed;
    tally->pause -= MIN(tally->pause, count);
    if (section->all_changed || (tallying->kernel->buffer_count > 0 && count > MOST_SORTED_IN))
        return tally->follows = false;
    for (size_t i = 0; tally->follows && i < count; i++) {
        struct eddy_rows row = {eddy_row_at(&section->rows, changed[i]), 0, 1};
        eddy_tally_set(tally, tallying, changed[i], eddy_tallying_terms(tallying, &row, streams));
    }
    if (!tally->follows && tally->pause == 0)
        eddy_tally_begin(tally, tallying, &section->rows, streams);
    if (tally->follows) {
        section->leaves = 0;
        eddy_section_forget_changes(section);
    }
    return tally->follows;
}

/* Runs the rows of `count` leaves, from `first` on, into their states, which are new. */
static int fill_leaves(struct eddy_section *section, struct eddy_kernel *kernel, struct eddy_stream *streams,
                       size_t first, size_t count, struct eddy_error *err)
{
    char *states[256];
    size_t end = MIN((first + count) * LEAF_ROWS, section->rows.count);
    for (size_t row = first * LEAF_ROWS, rows; row < end; row += rows) {
        rows = MIN(end - row, EDDY_COUNT(states));
        for (size_t i = 0; i < rows; i++)
            states[i] = section->tree.data + (section->leaves + (row + i) / LEAF_ROWS) * kernel->state_size;
        streams[0] = (struct eddy_stream){eddy_row_at(&section->rows, row), section->rows.stride};
        EDDY_TRY(kernel->step(kernel, states, streams, rows, err));
    }
    return 0;
}

static void join_children(const struct eddy_kernel *kernel, char *tree, size_t node)
{
    size_t size = kernel->state_size;
    kernel->merge(kernel, tree + node * size, tree + 2 * node * size, tree + (2 * node + 1) * size);
}

static int build_tree(struct eddy_section *section, struct eddy_kernel *kernel, struct eddy_stream *streams,
                      struct eddy_error *err)
{
    for (section->leaves = 1; section->leaves * LEAF_ROWS < section->rows.count;)
        section->leaves *= 2;
    size_t half = section->leaves * kernel->state_size;
    section->tree.length = 0;
    memset((char *)eddy_buffer_extend(&section->tree, 2 * half) + half, 0, half);
    EDDY_TRY(fill_leaves(section, kernel, streams, 0, section->leaves, err));
    for (size_t node = section->leaves - 1; node > 0; node--)
        join_children(kernel, section->tree.data, node);
    return 0;
}

static int mend_tree(struct eddy_section *section, struct eddy_kernel *kernel, struct eddy_stream *streams,
                     struct eddy_error *err)
{
    EDDY_EACH (uint32_t, position, section->changed) {
        size_t node = section->leaves + *position / LEAF_ROWS;
        memset(section->tree.data + node * kernel->state_size, 0, kernel->state_size);
        EDDY_TRY(fill_leaves(section, kernel, streams, *position / LEAF_ROWS, 1, err));
        while (node /= 2)
            join_children(kernel, section->tree.data, node);
    }
    return 0;
}

char *eddy_section_merge(struct eddy_section *section, struct eddy_kernel *kernel, struct eddy_stream *streams,
                         struct eddy_error *err)
{
    size_t leaves = section->leaves, changed = section->changed.length / sizeof(uint32_t);
    bool mends = !section->all_changed && leaves * LEAF_ROWS >= section->rows.count &&
                 changed * ((size_t)__builtin_ctzl(leaves) + 1) <= 2 * leaves;
    int status = mends ? mend_tree(section, kernel, streams, err) : build_tree(section, kernel, streams, err);
    eddy_section_forget_changes(section);
    if (status < 0)
        section->leaves = 0;
    return status < 0 ? NULL : section->tree.data + kernel->state_size;
}

bool eddy_climb_begin(struct eddy_climb *climb, const struct eddy_section *section, struct eddy_kernel *kernel,
                      struct eddy_stream *streams, size_t position, char *state)
{
    if (section->all_changed || section->changed.length > 0 || section->leaves * LEAF_ROWS < section->rows.count)
        return false;
    size_t first = position - position % LEAF_ROWS;
    char *states[LEAF_ROWS];
    for (size_t i = 0; i < LEAF_ROWS; i++)
        states[i] = state;
    streams[0] = (struct eddy_stream){eddy_row_at(&section->rows, first), section->rows.stride};
    kernel->step(kernel, states, streams, MIN(section->rows.count - first, LEAF_ROWS), NULL);
    *climb = (struct eddy_climb){section->tree.data, state, section->leaves + position / LEAF_ROWS};
    return true;
}

/* All take one level before any takes the next, so no merge waits for the one before it. Each still finds its sibling
 * as the climbs before it left it. */
void eddy_climbs_finish(struct eddy_climb *climbs, size_t count, const struct eddy_kernel *kernel)
{
    struct eddy_climb *going[EDDY_ENGINE_CHUNK];
    size_t size = kernel->state_size, left = 0;
    for (size_t i = 0; i < count; i++) {
        going[left] = &climbs[i];
        left += climbs[i].node > 1;
    }
    while (left > 0) {
        size_t before = left;
        left = 0;
        for (size_t i = 0; i < before; i++) {
            struct eddy_climb *climb = going[left] = going[i];
            size_t node = climb->node;
            bool differs = eddy_copy_state(climb->tree + node * size, climb->state, size);
            size_t next = climb->node = node / 2 & -(size_t)differs; /* a branch here cannot be predicted */
            left += next > 1;
            const char *pair = climb->tree + (node - node % 2) * size;
            kernel->merge(kernel, climb->state, pair, pair + size);
        }
    }
    for (struct eddy_climb *climb = climbs; climb < climbs + count; climb++) {
        char *root = climb->tree + size;
        eddy_copy_state(climb->node ? root : climb->state, climb->node ? climb->state : root, size);
    }
}
