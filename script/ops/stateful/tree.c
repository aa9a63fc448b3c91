#include "script/ops/stateful/tree.h"

#include <string.h>

struct node {
    struct eddy_place_in_order place;
    uint32_t child[2], size, priority;
    char accumulators[]; /* of the row, then of the subtree */
};

/* Node 0 stands for no node, and its size stays 0. Its children serve as the root and the first free node. */
enum { ROOT, FIRST_FREE };

/* A tree with its layout worked out. */
struct view {
    char *nodes;
    size_t stride, accumulator_size;
    const struct eddy_tree *tree;
};

static struct view view_of(const struct eddy_tree *tree)
{
    size_t size = tree->accumulator ? tree->accumulator->size : 0;
    return (struct view){tree->nodes->data, sizeof(struct node) + 2 * size, size, tree};
}

static struct node *node_at(const struct view *view, uint32_t index)
{
    return (struct node *)(view->nodes + index * view->stride);
}

static void merge_subtree(const struct view *view, void *total, uint32_t index)
{
    if (index)
        view->tree->accumulator->whole.merge(view->tree->site, total,
                                             node_at(view, index)->accumulators + view->accumulator_size);
}

static uint32_t refresh(const struct view *view, uint32_t index)
{
    struct node *node = node_at(view, index);
    node->size = 1 + node_at(view, node->child[0])->size + node_at(view, node->child[1])->size;
    if (view->accumulator_size) {
        char *total = memcpy(node->accumulators + view->accumulator_size, node->accumulators, view->accumulator_size);
        merge_subtree(view, total, node->child[0]);
        merge_subtree(view, total, node->child[1]);
    }
    return index;
}

static bool comes_after(const struct eddy_place_in_order *a, const struct eddy_place_in_order *b)
{
    return (a->key > b->key) | ((a->key == b->key) & (a->tie > b->tie));
}

/* These return the subtree's new root. */

static uint32_t insert(const struct view *view, uint32_t index, uint32_t added)
{
    if (!index)
        return refresh(view, added);
    struct node *node = node_at(view, index);
    bool side = comes_after(&node_at(view, added)->place, &node->place);
    uint32_t below = node->child[side] = insert(view, node->child[side], added);
    struct node *child = node_at(view, below);
    if (child->priority <= node->priority)
        return refresh(view, index);
    node->child[side] = child->child[!side];
    child->child[!side] = refresh(view, index);
    return refresh(view, below);
}

static uint32_t join(const struct view *view, uint32_t left, uint32_t right)
{
    if (!left || !right)
        return left | right;
    struct node *a = node_at(view, left), *b = node_at(view, right);
    if (a->priority > b->priority) {
        a->child[1] = join(view, a->child[1], right);
        return refresh(view, left);
    }
    b->child[0] = join(view, left, b->child[0]);
    return refresh(view, right);
}

static uint32_t remove_from(const struct view *view, uint32_t index, const struct eddy_place_in_order *place)
{
    struct node *node = node_at(view, index);
    if (node->place.tie != place->tie) {
        bool side = comes_after(place, &node->place);
        node->child[side] = remove_from(view, node->child[side], place);
        return refresh(view, index);
    }
    uint32_t rest = join(view, node->child[0], node->child[1]);
    node->child[FIRST_FREE] = node_at(view, 0)->child[FIRST_FREE];
    node_at(view, 0)->child[FIRST_FREE] = index;
    return rest;
}

size_t eddy_tree_size(const struct eddy_tree *tree)
{
    struct view view = view_of(tree);
    return tree->nodes->length ? node_at(&view, node_at(&view, 0)->child[ROOT])->size : 0;
}

/* The finaliser of SplitMix64. */
static uint32_t scramble(uint64_t x)
{
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return (uint32_t)(x >> 32);
}

void eddy_tree_insert(const struct eddy_tree *tree, struct eddy_place_in_order place, const eddy_cell *cells)
{
    struct view view = view_of(tree);
    if (tree->nodes->length == 0)
        memset(eddy_buffer_extend(tree->nodes, view.stride), 0, view.stride);
    uint32_t index = ((struct node *)tree->nodes->data)->child[FIRST_FREE];
    if (!index) {
        index = (uint32_t)(tree->nodes->length / view.stride);
        ((struct node *)eddy_buffer_extend(tree->nodes, view.stride))->child[FIRST_FREE] = 0;
    }
    view.nodes = tree->nodes->data;
    struct node *header = node_at(&view, 0), *node = node_at(&view, index);
    header->child[FIRST_FREE] = node->child[FIRST_FREE];
    *node = (struct node){place, .priority = scramble(place.tie)};
    if (tree->accumulator)
        tree->accumulator->whole.step(tree->site, memset(node->accumulators, 0, view.accumulator_size), cells, NULL,
                                      NULL);
    header->child[ROOT] = insert(&view, header->child[ROOT], index);
}

void eddy_tree_remove(const struct eddy_tree *tree, struct eddy_place_in_order place)
{
    struct view view = view_of(tree);
    node_at(&view, 0)->child[ROOT] = remove_from(&view, node_at(&view, 0)->child[ROOT], &place);
}

struct eddy_place_in_order eddy_tree_select(const struct eddy_tree *tree, size_t rank)
{
    struct view view = view_of(tree);
    const struct node *node = node_at(&view, node_at(&view, 0)->child[ROOT]);
    for (size_t before; (before = node_at(&view, node->child[0])->size) != rank;) {
        bool side = rank > before;
        rank -= side ? before + 1 : 0;
        node = node_at(&view, node->child[side]);
    }
    return node->place;
}

size_t eddy_tree_rank(const struct eddy_tree *tree, eddy_key key, bool inclusive)
{
    struct view view = view_of(tree);
    size_t rank = 0;
    for (uint32_t index = node_at(&view, 0)->child[ROOT]; index;) {
        const struct node *node = node_at(&view, index);
        bool side = inclusive ? node->place.key <= key : node->place.key < key;
        rank += side ? node_at(&view, node->child[0])->size + 1 : 0;
        index = node->child[side];
    }
    return rank;
}

void eddy_tree_total(const struct eddy_tree *tree, size_t count, void *total)
{
    struct view view = view_of(tree);
    for (uint32_t index = count ? node_at(&view, 0)->child[ROOT] : 0; count > 0;) {
        const struct node *node = node_at(&view, index);
        if (count == node->size) {
            merge_subtree(&view, total, index);
            return;
        }
        size_t before = node_at(&view, node->child[0])->size;
        bool side = count > before;
        if (side) {
            merge_subtree(&view, total, node->child[0]);
            tree->accumulator->whole.merge(tree->site, total, node->accumulators);
            count -= before + 1;
        }
        index = node->child[side];
    }
}
