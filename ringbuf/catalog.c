/* Tables by name. Making and dropping one are done under the namespace's lock on its name; attaching takes no lock.
 * NAME.rows is linked last and unlinked first, so the table exists exactly while that file does and is not marked as
 * dropped. NAME.dropped is there while processes still have a dropped table, to tell that from a deleted one. */
#include "base/near.h"
#include "ringbuf/cursors.h"
#include "ringbuf/log/log.h"
#include "ringbuf/mapping.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int check_name(const char *name, struct eddy_error *err)
{
    bool sound = name && name[0] != '\0' && name[0] != '.' && strlen(name) <= EDDY_MAX_TABLE_NAME;
    for (const char *c = name; sound && *c; c++)
        sound = *c != '/' && (unsigned char)*c >= ' ';
    if (sound)
        return 0;
    eddy_fail(err, EINVAL, "'%.*s' cannot name a table", EDDY_MAX_TABLE_NAME, name ? name : "");
    return eddy_error_help(err, "a name has 1 to %d bytes, no '/' or control character, and no '.' at its start",
                           EDDY_MAX_TABLE_NAME);
}

int eddy_ring_list(const struct eddy_namespace *space, struct eddy_names *names, struct eddy_error *err)
{
    return eddy_namespace_list(space, ".rows", names, err);
}

static int fail_missing(const struct eddy_namespace *space, const char *name, struct eddy_error *err)
{
    struct eddy_names names;
    struct eddy_near near = {.wanted = name};
    EDDY_TRY(eddy_ring_list(space, &names, err));
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(names.names[i], name) != 0)
            eddy_near_offer(&near, names.names[i]);
    eddy_names_free(&names);
    eddy_fail(err, ENOENT, "there is no table '%s' in %s", name, eddy_namespace_path(space));
    return eddy_near_help(&near, "tables", err);
}

static struct eddy_ring *map_live(struct eddy_namespace *space, const char *name, enum eddy_access access,
                                  struct eddy_error *err)
{
    struct eddy_ring *ring = eddy_ring_map(space, name, access, err);
    if (!ring || !ring->header->dropped)
        return ring;
    eddy_ring_unmap(ring);
    eddy_fail(err, ENOENT, "table '%s' was dropped", name);
    return NULL;
}

struct eddy_ring *eddy_ring_attach(struct eddy_namespace *space, const char *name, enum eddy_access access,
                                   int64_t timeout, struct eddy_error *err)
{
    if (check_name(name, err) < 0)
        return NULL;
    int64_t deadline = eddy_deadline(timeout);
    for (int64_t nap = EDDY_NS_PER_MS;; nap = MIN(2 * nap, 16 * EDDY_NS_PER_MS)) {
        struct eddy_ring *ring = map_live(space, name, access, err);
        if (ring || err->code != ENOENT)
            return ring;
        int64_t now = eddy_monotonic_ns();
        if (now >= deadline)
            break;
        eddy_sleep_on(NULL, 0, MIN(deadline, now + nap));
    }
    fail_missing(space, name, err);
    return NULL;
}

struct eddy_ring *eddy_ring_retain(struct eddy_ring *ring)
{
    ring->references++;
    return ring;
}

/* Under the lock, or the table might be made and dropped again between the two steps, and lose that tombstone. */
static void remove_unneeded_tombstone(const struct eddy_namespace *space, const char *name)
{
    if (!eddy_namespace_is_in_use(space, name))
        eddy_table_file_remove(space, name, ".dropped");
}

void eddy_ring_close(struct eddy_ring *ring)
{
    if (!ring || --ring->references > 0)
        return;
    eddy_presence_close(&ring->in_use);
    struct eddy_presence lock;
    if (ring->header->dropped && eddy_namespace_lock(ring->space, ring->name, &lock, &(struct eddy_error){0}) == 0) {
        remove_unneeded_tombstone(ring->space, ring->name);
        eddy_presence_close(&lock);
    }
    eddy_ring_unmap(ring);
}

static void remove_files(const struct eddy_namespace *space, const char *name)
{
    struct eddy_table_file tombstone;
    eddy_table_file(&tombstone, space, name, ".dropped");
    mknodat(eddy_namespace_fd(space), tombstone.path + tombstone.name_at, S_IFREG | 0600, 0);
    eddy_table_file_remove(space, name, ".rows");
    eddy_table_file_remove(space, name, ".cursors");
    remove_unneeded_tombstone(space, name);
}

/* Under the lock. Finishes a drop that a crash cut short. */
static struct eddy_ring *map_or_clear(struct eddy_namespace *space, const char *name, struct eddy_error *err)
{
    struct eddy_ring *ring = eddy_ring_map(space, name, EDDY_WRITE, err);
    if (!ring || !ring->header->dropped)
        return ring;
    eddy_ring_unmap(ring);
    remove_files(space, name);
    eddy_fail(err, ENOENT, "table '%s' was dropped", name);
    return NULL;
}

