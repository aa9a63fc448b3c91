#include "script/compile/kernel.h"

#include "script/compile/schedule.h"
#include "script/compile/toolchain.h"
#include "script/plan/planner.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum {
    /* Rows times effort, in ns: a few looks into the cache, and a run of the compiler. */
    WORTH_A_LOOKUP = 2 * 1000 * 1000,
    WORTH_COMPILING = 80 * 1000 * 1000,
    MOST_COMPILED_NODES = 20000,
};

struct executor {
    struct eddy_running_kernel running;
    struct eddy_routine *step, *emit;
    struct eddy_schedule schedule;
    struct eddy_eval *own_eval;
    struct eddy_arena memory; /* of its routines, and of a twin's tables */
    size_t expected_rows;
    bool is_twin, may_compile;
    void *library;
};

void eddy_refuse_lengths(struct eddy_run *run, size_t a, size_t b)
{
    if (run->status == 0)
        run->status = eddy_fail(run->err, EINVAL, "arrays of %zu and %zu elements cannot be paired", a, b);
}

eddy_span eddy_null_elements(struct eddy_run *run, eddy_type array, size_t length)
{
    eddy_type type = eddy_type_element(array);
    char *elements = eddy_arena_alloc(&run->scratch, length * eddy_type_size(type));
    for (size_t i = 0; i < length; i++)
        eddy_cell_store(type, elements + i * eddy_type_size(type), eddy_cell_null(type));
    return (eddy_span){elements, length};
}

static int interpret_step(struct eddy_kernel *kernel, char *const *states, const struct eddy_stream *streams,
                          size_t count, struct eddy_error *err)
{
    struct executor *executor = (struct executor *)kernel;
    return eddy_interpret(&executor->running, executor->step, states, streams, count, err);
}

static int interpret_emit(struct eddy_kernel *kernel, char *const *states, const struct eddy_stream *streams,
                          size_t count, struct eddy_error *err)
{
    struct executor *executor = (struct executor *)kernel;
    return eddy_interpret(&executor->running, executor->emit, states, streams, count, err);
}

static void interpret_merge(const struct eddy_kernel *kernel, void *into, const void *earlier, const void *later)
{
    const struct executor *executor = (const struct executor *)kernel;
    const struct eddy_program *program = &executor->schedule.step;
    int64_t spare[kernel->state_size / sizeof(int64_t) + 1];
    if (into == later)
        later = memcpy(spare, later, kernel->state_size);
    if (into != earlier)
        memcpy(into, earlier, kernel->state_size);
    for (size_t i = 0; i < program->count; i++) {
        const struct eddy_node *node = program->nodes[i];
        if (eddy_node_aggregates(node))
            node->step->merge(&node->site, (char *)into + node->state_offset, (const char *)later + node->state_offset);
    }
}

static struct executor *new_executor(struct eddy_plan *plan)
{
    struct executor *executor = eddy_alloc(1, sizeof *executor);
    const struct eddy_schedule *schedule = &executor->schedule;
    eddy_schedule(&executor->schedule, plan);
    executor->running.kernel = (struct eddy_kernel){.state_size = schedule->state_size,
                                                    .buffer_offsets = schedule->buffer_offsets,
                                                    .buffer_count = schedule->buffer_count,
                                                    .fallible = schedule->fallible,
                                                    .merge = interpret_merge,
                                                    .mergeable = schedule->mergeable,
                                                    .impure = schedule->needs_evaluator};
    executor->running.work = eddy_plan_alloc(plan, schedule->work_size, 1);
    executor->running.run.eval = plan->eval;
    return executor;
}

static void use_interpreter(struct executor *executor, size_t expected_rows)
{
    executor->expected_rows = expected_rows;
    executor->step = eddy_routine_new(&executor->schedule, &executor->schedule.step, expected_rows, &executor->memory);
    executor->running.kernel.step = interpret_step;
    if (executor->schedule.plan->mode == EDDY_PLAN_GROUPS) {
        executor->emit =
            eddy_routine_new(&executor->schedule, &executor->schedule.emit, expected_rows, &executor->memory);
        executor->running.kernel.emit = interpret_emit;
    }
}

/* Adds to the work that this process has had for that source, and says whether it has repaid compiling by now. So a
 * query that is repeated loses no more to the interpreter than the compiler takes. */
static bool repays_compiling(const struct eddy_buffer *source, double work)
{
    static _Thread_local struct tally {
        uint64_t source;
        double work;
    } tallies[64];
    uint64_t hash = XXH3_64bits(source->data, source->length);
    struct tally *tally = &tallies[hash % EDDY_COUNT(tallies)];
    *tally = (struct tally){hash, work + (tally->source == hash ? tally->work : 0)};
    bool repays = tally->work >= WORTH_COMPILING;
    tally->work = repays ? 0 : tally->work;
    return repays;
}

