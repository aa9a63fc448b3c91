/* Steps of one length on one grid: the time-series engine, and the base of the daily and anomaly engines. */
#ifndef EDDY_ENGINES_WINDOW_SERIES_H
#define EDDY_ENGINES_WINDOW_SERIES_H

#include "engines/window/grid.h"
#include "engines/window/window.h"

struct eddy_series {
    struct eddy_window window;
    int64_t step, size; /* the largest size */
    int64_t alignment;
    bool labels_start, has_sub_window;
    int64_t sub_from, sub_to; /* within a step */
    struct {
        int64_t origin;
        int64_t is_set;
    } grid;
};

/* Reads windowSize, step and roundTime. */
void eddy_series_read_grid(struct eddy_series *series, struct eddy_call *call);
/* Reads every parameter of createTimeSeriesEngine but the metrics and fill. */
void eddy_series_read(struct eddy_series *series, struct eddy_call *call);

int64_t eddy_series_locate(struct eddy_window *window, const struct eddy_window_key *key, int64_t time);
struct eddy_bounds eddy_series_bounds(struct eddy_window *window, const struct eddy_window_key *key, int64_t step);
int eddy_series_admit(struct eddy_window *window, int64_t time, const char **refusal, struct eddy_error *err);

extern const struct eddy_setting eddy_series_settings[];

#endif
