#include "script/eval/index.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    BLOCK_ROWS = 256,       /* whose cache misses overlap */
    SPARSE_SLOTS = 1 << 15, /* up to here, room is cheaper than probes that go on */
};

/* Linear probing, at most half full. */
struct eddy_index_slot {
    uint32_t hash;
    uint32_t position_after; /* 0 in an empty slot */
};

EDDY_INLINE uint64_t cell_bits(eddy_type type, eddy_cell cell)
{
    switch (eddy_type_lane(type)) {
    case EDDY_LANE_SPAN:
        return XXH3_64bits(cell.s.data, eddy_span_bytes(type, cell.s));
    case EDDY_LANE_FLOAT:
        return (uint64_t)(eddy_cell){.f = cell.f + 0.0}.i; /* -0 is 0 */
    case EDDY_LANE_DECIMAL:
        return (uint64_t)cell.d ^ (uint64_t)(cell.d >> 64);
    default:
        return (uint64_t)cell.i;
    }
}

EDDY_INLINE uint32_t mix(uint32_t hash, uint64_t bits)
{
    bits = (bits ^ bits >> 32 ^ (uint64_t)hash << 32) * 0x9e3779b97f4a7c15u;
    return (uint32_t)((bits ^ bits >> 32) * 0xc2b2ae3d27d4eb4fu >> 32);
}

EDDY_INLINE uint32_t hash_key(const struct eddy_key *key)
{
    uint32_t hash = 0;
    for (size_t k = 0; k < key->count; k++)
        hash = mix(hash, cell_bits(key->columns[k]->type, key->cells[k]));
    return hash;
}

EDDY_INLINE bool is_at(const struct eddy_key *key, size_t position)
{
    for (size_t k = 0; k < key->count; k++) {
        eddy_type type = key->columns[k]->type;
        eddy_cell held = eddy_value_cell(key->columns[k], position);
        if (eddy_type_lane(type) == EDDY_LANE_INT ? held.i != key->cells[k].i
                                                  : eddy_cell_compare(type, held, key->cells[k]) != 0)
            return false;
    }
    return true;
}

/* The key's slot, or the empty one where it belongs. Without `key`, the first empty one. */
EDDY_INLINE struct eddy_index_slot *probe(const struct eddy_index *index, const struct eddy_key *key, uint32_t hash)
{
    for (size_t at = hash;; at++) {
        struct eddy_index_slot *slot = &index->slots[at & (index->size - 1)];
        if (slot->position_after == 0 || (key && slot->hash == hash && is_at(key, slot->position_after - 1)))
            return slot;
    }
}

static void grow(struct eddy_index *index)
{
    struct eddy_index old = *index;
    index->size = old.size ? 2 * old.size : 16;
    index->slots = index->size > SPARSE_SLOTS ? eddy_alloc_lines(index->size * sizeof *index->slots)
                                              : eddy_alloc(index->size, sizeof *index->slots);
    for (size_t i = 0; i < old.size; i++)
        if (old.slots[i].position_after)
            *probe(index, NULL, old.slots[i].hash) = old.slots[i];
    free(old.slots);
}

uint32_t eddy_index_find(const struct eddy_index *index, const struct eddy_key *key)
{
    return index->size ? probe(index, key, hash_key(key))->position_after - 1 : EDDY_ABSENT;
}

EDDY_INLINE uint32_t add(struct eddy_index *index, const struct eddy_key *key, uint32_t hash, uint32_t fresh)
{
    if (2 * index->count >= index->size)
        grow(index);
    struct eddy_index_slot *slot = probe(index, key, hash);
    if (slot->position_after == 0) {
        *slot = (struct eddy_index_slot){hash, fresh + 1};
        index->count++;
    }
    return slot->position_after - 1;
}

uint32_t eddy_index_add(struct eddy_index *index, const struct eddy_key *key, uint32_t fresh)
{
    return add(index, key, hash_key(key), fresh);
}

