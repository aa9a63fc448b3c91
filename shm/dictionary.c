#include "shm/dictionary.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    MOST_BYTES = 1 << 30,
    GROWTH = 1 << 16,
    MOST_TEXT = 1 << 20,
    MOST_SYMBOLS = EDDY_SYMBOL_PAGES * EDDY_SYMBOLS_PER_PAGE - 1,
    ADDING_BYTE = 0,
};

static const struct eddy_label label = {"EDDYSYMS", 1};
static const char file_name[] = "symbols";

/* Open addressing; a slot is a hash above an id. An outgrown index stays, as another thread may be searching it. */
struct eddy_symbol_index {
    struct eddy_symbol_index *outgrown;
    size_t mask;
    _Atomic uint64_t slots[];
};

/* NULL if the range is not in the file. */
static uint32_t *words_at(const struct eddy_dictionary *dictionary, uint64_t start, uint64_t bytes)
{
    uint32_t reserved = atomic_load_explicit(&dictionary->header->reserved, memory_order_relaxed);
    if (start % sizeof(uint32_t) != 0 || start + bytes > MIN(reserved, MOST_BYTES))
        return NULL;
    return (uint32_t *)((char *)dictionary->header + start);
}

static uint32_t *entry_of(const struct eddy_dictionary *dictionary, eddy_symbol id)
{
    uint64_t page = dictionary->header->pages[id / EDDY_SYMBOLS_PER_PAGE];
    return words_at(dictionary, page + id % EDDY_SYMBOLS_PER_PAGE * sizeof(uint32_t), sizeof(uint32_t));
}

static eddy_symbol highest_id(const struct eddy_dictionary *dictionary)
{
    /* Whoever sees an id counted must see its entry and text: pairs with the store in append. */
    uint32_t count = atomic_load_explicit(&dictionary->header->count, memory_order_acquire);
    return MIN(count, MOST_SYMBOLS);
}

static eddy_span text_of(struct eddy_symbols *symbols, eddy_symbol id)
{
    struct eddy_dictionary *dictionary = (struct eddy_dictionary *)symbols;
    const uint32_t *entry = id != 0 && id <= highest_id(dictionary) ? entry_of(dictionary, id) : NULL;
    const uint32_t *length = entry ? words_at(dictionary, *entry, sizeof *length) : NULL;
    if (!length || !words_at(dictionary, *entry, sizeof *length + *length + 1) || ((const char *)(length + 1))[*length])
        return (eddy_span){"", 0};
    return (eddy_span){length + 1, *length};
}

static uint32_t hash_of(eddy_span text)
{
    return (uint32_t)XXH3_64bits(text.data, text.length);
}

static eddy_symbol find(struct eddy_dictionary *dictionary, eddy_span text, uint32_t hash)
{
    struct eddy_symbol_index *index = atomic_load_explicit(&dictionary->index, memory_order_acquire);
    for (size_t at = hash; index; at++) {
        uint64_t slot = atomic_load_explicit(&index->slots[at & index->mask], memory_order_acquire);
        if (slot == 0)
            break;
        if (slot >> 32 != hash)
            continue;
        eddy_span held = text_of(&dictionary->symbols, (eddy_symbol)slot);
        if (held.length == text.length && memcmp(held.data, text.data, text.length) == 0)
            return (eddy_symbol)slot;
    }
    return 0;
}

static void insert(struct eddy_symbol_index *index, uint64_t slot)
{
    size_t at = slot >> 32;
    while (atomic_load_explicit(&index->slots[at & index->mask], memory_order_relaxed) != 0)
        at++;
    atomic_store_explicit(&index->slots[at & index->mask], slot, memory_order_release);
}

static int grow_index(struct eddy_dictionary *dictionary, size_t symbols, struct eddy_error *err)
{
    size_t size = 1024;
    while (size <= 2 * symbols)
        size *= 2;
    struct eddy_symbol_index *old = dictionary->index, *index = calloc(1, sizeof *index + size * sizeof *index->slots);
    if (!index)
        return eddy_fail_system(err, ENOMEM, "cannot index %zu symbols", symbols);
    index->outgrown = old;
    index->mask = size - 1;
    for (size_t i = 0; old && i <= old->mask; i++)
        if (old->slots[i] != 0)
            insert(index, old->slots[i]);
    atomic_store_explicit(&dictionary->index, index, memory_order_release);
    return 0;
}

