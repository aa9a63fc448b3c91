#include "agent/supervisor/children.h"

#include "agent/monitor/http.h"
#include "agent/persister/persister.h"

#include <dirent.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static const int64_t round_ns = EDDY_NS_PER_SECOND / 2;

/* Tries each core, and then keeps this process and all that it starts off them, but for the threads that spin there. */
static int reserve_cores(const struct eddy_supervisor_options *options, struct eddy_error *err)
{
    cpu_set_t allowed, others;
    if (options->core_count == 0 || sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return 0;
    others = allowed;
    for (size_t i = 0; i < options->core_count; i++) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(options->cores[i], &one);
        CPU_CLR(options->cores[i], &others);
        if (sched_setaffinity(0, sizeof one, &one) < 0)
            return eddy_fail(err, ENXIO, "cannot pin to core %d: there is no such core, or this process may not use it",
                             options->cores[i]);
    }
    sched_setaffinity(0, sizeof others, CPU_COUNT(&others) > 0 ? &others : &allowed);
    if (CPU_COUNT(&others) == 0)
        setenv("EDDY_THREADS", "1", 1); /* so that no query in a worker takes those cores */
    return 0;
}

static int take_namespace(struct eddy_supervisor *supervisor, struct eddy_error *err)
{
    struct eddy_namespace *space = supervisor->options.space;
    supervisor->counters = eddy_counters_open(space, EDDY_SUPERVISOR, NULL, err);
    if (!supervisor->counters && err->code != EBUSY)
        return -err->code;
    /* The mark is still there if the namespace's files have been deleted. */
    if (!supervisor->counters || eddy_agent_is_running(space)) {
        eddy_fail(err, EBUSY, "another agent is already running in %s", eddy_namespace_path(space));
        return eddy_error_help(err, "give it a script with 'eddy deploy', or set EDDY_DIR to another namespace.");
    }
    eddy_namespace_mark_in_use(space, EDDY_SUPERVISOR_MARK, &supervisor->mark);
    supervisor->counters->process->last_error[0] = '\0';
    return 0;
}

static struct eddy_child *add_stored(struct eddy_supervisor *supervisor, const char *name, bool only_standing)
{
    struct eddy_definition definition = {0};
    struct eddy_error unreadable;
    struct eddy_child *child = NULL;
    bool is_standing = false;
    if (eddy_definition_load(&definition, supervisor->options.space, name, &is_standing, &unreadable) == 0 &&
        (is_standing || !only_standing)) {
        child = eddy_child_add(supervisor, EDDY_WORKER, &definition);
        child->is_standing = is_standing;
    }
    eddy_definition_free(&definition);
    return child;
}

/* The workers of an agent that did not drain, whether they still run or not. */
static int add_orphans(struct eddy_supervisor *supervisor, struct eddy_error *err)
{
    struct eddy_buffer copies = {0};
    int status = eddy_counters_read(supervisor->options.space, &copies, err);
    EDDY_EACH (struct eddy_process_counters *, each, copies) {
        const struct eddy_process_counters *process = *each;
        if (status == 0 && process->phase != EDDY_DOWN &&
            strcmp(process->data, eddy_namespace_data(supervisor->options.space)) != 0)
            status =
                eddy_fail(err, EINVAL, "the %s that is still running has the data folder %s; set EDDY_DATA to that",
                          eddy_role_name(process->role), process->data);
        struct eddy_child *child = process->role == EDDY_WORKER ? add_stored(supervisor, process->name, false) : NULL;
        struct eddy_error none;
        int core_count =
            child && process->phase != EDDY_DOWN ? eddy_cores_parse(process->cores, child->cores, &none) : 0;
        if (core_count > 0)
            child->core_count = core_count;
    }
    eddy_counters_free_copies(&copies);
    return status;
}

static void add_standing(struct eddy_supervisor *supervisor)
{
    char *path = eddy_pipeline_folder(supervisor->options.space, "");
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && !eddy_child_find(supervisor, entry->d_name))
            add_stored(supervisor, entry->d_name, true);
    if (folder)
        closedir(folder);
    free(path);
}

static void add_named(struct eddy_supervisor *supervisor, struct eddy_definition *script)
{
    struct eddy_child *child = eddy_child_find(supervisor, script->name);
    if (!child)
        child = eddy_child_add(supervisor, EDDY_WORKER, script);
    else if (supervisor->options.is_fresh || strcmp(child->definition.text, script->text) != 0)
        eddy_child_replace(child, script, false);
    child->is_named = true;
    child->is_fresh = supervisor->options.is_fresh;
}

