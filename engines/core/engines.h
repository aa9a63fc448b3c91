/* A pipeline's engines, as the program around them sees them: their built-ins, timers, counters and snapshots. */
#ifndef EDDY_ENGINES_CORE_ENGINES_H
#define EDDY_ENGINES_CORE_ENGINES_H

#include "script/eval/eval.h"

#define EDDY_NEVER INT64_MAX

/* One reading of both clocks, in ns. Engines count timeouts on `steady`, and show `wall`. */
struct eddy_time {
    int64_t wall;
    int64_t steady;
};

struct eddy_engine;

/* Any member may be NULL. */
struct eddy_engine_host {
    /* Read once for a batch or a timer, and only for engines that use it. By default the runtime's and the monotonic
     * clock. Given the same rows and readings, an engine writes the same output. */
    struct eddy_time (*clock)(struct eddy_engine_host *host, struct eddy_engine *engine);
    /* The engine's deadline has come nearer. */
    void (*deadline_moved)(struct eddy_engine_host *host, struct eddy_engine *engine);
    /* Makes and shares the table `name` for an engine's rejects. By default a memory table. */
    struct eddy_value *(*make_rejects)(struct eddy_engine_host *host, const char *name,
                                       const struct eddy_schema *schema, struct eddy_error *err);
    /* A metric failed on a row, which went to the rejects. */
    void (*row_failed)(struct eddy_engine_host *host, struct eddy_engine *engine, const struct eddy_error *err);
    /* The engine is ready for rows; and it has been dropped. */
    int (*created)(struct eddy_engine_host *host, struct eddy_engine *engine, struct eddy_error *err);
    void (*dropped)(struct eddy_engine_host *host, struct eddy_engine *engine);
    /* Opens a sink to one of its outputs or to its rejects. By default eddy_table_sink. */
    struct eddy_sink *(*open_output)(struct eddy_engine_host *host, struct eddy_engine *engine,
                                     struct eddy_value *table, struct eddy_error *err);
    /* Engines take no locks: these keep a script or a job from meeting the thread that runs one. Every sink that
     * eddy_table_sink gives for an engine passes through `guard_input`, which takes it. Every other built-in that
     * touches an engine (flush, warm-up, appendMsg, select, status) does so between `hold` and `release`. */
    struct eddy_sink *(*guard_input)(struct eddy_engine_host *host, struct eddy_engine *engine, size_t port,
                                     struct eddy_sink *input);
    void (*hold)(struct eddy_engine_host *host, struct eddy_engine *engine);
    /* In place of `hold` for flush, warm-up and appendMsg. False means that a recovered state has this change already.
     */
    bool (*hold_to_change)(struct eddy_engine_host *host, struct eddy_engine *engine);
    void (*release)(struct eddy_engine_host *host, struct eddy_engine *engine);
};

struct eddy_engines;

/* Adds every engine's built-ins to the runtime. Free it after the last evaluator and before the runtime. */
struct eddy_engines *eddy_engines_new(struct eddy_runtime *runtime, struct eddy_engine_host *host);
void eddy_engines_free(struct eddy_engines *engines);
/* A tuple of the live engines, in order of creation: an engine comes after those that it writes to. */
struct eddy_value *eddy_engines_list(struct eddy_engines *engines);
/* The engine of that name; fails with a near name. */
struct eddy_value *eddy_engines_find(struct eddy_engines *engines, const char *name, struct eddy_error *err);

/* The engine that a value is, or is a join's side of; else NULL. Borrowed. `port` may be NULL. */
struct eddy_engine *eddy_engine_of(const struct eddy_value *value, size_t *port);
/* The table that feeds one port of a join. */
struct eddy_value *eddy_engine_side(struct eddy_value *engine, size_t port);
/* The value that keeps it alive. Borrowed. */
struct eddy_value *eddy_engine_value(const struct eddy_engine *engine);
const char *eddy_engine_name(const struct eddy_engine *engine);
/* The table, engine or function that is its output `index`; NULL past the last. Borrowed. */
struct eddy_value *eddy_engine_target(const struct eddy_engine *engine, size_t index);
/* An unguarded sink into one port, for the thread that runs the engine. The rest of this file is for that thread too.
 */
struct eddy_sink *eddy_engine_input(struct eddy_engine *engine, size_t port, struct eddy_error *err);

/* The steady time at which to call eddy_engine_fire, or EDDY_NEVER. Any thread may ask. */
int64_t eddy_engine_deadline(const struct eddy_engine *engine);
/* Reads the clock and runs what is due. */
int eddy_engine_fire(struct eddy_engine *engine, struct eddy_error *err);

struct eddy_engine_counts {
    uint64_t rows_in[2]; /* by port */
    uint64_t rows_out;
    uint64_t rejected;
    uint64_t failed; /* of the rejected, those on which a metric failed */
    uint64_t keys;
    uint64_t open_windows; /* with rows that are not yet written */
    uint64_t held_rows[2]; /* kept by a join, by port */
    uint64_t waiting_rows; /* that are still to be written */
    uint64_t memory;       /* bytes */
};

/* It visits every key, so it is for status, not for each batch. */
void eddy_engine_count(struct eddy_engine *engine, struct eddy_engine_counts *counts);
/* Empty if nothing has failed. */
const char *eddy_engine_last_error(const struct eddy_engine *engine);
/* Appends what it is and its plans, for a person to read. */
void eddy_engine_explain(const struct eddy_engine *engine, struct eddy_buffer *out);

/* Equal for engines of the same definition, whose snapshots fit one another. */
uint64_t eddy_engine_fingerprint(const struct eddy_engine *engine);
/* Appends the engine's whole state, between batches: versioned, checksummed, and with symbols as text. */
void eddy_engine_save(struct eddy_engine *engine, struct eddy_buffer *out);
/* Replaces the engine's state with that. Fails with ESTALE, changing nothing, if it is another definition's, and with
 * EBADMSG if it is damaged. */
int eddy_engine_load(struct eddy_engine *engine, eddy_span snapshot, struct eddy_error *err);
/* While an engine is muted it takes rows as usual and writes nothing, rejects included. */
void eddy_engine_mute(struct eddy_engine *engine, bool muted);

#endif
