/* What the core's own files share. */
#ifndef EDDY_ENGINES_CORE_INTERNAL_H
#define EDDY_ENGINES_CORE_INTERNAL_H

#include "engines/core/engine.h"

#include <pthread.h>

struct eddy_engines {
    struct eddy_runtime *runtime;
    struct eddy_engine_host *host;
    pthread_mutex_t lock;
    struct eddy_buffer values; /* the live engines, counted */
};

struct eddy_kept {
    enum { EDDY_KEPT_BYTES, EDDY_KEPT_KEYMAP, EDDY_KEPT_DEADLINES, EDDY_KEPT_DEQUE } kind;
    void *state;
    size_t size;
    const struct eddy_schema *schema;
};

/* DolphinDB's explicit snapshots. */
struct eddy_snapshot_files {
    char *folder;
    int64_t interval;
    uint64_t rows_at_save;
    int64_t saved_ids[2];
    int64_t saved_at; /* local ms */
};

extern const struct eddy_builtin eddy_core_builtins[], eddy_stat_builtins[];

int eddy_engines_add(struct eddy_engines *engines, struct eddy_engine *engine, struct eddy_error *err);
void eddy_engines_drop(struct eddy_engines *engines, struct eddy_engine *engine);

/* Sets the fingerprint, the settings and the metrics' text from the call that makes it. */
void eddy_engine_record_definition(struct eddy_engine *engine, struct eddy_call *call);
void eddy_engine_read_clock(struct eddy_engine *engine);
void eddy_engine_note_error(struct eddy_engine *engine, const struct eddy_error *err);

struct eddy_output *eddy_output_open(struct eddy_engine *engine, struct eddy_eval *eval, struct eddy_value *target,
                                     const struct eddy_schema *schema, bool as_table, struct eddy_error *err);
int eddy_output_time_batches(struct eddy_output *output, size_t microseconds_at, size_t rows_at,
                             struct eddy_error *err);
void eddy_output_close(struct eddy_output *output);
void eddy_rejects_free(struct eddy_rejects *rejects);

void eddy_kept_free(struct eddy_engine *engine);
size_t eddy_kept_memory(struct eddy_engine *engine);

int eddy_snapshot_files_open(struct eddy_engine *engine, struct eddy_call *call);
int eddy_snapshot_files_load(struct eddy_engine *engine, struct eddy_error *err);
int eddy_snapshot_files_after_batch(struct eddy_engine *engine, struct eddy_error *err);
void eddy_snapshot_files_free(struct eddy_snapshot_files *files);

#endif
