/* Writes the functions by which a kernel is called: loops over rows, around a program's parts. */
#include "script/compile/generator.h"

#include <inttypes.h>

/* A state of up to this size that all rows share is copied to the stack, so that it can stay in registers. */
enum { HELD_STATE = 256 };

static bool uses_scratch(const struct eddy_program *program)
{
    for (size_t i = 0; i < program->count; i++) {
        const struct eddy_node *node = program->nodes[i];
        bool has_span = false;
        for (size_t k = 0; k < node->use_count + node->result_count; k++)
            has_span |=
                eddy_type_is_span(k < node->use_count ? node->uses[k]->type : node->results[k - node->use_count].type);
        if (node->kind == EDDY_NODE_LOOP || (node->step && (has_span || !node->step->header)))
            return true;
    }
    return false;
}

static void put_parts(struct eddy_generator *generator, const char *name, const char *state, const char *next,
                      const char *later)
{
    for (uint32_t part = 1; part <= generator->part_count; part++)
        PUT("%s%u(running, &running->run, constants, %s, rows, %s, %s);\n", name, part, state, next, later);
    if (uses_scratch(generator->program))
        PUT("eddy_end_row(running);\n");
}

/* Copies the cells that the program reads into a row, which the compiler then keeps in registers. */
static void put_row_of_columns(struct eddy_generator *generator, const struct eddy_schema *schema, bool declares)
{
    const struct eddy_program *program = generator->program;
    if (!declares)
        PUT("int64_t cells[%zu];\nrows[0] = (char *)cells;\n", schema->row_size / sizeof(int64_t) + 1);
    for (size_t k = 0; k < schema->count; k++) {
        size_t offset = schema->fields[k].offset, size = eddy_type_size(schema->fields[k].type);
        bool is_read = false;
        for (size_t i = 0; i < program->count; i++)
            is_read |= program->nodes[i]->kind == EDDY_NODE_INPUT && program->nodes[i]->offset == offset;
        if (is_read && declares)
            PUT("const char *column%zu = columns[%zu] + first * %zu;\n", k, k, size);
        else if (is_read)
            PUT("__builtin_memcpy(rows[0] + %zu, column%zu + row * %zu, %zu);\n", offset, k, size, size);
    }
}

static bool moves_cells(const struct eddy_node *node)
{
    return node->kind == EDDY_NODE_INPUT || node->kind == EDDY_NODE_STORE;
}

/* The node that first uses the stream, or NULL. */
static const struct eddy_node *first_user(const struct eddy_program *program, size_t stream)
{
    for (size_t i = 0; i < program->count; i++)
        if (moves_cells(program->nodes[i]) && program->nodes[i]->stream == stream)
            return program->nodes[i];
    return NULL;
}

static size_t count_streams(const struct eddy_program *program)
{
    size_t count = 1;
    for (size_t i = 0; i < program->count; i++)
        count = program->nodes[i]->stream >= count ? program->nodes[i]->stream + 1 : count;
    return count;
}

bool eddy_has_dense_part(const struct eddy_generator *generator)
{
    const struct eddy_program *program = generator->program;
    bool suits = generator->part_count == 1 && generator->schedule->plan->mode != EDDY_PLAN_GROUPS;
    for (size_t i = 0; suits && i < program->count; i++) {
        const struct eddy_node *node = program->nodes[i];
        suits = eddy_suits_vectors(node) &&
                (!moves_cells(node) || (node->offset == 0 && first_user(program, node->stream) == node));
    }
    return suits;
}

enum spacing { ANY_STRIDES, DENSE, FIRST_IN_COLUMNS };

static void put_rows(struct eddy_generator *generator, enum spacing spacing)
{
    const struct eddy_program *program = generator->program;
    for (size_t i = spacing == FIRST_IN_COLUMNS, count = count_streams(program); i < count; i++) {
        const struct eddy_node *user = first_user(program, i);
        if (user && spacing == DENSE)
            PUT("rows[%zu] = stream%zu.first + row * %zu;\n", i, i, eddy_type_size(user->stored));
        else if (user)
            PUT("rows[%zu] = stream%zu.first + row * stream%zu.stride;\n", i, i, i);
    }
}

