/* The control sockets of the supervisor and its children. No row passes through them.
 * Only root and the user who runs a process may talk to it, and a client trusts only such a server. */
#ifndef EDDY_AGENT_CONTROL_CHANNEL_H
#define EDDY_AGENT_CONTROL_CHANNEL_H

#include "base/error.h"
#include "base/memory.h"

#include <stdbool.h>
#include <sys/types.h>

/* Beside each kind, its words. */
enum eddy_message_kind {
    EDDY_MESSAGE_WATCH,   /* to a child, which answers DONE once it runs, or FAILED, and stays connected for life */
    EDDY_MESSAGE_DRAIN,   /* to a child: any bytes if the pipeline is stopped for good */
    EDDY_MESSAGE_EXEC,    /* to a worker: format, file name, code. It answers with any OUTPUT, then DONE or FAILED */
    EDDY_MESSAGE_DEPLOY,  /* to the supervisor: a definition, and "fresh" or "" */
    EDDY_MESSAGE_STOP,    /* to the supervisor: name */
    EDDY_MESSAGE_SESSION, /* to the supervisor: a pipeline's name or "". DONE names the worker to talk to */
    EDDY_MESSAGE_OUTPUT,  /* any bytes */
    EDDY_MESSAGE_DONE,
    EDDY_MESSAGE_FAILED, /* a struct eddy_error */
};

/* Zeroed, it is ready to receive into. */
struct eddy_message {
    enum eddy_message_kind kind;
    struct eddy_buffer body;
};

/* Both give a descriptor for the socket of process `name` in `folder`. Whoever listens must be the only one to. */
int eddy_channel_listen(const char *folder, const char *name, struct eddy_error *err);
/* Fails with ECONNREFUSED if nobody listens. `pid` may be NULL; it is 0 for a process that this one cannot see. */
int eddy_channel_connect(const char *folder, const char *name, pid_t *pid, struct eddy_error *err);
/* The next connection; or -1, after telling a stranger why not. */
int eddy_channel_accept(int listener);

/* These are false if the peer has gone. `words` ends with NULL. */
bool eddy_channel_send(int channel, enum eddy_message_kind kind, const void *body, size_t length);
bool eddy_channel_send_words(int channel, enum eddy_message_kind kind, const char *const *words);
/* DONE if `status` is not negative, else FAILED. */
bool eddy_channel_answer(int channel, int status, const struct eddy_error *err);

/* Fails with ECONNRESET if the peer has gone, and with its error if the message is FAILED. */
int eddy_channel_receive(int channel, struct eddy_message *message, struct eddy_error *err);
/* Sends a request, copies OUTPUT to `out`, and leaves DONE in `answer`. */
int eddy_channel_ask(int channel, enum eddy_message_kind kind, const char *const *words, FILE *out,
                     struct eddy_message *answer, struct eddy_error *err);
/* Empty past the last. */
const char *eddy_message_word(const struct eddy_message *message, size_t index);

#endif
