/* A pass of a stage's kernel over a view. It goes to several threads only if the kernel is pure and no state is shared:
 * each state then sees its rows in order, so the bits are those of one thread. So is a failure, as the calls of a
 * kernel that can fail are cut in the same places, and the lowest task's is kept. */
#include "script/eval/cells.h"
#include "script/eval/parallel.h"
#include "script/sql/stage.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    PIECE_ROWS = 1024,     /* for one call of a kernel */
    EXPECT_ROWS = 1 << 18, /* of a table whose size is not known, before its kernel is first weighed again */
    MOST_OWNERS = 8,       /* threads that each look through all rows for those of their groups */
    SAMPLED_IDS = 1024,
};

struct pass {
    struct eddy_stage *stage;
    struct eddy_value **vectors; /* by stream, borrowed */
    size_t stream_count, first_output, rows;
    bool emits;
    const uint32_t *ids;              /* the state of each row; without them, rows have them in turn if it emits */
    const struct eddy_groups *groups; /* whose rows lie one after another */
    uint32_t bounds[MOST_OWNERS + 1]; /* of the ids that each thread takes */
    pthread_mutex_t spans;            /* guards the outputs' bytes of spans */
    struct eddy_kernel *kernels[EDDY_MOST_THREADS];
};

/* A table whose size was not known probably has a few times the rows that came so far. */
static void count_rows(struct eddy_stage *stage, size_t rows)
{
    size_t before = stage->rows_seen;
    stage->rows_seen += rows;
    bool doubled = (before ^ stage->rows_seen) > before;
    if (!stage->query->in_memory && !stage->kernel->compiled && doubled && stage->rows_seen >= EXPECT_ROWS)
        eddy_kernel_expect(stage->kernel, 2 * stage->rows_seen);
}

static void add_states(struct eddy_stage *stage, size_t count)
{
    size_t size = stage->kernel->state_size;
    if (count > stage->state_capacity) {
        stage->state_capacity = MAX(count, 2 * stage->state_capacity);
        stage->states = eddy_realloc(stage->states, stage->state_capacity, size);
        eddy_prefer_huge_pages(stage->states, stage->state_capacity * size);
    }
    if (count > stage->state_count) {
        memset(stage->states + stage->state_count * size, 0, (count - stage->state_count) * size);
        stage->state_count = count;
    }
}

static void begin_pass(struct pass *pass, struct eddy_stage *stage, struct eddy_view *view, size_t state_count)
{
    pass->stage = stage;
    pass->first_output = stage->input_count + (stage->keys ? stage->keys->count : 0);
    pass->stream_count = pass->first_output + stage->output_types.length / sizeof(eddy_type);
    pass->vectors = eddy_alloc(pass->stream_count, sizeof *pass->vectors);
    pass->rows = view ? view->rows : state_count;
    pass->emits = !view;
    pass->ids = NULL;
    pass->groups = NULL;
    pass->spans = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (view)
        count_rows(stage, view->rows);
    for (size_t i = 0; view && i < stage->input_count; i++)
        pass->vectors[i] = eddy_view_column(view, stage->inputs[i]);
    add_states(stage, state_count);
}

/* Gives each of the kernel's items new vectors. */
static void make_results(struct pass *pass)
{
    struct eddy_stage *stage = pass->stage;
    const eddy_type *types = (const eddy_type *)stage->output_types.data;
    for (size_t i = 0; i < stage->count; i++) {
        struct eddy_item *item = &stage->items[i];
        if (item->origin != EDDY_BY_KERNEL)
            continue;
        eddy_item_set_result(item, item->width > 1 ? eddy_tuple_new(item->width) : NULL);
        struct eddy_value **parts = item->width > 1 ? item->result->items : &item->result;
        for (size_t k = 0; k < item->width; k++)
            pass->vectors[pass->first_output + item->index + k] = parts[k] =
                eddy_vector_new(types[item->index + k], pass->rows);
    }
}

/* A kernel with more results or more state has more to do for each row. */
static size_t threads_for(const struct pass *pass)
{
    const struct eddy_kernel *kernel = pass->stage->kernel;
    return kernel->impure ? 1 : eddy_threads_for(pass->rows * (1 + pass->stream_count / 4 + kernel->state_size / 256));
}

static int finish_pass(struct pass *pass, size_t threads, size_t count, size_t grain, eddy_task_fn *task)
{
    pass->kernels[0] = pass->stage->kernel;
    for (size_t i = 1; i < threads; i++)
        pass->kernels[i] = eddy_kernel_fork(pass->kernels[0]);
    int status = eddy_spread(threads, count, grain, task, pass, pass->stage->query->err);
    for (size_t i = 1; i < threads; i++)
        eddy_kernel_free(pass->kernels[i]);
    free(pass->vectors);
    return status;
}

