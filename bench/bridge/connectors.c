/* Rows from a table out to a broker and back into another table, against the bare library with the same guarantee:
 * an idempotent producer and committed offsets, QoS 1, or a reply to each message. The library's JSON is written with
 * snprintf and read with strtod; its binary rows are the structs as they lie.
 * usage: connectors MQTT_PORT */
#include "agent/bridge/connector.h"
#include "base/cell.h"
#include "bench/bridge/bare.h"

#include <stdlib.h>
#include <string.h>

struct connected {
    struct tables tables;
    struct eddy_bridge *in, *out;
};

static void connect_tables(struct connected *route, struct eddy_namespace *space, const char *address,
                           const struct load *load)
{
    open_tables(&route->tables, space, space, load->has_notes);
    struct eddy_connector_options options = {.address = address,
                                             .format = load->batch > 1 ? EDDY_MESSAGE_BINARY : EDDY_MESSAGE_JSON,
                                             .message_rows = load->batch};
    require((route->in = eddy_connector_start(route->tables.copy, &options, &err)));
    options.is_outbound = true;
    require((route->out = eddy_connector_start(route->tables.source, &options, &err)));
}

eddy_span encode(const struct load *load, const struct tick *ticks)
{
    static char text[256];
    if (load->batch > 1)
        return flatten(load, ticks);
    eddy_span symbol = eddy_process_symbols()->text(eddy_process_symbols(), ticks->symbol);
    return (eddy_span){text,
                       snprintf(text, sizeof text,
                                "{\"number\":%jd,\"price\":%.17g,\"quantity\":%jd,\"symbol\":\"%.*s\",\"venue\":%d}",
                                (intmax_t)ticks->number, ticks->price, (intmax_t)ticks->quantity, (int)symbol.length,
                                (const char *)symbol.data, ticks->venue)};
}

/* It trusts the keys to be in order, and passes over the symbol. */
int64_t decode(const struct load *load, eddy_span message, int64_t first)
{
    if (load->batch > 1)
        return check_flat(load, message, first);
    char text[256] = "", *at = text;
    struct tick tick;
    require(message.length < sizeof text);
    memcpy(text, message.data, message.length);
    tick.number = strtol(strchr(at, ':') + 1, &at, 10);
    tick.price = strtod(strchr(at, ':') + 1, &at);
    tick.quantity = strtol(strchr(at, ':') + 1, &at, 10);
    tick.venue = (int32_t)strtol(strrchr(at, ':') + 1, &at, 10);
    return check_flat(load, (eddy_span){&tick, sizeof tick}, first);
}

int main(int argc, char **argv)
{
    /* A round stays under the 5 MB that Kafka's mock cluster keeps of a partition. */
    static const struct {
        const char *title;
        struct load load;
    } forms[] = {
        {"a JSON message for each row", {1 << 13, 1, 4000, false}},
        {"binary messages of 1,024 rows", {1 << 16, 1024, 4000, false}},
        {"binary messages of 1,024 rows with strings of 0-200 bytes", {1 << 14, 1024, 4000, true}},
    };
    static const struct library *const libraries[] = {&bare_kafka, &bare_mqtt, &bare_zeromq};
    struct pair {
        char *title;
        struct connected eddy;
        struct route *bare;
    };
    static struct pair pairs[EDDY_COUNT(libraries)][EDDY_COUNT(forms)];
    require(argc == 2);
    mqtt_port = (int)strtol(argv[1], NULL, 10);
    struct eddy_namespace *space = open_host();
    eddy_symbols_use(eddy_namespace_symbols(space));
    for (size_t i = 0; i < EDDY_COUNT(libraries); i++) {
        /* All are opened first, since joining a Kafka group takes seconds. */
        for (size_t form = 0; form < EDDY_COUNT(forms); form++) {
            struct pair *pair = &pairs[i][form];
            pair->title = eddy_format("%s out and in: %s", libraries[i]->protocol, forms[form].title);
            if (!is_wanted(pair->title))
                continue;
            connect_tables(&pair->eddy, space, libraries[i]->address(eddy_format("eddy%zu", form)), &forms[form].load);
            pair->bare = libraries[i]->open(eddy_format("bare%zu", form));
        }
        for (size_t form = 0; form < EDDY_COUNT(forms); form++) {
            struct pair *pair = &pairs[i][form];
            if (pair->bare)
                race((struct figure){pair->title, "script", "M rows/s"}, million_rows_a_second, &forms[form].load,
                     &pair->eddy.tables.route, libraries[i]->name, pair->bare);
            eddy_bridge_close(pair->eddy.out);
            eddy_bridge_close(pair->eddy.in);
            if (pair->bare)
                libraries[i]->close(pair->bare);
        }
    }
    return 0;
}
