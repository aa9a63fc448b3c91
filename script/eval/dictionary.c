/* Entries lie in two vectors in their order of insertion. An erased one leaves a hole until the next compaction. */
#include "script/eval/index.h"
#include "script/eval/internal.h"

#include <stdlib.h>
#include <string.h>

struct eddy_dictionary {
    struct eddy_value value;
    pthread_mutex_t lock;
    eddy_type key_type; /* of `keys`: SYMBOLs are kept as STRINGs, so that looking one up interns nothing */
    eddy_type value_type;
    struct eddy_value *keys, *values;
    struct eddy_index index;
};

static struct eddy_value *empty_list(eddy_type type)
{
    return type == EDDY_ANY ? eddy_tuple_new(0) : eddy_vector_new(type, 0);
}

struct eddy_value *eddy_dictionary_new(eddy_type key_type, eddy_type value_type)
{
    struct eddy_dictionary *self = eddy_handle_new(EDDY_DICTIONARY, sizeof *self);
    self->value.dictionary = self;
    eddy_recursive_mutex_init(&self->lock);
    self->key_type = key_type == EDDY_SYMBOL ? EDDY_STRING : key_type;
    self->value_type = value_type;
    self->keys = empty_list(self->key_type);
    self->values = empty_list(value_type);
    return &self->value;
}

void eddy_dictionary_release(struct eddy_value *value)
{
    eddy_unref(value->dictionary->keys);
    eddy_unref(value->dictionary->values);
    eddy_index_free(&value->dictionary->index);
}

pthread_mutex_t *eddy_dictionary_lock(struct eddy_value *dictionary)
{
    return &dictionary->dictionary->lock;
}

static uint32_t find(const struct eddy_dictionary *self, eddy_cell key)
{
    return eddy_index_find(&self->index, &(struct eddy_key){&self->keys, &key, 1});
}

static uint32_t add(struct eddy_dictionary *self, eddy_cell key, size_t fresh)
{
    return eddy_index_add(&self->index, &(struct eddy_key){&self->keys, &key, 1}, (uint32_t)fresh);
}

static void replace(struct eddy_value **slot, struct eddy_value *value)
{
    struct eddy_value *old = *slot;
    *slot = value;
    eddy_unref(old);
}

static void compact(struct eddy_dictionary *self)
{
    if (self->index.count == self->keys->count)
        return;
    uint32_t *live = eddy_realloc(NULL, self->index.count, sizeof *live);
    size_t count = 0;
    for (uint32_t i = 0; i < self->keys->count; i++)
        if (find(self, eddy_value_cell(self->keys, i)) == i)
            live[count++] = i;
    replace(&self->keys, eddy_vector_gather(self->keys, live, count));
    replace(&self->values, eddy_vector_gather(self->values, live, count));
    free(live);
    eddy_index_free(&self->index);
    for (size_t i = 0; i < count; i++)
        add(self, eddy_value_cell(self->keys, i), i);
}

/* Keys in a form that key_cell reads. Borrowed, perhaps from `made`. */
static struct eddy_value *convert_keys(const struct eddy_dictionary *self, struct eddy_value *key,
                                       struct eddy_value **made, struct eddy_error *err)
{
    if (self->key_type == EDDY_STRING && key->type == EDDY_SYMBOL)
        return key;
    /* Rounding would find the entry of another key. */
    bool rounds = eddy_type_family(self->key_type) == EDDY_FAMILY_INTEGER && eddy_value_has_cells(key) &&
                  eddy_type_family(key->type) == EDDY_FAMILY_FLOATING;
    struct eddy_value *keys = rounds ? NULL : eddy_borrow_as(key, self->key_type, made, err);
    if (!keys)
        eddy_fail(err, EINVAL, "%s cannot be a key of a dictionary whose keys are %s", eddy_describe(key).text,
                  eddy_type_name(self->key_type).text);
    return keys;
}

static eddy_cell key_cell(const struct eddy_value *keys, size_t index)
{
    return keys->type == EDDY_SYMBOL ? (eddy_cell){.s = eddy_value_text(keys, index)} : eddy_value_cell(keys, index);
}

