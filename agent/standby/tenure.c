#include "agent/standby/tenure.h"

#include "agent/recovery/journal.h"
#include "shm/file.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum { RETRY_US = 20000, CLAIM_ATTEMPTS = 5, MOST_MESSAGES_KEPT = 1000 };
static const int64_t renewal_ns = 200 * EDDY_NS_PER_MS, reclaim_ns = 500 * EDDY_NS_PER_MS;

struct epoch_start {
    uint64_t epoch, sequence;
};

static struct eddy_tenure *tenure_of(struct eddy_succession *succession)
{
    return (struct eddy_tenure *)succession;
}

static void add_steps(struct eddy_succession *succession, const struct eddy_sent_step *steps, size_t count)
{
    struct eddy_tenure *tenure = tenure_of(succession);
    pthread_mutex_lock(&tenure->lock);
    for (const struct eddy_sent_step *step = steps; step < steps + count && !tenure->has_failed; step++) {
        struct eddy_sent_step *last =
            tenure->steps.length ? (struct eddy_sent_step *)(tenure->steps.data + tenure->steps.length) - 1 : NULL;
        if (last && last->epoch == step->epoch && last->source == step->source &&
            (step->source & EDDY_ENTRY_KIND_MASK) == EDDY_ENTRY_BATCHES)
            *last = *step;
        else
            eddy_buffer_append(&tenure->steps, step, sizeof *step);
    }
    pthread_mutex_unlock(&tenure->lock);
}

static int save(struct eddy_succession *succession, uint64_t epoch, eddy_span snapshot, struct eddy_error *err)
{
    struct eddy_tenure *tenure = tenure_of(succession);
    pthread_mutex_lock(&tenure->lock);
    tenure->snapshot = snapshot;
    tenure->snapshot_epoch = epoch;
    pthread_cond_signal(&tenure->has_work);
    while (tenure->snapshot.data && !tenure->has_failed)
        pthread_cond_wait(&tenure->has_sent, &tenure->lock);
    bool is_sent = !tenure->snapshot.data;
    tenure->snapshot.data = NULL;
    pthread_mutex_unlock(&tenure->lock);
    if (!is_sent)
        *err = tenure->error;
    return is_sent ? 0 : -err->code;
}

/* NULL if no steps have been sent since the last snapshot's. */
static const struct epoch_start *last_epoch(const struct eddy_tenure *tenure)
{
    return tenure->epochs.length ? (struct epoch_start *)(tenure->epochs.data + tenure->epochs.length) - 1 : NULL;
}

/* The servers have lost what it sent, but the pipeline still has its state, so a new snapshot mends that. */
static void begin_term(struct eddy_tenure *tenure)
{
    fprintf(stderr, "warning: the NATS servers lost the stream %s, and pipeline '%s' is filling it again\n",
            tenure->lease->stream, tenure->lease->pipeline);
    tenure->head = tenure->lease->last;
    tenure->whole_from = last_epoch(tenure) ? last_epoch(tenure)->epoch + 1 : 0;
    tenure->succession.wants_snapshot = true;
}

/* While the servers are silent it goes on trying: a lease that nobody else could claim is still good. */
static int add(struct eddy_tenure *tenure, enum eddy_lease_kind kind, eddy_span body, struct eddy_error *err)
{
    for (int64_t reclaim_at = eddy_deadline(reclaim_ns);; usleep(RETRY_US)) {
        tenure->head.kind = kind;
        int status = eddy_lease_add(tenure->lease, tenure->head, body, err);
        if (status == -EAGAIN && eddy_monotonic_ns() >= reclaim_at) {
            status = eddy_lease_reclaim(tenure->lease, tenure->head) ? 0 : status;
            reclaim_at = eddy_deadline(reclaim_ns);
        }
        eddy_lease_note(tenure->lease, status, err);
        if (status == 0 && tenure->lease->last.term != tenure->head.term)
            begin_term(tenure);
        else if (status != -EAGAIN)
            return status;
    }
}

static size_t body_limit(const struct eddy_tenure *tenure)
{
    return eddy_cluster_payload(tenure->lease->cluster) - sizeof tenure->head;
}

