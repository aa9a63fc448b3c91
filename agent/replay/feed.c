#include "agent/replay/feed.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

enum { QUEUE_CHUNKS = 4 };

/* One piece in the loading. Whoever has set `busy` owns `loader` and `error`; the rest is under the feed's lock. */
struct slot {
    const struct eddy_input *input;
    size_t piece;
    bool started, busy;
    int status; /* 1 while there may be more; then 0, or a failure */
    struct eddy_chunk queue[QUEUE_CHUNKS];
    size_t first, queued;
    struct eddy_loader loader;
    struct eddy_error error;
};

struct eddy_feed {
    const struct eddy_eval *eval;
    pthread_mutex_t lock;
    pthread_cond_t loaded, room;
    bool closing;
    size_t input_count, width; /* piece p of input i is in slot i * width + p % width */
    struct slot *slots;
    size_t *current; /* the piece of each input that is being taken */
    pthread_t *threads;
    size_t thread_count;
};

static void assign(struct slot *slot, size_t piece)
{
    slot->piece = piece;
    slot->started = false;
    slot->status = piece < slot->input->piece_count;
}

static void load(struct eddy_feed *feed, struct slot *slot)
{
    bool started = slot->started;
    slot->started = slot->busy = true;
    pthread_mutex_unlock(&feed->lock);
    if (!started)
        eddy_loader_start(&slot->loader, slot->input, slot->piece);
    struct eddy_chunk chunk;
    int status = eddy_loader_next(&slot->loader, feed->eval, &chunk, &slot->error);
    pthread_mutex_lock(&feed->lock);
    if (status > 0)
        slot->queue[(slot->first + slot->queued++) % QUEUE_CHUNKS] = chunk;
    slot->status = status;
    slot->busy = false;
}

/* The slot whose next chunk will be wanted soonest. */
static struct slot *most_urgent(struct eddy_feed *feed)
{
    struct slot *best = NULL;
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < feed->input_count * feed->width; i++) {
        struct slot *slot = &feed->slots[i];
        size_t ahead = (slot->piece - feed->current[i / feed->width]) * QUEUE_CHUNKS + slot->queued;
        if (!slot->busy && slot->status > 0 && slot->queued < QUEUE_CHUNKS && ahead < least) {
            best = slot;
            least = ahead;
        }
    }
    return best;
}

static void *work(void *argument)
{
    struct eddy_feed *feed = argument;
    pthread_mutex_lock(&feed->lock);
    while (!feed->closing) {
        struct slot *slot = most_urgent(feed);
        if (slot) {
            load(feed, slot);
            pthread_cond_signal(&feed->loaded);
        } else {
            pthread_cond_wait(&feed->room, &feed->lock);
        }
    }
    pthread_mutex_unlock(&feed->lock);
    return NULL;
}

struct eddy_feed *eddy_feed_open(const struct eddy_input *inputs, size_t count, const struct eddy_eval *eval,
                                 size_t threads)
{
    struct eddy_feed *feed = eddy_alloc(1, sizeof *feed);
    *feed = (struct eddy_feed){.eval = eval,
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .loaded = PTHREAD_COND_INITIALIZER,
                               .room = PTHREAD_COND_INITIALIZER,
                               .input_count = count,
                               .width = howmany(threads, count) + 1};
    feed->slots = eddy_alloc(count * feed->width, sizeof *feed->slots);
    feed->current = eddy_alloc(count, sizeof *feed->current);
    for (size_t i = 0; i < count * feed->width; i++) {
        feed->slots[i].input = &inputs[i / feed->width];
        assign(&feed->slots[i], i % feed->width);
    }
    feed->threads = eddy_alloc(threads + 1, sizeof *feed->threads);
    /* With fewer threads than were asked for, it is only slower. */
    while (feed->thread_count < threads && pthread_create(&feed->threads[feed->thread_count], NULL, work, feed) == 0)
        feed->thread_count++;
    return feed;
}

void eddy_feed_close(struct eddy_feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    feed->closing = true;
    pthread_cond_broadcast(&feed->room);
    pthread_mutex_unlock(&feed->lock);
    for (size_t i = 0; i < feed->thread_count; i++)
        pthread_join(feed->threads[i], NULL);
    for (struct slot *slot = feed->slots; slot < feed->slots + feed->input_count * feed->width; slot++) {
        for (size_t i = 0; i < slot->queued; i++)
            eddy_chunk_free(&slot->queue[(slot->first + i) % QUEUE_CHUNKS]);
        eddy_sorter_free(&slot->loader.sorter);
    }
    free(feed->threads);
    free(feed->current);
    free(feed->slots);
    free(feed);
}

static int take(struct eddy_feed *feed, size_t input, struct eddy_chunk *chunk, struct eddy_error *err)
{
    for (;;) {
        struct slot *slot = &feed->slots[input * feed->width + feed->current[input] % feed->width];
        if (slot->piece >= slot->input->piece_count)
            return 0;
        if (slot->queued > 0) {
            *chunk = slot->queue[slot->first++ % QUEUE_CHUNKS];
            slot->queued--;
            return 1;
        }
        if (slot->busy) {
            pthread_cond_wait(&feed->loaded, &feed->lock);
        } else if (slot->status > 0) {
            load(feed, slot);
        } else if (slot->status == 0) {
            assign(slot, feed->current[input]++ + feed->width);
            pthread_cond_signal(&feed->room);
        } else {
            *err = slot->error;
            return slot->status;
        }
    }
}

int eddy_feed_next(struct eddy_feed *feed, size_t input, struct eddy_chunk *chunk, size_t *piece,
                   struct eddy_error *err)
{
    pthread_mutex_lock(&feed->lock);
    int status = take(feed, input, chunk, err);
    *piece = feed->current[input];
    pthread_mutex_unlock(&feed->lock);
    pthread_cond_signal(&feed->room);
    return status;
}