/* Gives `keys` the elements of `values`, or each of them `values` itself if it is `whole`. */
static void store(struct eddy_dictionary *self, struct eddy_value *keys, struct eddy_value *values, bool whole)
{
    pthread_mutex_lock(&self->lock);
    struct eddy_value *held = eddy_value_own(&self->values);
    uint32_t *positions = NULL;
    if (keys->count >= EDDY_MANY_KEYS && keys->type == self->key_type) {
        positions = eddy_realloc(NULL, keys->count, sizeof *positions);
        eddy_value_own(&self->keys);
        eddy_index_number(&self->index, &(struct eddy_keys){&self->keys, &keys, 1}, 0, keys->count, positions);
        eddy_vector_resize(held, self->keys->count);
    }
    for (size_t i = 0; i < keys->count; i++) {
        uint32_t position = positions ? positions[i] : add(self, key_cell(keys, i), held->count);
        if (position == held->count) {
            eddy_vector_push(eddy_value_own(&self->keys), key_cell(keys, i));
            eddy_vector_resize(held, held->count + 1);
        }
        if (self->value_type == EDDY_ANY)
            replace(&held->items[position], whole ? eddy_ref(values) : eddy_value_item(values, i));
        else
            eddy_vector_set(held, position, eddy_value_cell(values, whole ? 0 : i));
    }
    free(positions);
    pthread_mutex_unlock(&self->lock);
}

int eddy_dictionary_set(struct eddy_value *dictionary, struct eddy_value *key, struct eddy_value *value,
                        struct eddy_error *err)
{
    struct eddy_dictionary *self = dictionary->dictionary;
    if (value == dictionary)
        return eddy_fail(err, EINVAL, "a dictionary cannot hold itself");
    EDDY_HELD struct eddy_value *made = NULL;
    struct eddy_value *keys = convert_keys(self, key, &made, err);
    if (!keys)
        return -err->code;
    bool any = self->value_type == EDDY_ANY;
    EDDY_HELD struct eddy_value *converted = NULL;
    struct eddy_value *values = any ? value : eddy_borrow_as(value, self->value_type, &converted, err);
    if (!values)
        return eddy_error_prefix(err, "the dictionary's values");
    bool whole = !eddy_value_is_list(values) || (any && keys->form == EDDY_SCALAR);
    if (!whole && values->count != keys->count)
        return eddy_fail(err, EINVAL, "the keys number %zu but the values %zu", keys->count, values->count);
    store(self, keys, values, whole);
    return 0;
}

static struct eddy_value *value_at(const struct eddy_dictionary *self, uint32_t position)
{
    if (position != EDDY_ABSENT)
        return eddy_value_item(self->values, position);
    eddy_type type = self->value_type == EDDY_ANY ? EDDY_VOID : self->value_type;
    return eddy_scalar_new(type, eddy_cell_null(type));
}

/* The caller frees the positions. Each different symbol's text is looked up once. */
static uint32_t *find_all(const struct eddy_dictionary *self, struct eddy_value *keys)
{
    uint32_t *positions = eddy_realloc(NULL, keys->count, sizeof *positions);
    if (keys->count < EDDY_MANY_KEYS) {
        for (size_t i = 0; i < keys->count; i++)
            positions[i] = find(self, key_cell(keys, i));
    } else if (keys->type == self->key_type) {
        eddy_index_find_all(&self->index, &(struct eddy_keys){&self->keys, &keys, 1}, 0, keys->count, positions);
    } else {
        EDDY_HELD struct eddy_value *symbols = eddy_vector_new(keys->type, 0);
        struct eddy_index seen = {0};
        eddy_index_number(&seen, &(struct eddy_keys){&symbols, &keys, 1}, 0, keys->count, positions);
        eddy_index_free(&seen);
        uint32_t *found = eddy_realloc(NULL, symbols->count, sizeof *found);
        for (size_t i = 0; i < symbols->count; i++)
            found[i] = find(self, key_cell(symbols, i));
        for (size_t i = 0; i < keys->count; i++)
            positions[i] = found[positions[i]];
        free(found);
    }
    return positions;
}

static struct eddy_value *values_of(const struct eddy_dictionary *self, struct eddy_value *keys)
{
    if (keys->form == EDDY_SCALAR)
        return value_at(self, find(self, key_cell(keys, 0)));
    uint32_t *positions = find_all(self, keys);
    struct eddy_value *values = eddy_vector_gather(self->values, positions, keys->count);
    free(positions);
    return values;
}

static struct eddy_value *presence_of(const struct eddy_dictionary *self, struct eddy_value *keys)
{
    struct eddy_value *found = eddy_vector_new(EDDY_BOOL, keys->count);
    uint32_t *positions = find_all(self, keys);
    for (size_t i = 0; i < keys->count; i++)
        ((int8_t *)found->cells)[i] = positions[i] != EDDY_ABSENT;
    free(positions);
    found->form = keys->form;
    return found;
}

