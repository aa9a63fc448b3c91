/* A whole system inside the calling process: a private namespace, a persister and one pipeline. */
#ifndef EDDY_AGENT_RUNTIME_EMBEDDED_H
#define EDDY_AGENT_RUNTIME_EMBEDDED_H

#include "agent/runtime/pipeline.h"

/* Zeroed, it is closed. */
struct eddy_embedded {
    struct eddy_namespace *space;
    struct eddy_persister *persister;
    struct eddy_pipeline *pipeline;
    struct eddy_scratch {
        char *path; /* NULL if there is none */
        int lock;
    } scratch[2]; /* the folders that go with it: the namespace, and its data folder unless one was given */
};

/* Makes the namespace, and makes its dictionary the process's. With a NULL `data`, logs go to a temporary folder.
 * Removes the folders that killed processes have left. Close it after a failure too. */
int eddy_embedded_prepare(struct eddy_embedded *embedded, const char *data, struct eddy_error *err);
/* Then starts the persister and opens the pipeline. */
int eddy_embedded_start(struct eddy_embedded *embedded, const char *name, struct eddy_console console,
                        struct eddy_error *err);
/* Fails if persistent tables could not be made durable. No symbol may be used afterwards. */
int eddy_embedded_close(struct eddy_embedded *embedded, struct eddy_error *err);

#endif
