/* Stored tables: logs with no ring, under "history" in the data folder. */
#ifndef EDDY_AGENT_HISTORY_HISTORY_H
#define EDDY_AGENT_HISTORY_HISTORY_H

#include "script/eval/eval.h"
#include "shm/namespace.h"

struct eddy_history {
    struct eddy_namespace *space;
    bool read_only; /* for a dry run: appends and drops change nothing */
    /* If set, finds a persistent stream table that the script has declared, but that has no log yet. NULL if none. */
    struct eddy_value *(*find_unlogged)(const struct eddy_history *history, const char *name);
};

/* loadTable and its kin. Their context is a struct eddy_history. */
extern const struct eddy_builtin eddy_history_builtins[];

/* The folder of table `name` in the database "dfs://DB", which need not exist. Release with free. */
char *eddy_history_path(const struct eddy_namespace *space, const char *database, const char *name,
                        struct eddy_error *err);
/* Cuts "dfs://DB/NAME" after its database, and returns the name; NULL if it has no such form. */
char *eddy_history_split(char *address);

/* As loadTable: the stored table, or else the log of the persistent stream table of that name. */
struct eddy_value *eddy_history_load(const struct eddy_history *history, const char *database, const char *name,
                                     struct eddy_error *err);
bool eddy_history_is_log(const struct eddy_value *table);
/* These are for such a table. The first gives NULL unless it is a stream table's log. */
const char *eddy_history_stream(const struct eddy_value *table);
struct eddy_log_reader *eddy_history_reader(const struct eddy_value *table, struct eddy_error *err);

#endif
