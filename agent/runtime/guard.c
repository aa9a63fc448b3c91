/* Scripts, jobs and sessions touch an engine as guests of its strand. What the script and its jobs change is counted
 * and journalled like a subscription's batches, so that a script that runs again does not change it twice. */
#include "agent/recovery/recovery.h"
#include "agent/runtime/strand.h"

#include <stdlib.h>
#include <sys/param.h>

struct guard {
    struct eddy_staged_sink staged;
    struct eddy_sink *input;
    struct eddy_pipeline *pipeline;
    struct eddy_engine *engine;
    struct eddy_strand *strand; /* during a batch */
    struct eddy_direct_feed *feed;
};

static struct eddy_pipeline *pipeline_of(struct eddy_engine_host *host)
{
    return EDDY_CONTAINER(host, struct eddy_pipeline, engine_host);
}

static struct eddy_strand *enter(struct eddy_pipeline *pipeline, struct eddy_engine *engine,
                                 struct eddy_member **member)
{
    struct eddy_strand *strand = pipeline->strands;
    if (pipeline->strand_count > 1)
        eddy_member_of(pipeline, engine, &strand);
    for (struct eddy_strand *still;; strand = still) {
        eddy_strand_enter(strand);
        *member = eddy_member_of(pipeline, engine, &still);
        if (strand == still)
            return strand;
        eddy_strand_leave(strand);
    }
}

/* NULL if what this thread gives the engine is not counted. */
static struct eddy_direct_feed *find_feed(struct eddy_pipeline *pipeline, struct eddy_engine *engine)
{
    if (!pipeline->recovery || !eddy_activity.actor || eddy_activity.strands_held > 0)
        return NULL;
    struct eddy_member *member;
    struct eddy_strand *strand = enter(pipeline, engine, &member);
    struct eddy_direct_feed *feed = member && member->key ? eddy_recovery_feed(pipeline, member->key) : NULL;
    eddy_strand_leave(strand);
    return feed;
}

/* Of `count` more steps, how many the engine's state has already. */
static size_t pass_covered(struct eddy_direct_feed *feed, size_t count)
{
    size_t covered = feed ? MIN(count, feed->driver.position - feed->offered) : 0;
    if (feed)
        feed->offered += covered;
    return covered;
}

static int get_ready(struct eddy_pipeline *pipeline, struct eddy_direct_feed *feed, enum eddy_silence *silence,
                     struct eddy_error *err)
{
    *silence = EDDY_SILENCE_NONE;
    EDDY_TRY(feed ? eddy_recovery_await(feed, silence, err) : 0);
    return eddy_pipeline_arrange(pipeline, err);
}

static struct eddy_strand *begin_visit(struct eddy_pipeline *pipeline, struct eddy_engine *engine,
                                       struct eddy_direct_feed *feed, enum eddy_silence silence)
{
    struct eddy_member *member;
    struct eddy_strand *strand = enter(pipeline, engine, &member);
    if (eddy_activity.driver)
        return strand;
    struct eddy_visit *visit = &strand->visit;
    eddy_driver_init(&visit->stranger, pipeline, EDDY_DRIVER_FEED);
    struct eddy_driver *driver = visit->driver = feed ? &feed->driver : &visit->stranger;
    driver->strand = strand;
    driver->group = member ? member->driver.group : NULL;
    visit->entry = eddy_strand_note_batch(strand, driver);
    visit->outer = eddy_driver_enter(driver, silence);
    visit->depth = strand->depth;
    pipeline->has_strangers_rows |= !feed && member && member->driver.id;
    return strand;
}

static void end_visit(struct eddy_strand *strand)
{
    struct eddy_visit *visit = &strand->visit;
    if (visit->depth == strand->depth) {
        visit->depth = 0;
        eddy_driver_leave(visit->driver, visit->outer);
        if (visit->entry)
            eddy_entry_set(&visit->entry->done, visit->driver->position);
    }
    eddy_strand_leave(strand);
}

