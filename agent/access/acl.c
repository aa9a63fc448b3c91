#include "agent/access/acl.h"

#include <acl/libacl.h>
#include <ctype.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* For the text of an entry of the user or group database; a group lists its members. */
enum { RECORD_BYTES = 1 << 20, MOST_GROUPS = 65536 };
static const acl_perm_t each_permission[] = {ACL_READ, ACL_WRITE, ACL_EXECUTE};
#define EVERYTHING (ACL_READ | ACL_WRITE | ACL_EXECUTE)

static bool find_named(const char *name, struct eddy_principal *principal)
{
    char *text = eddy_realloc(NULL, RECORD_BYTES, 1);
    struct passwd user, *found_user = NULL;
    struct group group, *found_group = NULL;
    if (principal->tag != ACL_GROUP)
        getpwnam_r(name, &user, text, RECORD_BYTES, &found_user);
    if (found_user)
        *principal = (struct eddy_principal){ACL_USER, user.pw_uid};
    else if (principal->tag != ACL_USER)
        getgrnam_r(name, &group, text, RECORD_BYTES, &found_group);
    if (found_group)
        *principal = (struct eddy_principal){ACL_GROUP, group.gr_gid};
    free(text);
    return found_user || found_group;
}

int eddy_principal_find(const char *name, struct eddy_principal *principal, struct eddy_error *err)
{
    acl_tag_t tag = strncmp(name, "user:", 5) == 0 ? ACL_USER : strncmp(name, "group:", 6) == 0 ? ACL_GROUP : 0;
    const char *bare = tag ? strchr(name, ':') + 1 : name;
    *principal = (struct eddy_principal){tag, 0};
    if (find_named(bare, principal))
        return 0;
    char *end;
    unsigned long number = strtoul(bare, &end, 10);
    *principal = (struct eddy_principal){tag ? tag : ACL_USER, (id_t)number};
    if (isdigit((unsigned char)bare[0]) && *end == '\0' && number < (id_t)-1)
        return 0;
    eddy_fail(err, EINVAL, "there is no Unix %s '%s'",
              !tag              ? "user or group"
              : tag == ACL_USER ? "user"
                                : "group",
              bare);
    return eddy_error_help(err, "Eddy has no users of its own: add one with useradd, or give a number");
}

bool eddy_user_is_in_group(uid_t user, gid_t group)
{
    char *text = eddy_realloc(NULL, RECORD_BYTES, 1);
    gid_t *groups = eddy_realloc(NULL, MOST_GROUPS, sizeof *groups);
    struct passwd record, *found = NULL;
    getpwuid_r(user, &record, text, RECORD_BYTES, &found);
    int count = MOST_GROUPS;
    bool member = false;
    if (found && getgrouplist(record.pw_name, record.pw_gid, groups, &count) >= 0)
        for (int i = 0; i < count; i++)
            member |= groups[i] == group;
    free(groups);
    free(text);
    return member;
}

static struct eddy_acl_entry read_entry(acl_entry_t stored)
{
    struct eddy_acl_entry entry = {0};
    acl_get_tag_type(stored, &entry.who.tag);
    id_t *id = eddy_acl_entry_is_named(&entry) ? acl_get_qualifier(stored) : NULL;
    if (id) {
        entry.who.id = *id;
        acl_free(id);
    }
    acl_permset_t permissions;
    acl_get_permset(stored, &permissions);
    for (size_t i = 0; i < sizeof each_permission / sizeof *each_permission; i++)
        entry.permissions |= acl_get_perm(permissions, each_permission[i]) > 0 ? each_permission[i] : 0;
    return entry;
}

/* Folds the mask into the entries that it limits, so that storing them widens nobody's access. */
static void apply_mask(struct eddy_acl *acl)
{
    struct eddy_principal mask = {ACL_MASK, 0};
    const struct eddy_acl_entry *limit = eddy_acl_find(acl, mask);
    EDDY_EACH (struct eddy_acl_entry, entry, acl->entries)
        if (limit && (eddy_acl_entry_is_named(entry) || entry->who.tag == ACL_GROUP_OBJ))
            entry->permissions &= limit->permissions;
    eddy_acl_remove(acl, mask);
}