static bool use_compiler(struct executor *executor, size_t rows)
{
    double work = (double)rows * (double)executor->schedule.effort;
    if (!executor->may_compile || work < WORTH_A_LOOKUP || executor->schedule.size > MOST_COMPILED_NODES)
        return false;
    static atomic_flag said = ATOMIC_FLAG_INIT;
    struct eddy_buffer source = {0};
    struct eddy_error err;
    eddy_generate(&executor->schedule, &executor->running, &source);
    bool may_compile = repays_compiling(&source, work);
    executor->library = eddy_load_kernel(source.data, may_compile, &err);
    eddy_buffer_free(&source);
    if (!executor->library) {
        if (may_compile && !atomic_flag_test_and_set(&said))
            fprintf(stderr, "note: kernels are interpreted, which is slower: %s\n", err.message);
        return false;
    }
    struct eddy_kernel *kernel = &executor->running.kernel;
    kernel->step = (eddy_kernel_fn *)dlsym(executor->library, "eddy_kernel_step");
    kernel->emit = (eddy_kernel_fn *)dlsym(executor->library, "eddy_kernel_emit");
    kernel->step_gated = dlsym(executor->library, "eddy_kernel_step_gated");
    kernel->step_columns = dlsym(executor->library, "eddy_kernel_step_columns");
    kernel->merge = dlsym(executor->library, "eddy_kernel_merge") ?: (void *)interpret_merge;
    kernel->compiled = kernel->step != NULL;
    return kernel->compiled;
}

struct eddy_kernel *eddy_kernel_interpret(struct eddy_plan *plan, size_t expected_rows)
{
    struct executor *executor = new_executor(plan);
    use_interpreter(executor, expected_rows);
    return &executor->running.kernel;
}

void eddy_kernel_lend(struct eddy_kernel *kernel, struct eddy_eval *eval)
{
    ((struct executor *)kernel)->running.run.eval = eval;
}

struct eddy_kernel *eddy_kernel_build(struct eddy_plan *plan, size_t expected_rows, struct eddy_error *err)
{
    const char *choice = getenv("EDDY_EXECUTOR");
    bool chosen = choice && choice[0], compiled = chosen && strcmp(choice, "compiled") == 0;
    if (chosen && !compiled && strcmp(choice, "interpreted") != 0) {
        eddy_fail(err, EINVAL, "$EDDY_EXECUTOR must be 'compiled' or 'interpreted', not '%s'", choice);
        eddy_plan_free(plan);
        return NULL;
    }
    struct executor *executor = new_executor(plan);
    if (plan->eval && executor->schedule.needs_evaluator)
        executor->own_eval = eddy_eval_fork(plan->eval);
    executor->running.run.eval = executor->own_eval;
    executor->may_compile = compiled || !chosen;
    if (!use_compiler(executor, compiled ? EDDY_ENDLESS : expected_rows))
        use_interpreter(executor, expected_rows);
    return &executor->running.kernel;
}

void eddy_kernel_expect(struct eddy_kernel *kernel, size_t rows)
{
    if (!kernel->compiled)
        use_compiler((struct executor *)kernel, rows);
}

struct eddy_kernel *eddy_kernel_fork(const struct eddy_kernel *kernel)
{
    const struct executor *original = (const struct executor *)kernel;
    struct executor *twin = eddy_alloc_lines(sizeof *twin);
    *twin = (struct executor){.running = original->running, .schedule = original->schedule, .is_twin = true};
    struct eddy_running_kernel *running = &twin->running;
    running->run = (struct eddy_run){0};
    running->kept = (struct eddy_arena){0};
    size_t work_size = twin->schedule.work_size;
    running->work = memset(eddy_arena_alloc(&twin->memory, work_size), 0, work_size);
    running->saved = eddy_arena_alloc(&twin->memory, running->saved_count * sizeof *running->saved);
    if (!kernel->compiled)
        use_interpreter(twin, original->expected_rows);
    return &running->kernel;
}

static void free_buffers(char *state, const size_t *offsets, size_t count)
{
    for (size_t i = 0; i < count; i++)
        eddy_buffer_free((struct eddy_buffer *)(state + offsets[i]));
}

void eddy_kernel_free(struct eddy_kernel *kernel)
{
    struct executor *executor = (struct executor *)kernel;
    if (!executor)
        return;
    free_buffers(executor->running.work, executor->schedule.work_buffer_offsets, executor->schedule.work_buffer_count);
    eddy_arena_free(&executor->running.run.scratch);
    eddy_arena_free(&executor->running.kept);
    eddy_arena_free(&executor->memory);
    if (!executor->is_twin)
        eddy_plan_free(executor->schedule.plan);
    if (executor->own_eval)
        eddy_eval_free(executor->own_eval);
    if (executor->library)
        dlclose(executor->library);
    free(executor);
}

