/* The cross-sectional engine: a table of each key's latest row, and triggers that calculate over it. */
#ifndef EDDY_ENGINES_CROSS_CROSS_H
#define EDDY_ENGINES_CROSS_CROSS_H

#include "engines/cross/formula.h"

enum eddy_trigger { EDDY_EACH_BATCH, EDDY_EACH_ROW, EDDY_INTERVAL, EDDY_DATA_INTERVAL, EDDY_KEY_COUNT };

struct eddy_cross_group {
    struct eddy_section section;
    struct eddy_buffer keys; /* of its rows, rising */
};

struct eddy_membership {
    uint32_t number_after; /* the group's number plus one; 0 for a new key */
    uint32_t position;     /* where the key last was there */
};

struct eddy_cross {
    struct eddy_engine engine;

    enum eddy_trigger trigger;
    int64_t interval;       /* ns, units of the time column, or rows */
    int64_t alignment;      /* of dataInterval's grid */
    int64_t grace_rows;     /* keyCount: the held rows that end the wait for stragglers; 0 if nothing is ever held */
    int64_t grace_ns;       /* or the time that does */
    int64_t created;        /* steady */
    struct eddy_field time; /* no column under useSystemTime */
    bool system_time, last_batch_only, updated_groups_only;
    struct eddy_key_columns keys, context;
    struct eddy_formula metrics, filter;

    /* Kept. */
    struct eddy_keymap latest;   /* an entry starts with the key's row */
    size_t group_at;             /* in an entry: its struct eddy_membership */
    struct eddy_keymap contexts; /* an entry is whether the group got a row since the last calculation */
    struct eddy_whole_deque held;
    struct {
        int64_t pending;    /* rows stored since the last calculation */
        int64_t time;       /* that the next calculation will carry; EDDY_NULL_INT at first */
        int64_t held_time;  /* of the held rows */
        int64_t held_until; /* steady */
    } progress;

    /* Of the open batch. */
    int64_t run_time;
    enum { EDDY_NO_RUN, EDDY_RUN_STORED, EDDY_RUN_HELD, EDDY_RUN_DROPPED } run;

    /* Derived from what is kept. */
    struct eddy_section whole;
    struct eddy_cross_group *groups; /* by number */
    size_t group_capacity;
    struct eddy_buffer updated; /* numbers of groups */
    struct eddy_section picked;
    struct eddy_buffer verdicts, turns;
    char *totals; /* a state of the aggregates for each row of a chunk */
};

/* table.c */

/* At most EDDY_ENGINE_CHUNK rows. */
void eddy_cross_store(struct eddy_cross *cross, const struct eddy_rows *rows);
/* Stores one row of a key that the table has, and gives its section and position there, for the caller to note. */
struct eddy_section *eddy_cross_place(struct eddy_cross *cross, uint32_t key, const char *row, size_t *position);
/* The output time under useSystemTime. */
int64_t eddy_cross_clock(const struct eddy_cross *cross);
void eddy_cross_clear(struct eddy_cross *cross);
/* Makes what is derived afresh. */
void eddy_cross_rebuild(struct eddy_engine *engine);
void eddy_cross_free_derived(struct eddy_cross *cross);
/* One calculation. If a metric fails, `row`, which may be NULL, goes to the rejects with the reason. */
int eddy_cross_calculate(struct eddy_cross *cross, const void *row, struct eddy_error *err);

/* each_row.c */

/* Sets `totals` if the engine's metrics allow the other function. */
void eddy_cross_prepare_each_row(struct eddy_cross *cross);
/* Stores rows that all have a time, and calculates after each. */
int eddy_cross_take_each_row(struct eddy_cross *cross, const struct eddy_rows *rows, struct eddy_error *err);

/* triggers.c */

int eddy_cross_push(struct eddy_engine *engine, size_t port, const struct eddy_rows *rows, struct eddy_error *err);
int eddy_cross_end_batch(struct eddy_engine *engine, size_t port, struct eddy_error *err);
int eddy_cross_timer(struct eddy_engine *engine, struct eddy_error *err);
int eddy_cross_flush(struct eddy_engine *engine, struct eddy_error *err);

#endif
