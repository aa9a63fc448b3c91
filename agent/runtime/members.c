/* The pipeline as its engines' host. */
#include "agent/recovery/recovery.h"
#include "agent/runtime/strand.h"
#include "agent/runtime/stream.h"

#include <stdlib.h>
#include <string.h>

static struct eddy_pipeline *pipeline_of(struct eddy_engine_host *host)
{
    return EDDY_CONTAINER(host, struct eddy_pipeline, engine_host);
}

struct eddy_member *eddy_member_of(struct eddy_pipeline *pipeline, const struct eddy_engine *engine,
                                   struct eddy_strand **strand)
{
    struct eddy_member *member = NULL;
    pthread_mutex_lock(&pipeline->lists);
    EDDY_EACH (struct eddy_member *, each, pipeline->members)
        member = (*each)->engine == engine ? *each : member;
    if (strand)
        *strand = member ? member->driver.strand : pipeline->strands;
    pthread_mutex_unlock(&pipeline->lists);
    return member;
}

void eddy_member_free(struct eddy_member *member)
{
    member->counters->kind = EDDY_ITEM_UNUSED;
    eddy_unref(member->value);
    free(member->key);
    free(member);
}

void eddy_member_fire(struct eddy_member *member, enum eddy_silence silence)
{
    struct eddy_driver *driver = &member->driver;
    struct eddy_entry *entry = eddy_strand_note(driver->strand, driver, EDDY_ENTRY_TIMER, 1, 0);
    struct eddy_activity outer = eddy_driver_enter(driver, silence);
    struct eddy_error err;
    if (eddy_engine_fire(member->engine, &err) < 0) {
        driver->pipeline->has_failed = true;
        eddy_error_prefix(&err, "the timer of engine '%s' failed", eddy_engine_name(member->engine));
        eddy_pipeline_report(driver->pipeline, member->counters, &err);
    }
    eddy_driver_leave(driver, outer);
    if (entry)
        eddy_entry_set(&entry->done, 1);
}

void eddy_member_count(struct eddy_member *member)
{
    struct eddy_item_counters *counters = member->counters;
    struct eddy_engine_counts counts;
    eddy_engine_count(member->engine, &counts);
    eddy_counter_set(&counters->rows_in, counts.rows_in[0] + counts.rows_in[1]);
    eddy_counter_set(&counters->rows_out, counts.rows_out);
    eddy_counter_set(&counters->rejected, counts.rejected);
    eddy_counter_set(&counters->failed, counts.failed);
    eddy_counter_set(&counters->waiting, counts.waiting_rows);
    eddy_counter_set(&counters->open_windows, counts.open_windows);
    eddy_counter_set(&counters->keys, counts.keys);
    eddy_counter_set(&counters->memory, counts.memory);
    eddy_counter_set(&counters->counted_at, eddy_monotonic_ns());
    if (*eddy_engine_last_error(member->engine))
        EDDY_SET_TEXT(counters->last_error, eddy_engine_last_error(member->engine));
}

struct eddy_sink *eddy_open_target(struct eddy_value *target, struct eddy_owner owner, struct eddy_error *err)
{
    size_t port;
    struct eddy_engine *engine = eddy_engine_of(target, &port);
    if (engine && eddy_table_schema(target))
        return eddy_engine_input(engine, port, err);
    struct eddy_stream_table *table = eddy_stream_of(target);
    return table ? eddy_stream_open_output(table, owner, err) : eddy_table_sink(target, err);
}

void eddy_note_target(struct eddy_item_counters *item, const struct eddy_value *target)
{
    const char *name = "(table)";
    if (eddy_engine_of(target, NULL))
        name = eddy_engine_name(eddy_engine_of(target, NULL));
    else if (eddy_stream_of(target) && eddy_stream_of(target)->name)
        name = eddy_stream_of(target)->name;
    else if (target->form == EDDY_FUNCTION)
        name = target->function->name ? target->function->name : "(function)";
    size_t used = strlen(item->targets);
    snprintf(item->targets + used, sizeof item->targets - used, "%s%s", used ? "," : "", name);
}

