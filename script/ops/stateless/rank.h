/* Ranks, from values that are already in order. */
#ifndef EDDY_SCRIPT_OPS_STATELESS_RANK_H
#define EDDY_SCRIPT_OPS_STATELESS_RANK_H

#include "script/eval/function.h"

struct eddy_ranking {
    bool descending, ranks_null, percent, dense;
    enum { EDDY_TIES_MIN, EDDY_TIES_MAX, EDDY_TIES_AVERAGE, EDDY_TIES_FIRST } ties;
    int64_t groups; /* 0 for none */
};

/* Whether `function` is rank or one of its kin. */
bool eddy_is_rank_function(const struct eddy_function *function);
/* The options of a call of one. Sets `failed` on a bad one. */
struct eddy_ranking eddy_ranking_of(struct eddy_call *call);
/* INT or DOUBLE. */
eddy_type eddy_ranking_type(const struct eddy_ranking *ranking);
/* `order` has the positions of the `count` values to rank, the first rank first and ties by position; two tie if their
 * `marks` there are equal. Stores each rank at its position in `ranks`. */
void eddy_rank_in_order(const struct eddy_ranking *ranking, const uint32_t *order, const uint64_t *marks, size_t count,
                        void *ranks);

#endif
