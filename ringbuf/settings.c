#include "ringbuf/layout.h"
#include "ringbuf/log/log.h"
#include "ringbuf/mapping.h"

#include <string.h>

struct eddy_ring_settings eddy_ring_settings(const struct eddy_ring *ring)
{
    for (;;) {
        uint32_t generation = ring->header->generation;
        struct eddy_ring_settings settings = ring->header->settings[generation % 2];
        /* The copy is whole unless a later change was made meanwhile. */
        atomic_thread_fence(memory_order_acquire);
        if (ring->header->generation != generation)
            continue;
        struct eddy_error ignored; /* only damage can fail this, and its column numbers must not be used */
        bool sound = eddy_settings_check(&settings, &ring->schema, ring->name, &ignored) == 0;
        return sound ? settings : (struct eddy_ring_settings){0};
    }
}

static bool is_time(eddy_type type)
{
    return eddy_type_is_temporal(type) || eddy_type_family(type) == EDDY_FAMILY_INTEGER;
}

static int check_latest(const struct eddy_ring_settings *settings, const struct eddy_schema *schema, const char *table,
                        struct eddy_error *err)
{
    if (!settings->latest[0] || !settings->keys[0])
        return eddy_fail(err, EINVAL, "the latest-keyed table '%s' needs a key and a time column", table);
    const struct eddy_field *first = &schema->fields[settings->latest[0] - 1];
    if (!settings->latest[1])
        return is_time(first->type)
                   ? 0
                   : eddy_fail(err, EINVAL, "the time column '%s' must be an integer or temporal", first->name);
    const struct eddy_field *second = &schema->fields[settings->latest[1] - 1];
    if (first->type != EDDY_DATE ||
        (second->type != EDDY_SECOND && second->type != EDDY_TIME && second->type != EDDY_NANOTIME))
        return eddy_fail(err, EINVAL, "the time columns '%s' and '%s' must be a DATE and a SECOND, TIME or NANOTIME",
                         first->name, second->name);
    return 0;
}

/* They come from files, and a bool that is neither 0 nor 1 must not even be loaded. */
static bool has_sound_flags(const struct eddy_ring_settings *settings)
{
    return (*(const uint8_t *)&settings->stamped | *(const uint8_t *)&settings->synchronous |
            *(const uint8_t *)&settings->flush_batches | *(const uint8_t *)&settings->uncompressed) <= 1;
}

int eddy_settings_check(const struct eddy_ring_settings *settings, const struct eddy_schema *schema, const char *table,
                        struct eddy_error *err)
{
    uint32_t highest =
        MAX(MAX(settings->latest[0], settings->latest[1]), MAX(settings->filter_column, settings->purge_column));
    for (size_t i = 0; i < EDDY_MAX_KEYS; i++)
        highest = MAX(highest, settings->keys[i]);
    if (schema->count == 0)
        return eddy_fail(err, EINVAL, "table '%s' needs at least one column", table);
    if (highest > schema->count)
        return eddy_fail(err, EINVAL, "table '%s' has no column number %u", table, highest);
    if (settings->kind > EDDY_RING_PERSISTENT)
        return eddy_fail(err, EINVAL, "table '%s' cannot be of kind %u", table, settings->kind);
    if (!has_sound_flags(settings))
        return eddy_fail(err, EINVAL, "table '%s' has a setting that is neither true nor false", table);
    if (settings->latest[0] || settings->latest[1])
        EDDY_TRY(check_latest(settings, schema, table, err));
    if (settings->purge_column && !is_time(schema->fields[settings->purge_column - 1].type))
        return eddy_fail(err, EINVAL, "the purge column '%s' must be temporal",
                         schema->fields[settings->purge_column - 1].name);
    if (settings->replication && settings->stamped)
        return eddy_fail(err, EINVAL, "the replicated table '%s' cannot stamp its rows: each host would differ", table);
    const struct eddy_field *last = &schema->fields[schema->count - 1];
    if (settings->stamped && !eddy_type_unit_ns(last->type))
        return eddy_fail(err, EINVAL, "the timestamp column '%s' must be a date or a time", last->name);
    return 0;
}