static struct eddy_sink *open_output(struct eddy_engine_host *host, struct eddy_engine *engine,
                                     struct eddy_value *table, struct eddy_error *err)
{
    struct eddy_pipeline *pipeline = pipeline_of(host);
    if (eddy_stream_of(table) && eddy_stream_of(table)->unstamped.count > 0) {
        eddy_fail(err, EINVAL, "a table with setStreamTableTimestamp cannot be the output of an engine");
        return NULL;
    }
    size_t index = 0;
    while (eddy_engine_target(engine, index))
        index++;
    struct eddy_member *member = eddy_member_of(pipeline, engine, NULL);
    char *coming = !member && eddy_in_script() ? eddy_pipeline_key(pipeline, eddy_engine_name(engine), false) : NULL;
    struct eddy_sink *sink =
        eddy_open_target(table, (struct eddy_owner){EDDY_RECORD_ENGINE, member ? member->key : coming, index}, err);
    free(coming);
    return sink;
}

static int created(struct eddy_engine_host *host, struct eddy_engine *engine, struct eddy_error *err)
{
    struct eddy_pipeline *pipeline = pipeline_of(host);
    const char *name = eddy_engine_name(engine);
    struct eddy_item_counters *counters = eddy_counters_add(pipeline->counters, EDDY_ITEM_ENGINE, name, err);
    if (!counters)
        return -err->code;
    struct eddy_member *member = eddy_alloc(1, sizeof *member);
    eddy_driver_init(&member->driver, pipeline, EDDY_DRIVER_TIMER);
    member->engine = engine;
    member->value = eddy_ref(eddy_engine_value(engine));
    member->counters = counters;
    member->key = eddy_in_script() ? eddy_pipeline_key(pipeline, name, true) : NULL;
    for (size_t i = 0; eddy_engine_target(engine, i); i++)
        eddy_note_target(counters, eddy_engine_target(engine, i));
    if (member->key && eddy_recovery_claim_engine(member, err) < 0) {
        eddy_member_free(member);
        return -err->code;
    }
    pthread_mutex_lock(&pipeline->lists);
    eddy_buffer_append(&pipeline->members, &member, sizeof member);
    pthread_mutex_unlock(&pipeline->lists);
    eddy_pipeline_change(pipeline);
    eddy_recovery_listed(&member->driver);
    return 0;
}

static void dropped(struct eddy_engine_host *host, struct eddy_engine *engine)
{
    struct eddy_pipeline *pipeline = pipeline_of(host);
    struct eddy_member *member = eddy_member_of(pipeline, engine, NULL);
    if (member)
        member->driver.is_cancelled = true;
    eddy_pipeline_change(pipeline);
}

static struct eddy_time read_clock(struct eddy_engine_host *host, struct eddy_engine *engine)
{
    (void)engine;
    return eddy_pipeline_time(pipeline_of(host));
}

/* With no driver the engine is being made or loaded, and its strand looks at it when it is arranged. */
static void deadline_moved(struct eddy_engine_host *host, struct eddy_engine *engine)
{
    (void)host;
    if (eddy_activity.driver)
        eddy_strand_wake_by(eddy_activity.driver->strand, eddy_engine_deadline(engine));
}

static struct eddy_value *make_rejects(struct eddy_engine_host *host, const char *name,
                                       const struct eddy_schema *schema, struct eddy_error *err)
{
    return eddy_stream_rejects(pipeline_of(host), name, schema, err);
}

static void row_failed(struct eddy_engine_host *host, struct eddy_engine *engine, const struct eddy_error *err)
{
    struct eddy_pipeline *pipeline = pipeline_of(host);
    struct eddy_member *member = eddy_member_of(pipeline, engine, NULL);
    struct eddy_error named = *err;
    eddy_error_prefix(&named, "engine '%s' failed on a row", eddy_engine_name(engine));
    pipeline->has_failed = true;
    eddy_pipeline_report(pipeline, member ? member->counters : NULL, &named);
}

void eddy_members_attach(struct eddy_pipeline *pipeline)
{
    struct eddy_engine_host *host = &pipeline->engine_host;
    host->clock = read_clock;
    host->deadline_moved = deadline_moved;
    host->make_rejects = make_rejects;
    host->row_failed = row_failed;
    host->created = created;
    host->dropped = dropped;
    host->open_output = open_output;
}