static struct eddy_value *look_up(struct eddy_dictionary *self, struct eddy_value *key,
                                  struct eddy_value *(*answer)(const struct eddy_dictionary *, struct eddy_value *),
                                  struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *made = NULL;
    struct eddy_value *keys = convert_keys(self, key, &made, err);
    if (!keys)
        return NULL;
    pthread_mutex_lock(&self->lock);
    struct eddy_value *result = answer(self, keys);
    pthread_mutex_unlock(&self->lock);
    return result;
}

struct eddy_value *eddy_dictionary_get(struct eddy_value *dictionary, struct eddy_value *key, struct eddy_error *err)
{
    return look_up(dictionary->dictionary, key, values_of, err);
}

struct eddy_value *eddy_dictionary_has(struct eddy_value *dictionary, struct eddy_value *key, struct eddy_error *err)
{
    return look_up(dictionary->dictionary, key, presence_of, err);
}

struct eddy_value *eddy_dictionary_find(struct eddy_value *dictionary, const char *key)
{
    struct eddy_dictionary *self = dictionary->dictionary;
    if (self->key_type != EDDY_STRING)
        return NULL;
    pthread_mutex_lock(&self->lock);
    uint32_t position = find(self, (eddy_cell){.s = {key, strlen(key)}});
    struct eddy_value *value = position == EDDY_ABSENT ? NULL : value_at(self, position);
    pthread_mutex_unlock(&self->lock);
    return value;
}

struct eddy_value **eddy_dictionary_slot(struct eddy_value *dictionary, struct eddy_value *key)
{
    struct eddy_dictionary *self = dictionary->dictionary;
    struct eddy_error unfit;
    EDDY_HELD struct eddy_value *made = NULL;
    struct eddy_value *keys = key->form == EDDY_SCALAR ? convert_keys(self, key, &made, &unfit) : NULL;
    uint32_t position = keys && self->value_type == EDDY_ANY ? find(self, key_cell(keys, 0)) : EDDY_ABSENT;
    return position == EDDY_ABSENT ? NULL : &eddy_value_own(&self->values)->items[position];
}

int eddy_dictionary_erase(struct eddy_value *dictionary, struct eddy_value *key, struct eddy_error *err)
{
    struct eddy_dictionary *self = dictionary->dictionary;
    EDDY_HELD struct eddy_value *made = NULL;
    struct eddy_value *keys = convert_keys(self, key, &made, err);
    if (!keys)
        return -err->code;
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; i < keys->count; i++) {
        eddy_cell cell = key_cell(keys, i);
        uint32_t position = eddy_index_remove(&self->index, &(struct eddy_key){&self->keys, &cell, 1});
        if (position != EDDY_ABSENT && self->value_type == EDDY_ANY)
            replace(&eddy_value_own(&self->values)->items[position], NULL);
    }
    if (self->index.count < self->keys->count / 2)
        compact(self);
    pthread_mutex_unlock(&self->lock);
    return 0;
}

void eddy_dictionary_clear(struct eddy_value *dictionary)
{
    struct eddy_dictionary *self = dictionary->dictionary;
    pthread_mutex_lock(&self->lock);
    eddy_index_free(&self->index);
    compact(self);
    pthread_mutex_unlock(&self->lock);
}

size_t eddy_dictionary_size(struct eddy_value *dictionary)
{
    pthread_mutex_lock(&dictionary->dictionary->lock);
    size_t size = dictionary->dictionary->index.count;
    pthread_mutex_unlock(&dictionary->dictionary->lock);
    return size;
}

static struct eddy_value *read_compacted(struct eddy_dictionary *self, struct eddy_value *const *part)
{
    pthread_mutex_lock(&self->lock);
    compact(self);
    struct eddy_value *value = eddy_ref(*part);
    pthread_mutex_unlock(&self->lock);
    return value;
}

struct eddy_value *eddy_dictionary_keys(struct eddy_value *dictionary)
{
    return read_compacted(dictionary->dictionary, &dictionary->dictionary->keys);
}

struct eddy_value *eddy_dictionary_values(struct eddy_value *dictionary)
{
    return read_compacted(dictionary->dictionary, &dictionary->dictionary->values);
}

void eddy_dictionary_entries(struct eddy_value *dictionary, struct eddy_value **keys, struct eddy_value **values)
{
    pthread_mutex_lock(&dictionary->dictionary->lock);
    *keys = eddy_dictionary_keys(dictionary);
    *values = eddy_dictionary_values(dictionary);
    pthread_mutex_unlock(&dictionary->dictionary->lock);
}
