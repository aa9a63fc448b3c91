/* The private dictionary: a locked hash set for interning, and pages of entries that readers index without a lock. */
#include "base/symbols.h"

#include "base/error.h"
#include "base/memory.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { PAGE_ENTRIES = 4096, PAGES = 16384 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static eddy_span *pages[PAGES];
static atomic_uint next_id = 1;
static struct eddy_arena texts;
static eddy_symbol *slots;
static size_t slot_count;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void release_lock(void)
{
    pthread_mutex_unlock(&lock);
}

/* A forked child has no thread to finish adding a symbol. */
static __attribute__((constructor)) void prepare_for_forks(void)
{
    pthread_atfork(take_lock, release_lock, release_lock);
}

static eddy_span private_text(struct eddy_symbols *symbols, eddy_symbol id)
{
    (void)symbols;
    /* Whoever sees the id counted must see its entry: pairs with the store in add. */
    if (id == 0 || id >= atomic_load_explicit(&next_id, memory_order_acquire))
        return (eddy_span){"", 0};
    return pages[id / PAGE_ENTRIES][id % PAGE_ENTRIES];
}

static eddy_symbol *find_slot(eddy_span text)
{
    for (size_t at = XXH3_64bits(text.data, text.length);; at++) {
        eddy_symbol *slot = &slots[at & (slot_count - 1)];
        eddy_span held = private_text(NULL, *slot);
        if (*slot == 0 || (held.length == text.length && memcmp(held.data, text.data, text.length) == 0))
            return slot;
    }
}

static void grow_slots(void)
{
    free(slots);
    slot_count = slot_count ? 2 * slot_count : 1024;
    slots = eddy_alloc(slot_count, sizeof *slots);
    for (eddy_symbol id = 1; id < next_id; id++)
        *find_slot(private_text(NULL, id)) = id;
}

static eddy_symbol add(eddy_span text)
{
    eddy_symbol id = next_id;
    eddy_span **page = &pages[id / PAGE_ENTRIES];
    if (!*page)
        *page = eddy_alloc(PAGE_ENTRIES, sizeof **page);
    char *copy = memcpy(eddy_arena_alloc(&texts, text.length + 1), text.data, text.length);
    copy[text.length] = '\0';
    (*page)[id % PAGE_ENTRIES] = (eddy_span){copy, text.length};
    atomic_store_explicit(&next_id, id + 1, memory_order_release);
    return id;
}

static int private_intern(struct eddy_symbols *symbols, eddy_span text, eddy_symbol *id, struct eddy_error *err)
{
    (void)symbols;
    *id = 0;
    if (text.length == 0)
        return 0;
    take_lock();
    if (2 * (size_t)next_id > slot_count)
        grow_slots();
    eddy_symbol *slot = find_slot(text);
    if (*slot == 0 && next_id < PAGES * PAGE_ENTRIES)
        *slot = add(text);
    *id = *slot;
    release_lock();
    return *id ? 0 : eddy_fail(err, ENOSPC, "there are too many symbols; keep text that never repeats as STRING");
}

static eddy_symbol private_find(struct eddy_symbols *symbols, eddy_span text)
{
    (void)symbols;
    take_lock();
    eddy_symbol id = slots && text.length > 0 ? *find_slot(text) : 0;
    release_lock();
    return id;
}

static struct eddy_symbols private_symbols = {private_intern, private_text, private_find};
static struct eddy_symbols *process_symbols = &private_symbols;

struct eddy_symbols *eddy_process_symbols(void)
{
    return process_symbols;
}

void eddy_symbols_use(struct eddy_symbols *symbols)
{
    process_symbols = symbols;
}
