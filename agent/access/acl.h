/* A file's POSIX ACL as a plain list. Permissions are sums of ACL_READ, ACL_WRITE and ACL_EXECUTE. */
#ifndef EDDY_AGENT_ACCESS_ACL_H
#define EDDY_AGENT_ACCESS_ACL_H

#include "base/error.h"
#include "base/memory.h"

#include <stdbool.h>
#include <sys/acl.h>

/* ACL_USER or ACL_GROUP with an id, or one of the other tags with 0. */
struct eddy_principal {
    acl_tag_t tag;
    id_t id;
};

/* A user's name or number, or else a group's name. "user:" or "group:" before either says which. */
int eddy_principal_find(const char *name, struct eddy_principal *principal, struct eddy_error *err);
/* As the system's databases have it now. */
bool eddy_user_is_in_group(uid_t user, gid_t group);

struct eddy_acl_entry {
    struct eddy_principal who;
    unsigned permissions;
};

/* Zeroed, it is empty. */
struct eddy_acl {
    struct eddy_buffer entries;
    uid_t owner;
    gid_t group;
};

static inline bool eddy_acl_entry_is_named(const struct eddy_acl_entry *entry)
{
    return entry->who.tag == ACL_USER || entry->who.tag == ACL_GROUP;
}

int eddy_acl_load(struct eddy_acl *acl, const char *path, struct eddy_error *err);
/* Starts one that gives its file's owner `permissions`, and nobody else anything. */
void eddy_acl_start(struct eddy_acl *acl, unsigned permissions);
/* `type` is ACL_TYPE_ACCESS, or ACL_TYPE_DEFAULT for what a folder's new files get. The mask hides nothing. */
int eddy_acl_store(const struct eddy_acl *acl, const char *path, acl_type_t type, struct eddy_error *err);
void eddy_acl_free(struct eddy_acl *acl);

/* NULL if there is none. */
struct eddy_acl_entry *eddy_acl_find(const struct eddy_acl *acl, struct eddy_principal who);
void eddy_acl_set(struct eddy_acl *acl, struct eddy_principal who, unsigned permissions);
void eddy_acl_remove(struct eddy_acl *acl, struct eddy_principal who);
/* What the kernel would let a user do, or the member of just this group. */
unsigned eddy_acl_permissions(const struct eddy_acl *acl, struct eddy_principal who);

#endif
