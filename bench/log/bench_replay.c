/* Replay from stored tables into a ring, on one core; the error of precise pacing; and whether memory stays flat.
 * It leaves the three tables as CSV files, for peers.py.
 * usage: bench_replay FOLDER */
#include "agent/history/history.h"
#include "agent/replay/player.h"
#include "base/text/codec.h"
#include "bench/log/ticks.h"
#include "bench/percentile.h"
#include "ringbuf/writer.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>

enum { TABLES = 3, ROWS = 3000000, RUN = 1000, ROUNDS = 3, PACED_ROWS = 2000, PACED_SLOWDOWN = 100 };

static const char *const names[TABLES] = {"a", "b", "c"};

static struct eddy_value *store(const char *name, size_t rows)
{
    char *path = eddy_history_path(space, "dfs://bench", name, &err);
    struct eddy_log_options options = {&tick_schema, eddy_process_symbols(), .atomic = true};
    struct eddy_log_writer *writer = eddy_log_writer_open(path, &options, &err);
    check(writer, err.message);
    int64_t time = OPENING;
    for (size_t done = 0; done < rows; done += RUN) {
        struct tick ticks[RUN];
        struct eddy_rows run = {(char *)next_ticks(ticks, RUN, &time), sizeof *ticks, RUN};
        check(eddy_log_append(writer, &run, NULL, &err) == 0, err.message);
    }
    check(eddy_log_flush(writer, true, &err) == 0, err.message);
    eddy_log_writer_close(writer);
    free(path);
    return eddy_history_load(&(struct eddy_history){.space = space}, "dfs://bench", name, &err);
}

static void export(struct eddy_value *table, const char *name)
{
    char *path = eddy_format("%s/%s.csv", eddy_namespace_data(space), name);
    FILE *out = fopen(path, "w");
    struct eddy_sink *printer = eddy_printer_open(out, EDDY_FORMAT_CSV, &tick_schema, &err);
    check(eddy_sink_finish(printer, eddy_table_scan(table, &(struct eddy_scan){0}, printer, &err), &err) == 0,
          err.message);
    eddy_sink_close(printer);
    fclose(out);
    free(path);
}

/* Into a new ring, which nobody reads. */
static double play(struct eddy_replay replay, struct eddy_value *const *tables, size_t count, bool mixed)
{
    struct eddy_schema envelope = {0};
    eddy_schema_add(&envelope, "time", EDDY_NANOTIMESTAMP, &err);
    eddy_schema_add(&envelope, "source", EDDY_SYMBOL, &err);
    eddy_schema_add(&envelope, "row", EDDY_BLOB, &err);
    struct eddy_ring_definition definition = {.schema = mixed ? &envelope : &tick_schema};
    struct eddy_ring *ring = eddy_ring_create(space, "ticks", &definition, NULL, &err);
    struct eddy_ring_writer_options options = {.timeout = EDDY_NEVER};
    struct eddy_ring_writer *writer = ring ? eddy_ring_writer_open(ring, &options, &err) : NULL;
    check(writer, err.message);
    replay.inputs = eddy_alloc(replay.input_count = count, sizeof *replay.inputs);
    for (size_t i = 0; i < count; i++)
        replay.inputs[i] = (struct eddy_input){.value = tables[i], .name = mixed ? names[i] : NULL};
    replay.outputs = eddy_alloc(replay.output_count = replay.threads = 1, sizeof *replay.outputs);
    replay.outputs[0] = eddy_ring_writer_sink(writer);
    int64_t start = eddy_monotonic_ns();
    check(eddy_replay_prepare(&replay, &err) == 0 && eddy_replay_play(&replay, &err) == 0, err.message);
    double rate = rate_since(start, eddy_ring_head(ring));
    eddy_replay_free(&replay);
    eddy_ring_close(ring);
    eddy_ring_drop(space, "ticks", 0, &err);
    eddy_schema_free(&envelope);
    return rate;
}

