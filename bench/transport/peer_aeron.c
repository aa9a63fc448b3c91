/* Aeron's C client over IPC, as it is tuned for speed: an exclusive publication, claims in place, an image polled
 * directly for as many rows as there are, and terms that are touched beforehand. */
#if __has_include(<aeronc.h>) /* the linter reads this file on every host */

#include "base/memory.h"
#include "bench/transport/entrants.h"
#include "bench/transport/play.h"

#include <aeronc.h>
#include <stdlib.h>

enum { POLL_ROWS = 256 };

struct client {
    aeron_exclusive_publication_t *publication;
    aeron_image_t *image;
    aeron_subscription_t *subscription;
    aeron_context_t *context;
    aeron_t *aeron;
    size_t polled, taken;
    uint64_t values[POLL_ROWS];
};

static void close_client(void *link)
{
    struct client *client = link;
    if (client->image)
        aeron_subscription_image_release(client->subscription, client->image);
    aeron_close(client->aeron);
    aeron_context_close(client->context);
    free(client);
}

static bool add_publication(struct client *client, int32_t stream)
{
    aeron_async_add_exclusive_publication_t *adding;
    int status = aeron_async_add_exclusive_publication(&adding, client->aeron, "aeron:ipc", stream);
    while (status == 0 && (status = aeron_async_add_exclusive_publication_poll(&client->publication, adding)) == 0)
        eddy_sleep_on(NULL, 0, eddy_deadline(EDDY_NS_PER_MS));
    return status > 0;
}

static bool add_subscription(struct client *client, int32_t stream)
{
    aeron_async_add_subscription_t *adding;
    int status = aeron_async_add_subscription(&adding, client->aeron, "aeron:ipc", stream, NULL, NULL, NULL, NULL);
    while (status == 0 && (status = aeron_async_add_subscription_poll(&client->subscription, adding)) == 0)
        eddy_sleep_on(NULL, 0, eddy_deadline(EDDY_NS_PER_MS));
    return status > 0;
}

static bool connect_client(struct client *client, const struct eddy_bench_side *side)
{
    char directory[128];
    snprintf(directory, sizeof directory, "%s/aeron", side->directory);
    return aeron_context_init(&client->context) >= 0 && aeron_context_set_dir(client->context, directory) >= 0 &&
           aeron_context_set_pre_touch_mapped_memory(client->context, true) >= 0 &&
           aeron_init(&client->aeron, client->context) >= 0 && aeron_start(client->aeron) >= 0 &&
           ((side->one_way && !side->leader) || add_publication(client, 1 + side->leader)) &&
           ((side->one_way && side->leader) || add_subscription(client, 2 - side->leader));
}

static void *open_client(const struct eddy_bench_side *side, struct eddy_error *err)
{
    struct client *client = eddy_alloc_lines(sizeof *client);
    if (connect_client(client, side))
        return client;
    eddy_fail(err, EIO, "%s", aeron_errmsg());
    close_client(client);
    return NULL;
}

EDDY_INLINE void put(void *link, size_t bytes, uint64_t value)
{
    aeron_buffer_claim_t claim;
    while (aeron_exclusive_publication_try_claim(((struct client *)link)->publication, bytes, &claim) < 0)
        eddy_pause();
    eddy_bench_fill(claim.data, bytes, value);
    aeron_buffer_claim_commit(&claim);
}

static void take_row(void *link, const uint8_t *row, size_t bytes, aeron_header_t *header)
{
    (void)header;
    struct client *client = link;
    client->values[client->polled++] = eddy_bench_value(row, bytes);
}

EDDY_INLINE uint64_t get(void *link, size_t bytes)
{
    (void)bytes;
    struct client *client = link;
    if (client->taken == client->polled) {
        client->taken = client->polled = 0;
        while (aeron_image_poll(client->image, take_row, client, POLL_ROWS) <= 0)
            eddy_pause();
    }
    return client->values[client->taken++];
}

static bool play(void *link, const struct eddy_bench_task *task)
{
    struct client *client = link;
    while (client->subscription && !client->image &&
           !(client->image = aeron_subscription_image_at_index(client->subscription, 0)))
        eddy_sleep_on(NULL, 0, eddy_deadline(EDDY_NS_PER_MS));
    return eddy_bench_play(link, task, put, get);
}

/* One driver thread that wakes each millisecond: it shares two cores with the race. */
static const char *const driver[] = {PEER_SERVICE,
                                     "-DAERON_DIR=aeron",
                                     "-DAERON_THREADING_MODE=SHARED",
                                     "-DAERON_SHARED_IDLE_STRATEGY=sleep-ns",
                                     "-DAERON_SHARED_IDLE_STRATEGY_INIT_ARGS=1ms",
                                     "-DAERON_TERM_BUFFER_SPARSE_FILE=false",
                                     NULL};
const struct eddy_bench_transport eddy_bench_peer = {"Aeron IPC, C client", driver, open_client, play, close_client};

#endif
