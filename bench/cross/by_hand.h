/* Hand-written cross sections of the feed, into a ring. The running ones subtract old terms, and so drift. */
#ifndef EDDY_BENCH_CROSS_BY_HAND_H
#define EDDY_BENCH_CROSS_BY_HAND_H

enum { BATCH = 10000, SECTORS = 20, RANKED = 1650, RANKED_ROUNDS = 400 };

void running_wsum(void);
void running_wsum_by_sector(void);
void running_std(void);
void running_max(void);
void running_median(void);
void wsum_per_batch(void);
void wsum_per_100_ms(void);
void wsum_per_round(void);
void keep_latest(void);
void fresh_average_per_batch(void);
void rank_per_batch(void);
void rank_per_row(void);
void rank_changes(void);
void rank_changes_per_row(void);

#endif
