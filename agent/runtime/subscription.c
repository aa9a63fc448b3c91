#include "agent/runtime/subscription.h"

#include "agent/bridge/calls.h"
#include "agent/monitor/watch.h"
#include "agent/recovery/recovery.h"
#include "agent/runtime/strand.h"
#include "agent/runtime/stream.h"
#include "ringbuf/fetch.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A turn ends with the batch that brings it to this many rows. */
enum { TURN_ROWS = 256 };

static inline int pass_rows(struct eddy_subscription *subscription, const struct eddy_rows *rows,
                            struct eddy_sink *sink, size_t *passed, struct eddy_error *err)
{
    if (EDDY_UNLIKELY(subscription->filter.test))
        return eddy_filter_write(&subscription->filter, rows, sink, passed, err);
    *passed += rows->count;
    return sink->write ? sink->write(sink, rows, err) : eddy_sink_write(sink, rows, err);
}

static inline bool is_in_long_batch(const struct eddy_subscription *subscription, uint64_t offset)
{
    return EDDY_UNLIKELY(atomic_load_explicit(&subscription->stream->has_long_batches, memory_order_relaxed)) &&
           eddy_stream_is_in_long_batch(subscription->stream, offset);
}

/* A ring-only table never has all of a long batch at once, so its pieces are gathered even for a direct handler. */
static inline bool must_gather(const struct eddy_subscription *subscription, const struct eddy_delivery *delivery)
{
    return EDDY_UNLIKELY(atomic_load_explicit(&subscription->stream->has_long_batches, memory_order_relaxed)) &&
           (subscription->gathered || (eddy_ring_settings(subscription->ring).kind == EDDY_RING_ONLY &&
                                       eddy_stream_is_in_long_batch(subscription->stream, delivery->offset + 1)));
}

static inline bool ends_batch(const struct eddy_subscription *subscription, const struct eddy_delivery *delivery)
{
    return eddy_row_ends_batch(eddy_row_at(&delivery->rows, delivery->rows.count - 1)) &&
           !is_in_long_batch(subscription, delivery->offset + delivery->rows.count);
}

static __attribute__((cold)) void halt(struct eddy_subscription *subscription, struct eddy_error *err)
{
    subscription->has_halted = true;
    subscription->driver.pipeline->has_failed = true;
    eddy_error_prefix(err, "subscription '%s' to table '%s' has stopped at offset %" PRIu64, subscription->action,
                      eddy_ring_name(subscription->ring), subscription->driver.position);
    eddy_ring_reader_report(subscription->reader, err->message);
    eddy_pipeline_report(subscription->driver.pipeline, subscription->counters, err);
    if (eddy_subscription_is_warming(subscription)) {
        subscription->quiet_until = 0;
        subscription->driver.group->warming--;
    }
}

/* Passes the batch that starts with `delivery` to `sink`, and reads it to its end whatever the sink says. */
static inline int pass_batch(struct eddy_subscription *subscription, struct eddy_delivery *delivery,
                             struct eddy_sink *sink, size_t *passed, struct eddy_error *err)
{
    int status = pass_rows(subscription, &delivery->rows, sink, passed, err);
    while (EDDY_UNLIKELY(!ends_batch(subscription, delivery))) {
        struct eddy_error again; /* the next turn's read fails in the same way */
        if (eddy_ring_read(subscription->reader, SIZE_MAX, delivery, &again) <= 0)
            break;
        status = status < 0 ? status : pass_rows(subscription, &delivery->rows, sink, passed, err);
    }
    return status < 0 ? eddy_sink_finish(sink, status, err) : sink->end_batch(sink, err);
}

