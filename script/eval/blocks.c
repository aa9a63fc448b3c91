#include "script/eval/blocks.h"

#include "base/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_KEPT = 16, SHARE_OF_MEMORY = 32, SPARE_BYTES = 32 << 20 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct block {
    void *memory;
    size_t bytes;
} kept[MOST_KEPT]; /* the oldest first */
static size_t kept_count, kept_bytes, most_bytes, scripts;
static _Thread_local size_t own_scripts;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void release_lock(void)
{
    pthread_mutex_unlock(&lock);
}

/* The scripts of other threads never end in a forked child. */
static void release_in_child(void)
{
    scripts = own_scripts;
    release_lock();
}

static __attribute__((constructor)) void prepare_for_forks(void)
{
    pthread_atfork(take_lock, release_lock, release_in_child);
}

static struct block remove_block(size_t at)
{
    struct block block = kept[at];
    memmove(&kept[at], &kept[at + 1], (--kept_count - at) * sizeof *kept);
    kept_bytes -= block.bytes;
    return block;
}

/* The smallest that fits, unless much of it would be wasted. If none does, others make room for a new one, so that
 * keeping them adds little to the peak. */
static struct block take_kept(size_t bytes)
{
    pthread_mutex_lock(&lock);
    size_t best = kept_count;
    for (size_t i = 0; i < kept_count; i++)
        if (kept[i].bytes >= bytes && kept[i].bytes <= bytes + bytes / 2 &&
            (best == kept_count || kept[i].bytes <= kept[best].bytes))
            best = i;
    struct block block = best < kept_count ? remove_block(best) : (struct block){0};
    size_t before = kept_bytes;
    while (!block.memory && kept_bytes > SPARE_BYTES && before - kept_bytes < bytes)
        free(remove_block(0).memory);
    pthread_mutex_unlock(&lock);
    return block;
}

void *eddy_block_take(size_t *bytes)
{
    struct block block = *bytes >= EDDY_LARGE_BLOCK ? take_kept(*bytes) : (struct block){0};
    if (block.memory) {
        *bytes = block.bytes;
        return block.memory;
    }
    void *memory = eddy_realloc(NULL, *bytes, 1);
    eddy_prefer_huge_pages(memory, *bytes);
    return memory;
}

void eddy_block_give(void *block, size_t bytes)
{
    if (bytes < EDDY_LARGE_BLOCK) {
        free(block);
        return;
    }
    pthread_mutex_lock(&lock);
    if (most_bytes == 0)
        most_bytes = (size_t)sysconf(_SC_PHYS_PAGES) / SHARE_OF_MEMORY * (size_t)getpagesize();
    bool keeps = scripts > 0 && bytes <= most_bytes;
    while (keeps && (kept_count == MOST_KEPT || kept_bytes + bytes > most_bytes))
        free(remove_block(0).memory);
    if (keeps) {
        kept[kept_count++] = (struct block){block, bytes};
        kept_bytes += bytes;
    }
    pthread_mutex_unlock(&lock);
    if (!keeps)
        free(block);
}

void eddy_blocks_begin(void)
{
    pthread_mutex_lock(&lock);
    scripts++;
    own_scripts++;
    pthread_mutex_unlock(&lock);
}

void eddy_blocks_end(void)
{
    pthread_mutex_lock(&lock);
    own_scripts--;
    for (scripts--; scripts == 0 && kept_count > 0;)
        free(remove_block(0).memory);
    pthread_mutex_unlock(&lock);
}
