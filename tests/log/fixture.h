/* A folder for each test, and ticks that are a function of their offset, so that any row read can be checked. */
#ifndef EDDY_TESTS_LOG_FIXTURE_H
#define EDDY_TESTS_LOG_FIXTURE_H

#include "base/folder.h"
#include "ringbuf/log/log.h"
#include "tests/unit.h"

#include <limits.h>

struct tick {
    int64_t time;
    eddy_symbol sym;
    double price;
    int64_t qty;
};

extern struct eddy_schema tick_schema;
extern struct eddy_error err;
extern char folder[PATH_MAX / 2], log_path[PATH_MAX];

int make_folder(void **state);
int remove_folder(void **state);
#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

#define assert_ok(call) \
    do { \
        if ((call) < 0) \
            fail_msg("%s", err.message); \
    } while (0)

/* In a child, where cmocka cannot report. */
#define REQUIRE(condition) ((condition) ? (void)0 : child_fails(#condition, __FILE__, __LINE__))
_Noreturn void child_fails(const char *condition, const char *file, int line);
void in_child(void (*work)(void));
/* Makes a system call fail with `code` in this thread and those that it starts. */
void forbid(long call, int code);
/* That takes seccomp, which qemu-user lacks. */
void skip_unless_calls_can_be_forbidden(void);

struct tick tick_at(struct eddy_symbols *symbols, uint64_t offset);
bool is_tick_at(struct eddy_symbols *symbols, const void *row, uint64_t offset);

/* Of `log_path`, with the ticks' schema and the process's symbols. */
struct eddy_log_writer *open_writer(struct eddy_log_options options);
/* Appends the next ticks, in batches that end where the offset is a multiple of `batch`. */
int append_ticks(struct eddy_log_writer *writer, size_t count, size_t batch);
/* Reads from `from` for as long as it can, checking each row. Gives where it stopped, and returns why. */
int read_ticks(uint64_t from, uint64_t *end);
/* The log must hold exactly the ticks [from, end). */
void assert_ticks(uint64_t from, uint64_t end);

/* A file of the log, until the next call. */
const char *log_file(const char *name);
const char *segment_file(uint64_t first, const char *suffix);
uint64_t size_of(const char *path);
void flip_bit(const char *path, uint64_t bit);

#endif
