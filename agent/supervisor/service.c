#include "agent/supervisor/service.h"

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEARTBEAT_MS = 500, MOST_CONNECTIONS = 256 };
enum { SIGNALS, STARTED, LISTENER, FIRST_CONNECTION };

struct life {
    struct eddy_service *service;
    struct pollfd polled[FIRST_CONNECTION + MOST_CONNECTIONS];
    bool watches[FIRST_CONNECTION + MOST_CONNECTIONS];
    size_t count;
    int started; /* an eventfd, after which the next two may be read */
    int status;
    struct eddy_error err;
    pthread_t starter;
    bool has_started;
};

struct session {
    struct eddy_service *service;
    int channel;
    struct eddy_message message;
};

static bool tell_watchers(const struct life *life, int status, const struct eddy_error *err)
{
    bool is_told = false;
    for (size_t i = FIRST_CONNECTION; i < life->count; i++)
        is_told |= life->watches[i] && eddy_channel_answer(life->polled[i].fd, status, err);
    return is_told;
}

/* Other threads may still be at work, so nothing is torn down. */
static _Noreturn void end(const struct life *life, int status, const struct eddy_error *err)
{
    if (status < 0 && life->service->counters)
        eddy_counters_note_error(life->service->counters->process, err->message);
    if (status < 0 && !tell_watchers(life, status, err))
        eddy_error_print(err, stderr);
    _exit(status < 0);
}

static _Noreturn void drain(struct life *life, bool for_good)
{
    struct eddy_service *service = life->service;
    struct eddy_error err;
    service->counters->process->phase = EDDY_DRAINING;
    alarm(EDDY_DRAIN_SECONDS);
    end(life, service->drain(service, life->has_started, for_good, &err), &err);
}

static void *run_start(void *context)
{
    struct life *life = context;
    life->status = life->service->start(life->service, &life->err);
    eventfd_write(life->started, 1);
    return NULL;
}

static void note_start(struct life *life)
{
    pthread_join(life->starter, NULL);
    if (life->status < 0)
        end(life, life->status, &life->err);
    life->polled[STARTED].fd = -1;
    life->has_started = true;
    life->service->counters->process->phase = EDDY_RUNNING;
    tell_watchers(life, 0, NULL);
}

static void *run_session(void *context)
{
    struct session *session = context;
    session->service->serve(session->service, session->channel, &session->message);
    close(session->channel);
    eddy_buffer_free(&session->message.body);
    free(session);
    return NULL;
}

static bool start_session(struct eddy_service *service, int channel, struct eddy_message message)
{
    struct session *session = eddy_alloc(1, sizeof *session);
    *session = (struct session){service, channel, message};
    pthread_t thread;
    if (service->serve && pthread_create(&thread, NULL, run_session, session) == 0)
        return pthread_detach(thread) == 0;
    free(session);
    return false;
}

static void add_connection(struct life *life, int channel, bool watches)
{
    if (channel >= 0 && life->count == FIRST_CONNECTION + MOST_CONNECTIONS) {
        close(channel);
    } else if (channel >= 0) {
        life->watches[life->count] = watches;
        life->polled[life->count++] = (struct pollfd){.fd = channel, .events = POLLIN};
    }
}

static void read_connection(struct life *life, size_t index)
{
    int channel = life->polled[index].fd;
    struct eddy_message message = {0};
    struct eddy_error err;
    bool is_read = eddy_channel_receive(channel, &message, &err) == 0;
    if (is_read && message.kind == EDDY_MESSAGE_DRAIN)
        drain(life, message.body.length > 0);
    if (is_read && message.kind == EDDY_MESSAGE_WATCH) {
        life->watches[index] = true;
        if (life->has_started)
            eddy_channel_answer(channel, 0, NULL);
        eddy_buffer_free(&message.body);
        return;
    }
    if (!is_read || message.kind != EDDY_MESSAGE_EXEC || !start_session(life->service, channel, message)) {
        eddy_buffer_free(&message.body);
        close(channel);
    }
    life->count--;
    life->polled[index] = life->polled[life->count];
    life->watches[index] = life->watches[life->count];
}

static int begin(struct life *life, struct eddy_error *err)
{
    struct eddy_service *service = life->service;
    /* A terminal's Ctrl-C reaches the supervisor too, which drains its children in the right order. */
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_SETMASK, &ending, NULL);

    service->counters = eddy_counters_open(service->space, service->role, service->name, err);
    if (!service->counters)
        return -err->code;
    EDDY_SET_TEXT(service->counters->process->cores, service->cores ? service->cores : "");
    struct eddy_process_path at = eddy_process_path(service->space, service->role, service->name);
    EDDY_TRY(life->polled[LISTENER].fd = eddy_channel_listen(at.folder, at.stem, err));
    life->polled[SIGNALS].fd = signalfd(-1, &ending, SFD_CLOEXEC);
    life->polled[STARTED].fd = life->started = eventfd(0, EFD_CLOEXEC);
    int code = life->polled[SIGNALS].fd < 0 || life->started < 0
                   ? errno
                   : pthread_create(&life->starter, NULL, run_start, life);
    return code ? eddy_fail_system(err, code, "cannot start") : 0;
}

void eddy_service_run(struct eddy_service *service)
{
    struct life life = {.service = service, .count = FIRST_CONNECTION};
    for (size_t i = 0; i < FIRST_CONNECTION; i++)
        life.polled[i].events = POLLIN;
    struct stat parent;
    if (fstat(EDDY_PARENT_CHANNEL, &parent) == 0 && S_ISSOCK(parent.st_mode)) {
        fcntl(EDDY_PARENT_CHANNEL, F_SETFD, FD_CLOEXEC);
        add_connection(&life, EDDY_PARENT_CHANNEL, true);
    }
    struct eddy_error err;
    if (begin(&life, &err) < 0)
        end(&life, -1, &err);
    for (;;) {
        int ready = poll(life.polled, life.count, HEARTBEAT_MS);
        eddy_counter_set(&service->counters->process->heartbeat, eddy_monotonic_ns());
        if (ready <= 0)
            continue;
        if (life.polled[STARTED].revents)
            note_start(&life);
        if (life.polled[SIGNALS].revents)
            drain(&life, false);
        for (size_t i = life.count; i-- > FIRST_CONNECTION;)
            if (life.polled[i].revents)
                read_connection(&life, i);
        if (life.polled[LISTENER].revents)
            add_connection(&life, eddy_channel_accept(life.polled[LISTENER].fd), false);
    }
}

int eddy_cores_parse(const char *text, int *cores, struct eddy_error *err)
{
    int count = 0;
    for (char *at = (char *)text;; at++) {
        long first = isdigit((unsigned char)*at) ? strtol(at, &at, 10) : -1;
        long last = *at == '-' && isdigit((unsigned char)at[1]) ? strtol(at + 1, &at, 10) : first;
        if (first < 0 || last < first || (*at != ',' && *at != '\0'))
            return eddy_fail(err, EINVAL, "'%s' is not a list of cores such as 2,4-6", text);
        if (last >= CPU_SETSIZE)
            return eddy_fail(err, ENXIO, "cannot pin to core %ld: there is no such core", last);
        for (int core = (int)first; core <= last; core++) {
            for (int i = 0; i < count; i++)
                if (cores[i] == core)
                    return eddy_fail(err, EINVAL, "core %d is given twice", core);
            if (count == EDDY_MAX_THREADS)
                return eddy_fail(err, EINVAL, "at most %d cores can be given", EDDY_MAX_THREADS);
            cores[count++] = core;
        }
        if (*at == '\0')
            return count;
    }
}
