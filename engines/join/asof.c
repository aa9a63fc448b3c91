/* The loop of an asof join that only its key clocks release: the ordered core's rules, with all else left out.
 * A waiting left row is at or after its key's newest right row, which is therefore its partner unless another comes. */
#include "engines/join/ordered.h"

#include <sys/param.h>

enum { FETCH_ROWS_AHEAD = 4, FETCH_ENTRY_AHEAD = 10, LEAST_PLAIN = 16, MOST_PLAIN = 32 };

/* What the loop reads, in a local, since the compiler must assume that any store changes the join. */
struct layout {
    size_t rows_at[2], row_size[2], time_at[2];
};

EDDY_INLINE struct eddy_deque *rows_of(const struct layout *layout, struct eddy_ordered_key *key, size_t port)
{
    return (struct eddy_deque *)((char *)key + layout->rows_at[port]);
}

EDDY_INLINE int64_t time_of(const struct eddy_join *join, const struct layout *layout, size_t port, const char *row,
                            bool is_plain)
{
    return is_plain ? *(const int64_t *)(row + layout->time_at[port]) : eddy_join_time(&join->sides[port], row);
}

EDDY_INLINE void copy_row(char *to, const char *from, size_t size, bool is_plain)
{
    if (is_plain && (size < LEAST_PLAIN || size > MOST_PLAIN))
        __builtin_unreachable();
    eddy_row_copy(to, from, size);
}

EDDY_INLINE int keep(struct eddy_join *join, const struct layout *layout, struct eddy_deque *deque, size_t port,
                     const char *row, bool is_plain, struct eddy_error *err)
{
    if (is_plain) {
        copy_row(eddy_deque_extend(deque, layout->row_size[port]), row, layout->row_size[port], true);
        return 0;
    }
    if (port == EDDY_RIGHT)
        EDDY_TRY(eddy_join_settle(join, port, err));
    eddy_deque_push(deque, &join->sides[port].kept, row);
    return 0;
}

EDDY_INLINE int write_pair(struct eddy_join *join, const struct layout *layout, const char *left, const char *right,
                           bool is_plain, struct eddy_error *err)
{
    size_t index = join->staged, left_size = layout->row_size[EDDY_LEFT], right_size = layout->row_size[EDDY_RIGHT];
    copy_row(join->stages[EDDY_LEFT].first + index * left_size, left, left_size, is_plain);
    copy_row(join->stages[EDDY_RIGHT].first + index * right_size, right, right_size, is_plain);
    return eddy_join_count_staged(join, err);
}

EDDY_INLINE int take_left(struct eddy_join *join, const struct layout *layout, struct eddy_ordered_key *key,
                          const char *row, int64_t time, bool is_plain, struct eddy_error *err)
{
    if (eddy_biased(time) >= key->newest[EDDY_RIGHT])
        return keep(join, layout, rows_of(layout, key, EDDY_LEFT), EDDY_LEFT, row, is_plain, err);
    /* The newest right row is later, and so ends this search. */
    struct eddy_deque *right = rows_of(layout, key, EDDY_RIGHT);
    const char *partner = join->sides[EDDY_RIGHT].nulls, *next = eddy_deque_front(right);
    for (; time_of(join, layout, EDDY_RIGHT, next, is_plain) <= time; next += layout->row_size[EDDY_RIGHT])
        partner = next;
    if (next != eddy_deque_front(right))
        right->head = (size_t)(partner - right->rows.data);
    return write_pair(join, layout, row, partner, is_plain, err);
}

EDDY_INLINE int take_right(struct eddy_join *join, const struct layout *layout, struct eddy_ordered_key *key,
                           const char *row, int64_t time, bool is_plain, struct eddy_error *err)
{
    struct eddy_deque *left = rows_of(layout, key, EDDY_LEFT), *right = rows_of(layout, key, EDDY_RIGHT);
    size_t end = right->rows.length, size = layout->row_size[EDDY_RIGHT], newest = end ? end - size : 0;
    const char *partner = end ? right->rows.data + newest : join->sides[EDDY_RIGHT].nulls;
    while (!eddy_deque_is_empty(left) && time_of(join, layout, EDDY_LEFT, eddy_deque_front(left), is_plain) < time) {
        const char *oldest = eddy_deque_front(left);
        eddy_deque_pop_bytes(left, layout->row_size[EDDY_LEFT]);
        EDDY_TRY(write_pair(join, layout, oldest, partner, is_plain, err));
    }
    /* Drops the right rows before the last that the left side has reached. Branches here cannot be predicted. */
    size_t keeps_any = -(size_t)(key->newest[EDDY_LEFT] < eddy_biased(time));
    size_t keeps_older = -(size_t)(key->newest[EDDY_LEFT] < key->newest[EDDY_RIGHT]);
    right->head = ((right->head & keeps_older) | (newest & ~keeps_older)) & keeps_any;
    right->rows.length = end & keeps_any;
    return keep(join, layout, right, EDDY_RIGHT, row, is_plain, err);
}

