#include "ringbuf/layout.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool eddy_raise(_Atomic uint64_t *word, uint64_t value)
{
    for (uint64_t was = atomic_load(word); was < value;)
        if (atomic_compare_exchange_weak(word, &was, value))
            return true;
    return false;
}

void eddy_copy_shared_text(char *to, const char *from, size_t size)
{
    memcpy(to, from, size - 1);
    to[size - 1] = '\0';
}

void eddy_identify(struct eddy_identity *identity, const char *name)
{
    struct stat pids;
    identity->pid_namespace = stat("/proc/self/ns/pid", &pids) == 0 ? pids.st_ino : 0;
    identity->pid = getpid();
    snprintf(identity->name, sizeof identity->name, "%s", name ? name : program_invocation_short_name);
}

const char *eddy_ring_name(const struct eddy_ring *ring)
{
    return ring->name;
}

const struct eddy_schema *eddy_ring_schema(const struct eddy_ring *ring)
{
    return &ring->schema;
}

struct eddy_namespace *eddy_ring_namespace(const struct eddy_ring *ring)
{
    return ring->space;
}

uint64_t eddy_ring_id(const struct eddy_ring *ring)
{
    return ring->header->id;
}

uint64_t eddy_ring_capacity(const struct eddy_ring *ring)
{
    return ring->capacity;
}

const char *eddy_ring_log_path(const struct eddy_ring *ring)
{
    return ring->header->log_path;
}

bool eddy_ring_is_dropped(const struct eddy_ring *ring)
{
    return ring->header->dropped;
}

uint64_t eddy_ring_head(const struct eddy_ring *ring)
{
    /* Rows are published before the head counts them, so look on. Only a published row leads to the stamp after it. */
    const _Atomic uint64_t *counted = &ring->header->tail.head;
    uint64_t start = atomic_load_explicit(counted, memory_order_acquire), head = start;
    for (uint64_t offset = start; head - start <= EDDY_MOST_STEP; offset++) {
        uint64_t stamp = atomic_load_explicit(eddy_stamp_of(eddy_ring_row(ring, offset)), memory_order_acquire);
        if ((uint32_t)stamp != (uint32_t)offset)
            break;
        if (stamp & EDDY_STAMP_ENDS_BATCH)
            head = offset + 1;
    }
    uint64_t later = atomic_load_explicit(counted, memory_order_acquire); /* in case we were overtaken */
    return MAX(head, later);
}

uint64_t eddy_ring_horizon(const struct eddy_ring *ring)
{
    return ring->header->horizon;
}

uint64_t eddy_ring_oldest_stored(const struct eddy_ring *ring)
{
    uint64_t horizon = ring->header->horizon, on_disk = eddy_ring_is_logged(ring) ? ring->header->log.oldest : horizon;
    return MIN(horizon, on_disk);
}

uint64_t eddy_ring_oldest(const struct eddy_ring *ring)
{
    uint64_t stored = eddy_ring_oldest_stored(ring), gone = ring->header->purge.gone;
    return MAX(stored, gone);
}

uint64_t eddy_ring_produced(const struct eddy_ring *ring, uint32_t producer)
{
    uint64_t head = eddy_ring_head(ring); /* first: a repair may come between, and then the head goes on */
    for (size_t i = 0; producer != 0 && i < EDDY_MAX_PRODUCERS; i++) {
        struct eddy_tally *tally = &ring->header->tallies[i];
        if (tally->producer == producer)
            return head >= tally->end ? tally->after : tally->before;
    }
    return 0;
}

void eddy_ring_forget_producer(struct eddy_ring *ring, uint32_t producer)
{
    for (size_t i = 0; i < EDDY_MAX_PRODUCERS; i++)
        if (ring->header->tallies[i].producer == producer)
            ring->header->tallies[i].producer = 0;
}

void eddy_ring_announce(struct eddy_ring *ring)
{
    ring->header->changes++;
    ring->header->tail.limit = 0;
    ring->header->log.requests++;
    eddy_bell_ring(&ring->header->log.request_bell);
    eddy_bell_ring(&ring->header->log.progress_bell);
    eddy_bell_ring(&ring->cursors->bell);
}

void eddy_ring_end(struct eddy_ring *ring)
{
    ring->header->ended = true;
    eddy_ring_announce(ring);
}

int eddy_ring_fail_dropped(const struct eddy_ring *ring, struct eddy_error *err)
{
    return eddy_fail(err, EPIPE, "table '%s' was dropped", ring->name);
}

int eddy_ring_fail_inherited(const struct eddy_ring *ring, struct eddy_error *err)
{
    eddy_fail(err, EBADF, "this handle on table '%s' was opened before a fork and belongs to the parent", ring->name);
    return eddy_error_help(err, "close it and open another in the child");
}

int eddy_ring_fail_memory(const char *table, struct eddy_error *err)
{
    return eddy_fail(err, ENOMEM, "out of memory for table '%s'", table);
}

int eddy_ring_require_writable(const struct eddy_ring *ring, struct eddy_error *err)
{
    return ring->writable ? 0 : eddy_fail(err, EBADF, "table '%s' is attached only for reading", ring->name);
}
