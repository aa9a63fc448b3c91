#include "bench/transport/scores.h"

#include "bench/figure.h"
#include "bench/percentile.h"

#include <string.h>

/* Cores that share a cache bounce a line in about half of this, and those that do not in about twice. */
#define FAR_FLOOR_NS 240.0

enum { MOST_COLUMNS = 5 };

static const struct columns {
    size_t count;
    const char *units[MOST_COLUMNS];
    double fractions[MOST_COLUMNS];
} columns_of[] = {
    [EDDY_BENCH_ROUND_TRIP] = {2, {"ns p50", "ns p99"}, {0.5, 0.99}},
    [EDDY_BENCH_THROUGHPUT] = {1, {"M rows/s"}, {0}},
    [EDDY_BENCH_DELAY] = {5, {"ns p50", "ns p90", "ns p99", "ns p99.9", "ns p99.99"}, {0.5, 0.9, 0.99, 0.999, 0.9999}},
};

void eddy_bench_score_slice(struct eddy_bench_scores *scores, size_t entrant, double *times, size_t rows, int64_t ns)
{
    struct eddy_buffer *turn = &scores->turn[entrant];
    size_t cold = rows / 10, warm = rows - cold;
    if (scores->race->measure == EDDY_BENCH_THROUGHPUT) {
        eddy_buffer_append(turn, &(double){1e3 * (double)rows / (double)ns}, sizeof(double));
    } else if (scores->race->measure == EDDY_BENCH_ROUND_TRIP) {
        eddy_buffer_append(turn, &(double){median_of(times + cold, warm)}, sizeof(double));
        eddy_buffer_append(turn, &times[cold + warm * 99 / 100], sizeof(double));
    } else {
        eddy_buffer_append(turn, times + cold, warm * sizeof(double));
    }
}

void eddy_bench_score_turn(struct eddy_bench_scores *scores, double floor_before, double floor_after, bool counts)
{
    bool is_far = floor_after > FAR_FLOOR_NS;
    for (size_t i = 0; i < scores->count; i++) {
        if (counts && is_far == (floor_before > FAR_FLOOR_NS))
            eddy_buffer_append(is_far ? &scores->far[i] : &scores->near[i], scores->turn[i].data,
                               scores->turn[i].length);
        scores->turn[i].length = 0;
    }
}

static size_t count_of(const struct eddy_buffer *doubles)
{
    return doubles->length / sizeof(double);
}

/* An entrant's figure, or with `over` its ratio to that one's. Delays must have been sorted. */
static double figure_of(enum eddy_bench_measure measure, size_t column, const struct eddy_buffer *own,
                        const struct eddy_buffer *over)
{
    const struct columns *columns = &columns_of[measure];
    const double *values = (const double *)own->data, *divisors = over ? (const double *)over->data : NULL;
    if (measure == EDDY_BENCH_DELAY) {
        size_t at = (size_t)(columns->fractions[column] * (double)(count_of(own) - 1));
        return divisors ? values[at] / divisors[at] : values[at];
    }
    size_t turns = count_of(own) / columns->count;
    double *each = eddy_alloc(turns, sizeof *each);
    for (size_t turn = 0, at = column; turn < turns; turn++, at += columns->count)
        each[turn] = divisors ? values[at] / divisors[at] : values[at];
    double median = median_of(each, turns);
    free(each);
    return median;
}

static const char *name_of(const struct eddy_bench_entrant *entrant)
{
    return entrant->name ? entrant->name : entrant->transport->name;
}

static void print_figures(const struct eddy_bench_scores *scores, const struct eddy_buffer *kept, const char *title)
{
    enum eddy_bench_measure measure = scores->race->measure;
    const struct eddy_buffer *eddy = NULL;
    for (size_t i = 0; i < scores->count; i++)
        if (strcmp(name_of(&scores->entrants[i]), "Eddy") == 0)
            eddy = &kept[i];
    for (size_t column = 0; column < columns_of[measure].count; column++)
        for (size_t i = 0; i < scores->count; i++) {
            const char *name = name_of(&scores->entrants[i]);
            bool has_ratio = eddy && strncmp(name, "Eddy", 4) != 0;
            figure_print((struct figure){title, "SDK", columns_of[measure].units[column]}, name,
                         figure_of(measure, column, &kept[i], NULL),
                         has_ratio ? figure_of(measure, column, eddy, &kept[i]) : 0);
        }
}

static void print_table(const struct eddy_bench_scores *scores, const struct eddy_buffer *kept, const char *title,
                        FILE *out)
{
    enum eddy_bench_measure measure = scores->race->measure;
    const struct columns *columns = &columns_of[measure];
    fprintf(out, "%s\n%28s", title, "");
    for (size_t column = 0; column < columns->count; column++)
        fprintf(out, "%10s", columns->units[column]);
    fprintf(out, "  x %s\n", name_of(scores->entrants));
    for (size_t i = 0; i < scores->count; i++) {
        fprintf(out, "  %-26s", name_of(&scores->entrants[i]));
        for (size_t column = 0; column < columns->count; column++)
            fprintf(out, "%10.*f", measure == EDDY_BENCH_THROUGHPUT, figure_of(measure, column, &kept[i], NULL));
        fprintf(out, "%9.2f\n", figure_of(measure, 0, &kept[i], kept));
    }
    fputc('\n', out);
}

static void print_kept(const struct eddy_bench_scores *scores, struct eddy_buffer *kept, const char *distance,
                       const struct eddy_bench_options *options)
{
    for (size_t i = 0; i < scores->count && scores->race->measure == EDDY_BENCH_DELAY; i++)
        qsort(kept[i].data, count_of(&kept[i]), sizeof(double), compare_doubles);
    char *title = eddy_format("%s, %s cores", scores->race->title, distance);
    if (options->figures)
        print_figures(scores, kept, title);
    else if (options->out)
        print_table(scores, kept, title, options->out);
    free(title);
}

void eddy_bench_print_scores(struct eddy_bench_scores *scores, const struct eddy_bench_options *options)
{
    /* A few stray turns say nothing. */
    size_t near = scores->near->length, far = scores->far->length, stray = (near + far) / 8;
    if (near > stray)
        print_kept(scores, scores->near, "near", options);
    if (far > stray)
        print_kept(scores, scores->far, "far", options);
    for (size_t i = 0; i < scores->count; i++) {
        eddy_buffer_free(&scores->turn[i]);
        eddy_buffer_free(&scores->near[i]);
        eddy_buffer_free(&scores->far[i]);
    }
}
