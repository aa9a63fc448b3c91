/* iceoryx's C binding: loaned chunks, polled, with a publisher that waits for its subscriber. */
#if __has_include(<iceoryx_binding_c/log.h>) /* the linter reads this file on every host */

#include "base/memory.h"
#include "bench/transport/entrants.h"
#include "bench/transport/play.h"

#include <iceoryx_binding_c/log.h>
#include <iceoryx_binding_c/publisher.h>
#include <iceoryx_binding_c/runtime.h>
#include <iceoryx_binding_c/subscriber.h>
#include <stdlib.h>

struct ports {
    iox_pub_storage_t publisher_storage;
    iox_sub_storage_t subscriber_storage;
    iox_pub_t publisher;
    iox_sub_t subscriber;
};

static void *open_ports(const struct eddy_bench_side *side, struct eddy_error *err)
{
    (void)err;
    static const char *const names[] = {"eddy-bench-follower", "eddy-bench-leader"};
    iox_set_loglevel(Iceoryx_LogLevel_Error);
    iox_runtime_init(names[side->leader]);
    iox_pub_options_t publishing;
    iox_pub_options_init(&publishing);
    publishing.subscriberTooSlowPolicy = ConsumerTooSlowPolicy_WAIT_FOR_CONSUMER;
    iox_sub_options_t subscribing;
    iox_sub_options_init(&subscribing);
    subscribing.queueFullPolicy = QueueFullPolicy_BLOCK_PRODUCER;
    struct ports *ports = eddy_alloc(1, sizeof *ports);
    ports->publisher = iox_pub_init(&ports->publisher_storage, "bench", names[side->leader], "rows", &publishing);
    ports->subscriber = iox_sub_init(&ports->subscriber_storage, "bench", names[!side->leader], "rows", &subscribing);
    return ports;
}

static void close_ports(void *link)
{
    struct ports *ports = link;
    iox_pub_deinit(ports->publisher);
    iox_sub_deinit(ports->subscriber);
    free(ports);
}

EDDY_INLINE void put(void *link, size_t bytes, uint64_t value)
{
    iox_pub_t publisher = ((struct ports *)link)->publisher;
    void *row;
    while (iox_pub_loan_chunk(publisher, &row, bytes) != AllocationResult_SUCCESS)
        eddy_pause();
    eddy_bench_fill(row, bytes, value);
    iox_pub_publish_chunk(publisher, row);
}

EDDY_INLINE uint64_t get(void *link, size_t bytes)
{
    iox_sub_t subscriber = ((struct ports *)link)->subscriber;
    const void *row;
    while (iox_sub_take_chunk(subscriber, &row) != ChunkReceiveResult_SUCCESS)
        eddy_pause();
    uint64_t value = eddy_bench_value(row, bytes);
    iox_sub_release_chunk(subscriber, row);
    return value;
}

static bool play(void *link, const struct eddy_bench_task *task)
{
    while (!iox_pub_has_subscribers(((struct ports *)link)->publisher))
        eddy_pause();
    return eddy_bench_play(link, task, put, get);
}

static const char *const daemon[] = {PEER_SERVICE, "--log-level", "error", NULL};
const struct eddy_bench_transport eddy_bench_peer = {"iceoryx", daemon, open_ports, play, close_ports};

#endif
