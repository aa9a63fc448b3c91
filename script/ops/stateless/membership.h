/* Steps that look a number up in a set, which is the site's data. n[2] tells whether it has NULL. Generated kernels
 * include this header. */
#ifndef EDDY_SCRIPT_OPS_STATELESS_MEMBERSHIP_H
#define EDDY_SCRIPT_OPS_STATELESS_MEMBERSHIP_H

#include "script/plan/step.h"

/* Values of one word are in a cuckoo table: each lies in one of two slots, so a test takes no branch, and the cache
 * misses of many rows overlap. n[0] seeds the hash, and a free slot holds EDDY_NULL_INT. */
EDDY_INLINE void eddy_slots_of(const struct eddy_site *site, int64_t word, size_t *first, size_t *second)
{
    uint64_t hash = (uint64_t)word + (uint64_t)site->n[0];
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15u;
    hash = (hash ^ hash >> 32) * 0xc2b2ae3d27d4eb4fu;
    size_t mask = ((size_t)1 << site->n[1]) - 1;
    *first = hash >> 32 & mask;
    *second = (hash ^ hash >> 29) & mask;
}

/* -0 is 0, which leaves its bits for NULL. */
EDDY_INLINE int64_t eddy_word_of_double(eddy_cell cell)
{
    return eddy_cell_is_null(EDDY_DOUBLE, cell) ? EDDY_NULL_INT : (eddy_cell){.f = cell.f + 0}.i;
}

EDDY_INLINE int64_t eddy_has_word(const struct eddy_site *site, int64_t word)
{
    const int64_t *slots = site->data;
    size_t first, second;
    eddy_slots_of(site, word, &first, &second);
    return ((slots[first] == word) | (slots[second] == word) | (word == EDDY_NULL_INT)) &
           ((word != EDDY_NULL_INT) | site->n[2]);
}

EDDY_INLINE void in_integers(EDDY_STEP_PARAMS)
{
    out->i = eddy_has_word(site, in[0].i);
}

EDDY_INLINE void in_doubles(EDDY_STEP_PARAMS)
{
    out->i = eddy_has_word(site, eddy_word_of_double(in[0]));
}

/* Integers that lie close together are bits: n[1] of them, for the numbers from n[0] on, and then a clear one. */
EDDY_INLINE void in_bits(EDDY_STEP_PARAMS)
{
    uint64_t at = (uint64_t)in[0].i - (uint64_t)site->n[0];
    at = at < (uint64_t)site->n[1] ? at : (uint64_t)site->n[1];
    out->i =
        (int64_t)(((const uint64_t *)site->data)[at / 64] >> at % 64 & 1) | ((in[0].i == EDDY_NULL_INT) & site->n[2]);
}

#endif
