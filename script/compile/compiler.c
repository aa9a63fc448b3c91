/* Runs the system's C compiler: $CC, split at blanks, or cc. No shell is involved. */
#include "base/clock.h"
#include "script/compile/toolchain.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_WORDS = 32, PATIENCE_SECONDS = 120 };

/* These follow the words of $CC, so they win. The steps in the program are built with the same rules for floats, and
 * without built-ins the compiler cannot put its own result in the place of a call to libm. */
static const char *const flags[] = {"-std=gnu11",
                                    "-O2",
                                    "-fno-fast-math",
                                    "-ffp-contract=off",
                                    "-fno-math-errno",
                                    "-fno-trapping-math",
                                    "-fopenmp-simd",
                                    "-fno-builtin",
                                    "-fno-tree-vectorize", /* GCC's vectoriser can fuse despite -ffp-contract=off */
                                    "-fno-strict-aliasing",
                                    "-fno-plt",
                                    "-fno-stack-protector",
                                    "-w",
                                    "-pipe",
                                    "-fPIC",
                                    "-shared",
                                    "-x",
                                    "c",
                                    "-",
                                    "-lm",
                                    "-o"};

struct command {
    char text[PATH_MAX];
    char program[PATH_MAX];
    struct stat file;
    const char *words[MOST_WORDS + sizeof flags / sizeof *flags + 5];
    size_t count;
};

static bool try_program(struct command *command, const char *folder, int length)
{
    int size = snprintf(command->program, sizeof command->program, "%.*s%s%s", length, folder, length ? "/" : "",
                        command->words[0]);
    return size < (int)sizeof command->program && stat(command->program, &command->file) == 0 &&
           S_ISREG(command->file.st_mode) && access(command->program, X_OK) == 0;
}

static int find_command(struct command *command, struct eddy_error *err)
{
    const char *given = getenv("CC"), *path = getenv("PATH");
    snprintf(command->text, sizeof command->text, "%s", given && given[strspn(given, " \t")] ? given : "cc");
    command->count = 0;
    for (char *rest = command->text, *word; (word = strtok_r(rest, " \t", &rest));) {
        if (command->count == MOST_WORDS)
            return eddy_fail(err, E2BIG, "$CC has more than %d words", MOST_WORDS);
        command->words[command->count++] = word;
    }
#ifdef __x86_64__
    /* Not -march=native: the options are part of a kernel's name in the cache, which machines may share. */
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2")) {
        command->words[command->count++] = "-mavx2";
        command->words[command->count++] = "-mfma";
        command->words[command->count++] = "-mbmi2";
    }
#endif
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
        command->words[command->count++] = flags[i];
    bool has_folder = strchr(command->words[0], '/');
    if (has_folder && try_program(command, "", 0))
        return 0;
    for (const char *folder = path ? path : "/usr/bin:/bin"; !has_folder && *folder; folder += *folder == ':') {
        int length = (int)strcspn(folder, ":");
        if (length > 0 && try_program(command, folder, length))
            return 0;
        folder += length;
    }
    return eddy_fail(err, ENOENT, "there is no C compiler '%s'; install one or set $CC", command->words[0]);
}

int eddy_compiler_identify(struct eddy_buffer *identity, struct eddy_error *err)
{
    struct command command;
    EDDY_TRY(find_command(&command, err));
    eddy_buffer_printf(identity, "%s %jd %jd", command.program, (intmax_t)command.file.st_size,
                       (intmax_t)command.file.st_mtime);
    for (size_t i = 0; i < command.count; i++)
        eddy_buffer_printf(identity, " %s", command.words[i]);
    return 0;
}

static int start(const struct command *command, int input, int messages, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, messages, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, messages, STDERR_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int code = posix_spawn(child, command->program, &actions, &attributes, (char *const *)command->words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

/* Reads the compiler's messages until it closes them, keeping the first. False if that takes too long. */
static bool drain(int messages, char *kept, size_t room)
{
    int64_t deadline = eddy_monotonic_ns() + PATIENCE_SECONDS * EDDY_NS_PER_SECOND;
    for (size_t used = 0; eddy_monotonic_ns() < deadline;) {
        char bytes[4096];
        if (poll(&(struct pollfd){.fd = messages, .events = POLLIN}, 1, 1000) <= 0)
            continue;
        ssize_t got = read(messages, bytes, sizeof bytes);
        if (got == 0 || (got < 0 && errno != EINTR))
            return true;
        for (ssize_t i = 0; i < got && used + 1 < room; i++)
            kept[used++] = bytes[i] == '\n' ? ' ' : bytes[i];
    }
    return false;
}

static int finish(const struct command *command, pid_t child, int messages, struct eddy_error *err)
{
    char said[400] = "";
    bool ended = drain(messages, said, sizeof said);
    if (!ended)
        kill(child, SIGKILL);
    /* If the host reaps children itself there is no status, and the library then has to speak for itself. */
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (!ended)
        return eddy_fail(err, ETIMEDOUT, "the C compiler '%s' took more than %d s", command->words[0],
                         PATIENCE_SECONDS);
    return status == 0
               ? 0
               : eddy_fail(err, EIO, "the C compiler '%s' failed%s%s", command->words[0], *said ? ": " : "", said);
}

int eddy_compiler_run(const struct eddy_buffer *unit, const char *output, struct eddy_error *err)
{
    struct command command;
    EDDY_TRY(find_command(&command, err));
    command.words[command.count++] = output;
    command.words[command.count] = NULL;
    int input = memfd_create("kernel.c", MFD_CLOEXEC), messages[2];
    if (input < 0)
        return eddy_fail_system(err, errno, "cannot pass a kernel to the compiler");
    if (pwrite(input, unit->data, unit->length, 0) != (ssize_t)unit->length || pipe2(messages, O_CLOEXEC) < 0) {
        eddy_fail_system(err, errno ? errno : ENOSPC, "cannot pass a kernel to the compiler");
        close(input);
        return -err->code;
    }
    pid_t child;
    int code = start(&command, input, messages[1], &child);
    close(input);
    close(messages[1]);
    int status = code ? eddy_fail_system(err, code, "cannot run the C compiler %s", command.program)
                      : finish(&command, child, messages[0], err);
    close(messages[0]);
    return status;
}