/* The row is a function of its own, or GCC would keep a copy of `rows` for each lane. */
static void put_dense_row(struct eddy_generator *generator, const char *name)
{
    size_t count = count_streams(generator->program);
    PUT("EDDY_INLINE void %s_dense_row(const eddy_cell *constants, size_t row", name);
    for (size_t i = 0; i < count; i++)
        if (first_user(generator->program, i))
            PUT(", struct eddy_stream stream%zu", i);
    PUT(")\n{\nchar *rows[%zu];\n", count);
    put_rows(generator, DENSE);
    PUT("%s_dense(0, 0, constants, 0, rows, 0, 0);\n}\n", name);
}

static void put_dense_loop(struct eddy_generator *generator, const char *name)
{
    const struct eddy_program *program = generator->program;
    size_t count = count_streams(program);
    PUT("if (count >= 4");
    for (size_t i = 0; i < count; i++)
        if (first_user(program, i))
            PUT(" && stream%zu.stride == %zu", i, eddy_type_size(first_user(program, i)->stored));
    /* A copy, which the compiler may read whether or not a row needs it. */
    size_t constant_bytes = generator->constants.length;
    PUT(") {\neddy_cell held[%zu];\n__builtin_memcpy(held, constants, %zu);\n", constant_bytes / sizeof(eddy_cell) + 1,
        constant_bytes);
    PUT("EDDY_SIDE_BY_SIDE\nfor (size_t row = 0; row < count; row++)\n%s_dense_row(held, row", name);
    for (size_t i = 0; i < count; i++)
        if (first_user(program, i))
            PUT(", stream%zu", i);
    PUT(");\nreturn 0;\n}\n");
}

static const struct eddy_schema *first_schema(const struct eddy_generator *generator)
{
    return &EDDY_ITEMS(generator->schedule->plan->streams, struct eddy_plan_stream)->schema;
}

static void put_row_loop(struct eddy_generator *generator, const char *name, enum spacing spacing)
{
    const struct eddy_schedule *schedule = generator->schedule;
    size_t size = schedule->state_size;
    bool shared = size > 0 && schedule->plan->one_state && !generator->program->emits,
         held = shared && size <= HELD_STATE;
    if (held)
        PUT("int64_t state[%zu];\n__builtin_memcpy(state, states[0], %zu);\n", size / sizeof(int64_t), size);
    else if (shared)
        PUT("char *state = states[0];\n");
    PUT("size_t row = 0;\nfor (; row < count; row++) {\nchar *rows[%zu];\n", count_streams(generator->program));
    put_rows(generator, spacing);
    if (spacing == FIRST_IN_COLUMNS)
        put_row_of_columns(generator, first_schema(generator), false);
    if (size > 0 && size <= EDDY_SMALL_STATE && !shared) {
        PUT("if (row + 8 < count) {\n");
        for (size_t at = 0; at < size; at += EDDY_CACHE_LINE_BYTES)
            PUT("__builtin_prefetch(states[row + 8] + %zu, 1);\n", at);
        PUT("}\n");
    }
    if (size > EDDY_SMALL_STATE && !shared)
        put_parts(generator, name, "states[row]", "states[row + (row + 1 < count)]",
                  "states[row + 2 < count ? row + 2 : row]");
    else
        put_parts(generator, name, shared ? "(char *)state" : size > 0 ? "states[row]" : "0", "0", "0");
    if (schedule->fallible)
        PUT("if (running->run.status < 0) break;\n");
    PUT("}\n");
    if (held)
        PUT("__builtin_memcpy(states[0], state, %zu);\n", size);
    PUT(schedule->fallible ? "kernel->failed_row = row;\nreturn running->run.status;\n}\n" : "return 0;\n}\n");
}

/* The streams are copied, since the compiler must assume that any store changes them. */
static void open_entry(struct eddy_generator *generator, const char *name, const char *more_parameters,
                       size_t first_stream)
{
    PUT("int eddy_kernel_%s(struct eddy_kernel *kernel, char *const *restrict states,\n"
        "const struct eddy_stream *restrict streams, size_t count, struct eddy_error *err%s)\n{\n"
        "struct eddy_running_kernel *running = (struct eddy_running_kernel *)kernel;\n"
        "const eddy_cell *constants = running->constants;\n"
        "if (count == 0) return 0;\n",
        name, more_parameters);
    if (generator->schedule->fallible || uses_scratch(generator->program))
        PUT("eddy_begin_call(running, err);\n");
    for (size_t i = first_stream, count = count_streams(generator->program); i < count; i++)
        if (first_user(generator->program, i))
            PUT("const struct eddy_stream stream%zu = streams[%zu];\n", i, i);
}

