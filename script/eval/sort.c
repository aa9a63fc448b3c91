/* A radix sort from the top digit of the first key down. Each part soon fits in the cache, and needs no other: so large
 * sorts go to several threads, and a later key is read only for rows that tie. */
#include "script/eval/sort.h"

#include "script/eval/cells.h"
#include "script/eval/parallel.h"
#include "script/eval/sort_key.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_DIGIT_BITS = 12, INSERTION_COUNT = 16, FEW_ROWS = 64 };

struct sorter {
    const struct eddy_sort_key *keys, *end_of_keys;
    uint32_t *positions;
    int8_t *starts;
};

/* Rows that tie on everything before the word at `depth` of `key`. */
struct part {
    const struct sorter *sorter;
    const struct eddy_sort_key *key;
    size_t depth;
    struct eddy_sort_entry *entries, *spare;
    size_t first, count; /* in both of those, and in the result */
};

static void load_and_sort(struct part part);

static struct part piece_of(struct part part, size_t first, size_t end)
{
    part.first += first;
    part.count = end - first;
    return part;
}

static void deliver(const struct part *part, size_t first, size_t end)
{
    uint32_t *positions = part->sorter->positions;
    const struct eddy_sort_entry *entries = part->entries;
    for (size_t i = first; i < end; i++)
        positions[i] = entries[i].position;
}

/* Takes entries in the order of their words, and goes on with each run that ties. */
static void settle(const struct part *part)
{
    const struct sorter *sorter = part->sorter;
    const struct eddy_sort_entry *entries = part->entries;
    size_t end = part->first + part->count;
    bool last_key = part->key + 1 == sorter->end_of_keys;
    if (last_key && !eddy_key_goes_on(part->key, part->depth, ~part->key->flip)) {
        deliver(part, part->first, end);
        for (size_t i = part->first; sorter->starts && i < end; i++)
            sorter->starts[i] = (int8_t)(i == part->first || entries[i].word != entries[i - 1].word);
        return;
    }
    for (size_t first = part->first, stop; first < end; first = stop) {
        uint64_t word = entries[first].word;
        for (stop = first + 1; stop < end && entries[stop].word == word;)
            stop++;
        bool deeper = stop - first > 1 && eddy_key_goes_on(part->key, part->depth, word);
        if (deeper || (stop - first > 1 && !last_key)) {
            load_and_sort((struct part){sorter, part->key + !deeper, deeper ? part->depth + 1 : 0, part->entries,
                                        part->spare, first, stop - first});
            continue;
        }
        deliver(part, first, stop);
        if (sorter->starts)
            sorter->starts[first] = 1;
    }
}

static void sort_by_insertion(struct part part)
{
    struct eddy_sort_entry *entries = part.entries + part.first;
    for (size_t i = 1; i < part.count; i++) {
        struct eddy_sort_entry moving = entries[i];
        size_t at = i;
        for (; at > 0 && entries[at - 1].word > moving.word; at--)
            entries[at] = entries[at - 1];
        entries[at] = moving;
    }
    settle(&part);
}

/* A part on its way into one bucket for each digit. */
struct split {
    struct part part;
    uint64_t low;
    int shift;
    size_t digits;
    uint32_t *places; /* by task and digit: first counts, then where the next entry goes */
    const uint32_t *ends;
    size_t longest; /* of the buckets that one thread takes */
};

static int count_digits(void *context, const struct eddy_task *task)
{
    const struct split split = *(struct split *)context;
    const struct eddy_sort_entry *entries = split.part.entries + split.part.first;
    uint32_t *counts = memset(split.places + task->number * split.digits, 0, split.digits * sizeof *counts);
    for (size_t i = task->first, end = task->end; i < end; i++)
        counts[(entries[i].word - split.low) >> split.shift]++;
    return 0;
}

static int distribute(void *context, const struct eddy_task *task)
{
    const struct split split = *(struct split *)context;
    const struct eddy_sort_entry *entries = split.part.entries + split.part.first;
    struct eddy_sort_entry *spare = split.part.spare + split.part.first;
    uint32_t *places = split.places + task->number * split.digits;
    for (size_t i = task->first, end = task->end; i < end; i++) {
        struct eddy_sort_entry *place = &spare[places[(entries[i].word - split.low) >> split.shift]++];
        __builtin_prefetch((char *)place + 64, 1);
        *place = entries[i];
    }
    return 0;
}

static void sort_part(struct part part);

