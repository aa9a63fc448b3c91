/* The side of a succession that is inside the pipeline. */
#include "agent/recovery/state.h"
#include "agent/runtime/strand.h"
#include "agent/runtime/stream.h"
#include "agent/runtime/subscription.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

/* How long this host's copy of a table may take to come as far as another's had. */
static const int64_t mirror_patience = 120 * EDDY_NS_PER_SECOND;

struct numbered_sink {
    struct eddy_staged_sink staged;
    struct eddy_stream_table *table;
    char *writer; /* NULL if it is whoever uses the sink */
    uint64_t owner;
    struct eddy_producer *producer;
    struct eddy_sink *open; /* during a batch that is not left out */
    bool is_in_batch;
};

void eddy_succession_share_steps(struct eddy_strand *strand)
{
    struct eddy_succession *succession = strand->pipeline->options.succession;
    struct eddy_journal *journal = strand->journal;
    if (!succession || !journal)
        return;
    struct eddy_sent_step step = {.epoch = journal->epoch, .strand = strand - strand->pipeline->strands};
    const struct eddy_entry *grown = journal->growing, *entry = grown ? grown : journal->entries + journal->shared;
    for (; entry < journal->entries + journal->count;
         entry = entry == grown ? journal->entries + journal->shared : entry + 1) {
        step.source = entry->source;
        step.begun = entry->begun;
        /* No work counts as finished: its rows may not have left this host. */
        step.done = (step.source & EDDY_ENTRY_KIND_MASK) == EDDY_ENTRY_CLOCK ? entry->done : 0;
        succession->add_steps(succession, &step, 1);
    }
    journal->shared = journal->count;
    entry = strand->last_entry;
    journal->growing = entry && (entry->source & EDDY_ENTRY_KIND_MASK) == EDDY_ENTRY_BATCHES ? entry : NULL;
}

int eddy_succession_await(struct eddy_pipeline *pipeline, struct eddy_ring *ring, uint64_t offset,
                          struct eddy_error *err)
{
    struct eddy_backoff backoff = {.timeout = mirror_patience};
    while (pipeline->options.succession && eddy_ring_head(ring) < offset)
        if (!eddy_backoff_wait(&backoff))
            return eddy_fail(err, ETIMEDOUT, "this host's copy of table '%s' has not reached offset %" PRIu64,
                             eddy_ring_name(ring), offset);
    return 0;
}

static int open_outflow(struct eddy_pipeline *pipeline, struct eddy_producer *producer, bool is_counted,
                        struct eddy_error *err)
{
    struct eddy_recovery *recovery = pipeline->recovery;
    struct eddy_succession *succession = pipeline->options.succession;
    struct eddy_record *record = producer->record;
    uint64_t id =
        is_counted ? XXH3_64bits_withSeed(record->key, strlen(record->key), recovery->header->life) : eddy_random_id();
    uint64_t saved = is_counted ? record->position : 0;
    struct eddy_outflow *outflow = succession->open_outflow(succession, producer->ring, id, saved, err);
    if (!outflow)
        return -err->code;
    /* A script starts from its first row, and an engine from the snapshot. */
    outflow->next = !producer->owner ? 0 : recovery->is_replaying ? saved : outflow->written;
    pthread_mutex_lock(&recovery->lock);
    producer->outflow = outflow;
    pthread_mutex_unlock(&recovery->lock);
    return 0;
}

static int find_producer(struct numbered_sink *self, struct eddy_error *err)
{
    struct eddy_pipeline *pipeline = self->table->pipeline;
    struct eddy_ring *ring = eddy_stream_ring(self->table, err);
    if (!ring)
        return -err->code;
    /* A handler's rows are numbered anew by each holder, on each thread, so they may repeat but are never left out. */
    const char *counted = self->writer ? self->writer : eddy_activity.driver ? NULL : eddy_activity.actor;
    char uncounted[32];
    snprintf(uncounted, sizeof uncounted, "thread %p", (void *)&eddy_activity);
    self->producer =
        eddy_recovery_numbered(pipeline, counted ? counted : uncounted, self->owner, ring, counted != NULL);
    return self->producer->outflow ? 0 : open_outflow(pipeline, self->producer, counted != NULL, err);
}

