/* Rows in order of a key, in one buffer: a treap whose nodes know their subtree's size, and may carry an accumulator
 * of it. Those are rebuilt from the children, never reduced. Priorities are a hash of the order of arrival, so every
 * run builds the same tree and adds in the same order. */
#ifndef EDDY_SCRIPT_OPS_STATEFUL_TREE_H
#define EDDY_SCRIPT_OPS_STATEFUL_TREE_H

#include "script/ops/stateful/accumulator.h"

/* A row's place: rows of one key are ordered by `tie`, which no two share. */
struct eddy_place_in_order {
    eddy_key key;
    uint64_t tie;
};

struct eddy_tree {
    struct eddy_buffer *nodes;                  /* empty, or a header and the nodes */
    const struct eddy_accumulator *accumulator; /* or NULL */
    const struct eddy_site *site;               /* the accumulator's */
};

size_t eddy_tree_size(const struct eddy_tree *tree);
/* `cells` are the accumulator's inputs. */
void eddy_tree_insert(const struct eddy_tree *tree, struct eddy_place_in_order place, const eddy_cell *cells);
/* The row must be there. */
void eddy_tree_remove(const struct eddy_tree *tree, struct eddy_place_in_order place);
/* The row that has `rank` rows before it. */
struct eddy_place_in_order eddy_tree_select(const struct eddy_tree *tree, size_t rank);
/* How many rows have a key less than this; with `inclusive`, or equal. */
size_t eddy_tree_rank(const struct eddy_tree *tree, eddy_key key, bool inclusive);
/* Merges the first `count` rows into `total`. */
void eddy_tree_total(const struct eddy_tree *tree, size_t count, void *total);

#endif
