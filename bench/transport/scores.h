/* scores.h: what the entrants of a race did in each turn, and the figures that are printed from that. */
#ifndef EDDY_BENCH_TRANSPORT_SCORES_H
#define EDDY_BENCH_TRANSPORT_SCORES_H

#include "base/memory.h"
#include "bench/transport/race.h"

/* Set the first three, and zero the rest. */
struct eddy_bench_scores {
    const struct eddy_bench_race *race;
    const struct eddy_bench_entrant *entrants;
    size_t count;
    /* Doubles, for each entrant: a rate or a p50 and a p99 for each turn, or else every delay. */
    struct eddy_buffer turn[EDDY_BENCH_MOST_ENTRANTS], near[EDDY_BENCH_MOST_ENTRANTS], far[EDDY_BENCH_MOST_ENTRANTS];
};

/* A slice of `rows` took `ns`. It may sort `times`. */
void eddy_bench_score_slice(struct eddy_bench_scores *scores, size_t entrant, double *times, size_t rows, int64_t ns);
/* Takes the floor's round trips before and after the turn, which also does not count if the cores have moved. */
void eddy_bench_score_turn(struct eddy_bench_scores *scores, double floor_before, double floor_after, bool counts);
/* Also frees them. */
void eddy_bench_print_scores(struct eddy_bench_scores *scores, const struct eddy_bench_options *options);

#endif