/* Indexes what has been added since, by any process. */
static int catch_up(struct eddy_dictionary *dictionary, struct eddy_error *err)
{
    eddy_symbol highest = highest_id(dictionary);
    if (!dictionary->index || 2 * (size_t)highest > dictionary->index->mask)
        EDDY_TRY(grow_index(dictionary, highest, err));
    while (dictionary->indexed < highest) {
        eddy_symbol id = ++dictionary->indexed;
        insert(dictionary->index, (uint64_t)hash_of(text_of(&dictionary->symbols, id)) << 32 | id);
    }
    return 0;
}

static int refuse_when_full(const struct eddy_dictionary *dictionary, struct eddy_error *err)
{
    return eddy_fail(err, ENOSPC, "%s is full of symbols; keep text that never repeats as STRING", dictionary->path);
}

static int allocate(struct eddy_dictionary *dictionary, size_t bytes, uint32_t *start, struct eddy_error *err)
{
    struct eddy_dictionary_header *header = dictionary->header;
    uint64_t end = header->used + roundup(bytes, sizeof(uint32_t)), reserved = header->reserved;
    if (end > MOST_BYTES)
        return refuse_when_full(dictionary, err);
    if (end > reserved) {
        EDDY_TRY(eddy_file_reserve(dictionary->fd, reserved, roundup(end, GROWTH) - reserved, dictionary->path, err));
        header->reserved = roundup(end, GROWTH);
    }
    *start = header->used;
    header->used = end;
    return 0;
}

static int append(struct eddy_dictionary *dictionary, eddy_span text, eddy_symbol *id, struct eddy_error *err)
{
    eddy_symbol next = highest_id(dictionary) + 1;
    if (next > MOST_SYMBOLS)
        return refuse_when_full(dictionary, err);
    if (next == 1 || next % EDDY_SYMBOLS_PER_PAGE == 0)
        EDDY_TRY(allocate(dictionary, EDDY_SYMBOLS_PER_PAGE * sizeof(uint32_t),
                          &dictionary->header->pages[next / EDDY_SYMBOLS_PER_PAGE], err));
    uint32_t *entry = entry_of(dictionary, next);
    if (!entry)
        return eddy_file_damaged(dictionary->path, err);
    size_t bytes = sizeof(uint32_t) + text.length + 1;
    EDDY_TRY(allocate(dictionary, bytes, entry, err));
    uint32_t *length = words_at(dictionary, *entry, bytes);
    if (!length)
        return eddy_file_damaged(dictionary->path, err);
    *length = text.length;
    *(char *)mempcpy(length + 1, text.data, text.length) = '\0';
    atomic_store_explicit(&dictionary->header->count, next, memory_order_release);
    *id = next;
    return 0;
}

static int look_up(struct eddy_dictionary *dictionary, eddy_span text, eddy_symbol *id, struct eddy_error *err)
{
    EDDY_TRY(catch_up(dictionary, err));
    *id = find(dictionary, text, hash_of(text));
    return 0;
}

static int find_or_add(struct eddy_dictionary *dictionary, eddy_span text, eddy_symbol *id, struct eddy_error *err)
{
    int status = look_up(dictionary, text, id, err);
    if (status < 0 || *id != 0)
        return status;
    if (!dictionary->writable)
        return eddy_fail(err, EACCES, "adding a symbol needs write access to %s", dictionary->path);
    if (!dictionary->presence.open)
        EDDY_TRY(eddy_presence_open(&dictionary->presence, dictionary->fd, err));
    if (!eddy_presence_take(&dictionary->presence, ADDING_BYTE, EDDY_NEVER))
        return eddy_fail_system(err, errno, "cannot lock %s", dictionary->path);
    status = look_up(dictionary, text, id, err);
    if (status == 0 && *id == 0)
        status = append(dictionary, text, id, err);
    eddy_presence_release(&dictionary->presence, ADDING_BYTE);
    return status;
}

