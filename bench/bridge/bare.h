/* The connectors' libraries, used by hand. */
#ifndef EDDY_BENCH_BRIDGE_BARE_H
#define EDDY_BENCH_BRIDGE_BARE_H

#include "bench/bridge/rig.h"

struct library {
    const char *protocol, *name;
    /* For Eddy's connectors, on the same broker. */
    char *(*address)(const char *topic);
    struct route *(*open)(const char *topic);
    void (*close)(struct route *route);
};

extern const struct library bare_kafka, bare_mqtt, bare_zeromq;
extern int mqtt_port;

/* connectors.c: a batch as a message, and the check of one. */
eddy_span encode(const struct load *load, const struct tick *ticks);
int64_t decode(const struct load *load, eddy_span message, int64_t first);

#endif
