/* link.h: a connection to Kafka, MQTT or ZeroMQ. It only moves bytes, one way, and on one thread. After a failure it
 * is closed, and another is opened. */
#ifndef EDDY_AGENT_BRIDGE_LINK_H
#define EDDY_AGENT_BRIDGE_LINK_H

#include "agent/bridge/bridge.h"
#include "base/memory.h"

/* SCHEME://PLACE?NAME=VALUE&... */
struct eddy_address {
    char *scheme, *place;
    char *topic; /* what follows the place's first slash, where the scheme has topics */
    struct eddy_buffer options;
    char *identity; /* by which a broker knows this bridge again after a restart */
    const struct eddy_protocol *protocol;
};

struct eddy_address_option {
    char *name, *value;
};

struct eddy_link {
    const struct eddy_protocol *protocol;
};

struct eddy_protocol {
    const char *name;
    const char *options; /* each with a space before and after it; NULL if its library checks them */
    bool has_topic;
    /* Close `link` after a failure too, if it has been set. */
    int (*open)(const struct eddy_address *address, struct eddy_bridge *bridge, struct eddy_link **link,
                struct eddy_error *err);
    /* These wait no longer than about EDDY_BRIDGE_LOOK, and then give -EAGAIN, with `err` untouched. */

    /* `offset` is that of the message's first row. */
    int (*send)(struct eddy_link *link, eddy_span message, const char *offset, struct eddy_error *err);
    /* Gives 0 once the peer has acknowledged every message that was sent. */
    int (*flush)(struct eddy_link *link, struct eddy_error *err);
    /* The message lasts until the next call. Without `waits`, it gives only one that is there already. */
    int (*receive)(struct eddy_link *link, bool waits, eddy_span *message, struct eddy_error *err);
    /* Tells the peer that every message received so far is safe. */
    int (*acknowledge)(struct eddy_link *link, struct eddy_error *err);
    void (*close)(struct eddy_link *link);
};

extern const struct eddy_protocol eddy_kafka, eddy_mqtt, eddy_zeromq;

/* Free it after a failure too. */
int eddy_address_parse(const char *text, struct eddy_address *address, struct eddy_error *err);
void eddy_address_free(struct eddy_address *address);
const char *eddy_address_option(const struct eddy_address *address, const char *name, const char *absent);
/* The position of the option's value in `choices`, which ends with NULL; 0 if it is absent. */
int eddy_address_choice(const struct eddy_address *address, const char *name, const char *const *choices,
                        struct eddy_error *err);
/* The option `timeout`, in ns: how long a peer may owe an acknowledgement before the link counts as broken. */
int eddy_address_patience(const struct eddy_address *address, int64_t *patience, struct eddy_error *err);

#endif