static int add_children(struct eddy_supervisor *supervisor, struct eddy_error *err)
{
    const struct eddy_supervisor_options *options = &supervisor->options;
    eddy_child_add(supervisor, EDDY_PERSISTER, &(struct eddy_definition){0})->is_named = true;
    EDDY_TRY(add_orphans(supervisor, err));
    for (size_t i = 0; i < options->script_count; i++)
        add_named(supervisor, &options->scripts[i]);
    add_standing(supervisor);
    size_t workers = supervisor->children.length / sizeof(void *) - 1, index = 0;
    EDDY_EACH (struct eddy_child *, child, supervisor->children)
        if ((*child)->role == EDDY_WORKER && (*child)->core_count == 0)
            eddy_child_give_cores(supervisor, *child,
                                  options->core_count / workers + (index++ < options->core_count % workers));
    return 0;
}

/* systemd's protocol is one datagram, to a path or, after an @, to an abstract name. */
static void notify_service_manager(const char *state)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!path || strlen(path) >= sizeof address.sun_path)
        return;
    memcpy(address.sun_path, path, strlen(path));
    address.sun_path[0] = path[0] == '@' ? '\0' : path[0];
    int out = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    sendto(out, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
           offsetof(struct sockaddr_un, sun_path) + strlen(path));
    close(out);
}

static void announce_readiness(struct eddy_supervisor *supervisor)
{
    size_t running = 0;
    EDDY_EACH (struct eddy_child *, child, supervisor->children) {
        if (!(*child)->has_answered)
            return;
        running += (*child)->role == EDDY_WORKER && (*child)->is_ready;
    }
    eddy_files_check(supervisor);
    supervisor->is_ready = true;
    supervisor->counters->process->phase = EDDY_RUNNING;
    printf("ready: %zu pipeline%s in %s\n", running, running == 1 ? "" : "s",
           eddy_namespace_path(supervisor->options.space));
    fflush(stdout);
    notify_service_manager("READY=1");
}

/* Workers go first, since their last snapshots wait for the persister. After a failed start, those that this agent only
 * adopted are left running. Returns whether all are gone. */
static bool wind_down(struct eddy_supervisor *supervisor)
{
    if (atomic_exchange(&supervisor->counters->process->phase, EDDY_DRAINING) != EDDY_DRAINING)
        notify_service_manager("STOPPING=1");
    size_t going = 0, staying = 0;
    EDDY_EACH (struct eddy_child *, each, supervisor->children) {
        struct eddy_child *child = *each;
        bool stays = supervisor->status < 0 && child->channel >= 0 && !child->own_pid && !child->is_stopping;
        if (child->role == EDDY_WORKER && !stays)
            eddy_child_stop(child, false);
        going += child->role == EDDY_WORKER && !stays;
        staying += child->role == EDDY_WORKER && stays;
    }
    if (going == 0 && staying == 0 && supervisor->children.length > 0)
        eddy_child_stop(*(struct eddy_child **)supervisor->children.data, false);
    return going == 0 && (staying > 0 || supervisor->children.length == 0);
}

static void accept_client(struct eddy_supervisor *supervisor, int listener)
{
    struct eddy_client client = {.channel = eddy_channel_accept(listener)};
    if (client.channel < 0)
        return;
    /* One that is stopped halfway through a request must not hold up a restart for long. */
    setsockopt(client.channel, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 1}, sizeof(struct timeval));
    eddy_buffer_append(&supervisor->clients, &client, sizeof client);
}

static void wait_and_listen(struct eddy_supervisor *supervisor, int signals, int listener, int64_t deadline)
{
    size_t child_count = supervisor->children.length / sizeof(void *),
           client_count = supervisor->clients.length / sizeof(struct eddy_client);
    struct pollfd *polled = eddy_alloc(2 + child_count + client_count, sizeof *polled), *at = polled;
    *at++ = (struct pollfd){.fd = signals, .events = POLLIN};
    *at++ = (struct pollfd){.fd = listener, .events = POLLIN};
    EDDY_EACH (struct eddy_child *, child, supervisor->children)
        *at++ = (struct pollfd){.fd = (*child)->channel, .events = POLLIN};
    EDDY_EACH (struct eddy_client, client, supervisor->clients)
        *at++ = (struct pollfd){.fd = client->channel, .events = POLLIN};
    int64_t wait = MAX(deadline - eddy_monotonic_ns(), 0);
    poll(polled, at - polled, (int)((wait + EDDY_NS_PER_MS - 1) / EDDY_NS_PER_MS));

    struct signalfd_siginfo signal;
    if (polled[0].revents && read(signals, &signal, sizeof signal) > 0)
        supervisor->is_ending = true;
    for (size_t i = 0; i < child_count; i++)
        if (polled[2 + i].revents)
            eddy_child_listen(supervisor, ((struct eddy_child **)supervisor->children.data)[i]);
    for (size_t i = 0; i < client_count; i++) {
        struct eddy_client *client = (struct eddy_client *)supervisor->clients.data + i;
        if (polled[2 + child_count + i].revents && client->channel >= 0)
            eddy_client_listen(supervisor, client);
    }
    if (polled[1].revents)
        accept_client(supervisor, listener);
    free(polled);
}

