/* A pane is a key's share of one step. The newest one's states lie in the key's entry, and earlier ones in a list. */
#ifndef EDDY_ENGINES_WINDOW_PANES_H
#define EDDY_ENGINES_WINDOW_PANES_H

#include "engines/window/window.h"

struct eddy_pane {
    int64_t step;
    char states[];
};

struct eddy_panes {
    struct eddy_buffer list; /* by rising step */
    size_t dropped;          /* bytes at its start */
};

/* Of an EDDY_LANE_MERGED, in a key's entry; sliding.c explains it. */
struct eddy_merging {
    int64_t split, back_end;
    bool has_split;
    _Alignas(8) char back[];
};

/* The last columns of a kept row. */
struct eddy_kept_steps {
    int64_t own;
    int64_t arrival; /* its key's `current` when it came; this never falls from row to row */
};

/* The panes that are listed, up to `end`. */
struct eddy_pane_range {
    char *first, *end;
};

static inline struct eddy_panes *eddy_panes_of(const struct eddy_window *window, const struct eddy_window_key *key)
{
    return (struct eddy_panes *)((char *)key + window->panes_at);
}

static inline int64_t eddy_pane_step(const char *pane)
{
    return ((const struct eddy_pane *)pane)->step;
}

static inline struct eddy_deque *eddy_kept_rows(const struct eddy_window *window, const struct eddy_window_key *key)
{
    return (struct eddy_deque *)((char *)key + window->kept_at);
}

static inline struct eddy_kept_steps *eddy_kept_steps(const struct eddy_window *window, char *row)
{
    return (struct eddy_kept_steps *)(row + window->kept_steps_at);
}

/* The first of `count` items of `size` bytes whose rising number, at `numbers` for the first, is at least `least`. */
size_t eddy_first_at_least(const char *numbers, size_t size, size_t count, int64_t least);

/* The listed panes from `step` on. */
static inline struct eddy_pane_range eddy_panes_from(const struct eddy_window *window,
                                                     const struct eddy_window_key *key, int64_t step)
{
    const struct eddy_panes *panes = eddy_panes_of(window, key);
    size_t size = window->pane_layout.size, bytes = panes->list.length - panes->dropped;
    char *first = panes->list.data + panes->dropped, *end = first + bytes;
    if (bytes > 0 && eddy_pane_step(first) < step)
        first += size * eddy_first_at_least(first, size, bytes / size, step);
    return (struct eddy_pane_range){first, end};
}

#endif
