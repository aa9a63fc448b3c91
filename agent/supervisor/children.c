#include "agent/supervisor/children.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Deaths before it is ready that cost a child no delay; then the delay doubles from the first to the last of these. */
enum { FREE_FAILURES = 3, FREE_KILLS = 8, FIRST_DELAY_MS = 100, LAST_DELAY_MS = 5000 };

static const char *name_of(const struct eddy_child *child)
{
    return child->role == EDDY_WORKER ? child->definition.name : "persister";
}

static int name_error(const struct eddy_child *child, struct eddy_error *err)
{
    return child->role == EDDY_WORKER ? eddy_error_prefix(err, "pipeline '%s'", name_of(child))
                                      : eddy_error_prefix(err, "the persister");
}

void eddy_supervisor_report(struct eddy_supervisor *supervisor, const struct eddy_error *err)
{
    eddy_error_print(err, stderr);
    eddy_counters_note_error(supervisor->counters->process, err->message);
}

struct eddy_child *eddy_child_find(const struct eddy_supervisor *supervisor, const char *name)
{
    EDDY_EACH (struct eddy_child *, child, supervisor->children)
        if ((*child)->role == EDDY_WORKER && strcmp((*child)->definition.name, name) == 0)
            return *child;
    return NULL;
}

static struct eddy_definition take(struct eddy_definition *definition)
{
    struct eddy_definition taken = *definition;
    *definition = (struct eddy_definition){0};
    return taken;
}

struct eddy_child *eddy_child_add(struct eddy_supervisor *supervisor, enum eddy_role role,
                                  struct eddy_definition *definition)
{
    struct eddy_child *child = eddy_alloc(1, sizeof *child);
    child->role = role;
    child->definition = take(definition);
    child->channel = child->pidfd = -1;
    child->revises = true;
    eddy_buffer_append(&supervisor->children, &child, sizeof child);
    return child;
}

static void disconnect(struct eddy_child *child)
{
    if (child->channel >= 0)
        close(child->channel);
    if (child->pidfd >= 0)
        close(child->pidfd);
    child->channel = child->pidfd = -1;
    child->kill_at = 0;
    child->is_ready = false;
}

void eddy_child_remove(struct eddy_supervisor *supervisor, struct eddy_child *child)
{
    eddy_list_remove(&supervisor->children, child);
    disconnect(child);
    eddy_definition_free(&child->definition);
    eddy_definition_free(&child->next);
    eddy_definition_free(&child->fallback);
    free(child);
}

static bool is_free(const struct eddy_supervisor *supervisor, int core)
{
    EDDY_EACH (struct eddy_child *, child, supervisor->children)
        for (size_t i = 0; i < (*child)->core_count; i++)
            if ((*child)->cores[i] == core)
                return false;
    return true;
}

void eddy_child_give_cores(struct eddy_supervisor *supervisor, struct eddy_child *child, size_t count)
{
    for (size_t i = 0; i < supervisor->options.core_count && child->core_count < count; i++)
        if (is_free(supervisor, supervisor->options.cores[i]))
            child->cores[child->core_count++] = supervisor->options.cores[i];
    if (supervisor->options.core_count > 0 && child->core_count == 0)
        fprintf(stderr, "note: no core is left for pipeline '%s', so its threads sleep when idle\n", name_of(child));
}

static void ask_to_drain(struct eddy_child *child)
{
    if (child->channel < 0 || child->kill_at)
        return;
    eddy_channel_send(child->channel, EDDY_MESSAGE_DRAIN, "for good", child->is_for_good ? 8 : 0);
    child->kill_at = eddy_deadline((EDDY_DRAIN_SECONDS + 1) * EDDY_NS_PER_SECOND);
}

void eddy_child_replace(struct eddy_child *child, struct eddy_definition *definition, bool is_fresh)
{
    eddy_definition_free(&child->next);
    child->next = take(definition);
    child->is_fresh = is_fresh;
    child->restart_at = child->failures = 0;
    ask_to_drain(child);
}

void eddy_child_stop(struct eddy_child *child, bool for_good)
{
    child->is_stopping = true;
    child->is_for_good |= for_good;
    ask_to_drain(child);
}