/* Short buckets side by side are nearly in order, and take one insertion sort. */
static int sort_buckets(void *context, const struct eddy_task *task)
{
    const struct split *split = context;
    const uint32_t *ends = split->ends;
    size_t start = task->first > 0 ? ends[task->first - 1] : 0, unsorted = start;
    for (size_t digit = task->first; digit < task->end; start = ends[digit++]) {
        if (ends[digit] - start <= INSERTION_COUNT)
            continue;
        sort_by_insertion(piece_of(split->part, unsorted, start));
        if (ends[digit] - start <= split->longest)
            sort_part(piece_of(split->part, start, ends[digit]));
        unsorted = ends[digit];
    }
    sort_by_insertion(piece_of(split->part, unsorted, start));
    return 0;
}

static void split_part(struct part part, uint64_t low, uint64_t high)
{
    int digit_bits = MIN(MAX_DIGIT_BITS, 64 - __builtin_clzll(part.count) + 1);
    int shift = MAX(64 - __builtin_clzll(high - low) - digit_bits, 0);
    size_t digits = (size_t)((high - low) >> shift) + 1, threads = eddy_threads_for(part.count);
    size_t grain = eddy_grain_for(part.count, threads), tasks = howmany(part.count, grain);
    uint32_t few[128];
    uint32_t *places = tasks * digits > EDDY_COUNT(few) ? eddy_realloc(NULL, tasks * digits, sizeof *few) : few;
    struct split split = {part, low, shift, digits, places, places + (tasks - 1) * digits, SIZE_MAX};
    eddy_spread(threads, part.count, grain, count_digits, &split, NULL);
    for (uint32_t digit = 0, start = 0; digit < digits; digit++) {
        for (uint32_t *place = places + digit; place < places + tasks * digits; place += digits) {
            uint32_t size = *place;
            *place = start;
            start += size;
        }
    }
    eddy_spread(threads, part.count, grain, distribute, &split, NULL);
    split.part.entries = part.spare;
    split.part.spare = part.entries;
    split.longest = threads > 1 ? MAX(part.count / (2 * threads), 1 << 18) : SIZE_MAX;
    eddy_spread(threads, digits, threads > 1 ? eddy_grain_for(digits, 1024) : digits, sort_buckets, &split, NULL);
    for (size_t digit = 0, start = 0; threads > 1 && digit < digits; start = split.ends[digit++])
        if (split.ends[digit] - start > split.longest)
            sort_part(piece_of(split.part, start, split.ends[digit]));
    if (places != few)
        free(places);
}

static void sort_part(struct part part)
{
    if (part.count <= INSERTION_COUNT) {
        sort_by_insertion(part);
        return;
    }
    uint64_t low = UINT64_MAX, high = 0;
    bool ordered = true;
    for (const struct eddy_sort_entry *entry = part.entries + part.first, *end = entry + part.count; entry < end;
         entry++) {
        ordered &= entry->word >= high;
        low = MIN(low, entry->word);
        high = MAX(high, entry->word);
    }
    if (ordered)
        settle(&part);
    else
        split_part(part, low, high);
}

static int load_words(void *context, const struct eddy_task *task)
{
    const struct part *part = context;
    eddy_key_load(part->key, part->depth, part->entries + part->first + task->first, task->end - task->first);
    return 0;
}

static void load_and_sort(struct part part)
{
    if (part.count <= EDDY_TASK_ROWS || eddy_key_is_compared(part.key, part.depth))
        eddy_key_load(part.key, part.depth, part.entries + part.first, part.count);
    else
        eddy_spread(eddy_threads_for(part.count), part.count, EDDY_TASK_ROWS, load_words, &part, NULL);
    sort_part(part);
}

static int fill_entries(void *context, const struct eddy_task *task)
{
    const struct part *part = context;
    const uint32_t *positions = part->sorter->positions;
    struct eddy_sort_entry *entries = part->entries;
    for (size_t i = task->first, end = task->end; i < end; i++)
        entries[i].position = positions[i];
    return eddy_key_is_compared(part->key, 0) ? 0 : load_words(context, task);
}

static void sort_all(const struct sorter *sorter, size_t count)
{
    /* A vector, for its huge pages: two entries take three LONGs. */
    EDDY_HELD struct eddy_value *room = count > FEW_ROWS ? eddy_vector_new(EDDY_LONG, 3 * count) : NULL;
    struct eddy_sort_entry few[2 * FEW_ROWS], *entries = room ? room->cells : few;
    struct part part = {sorter, sorter->keys, 0, entries, entries + count, 0, count};
    eddy_spread(eddy_threads_for(count), count, EDDY_TASK_ROWS, fill_entries, &part, NULL);
    (eddy_key_is_compared(part.key, 0) ? load_and_sort : sort_part)(part);
}

