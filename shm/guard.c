#include "shm/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Guards are used again but never freed, so that the handler can walk them without a lock. */
struct eddy_guard {
    struct eddy_guard *next;
    atomic_bool taken;
    _Atomic uintptr_t start; /* 0 while the rest is not to be believed */
    _Atomic size_t bytes;
    _Atomic int fd;
};

static struct eddy_guard *_Atomic guards;

static struct eddy_guard *take_guard(void)
{
    for (struct eddy_guard *guard = guards; guard; guard = guard->next)
        if (!guard->taken && !atomic_exchange(&guard->taken, true))
            return guard;
    struct eddy_guard *guard = malloc(sizeof *guard);
    if (!guard)
        return NULL;
    *guard = (struct eddy_guard){.next = guards, .taken = true};
    while (!atomic_compare_exchange_weak(&guards, &guard->next, guard))
        continue;
    return guard;
}

struct eddy_guard *eddy_guard_open(const void *mapping, size_t bytes, int fd)
{
    struct eddy_guard *guard = take_guard();
    if (guard) {
        guard->bytes = bytes;
        guard->fd = fd;
        guard->start = (uintptr_t)mapping;
    }
    return guard;
}

void eddy_guard_close(struct eddy_guard *guard)
{
    if (!guard)
        return;
    guard->start = 0;
    guard->taken = false;
}

static bool mend(uintptr_t address)
{
    for (const struct eddy_guard *guard = guards; guard; guard = guard->next) {
        uintptr_t start = guard->start;
        if (start == 0 || address - start >= guard->bytes)
            continue;
        if (fallocate(guard->fd, 0, 0, (off_t)guard->bytes) < 0)
            poll(NULL, 0, 10); /* the space has been taken meanwhile: the access faults again until there is some */
        return true;
    }
    return false;
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    int code = errno;
    if (info->si_code != BUS_ADRERR || !mend((uintptr_t)info->si_addr)) {
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        raise(number);
    }
    errno = code;
}

void eddy_guards_arm(void)
{
    struct sigaction present;
    if (sigaction(SIGBUS, NULL, &present) == 0 && present.sa_handler == SIG_DFL)
        sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
}

void eddy_guard_arm_if_shared(const struct eddy_guard *guard)
{
    struct stat file;
    if (fstat(guard->fd, &file) == 0 && file.st_mode & (S_IWGRP | S_IWOTH)) /* an ACL's mask shows as the group's */
        eddy_guards_arm();
}
