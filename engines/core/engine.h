/* What a kind of engine implements, and what the core does for it.
 * An engine is a deterministic state machine. The core checks the common parameters, reads the clock,
 * ends the outputs' batches, and saves, loads and frees the state that the engine says it keeps. */
#ifndef EDDY_ENGINES_CORE_ENGINE_H
#define EDDY_ENGINES_CORE_ENGINE_H

#include "engines/core/deadlines.h"
#include "engines/core/engines.h"
#include "engines/core/keymap.h"
#include "script/compile/kernel.h"

/* The most rows that `push` gets at once, so that it can keep their keys on its stack. */
enum { EDDY_ENGINE_CHUNK = 256 };

struct eddy_engine_kind {
    const char *stat_table; /* in getStreamEngineStat: "ReactiveStreamEngine" */
    /* The parameters shown there, up to one with no name; may be NULL. */
    const struct eddy_setting {
        const char *name;
        eddy_type type;
    } * settings;
    size_t size;      /* of the struct that starts with a struct eddy_engine; it starts zeroed */
    bool warms_up;    /* warmupStreamEngine takes it */
    bool own_outputs; /* `create` adds them; otherwise outputTable or outputHandler is `engine->output` */

    /* Name, inputs and output are ready. Fails through `call`. */
    int (*create)(struct eddy_engine *engine, struct eddy_call *call);
    int (*push)(struct eddy_engine *engine, size_t port, const struct eddy_rows *rows, struct eddy_error *err);

    /* The rest may be NULL. */
    int (*end_batch)(struct eddy_engine *engine, size_t port, struct eddy_error *err);
    /* The deadline has passed and is cleared: do what is due, and call eddy_engine_wake_by for what is next. */
    int (*timer)(struct eddy_engine *engine, struct eddy_error *err);
    /* flushStreamEngine: write what is still open or waiting. */
    int (*flush)(struct eddy_engine *engine, struct eddy_error *err);
    /* Fills keys, open_windows, held_rows and waiting_rows. */
    void (*count)(struct eddy_engine *engine, struct eddy_engine_counts *counts);
    /* `select * from engine`: writes rows of the input's schema. */
    int (*scan)(struct eddy_engine *engine, struct eddy_sink *sink, struct eddy_error *err);
    /* A snapshot has been loaded: rebuild whatever is derived from the kept state. */
    void (*loaded)(struct eddy_engine *engine);
    /* Frees what the core does not. It is called after a failed `create` too. */
    void (*destroy)(struct eddy_engine *engine);
};

struct eddy_output {
    const struct eddy_schema *schema;
    struct eddy_value *target;
    struct eddy_sink *sink;  /* where rows go now */
    struct eddy_sink *aside; /* whichever of the real and the muting sink is not in use */
    struct eddy_engine *engine;
    bool in_batch;
};

struct eddy_engine {
    struct eddy_object object;
    const struct eddy_engine_kind *kind;
    char *name;
    struct eddy_schema inputs[2]; /* dummyTable; or leftTable and rightTable */
    size_t ports;
    struct eddy_output *output; /* NULL if the call gave none */
    bool is_stopped;            /* set by an engine that will take no more rows */
    bool needs_clock;           /* set by `create` */
    bool *unread[2];            /* `create` may allocate them, by port, as struct eddy_sink has it */
    struct eddy_time now;       /* of this batch or timer, and of `create`, if it needs the clock */
    size_t batch_rows;          /* pushed before this call in this batch */
    /* `create` may set it, for the first port: as `push`, for rows that lie in columns. */
    int (*push_columns)(struct eddy_engine *engine, const struct eddy_column_rows *rows, struct eddy_error *err);
    /* Set by `create` if it computes each key separately. */
    const struct eddy_key_columns *keys[2]; /* by port */
    size_t keys_at;                         /* the output's column for the first of them */

    /* The rest is the core's. */
    struct eddy_value *value;
    bool busy, dropped, muted, in_batch;
    size_t batch_port;
    int64_t message_ids[2];
    _Atomic int64_t deadline;
    struct eddy_engine_counts counts;
    struct eddy_buffer outputs, kernels, kept;
    struct eddy_runtime *runtime;
    struct eddy_engine_host *host;
    struct eddy_schema handler_schema;
    struct eddy_rejects *rejects;
    struct eddy_snapshot_files *files;
    struct eddy_value *settings;
    uint64_t fingerprint;
    int64_t batch_started; /* monotonic; read only if `is_timed` */
    bool is_timed;
    size_t metric_count;
    char *metrics_text;
    char *last_error;
};

/* The `call` of every create... built-in, whose `data` is the kind. */
struct eddy_value *eddy_engine_create(struct eddy_call *call);
/* The engine that this argument is, or names. NULL after eddy_arg_fail. Counted. */
struct eddy_value *eddy_arg_engine(struct eddy_call *call, const char *name);
/* A built-in touches an engine only between these, so as not to meet the thread that runs it. */
void eddy_engine_hold(struct eddy_engine *engine);
/* In place of `hold`, to change its state. False means that a recovered state has this change already. */
bool eddy_engine_hold_to_change(struct eddy_engine *engine);
void eddy_engine_release(struct eddy_engine *engine);
/* Runs `work` as a batch is run: with the clock read and the outputs ended. */
int eddy_engine_run(struct eddy_engine *engine, int (*work)(struct eddy_engine *engine, struct eddy_error *err),
                    struct eddy_error *err);