/* Enters the strand for `count` more rows, but for the first `covered`, which the engine's state has already. */
static int admit(struct guard *guard, size_t count, size_t *covered, struct eddy_error *err)
{
    *covered = 0;
    if (!guard->strand) {
        guard->feed = find_feed(guard->pipeline, guard->engine);
        *covered = pass_covered(guard->feed, count);
        if (*covered == count)
            return 0;
        enum eddy_silence silence;
        EDDY_TRY(get_ready(guard->pipeline, guard->feed, &silence, err));
        guard->strand = begin_visit(guard->pipeline, guard->engine, guard->feed, silence);
    }
    if (guard->feed)
        guard->feed->offered = guard->feed->driver.position += count - *covered;
    return 0;
}

static int write_guarded(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct guard *guard = (struct guard *)sink;
    size_t covered;
    EDDY_TRY(admit(guard, rows->count, &covered, err));
    struct eddy_rows rest = {eddy_row_at(rows, covered), rows->stride, rows->count - covered};
    return rest.count ? eddy_sink_write(guard->input, &rest, err) : 0;
}

static int write_guarded_columns(struct eddy_sink *sink, const struct eddy_column_rows *rows, struct eddy_error *err)
{
    struct guard *guard = (struct guard *)sink;
    size_t covered;
    EDDY_TRY(admit(guard, rows->count, &covered, err));
    struct eddy_column_rows rest = {rows->cells, rows->first + covered, rows->count - covered};
    return rest.count ? guard->input->write_columns(guard->input, &rest, err) : 0;
}

static int end_guarded(struct eddy_sink *sink, struct eddy_error *err)
{
    struct guard *guard = (struct guard *)sink;
    struct eddy_strand *strand = guard->strand;
    if (!strand)
        return 0;
    int status = guard->input->end_batch(guard->input, err);
    guard->strand = NULL;
    end_visit(strand);
    return status < 0 ? status : eddy_pipeline_deliver(guard->pipeline, err);
}

static void close_guarded(struct eddy_sink *sink)
{
    struct guard *guard = (struct guard *)sink;
    eddy_sink_close(guard->input);
    free(guard->staged.stage.first);
    free(guard);
}

static struct eddy_sink *guard_input(struct eddy_engine_host *host, struct eddy_engine *engine, size_t port,
                                     struct eddy_sink *input)
{
    (void)port;
    struct guard *guard = eddy_alloc(1, sizeof *guard);
    struct eddy_error err;
    if (eddy_staged_sink_init(&guard->staged, input->schema, &err) < 0) {
        eddy_error_print(&err, stderr);
        abort(); /* as eddy_alloc does when memory runs out */
    }
    guard->staged.sink.write = write_guarded;
    guard->staged.sink.write_columns = input->write_columns ? write_guarded_columns : NULL;
    guard->staged.sink.end_batch = end_guarded;
    guard->staged.sink.close = close_guarded;
    guard->staged.sink.unread = input->unread;
    guard->input = input;
    guard->pipeline = pipeline_of(host);
    guard->engine = engine;
    return &guard->staged.sink;
}

static void hold(struct eddy_engine_host *host, struct eddy_engine *engine)
{
    struct eddy_member *member;
    enter(pipeline_of(host), engine, &member);
}

static bool hold_to_change(struct eddy_engine_host *host, struct eddy_engine *engine)
{
    struct eddy_pipeline *pipeline = pipeline_of(host);
    struct eddy_direct_feed *feed = find_feed(pipeline, engine);
    if (pass_covered(feed, 1) > 0) {
        hold(host, engine);
        return false;
    }
    enum eddy_silence silence;
    struct eddy_error err;
    if (get_ready(pipeline, feed, &silence, &err) < 0) /* the script meets this again at its next pause */
        eddy_pipeline_report(pipeline, NULL, &err);
    begin_visit(pipeline, engine, feed, silence);
    if (feed)
        feed->offered = ++feed->driver.position;
    return true;
}

static void release(struct eddy_engine_host *host, struct eddy_engine *engine)
{
    struct eddy_strand *strand;
    eddy_member_of(pipeline_of(host), engine, &strand);
    end_visit(strand);
}

void eddy_guards_attach(struct eddy_pipeline *pipeline)
{
    struct eddy_engine_host *host = &pipeline->engine_host;
    host->guard_input = guard_input;
    host->hold = hold;
    host->hold_to_change = hold_to_change;
    host->release = release;
}
