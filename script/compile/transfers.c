/* Moves cells between the interpreter's columns and streams or arrays. */
#include "script/compile/routine.h"

EDDY_INLINE void transfer_cell(bool loads, eddy_type type, int64_t *column, size_t row, char *at)
{
    bool one_word = eddy_type_lane(type) <= EDDY_LANE_FLOAT;
    if (!loads)
        eddy_cell_store(type, at, one_word ? (eddy_cell){.i = column[row]} : eddy_column_cell(column, row));
    else if (one_word)
        column[row] = eddy_cell_load(type, at).i;
    else
        eddy_column_set(column, row, eddy_cell_load(type, at));
}

/* A type whose cells load and store as this one's do. */
static eddy_type stand_in_for(eddy_type type)
{
    if (eddy_type_is_span(type))
        return EDDY_STRING;
    if (eddy_type_lane(type) != EDDY_LANE_INT || type == EDDY_SYMBOL)
        return eddy_type_is_array(type) ? type : eddy_type_kind(type);
    size_t size = eddy_type_size(type);
    return size == 8 ? EDDY_LONG : size == 4 ? EDDY_INT : size == 2 ? EDDY_SHORT : EDDY_CHAR;
}

#define NUMBERS(F) F(EDDY_CHAR) F(EDDY_SHORT) F(EDDY_INT) F(EDDY_LONG) F(EDDY_FLOAT) F(EDDY_DOUBLE) F(EDDY_SYMBOL)

typedef void transfer_fn(eddy_type type, int64_t *column, struct eddy_stream cells, size_t count);

#define DEFINE_LOOPS(name, loads, as) \
    static void name(__attribute__((unused)) eddy_type type, int64_t *column, struct eddy_stream cells, size_t count) \
    { \
        for (size_t row = 0; row < count; row++) \
            transfer_cell(loads, as, column, row, cells.first + row * cells.stride); \
    }
#define DEFINE_DENSE_LOOP(name, loads, as) \
    EDDY_WITH_VECTORS static void name(__attribute__((unused)) eddy_type type, int64_t *column, \
                                       struct eddy_stream cells, size_t count) \
    { \
        char *first = cells.first; \
        EDDY_SIDE_BY_SIDE \
        for (size_t row = 0; row < count; row++) \
            transfer_cell(loads, as, column, row, first + row * eddy_type_size(as)); \
    }
#define DEFINE_WIDE(as) DEFINE_LOOPS(load_##as, true, as) DEFINE_LOOPS(store_##as, false, as)
#define DEFINE_NUMBER(as) \
    DEFINE_WIDE(as) DEFINE_DENSE_LOOP(load_dense_##as, true, as) DEFINE_DENSE_LOOP(store_dense_##as, false, as)

NUMBERS(DEFINE_NUMBER)
DEFINE_WIDE(EDDY_STRING)
DEFINE_WIDE(EDDY_DECIMAL32)
DEFINE_WIDE(EDDY_DECIMAL64)
DEFINE_WIDE(EDDY_DECIMAL128)
DEFINE_LOOPS(load_any, true, type)
DEFINE_LOOPS(store_any, false, type)

#define WIDE(as) [as] = {{store_##as, load_##as}, {NULL, NULL}},
#define NUMBER(as) [as] = {{store_##as, load_##as}, {store_dense_##as, load_dense_##as}},

static transfer_fn *loop_for(bool loads, eddy_type type, size_t stride)
{
    static const struct {
        transfer_fn *spread[2], *dense[2];
    } loops[] = {NUMBERS(NUMBER) WIDE(EDDY_STRING) WIDE(EDDY_DECIMAL32) WIDE(EDDY_DECIMAL64) WIDE(EDDY_DECIMAL128)};
    eddy_type as = stand_in_for(type);
    transfer_fn *loop = as < EDDY_COUNT(loops) ? loops[as].spread[loads] : NULL;
    if (loop && loops[as].dense[loads] && stride == eddy_type_size(as) && EDDY_HAS_VECTORS)
        loop = loops[as].dense[loads];
    return loop ? loop : loads ? load_any : store_any;
}

static void transfer(bool loads, eddy_type type, int64_t *column, struct eddy_stream cells, size_t count)
{
    loop_for(loads, type, cells.stride)(type, column, cells, count);
}

static struct eddy_stream cells_of(const struct eddy_node *node, const struct eddy_pass *pass)
{
    struct eddy_stream stream = pass->streams[node->stream];
    return (struct eddy_stream){stream.first + pass->first * stream.stride + node->offset, stream.stride};
}

static void load(EDDY_ACTION_PARAMS)
{
    transfer(true, instruction->node->stored, instruction->out[0], cells_of(instruction->node, pass), pass->count);
}

static void store(EDDY_ACTION_PARAMS)
{
    transfer(false, instruction->node->stored, instruction->in[0], cells_of(instruction->node, pass), pass->count);
}

static void keep_and_store(EDDY_ACTION_PARAMS)
{
    struct eddy_stream cells = cells_of(instruction->node, pass);
    for (size_t row = 0; row < pass->count; row++)
        *(eddy_span *)(cells.first + row * cells.stride) =
            eddy_keep_span(pass->running, instruction->node->stored, eddy_column_cell(instruction->in[0], row).s);
}

eddy_action_fn *eddy_transfer_of(const struct eddy_node *node)
{
    return node->kind == EDDY_NODE_INPUT ? load : eddy_store_must_copy(node) ? keep_and_store : store;
}

void eddy_import_value(EDDY_ACTION_PARAMS)
{
    int64_t *column = instruction->out[0];
    for (const struct eddy_stretch *at = pass->stretches; at < pass->stretches_end; column += at++->count) {
        eddy_cell value = eddy_column_cell(instruction->in[0], at->row);
        size_t count = at->count;
        EDDY_SIDE_BY_SIDE
        for (size_t i = 0; i < count; i++)
            eddy_column_set(column, i, value);
    }
}

/* An array that is too short for its loop gives NULLs. */
EDDY_INLINE void transfer_elements(bool loads, eddy_type type, int64_t *column, const int64_t *arrays,
                                   const struct eddy_pass *pass)
{
    size_t size = eddy_type_size(type);
    transfer_fn *loop = loop_for(loads, type, size);
    for (const struct eddy_stretch *at = pass->stretches; at < pass->stretches_end; column += at++->count) {
        eddy_span array = eddy_column_cell(arrays, at->row).s;
        if (!loads || at->first + at->count <= array.length) {
            loop(type, column, (struct eddy_stream){(char *)array.data + at->first * size, size}, at->count);
            continue;
        }
        for (size_t i = 0; i < at->count; i++)
            eddy_column_set(column, i, eddy_element_or_null(EDDY_ARRAY(type), array, at->first + i));
    }
}

void eddy_load_elements(EDDY_ACTION_PARAMS)
{
    transfer_elements(true, instruction->node->results->type, instruction->out[0], instruction->in[0], pass);
}

void eddy_store_elements(EDDY_ACTION_PARAMS)
{
    transfer_elements(false, instruction->node->uses[0]->type, instruction->in[0], instruction->out[0], pass);
}