/* For `create`. */

/* A plan with port p as stream p, qualified by the name that its table has in the call. */
struct eddy_plan *eddy_engine_plan(struct eddy_engine *engine, struct eddy_call *call, enum eddy_plan_mode mode);
/* Plans the `metrics` argument. NULL after a failure. */
const struct eddy_term *eddy_engine_metrics(struct eddy_engine *engine, struct eddy_call *call, struct eddy_plan *plan);
/* Plans an argument that is one boolean expression, and stores it as a BOOL in `stream`, of one-byte rows. */
int eddy_engine_condition(struct eddy_call *call, const char *name, struct eddy_plan *plan, size_t stream);
/* The same for metacode that lies inside that argument, stored at `offset` in the stream's rows. */
int eddy_engine_condition_at(struct eddy_call *call, const char *name, const struct eddy_value *code,
                             struct eddy_plan *plan, size_t stream, uint32_t offset);

/* The columns of an output row, in order. Zeroed, it has none. */
struct eddy_columns {
    struct eddy_buffer terms;
    char layout[128];
    const char *last_what;
    size_t last_at, last_count;
    size_t microseconds_at, rows_at; /* counted from 1 */
};

/* Adds a term, or each term of a list. `what` names them in the refusal of a wrong output: "the keys".
 * A NULL term is a column that the engine fills itself. */
void eddy_columns_add(struct eddy_columns *columns, const struct eddy_term *term, const char *what);
void eddy_columns_add_keys(struct eddy_columns *columns, struct eddy_plan *plan, size_t stream,
                           const struct eddy_key_columns *keys);
size_t eddy_columns_count(const struct eddy_columns *columns);
/* If the call asks for outputElapsedMicroseconds: that column, and the batch's rows. The core fills them. */
void eddy_columns_add_elapsed(struct eddy_columns *columns, struct eddy_call *call, bool with_rows);
/* Checks them against `engine->output` and stores them in `stream`. Frees `columns`, after a failure too. */
int eddy_engine_store(struct eddy_engine *engine, struct eddy_call *call, struct eddy_plan *plan, size_t stream,
                      struct eddy_columns *columns);
/* Builds a kernel that the engine owns. Takes the plan; gives NULL, at once, if the call has failed. */
struct eddy_kernel *eddy_engine_kernel(struct eddy_engine *engine, struct eddy_call *call, struct eddy_plan *plan);
/* An output that takes rows of `schema`, which must outlive it. `target` is a table or an engine, to whose columns the
 * rows are converted, or a function of each batch. With a NULL `schema`, the rows are the table's own. */
struct eddy_output *eddy_engine_add_output(struct eddy_engine *engine, struct eddy_call *call,
                                           struct eddy_value *target, const struct eddy_schema *schema, bool as_table);
/* Reads key columns of a port. Refuses those that cannot be keys. */
void eddy_arg_keys(struct eddy_call *call, const char *name, const struct eddy_schema *schema,
                   struct eddy_key_columns *keys);

/* For whatever else a snapshot's meaning depends on, beside the call's arguments and the kernels. */
void eddy_engine_mix_fingerprint(struct eddy_engine *engine, const void *bytes, size_t length);

/* State that the core saves, loads and, but for plain bytes, frees. Each must lie inside the engine's struct. */
void eddy_engine_keep_bytes(struct eddy_engine *engine, void *bytes, size_t size);
void eddy_engine_keep_keymap(struct eddy_engine *engine, struct eddy_keymap *map);
void eddy_engine_keep_deadlines(struct eddy_engine *engine, struct eddy_deadlines *deadlines);
void eddy_engine_keep_deque(struct eddy_engine *engine, struct eddy_whole_deque *deque,
                            const struct eddy_schema *schema);

/* For batches and timers. */

static inline int eddy_output_claim(struct eddy_output *output, size_t wanted, struct eddy_rows *room,
                                    struct eddy_error *err)
{
    output->in_batch = true;
    return output->sink->claim(output->sink, wanted, room, err);
}

static inline int eddy_output_commit(struct eddy_output *output, size_t count, struct eddy_error *err)
{
    output->engine->counts.rows_out += output->engine->muted ? 0 : count;
    return output->sink->commit(output->sink, count, err);
}

int eddy_output_write(struct eddy_output *output, const struct eddy_rows *rows, struct eddy_error *err);
/* Ends this output's batch now. The core does so anyway, in the outputs' order, when the engine's batch ends. */
int eddy_output_end_batch(struct eddy_output *output, struct eddy_error *err);

/* Sends an input row to NAME_rejects. */
int eddy_engine_reject(struct eddy_engine *engine, size_t port, const void *row, const char *reason,
                       struct eddy_error *err);
/* The same for a row on which a kernel has just failed with `err`; the engine goes on. `row` may be NULL. */
int eddy_engine_reject_failed(struct eddy_engine *engine, size_t port, const void *row, struct eddy_error *err);
/* Asks for `timer` no later than this steady time. */
void eddy_engine_wake_by(struct eddy_engine *engine, int64_t steady);

#endif
