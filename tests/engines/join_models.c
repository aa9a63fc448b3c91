/* Each join against a brute-force model, over random interleavings, ties, NULLs, batchings and restarts. */
#include "tests/engines/rig.h"

#include "base/symbols.h"

#include <sys/param.h>

enum { ROWS = 1600, ROUNDS = 18, LEFT = 0, RIGHT = 1 };
#define NONE INT64_MIN

struct row {
    int64_t time;
    eddy_symbol sym;
    int32_t id;
    eddy_span note;
};

struct side {
    struct row rows[ROWS];
    bool is_gone[ROWS], is_joined[ROWS];
    size_t count;
};

struct join;
struct model {
    const struct join *join;
    struct side sides[2];
    struct eddy_buffer output;
    size_t rejected;
    int64_t newest;
};

struct join {
    const char *create, *columns;
    void (*take)(struct model *model, size_t port, const struct row *row);
    void (*end_batch)(struct model *model);
    int64_t from, to, delay;
    size_t depth;
    bool sorts, is_zero, is_asof, keeps_all[2], is_inner, updates, by_time;
};

static char notes[ROWS + 1][24];

static void write_pair(struct model *model, const struct row *left, const struct row *right)
{
    eddy_buffer_printf(&model->output, "%.0d,%.0d,%s\n", left ? left->id : 0, right ? right->id : 0,
                       right ? notes[right->id] : "");
}

static void store(struct model *model, size_t port, const struct row *row)
{
    model->sides[port].rows[model->sides[port].count++] = *row;
}

/* With sym 0, of any key. */
static int64_t newest_time(const struct side *side, eddy_symbol sym)
{
    int64_t newest = NONE;
    for (size_t i = 0; i < side->count; i++)
        if (!sym || side->rows[i].sym == sym)
            newest = MAX(newest, side->rows[i].time);
    return newest;
}

static void take_ordered(struct model *model, size_t port, const struct row *row)
{
    if (row->time == NONE || row->time < newest_time(&model->sides[port], model->join->sorts ? 0 : row->sym))
        model->rejected++;
    else
        store(model, port, row);
}

static void write_window(struct model *model, size_t index)
{
    const struct join *join = model->join;
    const struct side *lefts = &model->sides[LEFT], *rights = &model->sides[RIGHT];
    const struct row *left = &lefts->rows[index], *last = NULL;
    int64_t from = join->depth ? NONE : left->time + join->from, total = 0;
    if (join->is_zero) {
        from = NONE;
        for (size_t i = 0; i < index; i++)
            from = lefts->rows[i].sym == left->sym ? lefts->rows[i].time + join->to + 1 : from;
    }
    size_t count = 0;
    for (size_t i = rights->count; i-- > 0 && (!join->depth || count < join->depth);) {
        const struct row *right = &rights->rows[i];
        if (right->sym == left->sym && right->time >= from && right->time <= left->time + join->to) {
            last = last ? last : right;
            total += right->id;
            count++;
        }
    }
    if (join->is_asof)
        write_pair(model, left, last);
    else
        eddy_buffer_printf(&model->output, "%d,%.0d,%s\n", left->id, (int)total, last ? notes[last->id] : "");
}

static void release_ordered(struct model *model)
{
    const struct join *join = model->join;
    struct side *lefts = &model->sides[LEFT], *rights = &model->sides[RIGHT];
    for (size_t i = 0; i < lefts->count; i++) {
        const struct row *left = &lefts->rows[i];
        int64_t lagging = join->is_asof ? newest_time(lefts, left->sym) : newest_time(rights, 0);
        bool is_due = newest_time(rights, join->sorts ? 0 : left->sym) > left->time + join->to ||
                      (join->delay && lagging > left->time + (join->is_zero ? 0 : join->to) + join->delay);
        if (is_due && !lefts->is_gone[i])
            write_window(model, i);
        lefts->is_gone[i] |= is_due;
    }
}

