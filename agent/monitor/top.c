/* `eddy top`. */
#include "agent/cli/support.h"
#include "agent/monitor/overview.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

struct view {
    struct eddy_namespace *space;
    struct eddy_overview overview;
    int64_t interval;
    size_t scrolled;
};

struct amount {
    char text[32];
};

/* `units` are each `step` times the one before, and end with NULL. */
static struct amount amount_of(uint64_t number, double step, const char *const *units)
{
    struct amount amount = {""};
    double scaled = (double)number;
    size_t unit = 0;
    for (; scaled >= step && units[unit + 1]; unit++)
        scaled /= step;
    if (number != EDDY_NONE)
        snprintf(amount.text, sizeof amount.text, "%.*f %s", unit > 0, scaled, units[unit]);
    return amount;
}

static int print_frame(const struct view *view, FILE *out, struct eddy_error *err)
{
    EDDY_HELD struct eddy_value *report =
        eddy_report_new("role STRING, name STRING, table STRING, rows/s LONG, lag LONG, latency STRING, rejected LONG, "
                        "memory STRING, state STRING, error STRING");
    fprintf(out, "%s: %s\n", eddy_namespace_path(view->space),
            view->overview.has_agent ? "the agent is running" : "no agent is running");
    EDDY_EACH (struct eddy_line, line, view->overview.lines) {
        struct amount latency = amount_of(line->latency_ns, 1000, (const char *[]){"ns", "us", "ms", "s", NULL});
        struct amount memory = amount_of(line->memory, 1024, (const char *[]){"B", "KiB", "MiB", "GiB", NULL});
        eddy_report_add(report, (eddy_cell[]){eddy_text_cell(line->role), eddy_text_cell(line->name),
                                              eddy_text_cell(line->table), eddy_int_cell(line->rate),
                                              eddy_int_cell(line->lag), eddy_text_cell(latency.text),
                                              eddy_int_cell(line->rejected), eddy_text_cell(memory.text),
                                              eddy_text_cell(line->state), eddy_text_cell(line->error)});
    }
    return eddy_table_print(report, EDDY_FORMAT_TABLE, out, err);
}

/* The title and the heading stay, and the lines under them scroll. The terminal cuts long ones. */
static int draw(struct view *view, struct eddy_error *err)
{
    enum { FIXED = 2 };
    char *frame = NULL;
    size_t length, count = 0;
    FILE *text = open_memstream(&frame, &length);
    if (!text)
        return eddy_fail_system(err, errno, "cannot draw");
    int status = print_frame(view, text, err);
    fclose(text);
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    size_t height = size.ws_row ? size.ws_row : 24;
    for (size_t i = 0; i < length; i++)
        count += frame[i] == '\n';
    view->scrolled = MIN(view->scrolled, count - MIN(count, height));
    char *rest = frame;
    for (size_t i = 0, row = 1; i < count && row <= height; i++) {
        const char *line = strsep(&rest, "\n");
        if (i < FIXED || i >= FIXED + view->scrolled)
            printf("\033[%zu;1H\033[2K%s%s\033[m", row++, i < FIXED ? "\033[1m" : "", line);
    }
    if (count < height)
        printf("\033[%zu;1H\033[J", count + 1);
    fflush(stdout);
    free(frame);
    return status;
}

/* Returns whether the view goes on. An arrow ends in A or B. */
static bool take_keys(struct view *view, struct pollfd *keyboard)
{
    char keys[64];
    ssize_t count = read(keyboard->fd, keys, sizeof keys);
    if (count <= 0)
        keyboard->fd = -1;
    for (ssize_t i = 0; i < count; i++) {
        view->scrolled += keys[i] == 'j' || keys[i] == 'B';
        view->scrolled -= view->scrolled > 0 && (keys[i] == 'k' || keys[i] == 'A');
    }
    return count <= 0 || !memchr(keys, 'q', count);
}

