#include "agent/replay/player.h"

#include "agent/history/history.h"
#include "agent/replay/jobs.h"
#include "agent/replay/merge.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>

#define LONGEST_NAP (50 * EDDY_NS_PER_MS)

/* The type in which cells of both compare, or EDDY_VOID. */
static eddy_type common_tie(eddy_type a, eddy_type b)
{
    enum eddy_family first = eddy_type_family(a), second = eddy_type_family(b);
    if (first == EDDY_FAMILY_ARRAY || a == b)
        return first == EDDY_FAMILY_ARRAY ? EDDY_VOID : a;
    if (first == second && (first == EDDY_FAMILY_TEXT || first == EDDY_FAMILY_INTEGER))
        return first == EDDY_FAMILY_TEXT ? EDDY_STRING : EDDY_LONG;
    bool numbers = (first == EDDY_FAMILY_INTEGER || first == EDDY_FAMILY_FLOATING) &&
                   (second == EDDY_FAMILY_INTEGER || second == EDDY_FAMILY_FLOATING);
    return numbers ? EDDY_DOUBLE : EDDY_VOID;
}

static int bind_tie(struct eddy_replay *replay, size_t tie, struct eddy_error *err)
{
    const char *name = replay->sort_columns[tie];
    const struct eddy_input *lacking = NULL;
    eddy_type type = EDDY_VOID;
    for (struct eddy_input *input = replay->inputs; input < replay->inputs + replay->input_count; input++) {
        const struct eddy_field *column = input->schema ? eddy_schema_find(input->schema, name) : NULL;
        input->ties[tie].column = column;
        if (input->schema && !column)
            lacking = input;
        if (column && (type = common_tie(type == EDDY_VOID ? column->type : type, column->type)) == EDDY_VOID)
            return eddy_fail(err, EINVAL, "sort column '%s' of %s is %s, which cannot be compared with the others",
                             name, input->owner, eddy_type_name(column->type).text);
    }
    if (type == EDDY_VOID && lacking && !eddy_schema_require(lacking->schema, name, lacking->owner, err))
        return eddy_error_prefix(err, "sortColumns");
    for (size_t i = 0; i < replay->input_count; i++)
        replay->inputs[i].ties[tie].type = type;
    return 0;
}

int eddy_replay_prepare(struct eddy_replay *replay, struct eddy_error *err)
{
    bool first = true;
    for (size_t i = 0; i < replay->input_count; i++) {
        struct eddy_input *input = &replay->inputs[i];
        EDDY_TRY(eddy_input_bind(input, replay->input_count > 1 ? i + 1 : 0, err));
        if (input->schema)
            replay->time_type = first ? input->line.type : eddy_common_time(replay->time_type, input->line.type);
        first &= !input->schema;
    }
    for (size_t i = 0; replay->time_type != EDDY_VOID && i < replay->input_count; i++)
        if (replay->inputs[i].schema)
            eddy_timeline_refine(&replay->inputs[i].line, replay->time_type);
    for (size_t tie = 0; tie < EDDY_MAX_TIES && replay->sort_columns[tie]; tie++)
        EDDY_TRY(bind_tie(replay, tie, err));
    return 0;
}

void eddy_replay_free(struct eddy_replay *replay)
{
    for (size_t i = 0; i < replay->input_count; i++)
        eddy_input_close(&replay->inputs[i]);
    for (size_t i = 0; i < replay->output_count; i++)
        eddy_sink_close(replay->outputs[i]);
    free(replay->inputs);
    free(replay->outputs);
}

/* EDDY_NULL_INT if it has no such value. */
static int64_t in_ns(const struct eddy_replay *replay, int64_t time)
{
    int64_t ns;
    bool overflows = __builtin_mul_overflow(time, eddy_type_unit_ns(replay->time_type), &ns);
    return overflows || time == EDDY_NULL_INT ? EDDY_NULL_INT : ns;
}

int eddy_replay_start_time(struct eddy_replay *replay, int64_t *ns, struct eddy_error *err)
{
    int64_t earliest = INT64_MAX;
    for (struct eddy_input *input = replay->inputs; input < replay->inputs + replay->input_count; input++) {
        EDDY_TRY(eddy_input_open(input, err));
        struct eddy_part part = eddy_whole_table;
        part.times = (struct eddy_log_range){MAX(input->times.low, EDDY_NULL_INT + 1), input->times.high};
        struct eddy_sorter sorter = {0};
        struct eddy_chunk chunk = {0};
        eddy_sorter_start(&sorter, &input->origins->store, &part, EDDY_GRAIN_ROWS);
        int status = eddy_sorter_next(&sorter, &chunk, err);
        if (status > 0)
            earliest = MIN(earliest, eddy_chunk_times(&chunk)[0]);
        eddy_chunk_free(&chunk);
        eddy_sorter_free(&sorter);
        EDDY_TRY(status);
    }
    if (in_ns(replay, earliest) != EDDY_NULL_INT && earliest != INT64_MAX)
        *ns = in_ns(replay, earliest);
    return 0;
}

