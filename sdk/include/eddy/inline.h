/* The fast paths of eddy.h, which includes this file. Nothing here is for callers to use, but all of it is compiled
 * into their programs: changing it changes the soname. libeddy has the same functions out of line, for dlsym and other
 * languages. The orderings are those of ringbuf/layout.h. */
#ifndef EDDY_INLINE_H
#define EDDY_INLINE_H

#ifndef EDDY_FAST_PATH
#define EDDY_FAST_PATH extern __inline__ __attribute__((__gnu_inline__, __always_inline__))
#endif

/* The start of an eddy_pub. Where rows are staged, `rows` is the stage, `mask` is 0 and `bell` is NULL. */
struct eddy_pub_lane {
    char *claimed;
    uint64_t *tail; /* the head, then the limit below which it may go on */
    char *rows;
    uint64_t mask, stride;
    const uint32_t *bell;
    int64_t timeout;
};

/* The start of an eddy_sub. The rows from `next` to `end` are ready, at `origin` + offset * `stride`. */
struct eddy_sub_lane {
    uint64_t next, end;
    uintptr_t origin, stride;
    uint64_t *handled;
};

void *eddy_claim_slowly(eddy_pub *pub, int64_t timeout);
int eddy_commit_staged(eddy_pub *pub);
void eddy_commit_wake(eddy_pub *pub);
const void *eddy_next_slowly(eddy_sub *sub, int64_t timeout);

EDDY_FAST_PATH void *eddy_claim(eddy_pub *pub, int64_t timeout)
{
    struct eddy_pub_lane *lane = (struct eddy_pub_lane *)pub;
    uint64_t head = __atomic_load_n(&lane->tail[0], __ATOMIC_RELAXED);
    if (__builtin_expect(head >= __atomic_load_n(&lane->tail[1], __ATOMIC_RELAXED), 0))
        return eddy_claim_slowly(pub, timeout);
    if (__builtin_expect(lane->timeout != timeout, 0))
        lane->timeout = timeout;
    return lane->claimed = lane->rows + (head & lane->mask) * lane->stride;
}

EDDY_FAST_PATH int eddy_commit(eddy_pub *pub)
{
    struct eddy_pub_lane *lane = (struct eddy_pub_lane *)pub;
    char *row = lane->claimed;
    const uint32_t *bell = lane->bell;
    if (__builtin_expect(!row || !bell, 0))
        return eddy_commit_staged(pub);
    uint64_t *tail = lane->tail, head = __atomic_load_n(tail, __ATOMIC_RELAXED);
    lane->claimed = NULL;
    __atomic_store_n((uint64_t *)(void *)row - 1, UINT64_C(1) << 32 | (uint32_t)head, __ATOMIC_RELEASE);
    __atomic_store_n(tail, head + 1, __ATOMIC_RELEASE);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (__builtin_expect(__atomic_load_n(bell, __ATOMIC_RELAXED) & 1, 0))
        eddy_commit_wake(pub);
    return 0;
}

EDDY_FAST_PATH const void *eddy_next(eddy_sub *sub, int64_t timeout)
{
    struct eddy_sub_lane *lane = (struct eddy_sub_lane *)sub;
    uint64_t next = lane->next;
    if (__builtin_expect(next == lane->end, 0))
        return eddy_next_slowly(sub, timeout);
    __atomic_store_n(lane->handled, next, __ATOMIC_RELEASE);
    lane->next = next + 1;
    return (const void *)(lane->origin + next * lane->stride);
}

EDDY_FAST_PATH uint64_t eddy_offset(const eddy_sub *sub)
{
    return ((const struct eddy_sub_lane *)sub)->next - 1;
}

#endif