static int spawn(struct eddy_supervisor *supervisor, struct eddy_child *child, struct eddy_error *err)
{
    struct eddy_buffer cores = {0};
    for (size_t i = 0; i < child->core_count; i++)
        eddy_buffer_printf(&cores, "%s%d", i ? "," : "--cores=", child->cores[i]);
    const char *words[8] = {supervisor->program, eddy_role_name(child->role)}, **word = words + 2;
    if (child->core_count)
        *word++ = cores.data;
    if (child->role == EDDY_WORKER && (child->is_fresh || child->revises))
        *word++ = child->is_fresh ? "--fresh" : "--revise";
    if (child->role == EDDY_WORKER) {
        *word++ = "--";
        *word = name_of(child);
    }
    int ends[2];
    int code = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ? errno : 0;
    if (code == 0) {
        posix_spawn_file_actions_t files;
        posix_spawn_file_actions_init(&files);
        posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
        posix_spawn_file_actions_adddup2(&files, ends[1], EDDY_PARENT_CHANNEL);
        code = posix_spawn(&child->own_pid, supervisor->program, &files, NULL, (char **)words, environ);
        posix_spawn_file_actions_destroy(&files);
        close(ends[1]);
        child->channel = ends[0];
    }
    eddy_buffer_free(&cores);
    return code ? eddy_fail_system(err, code, "cannot start %s", supervisor->program) : 0;
}

/* Adopts the process if there is one already. */
static int start(struct eddy_supervisor *supervisor, struct eddy_child *child, struct eddy_error *err)
{
    struct eddy_process_path at = eddy_process_path(supervisor->options.space, child->role, name_of(child));
    pid_t pid = child->own_pid = 0;
    child->started_at = eddy_monotonic_ns();
    child->has_error = false;
    child->channel = eddy_channel_connect(at.folder, at.stem, &pid, err);
    if (child->channel >= 0) {
        child->pidfd = pid ? pidfd_open(pid, 0) : -1;
        eddy_channel_send(child->channel, EDDY_MESSAGE_WATCH, NULL, 0);
        if (child->next.name)
            ask_to_drain(child);
        return 0;
    }
    child->channel = -1;
    if (child->next.name) {
        eddy_definition_free(child->fallback.name ? &child->definition : &child->fallback);
        child->fallback = child->fallback.name ? child->fallback : take(&child->definition);
        child->definition = take(&child->next);
        child->revises = true;
    }
    if (child->role == EDDY_WORKER && child->revises)
        EDDY_TRY(eddy_definition_store(&child->definition, supervisor->options.space, child->is_standing, err));
    return spawn(supervisor, child, err);
}

static void note_ready(struct eddy_supervisor *supervisor, struct eddy_child *child)
{
    child->is_ready = true;
    if (child->next.name || child->is_stopping)
        return;
    child->has_answered = true;
    child->is_named = child->is_on_trial = child->is_fresh = child->revises = false;
    child->failures = 0;
    eddy_definition_free(&child->fallback);
    eddy_clients_answer(supervisor, child, NULL);
}

/* Whether another script, which started with this one, may yet make a table that this one did not find. */
static bool may_find_later(const struct eddy_supervisor *supervisor, const struct eddy_child *child)
{
    size_t workers = 0;
    bool others_start = false;
    EDDY_EACH (struct eddy_child *, other, supervisor->children) {
        workers += (*other)->role == EDDY_WORKER;
        others_start |= *other != child && !(*other)->has_answered && (*other)->failures == 0;
    }
    return !supervisor->is_ready && child->error.code == ENOENT && (others_start || child->failures < workers);
}

static void back_off(struct eddy_supervisor *supervisor, struct eddy_child *child, unsigned times)
{
    struct eddy_error report = child->error;
    int64_t delay = MIN((int64_t)FIRST_DELAY_MS << MIN(times - 1, 16), LAST_DELAY_MS);
    name_error(child, &report);
    eddy_supervisor_report(supervisor, &report);
    fprintf(stderr, "note: the next attempt is in %.1f s\n", (double)delay / 1000);
    child->restart_at = eddy_deadline(delay * EDDY_NS_PER_MS);
}

static void fail_to_start(struct eddy_supervisor *supervisor, struct eddy_child *child)
{
    child->failures++;
    child->revises = true;
    child->restart_at = eddy_deadline(FIRST_DELAY_MS * EDDY_NS_PER_MS);
    if (child->error.code == EBUSY && child->failures <= FREE_FAILURES) /* an orphan was just starting: adopt it */
        return;
    if (may_find_later(supervisor, child))
        return;
    child->has_answered = true;
    if (child->is_named) {
        supervisor->error = child->error;
        supervisor->status = -child->error.code;
        child->is_stopping = true;
        return;
    }
    eddy_clients_answer(supervisor, child, &child->error);
    if (child->fallback.name) {
        fprintf(stderr, "note: pipeline '%s' goes back to the script that it had: %s\n", name_of(child),
                child->error.message);
        eddy_definition_free(&child->definition);
        child->definition = take(&child->fallback);
        child->is_fresh = false;
        child->restart_at = child->failures = 0;
    } else if (child->is_on_trial) {
        eddy_child_stop(child, true);
    } else {
        back_off(supervisor, child, child->failures);
    }
}

