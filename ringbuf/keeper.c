#include "ringbuf/keeper.h"

#include "ringbuf/cursors.h"
#include "ringbuf/fetch.h"

#include <inttypes.h>
#include <stdlib.h>

struct eddy_keeper {
    struct eddy_ring *ring;
    struct eddy_persisted *log;
    uint32_t requests; /* as they were when it last woke */
    struct eddy_tray tray;
    struct eddy_presence presence;
};

static int start(struct eddy_keeper *keeper, struct eddy_error *err)
{
    struct eddy_ring *ring = keeper->ring;
    EDDY_TRY(eddy_ring_require_writable(ring, err));
    if (eddy_ring_settings(ring).kind == EDDY_RING_ONLY)
        return eddy_fail(err, EINVAL, "table '%s' has no log", ring->name);
    EDDY_TRY(eddy_presence_open(&keeper->presence, ring->rows_fd, err));
    if (!eddy_presence_take(&keeper->presence, EDDY_KEEPER_BYTE, 0))
        return eddy_fail(err, EBUSY, "table '%s' already has a persister", ring->name);
    eddy_ring_prepare(ring);
    return eddy_tray_init(&keeper->tray, ring, err);
}

struct eddy_keeper *eddy_keeper_open(struct eddy_ring *ring, struct eddy_error *err)
{
    struct eddy_keeper *keeper = malloc(sizeof *keeper);
    if (!keeper) {
        eddy_ring_fail_memory(ring->name, err);
        return NULL;
    }
    struct eddy_persisted *log = &ring->header->log;
    *keeper = (struct eddy_keeper){.ring = eddy_ring_retain(ring), .log = log, .requests = log->requests};
    if (start(keeper, err) == 0)
        return keeper;
    eddy_keeper_close(keeper);
    return NULL;
}

void eddy_keeper_close(struct eddy_keeper *keeper)
{
    if (!keeper)
        return;
    eddy_presence_close(&keeper->presence);
    eddy_tray_free(&keeper->tray);
    eddy_ring_close(keeper->ring);
    free(keeper);
}

struct eddy_keeper_state eddy_keeper_state(const struct eddy_keeper *keeper)
{
    const struct eddy_persisted *log = keeper->log;
    struct eddy_keeper_state state = {.first = log->first,
                                      .written = log->written,
                                      .durable = log->durable,
                                      .wanted_written = log->wanted_written,
                                      .wanted_durable = log->wanted_durable};
    uint64_t gone = keeper->ring->header->purge.gone, read = gone ? eddy_oldest_reader(keeper->ring).offset : 0;
    state.unwanted = MIN(gone, read);
    state.head = eddy_ring_head(keeper->ring); /* last, so that it is not below what is wanted */
    return state;
}

int eddy_keeper_read(struct eddy_keeper *keeper, uint64_t offset, size_t most, struct eddy_delivery *delivery,
                     struct eddy_error *err)
{
    const struct eddy_ring *ring = keeper->ring;
    if (offset < keeper->log->written)
        return eddy_fail(err, ERANGE, "the log of table '%s' has lost the rows from offset %" PRIu64 " to %" PRIu64,
                         ring->name, offset, (uint64_t)keeper->log->written - 1);
    struct eddy_rows run = eddy_find_run(ring, offset, MIN(MAX(most, 1), keeper->tray.room), false);
    if (run.count > 0 && ring->heap_bytes > 0)
        EDDY_TRY(eddy_tray_load(&keeper->tray, ring, &run, false, err));
    *delivery = (struct eddy_delivery){.rows = run, .offset = offset};
    return run.count > 0;
}

void eddy_keeper_report(struct eddy_keeper *keeper, uint64_t oldest, uint64_t written, uint64_t durable)
{
    struct eddy_persisted *log = keeper->log;
    log->oldest = oldest;
    eddy_raise(&log->written, written);
    eddy_raise(&log->durable, durable);
    eddy_bell_ring(&log->progress_bell);
}

void eddy_keeper_set_error(struct eddy_keeper *keeper, const struct eddy_error *err)
{
    snprintf(keeper->log->error, sizeof keeper->log->error, "%.255s", err ? err->message : "");
}

void eddy_keeper_set_plain_writes(struct eddy_keeper *keeper, int code)
{
    keeper->log->plain_writes = code;
}

static bool take_requests(struct eddy_keeper *const *keepers, size_t count)
{
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        uint32_t requests = keepers[i]->log->requests;
        any |= requests != keepers[i]->requests;
        keepers[i]->requests = requests;
    }
    return any;
}

void eddy_keeper_wait(struct eddy_keeper *const *keepers, size_t count, int64_t timeout, eddy_interrupt *interrupt)
{
    struct eddy_armed words[EDDY_MOST_WATCHED];
    size_t watched = 0;
    if (interrupt)
        words[watched++] = (struct eddy_armed){interrupt, 0};
    for (size_t i = 0; i < count && watched < EDDY_MOST_WATCHED; i++)
        words[watched++] = eddy_bell_arm(&keepers[i]->log->request_bell);
    if (take_requests(keepers, count))
        return;
    eddy_sleep_on(words, count + (interrupt != NULL), eddy_deadline(timeout));
    take_requests(keepers, count);
}
