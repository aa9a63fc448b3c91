/* Publishers, subscribers and the persister of one table are killed and stopped at random.
 * In every other round one publisher stays and the rest come and go, so that it gains and loses the favour. In half of
 * those the rows have no text, so that it commits them inline.
 * usage: test_torture [--faults N] [--seed N]. The long form is --faults 10000. */
#include "agent/persister/persister.h"
#include "ringbuf/ring.h"
#include "tests/log/fixture.h"

#include <eddy.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE (60 * EDDY_NS_PER_SECOND)

enum { PUBLISHERS = 3, SUBSCRIBERS = 2, PERSISTER = PUBLISHERS + SUBSCRIBERS, ACTORS };
enum { ROUND_FAULTS = 100, MOST_LIVES = ROUND_FAULTS + ACTORS, MOST_BATCH = 40, MOST_TEXT = 60 };

struct row {
    int32_t life;      /* which run of a publisher made it */
    int32_t remaining; /* rows of its batch after it */
    int64_t number;    /* among that life's rows */
    eddy_symbol sym;
    union {
        eddy_span text;
        int64_t checks[2]; /* in its place */
    };
};

static eddy_column columns[] = {
    EDDY_COLUMN(struct row, life, EDDY_INT),    EDDY_COLUMN(struct row, remaining, EDDY_INT),
    EDDY_COLUMN(struct row, number, EDDY_LONG), EDDY_COLUMN(struct row, sym, EDDY_SYMBOL),
    EDDY_COLUMN(struct row, text, EDDY_STRING), {0}};

/* What the children have done, in memory that outlives them. */
static struct board {
    _Atomic int64_t acknowledged[MOST_LIVES];
    _Atomic uint64_t seen[SUBSCRIBERS]; /* a digest of the rows so far, above 32 bits of their number */
} * board;

static bool has_visitors, has_text;
static uint64_t faults = 200, first_seed = 1;
static char directory[PATH_MAX], data[PATH_MAX], alphabet[2 * MOST_TEXT];
static pid_t actors[ACTORS];
static int32_t lives, life_of[PUBLISHERS];

static eddy_span text_of(const struct row *row)
{
    return (eddy_span){alphabet + (row->number + row->life) % MOST_TEXT, row->number * 7 % MOST_TEXT};
}

static const char *symbol_of(const struct row *row, char *name)
{
    sprintf(name, "S%d", (int)((row->life * 131 + row->number / 64) % 5000));
    return name;
}

static void require_sdk(bool holds)
{
    if (!holds)
        child_fails(eddy_error(), __FILE__, __LINE__);
}

static eddy_pub *open_publisher(void)
{
    eddy_pub *pub = eddy_pub_open("ticks", &(eddy_pub_options){.columns = columns, .directory = directory});
    require_sdk(pub);
    return pub;
}

static _Noreturn void publish(int32_t life, bool visits)
{
    eddy_pub *pub = open_publisher();
    uint64_t seed = life;
    for (int64_t number = 0;;) {
        struct row rows[MOST_BATCH];
        int32_t count = draw(&seed, has_visitors ? 16 : 2) ? 1 : 1 + (int32_t)draw(&seed, MOST_BATCH);
        for (int32_t i = 0; i < count; i++) {
            char name[16];
            rows[i] = (struct row){.life = life, .remaining = count - 1 - i, .number = number++};
            if (has_text)
                rows[i].text = text_of(&rows[i]);
            else
                rows[i].checks[0] = rows[i].checks[1] = ~rows[i].number;
            require_sdk((rows[i].sym = eddy_intern(pub, symbol_of(&rows[i], name))));
        }
        if (count == 1) {
            struct row *claimed = eddy_claim(pub, EDDY_FOREVER);
            require_sdk(claimed);
            *claimed = rows[0];
        }
        require_sdk(count == 1 ? eddy_commit(pub) == 0 : eddy_publish(pub, rows, count, EDDY_FOREVER) == count);
        board->acknowledged[life] = number;
        if (visits && draw(&seed, 4) == 0) {
            eddy_pub_close(pub);
            usleep(draw(&seed, 3000));
            pub = open_publisher();
        }
    }
}

