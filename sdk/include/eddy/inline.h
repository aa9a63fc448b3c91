/* The fast paths of eddy.h, which includes this file. Nothing here is for callers to use, but all of it is compiled
 * into their programs: changing it changes the soname. libeddy has the same functions out of line, for dlsym and other
 * languages. The orderings are those of ringbuf/layout.h. */
#ifndef EDDY_INLINE_H
#define EDDY_INLINE_H

#ifndef EDDY_FAST_PATH
#define EDDY_FAST_PATH extern __inline__ __attribute__((__gnu_inline__, __always_inline__))
#endif

/* A row of up to this many 8-byte words can go from the stage to its slot inline. */
#define EDDY_LANE_WORDS 7

/* The start of an eddy_pub. Stores are what limit its rate, so rows that are committed inline leave the shared head
 * behind until the next slow claim. */
struct eddy_pub_lane {
    char *row;        /* for the next claim: a slot of the ring, or the stage */
    uint64_t offset;  /* of the next row; past any limit if the library commits it */
    uint64_t claimed; /* the offset of the last claim that is committed inline */
    size_t stride;
    const uint64_t *tail; /* the head, the limit below which it may go on, and the favourite */
    uint64_t favourite;   /* what that must be */
    const uint32_t *bell;
    size_t words; /* to copy from the stage to `slot`, if claims are not slots */
    char *slot;
    uint64_t *appending;
    int64_t timeout; /* of the stage's claim */
    bool staged;     /* the stage is claimed, for the library to commit */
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

#ifdef __x86_64__ /* the builtin would fetch it only for reading, unless every user's build had -mprfchw */
#define EDDY_LANE_PREFETCH(address) __asm__ volatile("prefetchw 2048(%0)" : : "r"(address))
#else
#define EDDY_LANE_PREFETCH(address) __builtin_prefetch((const void *)((uintptr_t)(address) + 2048), 1)
#endif
#define EDDY_FAVOUR_STANDS(lane) ((lane)->favourite == __atomic_load_n(&(lane)->tail[2], __ATOMIC_RELAXED))

EDDY_FAST_PATH void *eddy_claim(eddy_pub *pub, int64_t timeout)
{
    struct eddy_pub_lane *lane = (struct eddy_pub_lane *)pub;
    char *row = lane->row;
    uint64_t offset = lane->offset, limit = __atomic_load_n(&lane->tail[1], __ATOMIC_RELAXED);
    if (__builtin_expect(offset < limit, 1)) {
        if (lane->words != 0) {
            if (__builtin_expect(!EDDY_FAVOUR_STANDS(lane), 0))
                return eddy_claim_slowly(pub, timeout);
            if (__builtin_expect(lane->timeout != timeout, 0))
                lane->timeout = timeout;
        }
        lane->claimed = offset;
        return row;
    }
    if (offset != UINT64_MAX || __atomic_load_n(&lane->tail[0], __ATOMIC_RELAXED) >= limit || !EDDY_FAVOUR_STANDS(lane))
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
    size_t words = lane->words;
    if (__builtin_expect(lane->claimed != offset, 0))
        return eddy_commit_staged(pub);
    if (words == 0) {
        lane->row = row + lane->stride;
        if (__builtin_expect(lane->stride > 64, 0)) /* wide slots are fetched twice as far ahead */
            for (size_t at = 0; at < lane->stride && at < 2048; at += 64)
                EDDY_LANE_PREFETCH(row + 2048 + at);
    } else {
        const volatile uint32_t *halves = (const volatile uint32_t *)(void *)row;
        __atomic_store_n(lane->appending, offset + 1, __ATOMIC_RELAXED);
        __atomic_signal_fence(__ATOMIC_SEQ_CST); /* as in eddy_turn_try_favour */
        if (__builtin_expect(offset >= __atomic_load_n(&lane->tail[1], __ATOMIC_RELAXED) || !EDDY_FAVOUR_STANDS(lane),
                             0))
            return eddy_commit_staged(pub);
        row = lane->slot;
        lane->slot = row + lane->stride;
        /* By halves: a load that is wider than the caller's store would wait for that to reach the cache. */
#pragma GCC unroll 7
        for (size_t i = 0; i < EDDY_LANE_WORDS; i++) {
            ((uint64_t *)(void *)row)[i] = halves[2 * i] | (uint64_t)halves[2 * i + 1] << 32;
            if (i + 1 == words)
                break;
        }
    }
    __atomic_store_n((uint64_t *)(void *)row - 1, UINT64_C(1) << 32 | (uint32_t)offset, __ATOMIC_RELEASE);
    lane->offset = offset + 1;
    EDDY_LANE_PREFETCH(row); /* a slot to come must first be taken from its readers' caches */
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