EDDY_INLINE void fetch_entry(const struct layout *layout, struct eddy_ordered_key *key, size_t port)
{
    __builtin_prefetch(key, 1);
    if (port == EDDY_RIGHT)
        __builtin_prefetch(rows_of(layout, key, EDDY_RIGHT), 1);
}

EDDY_INLINE int take_rows(struct eddy_ordered_join *ordered, size_t port, const struct eddy_rows *input, bool is_plain,
                          struct eddy_error *err)
{
    struct eddy_join *join = &ordered->join;
    uint32_t numbers[EDDY_ENGINE_CHUNK];
    eddy_keymap_number_rows(&join->map, &join->sides[port].keys, input, true, numbers);
    const struct eddy_rows rows = eddy_side_rows(&join->sides[port], input, 0);
    const struct eddy_join_side *left = &join->sides[EDDY_LEFT], *right = &join->sides[EDDY_RIGHT];
    size_t left_at = sizeof(struct eddy_ordered_key);
    const struct layout layout = {
        {left_at, is_plain ? left_at + sizeof(struct eddy_deque) : ordered->rows_at[EDDY_RIGHT]},
        {left->kept.row_size, right->kept.row_size},
        {left->time.offset, right->time.offset}};
    struct eddy_ordered_key *keys[EDDY_ENGINE_CHUNK + FETCH_ENTRY_AHEAD];
    char *entries = join->map.entries;
    for (size_t i = 0, size = join->map.entry_size; i < rows.count; i++)
        keys[i] = (struct eddy_ordered_key *)(entries + numbers[i] * size);
    for (size_t i = 0; i < FETCH_ENTRY_AHEAD; i++) {
        keys[rows.count + i] = keys[0];
        fetch_entry(&layout, keys[i], port);
    }
    for (size_t i = 0; i < rows.count; i++) {
        fetch_entry(&layout, keys[i + FETCH_ENTRY_AHEAD], port);
        struct eddy_ordered_key *ahead = keys[i + FETCH_ROWS_AHEAD];
        eddy_deque_fetch_back(rows_of(&layout, ahead, port));
        if (port == EDDY_RIGHT)
            eddy_deque_fetch_front(rows_of(&layout, ahead, EDDY_LEFT));
        const char *row = eddy_row_at(&rows, i);
        struct eddy_ordered_key *key = keys[i];
        int64_t time = time_of(join, &layout, port, row, is_plain);
        if (__builtin_expect(time == EDDY_NULL_INT || eddy_biased(time) < key->newest[port], 0)) {
            EDDY_TRY(eddy_ordered_reject(ordered, port, eddy_row_at(input, i), time, err));
            continue;
        }
        EDDY_TRY(port == EDDY_LEFT ? take_left(join, &layout, key, row, time, is_plain, err)
                                   : take_right(join, &layout, key, row, time, is_plain, err));
        key->newest[port] = eddy_biased(time);
    }
    return 0;
}

static bool has_plain_rows(const struct eddy_join_side *side)
{
    return !side->kept.span_count && side->kept.row_size >= LEAST_PLAIN && side->kept.row_size <= MOST_PLAIN &&
           eddy_type_size(side->time.type) == sizeof(int64_t);
}

int eddy_asof_take(struct eddy_ordered_join *ordered, size_t port, const struct eddy_rows *rows, struct eddy_error *err)
{
    if (!has_plain_rows(&ordered->join.sides[EDDY_LEFT]) || !has_plain_rows(&ordered->join.sides[EDDY_RIGHT]))
        return take_rows(ordered, port, rows, false, err);
    return port == EDDY_LEFT ? take_rows(ordered, EDDY_LEFT, rows, true, err)
                             : take_rows(ordered, EDDY_RIGHT, rows, true, err);
}
