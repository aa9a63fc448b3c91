/* A key of a sort as unsigned words of the same order. Rows that tie on one word may differ in a deeper one. */
#ifndef EDDY_SCRIPT_EVAL_SORT_KEY_H
#define EDDY_SCRIPT_EVAL_SORT_KEY_H

#include "script/eval/value.h"

struct __attribute__((packed, aligned(4))) eddy_sort_entry {
    uint64_t word;
    uint32_t position;
};

struct eddy_sort_key {
    const struct eddy_value *vector;
    uint64_t flip;   /* all ones to descend */
    uint32_t *ranks; /* of SYMBOLs by id; without them their text is read */
};

/* Sets each entry's word. */
void eddy_key_load(const struct eddy_sort_key *key, size_t depth, struct eddy_sort_entry *entries, size_t count);
/* Whether loading sorts the entries by comparing their cells, and gives words that hold only among those. */
bool eddy_key_is_compared(const struct eddy_sort_key *key, size_t depth);
/* Whether rows with this word have a deeper one. */
bool eddy_key_goes_on(const struct eddy_sort_key *key, size_t depth, uint64_t word);

#endif
