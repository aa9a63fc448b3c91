/* The joins as hand-written loops. They know the columns, and keep no rejects, NULL times or limits. */
#ifndef EDDY_BENCH_JOIN_BY_HAND_H
#define EDDY_BENCH_JOIN_BY_HAND_H

#include "bench/feed.h"

/* What they run on: a batch of trades, then one of quotes, and so on. */
extern struct feed trades, quotes;
extern size_t batch_rows;

void asof_by_hand(void);
void lookup_by_hand(void);
void semi_by_hand(void);
void snapshot_by_hand(void);
/* Joins the trades with themselves. */
void equi_by_hand(void);
/* The mean quote of the last 200 or 2,000 ms, and of the last 5 or 50 quotes. */
void short_window_by_hand(void);
void long_window_by_hand(void);
void nearest_5_by_hand(void);
void nearest_50_by_hand(void);

#endif
