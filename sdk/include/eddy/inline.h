/* The fast paths of eddy.h, which includes this file. Nothing here is for callers to use, but all of it is compiled
 * into their programs: changing it changes the soname. libeddy has the same functions out of line, for dlsym and other
 * languages. The orderings are those of ringbuf/layout.h. */
#ifndef EDDY_INLINE_H
#define EDDY_INLINE_H

#ifndef EDDY_FAST_PATH
#define EDDY_FAST_PATH extern __inline__ __attribute__((__gnu_inline__, __always_inline__))
#endif

/* The start of an eddy_pub. Stores are what limit its rate, so rows in the ring leave the shared head behind until the
 * next slow claim. */
struct eddy_pub_lane {
    char *row;        /* the next: a slot of the ring, or the stage */
    uint64_t offset;  /* of that slot; for the stage, past any limit */
    uint64_t claimed; /* the offset of the last claim in the ring */
    size_t stride;
    const uint64_t *tail; /* the head, then the limit below which it may go on */
    const uint32_t *bell;
    int64_t timeout; /* of the stage's claim */
    bool staged;     /* the stage is claimed */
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
    char *row = lane->row;
    const uint64_t *tail = lane->tail;
    uint64_t offset = lane->offset, limit = __atomic_load_n(&tail[1], __ATOMIC_RELAXED);
    if (__builtin_expect(offset < limit, 1)) {
        lane->claimed = offset;
        return row;
    }
    if (offset != UINT64_MAX || __atomic_load_n(&tail[0], __ATOMIC_RELAXED) >= limit)
        return eddy_claim_slowly(pub, timeout);
    lane->timeout = timeout;
    lane->staged = true;
    return row;
}

EDDY_FAST_PATH int eddy_commit(eddy_pub *pub)
{
    struct eddy_pub_lane *lane = (struct eddy_pub_lane *)pub;
    char *row = lane->row;
    uint64_t offset = lane->offset;
    if (__builtin_expect(lane->claimed != offset, 0))
        return eddy_commit_staged(pub);
    __atomic_store_n((uint64_t *)(void *)row - 1, UINT64_C(1) << 32 | (uint32_t)offset, __ATOMIC_RELEASE);
    lane->row = row + lane->stride;
    lane->offset = offset + 1;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (__builtin_expect(__atomic_load_n(lane->bell, __ATOMIC_RELAXED) & 1, 0))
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
