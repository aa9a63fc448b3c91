/* Permissions as the kernel enforces them, on children that have become other users. It takes root to make those. */
#include "tests/transport/rig.h"

#include "agent/access/access.h"
#include "agent/persister/persister.h"
#include "ringbuf/layout.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ALICE = 54321, BOB, DESK = 54400 };
static const struct eddy_principal alice = {ACL_USER, ALICE}, bob = {ACL_USER, BOB}, desk = {ACL_GROUP, DESK};

/* Both are in the group DESK. */
static pid_t spawn_as(uid_t user)
{
    pid_t child = spawn();
    if (child == 0)
        assert_true(setgroups(1, &(gid_t){DESK}) == 0 && setgid(user) == 0 && setuid(user) == 0);
    return child;
}

/* Runs the block that follows in a child, and waits for it. */
#define AS(user) for (pid_t child = spawn_as(user); child == 0 || (expect_clean_exit(child), false); _exit(0))

static eddy_pub *start(uint64_t capacity)
{
    if (geteuid() != 0 || chown(path_of(".."), ALICE - 1, 0) < 0)
        skip();
    assert_int_equal(chmod(path_of(".."), 0711), 0);
    umask(0);
    return publisher(.capacity = capacity);
}

static void change(const char *table, enum eddy_access_verb verb, struct eddy_principal who, enum eddy_access access)
{
    struct eddy_ring *ring = eddy_ring_attach(space, table, EDDY_READ, 0, &err);
    if (eddy_access_change(ring, verb, who, access, &err) < 0)
        fail_msg("%s", err.message);
    eddy_ring_close(ring);
}

static void expect_access(uid_t user, bool reads, bool writes)
{
    AS(user)
    {
        assert_true(eddy_sub_open("ticks", NULL) ? reads : !reads && errno == EACCES);
        assert_true(eddy_pub_open("ticks", NULL) ? writes : !writes && errno == EACCES);
    }
}

TEST(a_table_is_private_until_granted_and_a_refusal_names_the_file)
{
    eddy_pub *pub = start(64);
    eddy_pub_close(eddy_pub_open("secrets", &(eddy_pub_options){tick_columns, .create = true, .capacity = 2}));
    expect_access(ALICE, false, false);
    change("ticks", EDDY_GRANT, alice, EDDY_READ);
    publish_ticks(pub, 0, 3, 0);
    AS(ALICE)
    {
        expect_ticks(subscriber(.from = EDDY_OLDEST), 0, 3);
        assert_failure(!eddy_pub_open("ticks", NULL), EACCES, "ticks.rows for writing");
        assert_failure(!eddy_sub_open("secrets", NULL), EACCES, "secrets.rows for reading");
        assert_failure(eddy_drop("ticks", NULL) < 0, EACCES, "needs write access");
        assert_true(open(path_of("symbols"), O_RDWR) < 0 && unlink(path_of("ticks.cursors")) < 0);
    }
    expect_access(BOB, false, false);
    assert_int_equal(eddy_access_check(space, "ticks", "54321", EDDY_READ, &err), 0);
    assert_int_equal(eddy_access_check(space, "secrets", "54321", EDDY_READ, &err), -EACCES);
    assert_int_equal(eddy_access_check(space, "ticks", "54321", EDDY_WRITE, &err), -EACCES);
    assert_contains(err.message, "lacks TABLE_WRITE on table 'ticks'");
    change("ticks", EDDY_REVOKE, alice, EDDY_READ);
    AS(ALICE)
    {
        assert_true(open(path_of("symbols"), O_RDONLY) < 0);
    }
    eddy_pub_close(pub);
}

TEST(a_denial_beats_a_group_and_a_revocation_takes_back_either)
{
    eddy_pub_close(start(64));
    change("ticks", EDDY_GRANT, desk, EDDY_WRITE);
    change("ticks", EDDY_DENY, bob, EDDY_READ);
    expect_access(ALICE, true, true);
    expect_access(BOB, false, false);
    change("ticks", EDDY_REVOKE, bob, EDDY_READ);
    expect_access(BOB, true, true);
    change("ticks", EDDY_REVOKE, desk, EDDY_WRITE);
    expect_access(BOB, true, false);
    change("ticks", EDDY_GRANT, alice, EDDY_WRITE);
    change("ticks", EDDY_DENY, desk, EDDY_READ);
    expect_access(BOB, false, false);
    change("ticks", EDDY_DENY, alice, EDDY_WRITE);
    expect_access(ALICE, true, false);
    AS(ALICE)
    {
        struct eddy_ring *ring = eddy_ring_attach(eddy_namespace_open(NULL, NULL, &err), "ticks", EDDY_READ, 0, &err);
        assert_int_equal(eddy_access_change(ring, EDDY_GRANT, alice, EDDY_WRITE, &err), -EACCES);
    }
}

