#include "script/ops/stateful/ordered.h"

#include "script/ops/stateful/windows.h"

struct arrival {
    int64_t time;
    struct eddy_place_in_order place;
};

eddy_key eddy_ordered_key(const struct eddy_ordered *rows, size_t rank)
{
    return rows->keys ? rows->keys[rank] : eddy_tree_select(&rows->tree, rank).key;
}

/* A search without branches to mispredict. */
size_t eddy_count_below(const uint64_t *keys, size_t count, uint64_t key, bool inclusive)
{
    if (count == 0 || (inclusive && key == UINT64_MAX))
        return count;
    const uint64_t *first = keys;
    for (key += inclusive; count > 1; count -= count / 2)
        first += first[count / 2 - 1] < key ? count / 2 : 0;
    return (size_t)(first - keys) + (*first < key);
}

size_t eddy_ordered_rank(const struct eddy_ordered *rows, eddy_key key, bool inclusive)
{
    return rows->keys ? eddy_count_below(rows->keys, rows->count, (uint64_t)key, inclusive)
                      : eddy_tree_rank(&rows->tree, key, inclusive);
}

static struct eddy_ordered slide_array(size_t window, struct eddy_recent *recent, uint64_t *ring, uint64_t *sorted,
                                       uint64_t key)
{
    size_t filled = recent->filled;
    size_t from = filled < window ? recent->filled++ : eddy_count_below(sorted, filled, ring[recent->next], false);
    size_t to = eddy_count_below(sorted, filled, key, false);
    to -= to > from;
    eddy_make_way(sorted, sizeof key, from, to);
    sorted[to] = ring[recent->next] = key;
    recent->next = recent->next + 1 == window ? 0 : recent->next + 1;
    size_t nulls = sorted[0] ? 0 : eddy_count_below(sorted, recent->filled, 0, true);
    return (struct eddy_ordered){recent->filled - nulls, .keys = sorted + nulls};
}

struct eddy_ordered eddy_slide_tree(const struct eddy_site *site, struct eddy_tree_window *window, eddy_key key,
                                    int64_t now, const struct eddy_accumulator *accumulator, const eddy_cell *cells)
{
    struct eddy_tree tree = {&window->nodes, accumulator, site};
    while (eddy_queue_bytes(&window->arrivals) > 0) {
        const struct arrival *oldest = eddy_queue_front(&window->arrivals);
        if (!eddy_expired(oldest->time, now, EDDY_SITE_WINDOW(site)))
            break;
        eddy_tree_remove(&tree, oldest->place);
        eddy_queue_pop(&window->arrivals, sizeof *oldest);
    }
    if (key || (EDDY_SITE_OPTIONS(site) & EDDY_KEEP_NULL)) {
        window->rows++;
        struct eddy_place_in_order place = {key,
                                            EDDY_SITE_OPTIONS(site) & EDDY_LATEST_TIE ? -window->rows : window->rows};
        eddy_tree_insert(&tree, place, cells);
        if (EDDY_SITE_WINDOW(site) > 0)
            *(struct arrival *)eddy_queue_push(&window->arrivals, sizeof(struct arrival)) =
                (struct arrival){now, place};
    }
    return (struct eddy_ordered){eddy_tree_size(&tree), .tree = tree};
}

struct eddy_ordered eddy_slide_in_order(const struct eddy_site *site, void *state, const eddy_cell *in)
{
    eddy_key key = eddy_key_of(EDDY_SITE_X_TYPE(site), in[0]);
    size_t window = (size_t)EDDY_SITE_WINDOW(site);
    if (!(EDDY_SITE_OPTIONS(site) & EDDY_IN_ARRAY))
        return eddy_slide_tree(site, state, key, in[1].i, NULL, NULL);
    if (window <= EDDY_SHORT_WINDOW) {
        struct eddy_array_window *rows = state;
        return slide_array(window, &rows->recent, rows->keys, rows->keys + window, (uint64_t)key);
    }
    struct eddy_long_array_window *rows = state;
    if (rows->recent.filled < window) {
        eddy_buffer_extend(&rows->ring, sizeof(uint64_t));
        eddy_buffer_extend(&rows->sorted, sizeof(uint64_t));
    }
    return slide_array(window, &rows->recent, (uint64_t *)rows->ring.data, (uint64_t *)rows->sorted.data,
                       (uint64_t)key);
}
