#include "agent/monitor/hop.h"

#include "agent/runtime/subscription.h"

static void describe_cause(const struct eddy_pipeline *pipeline, struct eddy_hop *hop)
{
    struct eddy_driver *driver = eddy_activity.driver;
    const char *name = eddy_activity.actor ? eddy_activity.actor : "exec", *suffix = "";
    if (driver && driver->kind == EDDY_DRIVER_SUBSCRIPTION) {
        const struct eddy_subscription *subscription = EDDY_CONTAINER(driver, struct eddy_subscription, driver);
        name = subscription->action;
        hop->source_first = driver->position;
        hop->source_end = eddy_ring_reader_offset(subscription->reader);
        if (hop->source_end > hop->source_first) { /* a time trigger sends empty messages */
            hop->source_id = eddy_ring_id(subscription->ring);
            hop->taken_at = subscription->taken_at;
        }
    } else if (driver && driver->kind == EDDY_DRIVER_TIMER) {
        name = eddy_engine_name(EDDY_CONTAINER(driver, struct eddy_member, driver)->engine);
        suffix = " (timer)";
    }
    snprintf(hop->by, sizeof hop->by, "%s/%s%s", pipeline->options.name, name, suffix);
}

int eddy_end_traced_batch(struct eddy_tracer *tracer, const struct eddy_pipeline *pipeline, struct eddy_ring *ring,
                          struct eddy_ring_writer *writer, uint64_t rows, struct eddy_error *err)
{
    struct eddy_sink *sink = eddy_ring_writer_sink(writer);
    if (!eddy_tracer_refresh(tracer, ring))
        return sink->end_batch(sink, err);
    /* The time is read first, so that no reader takes the rows before it. */
    struct eddy_hop hop = {.table_id = eddy_ring_id(ring), .written_at = eddy_monotonic_ns()};
    uint64_t discarded = eddy_ring_writer_discarded(writer), end_before = eddy_ring_writer_offset(writer);
    EDDY_TRY(sink->end_batch(sink, err));
    hop.end = eddy_ring_writer_offset(writer);
    hop.first = hop.end - rows + (eddy_ring_writer_discarded(writer) - discarded);
    /* A batch that outgrew the ring went in pieces, between which others may have written. */
    if (hop.end == end_before || hop.first >= hop.end || rows > eddy_ring_capacity(ring))
        return 0;
    describe_cause(pipeline, &hop);
    eddy_tracer_record(tracer, &hop);
    return 0;
}