static int begin_batch(struct numbered_sink *self, struct eddy_error *err)
{
    struct eddy_pipeline *pipeline = self->table->pipeline;
    /* Every partition runs the script, and the first one speaks for it. */
    bool is_script = eddy_activity.driver ? eddy_activity.driver->kind == EDDY_DRIVER_FEED : true;
    if (eddy_activity.silence != EDDY_SILENCE_ALL && (!is_script || pipeline->options.succession->partition == 0)) {
        EDDY_TRY(eddy_pipeline_arrange(pipeline, err)); /* the first snapshot names the producers' subjects */
        EDDY_TRY(self->writer && self->producer ? 0 : find_producer(self, err));
        self->open = self->producer->outflow->sink;
    }
    self->is_in_batch = true;
    return 0;
}

static int write_rows(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct numbered_sink *self = (struct numbered_sink *)sink;
    EDDY_TRY(self->is_in_batch ? 0 : begin_batch(self, err));
    return self->open ? eddy_sink_write(self->open, rows, err) : 0;
}

static int end_batch(struct eddy_sink *sink, struct eddy_error *err)
{
    struct numbered_sink *self = (struct numbered_sink *)sink;
    struct eddy_sink *open = self->open;
    self->open = NULL;
    self->is_in_batch = false;
    if (open && eddy_activity.driver)
        eddy_succession_share_steps(eddy_activity.driver->strand);
    return open ? open->end_batch(open, err) : 0;
}

static void close_sink(struct eddy_sink *sink)
{
    struct numbered_sink *self = (struct numbered_sink *)sink;
    free(self->staged.stage.first);
    free(self->writer);
    free(self);
}

struct eddy_sink *eddy_succession_sink(struct eddy_stream_table *table, struct eddy_owner owner, struct eddy_error *err)
{
    struct numbered_sink *self = eddy_alloc(1, sizeof *self);
    int status = eddy_staged_sink_init(&self->staged, &table->schema, err);
    self->staged.sink.write = write_rows;
    self->staged.sink.end_batch = end_batch;
    self->staged.sink.close = close_sink;
    self->table = table;
    self->writer = owner.key ? eddy_format("%s output %zu", owner.key, owner.index) : NULL;
    self->owner = owner.key ? eddy_driver_id(owner.kind, owner.key) : 0;
    if (status == 0 && (!owner.key || find_producer(self, err) == 0))
        return &self->staged.sink;
    close_sink(&self->staged.sink);
    return NULL;
}

static int check_replicated(const struct eddy_subscription *subscription, const struct eddy_subscription *marked,
                            struct eddy_error *err)
{
    const char *table = subscription->stream->name;
    if (eddy_stream_settings(subscription->stream).replication != EDDY_REPLICA) {
        eddy_fail(err, EINVAL,
                  "subscription '%s' has a raftGroup, so another host must be able to take the whole script over; but "
                  "subscription '%s' reads table '%s', which is not replicated",
                  marked->action, subscription->action, table);
        return eddy_error_help(err, "make it with haStreamTable, chain the engines directly, or use a second script.");
    }
    if (subscription->partition_count != marked->partition_count)
        return eddy_fail(err, EINVAL, "subscriptions '%s' and '%s' must have the same number of partitions",
                         marked->action, subscription->action);
    return 0;
}

int eddy_pipeline_partitions(struct eddy_pipeline *rehearsal, struct eddy_error *err)
{
    const struct eddy_subscription *marked = NULL;
    EDDY_EACH (struct eddy_subscription *, each, rehearsal->subscriptions)
        marked = !marked && (*each)->raft_group >= 0 ? *each : marked;
    if (!marked || !eddy_has_other_hosts())
        return 0;
    EDDY_EACH (struct eddy_subscription *, each, rehearsal->subscriptions)
        EDDY_TRY(check_replicated(*each, marked, err));
    EDDY_TRY(eddy_check_partition_keys(rehearsal, err));
    return (int)marked->partition_count;
}