/* Tasks are whole pieces, so that calls begin at the same rows however many threads there are. */
static int finish_by_rows(struct pass *pass, size_t threads, eddy_task_fn *task)
{
    size_t grain = roundup(eddy_grain_for(pass->rows, threads > 1 ? 64 * threads : 1), PIECE_ROWS);
    return finish_pass(pass, threads, pass->rows, grain, task);
}

static int run_piece(struct pass *pass, const struct eddy_task *task, char *const *states, size_t first, size_t count)
{
    struct eddy_kernel *kernel = pass->kernels[task->thread];
    struct eddy_stream streams[pass->stream_count + 1];
    for (size_t i = 0; i < pass->stream_count; i++) {
        const struct eddy_value *vector = pass->vectors[i];
        size_t size = vector ? eddy_type_size(vector->type) : 0;
        streams[i] = (struct eddy_stream){vector ? (char *)vector->cells + first * size : NULL, size};
    }
    EDDY_TRY((pass->emits ? kernel->emit : kernel->step)(kernel, states, streams, count, task->err));
    for (size_t i = pass->first_output; i < pass->stream_count; i++) {
        if (pass->vectors[i] && eddy_type_is_span(pass->vectors[i]->type)) {
            pthread_mutex_lock(&pass->spans);
            eddy_vector_own_spans(pass->vectors[i], first, count);
            pthread_mutex_unlock(&pass->spans);
        }
    }
    return 0;
}

static int run_with_state(struct pass *pass, const struct eddy_task *task, char *state, size_t first, size_t end)
{
    for (; first < end; first += PIECE_ROWS)
        EDDY_TRY(run_piece(pass, task, &state, first, MIN(end - first, PIECE_ROWS)));
    return 0;
}

static int run_with_one_state(void *context, const struct eddy_task *task)
{
    struct pass *pass = context;
    return run_with_state(pass, task, pass->stage->states, task->first, task->end);
}

static int run_with_own_states(void *context, const struct eddy_task *task)
{
    struct pass *pass = context;
    char *states[PIECE_ROWS], *all = pass->stage->states;
    size_t size = pass->stage->kernel->state_size;
    const uint32_t *ids = pass->ids;
    for (size_t first = task->first; first < task->end; first += PIECE_ROWS) {
        size_t count = MIN(task->end - first, PIECE_ROWS);
        for (size_t i = 0; i < count; i++)
            states[i] = all + (ids ? ids[first + i] : first + i) * size;
        EDDY_TRY(run_piece(pass, task, states, first, count));
    }
    return 0;
}

/* Takes the groups that begin among the task's rows. One state serves each in turn, and so stays in the cache. */
static int run_each_group(void *context, const struct eddy_task *task)
{
    struct pass *pass = context;
    const struct eddy_kernel *kernel = pass->stage->kernel;
    const uint32_t *starts = pass->groups->starts;
    char *state = eddy_alloc_lines(kernel->state_size);
    int status = 0;
    for (size_t i = eddy_run_at(starts, pass->groups->count, task->first); starts[i] < task->end && status == 0; i++) {
        eddy_kernel_reset(kernel, state);
        status = run_with_state(pass, task, state, starts[i], starts[i + 1]);
    }
    eddy_kernel_release(kernel, state);
    free(state);
    return status;
}

int eddy_pass_rows(struct eddy_stage *stage, struct eddy_view *view, const struct eddy_groups *groups)
{
    struct pass pass;
    begin_pass(&pass, stage, view, 1);
    make_results(&pass);
    pass.groups = groups;
    if (stage->kernel->state_size == 0)
        return finish_by_rows(&pass, threads_for(&pass), run_with_one_state);
    return groups ? finish_by_rows(&pass, groups->count > 1 ? threads_for(&pass) : 1, run_each_group)
                  : finish_by_rows(&pass, 1, run_with_one_state);
}

int eddy_pass_emit(struct eddy_stage *stage, const struct eddy_groups *groups)
{
    struct pass pass;
    begin_pass(&pass, stage, NULL, groups ? groups->count : 1);
    for (size_t k = stage->input_count; groups && k < pass.first_output; k++)
        pass.vectors[k] = groups->keys->items[k - stage->input_count];
    make_results(&pass);
    pass.ids = groups && groups->numbers ? groups->numbers->cells : NULL;
    /* States with buffers hold their rows, which a median, say, only now looks at. */
    bool holds_rows = stage->kernel->buffer_count > 0 && !stage->kernel->impure;
    size_t threads = holds_rows && pass.rows > 1 ? eddy_threads_for(stage->rows_seen) : threads_for(&pass);
    if (holds_rows && !stage->kernel->fallible)
        return finish_pass(&pass, threads, pass.rows, eddy_grain_for(pass.rows, 64 * threads), run_with_own_states);
    return finish_by_rows(&pass, threads, run_with_own_states);
}

