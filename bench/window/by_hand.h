/* Hand-written windows over the feed, into a ring. Only the careful ones heed NULLs, late rows and rounding. */
#ifndef EDDY_BENCH_WINDOW_BY_HAND_H
#define EDDY_BENCH_WINDOW_BY_HAND_H

#define SHORT_STEP 500 /* ms: 12 ticks of each of 4,000 keys */
#define SESSION_GAP 200

void minute_bars(void);
void careful_minute_bars(void);
void short_bars(void);
void five_minute_buckets(void);
void sessions(void);
void slide_2_steps(void);
void slide_100_steps(void);
void slide_20_steps_with_delay(void);
void median_of_1_step(void);
void median_of_20_steps(void);
void row_alerts(void);
void window_alerts(void);

#endif
