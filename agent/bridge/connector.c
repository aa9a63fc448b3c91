#include "agent/bridge/connector.h"

#include "agent/bridge/wire/wire.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

const char *const eddy_message_formats[] = {"json", "csv", "binary", NULL};

static char *parse(const char *table, const struct eddy_connector_options *options, struct eddy_address *address,
                   struct eddy_error *err)
{
    if (eddy_address_parse(options->address, address, err) < 0)
        return NULL;
    if (!options->name)
        return eddy_format("%.100s_%s_%s", table, options->is_outbound ? "to" : "from", address->protocol->name);
    size_t length = 0;
    while (isalpha((unsigned char)options->name[length]) || (length > 0 && options->name[length] == '_') ||
           (length > 0 && isdigit((unsigned char)options->name[length])))
        length++;
    if (length > 0 && length <= EDDY_MAX_BRIDGE_NAME && !options->name[length])
        return eddy_format("%s", options->name);
    eddy_fail(err, EINVAL, "a bridge's name is up to %d letters, digits and underscores, and starts with a letter",
              EDDY_MAX_BRIDGE_NAME);
    return NULL;
}

char *eddy_connector_name(const char *table, const struct eddy_connector_options *options, struct eddy_error *err)
{
    struct eddy_address address;
    char *name = parse(table, options, &address, err);
    eddy_address_free(&address);
    return name;
}

struct eddy_bridge *eddy_connector_start(struct eddy_ring *ring, const struct eddy_connector_options *options,
                                         struct eddy_error *err)
{
    struct eddy_address address;
    char *name = parse(eddy_ring_name(ring), options, &address, err);
    if (name)
        return (options->is_outbound ? eddy_outbound_start : eddy_inbound_start)(ring, &address, name, options, err);
    eddy_address_free(&address);
    return NULL;
}

void eddy_connector_init(struct eddy_connector *connector, const struct eddy_bridge_kind *kind, struct eddy_ring *ring,
                         struct eddy_address *address, char *name, const struct eddy_connector_options *options)
{
    const struct eddy_namespace *space = eddy_ring_namespace(ring);
    char *shown = eddy_format("%s://%s%s%s", address->scheme, address->place, address->topic ? "/" : "",
                              address->topic ? address->topic : "");
    eddy_bridge_init(&connector->bridge, kind, ring, name, shown);
    connector->bridge.is_outbound = options->is_outbound;
    connector->format = options->format;
    connector->wire = eddy_wire_open(eddy_ring_schema(ring), eddy_namespace_symbols(space), EDDY_WIRE_APART);
    /* Two hosts with one script must not share a consumer group or a session by accident. */
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host);
    char *whose = eddy_format("%s %s %s", host, eddy_namespace_data(space), address->topic ? address->topic : "");
    connector->address = *address;
    connector->address.identity = eddy_format("eddy-%s-%08" PRIx32, name, XXH32(whose, strlen(whose), 0));
    free(whose);
}

void eddy_connector_free(struct eddy_connector *connector)
{
    eddy_address_free(&connector->address);
    eddy_wire_close(connector->wire);
}

int eddy_connector_connect(struct eddy_bridge *bridge, struct eddy_error *err)
{
    struct eddy_connector *connector = (struct eddy_connector *)bridge;
    return connector->address.protocol->open(&connector->address, bridge, &connector->link, err);
}

void eddy_connector_disconnect(struct eddy_bridge *bridge)
{
    struct eddy_connector *connector = (struct eddy_connector *)bridge;
    if (connector->link)
        connector->link->protocol->close(connector->link);
    connector->link = NULL;
}
