/* What commands ask of the supervisor. */
#include "agent/supervisor/children.h"
#include "base/near.h"

#include <string.h>
#include <unistd.h>

/* The pipeline that runs code when there is not exactly one other. */
static const char console_name[] = "console";

static void hang_up(struct eddy_client *client)
{
    close(client->channel);
    *client = (struct eddy_client){.channel = -1};
}

/* Success names the pipeline. For the console it also lists the others, whose engines its code will not see. */
static void answer(struct eddy_supervisor *supervisor, struct eddy_client *client, const struct eddy_error *err)
{
    if (err) {
        eddy_channel_answer(client->channel, -1, err);
    } else {
        const char *name = client->child->definition.name;
        struct eddy_buffer others = {0};
        EDDY_EACH (struct eddy_child *, each, supervisor->children)
            if ((*each)->role == EDDY_WORKER && *each != client->child && strcmp(name, console_name) == 0)
                eddy_buffer_printf(&others, "%s%s", others.length ? ", " : "", (*each)->definition.name);
        eddy_buffer_append(&others, "", 1);
        eddy_channel_send_words(client->channel, EDDY_MESSAGE_DONE, (const char *[]){name, others.data, NULL});
        eddy_buffer_free(&others);
    }
    hang_up(client);
}

void eddy_clients_answer(struct eddy_supervisor *supervisor, struct eddy_child *child, const struct eddy_error *err)
{
    struct eddy_error stopped = {0};
    eddy_fail(&stopped, ECANCELED, "pipeline '%s' has been stopped",
              child->definition.name ? child->definition.name : "");
    EDDY_EACH (struct eddy_client, client, supervisor->clients)
        if (client->child == child)
            answer(supervisor, client,
                   !err && child->is_stopping && client->kind != EDDY_MESSAGE_STOP ? &stopped : err);
}

void eddy_clients_tend(struct eddy_supervisor *supervisor)
{
    size_t kept = 0;
    EDDY_EACH (struct eddy_client, client, supervisor->clients) {
        if (client->child && client->patient_until <= eddy_monotonic_ns())
            answer(supervisor, client, NULL);
        if (client->channel >= 0)
            ((struct eddy_client *)supervisor->clients.data)[kept++] = *client;
    }
    supervisor->clients.length = kept * sizeof(struct eddy_client);
}

static struct eddy_child *require_child(struct eddy_supervisor *supervisor, const char *name, struct eddy_error *err)
{
    struct eddy_child *child = eddy_child_find(supervisor, name);
    if (child)
        return child;
    eddy_fail(err, ENOENT, "the agent has no pipeline '%s'", name);
    struct eddy_near near = {.wanted = name};
    EDDY_EACH (struct eddy_child *, each, supervisor->children)
        if ((*each)->role == EDDY_WORKER)
            eddy_near_offer(&near, (*each)->definition.name);
    eddy_near_help(&near, "pipelines", err);
    return NULL;
}

static struct eddy_child *deploy(struct eddy_supervisor *supervisor, const struct eddy_message *message,
                                 struct eddy_error *err)
{
    const char *name = eddy_message_word(message, 0);
    struct eddy_child *child = eddy_child_find(supervisor, name);
    if (eddy_definition_check_name(name, err) < 0)
        return NULL;
    if (child && (child->is_stopping || child->next.name)) {
        eddy_fail(err, EBUSY, "pipeline '%s' is being %s", name, child->is_stopping ? "stopped" : "deployed");
        return NULL;
    }
    struct eddy_definition definition = eddy_definition_of(message);
    bool is_fresh = *eddy_message_word(message, 4) != '\0';
    if (child) {
        eddy_child_replace(child, &definition, is_fresh);
        return child;
    }
    child = eddy_child_add(supervisor, EDDY_WORKER, &definition);
    child->is_standing = child->is_on_trial = true;
    child->is_fresh = is_fresh;
    eddy_child_give_cores(supervisor, child, 1);
    return child;
}

static struct eddy_child *choose_for_session(struct eddy_supervisor *supervisor)
{
    struct eddy_child *only = NULL, *console = eddy_child_find(supervisor, console_name);
    size_t count = 0;
    EDDY_EACH (struct eddy_child *, child, supervisor->children) {
        if ((*child)->role == EDDY_WORKER && *child != console) {
            only = *child;
            count++;
        }
    }
    if (count == 1 || console)
        return count == 1 ? only : console;
    struct eddy_definition empty = {eddy_format("%s", console_name), getcwd(NULL, 0), eddy_format("%s", console_name),
                                    eddy_copy_text("", 0)};
    empty.directory = empty.directory ? empty.directory : eddy_format("/");
    console = eddy_child_add(supervisor, EDDY_WORKER, &empty);
    console->is_on_trial = true;
    return console;
}

static struct eddy_child *take_request(struct eddy_supervisor *supervisor, const struct eddy_message *message,
                                       struct eddy_error *err)
{
    const char *name = eddy_message_word(message, 0);
    if (supervisor->is_ending) {
        eddy_fail(err, ECANCELED, "the agent is stopping");
        return NULL;
    }
    if (message->kind == EDDY_MESSAGE_DEPLOY)
        return deploy(supervisor, message, err);
    if (message->kind == EDDY_MESSAGE_SESSION)
        return *name ? require_child(supervisor, name, err) : choose_for_session(supervisor);
    if (message->kind != EDDY_MESSAGE_STOP) {
        eddy_fail(err, EPROTO, "the agent knows no request %d", (int)message->kind);
        return NULL;
    }
    struct eddy_child *child = require_child(supervisor, name, err);
    if (child)
        eddy_child_stop(child, true);
    return child;
}

void eddy_client_listen(struct eddy_supervisor *supervisor, struct eddy_client *client)
{
    struct eddy_message message = {0};
    struct eddy_error err = {0};
    if (client->child || eddy_channel_receive(client->channel, &message, &err) < 0) {
        hang_up(client); /* what it asked for goes on */
    } else if (!(client->child = take_request(supervisor, &message, &err))) {
        answer(supervisor, client, &err);
    } else {
        /* A script that replays for an hour is not ready for an hour, but it can be asked things. */
        client->kind = message.kind;
        client->patient_until = message.kind != EDDY_MESSAGE_SESSION ? EDDY_NEVER
                                : client->child->is_ready && !client->child->kill_at
                                    ? 0
                                    : eddy_deadline(3 * EDDY_NS_PER_SECOND);
    }
    eddy_buffer_free(&message.body);
}
