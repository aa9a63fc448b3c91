/* Refills a subscriber's lane, which eddy_next then walks inline. */
#include "sdk/sub.h"

enum {
    CHASING_RUNS = 2, /* after this many short runs it is on the heels of a publisher */
    FLOOD_READS = 4,
};

static void note_gap(eddy_sub *sub, const struct eddy_delivery *delivery)
{
    if (sub->gap.until != 0) { /* the last gap has had its row */
        sub->gap.count = 0;
        sub->gap.until = 0;
    }
    if (sub->gap.count == 0)
        sub->gap.first = delivery->offset - delivery->missed;
    sub->gap.count += delivery->missed;
}

EDDY_INLINE void load_lane(eddy_sub *sub, const struct eddy_delivery *delivery, size_t count)
{
    sub->lane.next = delivery->offset;
    sub->lane.end = delivery->offset + count;
    sub->lane.stride = delivery->rows.stride;
    sub->lane.origin = (uintptr_t)delivery->rows.first - delivery->offset * delivery->rows.stride;
    if (__builtin_expect(sub->gap.count != 0 && sub->gap.until == 0, 0))
        sub->gap.until = delivery->offset + 1;
}

EDDY_INLINE int read_rows(eddy_sub *sub, struct eddy_delivery *delivery, struct eddy_error *err)
{
    int status = eddy_ring_read(sub->reader, SIZE_MAX, delivery, err);
    if (__builtin_expect(status > 0 && delivery->missed > 0, 0))
        note_gap(sub, delivery);
    return status;
}

static bool passes(eddy_sub *sub, const char *row)
{
    if (sub->key) {
        eddy_symbol symbol = *(const eddy_symbol *)(row + sub->key->offset);
        uint8_t verdict = symbol < sub->verdict_count ? sub->verdicts[symbol] : EDDY_UNJUDGED;
        if (verdict == EDDY_UNJUDGED ? !eddy_sub_judge(sub, symbol) : !verdict)
            return false;
    }
    return !sub->filter || sub->filter(row, sub->context);
}

static void pass_over(struct eddy_delivery *delivery, size_t count)
{
    delivery->rows.first = eddy_row_at(&delivery->rows, count);
    delivery->rows.count -= count;
    delivery->offset += count;
}

/* Puts the next run of up to `most` wanted rows in the lane. The filter sees each row once. */
static bool sift(eddy_sub *sub, size_t most)
{
    struct eddy_delivery *unsifted = &sub->unsifted;
    while (unsifted->rows.count > 0 && !passes(sub, unsifted->rows.first))
        pass_over(unsifted, 1);
    if (unsifted->rows.count == 0)
        return false;
    size_t count = 1, limit = MIN(most, unsifted->rows.count);
    while (count < limit && passes(sub, eddy_row_at(&unsifted->rows, count)))
        count++;
    load_lane(sub, unsifted, count);
    pass_over(unsifted, count + (count < limit));
    return true;
}

static int sift_ready_rows(eddy_sub *sub, size_t most, struct eddy_error *err)
{
    struct eddy_ring_reader *reader = sub->reader;
    for (uint64_t head = 0, reads = 0; !sift(sub, most);) {
        sub->lane.origin = sub->lane.stride = 0;
        sub->lane.handled = &sub->nowhere;
        if (eddy_latest_take(&sub->latest, &sub->unsifted))
            continue;
        sub->lane.handled = (uint64_t *)&reader->cursor->position;
        sub->sifts = sub->filter || sub->key;
        /* A flood of unwanted rows must not outlast the timeout. */
        if (++reads == FLOOD_READS)
            head = eddy_ring_head(reader->ring);
        if (reads > FLOOD_READS && reader->offset >= head) {
            eddy_ring_release(reader);
            return 0;
        }
        int status = read_rows(sub, &sub->unsifted, err);
        if (status <= 0)
            return status;
    }
    sub->sifts |= sub->unsifted.rows.count > 0;
    return 1;
}

/* Gives 1 with rows in the lane, or 0 if none is ready. */
EDDY_INLINE int refill(eddy_sub *sub, size_t most, struct eddy_error *err)
{
    if (sub->sifts)
        return sift_ready_rows(sub, most, err);
    struct eddy_delivery delivery;
    int status = read_rows(sub, &delivery, err);
    if (status > 0)
        load_lane(sub, &delivery, delivery.rows.count);
    return status;
}

static const char *fail_read(eddy_sub *sub, const struct eddy_error *err)
{
    if (err->code != ENODATA)
        eddy_ring_reader_report(sub->reader, err->message);
    eddy_sdk_fail(err);
    return NULL;
}

static int time_out(void)
{
    return eddy_sdk_fail_with(EAGAIN, "no row came in time");
}

