#include "agent/control/channel.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { PROTOCOL = 0x45440001, LONGEST_BODY = 256 << 20 };

struct frame {
    uint32_t protocol, kind, length;
};

/* A socket's path holds 107 bytes, which a folder's name may exceed, so it is reached through a descriptor. */
static int open_socket(const char *folder, const char *name, bool listens)
{
    int directory = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return -errno;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s.socket", directory, name);
    if (listens)
        unlink(address.sun_path);
    int channel = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool opened = channel >= 0 && (listens ? bind(channel, (struct sockaddr *)&address, sizeof address) == 0 &&
                                                 listen(channel, SOMAXCONN) == 0
                                           : connect(channel, (struct sockaddr *)&address, sizeof address) == 0);
    int code = errno;
    if (!opened && channel >= 0)
        close(channel);
    close(directory);
    return opened ? channel : -code;
}

static struct ucred peer_of(int channel)
{
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(channel, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer;
}

int eddy_channel_listen(const char *folder, const char *name, struct eddy_error *err)
{
    int listener = open_socket(folder, name, true);
    return listener >= 0 ? listener : eddy_fail_system(err, -listener, "cannot listen on %s/%s.socket", folder, name);
}

int eddy_channel_connect(const char *folder, const char *name, pid_t *pid, struct eddy_error *err)
{
    int channel = open_socket(folder, name, false);
    if (channel < 0)
        return eddy_fail_system(err, channel == -ENOENT ? ECONNREFUSED : -channel, "cannot connect to %s/%s.socket",
                                folder, name);
    struct ucred peer = peer_of(channel);
    if (pid)
        *pid = peer.pid;
    if (peer.uid == geteuid() || peer.uid == 0 || geteuid() == 0)
        return channel;
    close(channel);
    return eddy_fail(err, EACCES, "%s/%s.socket belongs to user %u, not to you", folder, name, peer.uid);
}

int eddy_channel_accept(int listener)
{
    int channel = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (channel < 0)
        return -1;
    uid_t user = peer_of(channel).uid;
    if (user == geteuid() || user == 0)
        return channel;
    struct eddy_error err = {0};
    eddy_channel_answer(channel, eddy_fail(&err, EACCES, "only user %u and root may control this agent", geteuid()),
                        &err);
    close(channel);
    return -1;
}

static bool transfer(int channel, void *bytes, size_t length, bool sends)
{
    for (size_t done = 0; done < length;) {
        char *at = (char *)bytes + done;
        ssize_t moved = sends ? send(channel, at, length - done, MSG_NOSIGNAL) : recv(channel, at, length - done, 0);
        if (moved == 0 || (moved < 0 && errno != EINTR))
            return false;
        done += moved > 0 ? moved : 0;
    }
    return true;
}

bool eddy_channel_send(int channel, enum eddy_message_kind kind, const void *body, size_t length)
{
    struct frame frame = {PROTOCOL, kind, length};
    return length <= LONGEST_BODY && transfer(channel, &frame, sizeof frame, true) &&
           transfer(channel, (void *)body, length, true);
}

bool eddy_channel_send_words(int channel, enum eddy_message_kind kind, const char *const *words)
{
    struct eddy_buffer body = {0};
    for (; *words; words++)
        eddy_buffer_append(&body, *words, strlen(*words) + 1);
    bool sent = eddy_channel_send(channel, kind, body.data, body.length);
    eddy_buffer_free(&body);
    return sent;
}

bool eddy_channel_answer(int channel, int status, const struct eddy_error *err)
{
    return status >= 0 ? eddy_channel_send(channel, EDDY_MESSAGE_DONE, NULL, 0)
                       : eddy_channel_send(channel, EDDY_MESSAGE_FAILED, err, sizeof *err);
}

static int take_error(const struct eddy_buffer *body, struct eddy_error *err)
{
    memcpy(err, body->data, sizeof *err);
    err->message[sizeof err->message - 1] = err->help[sizeof err->help - 1] = '\0';
    err->place.file[sizeof err->place.file - 1] = err->place.excerpt[sizeof err->place.excerpt - 1] = '\0';
    if (err->code <= 0 || err->code == ECONNRESET)
        err->code = EIO;
    return -err->code;
}

int eddy_channel_receive(int channel, struct eddy_message *message, struct eddy_error *err)
{
    struct frame frame;
    if (!transfer(channel, &frame, sizeof frame, false))
        return eddy_fail(err, ECONNRESET, "the agent's process ended before it answered");
    if (frame.protocol != PROTOCOL || frame.length > LONGEST_BODY ||
        (frame.kind == EDDY_MESSAGE_FAILED && frame.length != sizeof *err))
        return eddy_fail(err, EPROTO, "the other process speaks control protocol %#x, and this one %#x", frame.protocol,
                         PROTOCOL);
    message->kind = frame.kind;
    message->body.length = 0;
    char *body = eddy_buffer_extend(&message->body, frame.length);
    body[frame.length] = '\0';
    if (!transfer(channel, body, frame.length, false))
        return eddy_fail(err, ECONNRESET, "the agent's process ended while it answered");
    return frame.kind == EDDY_MESSAGE_FAILED ? take_error(&message->body, err) : 0;
}

int eddy_channel_ask(int channel, enum eddy_message_kind kind, const char *const *words, FILE *out,
                     struct eddy_message *answer, struct eddy_error *err)
{
    eddy_channel_send_words(channel, kind, words); /* a peer that has gone may have said why */
    for (;;) {
        EDDY_TRY(eddy_channel_receive(channel, answer, err));
        if (answer->kind != EDDY_MESSAGE_OUTPUT)
            return 0;
        fwrite(answer->body.data, 1, answer->body.length, out);
        fflush(out);
    }
}

const char *eddy_message_word(const struct eddy_message *message, size_t index)
{
    size_t at = 0;
    for (; index > 0 && at < message->body.length; index--)
        at += strlen(message->body.data + at) + 1;
    return at < message->body.length ? message->body.data + at : "";
}
