/* replayDS's query, kept with the variables that it names so that any thread can run it later over any rows. */
#ifndef EDDY_AGENT_REPLAY_QUERY_H
#define EDDY_AGENT_REPLAY_QUERY_H

#include "agent/replay/chunk.h"
#include "script/eval/eval.h"

struct eddy_replay_query {
    struct eddy_value *code, *table;
    struct eddy_buffer variables;
    struct eddy_buffer bounds; /* struct eddy_bound: the rows of `table` that it can need */
    bool filters;              /* it has a where clause */
    bool every_column;         /* it is select * */
    bool by_row;               /* each row's fate is its own, so it can run over a piece chunk by chunk */
};

/* `code` is a select. Gives its result on no rows, which shows its columns. Free `query` after a failure too. */
struct eddy_value *eddy_replay_query_open(struct eddy_replay_query *query, struct eddy_eval *eval,
                                          struct eddy_value *code, struct eddy_error *err);
void eddy_replay_query_free(struct eddy_replay_query *query);
/* Whether its result has the table's column of this name, unchanged. */
bool eddy_replay_query_keeps(const struct eddy_replay_query *query, const char *name);
/* Runs it with `rows` in its table's place, in an evaluator forked from `eval`. */
struct eddy_value *eddy_replay_query_run(const struct eddy_replay_query *query, const struct eddy_eval *eval,
                                         struct eddy_rows rows, struct eddy_error *err);

#endif
