/* The life of a worker or of the persister: it takes its counters, listens on its control socket, starts, tells whoever
 * watches, and drains when it is told to or gets SIGTERM. It does not depend on the supervisor that started it. */
#ifndef EDDY_AGENT_SUPERVISOR_SERVICE_H
#define EDDY_AGENT_SUPERVISOR_SERVICE_H

#include "agent/control/channel.h"
#include "agent/control/counters.h"

/* Where a child finds the connection to the supervisor that started it. */
enum { EDDY_PARENT_CHANNEL = 3 };
/* A drain that takes longer is cut short, and the next start recovers as after a crash. */
enum { EDDY_DRAIN_SECONDS = 10 };

struct eddy_service {
    struct eddy_namespace *space;
    enum eddy_role role;
    const char *name;
    const char *cores;
    /* On a thread of its own; returns once the service runs. */
    int (*start)(struct eddy_service *service, struct eddy_error *err);
    /* `has_started` is false while `start` is still at work. The process ends after it. */
    int (*drain)(struct eddy_service *service, bool has_started, bool for_good, struct eddy_error *err);
    /* Optional; on a thread of its own, for a connection whose first message is EXEC. */
    void (*serve)(struct eddy_service *service, int channel, struct eddy_message *message);
    struct eddy_counters *counters; /* set before `start` */
};

_Noreturn void eddy_service_run(struct eddy_service *service);

/* Reads "2,4-6" into `cores`, which has room for EDDY_MAX_THREADS, and returns how many there are. */
int eddy_cores_parse(const char *text, int *cores, struct eddy_error *err);

#endif