/* Checks that the next row is whole, and adds it to `seen`. */
static const struct row *take_row(eddy_sub *sub, int64_t timeout, uint64_t *seen)
{
    const struct row *row = eddy_next(sub, timeout);
    require_sdk(row);
    char name[16];
    eddy_span text = text_of(row);
    REQUIRE(eddy_offset(sub) == (uint32_t)*seen);
    if (has_text)
        REQUIRE(row->text.length == text.length && (!text.length || !memcmp(row->text.data, text.data, text.length)));
    else
        REQUIRE(row->checks[0] == ~row->number && row->checks[1] == ~row->number);
    REQUIRE(strcmp(eddy_symbol_text(sub, row->sym), symbol_of(row, name)) == 0);
    REQUIRE(eddy_ends_batch(sub) == (row->remaining == 0));
    *seen = ((*seen >> 32) * 2654435761u + row->number * 1009 + row->life) << 32 | ((uint32_t)*seen + 1);
    return row;
}

static eddy_sub *subscribe_at(uint32_t offset)
{
    eddy_sub *sub = eddy_sub_open(
        "ticks",
        &(eddy_sub_options){.columns = columns, .from = EDDY_AT(offset), .wait = EDDY_SLEEP, .directory = directory});
    require_sdk(sub);
    return sub;
}

static _Noreturn void subscribe(_Atomic uint64_t *shown)
{
    uint64_t seen = *shown;
    for (eddy_sub *sub = subscribe_at((uint32_t)seen);; *shown = seen)
        take_row(sub, EDDY_FOREVER, &seen);
}

static _Noreturn void persist(void)
{
    struct eddy_namespace *space = eddy_namespace_open(directory, data, &err);
    REQUIRE(space && eddy_persister_start(space, 200000, &err));
    for (;;)
        pause();
}