/* What is left of `timeout`, which starts at the first call. `deadline` starts at 0. */
static int64_t time_left(int64_t timeout, int64_t *deadline)
{
    if (timeout <= 0 || timeout == EDDY_FOREVER)
        return timeout;
    if (*deadline != 0)
        return *deadline - eddy_monotonic_ns();
    *deadline = eddy_deadline(timeout);
    return timeout;
}

EDDY_INLINE const char *take_rows(eddy_sub *sub, size_t count)
{
    uint64_t offset = sub->lane.next;
    __atomic_store_n(sub->lane.handled, offset, __ATOMIC_RELEASE);
    sub->lane.next += count;
    return (const char *)(sub->lane.origin + offset * sub->lane.stride);
}

/* Fills the lane, and returns its first row or NULL. With `take` that row is taken, as eddy_next would. */
EDDY_INLINE const char *await_rows(eddy_sub *sub, size_t most, bool take, int64_t timeout)
{
    struct eddy_error err;
    struct eddy_ring_reader *reader = sub->reader;
    if (reader->short_runs >= CHASING_RUNS && timeout > 0 && sub->unsifted.rows.count == 0)
        eddy_keep_distance(&sub->reader, 1);
    for (int64_t deadline = 0;;) {
        int status = refill(sub, most, &err);
        if (status != 0)
            return status > 0 ? take_rows(sub, take) : fail_read(sub, &err);
        uint64_t offset = reader->offset;
        const char *row = eddy_ring_row(reader->ring, offset);
        int64_t left = time_left(timeout, &deadline);
        if (left <= 0 || eddy_ring_wait(&sub->reader, 1, sub->wait, left, NULL) < 0)
            break;
        if (take && !sub->sifts && (row = eddy_take_awaited(reader, row))) {
            sub->lane = (struct eddy_sub_lane){offset + 1, offset + 1, (uintptr_t)row, 0, sub->lane.handled};
            return row;
        }
    }
    if (sub->watcher.ring)
        eddy_watcher_arm(&sub->watcher, reader->offset);
    time_out();
    return NULL;
}

const void *eddy_next_slowly(eddy_sub *sub, int64_t timeout)
{
    return await_rows(sub, 1, true, timeout);
}

int eddy_next_batch(eddy_sub *sub, eddy_batch *batch, size_t most, int64_t timeout)
{
    *batch = (eddy_batch){0};
    if (most == 0)
        return eddy_sdk_fail_with(EINVAL, "eddy_next_batch must be asked for at least one row");
    if (sub->lane.next == sub->lane.end && !await_rows(sub, most, false, timeout))
        return -1;
    uint64_t offset = sub->lane.next;
    size_t count = MIN(most, sub->lane.end - offset);
    if (sub->gap.until == offset + 1)
        sub->gap.until = offset + count;
    *batch = (eddy_batch){take_rows(sub, count), count, sub->lane.stride, offset};
    return 0;
}

bool eddy_ends_batch(const eddy_sub *sub)
{
    bool has_row = sub->lane.origin != 0 || sub->lane.stride != 0;
    return !has_row || eddy_row_ends_batch((const void *)(sub->lane.origin + eddy_offset(sub) * sub->lane.stride));
}

uint64_t eddy_missed(const eddy_sub *sub, uint64_t *first)
{
    bool recent = sub->gap.until != 0 && sub->gap.until == sub->lane.next;
    if (first)
        *first = recent ? sub->gap.first : eddy_offset(sub);
    return recent ? sub->gap.count : 0;
}

/* Of those that are ready, the one chosen longest ago, so that a busy table starves no other. */
static int choose_ready(eddy_sub *const *subs, size_t count)
{
    int chosen = -1;
    uint64_t calls = 0;
    for (size_t i = 0; i < count; i++) {
        eddy_sub *sub = subs[i];
        struct eddy_error again; /* eddy_next will meet it too */
        calls = MAX(calls, sub->waited_at);
        if ((chosen < 0 || sub->waited_at < subs[chosen]->waited_at) &&
            (sub->lane.next != sub->lane.end || refill(sub, 1, &again) != 0))
            chosen = (int)i;
    }
    if (chosen >= 0)
        subs[chosen]->waited_at = calls + 1;
    return chosen;
}

int eddy_wait(eddy_sub *const *subs, size_t count, int64_t timeout)
{
    struct eddy_ring_reader *readers[EDDY_MAX_WAIT];
    if (count == 0 || count > EDDY_MAX_WAIT)
        return eddy_sdk_fail_with(EINVAL, "eddy_wait takes 1 to EDDY_MAX_WAIT subscribers");
    for (size_t i = 0; i < count; i++)
        readers[i] = subs[i]->reader;
    for (int64_t deadline = 0;;) {
        int chosen = choose_ready(subs, count);
        if (chosen >= 0)
            return chosen;
        int64_t left = time_left(timeout, &deadline);
        if (left <= 0 || eddy_ring_wait(readers, count, subs[0]->wait, left, NULL) < 0)
            return time_out();
    }
}
