/* Random definitions, rows, batches and restarts against a model that lists every window and keeps every row. */
#include "tests/engines/rig.h"

#include <sys/param.h>

enum { KEYS = 4, ROWS = 150, WINDOWS = 4096, TRIALS = 400, DAY = 86400, NONE = -1 };
enum kind { SERIES, DAILY, BUCKET, SESSION };
enum fill { NO_FILL, FILL_NULL, FILL_LAST };

struct tick {
    int32_t time, key;
    int64_t qty;
};

struct definition {
    enum kind kind;
    int step, steps, short_steps; /* the last is 0, or a second window size */
    int force, delay, update, sub_from, sub_to;
    bool right, labels_start;
    enum { MERGED, GATHERED, REPLAYED, IN_ANY_ORDER } method;
    enum fill fill;
    bool night, merges_end, merges_last, merges_break, keeps_keys;
};

struct window {
    int first, end, past, start, label, run_first;
};

struct model {
    struct definition is;
    struct window windows[WINDOWS];
    int window_count, day_start;
    struct key {
        bool exists, unreported, reported;
        int newest, next; /* its oldest open window, or NONE */
        int count, own[ROWS];
        int64_t qty[ROWS];
        char last[96];
        struct eddy_buffer out;
    } keys[KEYS];
    struct eddy_buffer rejected;
};

static void add_window(struct model *model, struct window window)
{
    assert_true(model->window_count < WINDOWS);
    model->windows[model->window_count++] = window;
}

static void list_grid(struct model *model, int time)
{
    static const int sizes[] = {0, 2, 2, 3, 5, 5, 10, 10};
    const struct definition *is = &model->is;
    int origin = time / sizes[is->step] * sizes[is->step];
    for (int start = origin - 40 * is->step; model->window_count < WINDOWS; start += is->step) {
        int end = start + (is->sub_to ? is->sub_to : is->step);
        int label = is->labels_start && !is->sub_to ? end - is->steps * is->step : end;
        add_window(model, (struct window){start + is->sub_from + is->right, end, end + is->right, start, label, 0});
    }
}

/* Walks the trading seconds of one session, or of two that are joined. */
static void list_stretch(struct model *model, int midnight, const int *times, int session_count)
{
    const struct definition *is = &model->is;
    int seconds[100], count = 0, run_first = model->window_count;
    for (int i = 0; i < session_count; i++)
        for (int second = times[2 * i]; second < times[2 * i + 1]; second++)
            seconds[count++] = midnight + second;
    for (int at = 0, stop; at < count; at = stop) {
        int full = MIN(at + is->step, count);
        stop = is->merges_last && count - full < is->step ? count : full;
        int end = seconds[stop - 1] + 1, holds_end = is->right || (is->merges_end && stop == count);
        int label = is->labels_start ? seconds[at] - (is->steps - 1) * is->step : seconds[full - 1] + 1;
        add_window(model, (struct window){0, end, end + holds_end, seconds[at], label, run_first});
    }
}

static int summarize(const struct model *model, const struct key *key, int last, int steps, char *text)
{
    int64_t sum = 0, first = 0, latest = 0;
    int count = 0, from = model->is.kind == SESSION ? last : MAX(last - steps + 1, model->windows[last].run_first);
    for (int i = 0; i < key->count; i++) {
        if (key->own[i] >= from && key->own[i] <= last) {
            first = count++ ? first : key->qty[i];
            sum += latest = key->qty[i];
        }
    }
    sprintf(text, count ? "%jd,%jd,%jd,%d" : ",,,", (intmax_t)sum, (intmax_t)first, (intmax_t)latest, count);
    return count;
}

static void write_window(struct model *model, struct key *key, int index, int label)
{
    const struct definition *is = &model->is;
    char text[96];
    int count = summarize(model, key, index, is->steps, text);
    if (is->short_steps)
        summarize(model, key, index, is->short_steps, stpcpy(text + strlen(text), ","));
    if (count)
        strcpy(key->last, text);
    if (count || is->fill)
        eddy_buffer_printf(&key->out, "%d,%td,%s\n", label, key - model->keys,
                           !count && is->fill == FILL_LAST ? key->last : text);
}