static int keep_rejected(struct eddy_subscription *subscription, struct eddy_value *rows, const char *reason,
                         struct eddy_error *err)
{
    struct eddy_column_name column = eddy_schema_unused_name(eddy_table_schema(rows), "reason");
    EDDY_HELD struct eddy_value *text = eddy_string_new(reason);
    EDDY_TRY(eddy_table_set_column(rows, column.text, text, err));
    if (!subscription->rejects ||
        eddy_schema_match(eddy_table_schema(subscription->rejects), eddy_table_schema(rows), err) < 0) {
        const char *action = subscription->action;
        char *name =
            eddy_format("%s_rejects", isalpha((unsigned char)*action) ? action : eddy_ring_name(subscription->ring));
        for (char *c = name; *c; c++)
            *c = isalnum((unsigned char)*c) ? *c : '_';
        eddy_unref(subscription->rejects);
        subscription->rejects = eddy_stream_rejects(subscription->driver.pipeline, name, eddy_table_schema(rows), err);
        free(name);
    }
    return subscription->rejects ? eddy_table_append(subscription->rejects, rows, err) : -err->code;
}

/* A message has failed with `err`. `rows` is NULL if they could not be had again, for the reason in `lost`. */
static __attribute__((cold)) void fail_message(struct eddy_subscription *subscription, struct eddy_value *rows,
                                               struct eddy_error *lost, struct eddy_error *err)
{
    struct eddy_item_counters *counters = subscription->counters;
    uint64_t end = eddy_ring_reader_offset(subscription->reader);
    uint64_t count = rows ? eddy_table_rows(rows) : end - subscription->driver.position;
    eddy_counter_add(&counters->failed, count);
    eddy_counter_add(&counters->rejected, count);
    eddy_counter_set(&counters->failed_offset, end);
    eddy_counter_set(&counters->failed_at, eddy_local_ns());
    subscription->driver.pipeline->has_failed = true;
    bool is_kept = rows && (count == 0 || keep_rejected(subscription, rows, err->message, lost) == 0);
    eddy_ring_reader_report(subscription->reader, err->message);
    eddy_error_prefix(err, "the handler of subscription '%s' to table '%s' failed", subscription->action,
                      eddy_ring_name(subscription->ring));
    if (!is_kept)
        eddy_error_help(err, "its rows, which end at offset %" PRIu64 ", are not among the rejects: %s", end - 1,
                        lost->message);
    eddy_pipeline_report(subscription->driver.pipeline, counters, err);
}

struct refiltering {
    struct eddy_sink sink;
    struct eddy_subscription *subscription;
    struct eddy_sink *into;
};

static int refilter(struct eddy_sink *sink, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct refiltering *self = (struct refiltering *)sink;
    return pass_rows(self->subscription, rows, self->into, &(size_t){0}, err);
}

/* The rows went by without a copy, so they are read again. Returns false if the subscription must stay before them. */
static __attribute__((cold)) bool fail_direct(struct eddy_subscription *subscription, struct eddy_error *err)
{
    if (err->code == ENOMEM) {
        halt(subscription, err);
        return false;
    }
    struct eddy_error lost;
    EDDY_HELD struct eddy_value *rows = eddy_table_new(eddy_ring_schema(subscription->ring));
    struct refiltering again = {{.write = refilter}, subscription, eddy_table_sink(rows, &lost)};
    int status = again.into ? eddy_ring_copy(subscription->ring, (int64_t)subscription->driver.position,
                                             eddy_ring_reader_offset(subscription->reader), &again.sink, &lost)
                            : -lost.code;
    status = again.into ? eddy_sink_finish(again.into, status, &lost) : status;
    eddy_sink_close(again.into);
    fail_message(subscription, status < 0 ? NULL : rows, &lost, err);
    return true;
}

static inline void advance(struct eddy_subscription *subscription, uint64_t end)
{
    if (EDDY_UNLIKELY(eddy_subscription_is_warming(subscription)) && end >= subscription->quiet_until)
        subscription->driver.group->warming--;
    subscription->driver.position = end;
    eddy_counter_set(&subscription->counters->processed, end);
}

/* What a message that an earlier run has finished can change outside the engines has been changed already. */
static bool is_needless(const struct eddy_subscription *subscription)
{
    return eddy_activity.silence != EDDY_SILENCE_NONE && !subscription->driver.group->has_engines &&
           subscription->handler->form != EDDY_TABLE && !eddy_stream_of(subscription->handler);
}