int eddy_acl_load(struct eddy_acl *acl, const char *path, struct eddy_error *err)
{
    *acl = (struct eddy_acl){0};
    struct stat file;
    acl_t stored = stat(path, &file) == 0 ? acl_get_file(path, ACL_TYPE_ACCESS) : NULL;
    if (!stored && errno == ENOTSUP)
        stored = acl_from_mode(file.st_mode);
    if (!stored)
        return eddy_fail_system(err, errno, "cannot read the permissions of %s", path);
    acl->owner = file.st_uid;
    acl->group = file.st_gid;
    acl_entry_t at;
    for (int which = ACL_FIRST_ENTRY; acl_get_entry(stored, which, &at) > 0; which = ACL_NEXT_ENTRY) {
        struct eddy_acl_entry entry = read_entry(at);
        eddy_buffer_append(&acl->entries, &entry, sizeof entry);
    }
    acl_free(stored);
    apply_mask(acl);
    return 0;
}

void eddy_acl_start(struct eddy_acl *acl, unsigned permissions)
{
    *acl = (struct eddy_acl){0};
    eddy_acl_set(acl, (struct eddy_principal){ACL_USER_OBJ, 0}, permissions);
    eddy_acl_set(acl, (struct eddy_principal){ACL_GROUP_OBJ, 0}, 0);
    eddy_acl_set(acl, (struct eddy_principal){ACL_OTHER, 0}, 0);
}

static bool write_entry(acl_t *stored, const struct eddy_acl_entry *entry)
{
    acl_entry_t at;
    acl_permset_t permissions;
    return acl_create_entry(stored, &at) == 0 && acl_set_tag_type(at, entry->who.tag) == 0 &&
           (!eddy_acl_entry_is_named(entry) || acl_set_qualifier(at, &entry->who.id) == 0) &&
           acl_get_permset(at, &permissions) == 0 && acl_add_perm(permissions, entry->permissions) == 0;
}

int eddy_acl_store(const struct eddy_acl *acl, const char *path, acl_type_t type, struct eddy_error *err)
{
    acl_t stored = acl_init(0);
    bool done = stored != NULL, needs_mask = false;
    EDDY_EACH (struct eddy_acl_entry, entry, acl->entries) {
        done = done && write_entry(&stored, entry);
        needs_mask |= eddy_acl_entry_is_named(entry);
    }
    done = done && (!needs_mask || acl_calc_mask(&stored) == 0) && acl_set_file(path, type, stored) == 0;
    int status = done ? 0 : eddy_fail_system(err, errno, "cannot set the permissions of %s", path);
    if (status == -EPERM || status == -ENOTSUP)
        eddy_error_help(err, status == -EPERM ? "only its owner and root can" : "its file system has no POSIX ACLs");
    acl_free(stored);
    return status;
}

void eddy_acl_free(struct eddy_acl *acl)
{
    eddy_buffer_free(&acl->entries);
}

struct eddy_acl_entry *eddy_acl_find(const struct eddy_acl *acl, struct eddy_principal who)
{
    EDDY_EACH (struct eddy_acl_entry, entry, acl->entries)
        if (entry->who.tag == who.tag && entry->who.id == who.id)
            return entry;
    return NULL;
}

void eddy_acl_set(struct eddy_acl *acl, struct eddy_principal who, unsigned permissions)
{
    struct eddy_acl_entry *entry = eddy_acl_find(acl, who);
    *(entry ? entry : (struct eddy_acl_entry *)eddy_buffer_extend(&acl->entries, sizeof *entry)) =
        (struct eddy_acl_entry){who, permissions};
}

void eddy_acl_remove(struct eddy_acl *acl, struct eddy_principal who)
{
    struct eddy_acl_entry *entry = eddy_acl_find(acl, who);
    if (!entry)
        return;
    acl->entries.length -= sizeof *entry;
    *entry = *(struct eddy_acl_entry *)(acl->entries.data + acl->entries.length);
}

unsigned eddy_acl_permissions(const struct eddy_acl *acl, struct eddy_principal who)
{
    bool is_user = who.tag == ACL_USER;
    if (is_user && who.id == 0)
        return EVERYTHING;
    struct eddy_principal owner = {ACL_USER_OBJ, 0};
    const struct eddy_acl_entry *own = is_user ? eddy_acl_find(acl, who.id == acl->owner ? owner : who) : NULL;
    if (own)
        return own->permissions;
    bool in_a_group = false;
    unsigned permissions = 0;
    EDDY_EACH (struct eddy_acl_entry, entry, acl->entries) {
        gid_t group = entry->who.tag == ACL_GROUP ? entry->who.id : acl->group;
        if ((entry->who.tag == ACL_GROUP || entry->who.tag == ACL_GROUP_OBJ) &&
            (is_user ? eddy_user_is_in_group(who.id, group) : who.id == group)) {
            in_a_group = true;
            permissions |= entry->permissions;
        }
    }
    return in_a_group ? permissions : eddy_acl_find(acl, (struct eddy_principal){ACL_OTHER, 0})->permissions;
}