uint32_t eddy_index_remove(struct eddy_index *index, const struct eddy_key *key)
{
    struct eddy_index_slot *slot = index->size ? probe(index, key, hash_key(key)) : NULL;
    if (!slot || slot->position_after == 0)
        return EDDY_ABSENT;
    uint32_t position = slot->position_after - 1;
    size_t mask = index->size - 1, hole = (size_t)(slot - index->slots);
    /* Later entries of the run move back, unless that would put them before their own slot. */
    for (size_t at = (hole + 1) & mask; index->slots[at].position_after; at = (at + 1) & mask) {
        if (((at - index->slots[at].hash) & mask) >= ((at - hole) & mask)) {
            index->slots[hole] = index->slots[at];
            hole = at;
        }
    }
    index->slots[hole].position_after = 0;
    index->count--;
    return position;
}

void eddy_index_free(struct eddy_index *index)
{
    free(index->slots);
    *index = (struct eddy_index){0};
}

/* Runs `call` with `TYPE` a constant whose cells are read as those of `type` are, if that is a usual one. */
#define WITH_TYPE(type, call) \
    do { \
        size_t int_size = eddy_type_lane(type) == EDDY_LANE_INT ? eddy_type_size(type) : 0; \
        TYPE_CASE((type) == EDDY_SYMBOL, EDDY_SYMBOL, call) \
        TYPE_CASE((type) == EDDY_STRING, EDDY_STRING, call) \
        TYPE_CASE(int_size == 4, EDDY_INT, call) \
        TYPE_CASE(int_size == 8, EDDY_LONG, call) \
        TYPE_CASE(true, type, call) \
    } while (0)
#define TYPE_CASE(condition, type, call) \
    if (condition) { \
        const eddy_type TYPE = (type); \
        call; \
        break; \
    }

/* Rows that are looked up together, a column at a time. */
struct block {
    size_t first, count;
    uint32_t hashes[BLOCK_ROWS];
    uint32_t *positions;
};

EDDY_INLINE eddy_cell cell_at(eddy_type type, const void *cells, size_t row)
{
    return eddy_cell_load(type, (const char *)cells + row * eddy_type_size(type));
}

EDDY_INLINE void hash_column(struct block *block, eddy_type type, const void *cells)
{
    for (size_t i = 0, first = block->first, count = block->count; i < count; i++)
        block->hashes[i] = mix(block->hashes[i], cell_bits(type, cell_at(type, cells, first + i)));
}

/* A vector pads its text with zeros to whole words. */
EDDY_INLINE bool same_string(eddy_span a, eddy_span b)
{
    if (a.length != b.length || a.length == 0)
        return a.length == b.length;
    const uint64_t *left = a.data, *right = b.data;
    size_t last = (a.length - 1) / 8;
    uint64_t difference = (left[0] ^ right[0]) | (left[last] ^ right[last]);
    for (size_t i = 1; i < last; i++)
        difference |= left[i] ^ right[i];
    return difference == 0;
}

EDDY_INLINE void check_column(const struct block *block, eddy_type type, const void *cells, const void *held)
{
    uint32_t *positions = block->positions;
    for (size_t i = 0; type == EDDY_STRING && i < block->count; i++)
        if (positions[i] != EDDY_ABSENT)
            __builtin_prefetch(((const eddy_span *)held)[positions[i]].data);
    for (size_t i = 0, first = block->first, count = block->count; i < count; i++) {
        if (positions[i] == EDDY_ABSENT)
            continue;
        size_t size = eddy_type_size(type);
        if ((type == EDDY_SYMBOL || type == EDDY_INT || type == EDDY_LONG) &&
            memcmp((const char *)cells + (first + i) * size, (const char *)held + positions[i] * size, size) == 0)
            continue;
        eddy_cell a = cell_at(type, cells, first + i), b = cell_at(type, held, positions[i]);
        if (type == EDDY_STRING                     ? !same_string(a.s, b.s)
            : eddy_type_lane(type) == EDDY_LANE_INT ? a.i != b.i
                                                    : eddy_cell_compare(type, a, b) != 0)
            positions[i] = EDDY_ABSENT;
    }
}