TEST(denying_a_group_denies_the_members_that_the_system_knows)
{
    eddy_pub_close(start(64));
    const struct passwd *nobody = getpwnam("nobody");
    assert_non_null(nobody);
    struct eddy_principal user = {ACL_USER, nobody->pw_uid}, group = {ACL_GROUP, nobody->pw_gid};
    change("ticks", EDDY_GRANT, group, EDDY_READ);
    assert_int_equal(eddy_access_check(space, "ticks", "nobody", EDDY_READ, &err), 0);
    change("ticks", EDDY_GRANT, user, EDDY_WRITE);
    change("ticks", EDDY_DENY, group, EDDY_WRITE);
    expect_access(user.id, true, false);
}

TEST(a_reader_can_filter_by_a_symbol_that_does_not_exist_yet)
{
    eddy_pub *pub = start(64);
    change("ticks", EDDY_GRANT, alice, EDDY_READ);
    pid_t reader = spawn_as(ALICE);
    if (reader == 0) {
        eddy_sub *sub = subscriber(.only = (const char *[]){"NEW", NULL});
        signal_parent();
        _exit(((const tick *)eddy_next(sub, PATIENCE))->number != 1);
    }
    await_child();
    eddy_publish(pub, (tick[]){{0, eddy_intern(pub, "OLD"), 0, 0}, {1, eddy_intern(pub, "NEW"), 0, 0}}, 2, 0);
    expect_clean_exit(reader);
    eddy_pub_close(pub);
}

TEST(one_user_cleans_up_after_the_crash_of_another)
{
    eddy_pub_close(start(8));
    change("ticks", EDDY_GRANT, desk, EDDY_WRITE);
    pid_t victim = spawn_as(ALICE);
    if (victim == 0) {
        subscriber();
        publish_ticks(publisher(.exclusive = true), 0, 8, 0);
        signal_parent_and_hang();
    }
    await_child();
    kill_child(victim);
    AS(BOB)
    {
        eddy_pub *pub = publisher(.exclusive = true);
        assert_int_equal(publish_ticks(pub, 8, 100, 0), 100);
        assert_int_not_equal(eddy_intern(pub, "AAPL"), 0);
    }
    assert_int_equal(status_of("ticks")->head, 100);
}

static void share_log(bool grant_comes_first)
{
    eddy_pub *pub = start(64);
    struct eddy_persister *persister = eddy_persister_start(space, 4096, &err);
    if (grant_comes_first)
        change("ticks", EDDY_GRANT, alice, EDDY_READ);
    configure_ticks((struct eddy_ring_settings){.kind = EDDY_RING_PERSISTENT});
    publish_ticks(pub, 0, 2000, PATIENCE);
    if (!grant_comes_first)
        change("ticks", EDDY_GRANT, alice, EDDY_READ);
    publish_ticks(pub, 2000, 4000, PATIENCE); /* into files that did not exist then */
    assert_int_equal(eddy_persister_stop(persister, &err), 0);
    char *state = strdup(path_of("../data/tables/ticks/state"));
    for (int64_t first = 0; first < 4000; first += 2000) {
        AS(ALICE)
        {
            eddy_sub *sub = subscriber(.from = EDDY_OLDEST, .name = "risk", .durable = true);
            expect_ticks(sub, first, first + 2000);
            eddy_sub_close(sub);
            assert_true(open(state, O_RDWR) < 0 && unlink(state) < 0);
        }
    }
    assert_failure(!eddy_sub_open("ticks", &(eddy_sub_options){.name = "risk", .durable = true}), EACCES,
                   "belongs to another user");
    change("ticks", EDDY_REVOKE, alice, EDDY_READ);
    assert_int_equal(chmod(path_of("../data"), 0711) | chmod(path_of("../data/tables"), 0711), 0);
    AS(ALICE)
    {
        assert_true(open(state, O_RDONLY) < 0);
    }
    free(state);
    eddy_pub_close(pub);
}

TEST(a_grant_covers_the_log_with_its_later_files)
{
    share_log(false);
}

TEST(and_a_log_that_the_table_gets_afterwards)
{
    share_log(true);
}

static eddy_span name_for(int64_t number)
{
    static char text[32];
    return (eddy_span){text, snprintf(text, sizeof text, "S%jd", (intmax_t)number / 3)};
}

TEST(after_a_reboot_a_reader_gets_the_symbols_of_old_rows)
{
    eddy_pub *pub = start(64);
    struct eddy_persister *persister = eddy_persister_start(space, 4096, &err);
    configure_ticks((struct eddy_ring_settings){.kind = EDDY_RING_PERSISTENT, .pre_cache = 1});
    for (int64_t number = 0; number < 3000; number++)
        assert_int_equal(eddy_publish(pub, &(tick){number, eddy_intern(pub, name_for(number).data), 0, 0}, 1, PATIENCE),
                         1);
    assert_int_equal(eddy_persister_stop(persister, &err), 0);
    eddy_pub_close(pub);
    reboot();
    eddy_pub_close(publisher(.capacity = 64));
    change("ticks", EDDY_GRANT, alice, EDDY_READ);
    AS(ALICE)
    {
        eddy_sub *sub = subscriber(.from = EDDY_OLDEST);
        for (int64_t number = 0; number < 3000; number++) {
            const tick *row = eddy_next(sub, 0);
            assert_non_null(row);
            assert_string_equal(eddy_symbol_text(sub, row->sym), name_for(number).data);
        }
    }
}