static void start(size_t actor)
{
    if (actor < PUBLISHERS)
        life_of[actor] = lives++;
    if ((actors[actor] = fork()) != 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (actor < PUBLISHERS)
        publish(life_of[actor], has_visitors && actor > 0);
    if (actor < PERSISTER)
        subscribe(&board->seen[actor - PUBLISHERS]);
    persist();
}

static void end(size_t actor)
{
    int status;
    assert_true(actors[actor] > 0);
    kill(actors[actor], SIGKILL);
    assert_int_equal(waitpid(actors[actor], &status, 0), actors[actor]);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    actors[actor] = 0;
}

static uint64_t progress_of(size_t actor)
{
    return actor < PUBLISHERS ? (uint64_t)board->acknowledged[life_of[actor]]
                              : (uint32_t)board->seen[actor - PUBLISHERS];
}

/* Every publisher and subscriber but `absent` must get somewhere. */
static void await_progress(size_t absent)
{
    uint64_t before[PERSISTER];
    for (size_t actor = 0; actor < PERSISTER; actor++)
        before[actor] = progress_of(actor);
    int64_t deadline = eddy_deadline(PATIENCE);
    for (size_t actor = 0; actor < PERSISTER; actor++)
        while (actor != absent && progress_of(actor) == before[actor]) {
            if (eddy_monotonic_ns() > deadline || waitpid(actors[actor], NULL, WNOHANG) != 0)
                fail_msg("actor %zu has stalled or ended", actor);
            usleep(100);
        }
}

static void strike(uint64_t *seed)
{
    size_t victim = draw(seed, ACTORS);
    bool killed = draw(seed, 3) > 0, watched = draw(seed, 8) == 0;
    usleep(draw(seed, 1500));
    if (killed)
        end(victim);
    else
        kill(actors[victim], SIGSTOP);
    /* Only the persister, or a publisher stopped in its turn, may hold the others up. */
    if (watched && victim != PERSISTER && (killed || victim >= PUBLISHERS))
        await_progress(victim);
    else
        usleep(draw(seed, 1500));
    if (killed)
        start(victim);
    else
        kill(actors[victim], SIGCONT);
    if (watched)
        await_progress(ACTORS);
}

/* Each life's rows are there in order, in whole batches, and are the rows that the subscribers saw. */
static void check_table(uint64_t head)
{
    int64_t counts[MOST_LIVES] = {0};
    uint64_t seen = 0;
    struct row last = {0};
    eddy_sub *sub = subscribe_at(0);
    while ((uint32_t)seen < head) {
        const struct row *row = take_row(sub, PATIENCE, &seen);
        REQUIRE(row->life < lives && row->number == counts[row->life]++);
        REQUIRE(last.remaining == 0 || (row->life == last.life && row->remaining == last.remaining - 1));
        last = *row;
    }
    eddy_sub_close(sub);
    assert_int_equal(last.remaining, 0);
    for (int32_t life = 0; life < lives; life++)
        assert_in_range(counts[life] - board->acknowledged[life], 0, MOST_BATCH);
    for (size_t i = 0; i < SUBSCRIBERS; i++)
        assert_int_equal(board->seen[i], seen);
}

static struct eddy_ring *open_table(uint64_t capacity)
{
    struct eddy_schema schema = {0};
    for (const eddy_column *column = columns; column->name; column++)
        eddy_schema_add(&schema, column->name, column->type, &err);
    struct eddy_namespace *space = eddy_namespace_open(directory, data, &err);
    struct eddy_ring_definition definition = {&schema, {.kind = EDDY_RING_PERSISTENT}, capacity, 0};
    struct eddy_ring *ring = space ? eddy_ring_create(space, "ticks", &definition, NULL, &err) : NULL;
    REQUIRE(ring);
    eddy_namespace_close(space);
    eddy_schema_free(&schema);
    return ring;
}

static uint64_t play_round(uint64_t *seed, uint64_t round, uint64_t count)
{
    has_visitors = round % 2 == 1;
    has_text = round % 4 != 1;
    columns[EDDY_COUNT(columns) - 2].type = has_text ? EDDY_STRING : EDDY_INLINE_ARRAY(EDDY_LONG, 2);
    memset(board, 0, sizeof *board);
    lives = 0;
    eddy_ring_close(open_table(256 << draw(seed, 6)));
    for (size_t actor = 0; actor < ACTORS; actor++)
        start(actor);
    while (count-- > 0)
        strike(seed);
    await_progress(ACTORS);
    for (size_t actor = 0; actor < PUBLISHERS; actor++)
        end(actor);
    struct eddy_ring *ring = open_table(0);
    uint64_t head = eddy_ring_head(ring);
    assert_ok(eddy_ring_sync(ring, head, true, PATIENCE, &err));
    eddy_ring_close(ring);
    int64_t deadline = eddy_deadline(PATIENCE);
    for (size_t actor = PUBLISHERS; actor < ACTORS; actor++) {
        while (actor != PERSISTER && progress_of(actor) < head && eddy_monotonic_ns() < deadline)
            usleep(1000);
        end(actor);
    }
    check_table(head);
    /* And so it is after a reboot. */
    eddy_folder_remove(directory);
    ring = open_table(0);
    assert_int_equal(eddy_ring_head(ring), head);
    eddy_ring_close(ring);
    check_table(head);
    eddy_folder_remove(directory);
    eddy_folder_remove(data);
    return head;
}

TEST(no_kill_or_stop_tears_loses_or_repeats_a_row)
{
    snprintf(directory, sizeof directory, "%s/space", folder);
    snprintf(data, sizeof data, "%s/data", folder);
    for (size_t i = 0; i < sizeof alphabet; i++)
        alphabet[i] = (char)('!' + i % 90);
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uint64_t seed = first_seed, rows = 0;
    for (uint64_t done = 0; done < faults; done += ROUND_FAULTS)
        rows += play_round(&seed, done / ROUND_FAULTS, MIN(faults - done, ROUND_FAULTS));
    print_message("%ju faults, %ju rows\n", (uintmax_t)faults, (uintmax_t)rows);
}

int main(int argc, char **argv)
{
    for (int i = 1; i + 1 < argc; i += 2)
        *(strcmp(argv[i], "--seed") == 0 ? &first_seed : &faults) = strtoull(argv[i + 1], NULL, 10);
    const struct CMUnitTest tests[] = {IN_FOLDER(no_kill_or_stop_tears_loses_or_repeats_a_row)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
