#include "script/sql/kept.h"

#include "script/eval/evaluator.h"
#include "script/sql/sql.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { MOST_ROWS = 4096, LONGEST_KEY = 2048, SLOTS = 64 };

/* Whoever runs it takes it out of its slot, as a query may come back to itself. */
struct eddy_kept_kernel {
    struct eddy_kernel *kernel;
    struct eddy_buffer output_types;
    size_t slot, key_length;
    char key[];
};

struct eddy_kept_kernels {
    struct eddy_kept_kernel *slots[SLOTS];
};

/* Everything that the plan depends on. */
struct key {
    size_t length;
    char bytes[LONGEST_KEY];
};

static bool add_bytes(struct key *key, const void *bytes, size_t count)
{
    if (count > LONGEST_KEY - key->length)
        return false;
    memcpy(key->bytes + key->length, bytes, count);
    key->length += count;
    return true;
}

static bool add_word(struct key *key, uint64_t word)
{
    return add_bytes(key, &word, sizeof word);
}

static bool add_cell(struct key *key, eddy_type type, eddy_cell cell)
{
    if (eddy_type_is_span(type))
        return add_word(key, type) && add_word(key, cell.s.length) &&
               add_bytes(key, cell.s.data, eddy_span_bytes(type, cell.s));
    return add_word(key, type) && add_bytes(key, &cell, eddy_type_lane(type) == EDDY_LANE_DECIMAL ? 16 : 8);
}

enum meaning { A_COLUMN = 100, A_KEY, A_VARIABLE };

static bool add_name(struct key *key, const struct eddy_query *query, const struct eddy_ast *node)
{
    const struct eddy_field *column = eddy_named_column(query->schema, node);
    if (column)
        return add_word(key, A_COLUMN) && add_word(key, (uint64_t)(column - query->schema->fields));
    if (strncmp(node->name, EDDY_KEY_PREFIX, strlen(EDDY_KEY_PREFIX)) == 0)
        return add_word(key, A_KEY) && add_bytes(key, node->name, strlen(node->name) + 1);
    EDDY_HELD struct eddy_value *value = node->module ? NULL : eddy_eval_own_variable(query->eval, node->name);
    return value && value->form == EDDY_SCALAR && add_word(key, A_VARIABLE) &&
           add_cell(key, value->type, eddy_value_cell(value, 0));
}

/* False for whatever might plan differently next time, such as a user's function. */
static bool add_expression(struct key *key, const struct eddy_query *query, const struct eddy_ast *node)
{
    bool call = node->kind == EDDY_AST_CALL;
    if (node->kind == EDDY_AST_NAME)
        return add_name(key, query, node);
    if (!add_word(key, node->kind | (uint64_t)node->flags << 8 | (uint64_t)node->count << 32))
        return false;
    if (node->kind == EDDY_AST_LITERAL)
        return add_cell(key, node->type, node->cell);
    if (call) {
        const struct eddy_op *op = eddy_called_op(query, node);
        if (!op || eddy_find_variable(query->eval, node->children[0]) || !add_word(key, (uintptr_t)op))
            return false;
    }
    for (size_t i = call; i < node->count; i++)
        if (!add_expression(key, query, node->children[i]))
            return false;
    return call || node->kind == EDDY_AST_LIST || node->kind == EDDY_AST_STAR;
}

static bool describe(struct key *key, const struct eddy_stage *stage)
{
    const struct eddy_query *query = stage->query;
    size_t key_count = stage->keys ? stage->keys->count : 0;
    int row_bits = 64 - __builtin_clzll(query->rows | 15); /* the interpreter's room depends on them */
    bool fits = add_word(key, stage->mode | stage->grouped << 8 | row_bits << 16) &&
                add_word(key, stage->input_count | key_count << 32);
    for (size_t i = 0; i < stage->input_count; i++)
        fits &= add_word(key, stage->inputs[i] << 32 | eddy_vector_type(query->schema->fields[stage->inputs[i]].type));
    for (size_t k = 0; k < key_count; k++)
        fits &= add_word(key, stage->keys->items[k].result->type);
    for (const struct eddy_item *item = stage->items; fits && item < stage->items + stage->count; item++)
        if (item->origin == EDDY_BY_KERNEL)
            fits = !(item->alias && item->alias->count > 2) && add_expression(key, query, item->expression);
    return fits;
}

bool eddy_take_kept_kernel(struct eddy_stage *stage)
{
    struct eddy_eval *eval = stage->query->eval;
    struct key key;
    key.length = 0;
    if (!stage->query->in_memory || stage->query->rows > MOST_ROWS || !describe(&key, stage))
        return false;
    if (!eval->kept_kernels)
        eval->kept_kernels = eddy_alloc(1, sizeof *eval->kept_kernels);
    size_t slot = XXH3_64bits(key.bytes, key.length) % SLOTS;
    struct eddy_kept_kernel *kept = eval->kept_kernels->slots[slot];
    if (!kept || kept->key_length != key.length || memcmp(kept->key, key.bytes, key.length) != 0) {
        stage->kept = eddy_realloc(NULL, 1, sizeof *kept + key.length);
        *stage->kept = (struct eddy_kept_kernel){.slot = slot, .key_length = key.length};
        memcpy(stage->kept->key, key.bytes, key.length);
        return false;
    }
    eval->kept_kernels->slots[slot] = NULL;
    stage->kept = kept;
    stage->kernel = kept->kernel;
    stage->output_types = kept->output_types;
    for (size_t i = 0, outputs = 0; i < stage->count; i++) {
        if (stage->items[i].origin == EDDY_BY_KERNEL) {
            stage->items[i].index = outputs++;
            stage->items[i].width = 1;
        }
    }
    return true;
}

static void free_kept(struct eddy_kept_kernel *kept)
{
    if (!kept)
        return;
    eddy_kernel_free(kept->kernel);
    eddy_buffer_free(&kept->output_types);
    free(kept);
}

void eddy_retire_kernel(struct eddy_stage *stage)
{
    /* A kernel that can fail may point into the query's text. */
    bool keeps = stage->kept && stage->kernel && !stage->kernel->fallible && !stage->kernel->impure;
    for (size_t i = 0; keeps && i < stage->count; i++)
        keeps = stage->items[i].origin != EDDY_BY_KERNEL || stage->items[i].width == 1;
    if (!keeps) {
        eddy_kernel_free(stage->kernel);
        eddy_buffer_free(&stage->output_types);
        free(stage->kept);
        return;
    }
    struct eddy_kept_kernel **slot = &stage->query->eval->kept_kernels->slots[stage->kept->slot];
    free_kept(*slot);
    *slot = stage->kept;
    stage->kept->kernel = stage->kernel;
    stage->kept->output_types = stage->output_types;
}

void eddy_kept_kernels_free(struct eddy_kept_kernels *all)
{
    for (size_t i = 0; all && i < SLOTS; i++)
        free_kept(all->slots[i]);
    free(all);
}