static void describe_death(const struct eddy_child *child, int how, struct eddy_error *err)
{
    if (!child->own_pid)
        eddy_fail(err, ECHILD, "its process has ended");
    else if (WIFSIGNALED(how))
        eddy_fail(err, ECHILD, "its process was ended by signal %d (%s)", WTERMSIG(how), strsignal(WTERMSIG(how)));
    else
        eddy_fail(err, ECHILD, "its process ended with status %d", WEXITSTATUS(how));
}

static void note_death(struct eddy_supervisor *supervisor, struct eddy_child *child)
{
    int how = 0;
    if (child->own_pid)
        waitpid(child->own_pid, &how, 0);
    bool was_ready = child->is_ready, was_asked = child->kill_at != 0;
    bool was_killed = !child->own_pid || (WIFSIGNALED(how) && WTERMSIG(how) == SIGKILL);
    disconnect(child);
    child->restart_at = 0;
    /* A SIGTERM to the process group, as a shell's `kill %1` sends, drains a child before it is asked to. */
    if ((was_asked || supervisor->is_ending) && !child->has_error && how == 0)
        return;
    if (!child->has_error)
        describe_death(child, how, &child->error);
    /* Someone who kills it again and again is no reason to wait, unless it dies at once. */
    if (was_killed && eddy_monotonic_ns() - child->started_at > EDDY_NS_PER_SECOND / 4)
        child->failures = 0;
    if (!was_ready && !was_asked && (child->has_error || (child->failures >= FREE_FAILURES && !was_killed))) {
        fail_to_start(supervisor, child);
        return;
    }
    child->failures += !was_ready;
    if (!was_asked && child->failures > FREE_KILLS) { /* that says nothing against its script */
        back_off(supervisor, child, child->failures - FREE_KILLS);
        return;
    }
    name_error(child, &child->error);
    eddy_error_help(&child->error,
                    was_asked ? "it did not drain, and recovers when it next starts." : "it is started again.");
    eddy_supervisor_report(supervisor, &child->error);
    supervisor->has_failed_to_drain |= was_asked && supervisor->is_ending;
}

void eddy_child_listen(struct eddy_supervisor *supervisor, struct eddy_child *child)
{
    struct eddy_message message = {0};
    struct eddy_error err;
    int status = eddy_channel_receive(child->channel, &message, &err);
    eddy_buffer_free(&message.body);
    if (status == 0) {
        note_ready(supervisor, child);
    } else if (status != -ECONNRESET) {
        child->error = err;
        child->has_error = true;
    } else {
        note_death(supervisor, child);
    }
}

static void finish_stop(struct eddy_supervisor *supervisor, struct eddy_child *child)
{
    struct eddy_namespace *space = supervisor->options.space;
    struct eddy_error err;
    int status =
        child->is_for_good && child->is_standing ? eddy_definition_store(&child->definition, space, false, &err) : 0;
    eddy_counters_remove(space, child->role, name_of(child));
    eddy_clients_answer(supervisor, child, status < 0 ? &err : NULL);
    eddy_child_remove(supervisor, child);
}

int64_t eddy_children_tend(struct eddy_supervisor *supervisor)
{
    int64_t now = eddy_monotonic_ns(), next = EDDY_NEVER;
    for (size_t i = 0; i < supervisor->children.length / sizeof(void *); i++) {
        struct eddy_child *child = ((struct eddy_child **)supervisor->children.data)[i];
        if (child->channel < 0 && child->is_stopping) {
            finish_stop(supervisor, child);
            return now;
        }
        if (child->channel < 0 && child->restart_at <= now && start(supervisor, child, &child->error) < 0) {
            disconnect(child);
            fail_to_start(supervisor, child);
            return now;
        }
        if (child->kill_at && child->kill_at <= now) {
            child->kill_at = EDDY_NEVER;
            if (child->own_pid)
                kill(child->own_pid, SIGKILL);
            else
                pidfd_send_signal(child->pidfd, SIGKILL, NULL, 0);
        }
        next = MIN(next, child->channel < 0 ? child->restart_at : child->kill_at ? child->kill_at : EDDY_NEVER);
    }
    return next;
}