/* Starts the log's hold at the horizon. */
static void begin_log(struct eddy_ring *ring)
{
    /* The log joins as a reader that holds does: its hold first, and then the horizon. */
    struct eddy_persisted *log = &ring->header->log;
    log->oldest = log->first = EDDY_NO_HOLD;
    log->written = ring->header->horizon;
    uint64_t first = ring->header->horizon;
    log->written = log->durable = log->oldest = log->first = first;
}

static int give_log(struct eddy_ring *ring, const char *path, struct eddy_error *err)
{
    struct eddy_log_info info;
    int found = eddy_find_persistent_log(path, &info, err);
    if (found > 0) {
        eddy_log_info_free(&info);
        eddy_fail(err, EEXIST, "table '%s' was made without its log in %s, so its offsets do not carry on from there",
                  ring->name, path);
        return eddy_error_help(err, "drop the table, and give all of its processes the same EDDY_DATA");
    }
    EDDY_TRY(found);
    memcpy(ring->header->log_path, path, strlen(path) + 1);
    begin_log(ring);
    return 0;
}

/* Keeps what may not be taken back. */
static int merge(const struct eddy_ring *ring, const struct eddy_ring_settings *old, struct eddy_ring_settings *next,
                 struct eddy_error *err)
{
    bool same_keys = memcmp(old->keys, next->keys, sizeof old->keys) == 0 &&
                     memcmp(old->latest, next->latest, sizeof old->latest) == 0;
    if (old->keys[0] && next->keys[0] && !same_keys)
        return eddy_fail(err, EINVAL, "table '%s' is already keyed, by '%s', and its keys cannot change", ring->name,
                         ring->schema.fields[old->keys[0] - 1].name);
    if (old->keys[0]) {
        memcpy(next->keys, old->keys, sizeof old->keys);
        memcpy(next->latest, old->latest, sizeof old->latest);
    }
    if (next->replication && !old->replication && (eddy_ring_head(ring) > 0 || ring->header->publisher_count > 0))
        return eddy_fail(err, EINVAL, "table '%s' has rows or publishers, so it cannot become replicated", ring->name);
    next->replication = old->replication ? old->replication : next->replication;
    if (next->replication && next->keys[0]) /* every host must remember the same keys: all of them */
        next->cache_rows = next->purge_column = 0;
    next->stamped |= old->stamped;
    if (next->kind < old->kind) {
        next->kind = old->kind;
        next->synchronous = old->synchronous;
        next->flush_batches = old->flush_batches;
        next->uncompressed = old->uncompressed;
        next->pre_cache = old->pre_cache;
        next->retention_minutes = old->retention_minutes;
    }
    return 0;
}

static int replace_settings(struct eddy_ring *ring, struct eddy_ring_settings next, struct eddy_error *err)
{
    if (ring->header->dropped)
        return eddy_ring_fail_dropped(ring, err);
    struct eddy_ring_settings old = eddy_ring_settings(ring);
    EDDY_TRY(merge(ring, &old, &next, err));
    EDDY_TRY(eddy_settings_check(&next, &ring->schema, ring->name, err));
    char new_path[PATH_MAX];
    bool gets_log = old.kind == EDDY_RING_ONLY && next.kind != EDDY_RING_ONLY;
    if (gets_log)
        eddy_log_path(ring->space, ring->name, new_path);
    if (next.kind == EDDY_RING_PERSISTENT)
        EDDY_TRY(
            eddy_log_check_may_persist(ring->space, ring->name, gets_log ? new_path : ring->header->log_path, err));
    if (gets_log)
        EDDY_TRY(give_log(ring, new_path, err));
    ring->header->settings[(ring->header->generation + 1) % 2] = next;
    ring->header->generation++;
    eddy_ring_announce(ring);
    if (next.kind > old.kind || next.replication != old.replication)
        eddy_interrupt_raise(eddy_namespace_news(ring->space));
    return 0;
}

int eddy_ring_configure(struct eddy_ring *ring, const struct eddy_ring_settings *settings, struct eddy_error *err)
{
    EDDY_TRY(eddy_ring_require_writable(ring, err));
    struct eddy_presence lock;
    EDDY_TRY(eddy_namespace_lock(ring->space, ring->name, &lock, err));
    int status = replace_settings(ring, *settings, err);
    eddy_presence_close(&lock);
    return status;
}