static struct stopwatch {
    struct eddy_replay_guide guide;
    int64_t start, first_time, time;
    double late[PACED_ROWS]; /* in microseconds */
    size_t count;
} watch;

static int note_time(struct eddy_replay_guide *guide, int64_t time, struct eddy_error *error)
{
    (void)guide, (void)error;
    if (watch.count == 0) {
        watch.start = eddy_monotonic_ns();
        watch.first_time = time;
    }
    watch.time = time;
    return 0;
}

static int note_arrival(struct eddy_replay_guide *guide, struct eddy_error *error)
{
    (void)guide, (void)error;
    watch.late[watch.count++] =
        (double)(eddy_monotonic_ns() - watch.start - (watch.time - watch.first_time) * PACED_SLOWDOWN) / 1e3;
    return 0;
}

static void print_lateness(const char *who)
{
    static const struct {
        const char *unit;
        double fraction;
    } tails[] = {{"us p50", 0.5}, {"us p90", 0.9}, {"us p99", 0.99}, {"us p99.9", 0.999}};
    const char *workload = "Lateness of a precise replay";
    size_t tenth = watch.count / 10;
    double drifted = median_of(watch.late + watch.count - tenth, tenth);
    figure_print((struct figure){workload, "script", "us, median of the last tenth"}, who, MAX(drifted, 0), 0);
    for (size_t i = 0; i < EDDY_COUNT(tails); i++)
        figure_print((struct figure){workload, "script", tails[i].unit}, who,
                     MAX(percentile(watch.late, watch.count, tails[i].fraction), 0), 0);
}

static void sleep_to_each_row(void)
{
    watch.count = 0;
    prctl(PR_SET_TIMERSLACK, 1);
    for (int64_t time = OPENING; watch.count < PACED_ROWS; note_arrival(NULL, NULL)) {
        note_time(NULL, next_ticks(&(struct tick){0}, 1, &time)->time, NULL);
        int64_t due = watch.start + (time - watch.first_time) * PACED_SLOWDOWN;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){due / EDDY_NS_PER_SECOND, due % EDDY_NS_PER_SECOND}, NULL);
    }
}

static void measure_pace(void)
{
    struct eddy_value *table = store("paced", PACED_ROWS);
    watch.guide = (struct eddy_replay_guide){note_time, note_arrival};
    play((struct eddy_replay){.pace = EDDY_PACE_PRECISE, .rate = 1.0 / PACED_SLOWDOWN, .guide = &watch.guide}, &table,
         1, false);
    print_lateness("Eddy");
    sleep_to_each_row();
    print_lateness("A loop of clock_nanosleep");
}

int main(int argc, char **argv)
{
    check(argc == 2, "usage: bench_replay FOLDER");
    open_bench(argv[1]);
    struct eddy_replay full_speed = {0};
    struct eddy_value *tables[TABLES];
    for (size_t i = 0; i < TABLES; i++)
        tables[i] = store(names[i], ROWS);
    play(full_speed, tables, 1, false);
    double small = peak_megabytes();
    struct eddy_value *large = store("large", 10 * ROWS);
    play(full_speed, &large, 1, false);
    print_peaks("Peak memory: replay, after 30 M rows", "script", small, peak_megabytes());
    struct figure one = {"Replaying one stored table", "script", "M rows/s"};
    struct figure three = {"Replaying three stored tables in time order", "script", "M rows/s"};
    for (int round = 0; round < ROUNDS; round++) {
        figure_print(one, "Eddy", play(full_speed, tables, 1, false), 0);
        figure_print(three, "Eddy", play(full_speed, tables, TABLES, false), 0);
        figure_print(three, "Eddy, as a mixed stream", play(full_speed, tables, TABLES, true), 0);
    }
    measure_pace();
    for (size_t i = 0; i < TABLES; i++)
        export(tables[i], names[i]);
    return 0;
}