static void close_next(struct model *model, struct key *key)
{
    if (!key->reported)
        write_window(model, key, key->next, model->windows[key->next].label);
    key->next++;
    key->reported = key->unreported = false;
}

static bool closes(const struct model *model, int index, int time, int delay)
{
    return index < model->window_count && time >= model->windows[index].past &&
           time >= model->windows[index].end + delay;
}

static void close_due(struct model *model, struct key *key, int time, int delay)
{
    while (key->exists && key->next != NONE && closes(model, key->next, time, delay))
        close_next(model, key);
}

static void reject(struct model *model, struct tick tick)
{
    eddy_buffer_printf(&model->rejected, "%jd\n", (intmax_t)tick.qty);
}

static void join(struct key *key, int index, struct tick tick)
{
    key->own[key->count] = index;
    key->qty[key->count++] = tick.qty;
    key->newest = key->exists ? MAX(key->newest, tick.time) : tick.time;
    key->next = key->exists && key->next != NONE ? MIN(key->next, index) : index;
    key->exists = key->unreported = true;
    key->reported = false;
}

static bool admit_to_day(struct model *model, int time)
{
    static const int by_day[] = {34200, 34225, 34240, 34267}, by_night[] = {DAY - 20, DAY + 13, DAY + 30, DAY + 50};
    const int *times = model->is.night ? by_night : by_day;
    int offset = model->is.night ? times[0] : 0, start = (time - offset) / DAY * DAY + offset;
    if (start <= model->day_start)
        return start == model->day_start;
    for (struct key *key = model->keys; key < model->keys + KEYS && !model->is.keeps_keys; key++) {
        close_due(model, key, INT32_MAX, 0);
        *key = (struct key){.out = key->out};
    }
    model->day_start = start;
    list_stretch(model, start - offset, times, 1 + model->is.merges_break);
    if (!model->is.merges_break)
        list_stretch(model, start - offset, times + 2, 1);
    return true;
}

static int own_window(const struct model *model, int time)
{
    int index = 0;
    while (closes(model, index, time, 0))
        index++;
    return index;
}

static void report_if_later(struct model *model, struct key *key, int time, int start, int label)
{
    int update = model->is.update, shift = 1000 * MAX(update, 1) - start - model->is.right;
    if (update > 0 && key->unreported && (time + shift) / update > (key->newest + shift) / update)
        write_window(model, key, key->next, label);
}

static void take_on_grid(struct model *model, struct tick tick)
{
    const struct definition *is = &model->is;
    struct key *key = &model->keys[tick.key];
    if (is->kind == SERIES && model->window_count == 0)
        list_grid(model, tick.time);
    if (is->kind == DAILY && !admit_to_day(model, tick.time))
        return reject(model, tick);
    int own = own_window(model, tick.time);
    if (key->exists &&
        (is->delay ? closes(model, own, key->newest, is->delay) : tick.time < key->newest || own < key->next))
        return reject(model, tick);
    close_due(model, key, tick.time, is->delay);
    if (own == model->window_count || tick.time < model->windows[own].first) {
        reject(model, tick);
        key->newest = MAX(key->newest, tick.time);
    } else {
        report_if_later(model, key, tick.time, model->windows[own].start, model->windows[own].label);
        join(key, own, tick);
    }
    for (key = model->keys; key < model->keys + KEYS && is->force != NONE; key++)
        close_due(model, key, tick.time, is->force);
}

static void list_buckets(struct model *model)
{
    static const int cuts[] = {34200, 34210, 34211, 34230, 34265};
    for (int midnight = 0; midnight < 400 * DAY; midnight += DAY) {
        for (size_t i = 0; i + 1 < EDDY_COUNT(cuts); i++) {
            int start = midnight + cuts[i], end = midnight + cuts[i + 1], right = model->is.right;
            add_window(model, (struct window){start + right, end, end + right, start,
                                              model->is.labels_start ? start : end, 0});
        }
    }
}

