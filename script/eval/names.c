#include "script/eval/names.h"

#include "script/eval/internal.h"
#include "script/syntax/ast.h"

#include <stdlib.h>
#include <string.h>

struct eddy_box *eddy_box_ref(struct eddy_box *box)
{
    if (box)
        atomic_fetch_add_explicit(&box->refs, 1, memory_order_relaxed);
    return box;
}

void eddy_box_unref(struct eddy_box *box)
{
    if (!box || atomic_fetch_sub_explicit(&box->refs, 1, memory_order_acq_rel) != 1)
        return;
    eddy_unref(box->value);
    free(box);
}

struct eddy_value *eddy_box_read(struct eddy_box *box)
{
    pthread_mutex_lock(&box->lock);
    struct eddy_value *value = eddy_ref(box->value);
    pthread_mutex_unlock(&box->lock);
    return value;
}

static void forget_name(struct eddy_entry *entry)
{
    if (entry->owns_name)
        free((char *)entry->name);
}

/* Leaves out the names that are no longer defined. */
static void rebuild(struct eddy_names *names)
{
    struct eddy_entry *old = names->entries;
    size_t old_size = names->size;
    names->used = 0;
    for (size_t i = 0; i < old_size; i++)
        names->used += eddy_entry_is_defined(&old[i]);
    names->size *= 4 * names->used > old_size ? 4 : 1;
    names->entries = eddy_alloc(names->size, sizeof *old);
    for (size_t i = 0; i < old_size; i++) {
        if (eddy_entry_is_defined(&old[i]))
            *eddy_names_probe(names, old[i].name, old[i].hash) = old[i];
        else
            forget_name(&old[i]);
    }
    if (old != names->few)
        free(old);
}

struct eddy_entry *eddy_names_enter(struct eddy_names *names, const char *name, uint32_t hash, bool copied)
{
    if (names->size == 0) {
        names->entries = names->few;
        names->size = EDDY_COUNT(names->few);
    }
    struct eddy_entry *entry = eddy_names_probe(names, name, hash);
    if (entry->name)
        return entry;
    if (4 * names->used >= 3 * names->size) {
        rebuild(names);
        entry = eddy_names_probe(names, name, hash);
    }
    names->used++;
    *entry = (struct eddy_entry){
        .name = copied ? eddy_copy_text(name, strlen(name)) : name, .hash = hash, .owns_name = copied};
    return entry;
}

struct eddy_value *eddy_names_get(const struct eddy_names *names, const char *name)
{
    struct eddy_entry *entry = eddy_names_find(names, name, eddy_name_hash(name));
    return entry ? entry->value : NULL;
}

struct eddy_value *eddy_names_swap(struct eddy_names *names, const char *name, struct eddy_value *value)
{
    struct eddy_entry *entry = eddy_names_enter(names, name, eddy_name_hash(name), true);
    struct eddy_value *old = entry->value;
    entry->value = value;
    return old;
}

void eddy_names_release(struct eddy_names *names)
{
    bool owns_names = false;
    for (size_t i = 0; i < names->size; i++) {
        if (names->entries[i].name) {
            owns_names |= names->entries[i].owns_name;
            eddy_entry_bind(&names->entries[i], NULL);
        }
    }
    for (size_t i = 0; owns_names && i < names->size; i++)
        forget_name(&names->entries[i]);
    if (names->entries != names->few)
        free(names->entries);
}

void eddy_names_list(const struct eddy_names *names, struct eddy_value *list)
{
    for (const struct eddy_entry *entry = names->entries; names->size && entry < names->entries + names->size; entry++)
        if (eddy_entry_is_defined(entry))
            eddy_vector_push(list, (eddy_cell){.s = {entry->name, strlen(entry->name)}});
}

struct eddy_value *eddy_entry_read(const struct eddy_entry *entry)
{
    return entry->box ? eddy_box_read(entry->box) : eddy_ref(entry->value);
}

void eddy_entry_bind(struct eddy_entry *entry, struct eddy_value *value)
{
    struct eddy_entry old = *entry;
    entry->value = value;
    entry->box = NULL;
    entry->read_only = false;
    eddy_unref(old.value);
    eddy_box_unref(old.box);
}

struct eddy_box *eddy_entry_box(struct eddy_entry *entry)
{
    if (!entry->box) {
        entry->box = eddy_alloc(1, sizeof *entry->box);
        *entry->box = (struct eddy_box){.refs = 1, .value = entry->value};
        eddy_recursive_mutex_init(&entry->box->lock);
        entry->value = NULL;
    }
    return entry->box;
}
