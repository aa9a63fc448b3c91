/* Values by name: a frame's variables, and a runtime's functions and shared tables. The caller does any locking. */
#ifndef EDDY_SCRIPT_EVAL_NAMES_H
#define EDDY_SCRIPT_EVAL_NAMES_H

#include "script/eval/value.h"

#include <pthread.h>

/* A variable that a mutable parameter or a partial application refers to, perhaps from another thread. */
struct eddy_box {
    atomic_uint refs;
    pthread_mutex_t lock;
    struct eddy_value *value;
};

struct eddy_box *eddy_box_ref(struct eddy_box *box);
void eddy_box_unref(struct eddy_box *box);
struct eddy_value *eddy_box_read(struct eddy_box *box);

/* It has a value or a box; with neither, the name is not defined. It moves when another name is added. */
struct eddy_entry {
    const char *name;
    struct eddy_value *value;
    struct eddy_box *box;
    uint32_t hash;
    bool read_only; /* a parameter that is not mutable */
    bool owns_name;
};

/* Zeroed, it is empty. It does not move. */
struct eddy_names {
    struct eddy_entry *entries;
    size_t size, used;
    struct eddy_entry few[8];
};

static inline bool eddy_entry_is_defined(const struct eddy_entry *entry)
{
    return entry->value || entry->box;
}

/* Names are too short to repay a call of strcmp, and those of operators are often the same literal. */
static inline bool eddy_is_same_name(const char *a, const char *b)
{
    if (a == b)
        return true;
    for (; *a == *b; a++, b++)
        if (!*a)
            return true;
    return false;
}

/* The name's entry, or the free one that it would get. `names` has entries. */
EDDY_INLINE struct eddy_entry *eddy_names_probe(const struct eddy_names *names, const char *name, uint32_t hash)
{
    for (size_t at = hash;; at++) {
        struct eddy_entry *entry = &names->entries[at & (names->size - 1)];
        if (!entry->name || (entry->hash == hash && eddy_is_same_name(entry->name, name)))
            return entry;
    }
}

/* NULL if the name is not defined. */
EDDY_INLINE struct eddy_entry *eddy_names_find(const struct eddy_names *names, const char *name, uint32_t hash)
{
    struct eddy_entry *entry = names->size ? eddy_names_probe(names, name, hash) : NULL;
    return entry && eddy_entry_is_defined(entry) ? entry : NULL;
}

/* Finds or adds. A name that is not `copied` must outlive the table. */
struct eddy_entry *eddy_names_enter(struct eddy_names *names, const char *name, uint32_t hash, bool copied);
/* Borrowed; NULL if the name is not defined. Not for variables, which may be boxed. */
struct eddy_value *eddy_names_get(const struct eddy_names *names, const char *name);
/* Copies the name and takes the caller's count on `value`, which may be NULL. Returns what the name held before. */
struct eddy_value *eddy_names_swap(struct eddy_names *names, const char *name, struct eddy_value *value);
void eddy_names_release(struct eddy_names *names);
/* Adds the defined names to a STRING vector. */
void eddy_names_list(const struct eddy_names *names, struct eddy_value *list);

struct eddy_value *eddy_entry_read(const struct eddy_entry *entry);
/* Binds the name anew, and takes the caller's count on `value`, which may be NULL. */
void eddy_entry_bind(struct eddy_entry *entry, struct eddy_value *value);
/* The entry's box, made if need be. Borrowed. */
struct eddy_box *eddy_entry_box(struct eddy_entry *entry);

#endif