static void take_in_bucket(struct model *model, struct tick tick)
{
    struct key *key = &model->keys[tick.key];
    if (key->exists && tick.time < key->newest)
        return reject(model, tick);
    int own = own_window(model, tick.time);
    while (key->exists && key->next != NONE && key->next < own) {
        int day = model->windows[key->next].start / DAY;
        if (day == key->newest / DAY || day == tick.time / DAY)
            close_next(model, key);
        else
            key->next++;
    }
    if (!key->exists)
        key->next = NONE;
    key->exists = true;
    key->newest = tick.time;
    if (tick.time < model->windows[own].first || own < key->next)
        return reject(model, tick);
    join(key, own, tick);
    close_due(model, key, tick.time + 1, 0);
}

/* A key numbers its own sessions, and `starts` has the first time of each open one. */
static void take_in_session(struct model *model, struct tick tick, int *starts)
{
    struct key *key = &model->keys[tick.key];
    int *start = &starts[tick.key];
    if (key->exists && tick.time < key->newest)
        return reject(model, tick);
    if (key->exists && tick.time - key->newest >= model->is.step) {
        write_window(model, key, key->next++, model->is.labels_start ? *start : key->newest + model->is.step);
        *start = tick.time;
    } else if (key->exists) {
        report_if_later(model, key, tick.time, *start, *start);
    } else {
        *start = tick.time;
    }
    join(key, key->next, tick);
}

static void flush_model(struct model *model, const int *starts)
{
    for (struct key *key = model->keys; key < model->keys + KEYS; key++) {
        char text[96];
        if (model->is.kind == SESSION && key->exists)
            write_window(model, key, key->next,
                         model->is.labels_start ? starts[key - model->keys] : key->newest + model->is.step);
        int last = NONE;
        for (int i = key->next;
             model->is.kind != SESSION && key->count > 0 && i < model->window_count && i < key->next + 60; i++)
            last = summarize(model, key, i, model->is.steps, text) ? i : last;
        while (last != NONE && key->next <= last)
            close_next(model, key);
    }
}

static struct definition draw_definition(enum kind kind, uint64_t *seed)
{
    struct definition is = {.kind = kind, .step = 1 + (int)draw(seed, 7), .steps = 1, .force = NONE, .update = NONE};
    is.labels_start = draw(seed, 3) == 0;
    is.method = draw(seed, 4);
    if (kind == SESSION) {
        is.update = is.labels_start && draw(seed, 2) ? 1 + (int)draw(seed, 4) : NONE;
        return is;
    }
    is.right = draw(seed, 3) == 0;
    is.fill = draw(seed, 2) ? NO_FILL : draw(seed, 2) ? FILL_NULL : FILL_LAST;
    if (kind == BUCKET)
        return is;
    is.steps = draw(seed, 2) ? 1 : 2 + (int)draw(seed, 6);
    is.short_steps = !is.labels_start && draw(seed, 3) == 0 ? 1 + (int)draw(seed, (uint64_t)is.steps) : 0;
    uint64_t trigger = draw(seed, 4);
    is.force = trigger == 0 ? (int)draw(seed, 9) : NONE;
    is.delay = trigger == 1 ? 1 + (int)draw(seed, 12) : 0;
    is.update = trigger != 2 ? NONE : is.step % 2 == 0 ? 2 : 1;
    if (kind == SERIES && is.steps == 1 && is.update == NONE && draw(seed, 2)) {
        is.sub_from = (int)draw(seed, (uint64_t)is.step);
        is.sub_to = is.sub_from + 1 + (int)draw(seed, (uint64_t)(is.step - is.sub_from));
    }
    bool *flags[] = {&is.night, &is.merges_end, &is.merges_last, &is.merges_break, &is.keeps_keys};
    for (size_t i = 0; i < EDDY_COUNT(flags) && kind == DAILY; i++)
        *flags[i] = draw(seed, 2);
    return is;
}