static int check_name_is_free(const struct eddy_namespace *space, const char *name, struct eddy_error *err)
{
    struct eddy_table_file tombstone;
    eddy_table_file(&tombstone, space, name, ".dropped");
    bool dropped = faccessat(eddy_namespace_fd(space), tombstone.path + tombstone.name_at, F_OK, 0) == 0;
    if (!eddy_namespace_is_in_use(space, name)) {
        eddy_table_file_remove(space, name, ".dropped");
        eddy_table_file_remove(space, name, ".rows"); /* of no use, if it has lost its cursors */
        return 0;
    }
    if (dropped)
        return 0;
    eddy_fail(err, EBUSY, "the files of table '%s' were deleted from %s, but processes are still using that table",
              name, eddy_namespace_path(space));
    return eddy_error_help(err, "stop them first; systemd deletes shared memory at logout unless RemoveIPC=no");
}

static int match_columns(const char *name, const struct eddy_schema *table, const struct eddy_ring_definition *given,
                         const char *where, struct eddy_error *err)
{
    if (!given || eddy_schema_match(table, given->schema, err) == 0)
        return 0;
    return eddy_error_prefix(err, "table '%s' %s", name, where);
}

static struct eddy_ring *build_from_log(struct eddy_namespace *space, const char *name,
                                        const struct eddy_ring_definition *given, const struct eddy_log_info *info,
                                        struct eddy_error *err)
{
    if (match_columns(name, &info->schema, given, "has a persistent log with other columns", err) < 0)
        return NULL;
    struct eddy_ring_definition definition = given ? *given : (struct eddy_ring_definition){0};
    uint64_t cache_rows = definition.settings.cache_rows;
    definition.schema = &info->schema;
    definition.settings = (struct eddy_ring_settings){0};
    if (info->definition.length > 0)
        memcpy(&definition.settings, info->definition.data, MIN(info->definition.length, sizeof definition.settings));
    definition.settings.kind = EDDY_RING_PERSISTENT;
    definition.settings.cache_rows = MAX(definition.settings.cache_rows, cache_rows);
    struct eddy_ring *ring = eddy_ring_build(space, name, &definition, err);
    if (!ring || eddy_ring_preload(ring, err) == 0)
        return ring;
    eddy_ring_unmap(ring);
    eddy_error_prefix(err, "cannot restore table '%s'", name);
    return NULL;
}

static struct eddy_ring *make(struct eddy_namespace *space, const char *name, const struct eddy_ring_definition *given,
                              struct eddy_error *err)
{
    char log_path[PATH_MAX];
    eddy_log_path(space, name, log_path);
    if (given && given->settings.kind == EDDY_RING_PERSISTENT &&
        eddy_log_check_may_persist(space, name, log_path, err) < 0)
        return NULL;
    struct eddy_log_info info;
    int logged = check_name_is_free(space, name, err) < 0 ? -1 : eddy_find_persistent_log(log_path, &info, err);
    struct eddy_ring *ring = NULL;
    if (logged > 0) {
        ring = build_from_log(space, name, given, &info, err);
        eddy_log_info_free(&info);
    } else if (logged == 0 && given) {
        ring = eddy_ring_build(space, name, given, err);
    } else if (logged == 0) {
        fail_missing(space, name, err);
    }
    if (ring && eddy_ring_link(ring, err) < 0) {
        eddy_ring_unmap(ring);
        return NULL;
    }
    if (ring && eddy_ring_is_logged(ring))
        eddy_interrupt_raise(eddy_namespace_news(space));
    return ring;
}

static struct eddy_ring *attach_or_make(struct eddy_namespace *space, const char *name,
                                        const struct eddy_ring_definition *given, bool *made, struct eddy_error *err)
{
    struct eddy_ring *ring = map_live(space, name, EDDY_WRITE, err);
    struct eddy_presence lock;
    if (ring || err->code != ENOENT || eddy_namespace_lock(space, name, &lock, err) < 0)
        return ring;
    ring = map_or_clear(space, name, err);
    if (!ring && err->code == ENOENT) {
        ring = make(space, name, given, err);
        *made = ring != NULL;
    }
    eddy_presence_close(&lock);
    return ring;
}

struct eddy_ring *eddy_ring_create(struct eddy_namespace *space, const char *name,
                                   const struct eddy_ring_definition *definition, bool *made, struct eddy_error *err)
{
    bool fresh = false;
    struct eddy_ring *ring = check_name(name, err) < 0 ? NULL : attach_or_make(space, name, definition, &fresh, err);
    if (made)
        *made = fresh;
    if (!ring || match_columns(name, &ring->schema, definition, "exists with other columns", err) == 0)
        return ring;
    eddy_ring_close(ring);
    return NULL;
}