/* Takes the rows whose ids lie within the bounds of this task, gathered from each piece. */
static int take_own_groups(void *context, const struct eddy_task *task)
{
    struct pass *pass = context;
    struct eddy_kernel *kernel = pass->kernels[task->thread];
    uint32_t low = pass->bounds[task->number], width = pass->bounds[task->number + 1] - low, picked[PIECE_ROWS];
    const uint32_t *ids = pass->ids;
    size_t input_count = pass->stage->input_count, size = kernel->state_size;
    struct eddy_stream *streams = eddy_alloc(pass->stream_count, sizeof *streams);
    eddy_cell *room = eddy_realloc(NULL, input_count * PIECE_ROWS, sizeof *room);
    char *states[PIECE_ROWS], *all = pass->stage->states;
    for (size_t first = 0; first < pass->rows; first += PIECE_ROWS) {
        size_t count = 0;
#pragma GCC unroll 4
        for (size_t row = first, end = MIN(first + PIECE_ROWS, pass->rows); row < end; row++) {
            picked[count] = (uint32_t)row;
            count += ids[row] - low < width;
        }
        for (size_t i = 0; i < count; i++)
            states[i] = all + ids[picked[i]] * size;
        for (size_t k = 0; k < input_count; k++) {
            streams[k] = (struct eddy_stream){(char *)(room + k * PIECE_ROWS), eddy_type_size(pass->vectors[k]->type)};
            eddy_gather_cells(streams[k].first, pass->vectors[k], picked, count);
        }
        kernel->step(kernel, states, streams, count, task->err);
    }
    free(room);
    free(streams);
    return 0;
}

/* Cuts the ids where a sample says that each thread gets as many rows. */
static void share_out_ids(struct pass *pass, size_t threads, size_t group_count)
{
    EDDY_HELD struct eddy_value *sample = eddy_vector_new(EDDY_INT, SAMPLED_IDS);
    EDDY_HELD struct eddy_value *order = eddy_first_integers(SAMPLED_IDS);
    uint32_t *ids = sample->cells;
    for (size_t i = 0; i < SAMPLED_IDS; i++)
        ids[i] = pass->ids[i * pass->rows / SAMPLED_IDS];
    eddy_sort_positions(order->cells, SAMPLED_IDS, &sample, NULL, 1);
    for (size_t i = 0; i < threads; i++)
        pass->bounds[i] = i > 0 ? ids[((uint32_t *)order->cells)[i * SAMPLED_IDS / threads]] : 0;
    pass->bounds[threads] = (uint32_t)group_count;
}

size_t eddy_stage_fewest_threads(const struct eddy_stage *stage, size_t group_count)
{
    /* Picking out its rows costs a thread about as much as light aggregates whose states stay in the cache. */
    const struct eddy_kernel *kernel = stage->kernel;
    return !kernel || (kernel->buffer_count == 0 && kernel->state_size < 96 && group_count < 16384) ? 4 : 2;
}

int eddy_stage_take(struct eddy_stage *stage, struct eddy_view *view, const uint32_t *ids, size_t group_count)
{
    if (!stage->kernel)
        return 0;
    struct pass pass;
    begin_pass(&pass, stage, view, group_count);
    pass.ids = ids;
    /* The states of few groups would share cache lines. */
    size_t useful = MIN(group_count / 32, MOST_OWNERS);
    size_t threads = useful > 1 && stage->query->in_memory && !stage->kernel->fallible ? threads_for(&pass) : 1;
    if (MIN(threads, useful) < eddy_stage_fewest_threads(stage, group_count))
        return finish_by_rows(&pass, 1, ids ? run_with_own_states : run_with_one_state);
    threads = MIN(threads, useful);
    share_out_ids(&pass, threads, group_count);
    return finish_pass(&pass, threads, threads, 1, take_own_groups);
}

/* Takes the groups that begin among the task's rows. */
static int take_whole_groups(void *context, const struct eddy_task *task)
{
    const struct pass *pass = context;
    const struct eddy_groups *groups = pass->groups;
    struct eddy_task widened = *task;
    widened.first = groups->starts[eddy_run_at(groups->starts, groups->count, task->first)];
    widened.end = groups->starts[eddy_run_at(groups->starts, groups->count, task->end)];
    return run_with_own_states(context, &widened);
}

int eddy_stage_take_runs(struct eddy_stage *stage, struct eddy_view *view, const struct eddy_groups *groups)
{
    if (!stage->kernel)
        return 0;
    EDDY_HELD struct eddy_value *numbers = eddy_first_integers(groups->count);
    EDDY_HELD struct eddy_value *ids = eddy_vector_expand(numbers, groups->starts);
    struct pass pass;
    begin_pass(&pass, stage, view, groups->count);
    pass.ids = ids->cells;
    pass.groups = groups;
    return finish_pass(&pass, threads_for(&pass), pass.rows, EDDY_TASK_ROWS, take_whole_groups);
}