static void spell_definition(const struct definition *is, struct eddy_buffer *text)
{
    static const char *const kinds[] = {"TimeSeries", "DailyTimeSeries", "TimeBucket", "SessionWindow"};
    /* A median keeps every value, and a state function cannot be merged from steps at all. Quantities only rise. */
    const char *metrics = (const char *[]){"<[sum(qty), first(qty), last(qty), count(qty)]>",
                                           "<[sum(qty), first(qty), last(qty), count(qty) + 0 * med(qty)]>",
                                           "<[last(cumsum(qty)), first(qty), last(qty), count(qty)]>",
                                           "<[sum(qty), min(qty), max(qty), count(qty)]>"}[is->method];
    eddy_buffer_printf(text,
                       "e = create%sEngine(name=`w, dummyTable=ticks, outputTable=out, timeColumn=`time, keyColumn=`k",
                       kinds[is->kind]);
    eddy_buffer_printf(text, is->short_steps ? ", metrics=(%s, %s)" : ", metrics=%s", metrics, metrics);
    if (is->kind == SESSION)
        eddy_buffer_printf(text, ", sessionGap=%d, useSessionStartTime=%d", is->step, is->labels_start);
    else
        eddy_buffer_printf(text, ", useWindowStartTime=%d, closed=`%s, fill=\"%s\"", is->labels_start,
                           is->right ? "right" : "left",
                           is->fill == NO_FILL     ? "none"
                           : is->fill == FILL_NULL ? "null"
                                                   : "ffill");
    if (is->kind == BUCKET)
        eddy_buffer_printf(text, ", timeCutPoints=09:30:00 09:30:10 09:30:11 09:30:30 09:31:05");
    if (is->kind <= DAILY)
        eddy_buffer_printf(text,
                           is->short_steps ? ", step=%d, acceptedDelay=%d, windowSize=[%d, %d]"
                                           : ", step=%d, acceptedDelay=%d, windowSize=%d",
                           is->step, is->delay, is->steps * is->step, is->short_steps * is->step);
    if (is->force != NONE)
        eddy_buffer_printf(text, ", forceTriggerTime=%d", is->force);
    if (is->update != NONE)
        eddy_buffer_printf(text, ", updateTime=%d", is->update);
    if (is->sub_to)
        eddy_buffer_printf(text, ", subWindow=%d:%d", is->sub_from, is->sub_to);
    if (is->kind == DAILY)
        eddy_buffer_printf(text, ", %s, mergeSessionEnd=%d, mergeLastWindow=%d, mergeSession=[%s], keyPurgeDaily=%d",
                           is->night ? "sessionBegin=23:59:40 00:00:30, sessionEnd=00:00:13 00:00:50"
                                     : "sessionBegin=09:30:00 09:30:40, sessionEnd=09:30:25 09:31:07",
                           is->merges_end, is->merges_last, is->merges_break ? "true" : "false", !is->keeps_keys);
    eddy_buffer_printf(text, ")");
}

/* Times creep up with jitter, pauses and, where days matter, jumps to a later day. One key is rare. */
static void draw_ticks(const struct definition *is, uint64_t *seed, struct tick *ticks)
{
    int open = (is->night ? DAY - 20 : 34200) - 8, day = 3, clock = 0;
    for (int i = 0; i < ROWS; i++) {
        clock += draw(seed, 20) == 0 ? (int)draw(seed, 25) : (int)draw(seed, 3);
        if (clock > 85 && (is->kind == DAILY || is->kind == BUCKET)) {
            day += 1 + (int)draw(seed, 3);
            clock = 0;
        }
        int jitter = draw(seed, 5) == 0 ? (int)draw(seed, 14) : 0;
        int key = draw(seed, 15) == 0 ? KEYS - 1 : (int)draw(seed, KEYS - 1);
        ticks[i] = (struct tick){day * DAY + open + clock - jitter, key, 1000 * i + (int64_t)draw(seed, 1000)};
    }
}

static void feed_columns(struct rig *rig, const struct tick *ticks, size_t count)
{
    struct eddy_value *columns[] = {eddy_vector_new(EDDY_DATETIME, count), eddy_vector_new(EDDY_INT, count),
                                    eddy_vector_new(EDDY_LONG, count)};
    for (size_t i = 0; i < count; i++) {
        ((int32_t *)columns[0]->cells)[i] = ticks[i].time;
        ((int32_t *)columns[1]->cells)[i] = ticks[i].key;
        ((int64_t *)columns[2]->cells)[i] = ticks[i].qty;
    }
    struct eddy_value *batch EDDY_HELD = eddy_table_of((const char *[]){"time", "k", "qty"}, columns, 3, &rig->err);
    eddy_eval_set_variable(rig->eval, "batch", batch);
    rig_run(rig, "e.append!(batch)");
    for (size_t i = 0; i < EDDY_COUNT(columns); i++)
        eddy_unref(columns[i]);
}

