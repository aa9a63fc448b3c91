/* Sorting rows by several keys. eddy_sort_positions is the usual case of it. */
#ifndef EDDY_SCRIPT_EVAL_SORT_H
#define EDDY_SCRIPT_EVAL_SORT_H

#include "script/eval/value.h"

struct eddy_sort {
    struct eddy_value *const *keys;
    const bool *descending; /* may be NULL */
    size_t key_count;
    size_t most;    /* unless 0, only so many of the first rows are needed */
    int8_t *starts; /* if given, zeros: a 1 is put at each place where the keys differ from those before */
};

/* Stable. Returns how many positions are left, which is `count` unless `most` lets some go. */
size_t eddy_sort_rows(uint32_t *positions, size_t count, const struct eddy_sort *sort);

#endif