static void supervise(struct eddy_supervisor *supervisor, int signals, int listener)
{
    for (int64_t next_round = 0;;) {
        supervisor->is_ending |= supervisor->status < 0;
        if (supervisor->is_ending && wind_down(supervisor))
            return;
        int64_t deadline = eddy_children_tend(supervisor), now = eddy_monotonic_ns();
        eddy_clients_tend(supervisor);
        if (!supervisor->is_ready && !supervisor->is_ending && supervisor->status == 0)
            announce_readiness(supervisor);
        if (now >= next_round) {
            eddy_counter_set(&supervisor->counters->process->heartbeat, now);
            eddy_files_check(supervisor);
            next_round = now + round_ns;
        }
        wait_and_listen(supervisor, signals, listener, MIN(deadline, next_round));
    }
}

static int listen_for_subscribers(struct eddy_supervisor *supervisor, struct eddy_error *err)
{
    const struct eddy_supervisor_options *options = &supervisor->options;
    if (!options->listening.endpoint)
        return 0;
    eddy_symbols_use(eddy_namespace_symbols(options->space));
    supervisor->server = eddy_server_start(options->space, &options->listening, err);
    if (!supervisor->server)
        return -err->code;
    fprintf(stderr, "note: listening on %s\n", eddy_server_endpoint(supervisor->server));
    return 0;
}

static int run(struct eddy_supervisor *supervisor, struct eddy_error *err)
{
    struct eddy_namespace *space = supervisor->options.space;
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGINT);
    if (signal(SIGHUP, SIG_DFL) == SIG_IGN) /* as under nohup */
        signal(SIGHUP, SIG_IGN);
    else
        sigaddset(&ending, SIGHUP);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    signal(SIGPIPE, SIG_IGN);
    supervisor->program = realpath("/proc/self/exe", NULL);
    if (!supervisor->program || setenv("EDDY_DIR", eddy_namespace_path(space), 1) < 0 ||
        setenv("EDDY_DATA", eddy_namespace_data(space), 1) < 0)
        return eddy_fail_system(err, errno, "cannot prepare to start the agent's processes");
    EDDY_TRY(reserve_cores(&supervisor->options, err));
    EDDY_TRY(take_namespace(supervisor, err));
    int port = supervisor->options.http_port;
    if (port >= 0 && !(supervisor->http = eddy_http_start(space, port, err)))
        return -err->code;
    EDDY_TRY(listen_for_subscribers(supervisor, err));
    EDDY_TRY(add_children(supervisor, err));
    eddy_persister_restore(space);
    struct eddy_process_path at = eddy_process_path(space, EDDY_SUPERVISOR, NULL);
    int listener = eddy_channel_listen(at.folder, at.stem, err);
    EDDY_TRY(listener);
    int signals = signalfd(-1, &ending, SFD_CLOEXEC);
    if (signals < 0)
        return eddy_fail_system(err, errno, "cannot wait for signals");
    supervise(supervisor, signals, listener);
    eddy_counters_remove(space, EDDY_SUPERVISOR, NULL);
    close(listener);
    close(signals);
    *err = supervisor->error;
    return supervisor->status < 0 ? supervisor->status : supervisor->has_failed_to_drain;
}

int eddy_supervise(const struct eddy_supervisor_options *options, struct eddy_error *err)
{
    struct eddy_supervisor supervisor = {.options = *options};
    int status = run(&supervisor, err);
    eddy_http_stop(supervisor.http);
    eddy_server_stop(supervisor.server);
    while (supervisor.children.length > 0)
        eddy_child_remove(&supervisor, *(struct eddy_child **)supervisor.children.data);
    eddy_buffer_free(&supervisor.children);
    eddy_buffer_free(&supervisor.clients);
    eddy_files_forget(&supervisor);
    eddy_presence_close(&supervisor.mark);
    eddy_counters_close(supervisor.counters);
    free(supervisor.program);
    return status;
}