static int send_steps(struct eddy_tenure *tenure, const struct eddy_buffer *steps, struct eddy_error *err)
{
    size_t most = body_limit(tenure) / sizeof(struct eddy_sent_step) * sizeof(struct eddy_sent_step), done = 0;
    uint64_t newest = 0;
    EDDY_EACH (struct eddy_sent_step, step, *steps)
        newest = MAX(newest, step->epoch);
    if (steps->length > 0 && (!last_epoch(tenure) || last_epoch(tenure)->epoch < newest))
        eddy_buffer_append(&tenure->epochs, &(struct epoch_start){newest, tenure->lease->sequence + 1},
                           sizeof(struct epoch_start));
    do {
        eddy_span part = {done ? steps->data + done : steps->data, MIN(steps->length - done, most)};
        EDDY_TRY(add(tenure, EDDY_LEASE_STEPS, part, err));
        done += part.length;
    } while (done < steps->length);
    return 0;
}

static int send_snapshot(struct eddy_tenure *tenure, eddy_span snapshot, uint64_t epoch, struct eddy_error *err)
{
    uint64_t first = 0, term = tenure->head.term;
    if (epoch < tenure->whole_from) /* a later one is wanted */
        return 0;
    for (size_t done = 0; done < snapshot.length; done += body_limit(tenure)) {
        eddy_span part = {(const char *)snapshot.data + done, MIN(snapshot.length - done, body_limit(tenure))};
        EDDY_TRY(add(tenure, done ? EDDY_LEASE_PART : EDDY_LEASE_FIRST_PART, part, err));
        first = done ? first : tenure->lease->sequence;
    }
    if (tenure->head.term != term)
        return send_snapshot(tenure, snapshot, epoch, err);
    /* Steps that follow the snapshot may have been sent before it. */
    tenure->head.base = tenure->head.snapshot = first;
    size_t kept = 0;
    EDDY_EACH (struct epoch_start, start, tenure->epochs) {
        if (start->epoch >= epoch) {
            tenure->head.base = MIN(tenure->head.base, start->sequence);
            ((struct epoch_start *)tenure->epochs.data)[kept++] = *start;
        }
    }
    tenure->epochs.length = kept * sizeof(struct epoch_start);
    tenure->succession.wants_snapshot = false;
    EDDY_TRY(add(tenure, EDDY_LEASE_STEPS, (eddy_span){0}, err));
    eddy_lease_trim(tenure->lease);
    return 0;
}

/* The lease is renewed meanwhile, since a table's stream may be slow or without a leader while this one is well. */
static int send_rows(struct eddy_tenure *tenure, struct eddy_outflow *outflow, struct eddy_error *err)
{
    int64_t renew_at = eddy_deadline(renewal_ns);
    for (int status; (status = eddy_outflow_send(outflow, err)) != 0;) {
        if (status < 0 && status != -EAGAIN)
            return status;
        if (status < 0)
            usleep(RETRY_US);
        if (eddy_monotonic_ns() >= renew_at) {
            EDDY_TRY(add(tenure, EDDY_LEASE_STEPS, (eddy_span){0}, err));
            renew_at = eddy_deadline(renewal_ns);
        }
    }
    return 0;
}

/* With the lock, which it lets go of while it sends. */
static int send_round(struct eddy_tenure *tenure, struct eddy_error *err)
{
    struct eddy_buffer steps = tenure->steps, outflows = {0};
    eddy_span snapshot = tenure->snapshot;
    uint64_t epoch = tenure->snapshot_epoch;
    tenure->steps = (struct eddy_buffer){0};
    tenure->queued_bytes = 0;
    eddy_buffer_append(&outflows, tenure->outflows.data, tenure->outflows.length);
    EDDY_EACH (struct eddy_outflow *, outflow, outflows)
        eddy_outflow_take(*outflow);
    pthread_cond_broadcast(&tenure->has_sent);
    pthread_mutex_unlock(&tenure->lock);

    int status = send_steps(tenure, &steps, err);
    EDDY_EACH (struct eddy_outflow *, outflow, outflows)
        status = status < 0 ? status : send_rows(tenure, *outflow, err);
    if (status == 0 && snapshot.data)
        status = send_snapshot(tenure, snapshot, epoch, err);
    if (tenure->lease->sequence - tenure->head.base > MOST_MESSAGES_KEPT)
        tenure->succession.wants_snapshot = true;
    eddy_buffer_free(&steps);
    eddy_buffer_free(&outflows);

    pthread_mutex_lock(&tenure->lock);
    if (status == 0 && snapshot.data)
        tenure->snapshot.data = NULL;
    return status;
}

