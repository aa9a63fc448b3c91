#include "agent/cli/command.h"
#include "base/near.h"
#include "shm/barrier.h"
#include "shm/guard.h"

#include <string.h>
#include <sys/resource.h>

/* In the order of `eddy --help`. */
// clang-format off
#define COMMANDS(X) \
    X(run) X(agent) X(deploy) X(stop) X(exec) X(shell) \
    X(pub) X(sub) X(import) X(replay) X(mirror) X(bridge) \
    X(ls) X(status) X(top) X(trace) X(doctor) \
    X(gen) X(explain) X(compile) X(bench) X(help) \
    X(worker) X(persister) X(sweep)
// clang-format on

#define DECLARE(name) extern const struct eddy_command eddy_##name##_command;
COMMANDS(DECLARE)
#define ADDRESS(name) &eddy_##name##_command,
static const struct eddy_command *const commands[] = {COMMANDS(ADDRESS)};

static void print_commands(FILE *out)
{
    fputs("usage: eddy COMMAND [OPTION...] [ARGUMENT...]\n\n", out);
    for (size_t i = 0; i < EDDY_COUNT(commands); i++)
        if (commands[i]->summary)
            fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'eddy COMMAND --help' describes one. $EDDY_DIR names the namespace, and $EDDY_DATA its data folder.\n",
          out);
}

/* A table takes several descriptors, and nothing here uses select. */
static void allow_many_files(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_commands(stderr);
        return 2;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_commands(stdout);
        return 0;
    }
    /* A function may have a command's name, as replay has, and then help is about the function. */
    for (size_t i = 0; argc == 3 && strcmp(argv[1], "help") == 0 && i < EDDY_COUNT(commands); i++)
        if (strcmp(commands[i]->name, argv[2]) == 0 && strcmp(argv[2], "replay") != 0)
            return eddy_command_main(commands[i], 2, (char *[]){argv[2], "--help", NULL});
    if (strcmp(argv[1], "--version") == 0) {
        puts("eddy " EDDY_VERSION_TEXT);
        return 0;
    }
    allow_many_files();
    eddy_guards_arm();
    eddy_barrier_accept(); /* free now, but milliseconds once there are threads */
    struct eddy_near near = {.wanted = argv[1]};
    for (size_t i = 0; i < EDDY_COUNT(commands); i++) {
        if (strcmp(commands[i]->name, argv[1]) == 0)
            return eddy_command_main(commands[i], argc - 1, argv + 1);
        if (commands[i]->summary)
            eddy_near_offer(&near, commands[i]->name);
    }
    struct eddy_error err;
    eddy_fail(&err, EINVAL, "there is no command '%s'", argv[1]);
    eddy_near_help(&near, "commands", &err);
    eddy_error_print(&err, stderr);
    return 2;
}
