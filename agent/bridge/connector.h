/* connector.h: a table's rows to a broker, or a broker's messages into a table. Each is delivered at least once where
 * the peer acknowledges. */
#ifndef EDDY_AGENT_BRIDGE_CONNECTOR_H
#define EDDY_AGENT_BRIDGE_CONNECTOR_H

#include "agent/bridge/link.h"

enum { EDDY_MAX_BRIDGE_NAME = 120, EDDY_MAX_MESSAGE_ROWS = 1 << 14 };

enum eddy_message_format { EDDY_MESSAGE_JSON, EDDY_MESSAGE_CSV, EDDY_MESSAGE_BINARY };
/* Their names, and NULL. */
extern const char *const eddy_message_formats[];

struct eddy_connector_options {
    const char *address;
    const char *name; /* NULL for TABLE_to_PROTOCOL or TABLE_from_PROTOCOL */
    enum eddy_message_format format;
    bool is_outbound;
    /* Outbound: */
    int64_t from;        /* an offset, or EDDY_FROM_*, unless it has a saved position */
    size_t message_rows; /* at most; 0 for one row of text, or as many binary ones as suit */
    bool ends;           /* with the table's stream */
};

/* Checks the options, and gives the name that the bridge would have. Release with free. */
char *eddy_connector_name(const char *table, const struct eddy_connector_options *options, struct eddy_error *err);
/* The ring's dictionary must be the process's. */
struct eddy_bridge *eddy_connector_start(struct eddy_ring *ring, const struct eddy_connector_options *options,
                                         struct eddy_error *err);

/* For the two directions: */

struct eddy_connector {
    struct eddy_bridge bridge;
    struct eddy_address address;
    enum eddy_message_format format;
    struct eddy_wire *wire;
    struct eddy_link *link;
};

/* These take the address. */
struct eddy_bridge *eddy_inbound_start(struct eddy_ring *ring, struct eddy_address *address, char *name,
                                       const struct eddy_connector_options *options, struct eddy_error *err);
struct eddy_bridge *eddy_outbound_start(struct eddy_ring *ring, struct eddy_address *address, char *name,
                                        const struct eddy_connector_options *options, struct eddy_error *err);
void eddy_connector_init(struct eddy_connector *connector, const struct eddy_bridge_kind *kind, struct eddy_ring *ring,
                         struct eddy_address *address, char *name, const struct eddy_connector_options *options);
void eddy_connector_free(struct eddy_connector *connector);
int eddy_connector_connect(struct eddy_bridge *bridge, struct eddy_error *err);
void eddy_connector_disconnect(struct eddy_bridge *bridge);

#endif
