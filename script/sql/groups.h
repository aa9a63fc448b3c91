/* Rows sorted into groups by their keys. */
#ifndef EDDY_SCRIPT_SQL_GROUPS_H
#define EDDY_SCRIPT_SQL_GROUPS_H

#include "script/sql/grouper.h"

/* Groups in ascending order of their keys. Their rows, if at hand, are known by `ids` or else by `order`. The vectors
 * are of INT. */
struct eddy_groups {
    size_t count;
    struct eddy_value *keys;    /* a tuple with a vector for each key */
    struct eddy_value *numbers; /* of each group, as a grouper gave them; NULL with `order` */
    struct eddy_value *ids;     /* the number of each row's group */
    struct eddy_value *order;   /* the rows, group after group */
    /* Once measured: */
    uint32_t *starts;  /* where each group's rows begin once they are brought together, and where the last end */
    uint32_t *cursors; /* with `ids`: the same by number, for each share of the rows */
    size_t share_rows;
};

/* Of a grouper that has had at least one call. */
void eddy_groups_sort(struct eddy_groups *groups, const struct eddy_grouper *grouper);
/* Whether, by that many rows of these vectors, the next function would sort. */
enum { EDDY_TRIAL_ROWS = 1 << 16 };
bool eddy_groups_are_many(struct eddy_value *const *keys, size_t key_count);
/* Groups the rows of these vectors. */
void eddy_groups_find(struct eddy_groups *groups, struct eddy_value *const *keys, size_t key_count, size_t rows);
void eddy_groups_measure(struct eddy_groups *groups);
/* Does both. */
void eddy_groups_of(struct eddy_groups *groups, struct eddy_value *const *keys, size_t key_count, size_t rows);
void eddy_groups_free(struct eddy_groups *groups);

/* These take groups that are measured. */

/* A vector with a cell for each row, brought together group after group. It may share memory, as in cells.h. */
struct eddy_value *eddy_groups_arrange(const struct eddy_groups *groups, struct eddy_value *column);
/* The reverse. */
struct eddy_value *eddy_groups_restore(const struct eddy_groups *groups, const struct eddy_value *arranged);
/* The positions of the rows, group after group: all, or each group's first `limit` or last `-limit`. */
struct eddy_value *eddy_groups_order(const struct eddy_groups *groups);
struct eddy_value *eddy_groups_ends(const struct eddy_groups *groups, int64_t limit);

/* Makes one vector of a tuple of results, one for each group. With `starts`, a result gives its group's rows: a vector
 * as long as the group, or a scalar to repeat. Without, it gives one cell. Results that are tuples give a tuple. */
struct eddy_value *eddy_join_results(struct eddy_value *results, const uint32_t *starts, struct eddy_error *err);

#endif