/* Starts a block, and finds the rows whose key is the first with its hash: nearly all that are there. */
static void find_most(const struct eddy_index *index, const struct eddy_keys *keys, struct block *block, size_t first,
                      size_t left, uint32_t *positions)
{
    block->first = first;
    block->count = MIN(left, BLOCK_ROWS);
    block->positions = positions;
    const struct eddy_index_slot *slots = index->slots;
    size_t mask = index->size - 1, count = block->count;
    memset(block->hashes, 0, count * sizeof *block->hashes);
    for (size_t k = 0; k < keys->count; k++)
        WITH_TYPE(keys->given[k]->type, hash_column(block, TYPE, keys->given[k]->cells));
    for (size_t i = 0; mask >= SPARSE_SLOTS && i < count; i++)
        __builtin_prefetch(&slots[block->hashes[i] & mask]);
    /* Each round takes one step for the rows that are still open: a loop for each row would mispredict. */
    uint8_t open[BLOCK_ROWS];
    size_t open_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct eddy_index_slot slot = slots[block->hashes[i] & mask];
        positions[i] = slot.position_after - 1;
        open[open_count] = (uint8_t)i;
        open_count += (slot.hash != block->hashes[i]) & (slot.position_after != 0);
    }
    for (size_t step = 1; open_count > 0; step++) {
        size_t before = open_count;
        open_count = 0;
        for (size_t k = 0; k < before; k++) {
            uint8_t i = open[k];
            struct eddy_index_slot slot = slots[(block->hashes[i] + step) & mask];
            positions[i] = slot.position_after - 1;
            open[open_count] = i;
            open_count += (slot.hash != block->hashes[i]) & (slot.position_after != 0);
        }
    }
    for (size_t k = 0; k < keys->count; k++)
        WITH_TYPE(keys->given[k]->type, check_column(block, TYPE, keys->given[k]->cells, keys->columns[k]->cells));
}

static struct eddy_key key_at(const struct eddy_keys *keys, size_t row, eddy_cell *cells)
{
    for (size_t k = 0; k < keys->count; k++)
        cells[k] = eddy_value_cell(keys->given[k], row);
    return (struct eddy_key){keys->columns, cells, keys->count};
}

void eddy_index_find_all(const struct eddy_index *index, const struct eddy_keys *keys, size_t first, size_t count,
                         uint32_t *positions)
{
    eddy_cell cells[keys->count];
    struct block block;
    if (index->size == 0)
        memset(positions, 0xff, count * sizeof *positions);
    for (size_t done = 0; index->size > 0 && done < count; done += BLOCK_ROWS) {
        find_most(index, keys, &block, first + done, count - done, positions + done);
        for (size_t i = 0; i < block.count; i++) {
            if (block.positions[i] != EDDY_ABSENT)
                continue;
            struct eddy_key key = key_at(keys, block.first + i, cells);
            block.positions[i] = probe(index, &key, block.hashes[i])->position_after - 1;
        }
    }
}

void eddy_index_number(struct eddy_index *index, const struct eddy_keys *keys, size_t first, size_t count,
                       uint32_t *positions)
{
    eddy_cell cells[keys->count];
    struct block block;
    for (size_t done = 0; done < count; done += BLOCK_ROWS) {
        while (index->size <= 8 * index->count && index->size < SPARSE_SLOTS)
            grow(index);
        find_most(index, keys, &block, first + done, count - done, positions + done);
        for (size_t i = 0; i < block.count; i++) {
            if (block.positions[i] != EDDY_ABSENT)
                continue;
            struct eddy_key key = key_at(keys, block.first + i, cells);
            uint32_t fresh = (uint32_t)keys->columns[0]->count;
            block.positions[i] = add(index, &key, block.hashes[i], fresh);
            for (size_t k = 0; k < keys->count && block.positions[i] == fresh; k++)
                eddy_vector_push(keys->columns[k], cells[k]);
        }
    }
}