/* The kept row of the same key, and with `by_time` of the same time; or -1. */
static int find_kept(const struct side *side, const struct row *row, bool by_time)
{
    for (size_t i = 0; i < side->count; i++)
        if (!side->is_gone[i] && side->rows[i].sym == row->sym && (!by_time || side->rows[i].time == row->time))
            return (int)i;
    return -1;
}

static void take_equi(struct model *model, size_t port, const struct row *row)
{
    struct side *own = &model->sides[port], *other = &model->sides[!port];
    int partner = find_kept(other, row, true), before = find_kept(own, row, true);
    model->newest = MAX(model->newest, row->time);
    if (row->time == NONE) {
        model->rejected++;
    } else if (partner >= 0) {
        other->is_joined[partner] = true;
        write_pair(model, port ? &other->rows[partner] : row, port ? row : &other->rows[partner]);
    } else {
        if (before >= 0) {
            own->is_gone[before] = true;
            model->rejected += !own->is_joined[before];
        }
        store(model, port, row);
    }
}

static void sweep_equi(struct model *model)
{
    for (struct side *side = model->sides; side < model->sides + 2; side++) {
        size_t cached = 0;
        for (size_t i = 0; i < side->count; i++)
            cached += !side->is_gone[i];
        for (size_t i = 0; i < side->count && cached > model->join->depth; i++) {
            bool expires = !side->is_gone[i] && side->rows[i].time < model->newest - model->join->delay;
            model->rejected += expires && !side->is_joined[i];
            side->is_gone[i] |= expires || side->is_joined[i];
        }
    }
}

static void keep(struct model *model, size_t port, const struct row *row)
{
    int before = model->join->keeps_all[port] ? -1 : find_kept(&model->sides[port], row, false);
    if (before >= 0 && model->join->by_time && row->time < model->sides[port].rows[before].time) {
        model->rejected++;
        return;
    }
    if (before >= 0)
        model->sides[port].is_gone[before] = true;
    store(model, port, row);
}

static void match(struct model *model, size_t port, const struct row *row)
{
    const struct side *other = &model->sides[!port];
    for (size_t i = 0; i < other->count; i++)
        if (!other->is_gone[i] && other->rows[i].sym == row->sym)
            write_pair(model, port ? &other->rows[i] : row, port ? row : &other->rows[i]);
    if (find_kept(other, row, false) < 0 && !model->join->is_inner)
        write_pair(model, port ? NULL : row, port ? row : NULL);
}

static void take_lookup(struct model *model, size_t port, const struct row *row)
{
    (port == LEFT ? match : keep)(model, port, row);
}

static void take_snapshot(struct model *model, size_t port, const struct row *row)
{
    keep(model, port, row);
    match(model, port, row);
}

static void take_semi(struct model *model, size_t port, const struct row *row)
{
    if (port == LEFT)
        store(model, port, row);
    else if (model->join->updates || find_kept(&model->sides[RIGHT], row, false) < 0)
        keep(model, port, row);
}

static void release_semi(struct model *model)
{
    struct side *lefts = &model->sides[LEFT];
    for (size_t i = 0; i < lefts->count; i++) {
        if (!lefts->is_gone[i] && find_kept(&model->sides[RIGHT], &lefts->rows[i], false) >= 0) {
            match(model, LEFT, &lefts->rows[i]);
            lefts->is_gone[i] = true;
        }
    }
}

#define PAIR "metrics=<[lefts.id, rights.id, rights.note]>, matchingColumn=`sym"
#define GROUP "metrics=<[lefts.id, sum(rights.id), last(rights.note)]>, matchingColumn=`sym, timeColumn=`time"
#define TABLES "(`j, lefts, rights, out, "
#define TIMED "`t`sym`a`b`note, [TIMESTAMP, SYMBOL, INT, LONG, STRING]"
#define KEYED "`sym`a`b`note, [SYMBOL, INT, LONG, STRING]"
#define TWO_TIMES "`sym`t`u`a`b`note, [SYMBOL, TIMESTAMP, TIMESTAMP, INT, LONG, STRING]"
#define ORDERED TIMED, take_ordered, release_ordered
#define ASOF "createAsofJoinEngine" TABLES PAIR ", timeColumn=`time"
#define WINDOW "createWindowJoinEngine" TABLES GROUP
#define SNAPSHOT "createSnapshotJoinEngine" TABLES PAIR ", timeColumn=`time"