struct outbox_name {
    char text[EDDY_MAX_TABLE_NAME + sizeof ".outbox"];
};

static struct outbox_name outbox_of(const struct eddy_ring *ring)
{
    struct outbox_name name;
    snprintf(name.text, sizeof name.text, "%s.outbox", ring->name);
    return name;
}

struct eddy_ring *eddy_ring_inlet(struct eddy_ring *ring, struct eddy_error *err)
{
    if (eddy_ring_settings(ring).replication != EDDY_REPLICA || !ring->writable || ring->header->dropped)
        return eddy_ring_retain(ring);
    /* Its heap has all the cells that are on their way to the servers. */
    struct eddy_ring_definition definition = {.schema = &ring->schema,
                                              .settings = {.kind = EDDY_RING_PERSISTENT, .replication = EDDY_OUTBOX},
                                              .heap_bytes = 8 << 20};
    return eddy_ring_create(ring->space, outbox_of(ring).text, &definition, NULL, err);
}

struct eddy_ring *eddy_ring_restore(struct eddy_namespace *space, const char *name, struct eddy_error *err)
{
    return eddy_ring_create(space, name, NULL, NULL, err);
}

static bool has_persistent_log(const struct eddy_namespace *space, const char *name)
{
    char path[PATH_MAX];
    eddy_log_path(space, name, path);
    struct eddy_log_info info;
    bool persistent = eddy_log_describe(path, &info, &(struct eddy_error){0}) == 0 && !info.scratch;
    eddy_log_info_free(&info);
    return persistent;
}

struct eddy_ring *eddy_ring_await(struct eddy_namespace *space, const char *name, enum eddy_access access,
                                  int64_t timeout, struct eddy_error *err)
{
    struct eddy_ring *ring = eddy_ring_attach(space, name, access, 0, err);
    if (ring || err->code != ENOENT)
        return ring;
    if (has_persistent_log(space, name)) {
        ring = eddy_ring_restore(space, name, err);
        /* Another user, or another process that is using the name, may yet make it. */
        if (!ring && err->code != ENOENT && err->code != EACCES && err->code != EBUSY)
            return NULL;
        eddy_ring_close(ring);
    }
    return eddy_ring_attach(space, name, access, timeout, err);
}

static int drop_live(struct eddy_ring *ring, unsigned flags, struct eddy_error *err)
{
    char subscriber[EDDY_MAX_CLIENT_NAME + 1];
    if (flags & EDDY_DROP_UNSUBSCRIBED && eddy_cursors_find_subscriber(ring, subscriber))
        return eddy_fail(err, EBUSY, "table '%s' cannot be dropped while '%s' subscribes to it", ring->name,
                         subscriber);
    ring->header->dropped = true;
    eddy_ring_announce(ring);
    bool keep = flags & EDDY_DROP_KEEP_LOG && eddy_ring_settings(ring).kind == EDDY_RING_PERSISTENT;
    int status = eddy_ring_is_logged(ring) && !keep ? eddy_log_remove(ring->header->log_path, err) : 0;
    if (eddy_ring_settings(ring).replication == EDDY_REPLICA)
        eddy_ring_drop(ring->space, outbox_of(ring).text, 0, &(struct eddy_error){0});
    remove_files(ring->space, ring->name);
    return status == -ENOENT ? 0 : status;
}

static int drop_locked(struct eddy_namespace *space, const char *name, unsigned flags, struct eddy_error *err)
{
    struct eddy_ring *ring = map_or_clear(space, name, err);
    if (ring) {
        int status = drop_live(ring, flags, err);
        eddy_ring_unmap(ring);
        return status;
    }
    if (err->code != ENOENT)
        return eddy_error_help(err, "to be rid of a damaged table, stop its processes and delete its files");
    char log_path[PATH_MAX];
    eddy_log_path(space, name, log_path);
    int status = flags & EDDY_DROP_UNLOADED ? eddy_log_remove(log_path, err) : -ENOENT;
    return status == -ENOENT ? fail_missing(space, name, err) : status;
}

int eddy_ring_drop(struct eddy_namespace *space, const char *name, unsigned flags, struct eddy_error *err)
{
    EDDY_TRY(check_name(name, err));
    if (faccessat(eddy_namespace_fd(space), ".", W_OK, AT_EACCESS) < 0)
        return eddy_fail_system(err, errno, "dropping table '%s' needs write access to %s", name,
                                eddy_namespace_path(space));
    struct eddy_presence lock;
    EDDY_TRY(eddy_namespace_lock(space, name, &lock, err));
    int status = drop_locked(space, name, flags, err);
    eddy_presence_close(&lock);
    return status;
}
