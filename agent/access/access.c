#include "agent/access/access.h"

#include "base/folder.h"
#include "ringbuf/log/folder.h"
#include "ringbuf/log/log.h"
#include "ringbuf/mapping.h"

#include <acl/libacl.h>
#include <libgen.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { READ = ACL_READ, READ_WRITE = ACL_READ | ACL_WRITE, LIST = ACL_READ | ACL_EXECUTE, ALL = LIST | ACL_WRITE };

/* What a reader and a writer of a table need of some other file. */
struct needs {
    unsigned reader, writer;
};

static unsigned needed(struct needs needs, unsigned on_table)
{
    return on_table & ACL_WRITE ? needs.writer : on_table & ACL_READ ? needs.reader : 0;
}

static int load_table(struct eddy_acl *acl, const struct eddy_namespace *space, const char *table,
                      struct eddy_error *err)
{
    struct eddy_table_file rows;
    eddy_table_file(&rows, space, table, ".rows");
    return eddy_acl_load(acl, rows.path, err);
}

/* Replaces the ACL of a file that is the table's alone. */
static int copy_acl(const struct eddy_acl *table, const char *path, acl_type_t type, unsigned owner, struct needs needs,
                    struct eddy_error *err)
{
    struct eddy_acl acl;
    eddy_acl_start(&acl, owner);
    EDDY_EACH (struct eddy_acl_entry, entry, table->entries)
        if (eddy_acl_entry_is_named(entry))
            eddy_acl_set(&acl, entry->who, needed(needs, entry->permissions));
    int status = eddy_acl_store(&acl, path, type, err);
    eddy_acl_free(&acl);
    return status;
}

/* Changes the entries, in a file that all tables need, of those who are in `users`. */
static int admit(const struct eddy_acl *users, const char *path, struct needs needs, struct eddy_error *err)
{
    struct eddy_acl acl;
    EDDY_TRY(eddy_acl_load(&acl, path, err));
    bool changed = false;
    EDDY_EACH (struct eddy_acl_entry, user, users->entries) {
        unsigned wanted = needed(needs, user->permissions);
        const struct eddy_acl_entry *had = eddy_acl_find(&acl, user->who);
        if (had && had->permissions != needs.reader && had->permissions != needs.writer)
            wanted |= had->permissions; /* an administrator put that there */
        changed |= wanted != (had ? had->permissions : 0);
        if (wanted)
            eddy_acl_set(&acl, user->who, wanted);
        else
            eddy_acl_remove(&acl, user->who);
    }
    int status = changed ? eddy_acl_store(&acl, path, ACL_TYPE_ACCESS, err) : 0;
    eddy_acl_free(&acl);
    return status;
}

/* Adds to `users` everyone whom a table names, and gives each the most that any table lets them do. A user's own entry
 * hides those of their groups, so it must include them. */
static int gather_users(const struct eddy_namespace *space, struct eddy_acl *users, struct eddy_error *err)
{
    struct eddy_names names;
    EDDY_TRY(eddy_ring_list(space, &names, err));
    struct eddy_acl *tables = eddy_alloc(names.count + 1, sizeof *tables);
    for (size_t i = 0; i < names.count; i++) {
        load_table(&tables[i], space, names.names[i], err); /* it stays empty if the table has just been dropped */
        EDDY_EACH (struct eddy_acl_entry, entry, tables[i].entries)
            if (eddy_acl_entry_is_named(entry))
                eddy_acl_set(users, entry->who, 0);
    }
    for (size_t i = 0; i < names.count; i++) {
        EDDY_EACH (struct eddy_acl_entry, user, users->entries)
            user->permissions |= tables[i].entries.length > 0 ? eddy_acl_permissions(&tables[i], user->who) : 0;
        eddy_acl_free(&tables[i]);
    }
    free(tables);
    eddy_names_free(&names);
    return 0;
}

