#include "tests/log/fixture.h"

#include "ringbuf/log/segment.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct eddy_schema tick_schema;
struct eddy_error err;
char folder[PATH_MAX / 2], log_path[PATH_MAX];

/* On tmpfs, where the thousands of syncs that these tests cause take no time. */
int make_folder(void **state)
{
    (void)state;
    eddy_schema_add(&tick_schema, "time", EDDY_TIMESTAMP, &err);
    eddy_schema_add(&tick_schema, "sym", EDDY_SYMBOL, &err);
    eddy_schema_add(&tick_schema, "price", EDDY_DOUBLE, &err);
    eddy_schema_add(&tick_schema, "qty", EDDY_LONG, &err);
    snprintf(folder, sizeof folder, "/dev/shm/eddy-test-XXXXXX");
    if (!mkdtemp(folder))
        return -1;
    snprintf(log_path, sizeof log_path, "%s/data/tables/ticks", folder);
    return 0;
}

int remove_folder(void **state)
{
    (void)state;
    eddy_schema_free(&tick_schema);
    eddy_folder_remove(folder);
    return 0;
}

void child_fails(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: %s does not hold (last error: %s)\n", file, line, condition, err.message);
    _exit(1);
}

void in_child(void (*work)(void))
{
    pid_t child = fork();
    if (child == 0) {
        work();
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

void forbid(long call, int code)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | code),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){EDDY_COUNT(filter), filter}) == 0);
}

void skip_unless_calls_can_be_forbidden(void)
{
    if (prctl(PR_GET_SECCOMP) < 0)
        skip();
}

/* New symbols keep coming, so that they are spread over a segment's frames. */
static struct tick tick_without_symbol(uint64_t offset, char *name, size_t size)
{
    uint64_t seed = offset * 0x9e3779b97f4a7c15u;
    snprintf(name, size, "S%u", (unsigned)draw(&seed, 5 + offset / 50 % 3000));
    return (struct tick){.time = 1700000000000 + 3 * (int64_t)offset,
                         .price = (double)(10000 + draw(&seed, 500)) / 100,
                         .qty = (int64_t)draw(&seed, 1000)};
}

struct tick tick_at(struct eddy_symbols *symbols, uint64_t offset)
{
    char name[16];
    struct tick tick = tick_without_symbol(offset, name, sizeof name);
    REQUIRE(symbols->intern(symbols, (eddy_span){name, strlen(name)}, &tick.sym, &err) == 0);
    return tick;
}

bool is_tick_at(struct eddy_symbols *symbols, const void *row, uint64_t offset)
{
    char name[16];
    const struct tick *got = row, wanted = tick_without_symbol(offset, name, sizeof name);
    return got->time == wanted.time && got->price == wanted.price && got->qty == wanted.qty &&
           strcmp(symbols->text(symbols, got->sym).data, name) == 0;
}

struct eddy_log_writer *open_writer(struct eddy_log_options options)
{
    options.schema = &tick_schema;
    options.symbols = eddy_process_symbols();
    return eddy_log_writer_open(log_path, &options, &err);
}

int append_ticks(struct eddy_log_writer *writer, size_t count, size_t batch)
{
    enum { RUN = 500 };
    struct tick ticks[RUN];
    uint32_t marks[RUN];
    for (size_t run; count > 0; count -= run) {
        run = MIN(count, RUN);
        uint64_t first = eddy_log_progress(writer)->appended;
        for (size_t i = 0; i < run; i++) {
            ticks[i] = tick_at(eddy_process_symbols(), first + i);
            marks[i] = EDDY_LOG_MARK(0, batch > 0 && (first + i + 1) % batch == 0);
        }
        EDDY_TRY(eddy_log_append(writer, &(struct eddy_rows){(char *)ticks, sizeof *ticks, run}, marks, &err));
    }
    return 0;
}

int read_ticks(uint64_t from, uint64_t *end)
{
    *end = from;
    struct eddy_log_reader *reader = eddy_log_reader_open(log_path, eddy_process_symbols(), &err);
    if (!reader)
        return -err.code;
    eddy_log_seek(reader, from);
    struct eddy_log_block block;
    int status;
    while ((status = eddy_log_read(reader, &block, &err)) > 0) {
        assert_int_equal(block.offset, *end);
        for (size_t i = 0; i < block.rows.count; i++)
            assert_true(is_tick_at(eddy_process_symbols(), eddy_row_at(&block.rows, i), (*end)++));
    }
    eddy_log_reader_close(reader);
    return status;
}

void assert_ticks(uint64_t from, uint64_t end)
{
    uint64_t reached;
    assert_ok(read_ticks(from, &reached));
    assert_int_equal(reached, end);
}

const char *log_file(const char *name)
{
    static char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", log_path, name);
    return path;
}

const char *segment_file(uint64_t first, const char *suffix)
{
    return log_file(eddy_log_segment_name(first, suffix).text);
}

uint64_t size_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status.st_size;
}

void flip_bit(const char *path, uint64_t bit)
{
    int fd = open(path, O_RDWR);
    unsigned char byte;
    assert_int_equal(pread(fd, &byte, 1, bit / 8), 1);
    byte ^= 1 << bit % 8;
    assert_int_equal(pwrite(fd, &byte, 1, bit / 8), 1);
    close(fd);
}