/* The rank of each symbol at these positions, by id; NULL if reading their text each time costs less. */
static uint32_t *rank_symbols(const struct eddy_value *vector, const uint32_t *positions, size_t count)
{
    const eddy_symbol *ids = vector->cells;
    size_t highest = 0;
    for (size_t i = 0; i < count; i++)
        highest = MAX(highest, ids[positions[i]]);
    if (count <= FEW_ROWS || highest > 8 * count)
        return NULL;
    int8_t *seen = eddy_alloc(highest + 1, sizeof *seen);
    for (size_t i = 0; i < count; i++)
        seen[ids[positions[i]]] = 1;
    EDDY_HELD struct eddy_value *distinct = eddy_positions_where(seen, highest + 1, true);
    EDDY_HELD struct eddy_value *order = eddy_first_integers(distinct->count);
    free(seen);
    distinct->type = EDDY_SYMBOL;
    struct eddy_sort_key by_text = {.vector = distinct};
    sort_all(&(struct sorter){&by_text, &by_text + 1, order->cells, NULL}, order->count);
    uint32_t *ranks = eddy_realloc(NULL, highest + 1, sizeof *ranks);
    for (uint32_t rank = 0; rank < order->count; rank++)
        ranks[((eddy_symbol *)distinct->cells)[((uint32_t *)order->cells)[rank]]] = rank;
    return ranks;
}

struct shortlist {
    const struct sorter *sorter;
    uint64_t bar; /* the highest first word that may still be needed */
    int8_t *passed;
};

static int hold_against_bar(void *context, const struct eddy_task *task)
{
    const struct shortlist list = *(struct shortlist *)context;
    const uint32_t *positions = list.sorter->positions;
    struct eddy_sort_entry entries[512];
    for (size_t first = task->first; first < task->end; first += EDDY_COUNT(entries)) {
        size_t count = MIN(task->end - first, EDDY_COUNT(entries));
        for (size_t i = 0; i < count; i++)
            entries[i].position = positions[first + i];
        eddy_key_load(list.sorter->keys, 0, entries, count);
        for (size_t i = 0; i < count; i++)
            list.passed[first + i] = (int8_t)(entries[i].word <= list.bar);
    }
    return 0;
}

/* A row that comes after `most` rows of a sample is not among the first of all. Returns how many are left. */
static size_t shortlist(const struct sorter *sorter, size_t count, size_t most)
{
    size_t step = (size_t)sqrt((double)count / (double)most), sampled = count / step;
    uint32_t *sample = eddy_realloc(NULL, sampled, sizeof *sample);
    for (size_t i = 0; i < sampled; i++)
        sample[i] = sorter->positions[i * step];
    sort_all(&(struct sorter){sorter->keys, sorter->keys + 1, sample, NULL}, sampled);
    struct eddy_sort_entry last = {.position = sample[most - 1]};
    free(sample);
    eddy_key_load(sorter->keys, 0, &last, 1);
    EDDY_HELD struct eddy_value *passed = eddy_vector_new(EDDY_BOOL, count);
    eddy_spread(eddy_threads_for(count), count, EDDY_TASK_ROWS, hold_against_bar,
                &(struct shortlist){sorter, last.word, passed->cells}, NULL);
    EDDY_HELD struct eddy_value *kept = eddy_positions_where(passed->cells, count, true);
    for (size_t i = 0; i < kept->count; i++)
        sorter->positions[i] = sorter->positions[((uint32_t *)kept->cells)[i]];
    return kept->count;
}

size_t eddy_sort_rows(uint32_t *positions, size_t count, const struct eddy_sort *sort)
{
    if (count == 0 || sort->key_count == 0)
        return count;
    struct eddy_sort_key keys[sort->key_count];
    for (size_t k = 0; k < sort->key_count; k++) {
        const struct eddy_value *vector = sort->keys[k];
        keys[k] = (struct eddy_sort_key){vector, sort->descending && sort->descending[k] ? UINT64_MAX : 0,
                                         vector->type == EDDY_SYMBOL ? rank_symbols(vector, positions, count) : NULL};
    }
    struct sorter sorter = {keys, keys + sort->key_count, positions, sort->starts};
    if (sort->most > 0 && sort->most < count / 16 && !eddy_key_is_compared(keys, 0))
        count = shortlist(&sorter, count, sort->most);
    sort_all(&sorter, count);
    for (size_t k = 0; k < sort->key_count; k++)
        free(keys[k].ranks);
    return count;
}

void eddy_sort_positions(uint32_t *positions, size_t count, struct eddy_value *const *keys, const bool *descending,
                         size_t key_count)
{
    eddy_sort_rows(positions, count, &(struct eddy_sort){keys, descending, key_count, 0, NULL});
}
