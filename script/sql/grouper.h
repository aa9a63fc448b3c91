/* Numbers each distinct combination of keys, from 0 in order of arrival. */
#ifndef EDDY_SCRIPT_SQL_GROUPER_H
#define EDDY_SCRIPT_SQL_GROUPER_H

#include "script/eval/index.h"

/* Zeroed, it has seen none. */
struct eddy_grouper {
    struct eddy_value *keys; /* a tuple with a vector for each key, by number */
    size_t count;
    struct eddy_index index;
    struct eddy_recent_key *recent;
};

/* Sets ids[row] for the rows [first, end) of these vectors. Every call brings the same number of keys, of the same
 * types. */
void eddy_grouper_number(struct eddy_grouper *grouper, struct eddy_value *const *keys, size_t key_count, size_t first,
                         size_t end, uint32_t *ids);
/* With fewer threads than this, one is as quick. */
size_t eddy_grouper_fewest_threads(const struct eddy_grouper *grouper);
void eddy_grouper_free(struct eddy_grouper *grouper);

#endif
