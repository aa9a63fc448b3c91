/* log_path.h: where a table's log lies, when several namespaces use one data folder, as an agent and a backtest do.
 * Owner:     an agent leaves a link to its namespace in the folder's namespaces/. While that namespace has a table, the
 *            log tables/NAME is that table's.
 * Invariant: a table of that name in any other namespace is a guest. Its log is hidden, and is never persistent.
 * Crash:     a link to a namespace that has gone owns nothing. */
#ifndef EDDY_RINGBUF_LOG_PATH_H
#define EDDY_RINGBUF_LOG_PATH_H

#include "shm/namespace.h"

#include <limits.h>

/* Leaves the link. */
int eddy_logs_claim(const struct eddy_namespace *space, struct eddy_error *err);
/* Whether tables/`table` is another namespace's. */
bool eddy_log_is_foreign(const struct eddy_namespace *space, const char *table);
void eddy_log_path(const struct eddy_namespace *space, const char *table, char path[PATH_MAX]);
/* Fails with EBUSY if `path` is a guest's. */
int eddy_log_check_may_persist(const struct eddy_namespace *space, const char *table, const char *path,
                               struct eddy_error *err);

#endif
