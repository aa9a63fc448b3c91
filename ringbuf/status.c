#include "ringbuf/status.h"

#include "ringbuf/cursors.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *eddy_client_state_name(enum eddy_client_state state)
{
    static const char *const names[] = {"running", "stalled", "dead", "saved"};
    return names[state];
}

/* Only for a process that its lock has proved alive, so that the pid is still its own. */
static bool is_stopped(const struct eddy_identity *identity, uint64_t pid_namespace)
{
    char path[64], text[128];
    snprintf(path, sizeof path, "/proc/%d/stat", identity->pid);
    int fd = identity->pid_namespace == pid_namespace ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, sizeof text);
    close(fd);
    const char *after_name = length > 2 ? memrchr(text, ')', length - 2) : NULL;
    return after_name && (after_name[2] == 'T' || after_name[2] == 't');
}

static struct eddy_client_status describe(const struct eddy_identity *identity, bool alive, uint64_t pid_namespace)
{
    struct eddy_client_status client = {.pid = identity->pid, .state = EDDY_CLIENT_DEAD};
    eddy_copy_shared_text(client.name, identity->name, sizeof client.name);
    if (alive)
        client.state = is_stopped(identity, pid_namespace) ? EDDY_CLIENT_STALLED : EDDY_CLIENT_RUNNING;
    return client;
}

static void list_publishers(const struct eddy_ring *ring, uint64_t pid_namespace, struct eddy_ring_status *status)
{
    for (size_t i = 0; i < EDDY_MAX_PUBLISHERS; i++) {
        const struct eddy_publisher *publisher = &ring->header->publishers[i];
        if (!publisher->open)
            continue;
        struct eddy_client_status *client = &status->publishers[status->publisher_count++];
        *client = describe(&publisher->identity, eddy_byte_is_taken(ring->rows_fd, i), pid_namespace);
        client->exclusive = publisher->exclusive;
        client->producer = publisher->producer;
    }
}

static void list_subscribers(const struct eddy_ring *ring, uint64_t pid_namespace, struct eddy_ring_status *status)
{
    for (size_t i = 0, used = eddy_cursors_used(ring); i < used; i++) {
        uint32_t flags = ring->cursors->flags[i];
        if (flags == 0 || flags > EDDY_CURSOR_FLAGS || flags & EDDY_CURSOR_UNLISTED)
            continue;
        const struct eddy_cursor *cursor = &ring->cursors->cursors[i];
        struct eddy_client_status *client = &status->subscribers[status->subscriber_count++];
        bool alive = eddy_cursor_is_alive(ring, i);
        *client = describe(&cursor->identity, alive, pid_namespace);
        if (!(flags & EDDY_CURSOR_OPEN))
            client->state = EDDY_CLIENT_SAVED;
        else if (alive && eddy_cursor_is_stuck(ring, i))
            client->state = EDDY_CLIENT_STALLED;
        client->lossy = flags & EDDY_CURSOR_LOSSY;
        client->durable = flags & EDDY_CURSOR_DURABLE;
        client->position = cursor->position;
        client->lag = status->head - MIN(client->position, status->head);
        client->lost = cursor->lost;
        client->holding_back =
            alive && flags & EDDY_CURSOR_HOLDS && eddy_holds_back(ring, client->position, status->head);
        eddy_copy_shared_text(client->error, cursor->error, sizeof cursor->error);
    }
}

static void describe_log(const struct eddy_ring *ring, struct eddy_ring_status *status)
{
    const struct eddy_persisted *log = &ring->header->log;
    status->written = log->written;
    status->durable = log->durable;
    status->persister_running = eddy_byte_is_taken(ring->rows_fd, EDDY_KEEPER_BYTE);
    status->persister_holding_back = eddy_holds_back(ring, status->written, status->head);
    status->plain_writes = (int)log->plain_writes;
    eddy_copy_shared_text(status->log_error, log->error, sizeof log->error);
}

int eddy_ring_status(struct eddy_ring *ring, struct eddy_ring_status *status, struct eddy_error *err)
{
    *status = (struct eddy_ring_status){.settings = eddy_ring_settings(ring),
                                        .capacity = ring->capacity,
                                        .heap_bytes = ring->heap_bytes,
                                        .discarded = ring->header->tail.discarded,
                                        .ended = ring->header->ended};
    struct stat file;
    if (fstat(ring->rows_fd, &file) < 0)
        return eddy_fail_system(err, errno, "cannot read table '%s'", ring->name);
    status->memory_bytes = file.st_blocks * 512 + sizeof *ring->cursors;
    status->deleted = file.st_nlink == 0 && !ring->header->dropped;
    status->oldest = eddy_ring_oldest(ring);
    status->horizon = eddy_ring_horizon(ring);
    status->head = eddy_ring_head(ring);
    if (status->settings.kind != EDDY_RING_ONLY)
        describe_log(ring, status);

    status->publishers = reallocarray(NULL, EDDY_MAX_PUBLISHERS + EDDY_MAX_SUBSCRIBERS, sizeof *status->publishers);
    if (!status->publishers)
        return eddy_ring_fail_memory(ring->name, err);
    status->subscribers = status->publishers + EDDY_MAX_PUBLISHERS;
    struct eddy_identity self;
    eddy_identify(&self, NULL);
    list_publishers(ring, self.pid_namespace, status);
    list_subscribers(ring, self.pid_namespace, status);
    return 0;
}

void eddy_ring_status_free(struct eddy_ring_status *status)
{
    free(status->publishers);
    *status = (struct eddy_ring_status){0};
}
