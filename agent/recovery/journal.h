/* journal.h: what one thread did since a snapshot that its inputs do not tell: their order, timers and clock readings.
 * Owner:     whoever holds the thread's strand writes; it is read only after that process has died.
 * Invariant: an entry is stored before any output that follows from it, and its `source` last.
 * Crash:     the entries up to the first zero `source` are whole. A power loss takes the journal with the rings. */
#ifndef EDDY_AGENT_RECOVERY_JOURNAL_H
#define EDDY_AGENT_RECOVERY_JOURNAL_H

#include "base/error.h"
#include "base/memory.h"

#include <stdatomic.h>

enum eddy_entry_kind {
    EDDY_ENTRY_BATCHES, /* whole batches of the source were taken until its position reached `begun` */
    EDDY_ENTRY_CUT,     /* the same, but the last message ended exactly at `begun` */
    EDDY_ENTRY_TIMER,   /* the source's timer fired */
    EDDY_ENTRY_CLOCK,   /* the source read the clock: `begun` is the wall time, and `done` the steady one */
    EDDY_ENTRY_KIND_MASK = 3,
};

struct eddy_entry {
    _Atomic uint64_t source; /* a source's id, with the kind in its low bits */
    _Atomic uint64_t begun;
    _Atomic uint64_t done; /* the position below which the work is known to have been finished */
};

struct eddy_journal {
    struct eddy_entry *entries;
    size_t count, capacity;
    int file;
    /* For a succession: the entries that it has been given, and the one among them that may have grown since. */
    uint64_t epoch;
    size_t shared;
    const struct eddy_entry *growing;
};

/* With room for `capacity` entries at first. */
struct eddy_journal *eddy_journal_create(const char *path, size_t capacity, struct eddy_error *err);
/* Accepts NULL. The file stays. */
void eddy_journal_close(struct eddy_journal *journal);
/* Entries never move. */
int eddy_journal_grow(struct eddy_journal *journal, struct eddy_error *err);
/* Appends the entries of a file. Fails with ENOENT if there is none. */
int eddy_journal_load(const char *path, struct eddy_buffer *entries, struct eddy_error *err);

/* Only the compiler could reorder these stores against an output's: a dead process's are all visible. */
static inline void eddy_entry_set(_Atomic uint64_t *field, uint64_t value)
{
    atomic_signal_fence(memory_order_seq_cst);
    atomic_store_explicit(field, value, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
}

/* The caller has made room. */
static inline struct eddy_entry *eddy_journal_add(struct eddy_journal *journal, uint64_t source, uint64_t begun,
                                                  uint64_t done)
{
    struct eddy_entry *entry = &journal->entries[journal->count++];
    eddy_entry_set(&entry->begun, begun);
    eddy_entry_set(&entry->done, done);
    eddy_entry_set(&entry->source, source);
    return entry;
}

#endif