static int admit_to_namespace(const struct eddy_namespace *space, const struct eddy_acl *users, struct eddy_error *err)
{
    struct eddy_table_file symbols;
    eddy_table_file(&symbols, space, "symbols", "");
    EDDY_TRY(admit(users, symbols.path, (struct needs){READ, READ_WRITE}, err));
    return admit(users, eddy_namespace_path(space), (struct needs){LIST, LIST}, err);
}

/* The two folders above a log: "tables", and the data folder. */
static int admit_to_data(const char *log, const struct eddy_acl *users, struct eddy_error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", log);
    EDDY_TRY(admit(users, dirname(path), (struct needs){ACL_EXECUTE, ACL_EXECUTE}, err));
    return admit(users, dirname(path), (struct needs){ACL_EXECUTE, ACL_EXECUTE}, err);
}

/* Readers keep their durable cursors here. Each can remove only its own, and the persister can read them all. */
static int share_log_cursors(const struct eddy_acl *table, const char *log, struct eddy_error *err)
{
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "%s/" EDDY_LOG_CURSORS, log);
    EDDY_TRY(eddy_folder_make(path, err));
    struct stat folder;
    if (stat(path, &folder) < 0 || chmod(path, folder.st_mode | S_ISVTX) < 0)
        return eddy_fail_system(err, errno, "cannot set the permissions of %s", path);
    struct eddy_acl inherited;
    eddy_acl_start(&inherited, READ_WRITE);
    eddy_acl_set(&inherited, (struct eddy_principal){ACL_USER, folder.st_uid}, READ_WRITE);
    int status = eddy_acl_store(&inherited, path, ACL_TYPE_DEFAULT, err);
    eddy_acl_free(&inherited);
    return status < 0 ? status : copy_acl(table, path, ACL_TYPE_ACCESS, ALL, (struct needs){ALL, ALL}, err);
}

struct log_walk {
    const struct eddy_acl *table;
    const char *log;
};

static int share_log_file(void *context, const char *name, struct eddy_error *err)
{
    const struct log_walk *walk = context;
    if (strcmp(name, EDDY_LOG_CURSORS) == 0)
        return 0;
    char *path = eddy_format("%s/%s", walk->log, name);
    int status = copy_acl(walk->table, path, ACL_TYPE_ACCESS, READ_WRITE, (struct needs){READ, READ}, err);
    free(path);
    return status == -ENOENT ? 0 : status; /* retention may take it meanwhile */
}

/* New files first, so that none slips between that and the walk. Only the persister writes a log. */
static int share_log(const struct eddy_acl *table, const char *log, struct eddy_error *err)
{
    EDDY_TRY(eddy_folder_make(log, err));
    EDDY_TRY(copy_acl(table, log, ACL_TYPE_DEFAULT, ALL, (struct needs){READ, READ}, err));
    EDDY_TRY(copy_acl(table, log, ACL_TYPE_ACCESS, ALL, (struct needs){LIST, LIST}, err));
    EDDY_TRY(share_log_cursors(table, log, err));
    struct eddy_log_folder folder;
    int status = eddy_log_folder_open(&folder, log, false, err);
    if (status >= 0)
        status = eddy_log_folder_each(&folder, share_log_file, &(struct log_walk){table, log}, err);
    eddy_log_folder_close(&folder);
    return status;
}

/* `users` may come with somebody whom the table no longer names. */
static int follow_table(const struct eddy_ring *ring, const struct eddy_acl *table, struct eddy_acl *users,
                        struct eddy_error *err)
{
    struct eddy_table_file cursors;
    eddy_table_file(&cursors, ring->space, ring->name, ".cursors");
    EDDY_TRY(copy_acl(table, cursors.path, ACL_TYPE_ACCESS, READ_WRITE, (struct needs){READ_WRITE, READ_WRITE}, err));
    EDDY_TRY(gather_users(ring->space, users, err));
    EDDY_TRY(admit_to_namespace(ring->space, users, err));
    if (!eddy_ring_is_logged(ring))
        return 0;
    /* The header has the log's path, but a publisher could have written another there. */
    char log[PATH_MAX];
    eddy_log_path(ring->space, ring->name, log);
    if (strcmp(log, eddy_ring_log_path(ring)) != 0)
        return eddy_fail(err, EINVAL, "the log of table '%s' is in %s, and not in this process's EDDY_DATA", ring->name,
                         eddy_ring_log_path(ring));
    EDDY_TRY(share_log(table, log, err));
    return admit_to_data(log, users, err);
}