static const struct join joins[] = {
    {ASOF ")", ORDERED, .depth = 1, .is_asof = true},
    {ASOF ", delayedTime=4)", ORDERED, .depth = 1, .is_asof = true, .delay = 4},
    {ASOF ", sortByTime=true)", ORDERED, .depth = 1, .is_asof = true, .sorts = true},
    {WINDOW ", window=-6:2)", ORDERED, .from = -6, .to = 2, .delay = 3000},
    {WINDOW ", window=-9:-3, maxDelayedTime=2)", ORDERED, .from = -9, .to = -3, .delay = 2},
    {WINDOW ", window=1:5, sortByTime=true)", ORDERED, .from = 1, .to = 5, .sorts = true},
    {WINDOW ", window=0:0)", ORDERED, .is_zero = true, .to = -1},
    {WINDOW ", window=0:0, maxDelayedTime=2)", ORDERED, .is_zero = true, .to = -1, .delay = 2},
    {WINDOW ", window=0:0, closed='right', maxDelayedTime=3)", ORDERED, .is_zero = true, .delay = 3},
    {WINDOW ", window=0:0, sortByTime=true)", ORDERED, .is_zero = true, .to = -1, .sorts = true},
    {"createNearestJoinEngine" TABLES GROUP ", kNearest=3, maxDelayedTime=5)", ORDERED, .depth = 3, .delay = 5},
    {"createEquiJoinEngine" TABLES PAIR ", timeColumn=`time, garbageSize=12, maxDelayedTime=20)", TIMED, take_equi,
     sweep_equi, .depth = 12, .delay = 20},
    {"createLookupJoinEngine" TABLES PAIR ")", KEYED, .take = take_lookup},
    {"createLookupJoinEngine" TABLES PAIR ", rightTimeColumn=`time, isInnerJoin=true)", KEYED, take_lookup,
     .by_time = true, .is_inner = true},
    {"createLookupJoinEngine" TABLES PAIR ", keepDuplicates=true)", KEYED, take_lookup, .keeps_all = {false, true},
     .is_inner = true},
    {"createLeftSemiJoinEngine" TABLES PAIR ")", KEYED, take_semi, release_semi, .is_inner = true},
    {"createLeftSemiJoinEngine" TABLES PAIR ", updateRightTable=true)", KEYED, take_semi, release_semi,
     .updates = true},
    {SNAPSHOT ")", TWO_TIMES, take_snapshot, .is_inner = true},
    {SNAPSHOT ", keepLeftDuplicates=true, isInnerJoin=false)", TWO_TIMES, take_snapshot, .keeps_all = {true, false}},
};

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The order across keys is free. */
static char *sorted_lines(const char *text)
{
    char *copy = strdup(text), *rest = copy;
    struct eddy_buffer lines = {0}, sorted = {0};
    for (char *line; (line = strsep(&rest, "\n"));)
        eddy_buffer_append(&lines, &line, sizeof line);
    qsort(lines.data, lines.length / sizeof(char *), sizeof(char *), compare_lines);
    for (size_t at = 0; at < lines.length; at += sizeof(char *))
        eddy_buffer_printf(&sorted, "%s\n", *(char **)(lines.data + at));
    eddy_buffer_free(&lines);
    free(copy);
    return sorted.data;
}

/* What the notes are decides which columns a join keeps, and so which of its loops run. */
enum notes { NOTES_READ, NOTES_UNREAD, NOTES_ARE_KEYS, NOTE_KINDS };

static char *replaced(char *text, const char *old, const char *new)
{
    const char *at = strstr(text, old);
    char *result = at ? eddy_format("%.*s%s%s", (int)(at - text), text, new, at + strlen(old)) : strdup(text);
    free(text);
    return result;
}

