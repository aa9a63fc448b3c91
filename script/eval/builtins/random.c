/* Random numbers, from one generator for each thread. */
#include "base/clock.h"
#include "script/eval/builtins/builtins.h"

#include <math.h>
#include <sys/random.h>

static _Thread_local struct generator {
    uint64_t state;
    bool seeded;
} thread_generator;

static struct generator *seeded_generator(void)
{
    if (!thread_generator.seeded &&
        getrandom(&thread_generator.state, sizeof thread_generator.state, GRND_NONBLOCK) < 0)
        thread_generator.state = (uint64_t)eddy_monotonic_ns();
    thread_generator.seeded = true;
    return &thread_generator;
}

/* SplitMix64 */
static uint64_t next_bits(struct generator *generator)
{
    uint64_t bits = generator->state += 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return bits ^ bits >> 31;
}

static uint64_t next_below(struct generator *generator, uint64_t bound)
{
    return (uint64_t)((unsigned __int128)next_bits(generator) * bound >> 64);
}

/* In [0, 1). */
static double next_fraction(struct generator *generator)
{
    return (double)(next_bits(generator) >> 11) * 0x1p-53;
}

static struct eddy_value *draw_below(struct eddy_call *call, const struct eddy_value *bound, uint64_t count)
{
    eddy_type type = bound->type;
    eddy_cell most = eddy_value_cell(bound, 0);
    bool floating = eddy_type_family(type) == EDDY_FAMILY_FLOATING;
    bool whole = eddy_type_family(type) == EDDY_FAMILY_INTEGER || eddy_type_is_temporal(type);
    if (floating ? !(most.f > 0) : !whole || most.i <= 0) {
        eddy_arg_fail(call, "X", "must be a positive number, a time or a vector");
        return NULL;
    }
    struct eddy_value *drawn = eddy_sized_vector(call, type, count);
    struct generator *generator = seeded_generator();
    for (size_t i = 0; drawn && i < count; i++) {
        eddy_cell cell;
        if (whole)
            cell.i = (int64_t)next_below(generator, (uint64_t)most.i);
        else
            do /* rounding may reach the bound */
                cell.f = next_fraction(generator) * most.f;
            while ((type == EDDY_FLOAT ? (float)cell.f : cell.f) >= most.f);
        eddy_vector_set(drawn, i, cell);
    }
    return drawn;
}

static struct eddy_value *draw_from(struct eddy_call *call, uint64_t count)
{
    EDDY_HELD struct eddy_value *choices = eddy_sequence_arg(call, 0);
    if (choices && eddy_sequence_count(choices) == 0)
        eddy_arg_fail(call, "X", "must not be empty");
    EDDY_HELD struct eddy_value *positions = eddy_sized_vector(call, EDDY_INT, count);
    struct generator *generator = seeded_generator();
    for (size_t i = 0; positions && i < count; i++)
        ((uint32_t *)positions->cells)[i] = (uint32_t)next_below(generator, eddy_sequence_count(choices));
    return positions ? eddy_value_pick(choices, positions) : NULL;
}

static struct eddy_value *call_rand(struct eddy_call *call)
{
    uint64_t count = (uint64_t)eddy_arg_int(call, "n", 1, 0, INT64_MAX);
    struct eddy_value *from = call->args[0];
    EDDY_HELD struct eddy_value *drawn =
        from->form == EDDY_SCALAR ? draw_below(call, from, count) : draw_from(call, count);
    return drawn && !eddy_arg(call, "n") ? eddy_sequence_item(drawn, 0) : eddy_ref(drawn);
}

static struct eddy_value *call_norm(struct eddy_call *call)
{
    double mean = eddy_arg_double(call, "mean", 0), deviation = eddy_arg_double(call, "std", 1);
    if (deviation < 0)
        eddy_arg_fail(call, "std", "must not be negative");
    struct eddy_value *drawn = eddy_sized_vector(call, EDDY_DOUBLE, (uint64_t)eddy_arg_int(call, "n", 0, 0, INT64_MAX));
    struct generator *generator = seeded_generator();
    for (size_t i = 0; drawn && i < drawn->count; i += 2) { /* Box and Muller */
        double radius = deviation * sqrt(-2 * log(1 - next_fraction(generator))),
               angle = 2 * M_PI * next_fraction(generator);
        ((double *)drawn->cells)[i] = eddy_finite(mean + radius * cos(angle));
        if (i + 1 < drawn->count)
            ((double *)drawn->cells)[i + 1] = eddy_finite(mean + radius * sin(angle));
    }
    return drawn;
}

static struct eddy_value *call_shuffle(struct eddy_call *call)
{
    EDDY_HELD struct eddy_value *sequence = eddy_sequence_arg(call, 0);
    if (!sequence)
        return NULL;
    EDDY_HELD struct eddy_value *positions = eddy_vector_new(EDDY_INT, eddy_sequence_count(sequence));
    uint32_t *order = positions->cells;
    struct generator *generator = seeded_generator();
    for (uint32_t i = 0; i < positions->count; i++) {
        uint64_t other = next_below(generator, i + 1);
        order[i] = other == i ? i : order[other];
        order[other] = i;
    }
    return eddy_value_pick(sequence, positions);
}

static struct eddy_value *call_set_random_seed(struct eddy_call *call)
{
    int64_t seed = eddy_arg_int(call, "seed", 0, -INT64_MAX, INT64_MAX);
    if (call->failed)
        return NULL;
    thread_generator = (struct generator){(uint64_t)seed, true};
    return eddy_void_new();
}

const struct eddy_builtin eddy_random_builtins[] = {
    {"rand", "X, [n]", "n values drawn evenly from [0, X), or from the elements of X; without n, one.", call_rand,
     NULL},
    {"norm", "mean, std, n", "n values drawn from a normal distribution.", call_norm, NULL},
    {"shuffle", "X", "The elements or rows of X in a random order.", call_shuffle, NULL},
    {"setRandomSeed", "seed", "Makes this thread's random numbers repeat from run to run.", call_set_random_seed, NULL},
    {0},
};