static int call_handler(struct eddy_subscription *subscription, struct eddy_value *rows, struct eddy_error *err)
{
    if (subscription->target)
        return eddy_sink_finish(subscription->target, eddy_rows_to_sink(rows, subscription->target, err), err);
    size_t columns = eddy_table_schema(rows)->count;
    EDDY_HELD struct eddy_value *message =
        subscription->as_table ? eddy_table_read(rows, err) : eddy_tuple_new(columns);
    for (size_t i = 0; !subscription->as_table && i < columns; i++)
        message->items[i] = eddy_ref(eddy_table_column(rows, i));
    uint64_t end = eddy_ring_reader_offset(subscription->reader) - subscription->filter.dropped;
    EDDY_HELD struct eddy_value *id =
        subscription->needs_id ? eddy_int_new(EDDY_LONG, (int64_t)eddy_remote_feed_offset(subscription->feed, end) - 1)
                               : NULL;
    EDDY_HELD struct eddy_value *result = eddy_eval_call(subscription->eval, subscription->handler,
                                                         (struct eddy_value *[]){message, id}, NULL, id ? 2 : 1, err);
    return result ? 0 : -err->code;
}

static struct eddy_value *empty_message(struct eddy_subscription *subscription)
{
    struct eddy_value *spare = eddy_hand_over(&subscription->spare);
    return spare ? spare : eddy_table_new(eddy_ring_schema(subscription->ring));
}

/* Takes the count on `rows` if they can serve again. A filter's function may have given them other columns. */
static void recycle(struct eddy_subscription *subscription, struct eddy_value **rows)
{
    if (subscription->filter.function || subscription->spare)
        return;
    eddy_table_recycle(*rows);
    subscription->spare = eddy_hand_over(rows);
}

/* Sends what has been gathered as one message, even if that is nothing. */
static void send_gathered(struct eddy_subscription *subscription)
{
    struct eddy_value *gathered = subscription->gathered;
    EDDY_HELD struct eddy_value *rows = gathered ? gathered : empty_message(subscription);
    subscription->gathered = NULL;
    uint64_t end = eddy_ring_reader_offset(subscription->reader);
    struct eddy_entry *entry =
        subscription->batch_size
            ? eddy_strand_note(subscription->driver.strand, &subscription->driver, EDDY_ENTRY_CUT, end, 0)
            : NULL;
    struct eddy_error err, lost;
    eddy_counter_set(&subscription->counters->waiting, 0);
    eddy_counter_add(&subscription->counters->rows_in, eddy_table_rows(rows));
    if (!is_needless(subscription) && call_handler(subscription, rows, &err) < 0)
        fail_message(subscription, rows, &lost, &err);
    else
        recycle(subscription, &rows);
    if (subscription->batch_size)
        subscription->last_message_at = eddy_pipeline_steady(subscription->driver.pipeline);
    if (entry)
        eddy_entry_set(&entry->done, end);
    advance(subscription, end);
}

/* Replaces `rows` with what the filter's function makes of them. */
static int apply_filter(struct eddy_subscription *subscription, struct eddy_value **rows, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *given = eddy_table_read(*rows, err);
    EDDY_HELD struct eddy_value *result =
        eddy_eval_call(subscription->eval, subscription->filter.function, &given, NULL, 1, err);
    if (result && !eddy_table_schema(result))
        return eddy_fail(err, EINVAL, "the filter returned %s, not a table", eddy_describe(result).text);
    struct eddy_value *kept = result ? eddy_table_read(result, err) : NULL;
    if (!kept)
        return -err->code;
    eddy_unref(*rows);
    *rows = kept;
    return 0;
}