/* The kernel lets any one of a user's groups admit them, so members who have another way in get entries of their own.
 */
static void deny_members(struct eddy_acl *table, gid_t group, unsigned kept)
{
    struct eddy_buffer users = {0};
    setpwent();
    for (const struct passwd *user; (user = getpwent());)
        eddy_buffer_append(&users, &user->pw_uid, sizeof user->pw_uid);
    endpwent();
    EDDY_EACH (uid_t, user, users) {
        struct eddy_principal member = {ACL_USER, *user};
        if (*user == 0 || *user == table->owner || !eddy_user_is_in_group(*user, group))
            continue;
        unsigned permissions = eddy_acl_permissions(table, member);
        if (permissions & ~kept)
            eddy_acl_set(table, member, permissions & kept);
    }
    eddy_buffer_free(&users);
}

static int edit(struct eddy_acl *table, enum eddy_access_verb verb, struct eddy_principal who, enum eddy_access access,
                struct eddy_error *err)
{
    if (who.tag == ACL_USER && (who.id == 0 || who.id == table->owner))
        return verb == EDDY_DENY ? eddy_fail(err, EINVAL, "root and a table's owner cannot be denied") : 0;
    struct eddy_acl_entry *entry = eddy_acl_find(table, who);
    unsigned has = eddy_acl_permissions(table, who), kept = access == EDDY_WRITE ? READ : 0;
    if (verb == EDDY_GRANT && access == EDDY_READ && has & ACL_WRITE)
        return 0; /* an entry of their own would hide the group that lets them write */
    if (verb == EDDY_GRANT)
        eddy_acl_set(table, who, access == EDDY_WRITE ? READ_WRITE : READ);
    else if (verb == EDDY_DENY)
        eddy_acl_set(table, who, has & kept);
    else if (access == EDDY_READ)
        eddy_acl_remove(table, who);
    else if (entry)
        entry->permissions &= kept;
    if (verb == EDDY_DENY && who.tag == ACL_GROUP)
        deny_members(table, who.id, kept);
    return 0;
}

/* A reader cannot add symbols, and the dictionary lacks those of the rows from before a reboot. */
static int intern_old_symbols(const struct eddy_ring *ring, struct eddy_error *err)
{
    if (ring->header->origin == 0)
        return 0;
    char path[PATH_MAX];
    eddy_log_path(ring->space, ring->name, path);
    struct eddy_log_reader *log = eddy_log_reader_open(path, eddy_namespace_symbols(ring->space), err);
    if (!log)
        return err->code == EBADMSG ? 0 : -err->code; /* whoever asks for those rows is told */
    int status = eddy_log_intern_symbols(log, ring->header->origin, err);
    eddy_log_reader_close(log);
    return status;
}

/* Those who have the table open must learn that others may now cut its cursors short. */
static int announce(const struct eddy_ring *ring, struct eddy_error *err)
{
    struct eddy_ring *writable = eddy_ring_attach(ring->space, ring->name, EDDY_WRITE, 0, err);
    if (!writable)
        return -err->code;
    eddy_ring_announce(writable);
    eddy_ring_close(writable);
    return 0;
}

struct change {
    enum eddy_access_verb verb;
    struct eddy_principal who;
    enum eddy_access access;
};