static void put_gated_loop(struct eddy_generator *generator, bool of_columns)
{
    const struct eddy_schedule *schedule = generator->schedule;
    const struct eddy_schema *schema = first_schema(generator);
    if (of_columns)
        put_row_of_columns(generator, schema, true);
    PUT("for (; row < count; row++) {\nchar *state = states[row];\n");
    for (size_t at = 0; at < sizeof(struct eddy_gate) + schedule->state_size && at < EDDY_SMALL_STATE;
         at += EDDY_CACHE_LINE_BYTES)
        PUT("__builtin_prefetch(states[row + EDDY_GATE_LOOKAHEAD] - sizeof(struct eddy_gate) + %zu, 1);\n", at);
    PUT("if (!eddy_pass_gate(state, *(const int64_t *)(times.first + row * %s), horizon, %" PRId64 ")) break;\n",
        of_columns ? "8" : "times.stride", schedule->plan->gate_gap);
    if (of_columns) {
        PUT("char *rows[1];\n");
        put_row_of_columns(generator, schema, false);
    } else {
        PUT("char *rows[] = {stream.first + row * stream.stride};\n");
    }
    put_parts(generator, "step", "state", "state", "state");
    PUT("}\nreturn row;\n");
}

static void put_gated_entry(struct eddy_generator *generator)
{
    PUT("size_t eddy_kernel_step_gated(struct eddy_kernel *kernel, const struct eddy_gated_rows *input, size_t row,\n"
        "int64_t horizon)\n{\n"
        "struct eddy_running_kernel *running = (struct eddy_running_kernel *)kernel;\n"
        "const eddy_cell *constants = running->constants;\n"
        "const struct eddy_stream times = input->times, stream = input->rows;\n"
        "char *const *states = input->states;\n"
        "size_t count = input->count;\n"
        "const char *const *columns = input->columns;\nsize_t first = input->first;\n"
        "if (columns) {\n");
    put_gated_loop(generator, true);
    PUT("}\n");
    put_gated_loop(generator, false);
    PUT("}\n");
}

void eddy_put_entries(struct eddy_generator *generator, const char *name)
{
    const struct eddy_schedule *schedule = generator->schedule;
    bool is_dense = eddy_has_dense_part(generator);
    if (is_dense)
        put_dense_row(generator, name);
    open_entry(generator, name, "", 0);
    if (is_dense)
        put_dense_loop(generator, name);
    put_row_loop(generator, name, ANY_STRIDES);
    if (schedule->plan->gated && !generator->program->emits && !schedule->fallible)
        put_gated_entry(generator);
    if (schedule->plan->reads_columns) {
        open_entry(generator, "step_columns", ", const char *const *columns, size_t first", 1);
        put_row_of_columns(generator, first_schema(generator), true);
        put_row_loop(generator, name, FIRST_IN_COLUMNS);
    }
}

void eddy_put_merge(struct eddy_generator *generator)
{
    const struct eddy_program *program = &generator->schedule->step;
    PUT("void eddy_kernel_merge(const struct eddy_kernel *kernel, char *into, const char *earlier, const char *later)\n"
        "{\nconst struct eddy_running_kernel *running = (const struct eddy_running_kernel *)kernel;\n");
    for (size_t i = 0; i < program->count; i++) {
        const struct eddy_node *node = program->nodes[i];
        size_t at = node->state_offset, size = node->state_size;
        if (!eddy_node_aggregates(node) || size == 0)
            continue;
        PUT("{ int64_t part[%zu]; eddy_copy_words(part, earlier + %zu, %zu); ", size / sizeof(int64_t), at, size);
        eddy_open_call(generator, node, node->step->merge_name, "merge");
        PUT("part, later + %zu); eddy_copy_words(into + %zu, part, %zu); }\n", at, at, size);
    }
    PUT("}\n");
}