static void gather_batch(struct eddy_subscription *subscription, struct eddy_delivery *delivery)
{
    bool joins = subscription->gathered && !subscription->filter.function;
    EDDY_HELD struct eddy_value *rows = joins ? eddy_ref(subscription->gathered) : empty_message(subscription);
    struct eddy_error err, lost;
    struct eddy_sink *sink = eddy_table_sink(rows, &err);
    int status = sink ? pass_batch(subscription, delivery, sink, &(size_t){0}, &err) : -err.code;
    eddy_sink_close(sink);
    if (status < 0) {
        halt(subscription, &err);
        return;
    }
    status = subscription->filter.function ? apply_filter(subscription, &rows, &err) : 0;
    if (status == 0 && !joins && subscription->gathered)
        status = eddy_table_append(subscription->gathered, rows, &err);
    if (status < 0)
        fail_message(subscription, rows, &lost, &err);
    else if (!subscription->gathered && eddy_table_rows(rows) > 0)
        subscription->gathered = eddy_hand_over(&rows);
    else if (!subscription->gathered)
        recycle(subscription, &rows);
}

static bool is_due(struct eddy_subscription *subscription)
{
    size_t count = eddy_table_rows(subscription->gathered);
    int64_t due = subscription->last_message_at + subscription->throttle;
    if (count >= subscription->batch_size || eddy_pipeline_steady(subscription->driver.pipeline) >= due ||
        (eddy_subscription_is_warming(subscription) &&
         eddy_ring_reader_offset(subscription->reader) >= subscription->quiet_until))
        return true;
    eddy_counter_set(&subscription->counters->waiting, count);
    eddy_strand_wake_by(subscription->driver.strand, due);
    return false;
}

/* `waits` leaves it to the caller to say when a message ends. */
static __attribute__((noinline)) void take_gathered(struct eddy_subscription *subscription,
                                                    struct eddy_delivery *delivery, bool waits)
{
    gather_batch(subscription, delivery);
    if (subscription->has_halted)
        return;
    if (!subscription->gathered)
        advance(subscription, eddy_ring_reader_offset(subscription->reader));
    else if (!waits && !is_in_long_batch(subscription, eddy_ring_reader_offset(subscription->reader)) &&
             is_due(subscription))
        send_gathered(subscription);
}

static inline enum eddy_silence silence_of(const struct eddy_subscription *subscription, bool repeats)
{
    if (EDDY_UNLIKELY(eddy_subscription_is_warming(subscription)))
        return EDDY_SILENCE_ALL;
    return repeats ? EDDY_SILENCE_UNCOUNTED : EDDY_SILENCE_NONE;
}

/* `replayed` is the entry that is being done again, or NULL. */
static inline __attribute__((always_inline)) void take_batch(struct eddy_subscription *subscription,
                                                             struct eddy_delivery *delivery,
                                                             const struct eddy_entry *replayed, struct eddy_error *err)
{
    struct eddy_driver *driver = &subscription->driver;
    struct eddy_strand *strand = atomic_load_explicit(&driver->strand, memory_order_relaxed);
    struct eddy_entry *entry = subscription->batch_size || replayed ? NULL : eddy_strand_note_batch(strand, driver);
    struct eddy_activity outer =
        eddy_driver_enter(driver, silence_of(subscription, replayed && driver->position < replayed->done));
    if (subscription->is_direct && !must_gather(subscription, delivery) && !(replayed && is_needless(subscription))) {
        size_t passed = 0;
        if (pass_batch(subscription, delivery, subscription->target, &passed, err) == 0 ||
            fail_direct(subscription, err))
            advance(subscription, delivery->offset + delivery->rows.count);
        eddy_counter_add(&subscription->counters->rows_in, passed);
    } else {
        take_gathered(subscription, delivery, replayed && subscription->batch_size);
    }
    eddy_driver_leave(driver, outer);
    if (entry)
        eddy_entry_set(&entry->done, driver->position);
    /* Whoever sees the position sees the batch's outputs: pairs with count_lag. */
    atomic_store_explicit(&subscription->counters->position, delivery->offset + delivery->rows.count,
                          memory_order_release);
}

