#include "agent/bridge/link.h"
#include "agent/bridge/protocols.h"
#include "agent/library.h"
#include "base/near.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* The build's protocols.h has EDDY_KAFKA and its like as the protocol's address, or as NULL. */
static int find_protocol(struct eddy_address *address, struct eddy_error *err)
{
    static const struct {
        const char *scheme, *what, *feature;
        const struct eddy_protocol *protocol;
    } known[] = {
        {"kafka", "Kafka connector", "kafka", EDDY_KAFKA},      {"mqtt", "MQTT connector", "mqtt", EDDY_MQTT},
        {"mqtts", "MQTT connector", "mqtt", EDDY_MQTT},         {"zmq+tcp", "ZeroMQ connector", "zeromq", EDDY_ZEROMQ},
        {"zmq+ipc", "ZeroMQ connector", "zeromq", EDDY_ZEROMQ},
    };
    struct eddy_near near = {.wanted = address->scheme};
    for (size_t i = 0; i < EDDY_COUNT(known); i++) {
        eddy_near_offer(&near, known[i].scheme);
        if (strcmp(known[i].scheme, address->scheme) != 0)
            continue;
        address->protocol = known[i].protocol;
        return address->protocol ? 0 : eddy_library_left_out(known[i].what, known[i].feature, err);
    }
    eddy_fail(err, EINVAL, "no connector has the scheme '%s'", address->scheme);
    return eddy_near_help(&near, "schemes", err);
}

static char *unescape(const char *text, size_t length)
{
    char *copy = eddy_copy_text(text, length), *to = copy;
    for (const char *from = copy; *from; to++) {
        bool is_escape = *from == '%' && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2]);
        *to = (char)(is_escape ? strtol((char[]){from[1], from[2], '\0'}, NULL, 16) : *from);
        from += is_escape ? 3 : 1;
    }
    *to = '\0';
    return copy;
}

/* No message shows a value, which may be a password. */
static int add_option(struct eddy_address *address, const char *text, size_t length, struct eddy_error *err)
{
    static const char from_environment[] = "env:";
    const char *equals = memchr(text, '=', length), *known = address->protocol->options;
    if (!equals)
        return eddy_fail(err, EINVAL, "an option of the address is not NAME=VALUE");
    struct eddy_address_option *option = eddy_buffer_extend(&address->options, sizeof *option);
    option->name = eddy_copy_text(text, equals - text);
    option->value = unescape(equals + 1, text + length - equals - 1);
    if (strncmp(equals + 1, from_environment, strlen(from_environment)) == 0) {
        const char *variable = option->value + strlen(from_environment), *value = getenv(variable);
        if (!value)
            return eddy_fail(err, EINVAL, "the environment has no variable %s", variable);
        free(option->value);
        option->value = eddy_format("%s", value);
    }
    char *spaced = eddy_format(" %s ", option->name);
    bool is_known = !known || strstr(known, spaced);
    free(spaced);
    if (is_known)
        return 0;
    eddy_fail(err, EINVAL, "a %s address has no option '%s'", address->scheme, option->name);
    return eddy_error_help(err, "the options are:%s", known);
}

int eddy_address_parse(const char *text, struct eddy_address *address, struct eddy_error *err)
{
    *address = (struct eddy_address){0};
    const char *place = strstr(text, "://");
    if (!place) {
        eddy_fail(err, EINVAL, "the address has no scheme");
        return eddy_error_help(err, "write kafka://HOST:PORT/TOPIC, mqtt://HOST:PORT/TOPIC or zmq+tcp://HOST:PORT.");
    }
    address->scheme = eddy_copy_text(text, place - text);
    EDDY_TRY(find_protocol(address, err));
    place += strlen("://");
    const char *rest = place + strcspn(place, address->protocol->has_topic ? "/?" : "?");
    address->place = eddy_copy_text(place, rest - place);
    if (address->protocol->has_topic && strchr(address->place, '@'))
        return eddy_fail(err, EINVAL, "a user and a password are options of the address, after its '?'");
    if (*rest == '/') {
        address->topic = unescape(rest + 1, strcspn(rest + 1, "?"));
        rest += strcspn(rest, "?");
    }
    if (!address->place[0] || (address->protocol->has_topic && !(address->topic && address->topic[0])))
        return eddy_fail(err, EINVAL, "the address is not %s://HOST:PORT%s", address->scheme,
                         address->protocol->has_topic ? "/TOPIC" : "");
    for (; *rest; rest += 1 + strcspn(rest + 1, "&"))
        EDDY_TRY(add_option(address, rest + 1, strcspn(rest + 1, "&"), err));
    return 0;
}

void eddy_address_free(struct eddy_address *address)
{
    EDDY_EACH (struct eddy_address_option, option, address->options) {
        free(option->name);
        free(option->value);
    }
    eddy_buffer_free(&address->options);
    free(address->scheme);
    free(address->place);
    free(address->topic);
    free(address->identity);
    *address = (struct eddy_address){0};
}

const char *eddy_address_option(const struct eddy_address *address, const char *name, const char *absent)
{
    EDDY_EACH (struct eddy_address_option, option, address->options)
        if (strcmp(option->name, name) == 0)
            return option->value;
    return absent;
}

int eddy_address_choice(const struct eddy_address *address, const char *name, const char *const *choices,
                        struct eddy_error *err)
{
    struct eddy_near near = {.wanted = eddy_address_option(address, name, choices[0])};
    for (int i = 0; choices[i]; i++) {
        if (strcmp(choices[i], near.wanted) == 0)
            return i;
        eddy_near_offer(&near, choices[i]);
    }
    eddy_fail(err, EINVAL, "the option %s cannot be '%s' here", name, near.wanted);
    return eddy_near_help(&near, "choices", err);
}

int eddy_address_patience(const struct eddy_address *address, int64_t *patience, struct eddy_error *err)
{
    char *end;
    double seconds = strtod(eddy_address_option(address, "timeout", "10"), &end);
    if (*end || !(seconds > 0 && seconds <= 1e6))
        return eddy_fail(err, EINVAL, "the option timeout must be a number of seconds, above 0");
    *patience = (int64_t)(seconds * 1e9);
    return 0;
}