struct player {
    struct eddy_replay *replay;
    struct eddy_merge merge;
    size_t batch_rows; /* at least, unless a piece ends */
    int64_t start, first_time;
};

/* Deadlines count from the start, so delays do not add up. */
static int sleep_until(struct player *player, double seconds, struct eddy_error *err)
{
    struct eddy_eval *eval = player->replay->eval;
    struct eddy_host *host = eval ? eddy_runtime_host(eddy_eval_runtime(eval)) : NULL;
    int64_t after = (int64_t)fmin(seconds * 1e9, 0x1p62);
    for (int64_t now; (now = eddy_monotonic_ns()) - player->start < after;) {
        int64_t nap = MIN(after - (now - player->start), LONGEST_NAP);
        EDDY_TRY(eddy_job_check(err));
        if (host && host->sleep) {
            EDDY_TRY(host->sleep(host, nap, err));
            /* A host cuts sleeps short while it passes over what was played before a crash. */
            player->start -= MAX(now + nap - eddy_monotonic_ns(), 0);
        } else {
            nanosleep(&(struct timespec){.tv_nsec = nap}, NULL);
        }
    }
    return 0;
}

static int await_turn(struct player *player, int64_t time, struct eddy_error *err)
{
    const struct eddy_replay *replay = player->replay;
    int64_t unit = eddy_type_unit_ns(replay->time_type);
    if (replay->batches == 0)
        player->start = eddy_monotonic_ns();
    if (player->first_time == EDDY_NULL_INT)
        player->first_time = time;
    if (replay->pace == EDDY_PACE_ROWS || replay->pace == EDDY_PACE_SPAN)
        EDDY_TRY(sleep_until(player, (double)replay->batches, err));
    else if (replay->pace == EDDY_PACE_PRECISE && time > player->first_time)
        EDDY_TRY(sleep_until(
            player, (double)((uint64_t)time - (uint64_t)player->first_time) * (double)unit / 1e9 / replay->rate, err));
    EDDY_TRY(eddy_job_check(err));
    return replay->guide ? replay->guide->before_batch(replay->guide, in_ns(replay, time), err) : 0;
}

static int gather(struct player *player, struct eddy_error *err)
{
    struct eddy_merge *merge = &player->merge;
    bool by_piece = player->replay->pace == EDDY_PACE_FULL;
    merge->piece_ended = false;
    struct eddy_error cancelled; /* which the next batch's turn reports */
    for (size_t left = player->batch_rows; left > 0;) {
        ssize_t taken = eddy_merge_take(merge, MIN(left, EDDY_CHUNK_ROWS), by_piece, err);
        EDDY_TRY((int)taken);
        left = taken == 0 || eddy_job_check(&cancelled) < 0 ? 0 : left - taken;
    }
    return eddy_merge_finish_time(merge, err);
}

static int play_batch(struct player *player, struct eddy_error *err)
{
    struct eddy_replay *replay = player->replay;
    EDDY_TRY(await_turn(player, player->merge.heap[0]->time, err));
    replay->batches++;
    int status = gather(player, err);
    for (size_t i = 0; i < replay->output_count; i++) {
        status = eddy_merge_end_batch(&player->merge, i, status, err);
        if (status > 0 && replay->guide)
            status = replay->guide->after_output(replay->guide, err);
    }
    return MIN(status, 0);
}

/* A log is never loaded whole, so neither is it one batch. */
static size_t full_batch_rows(const struct eddy_input *inputs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (eddy_history_is_log(inputs[i].value))
            return EDDY_CHUNK_ROWS - 1;
    return SIZE_MAX;
}

/* Piece 1 of each input, then piece 2. */
static int play_in_turns(struct player *player, struct eddy_error *err)
{
    struct eddy_merge *merge = &player->merge;
    for (;;) {
        const struct eddy_head *next = NULL;
        for (const struct eddy_head *head = merge->heads; head < merge->heads + merge->input_count; head++)
            if (head->chunk.count > 0 && (!next || head->piece < next->piece))
                next = head;
        if (!next)
            return 0;
        eddy_merge_single_out(merge, next->input);
        player->batch_rows = full_batch_rows(&merge->inputs[next->input], 1);
        EDDY_TRY(play_batch(player, err));
    }
}