static char *creation(const struct join *join, enum notes kind)
{
    char *create = strdup(join->create);
    if (kind == NOTES_UNREAD)
        return replaced(replaced(create, "last(rights.note)", "''"), "rights.note", "''");
    return kind == NOTES_ARE_KEYS ? replaced(create, "=`sym", "=`note") : create;
}

struct shape {
    size_t rows, keys, longest_batch, batches_per_restart;
};

static struct row draw_row(uint64_t *seed, int64_t *clock, int32_t id, size_t keys, enum notes kind)
{
    struct eddy_error err;
    int key = (int)draw(seed, keys), number = kind == NOTES_ARE_KEYS ? 6 * key : id;
    snprintf(notes[id], sizeof notes[id], "n%0*d", number % 19, number);
    if (kind == NOTES_UNREAD)
        notes[id][0] = '\0';
    struct row row = {.id = id, .note = {notes[id], strlen(notes[id])}};
    eddy_symbol_intern((eddy_span){&(char){(char)('A' + key)}, 1}, &row.sym, &err);
    *clock += (int64_t)draw(seed, 2);
    row.time = draw(seed, 40) == 0 ? NONE : draw(seed, 15) == 0 ? *clock - (int64_t)draw(seed, 8) : *clock;
    return row;
}

static void check_round(const struct join *join, enum notes kind, struct shape shape, uint64_t seed)
{
    char *create = creation(join, kind);
    struct rig *rig = rig_new();
    struct model *model = eddy_alloc(1, sizeof *model);
    model->join = join;
    eddy_buffer_printf(&model->output, "%s", "");
    rig_run(rig,
            "lefts = table(1:0, `time`sym`id`note, [TIMESTAMP, SYMBOL, INT, STRING]); rights = lefts\n"
            "out = table(1:0, %s)\n%s",
            join->columns, create);
    int64_t clocks[2] = {0, 0};
    for (int32_t id = 1; id + shape.longest_batch <= shape.rows;) {
        struct row batch[ROWS];
        size_t port = draw(&seed, 2), count = 1 + draw(&seed, shape.longest_batch);
        for (size_t i = 0; i < count; i++) {
            batch[i] = draw_row(&seed, &clocks[port], id++, shape.keys, kind);
            join->take(model, port, &batch[i]);
        }
        if (join->end_batch)
            join->end_batch(model);
        rig_feed(rig, "j", port, batch, count);
        if (draw(&seed, shape.batches_per_restart) == 0)
            rig_restart(rig, "j", create);
    }
    char *expected = sorted_lines(model->output.data),
         *actual = sorted_lines(rig_rows(rig, "select a, b, note from out"));
    if (strcmp(expected, actual) != 0 || rig_counts(rig, "j").rejected != model->rejected)
        fail_msg("%s rejected %ju, not %zu, or gave\n%s\nnot\n%s", create, (uintmax_t)rig_counts(rig, "j").rejected,
                 model->rejected, actual, expected);
    free(create);
    free(expected);
    free(actual);
    eddy_buffer_free(&model->output);
    free(model);
    rig_free(rig);
}

TEST(every_join_equals_its_brute_force_model)
{
    uint64_t seed = 1;
    for (size_t i = 0; i < EDDY_COUNT(joins); i++)
        for (uint64_t round = 0; round < ROUNDS; round++)
            check_round(&joins[i], round % NOTE_KINDS, (struct shape){400, 4, 1 + draw(&seed, 40), 25},
                        1000 * i + round);
}

TEST(batches_of_several_chunks_that_grow_the_map_equal_the_model_too)
{
    for (size_t i = 0; i < EDDY_COUNT(joins); i++)
        for (enum notes kind = 0; kind < NOTE_KINDS; kind++)
            check_round(&joins[i], kind, (struct shape){ROWS, 50, 450, 2}, 1000 * i + ROUNDS + kind);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_join_equals_its_brute_force_model),
        cmocka_unit_test(batches_of_several_chunks_that_grow_the_map_equal_the_model_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
