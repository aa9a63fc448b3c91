#include "script/eval/index.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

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

EDDY_INLINE uint32_t hash_key(const struct eddy_key *key)
{
    uint64_t hash = 0;
    for (size_t k = 0; k < key->count; k++) {
        hash = (hash ^ cell_bits(key->columns[k]->type, key->cells[k])) * 0x9e3779b97f4a7c15u;
        hash ^= hash >> 32;
    }
    return (uint32_t)(hash * 0xc2b2ae3d27d4eb4fu >> 32);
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
    index->slots = eddy_alloc(index->size, sizeof *index->slots);
    for (size_t i = 0; i < old.size; i++)
        if (old.slots[i].position_after)
            *probe(index, NULL, old.slots[i].hash) = old.slots[i];
    free(old.slots);
}

uint32_t eddy_index_find(const struct eddy_index *index, const struct eddy_key *key)
{
    return index->size ? probe(index, key, hash_key(key))->position_after - 1 : EDDY_ABSENT;
}

uint32_t eddy_index_add(struct eddy_index *index, const struct eddy_key *key, uint32_t fresh)
{
    if (2 * index->count >= index->size)
        grow(index);
    uint32_t hash = hash_key(key);
    struct eddy_index_slot *slot = probe(index, key, hash);
    if (slot->position_after == 0) {
        *slot = (struct eddy_index_slot){hash, fresh + 1};
        index->count++;
    }
    return slot->position_after - 1;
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

uint32_t *eddy_first_positions(struct eddy_value *vector)
{
    uint32_t *firsts = eddy_realloc(NULL, vector->count, sizeof *firsts);
    struct eddy_index index = {0};
    for (uint32_t i = 0; i < vector->count; i++) {
        eddy_cell cell = eddy_value_cell(vector, i);
        firsts[i] = eddy_index_add(&index, &(struct eddy_key){&vector, &cell, 1}, i);
    }
    eddy_index_free(&index);
    return firsts;
}