static void cut_cursors(void)
{
    AS(ALICE)
    {
        assert_int_equal(truncate(path_of("ticks.cursors"), 0), 0);
    }
}

TEST(a_reader_that_truncates_the_cursors_crashes_nobody_who_came_before_or_after_the_grant)
{
    eddy_pub_close(start(64));
    pid_t children[4];
    for (size_t i = 0; i < EDDY_COUNT(children); i++) {
        if (i == 2)
            change("ticks", EDDY_GRANT, alice, EDDY_READ);
        if ((children[i] = spawn()) > 0) {
            await_child();
            continue;
        }
        eddy_pub *pub = i % 2 ? publisher() : NULL;
        eddy_sub *sub = pub ? NULL : subscriber(.from = EDDY_OLDEST);
        signal_parent();
        for (int row = 0; sub && row < 20; row++)
            assert_true(is_whole(eddy_next(sub, PATIENCE)));
        if (pub) {
            raise(SIGSTOP);
            assert_int_equal(publish_ticks(pub, 0, 10, PATIENCE), 10);
        }
        _exit(0);
    }
    for (size_t i = 1; i < EDDY_COUNT(children); i += 2) {
        assert_int_equal(waitpid(children[i], NULL, WUNTRACED), children[i]);
        cut_cursors();
        kill(children[i], SIGCONT);
        expect_clean_exit(children[i]);
    }
    expect_clean_exit(children[0]);
    expect_clean_exit(children[2]);
}

static void host_handler(int number)
{
    _exit(number);
}

static pid_t spawn_host(sighandler_t handler)
{
    pid_t child = spawn();
    if (child == 0) {
        signal(SIGBUS, handler);
        publish_ticks(publisher(), 0, 1, 0);
    }
    return child;
}

TEST(h15_only_a_granted_table_takes_sigbus_and_never_from_the_host)
{
    eddy_pub_close(start(64));
    pid_t host = spawn_host(SIG_DFL);
    if (host == 0)
        _exit(signal(SIGBUS, SIG_DFL) != SIG_DFL);
    expect_clean_exit(host);
    change("ticks", EDDY_GRANT, alice, EDDY_READ);
    if ((host = spawn_host(host_handler)) == 0)
        _exit(signal(SIGBUS, SIG_DFL) != host_handler);
    expect_clean_exit(host);
    if ((host = spawn_host(SIG_DFL)) == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        _exit(*(const char *)mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0));
    }
    int status = reap_child(host);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGBUS);
}

static void scribble(uint64_t *seed)
{
    static uint8_t garbage[sizeof(struct eddy_cursors)];
    uint64_t largest = draw(seed, 2) ? 256 : 2;
    for (size_t i = 0; i < sizeof garbage; i++)
        garbage[i] = draw(seed, largest);
    int fd = open(path_of("ticks.cursors"), O_WRONLY | O_CLOEXEC);
    assert_int_equal(write(fd, garbage, sizeof garbage), sizeof garbage);
    close(fd);
}

TEST(garbage_from_a_reader_crashes_nobody_and_alters_no_row)
{
    eddy_pub *pub = start(64);
    change("ticks", EDDY_GRANT, alice, EDDY_READ);
    for (uint64_t round = 0, head = 0; round < 30; round++) {
        eddy_sub *sub = subscriber();
        AS(ALICE)
        {
            scribble(&(uint64_t){round * 7919});
        }
        uint64_t next = head;
        head = publish_ticks(pub, (int64_t)head, (int64_t)head + 100, 0);
        for (const tick *row; (row = eddy_next(sub, 0)); next++)
            assert_true(is_whole(row) && row->number == (int64_t)next);
        assert_true(errno == EAGAIN ? next == head : errno == ERANGE);
        assert_int_equal(status_of("ticks")->head, head);
        eddy_sub_close(sub);
        assert_int_equal(publish_ticks(pub, (int64_t)head, (int64_t)head + 100, 0), head + 100);
        head += 100;
    }
    assert_int_equal(eddy_drop("ticks", NULL), 0);
    eddy_pub_close(pub);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(a_table_is_private_until_granted_and_a_refusal_names_the_file),
        RIGGED(a_denial_beats_a_group_and_a_revocation_takes_back_either),
        RIGGED(denying_a_group_denies_the_members_that_the_system_knows),
        RIGGED(a_reader_can_filter_by_a_symbol_that_does_not_exist_yet),
        RIGGED(one_user_cleans_up_after_the_crash_of_another),
        RIGGED(a_grant_covers_the_log_with_its_later_files),
        RIGGED(and_a_log_that_the_table_gets_afterwards),
        RIGGED(after_a_reboot_a_reader_gets_the_symbols_of_old_rows),
        RIGGED(a_reader_that_truncates_the_cursors_crashes_nobody_who_came_before_or_after_the_grant),
        RIGGED(h15_only_a_granted_table_takes_sigbus_and_never_from_the_host),
        RIGGED(garbage_from_a_reader_crashes_nobody_and_alters_no_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
