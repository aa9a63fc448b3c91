/* counters.h: what the supervisor, the persister and each worker show of themselves, in a file each of the namespace.
 * The positions of a table's publishers and subscribers are in the table itself: see ringbuf/status.h.
 * Owner:     the process that holds the file's lock, which is also what keeps it from running twice. Each counter has
 *            one writing thread at a time, and all stores are relaxed.
 * Invariant: readers copy the file and never map it. Counters may be of slightly different moments, and a text that is
 *            being replaced may be mixed.
 * Crash:     the file stays, with the last error, and the next process of that name takes it over. */
#ifndef EDDY_AGENT_CONTROL_COUNTERS_H
#define EDDY_AGENT_CONTROL_COUNTERS_H

#include "base/memory.h"
#include "shm/file.h"
#include "shm/namespace.h"

#include <limits.h>
#include <pthread.h>

enum { EDDY_MAX_PIPELINE_NAME = 63, EDDY_MAX_ITEMS = 16384, EDDY_MAX_THREADS = 64 };

enum eddy_role { EDDY_SUPERVISOR, EDDY_PERSISTER, EDDY_WORKER };
enum eddy_phase { EDDY_STARTING, EDDY_RUNNING, EDDY_DRAINING, EDDY_STALLED, EDDY_DOWN };
enum eddy_item_kind { EDDY_ITEM_UNUSED, EDDY_ITEM_SUBSCRIPTION, EDDY_ITEM_ENGINE };

typedef _Atomic uint64_t eddy_counter;

/* A worker's subscription, counted at each batch; or its engine, counted about once a second. */
struct eddy_item_counters {
    _Alignas(64) eddy_counter position; /* a subscription has read the rows below this */
    eddy_counter processed;             /* and its handler is done with those below this */
    eddy_counter rows_in;               /* of a subscription: those that its handler was given */
    eddy_counter rows_out;
    eddy_counter rejected; /* rows left out, the failed ones included */
    eddy_counter failed;
    eddy_counter waiting; /* rows gathered, or held for a match */
    eddy_counter open_windows;
    eddy_counter keys;
    eddy_counter memory;                  /* bytes */
    eddy_counter failed_offset;           /* of the last failed message's last row, plus 1 */
    eddy_counter failed_at;               /* the local clock in ns */
    eddy_counter counted_at;              /* of an engine: the monotonic clock in ns */
    eddy_counter timed_batches, timed_ns; /* of a subscription: see agent/monitor/watch.h */
    _Atomic uint32_t kind;                /* enum eddy_item_kind; stored last */
    _Atomic uint32_t thread;
    char name[256];    /* the action's or the engine's */
    char table[256];   /* that a subscription reads */
    char targets[512]; /* the tables, engines and functions that it feeds, between commas */
    char last_error[512];
};

struct eddy_process_counters {
    struct eddy_label label;
    uint32_t role;          /* enum eddy_role */
    _Atomic uint32_t phase; /* enum eddy_phase */
    int32_t pid;            /* as that process knows it: for people, never for signals */
    uint32_t restarts;
    _Atomic uint32_t is_standing_by; /* its pipeline runs on other hosts */
    eddy_counter heartbeat;          /* the monotonic clock in ns, stored several times a second */
    eddy_counter snapshots;
    eddy_counter snapshot_at; /* the monotonic clock in ns */
    eddy_counter snapshot_bytes;
    eddy_counter item_count;
    char name[EDDY_MAX_PIPELINE_NAME + 1];
    char cores[256]; /* on which it spins, between commas */
    char data[PATH_MAX];
    char last_error[1024];
    struct eddy_item_counters items[];
};

static inline uint64_t eddy_counter_get(const eddy_counter *counter)
{
    return atomic_load_explicit(counter, memory_order_relaxed);
}

static inline void eddy_counter_set(eddy_counter *counter, uint64_t value)
{
    atomic_store_explicit(counter, value, memory_order_relaxed);
}

static inline void eddy_counter_add(eddy_counter *counter, uint64_t more)
{
    eddy_counter_set(counter, eddy_counter_get(counter) + more);
}

#define EDDY_SET_TEXT(array, text) snprintf(array, sizeof(array), "%.*s", (int)sizeof(array) - 1, text)

/* Any thread of the process may call this. Returns whether the text is new. */
bool eddy_counters_note_error(struct eddy_process_counters *process, const char *text);

const char *eddy_role_name(enum eddy_role role);
const char *eddy_phase_name(enum eddy_phase phase);

/* Where a process's files are: its counters, its control socket and its journals. */
struct eddy_process_path {
    char folder[PATH_MAX];
    char stem[EDDY_MAX_PIPELINE_NAME + 16];
};

/* `name` is a worker's, and is otherwise ignored. */
struct eddy_process_path eddy_process_path(const struct eddy_namespace *space, enum eddy_role role, const char *name);

/* Writing. */

struct eddy_counters {
    struct eddy_process_counters *process;
    int file;
    struct eddy_presence lock;
    pthread_mutex_t adding;
};

/* NULL with EBUSY, having changed nothing, while another process has them. With no `space` they are private. */
struct eddy_counters *eddy_counters_open(const struct eddy_namespace *space, enum eddy_role role, const char *name,
                                         struct eddy_error *err);
/* Accepts NULL. */
void eddy_counters_close(struct eddy_counters *counters);
/* Removes the files of a process that has ended for good. */
void eddy_counters_remove(const struct eddy_namespace *space, enum eddy_role role, const char *name);
/* A zeroed item, which is given back by storing EDDY_ITEM_UNUSED. */
struct eddy_item_counters *eddy_counters_add(struct eddy_counters *counters, enum eddy_item_kind kind, const char *name,
                                             struct eddy_error *err);

/* Reading. */

/* A supervisor has this name in use in its namespace. */
#define EDDY_SUPERVISOR_MARK "agent/supervisor"

static inline bool eddy_agent_is_running(const struct eddy_namespace *space)
{
    return eddy_namespace_is_in_use(space, EDDY_SUPERVISOR_MARK);
}

/* Appends a pointer to a copy of each process's counters, the supervisor's first. In a copy every text is terminated,
 * every number that picks a name is in range, and `phase` also tells of a process that is stalled or down. */
int eddy_counters_read(const struct eddy_namespace *space, struct eddy_buffer *copies, struct eddy_error *err);
void eddy_counters_free_copies(struct eddy_buffer *copies);

#endif
