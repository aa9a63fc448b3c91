/* One thread watches the namespace and the heads of all tables, so that idle scribes need never wake. */
#include "agent/persister/persister.h"

#include "agent/bridge/nats/replica.h"
#include "agent/persister/scribe.h"
#include "base/memory.h"
#include "ringbuf/log/log.h"
#include "ringbuf/log_path.h"
#include "shm/guard.h"

#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define POLL_PERIOD (50 * EDDY_NS_PER_MS)
#define SURVEY_RETRY EDDY_NS_PER_SECOND

/* A logged table. */
struct charge {
    struct eddy_scribe *scribe;
    struct eddy_replica *replica; /* NULL unless it is replicated */
};

struct eddy_persister {
    struct eddy_namespace *space;
    eddy_interrupt *news;
    uint64_t segment_bytes;
    pthread_t thread;
    atomic_bool stopping;
    struct charge *charges;
    size_t count;
    int64_t survey_due; /* set while some table could not be taken on */
};

static struct charge *find_charge(const struct eddy_persister *persister, const char *name)
{
    for (size_t i = 0; i < persister->count; i++) {
        const struct eddy_ring *ring = eddy_scribe_ring(persister->charges[i].scribe);
        if (strcmp(eddy_ring_name(ring), name) == 0 && !eddy_ring_is_dropped(ring))
            return &persister->charges[i];
    }
    return NULL;
}

static int add_charge(struct eddy_persister *persister, const char *name, struct eddy_error *err)
{
    struct eddy_ring *ring = eddy_ring_attach(persister->space, name, EDDY_WRITE, 0, err);
    if (!ring)
        return err->code == ENOENT ? 0 : -err->code;
    struct eddy_ring_settings settings = eddy_ring_settings(ring);
    bool logged = settings.kind != EDDY_RING_ONLY && settings.replication != EDDY_OUTBOX;
    struct eddy_scribe *scribe = logged ? eddy_scribe_start(ring, persister->segment_bytes, err) : NULL;
    eddy_ring_close(ring);
    if (!scribe)
        return logged ? -err->code : 0;
    persister->charges = eddy_realloc(persister->charges, persister->count + 1, sizeof *persister->charges);
    persister->charges[persister->count++] = (struct charge){.scribe = scribe};
    return 0;
}

static int take_on(struct eddy_persister *persister, const char *name, struct eddy_error *err)
{
    if (!find_charge(persister, name))
        EDDY_TRY(add_charge(persister, name, err));
    struct charge *charge = find_charge(persister, name);
    if (!charge || charge->replica || eddy_ring_settings(eddy_scribe_ring(charge->scribe)).replication != EDDY_REPLICA)
        return 0;
    charge->replica = eddy_replica_start(eddy_scribe_ring(charge->scribe), err);
    return charge->replica ? 0 : -err->code;
}

static void survey(struct eddy_persister *persister)
{
    struct eddy_names tables = {0};
    struct eddy_error err, own;
    bool failed = eddy_ring_list(persister->space, &tables, &err) < 0;
    for (size_t i = 0; i < tables.count; i++)
        if (take_on(persister, tables.names[i], &own) < 0) {
            err = own;
            failed = true;
        }
    eddy_names_free(&tables);
    if (failed && persister->survey_due == EDDY_NEVER)
        fprintf(stderr, "error: persister: %s\n", err.message);
    persister->survey_due = failed ? eddy_monotonic_ns() + SURVEY_RETRY : EDDY_NEVER;
}

static void poll_scribes(struct eddy_persister *persister)
{
    for (size_t i = persister->count; i-- > 0;) {
        struct charge *charge = &persister->charges[i];
        struct eddy_error none;
        if (eddy_scribe_poll(charge->scribe))
            continue;
        if (charge->replica)
            eddy_replica_stop(charge->replica, &none);
        eddy_scribe_join(charge->scribe, &none);
        *charge = persister->charges[--persister->count];
    }
}

static void *watch(void *argument)
{
    struct eddy_persister *persister = argument;
    pthread_setname_np(pthread_self(), "persister");
    for (bool first = true;; first = false) {
        bool news = atomic_exchange(persister->news, 0), last = persister->stopping;
        if (first || news || last || eddy_monotonic_ns() >= persister->survey_due)
            survey(persister);
        if (last)
            return NULL;
        poll_scribes(persister);
        eddy_sleep_on(&(struct eddy_armed){persister->news, 0}, 1, eddy_monotonic_ns() + POLL_PERIOD);
    }
}

struct eddy_persister *eddy_persister_start(struct eddy_namespace *space, uint64_t segment_bytes,
                                            struct eddy_error *err)
{
    if (!eddy_namespace_news(space)) {
        eddy_fail(err, EACCES, "the persister needs write access to %s", eddy_namespace_path(space));
        return NULL;
    }
    struct eddy_persister *persister = eddy_alloc(1, sizeof *persister);
    persister->space = eddy_namespace_retain(space);
    persister->news = eddy_namespace_news(space);
    persister->segment_bytes = segment_bytes;
    persister->survey_due = EDDY_NEVER;
    sigset_t all, before;
    eddy_blockable_signals(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(&persister->thread, NULL, watch, persister);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code == 0)
        return persister;
    eddy_fail_system(err, code, "cannot start the persister");
    eddy_namespace_close(space);
    free(persister);
    return NULL;
}

int eddy_persister_stop(struct eddy_persister *persister, struct eddy_error *err)
{
    if (!persister)
        return 0;
    persister->stopping = true;
    eddy_interrupt_raise(persister->news);
    pthread_join(persister->thread, NULL);
    int status = 0;
    for (struct charge *charge = persister->charges; charge < persister->charges + persister->count; charge++) {
        if (charge->replica && eddy_replica_stop(charge->replica, err) < 0)
            status = -err->code;
        eddy_scribe_stop(charge->scribe);
    }
    for (size_t i = 0; i < persister->count; i++)
        if (eddy_scribe_join(persister->charges[i].scribe, err) < 0)
            status = -err->code;
    eddy_namespace_close(persister->space);
    free(persister->charges);
    free(persister);
    return status;
}

static int restore(struct eddy_namespace *space, const char *path, const char *name, struct eddy_error *err)
{
    struct eddy_log_info info;
    int status = eddy_log_describe(path, &info, err);
    if (status < 0)
        return status == -ENOENT || status == -ENOTDIR ? 0 : status;
    bool scratch = info.scratch;
    eddy_log_info_free(&info);
    struct eddy_ring *ring =
        scratch ? eddy_ring_attach(space, name, EDDY_READ, 0, err) : eddy_ring_restore(space, name, err);
    eddy_ring_close(ring);
    if (ring)
        return 0;
    return scratch && err->code == ENOENT ? eddy_log_remove(path, err) : -err->code;
}

static void report_unrestored(const char *name, struct eddy_error *err)
{
    if (strstr(err->message, "cannot restore") != err->message)
        eddy_error_prefix(err, "cannot restore table '%s'", name);
    eddy_error_print(err, stderr);
}

void eddy_persister_restore(struct eddy_namespace *space)
{
    struct eddy_error err;
    if (eddy_logs_claim(space, &err) < 0)
        eddy_error_print(&err, stderr);
    char *folder = eddy_format("%s/tables", eddy_namespace_data(space));
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        char *path = eddy_format("%s/%s", folder, entry->d_name);
        if (entry->d_name[0] != '.' && !eddy_log_is_foreign(space, entry->d_name) &&
            restore(space, path, entry->d_name, &err) < 0)
            report_unrestored(entry->d_name, &err);
        free(path);
    }
    if (listing)
        closedir(listing);
    free(folder);
}
