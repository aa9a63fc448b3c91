/* A private namespace for each test, rows that show when they are torn, and child processes. */
#ifndef EDDY_TESTS_TRANSPORT_RIG_H
#define EDDY_TESTS_TRANSPORT_RIG_H

#include "ringbuf/reader.h"
#include "ringbuf/status.h"
#include "ringbuf/writer.h"
#include "tests/unit.h"

#include <eddy.h>
#include <sys/types.h>

#define MS EDDY_NS_PER_MS
/* Longer than any wait that should end. */
#define PATIENCE (30 * EDDY_NS_PER_SECOND)
#define RIGGED(test) cmocka_unit_test_setup_teardown(test, rig_up, rig_down)

/* $EDDY_DIR and $EDDY_DATA lead here too. */
extern struct eddy_namespace *space;
extern struct eddy_error err;

int rig_up(void **state);
/* Kills the children that are left. */
int rig_down(void **state);
void start_persister(void);
void stop_persister(void);
/* Wipes shared memory, and leaves the data folder. */
void reboot(void);
/* A file of the namespace. Valid until the next call. */
const char *path_of(const char *file);

typedef struct {
    int64_t number;
    eddy_symbol sym;
    double price;
    int64_t check;
} tick;
extern const eddy_column tick_columns[];

tick tick_for(int64_t number);
bool is_whole(const tick *row);
/* These open the table "ticks", making it if need be, and must succeed. */
#define publisher(...) open_publisher((eddy_pub_options){.columns = tick_columns, .create = true, __VA_ARGS__})
#define subscriber(...) open_subscriber((eddy_sub_options){.columns = tick_columns, .create = true, __VA_ARGS__})
eddy_pub *open_publisher(eddy_pub_options options);
eddy_sub *open_subscriber(eddy_sub_options options);
/* Numbers from `first` up to `end`, one at a time. Returns the first that did not go in time. */
int64_t publish_ticks(eddy_pub *pub, int64_t first, int64_t end, int64_t timeout);
/* Each must come at the offset of its number. */
void expect_ticks(eddy_sub *sub, int64_t first, int64_t end);
void expect_nothing(eddy_sub *sub);
void configure_ticks(struct eddy_ring_settings settings);
/* Valid until the next call. */
const struct eddy_ring_status *status_of(const char *table);

typedef struct {
    int64_t number;
    eddy_span text, prices;
} note;
extern const eddy_column note_columns[];

/* Its cells, of about `size` bytes at most, last until the next call. */
note note_for(int64_t number, size_t size);
bool is_note(const note *row, int64_t number, size_t size);

#define assert_failure(failed, code, part) \
    do { \
        assert_true(failed); \
        assert_int_equal(errno, code); \
        assert_contains(eddy_error(), part); \
    } while (0)

/* Returns 0 in the child, which must end in _exit or a signal. A failed assertion aborts it. */
pid_t spawn(void);
/* The child says that it has come so far, and the parent waits for that. */
void signal_parent(void);
void await_child(void);
_Noreturn void signal_parent_and_hang(void);
/* Waits for it to end, and returns the status as waitpid gives it. */
int reap_child(pid_t child);
void kill_child(pid_t child);
void stop_child(pid_t child);
/* For a child that asks to be traced and stops itself. If it exits instead, the test is skipped. */
void await_tracee(pid_t child);
/* Returns how many instructions it ran, which is fewer if it has stopped itself again. */
int step(pid_t child, int instructions);
/* Lets it run until it does. */
void resume(pid_t child);
void expect_clean_exit(pid_t child);
void nap(int64_t ns);

#endif