static __attribute__((noinline)) void take_timed(struct eddy_subscription *subscription, struct eddy_delivery *delivery,
                                                 struct eddy_error *err)
{
    subscription->watched = eddy_watch_read() & ~(uint64_t)UINT32_MAX;
    subscription->taken_at = eddy_monotonic_ns();
    take_batch(subscription, delivery, NULL, err);
    eddy_counter_add(&subscription->counters->timed_ns, eddy_monotonic_ns() - subscription->taken_at);
    eddy_counter_add(&subscription->counters->timed_batches, 1);
    if (!subscription->gathered || !eddy_watch_traces())
        subscription->taken_at = 0;
}

/* Spins for the next row, and takes it by the short way if it comes. */
EDDY_INLINE bool await_row(struct eddy_ring_reader *reader, int spins, struct eddy_delivery *delivery)
{
    const char *row = eddy_ring_row(reader->ring, reader->offset);
    *delivery = (struct eddy_delivery){{NULL, reader->ring->stride, 1}, reader->offset, 0};
    return eddy_spin_on(row, reader->offset, spins) && (delivery->rows.first = (char *)eddy_take_awaited(reader, row));
}

bool eddy_subscription_turn(struct eddy_subscription *subscription, int spins)
{
    size_t rows = 0;
    while (rows < TURN_ROWS && eddy_subscription_may_run(subscription)) {
        struct eddy_delivery delivery;
        struct eddy_error err;
        int status = eddy_ring_read(subscription->reader, SIZE_MAX, &delivery, &err);
        subscription->is_at_end = status == -ENODATA;
        if (EDDY_UNLIKELY(status < 0) && status != -ENODATA)
            halt(subscription, &err);
        if (status == 0 && spins > 0 && rows == 0)
            status = await_row(subscription->reader, spins, &delivery);
        if (status <= 0)
            break;
        rows += delivery.rows.count;
        if (EDDY_UNLIKELY(eddy_watch_read() != subscription->watched))
            take_timed(subscription, &delivery, &err);
        else
            take_batch(subscription, &delivery, NULL, &err);
    }
    if (rows >= TURN_ROWS && !subscription->has_halted)
        eddy_ring_release(subscription->reader);
    return rows > 0;
}

static void send_now(struct eddy_subscription *subscription, bool repeats)
{
    struct eddy_activity outer = eddy_driver_enter(&subscription->driver, silence_of(subscription, repeats));
    send_gathered(subscription);
    eddy_driver_leave(&subscription->driver, outer);
}

int64_t eddy_subscription_tick(struct eddy_subscription *subscription, int64_t now)
{
    if (!subscription->batch_size || subscription->has_halted || subscription->driver.is_cancelled)
        return EDDY_NEVER;
    if (!subscription->gathered && !subscription->has_time_trigger)
        return EDDY_NEVER;
    if (!eddy_subscription_may_run(subscription))
        return now + subscription->throttle;
    if (now >= subscription->last_message_at + subscription->throttle)
        send_now(subscription, false);
    return subscription->last_message_at + subscription->throttle;
}

int eddy_subscription_replay(struct eddy_subscription *subscription, const struct eddy_entry *entry,
                             struct eddy_error *err)
{
    EDDY_TRY(eddy_succession_await(subscription->driver.pipeline, subscription->ring, entry->begun, err));
    while (eddy_ring_reader_offset(subscription->reader) < entry->begun && !subscription->has_halted) {
        struct eddy_delivery delivery;
        int status = eddy_ring_read(subscription->reader, SIZE_MAX, &delivery, err);
        if (status == 0)
            status = eddy_fail(err, ERANGE, "the table has fewer rows than were read from it");
        if (status < 0)
            return eddy_error_prefix(err, "cannot recover subscription '%s' to table '%s'", subscription->action,
                                     eddy_ring_name(subscription->ring));
        take_batch(subscription, &delivery, entry, err);
    }
    if ((entry->source & EDDY_ENTRY_KIND_MASK) == EDDY_ENTRY_CUT && !subscription->has_halted)
        send_now(subscription, entry->done == entry->begun);
    return 0;
}