static int change_locked(struct eddy_ring *ring, const struct change *change, struct eddy_acl *table,
                         struct eddy_acl *users, struct eddy_error *err)
{
    if (eddy_ring_is_dropped(ring))
        return change ? eddy_ring_fail_dropped(ring, err) : 0;
    struct eddy_table_file rows;
    eddy_table_file(&rows, ring->space, ring->name, ".rows");
    EDDY_TRY(eddy_acl_load(table, rows.path, err));
    if (!change)
        return follow_table(ring, table, users, err);
    EDDY_TRY(edit(table, change->verb, change->who, change->access, err));
    if (change->verb == EDDY_GRANT)
        EDDY_TRY(intern_old_symbols(ring, err));
    EDDY_TRY(eddy_acl_store(table, rows.path, ACL_TYPE_ACCESS, err));
    eddy_acl_set(users, change->who, 0);
    EDDY_TRY(follow_table(ring, table, users, err));
    return announce(ring, err);
}

/* With no `change`, it only makes the other files follow. */
static int update(struct eddy_ring *ring, const struct change *change, struct eddy_error *err)
{
    /* Against other changes to the files that all tables share, and against a drop. No table has the empty name. */
    struct eddy_presence namespace_lock, table_lock;
    EDDY_TRY(eddy_namespace_lock(ring->space, "", &namespace_lock, err));
    struct eddy_acl table = {0}, users = {0};
    int status = eddy_namespace_lock(ring->space, ring->name, &table_lock, err);
    if (status == 0)
        status = change_locked(ring, change, &table, &users, err);
    eddy_presence_close(&table_lock);
    eddy_presence_close(&namespace_lock);
    eddy_acl_free(&table);
    eddy_acl_free(&users);
    return status;
}

int eddy_access_change(struct eddy_ring *ring, enum eddy_access_verb verb, struct eddy_principal who,
                       enum eddy_access access, struct eddy_error *err)
{
    return update(ring, &(struct change){verb, who, access}, err);
}

int eddy_access_update_log(struct eddy_ring *ring, struct eddy_error *err)
{
    struct eddy_table_file rows;
    eddy_table_file(&rows, ring->space, ring->name, ".rows");
    int table_is_shared = acl_extended_file(rows.path);
    if (table_is_shared < 0 || (!table_is_shared && acl_extended_file(eddy_ring_log_path(ring)) <= 0))
        return 0;
    return update(ring, NULL, err);
}

int eddy_access_check(const struct eddy_namespace *space, const char *table, const char *user, enum eddy_access access,
                      struct eddy_error *err)
{
    struct eddy_principal who;
    struct eddy_acl acl = {0};
    unsigned wanted = access == EDDY_WRITE ? READ_WRITE : READ;
    bool allowed = !strchr(table, '/') && eddy_principal_find(user, &who, err) == 0 && who.tag == ACL_USER &&
                   load_table(&acl, space, table, err) == 0 && (eddy_acl_permissions(&acl, who) & wanted) == wanted;
    eddy_acl_free(&acl);
    const char *right = access == EDDY_WRITE ? "TABLE_WRITE" : "TABLE_READ";
    return allowed ? 0 : eddy_fail(err, EACCES, "user '%s' lacks %s on table '%s'", user, right, table);
}

static char *find_obstacle(const char *path, struct eddy_principal who)
{
    for (const char *end = path; (end = strchr(end + 1, '/'));) {
        char *folder = eddy_copy_text(path, end - path);
        struct eddy_acl acl;
        struct eddy_error ignored;
        bool shut = eddy_acl_load(&acl, folder, &ignored) == 0 && !(eddy_acl_permissions(&acl, who) & ACL_EXECUTE);
        eddy_acl_free(&acl);
        if (shut)
            return folder;
        free(folder);
    }
    return NULL;
}

char *eddy_access_obstacle(const struct eddy_ring *ring, struct eddy_principal who)
{
    char *obstacle = find_obstacle(eddy_namespace_path(ring->space), who);
    return obstacle || !eddy_ring_is_logged(ring) ? obstacle : find_obstacle(eddy_ring_log_path(ring), who);
}
