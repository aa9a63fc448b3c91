/* namespace.h: a directory on tmpfs whose files are the tables and the symbol dictionary. The directory is the catalog.
 * Any thread may use a handle. */
#ifndef EDDY_SHM_NAMESPACE_H
#define EDDY_SHM_NAMESPACE_H

#include "base/error.h"
#include "base/symbols.h"
#include "shm/presence.h"
#include "shm/wait.h"

struct eddy_namespace;

/* Opens `path`, making it if missing. A NULL `path` is $EDDY_DIR, or a private directory under /dev/shm. A NULL `data`
 * is $EDDY_DATA, or a folder for this namespace under the XDG state directory; it is not made here. */
struct eddy_namespace *eddy_namespace_open(const char *path, const char *data, struct eddy_error *err);
/* Another reference, which needs its own close. */
struct eddy_namespace *eddy_namespace_retain(struct eddy_namespace *space);
/* Accepts NULL. */
void eddy_namespace_close(struct eddy_namespace *space);

/* Both are absolute. */
const char *eddy_namespace_path(const struct eddy_namespace *space);
const char *eddy_namespace_data(const struct eddy_namespace *space);
/* The directory, for the *at calls. The names "symbols", "*.rows", "*.cursors" and "*.dropped" are taken. */
int eddy_namespace_fd(const struct eddy_namespace *space);
struct eddy_symbols *eddy_namespace_symbols(const struct eddy_namespace *space);
/* Random: it tells this dictionary from one that was deleted. */
uint64_t eddy_namespace_id(const struct eddy_namespace *space);

/* Waits until nobody else is making, changing or removing what has this name. Closing `lock` lets the next one in. */
int eddy_namespace_lock(const struct eddy_namespace *space, const char *name, struct eddy_presence *lock,
                        struct eddy_error *err);
/* Marks `name` as in use until `mark` is closed, in a way that survives the deletion of the whole namespace: by a lock
 * on the directory above it. Where that cannot be read, nothing is marked. */
void eddy_namespace_mark_in_use(const struct eddy_namespace *space, const char *name, struct eddy_presence *mark);
bool eddy_namespace_is_in_use(const struct eddy_namespace *space, const char *name);

/* Raised when a table is made with a log or given one. It is the persister's to clear, before it lists the tables.
 * NULL for a user who may only read the namespace. */
eddy_interrupt *eddy_namespace_news(const struct eddy_namespace *space);

/* Zeroed, it is empty. */
struct eddy_names {
    char **names;
    size_t count;
};

/* The files whose names end in `suffix`, without it, sorted. */
int eddy_namespace_list(const struct eddy_namespace *space, const char *suffix, struct eddy_names *names,
                        struct eddy_error *err);
void eddy_names_free(struct eddy_names *names);
/* For qsort and bsearch over `names`. */
int eddy_compare_names(const void *a, const void *b);

#endif