const struct eddy_plan *eddy_kernel_plan(const struct eddy_kernel *kernel)
{
    return ((const struct executor *)kernel)->schedule.plan;
}

bool eddy_kernel_reads(const struct eddy_kernel *kernel, size_t stream, const struct eddy_field *field)
{
    const struct eddy_schedule *schedule = &((const struct executor *)kernel)->schedule;
    const struct eddy_program *programs[] = {&schedule->step, &schedule->emit};
    for (size_t p = 0; p < EDDY_COUNT(programs); p++) {
        for (size_t i = 0; i < programs[p]->count; i++) {
            const struct eddy_node *node = programs[p]->nodes[i];
            if (node->kind == EDDY_NODE_INPUT && node->stream == stream && node->offset >= field->offset &&
                node->offset < field->offset + eddy_type_size(field->type))
                return true;
        }
    }
    return false;
}

const struct eddy_step *eddy_kernel_next_aggregate(const struct eddy_kernel *kernel, size_t *next, size_t *offset)
{
    const struct eddy_program *program = &((const struct executor *)kernel)->schedule.step;
    while (*next < program->count) {
        const struct eddy_node *node = program->nodes[(*next)++];
        *offset = node->state_offset;
        if (eddy_node_aggregates(node))
            return node->step;
    }
    return NULL;
}

static void describe_term(struct eddy_buffer *out, const struct eddy_term *term, const uint64_t *hashes)
{
    eddy_buffer_append(out, &term->type, sizeof term->type);
    if (!term->constant) {
        const struct eddy_node *maker = term->origin.node;
        eddy_buffer_append(out, (uint64_t[]){hashes[maker->id], (uint64_t)(term - maker->results)}, 2 * sizeof *hashes);
    } else {
        struct eddy_error ignored;
        eddy_value_format(out, term->constant, &ignored);
    }
}

/* Of what a node computes, whatever its number, and whatever ids its symbols have in this process. */
static void hash_node(struct eddy_buffer *bytes, const struct eddy_node *node, uint64_t *hashes)
{
    bytes->length = 0;
    const char *name = node->step && node->step->step_name ? node->step->step_name : "";
    eddy_buffer_printf(bytes, "%d %s %zu %zu %u %u %d ", node->kind, name, node->state_size, node->stream, node->offset,
                       node->stored, node->guard != NULL);
    eddy_buffer_append(bytes, &node->site, offsetof(struct eddy_site, data));
    eddy_buffer_append(bytes, node->site.data, node->data_size);
    if (eddy_callout_function(node))
        eddy_callout_spell(node, bytes);
    for (size_t k = 0; k < node->use_count; k++)
        describe_term(bytes, node->uses[k], hashes);
    hashes[node->id] = XXH3_64bits(bytes->data, bytes->length);
}

uint64_t eddy_kernel_fingerprint(const struct eddy_kernel *kernel)
{
    const struct eddy_schedule *schedule = &((const struct executor *)kernel)->schedule;
    uint64_t *hashes = eddy_alloc(EDDY_ITEM_COUNT(schedule->plan->nodes, void *), sizeof *hashes), all = 0;
    struct eddy_buffer bytes = {0};
    for (size_t i = 0; i < schedule->step.count; i++) {
        const struct eddy_node *node = schedule->step.nodes[i];
        for (size_t k = 0; k < node->body_count; k++)
            hash_node(&bytes, node->body[k], hashes);
        hash_node(&bytes, node, hashes);
        if (node->kind == EDDY_NODE_STEP && node->state_size > 0)
            all = XXH3_64bits_withSeed(&hashes[node->id], sizeof *hashes, all);
    }
    eddy_buffer_free(&bytes);
    free(hashes);
    return all;
}

void eddy_kernel_reset(const struct eddy_kernel *kernel, void *state)
{
    size_t cleared = 0;
    for (size_t i = 0; i < kernel->buffer_count; i++) {
        size_t offset = kernel->buffer_offsets[i];
        memset((char *)state + cleared, 0, offset - cleared);
        ((struct eddy_buffer *)((char *)state + offset))->length = 0;
        cleared = offset + sizeof(struct eddy_buffer);
    }
    if (cleared < kernel->state_size)
        memset((char *)state + cleared, 0, kernel->state_size - cleared);
}

void eddy_kernel_release(const struct eddy_kernel *kernel, void *state)
{
    free_buffers(state, kernel->buffer_offsets, kernel->buffer_count);
    eddy_kernel_reset(kernel, state);
}