static int follow(struct view *view, int signals, struct eddy_error *err)
{
    struct pollfd polled[] = {{.fd = signals, .events = POLLIN},
                              {.fd = isatty(STDIN_FILENO) ? STDIN_FILENO : -1, .events = POLLIN}};
    for (;;) {
        EDDY_TRY(draw(view, err));
        int64_t wait = view->interval - (eddy_monotonic_ns() - view->overview.taken_at);
        if (wait <= 0 || poll(polled, 2, (int)(wait / EDDY_NS_PER_MS) + 1) <= 0) {
            EDDY_TRY(eddy_overview_renew(&view->overview, view->space, err));
            if (poll(polled, 2, 0) <= 0)
                continue;
        }
        struct signalfd_siginfo signal;
        if (polled[0].revents && read(signals, &signal, sizeof signal) > 0 && signal.ssi_signo != SIGWINCH)
            return 0;
        if (polled[1].revents && !take_keys(view, &polled[1]))
            return 0;
    }
}

static int run_on_terminal(struct view *view, struct eddy_error *err)
{
    sigset_t caught;
    sigemptyset(&caught);
    for (const int *number = (const int[]){SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH, 0}; *number; number++)
        sigaddset(&caught, *number);
    int signals = signalfd(-1, &caught, SFD_CLOEXEC);
    if (signals < 0)
        return eddy_fail_system(err, errno, "cannot wait for signals");
    sigprocmask(SIG_BLOCK, &caught, NULL);
    struct termios before = {0};
    bool has_keyboard = tcgetattr(STDIN_FILENO, &before) == 0;
    struct termios by_key = before;
    by_key.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    by_key.c_cc[VMIN] = 1;
    by_key.c_cc[VSUSP] = _POSIX_VDISABLE; /* the shell would be left with this screen */
    if (has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &by_key);
    fputs("\033[?1049h\033[?25l\033[?7l", stdout); /* the other screen, with no cursor and no wrapping */
    int status = follow(view, signals, err);
    fputs("\033[?7h\033[?25h\033[?1049l", stdout);
    fflush(stdout);
    if (has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &before);
    close(signals);
    return status;
}

static int run_once(struct view *view, enum eddy_text_format format, struct eddy_error *err)
{
    poll(NULL, 0, (int)(view->interval / EDDY_NS_PER_MS));
    EDDY_TRY(eddy_overview_renew(&view->overview, view->space, err));
    if (format == EDDY_FORMAT_TABLE)
        return print_frame(view, stdout, err);
    EDDY_HELD struct eddy_value *report = eddy_overview_report(&view->overview, true);
    return eddy_table_print(report, format, stdout, err);
}

static int run(struct eddy_invocation *call)
{
    enum eddy_text_format format = eddy_option_format(call, EDDY_FORMAT_TABLE);
    struct view view = {.interval = eddy_option_seconds(call, "interval", EDDY_NS_PER_SECOND)};
    if (view.interval < EDDY_NS_PER_SECOND / 10 || view.interval > 3600 * EDDY_NS_PER_SECOND)
        return eddy_wrong_call(call, "--interval must be from 0.1 to 3600 seconds");
    view.space = call->wrong ? NULL : eddy_cli_namespace(call->err);
    if (!view.space)
        return -call->err->code;
    int status = eddy_overview_take(&view.overview, view.space, stderr, call->err);
    if (status >= 0)
        status = isatty(STDOUT_FILENO) && format == EDDY_FORMAT_TABLE ? run_on_terminal(&view, call->err)
                                                                      : run_once(&view, format, call->err);
    eddy_overview_free(&view.overview);
    eddy_namespace_close(view.space);
    return status;
}

const struct eddy_command eddy_top_command = {
    .name = "top",
    .summary = "Watch rates, lag, rejects, memory and errors",
    .details = "The arrows scroll, and q ends it. Off a terminal, or with --format, it prints one frame after one\n"
               "interval.",
    .options = {{"interval", "SECONDS", "between frames (default: 1)", 0}, EDDY_FORMAT_OPTION("table")},
    .run = run,
};