static void *run_sender(void *context)
{
    struct eddy_tenure *tenure = context;
    struct eddy_error err;
    pthread_mutex_lock(&tenure->lock);
    int status = 0;
    for (bool is_last = false; status == 0 && !is_last; pthread_cond_broadcast(&tenure->has_sent)) {
        int64_t due = eddy_deadline(renewal_ns);
        if (!tenure->queued_bytes && !tenure->snapshot.data && !tenure->is_ending)
            pthread_cond_clockwait(&tenure->has_work, &tenure->lock, CLOCK_MONOTONIC,
                                   &(struct timespec){due / EDDY_NS_PER_SECOND, due % EDDY_NS_PER_SECOND});
        is_last = tenure->is_ending;
        status = send_round(tenure, &err);
    }
    if (status == 0)
        eddy_fail(&err, ECANCELED, "the lease has been released");
    tenure->error = err;
    tenure->has_failed = true;
    pthread_cond_broadcast(&tenure->has_sent);
    pthread_mutex_unlock(&tenure->lock);
    if (status != -ESTALE) { /* at once, rather than when it runs out */
        tenure->head.kind = EDDY_LEASE_RELEASE;
        eddy_lease_add(tenure->lease, tenure->head, (eddy_span){0}, &err);
    }
    return NULL;
}

static int claim(struct eddy_tenure *tenure, struct eddy_error *err)
{
    int status = -EAGAIN;
    for (int attempt = 0; attempt < CLAIM_ATTEMPTS && status == -EAGAIN; attempt++)
        status = eddy_lease_add(tenure->lease, tenure->head, (eddy_span){0}, err);
    return status;
}

struct eddy_tenure *eddy_tenure_begin(struct eddy_lease *lease, uint64_t host, unsigned partition,
                                      unsigned partition_count, struct eddy_error *err)
{
    struct eddy_tenure *tenure = eddy_alloc(1, sizeof *tenure);
    tenure->succession = (struct eddy_succession){.partition = partition,
                                                  .partition_count = partition_count,
                                                  .open_outflow = eddy_outflow_open,
                                                  .add_steps = add_steps,
                                                  .save = save};
    tenure->lease = lease;
    tenure->head = (struct eddy_lease_head){.kind = EDDY_LEASE_STEPS,
                                            .host = host,
                                            .tenure = eddy_random_id(),
                                            .term = lease->last.term + 1,
                                            .snapshot = lease->last.snapshot,
                                            .base = lease->last.base};
    pthread_mutex_init(&tenure->lock, NULL);
    pthread_cond_init(&tenure->has_work, NULL);
    pthread_cond_init(&tenure->has_sent, NULL);
    int status = claim(tenure, err);
    struct eddy_lease claimed = *lease; /* the sender renews the lease while a long history is read */
    int code = status < 0 ? 0 : pthread_create(&tenure->sender, NULL, run_sender, tenure);
    if (code != 0)
        status = eddy_fail_system(err, code, "cannot start a thread");
    if (status == 0 && (status = eddy_lease_read(&claimed, &tenure->inherited, &tenure->succession.steps, err)) < 0)
        eddy_tenure_release(tenure);
    tenure->succession.snapshot = (eddy_span){tenure->inherited.data, tenure->inherited.length};
    if (status == 0)
        return tenure;
    eddy_tenure_free(tenure);
    return NULL;
}

void eddy_tenure_release(struct eddy_tenure *tenure)
{
    pthread_mutex_lock(&tenure->lock);
    tenure->is_ending = true;
    pthread_cond_signal(&tenure->has_work);
    pthread_mutex_unlock(&tenure->lock);
    pthread_join(tenure->sender, NULL);
}

void eddy_tenure_free(struct eddy_tenure *tenure)
{
    EDDY_EACH (struct eddy_outflow *, outflow, tenure->outflows)
        eddy_outflow_free(*outflow);
    eddy_buffer_free(&tenure->outflows);
    eddy_buffer_free(&tenure->steps);
    eddy_buffer_free(&tenure->epochs);
    eddy_buffer_free(&tenure->inherited);
    eddy_buffer_free(&tenure->succession.steps);
    free(tenure);
}