static int intern(struct eddy_symbols *symbols, eddy_span text, eddy_symbol *id, struct eddy_error *err)
{
    struct eddy_dictionary *dictionary = (struct eddy_dictionary *)symbols;
    *id = text.length > 0 ? find(dictionary, text, hash_of(text)) : 0;
    if (*id != 0 || text.length == 0)
        return 0;
    if (text.length > MOST_TEXT)
        return eddy_fail(err, EINVAL, "a symbol of %zu bytes is past the limit of %d", text.length, MOST_TEXT);
    pthread_mutex_lock(&dictionary->mutex);
    int status = find_or_add(dictionary, text, id, err);
    pthread_mutex_unlock(&dictionary->mutex);
    return status;
}

static eddy_symbol id_of(struct eddy_symbols *symbols, eddy_span text)
{
    struct eddy_dictionary *dictionary = (struct eddy_dictionary *)symbols;
    eddy_symbol id = text.length > 0 ? find(dictionary, text, hash_of(text)) : 0;
    if (id != 0 || text.length == 0)
        return id;
    struct eddy_error ignored;
    pthread_mutex_lock(&dictionary->mutex);
    look_up(dictionary, text, &id, &ignored);
    pthread_mutex_unlock(&dictionary->mutex);
    return id;
}

/* Losing a race to make it is no failure. */
static int create_file(int directory, const char *path, struct eddy_error *err)
{
    int fd = eddy_file_create(directory, &label, GROWTH, path, err);
    if (fd < 0)
        return fd;
    struct eddy_dictionary_header header = {label, eddy_random_id(), .reserved = GROWTH, .used = sizeof header};
    int status = pwrite(fd, &header, sizeof header, 0) < 0 ? eddy_fail_system(err, errno, "cannot write %s", path)
                                                           : eddy_file_link(fd, directory, file_name, path, err);
    close(fd);
    return status == -EEXIST ? 0 : status;
}

static int open_file(struct eddy_dictionary *dictionary, int directory, struct eddy_error *err)
{
    int fd = eddy_file_open(directory, file_name, true, &label, dictionary->path, err);
    if (fd == -ENOENT) {
        EDDY_TRY(create_file(directory, dictionary->path, err));
        fd = eddy_file_open(directory, file_name, true, &label, dictionary->path, err);
    }
    dictionary->writable = fd != -EACCES;
    return dictionary->writable ? fd : eddy_file_open(directory, file_name, false, &label, dictionary->path, err);
}

int eddy_dictionary_open(struct eddy_dictionary *dictionary, int directory, const char *directory_path,
                         struct eddy_error *err)
{
    *dictionary =
        (struct eddy_dictionary){.symbols = {intern, text_of, id_of}, .fd = -1, .mutex = PTHREAD_MUTEX_INITIALIZER};
    char *path;
    if (asprintf(&path, "%s/%s", directory_path, file_name) < 0)
        return eddy_fail_system(err, ENOMEM, "cannot open the symbols of %s", directory_path);
    dictionary->path = path;
    EDDY_TRY(dictionary->fd = open_file(dictionary, directory, err));
    EDDY_TRY(eddy_file_require(dictionary->fd, GROWTH, path, err));
    /* The mapping covers all that the file may grow to, so that texts never move. */
    dictionary->header = eddy_file_map(dictionary->fd, 0, MOST_BYTES, dictionary->writable, path, err);
    if (!dictionary->header)
        return -err->code;
    uint32_t count = dictionary->header->count, reserved = dictionary->header->reserved;
    if (count > reserved / sizeof(uint32_t))
        return eddy_file_damaged(path, err);
    return eddy_file_require(dictionary->fd, reserved, path, err);
}

void eddy_dictionary_close(struct eddy_dictionary *dictionary)
{
    for (struct eddy_symbol_index *index = dictionary->index, *older; index; index = older) {
        older = index->outgrown;
        free(index);
    }
    eddy_presence_close(&dictionary->presence);
    if (dictionary->header)
        munmap(dictionary->header, MOST_BYTES);
    if (dictionary->fd >= 0)
        close(dictionary->fd);
    free(dictionary->path);
}