/* Reads everything once, for the number of rows and the span of their times. */
static int size_scaled_batches(struct player *player, struct eddy_error *err)
{
    const struct eddy_replay *replay = player->replay;
    struct eddy_feed *feed = eddy_feed_open(replay->inputs, replay->input_count, replay->eval, replay->threads - 1);
    int64_t low = INT64_MAX, high = INT64_MIN;
    size_t rows = 0, piece;
    int status = 0;
    for (size_t i = 0; status >= 0 && i < replay->input_count; i++) {
        struct eddy_chunk chunk;
        while ((status = eddy_job_check(err)) >= 0 && (status = eddy_feed_next(feed, i, &chunk, &piece, err)) > 0) {
            const int64_t *times = eddy_chunk_times(&chunk), *first = times, last = times[chunk.count - 1];
            while (last != EDDY_NULL_INT && *first == EDDY_NULL_INT)
                first++;
            low = last == EDDY_NULL_INT ? low : MIN(low, *first);
            high = MAX(high, last);
            rows += chunk.count;
            eddy_chunk_free(&chunk);
        }
    }
    eddy_feed_close(feed);
    long double span = ((long double)high - low) * eddy_type_unit_ns(replay->time_type);
    long double size = high > low ? (long double)replay->rate * rows * EDDY_NS_PER_SECOND / span : rows;
    player->batch_rows = (size_t)fmaxl(fminl(size, rows), 1);
    return status;
}

static bool is_merged(const struct eddy_replay *replay)
{
    return replay->pace != EDDY_PACE_FULL || replay->output_count == 1 || !replay->in_turns;
}

int eddy_replay_check_times(const struct eddy_replay *replay, struct eddy_error *err)
{
    const struct eddy_input *first = NULL;
    for (const struct eddy_input *input = replay->inputs; input < replay->inputs + replay->input_count; input++) {
        if (!input->schema)
            continue;
        first = first ? first : input;
        if (is_merged(replay) && eddy_common_time(first->line.type, input->line.type) == EDDY_VOID)
            return eddy_fail(err, EINVAL, "the replay time of %s is %s, which cannot be merged with the %s of %s",
                             input->owner, eddy_type_name(input->line.type).text, eddy_type_name(first->line.type).text,
                             first->owner);
        if (replay->pace >= EDDY_PACE_SPAN && eddy_type_unit_ns(input->line.type) == 0)
            return eddy_fail(err, EINVAL, "this pace follows the data's clock, but column '%s' of %s is %s",
                             input->line.time->name, input->owner, eddy_type_name(input->line.type).text);
    }
    return 0;
}

int eddy_replay_play(struct eddy_replay *replay, struct eddy_error *err)
{
    bool merges = is_merged(replay);
    EDDY_TRY(eddy_replay_check_times(replay, err));
    for (struct eddy_input *input = replay->inputs; input < replay->inputs + replay->input_count; input++)
        if (input->schema)
            EDDY_TRY(eddy_input_aim(input, replay->outputs[input->output]->schema, err));
    for (size_t i = 0; i < replay->input_count; i++)
        EDDY_TRY(eddy_input_open(&replay->inputs[i], err));
    struct player player = {.replay = replay, .batch_rows = 1, .first_time = EDDY_NULL_INT};
    if (replay->pace == EDDY_PACE_FULL)
        player.batch_rows = full_batch_rows(replay->inputs, replay->input_count);
    else if (replay->pace == EDDY_PACE_ROWS)
        player.batch_rows = (size_t)fmin(replay->rate, 0x1p62);
    else if (replay->pace == EDDY_PACE_SPAN)
        EDDY_TRY(size_scaled_batches(&player, err));

    /* A thread that keeps a pace cannot also load. With a guide it must: symbols then get the same ids every run. */
    size_t threads = replay->guide ? 0 : replay->threads - (replay->pace == EDDY_PACE_FULL);
    player.merge =
        (struct eddy_merge){.feed = eddy_feed_open(replay->inputs, replay->input_count, replay->eval, threads),
                            .inputs = replay->inputs,
                            .outputs = replay->outputs,
                            .input_count = replay->input_count,
                            .output_count = replay->output_count};
    int slack = prctl(PR_GET_TIMERSLACK);
    prctl(PR_SET_TIMERSLACK, 1UL);
    int status = eddy_merge_open(&player.merge, err);
    if (status >= 0 && !merges)
        status = play_in_turns(&player, err);
    while (status >= 0 && merges && player.merge.heap_count > 0)
        status = play_batch(&player, err);
    prctl(PR_SET_TIMERSLACK, (unsigned long)slack);
    eddy_merge_close(&player.merge);
    eddy_feed_close(player.merge.feed);
    return status;
}
