/* A replay, from its inputs to its outputs, at its pace. */
#ifndef EDDY_AGENT_REPLAY_PLAYER_H
#define EDDY_AGENT_REPLAY_PLAYER_H

#include "agent/replay/input.h"

enum eddy_pace {
    EDDY_PACE_FULL,
    EDDY_PACE_ROWS,    /* `rate` rows, once a second */
    EDDY_PACE_SPAN,    /* `rate` times as fast as the data, spread evenly */
    EDDY_PACE_PRECISE, /* `rate` times as fast as the data, time by time */
    EDDY_PACE_STEPS,   /* time by time, with no waiting */
};

/* Takes part in a replay. `time` is in ns, or EDDY_NULL_INT. */
struct eddy_replay_guide {
    int (*before_batch)(struct eddy_replay_guide *guide, int64_t time, struct eddy_error *err);
    int (*after_output)(struct eddy_replay_guide *guide, struct eddy_error *err); /* has been given its part of one */
};

/* Set `inputs`, prepare it, set the rest and play it. */
struct eddy_replay {
    struct eddy_input *inputs;
    size_t input_count;
    const char *sort_columns[EDDY_MAX_TIES];
    eddy_type time_type; /* in which all inputs count; EDDY_VOID if their times do not compare, or there are none */

    struct eddy_sink **outputs;
    size_t output_count;
    enum eddy_pace pace;
    double rate;
    bool in_turns;                   /* at full speed, inputs with outputs of their own need not be merged */
    size_t threads;                  /* that load pieces */
    struct eddy_eval *eval;          /* for pieces' queries, and whose host sleeps; may be NULL without pieces */
    struct eddy_replay_guide *guide; /* may be NULL */
    uint64_t batches;                /* played so far */
};

/* Binds each input's columns. */
int eddy_replay_prepare(struct eddy_replay *replay, struct eddy_error *err);
/* The earliest time that is not NULL, in ns, of inputs that are plain tables. Leaves `ns` alone if there is none. */
int eddy_replay_start_time(struct eddy_replay *replay, int64_t *ns, struct eddy_error *err);
/* Whether the inputs' times suit one another and the pace. Playing checks it too. */
int eddy_replay_check_times(const struct eddy_replay *replay, struct eddy_error *err);
/* Writes nothing unless every output fits. */
int eddy_replay_play(struct eddy_replay *replay, struct eddy_error *err);
/* Closes its inputs and outputs, and frees their arrays. */
void eddy_replay_free(struct eddy_replay *replay);

#endif