static void check_trial(enum kind kind, uint64_t seed, bool compiled)
{
    setenv("EDDY_EXECUTOR", compiled ? "compiled" : "interpreted", 1);
    struct model *model = eddy_alloc(1, sizeof *model);
    struct tick ticks[ROWS];
    int starts[KEYS] = {0};
    model->is = draw_definition(kind, &seed);
    if (compiled) { /* few kernels then serve all trials */
        model->is.short_steps = 0;
        model->is.step = kind == SESSION ? 4 : model->is.step;
    }
    draw_ticks(&model->is, &seed, ticks);
    if (kind == BUCKET)
        list_buckets(model);
    for (struct tick *tick = ticks; tick < ticks + ROWS; tick++)
        kind == SESSION  ? take_in_session(model, *tick, starts)
        : kind == BUCKET ? take_in_bucket(model, *tick)
                         : take_on_grid(model, *tick);
    flush_model(model, starts);

    struct rig *rig = rig_new();
    struct eddy_buffer create = {0}, expected = {0};
    spell_definition(&model->is, &create);
    int metrics = model->is.short_steps ? 8 : 4;
    rig_run(rig,
            "ticks = table(1:0, `time`k`qty, [DATETIME, INT, LONG])\n"
            "out = table(1:0, `time`k join (\"m\" + string(1..%d)), [DATETIME, INT] join take(LONG, %d))\n%s",
            metrics, metrics, create.data);
    for (size_t done = 0, count; done < ROWS; done += count) {
        count = 1 + draw(&seed, draw(&seed, 2) ? ROWS - done : MIN(ROWS - done, 3));
        if (draw(&seed, 2))
            rig_feed(rig, "w", 0, ticks + done, count);
        else
            feed_columns(rig, ticks + done, count);
        if (draw(&seed, 4) == 0)
            rig_restart(rig, "w", create.data);
    }
    rig_run(rig, "flushStreamEngine(e)");
    assert_int_equal(rig_counts(rig, "w").open_windows, 0);
    for (struct key *key = model->keys; key < model->keys + KEYS; key++) {
        eddy_buffer_printf(&expected, "%s", key->out.data ? key->out.data : "");
        eddy_buffer_free(&key->out);
    }
    const char *written =
        rig_rows(rig, metrics == 4 ? "select long(time) as t, k, m1, m2, m3, m4 from out order by k"
                                   : "select long(time) as t, k, m1, m2, m3, m4, m5, m6, m7, m8 from out order by k");
    size_t same = 0;
    while (written[same] && written[same] == expected.data[same])
        same++;
    same = written[same] == expected.data[same] ? SIZE_MAX : same - MIN(same, 60);
    if (same != SIZE_MAX)
        fail_msg("%s\nwrote\n%.160s\nin place of\n%.160s", create.data, written + same, expected.data + same);
    if (model->rejected.data)
        assert_string_equal(rig_rows(rig, "select qty from w_rejects"), model->rejected.data);
    else
        assert_int_equal(rig_counts(rig, "w").rejected, 0);
    rig_free(rig);
    eddy_buffer_free(&create);
    eddy_buffer_free(&expected);
    eddy_buffer_free(&model->rejected);
    free(model);
}

static void check_kind(enum kind kind, uint64_t trials)
{
    for (uint64_t seed = 1; seed <= trials; seed++)
        check_trial(kind, seed, seed % 4 == 0);
}

TEST(time_series_windows_match_the_model)
{
    check_kind(SERIES, TRIALS);
}

TEST(daily_windows_match_the_model)
{
    check_kind(DAILY, TRIALS);
}

TEST(buckets_match_the_model)
{
    check_kind(BUCKET, TRIALS / 8);
}

TEST(sessions_match_the_model)
{
    check_kind(SESSION, TRIALS / 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_series_windows_match_the_model),
        cmocka_unit_test(daily_windows_match_the_model),
        cmocka_unit_test(buckets_match_the_model),
        cmocka_unit_test(sessions_match_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
