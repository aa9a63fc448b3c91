/* Rows sorted into groups by their keys. */
#ifndef EDDY_SCRIPT_SQL_GROUPS_H
#define EDDY_SCRIPT_SQL_GROUPS_H

#include "script/eval/value.h"

/* Numbers each distinct combination of keys, from 0 in order of arrival. Zeroed, it has seen none. */
struct eddy_grouper {
    struct eddy_key_level *levels;
    size_t key_count;
    size_t count;
};

/* Gives the rows of these vectors their numbers. Every call brings the same number of keys, of the same types. */
void eddy_grouper_number(struct eddy_grouper *grouper, struct eddy_value *const *keys, size_t key_count, size_t rows,
                         uint32_t *ids);
void eddy_grouper_free(struct eddy_grouper *grouper);

/* Groups in ascending order of their keys. */
struct eddy_groups {
    size_t count;
    struct eddy_value *keys; /* a tuple with a vector for each key */
    uint32_t *numbers;       /* of each group, as the grouper gave them */
    /* Only if the rows are at hand: */
    struct eddy_value *ids; /* the number of each row's group, as an INT vector */
    uint32_t *starts;       /* where each group's rows begin once they are brought together, and where the last end */
};

/* Of a grouper that has had at least one call. */
void eddy_groups_sort(struct eddy_groups *groups, const struct eddy_grouper *grouper);
/* Groups the rows of these vectors. */
void eddy_groups_of(struct eddy_groups *groups, struct eddy_value *const *keys, size_t key_count, size_t rows);
/* A vector with a cell for each row, brought together group after group. */
struct eddy_value *eddy_groups_arrange(const struct eddy_groups *groups, const struct eddy_value *column);
/* The reverse. */
struct eddy_value *eddy_groups_restore(const struct eddy_groups *groups, const struct eddy_value *arranged);
void eddy_groups_free(struct eddy_groups *groups);

/* Makes one vector of a tuple of results, one for each group. With `starts`, a result gives its group's rows: a vector
 * as long as the group, or a scalar to repeat. Without, it gives one cell. Results that are tuples give a tuple. */
struct eddy_value *eddy_join_results(struct eddy_value *results, const uint32_t *starts, struct eddy_error *err);

#endif
