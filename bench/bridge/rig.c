#include "bench/bridge/rig.h"

#include "base/folder.h"
#include "base/memory.h"
#include "bench/percentile.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum { ROUNDS = 7, MOST_SYMBOLS = 4000, DRAWS = 1 << 16, NOTE_TEXT = 1 << 16, MOST_HOSTS = 2 };

_Thread_local struct eddy_error err;
static char folders[MOST_HOSTS][32], notes[NOTE_TEXT + LONGEST_NOTE];
static eddy_symbol symbols[MOST_SYMBOLS];
static uint16_t draws[DRAWS];

void require(bool holds)
{
    if (holds)
        return;
    fprintf(stderr, "the benchmark failed: %s\n", err.code ? err.message : "a library refused, or a row is wrong");
    exit(1);
}

bool is_wanted(const char *workload)
{
    const char *wanted = getenv("WORKLOAD");
    return !wanted || strstr(workload, wanted);
}

static cpu_set_t host_cores[MOST_HOSTS];

void share_out_cores(void)
{
    cpu_set_t allowed;
    require(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    for (int core = 0, seen = 0, count = CPU_COUNT(&allowed); seen < count && count >= MOST_HOSTS; core++)
        if (CPU_ISSET(core, &allowed))
            CPU_SET(core, &host_cores[seen++ * MOST_HOSTS / count]);
}

void enter_host(int host)
{
    if (CPU_COUNT(&host_cores[host]) > 0)
        require(sched_setaffinity(0, sizeof host_cores[host], &host_cores[host]) == 0);
}

static void remove_hosts(void)
{
    for (int i = 0; i < MOST_HOSTS && folders[i][0]; i++)
        eddy_folder_remove(folders[i]);
}

static void draw_inputs(void)
{
    for (size_t i = 0; i < DRAWS; i++)
        draws[i] = (uint16_t)random();
    for (size_t i = 0; i < sizeof notes; i++)
        notes[i] = (char)('a' + random() % 26);
}

struct eddy_namespace *open_host(void)
{
    static int count;
    if (count == 0) {
        atexit(remove_hosts);
        draw_inputs();
    }
    char *folder = strcpy(folders[count++], "/dev/shm/eddy-bench-XXXXXX");
    struct eddy_namespace *space = mkdtemp(folder) ? eddy_namespace_open(folder, folder, &err) : NULL;
    require(space);
    struct eddy_symbols *dictionary = eddy_namespace_symbols(space);
    for (int n = 0; n < MOST_SYMBOLS; n++) {
        char text[16];
        require(dictionary->intern(dictionary, (eddy_span){text, sprintf(text, "SYM%d", n)}, &symbols[n], &err) == 0);
    }
    return space;
}

void make_ticks(const struct load *load, int64_t first, struct tick *ticks)
{
    load = &(struct load){.batch = load->batch, .symbols = load->symbols, .has_notes = load->has_notes}; /* unaliased */
    char *row = (char *)ticks;
    for (int64_t number = first; number < first + (int64_t)load->batch; number++, row += row_size_of(load)) {
        struct tick *tick = (struct tick *)row;
        size_t draw = draws[(uint64_t)number % DRAWS];
        tick->number = number;
        tick->price = (double)(int)draw * 0.25;
        tick->quantity = (int64_t)(draw % 1024);
        tick->symbol = symbols[draw * load->symbols >> 16];
        tick->venue = 1;
        if (load->has_notes)
            tick->note = (eddy_span){notes + draw, (draw & 255) * LONGEST_NOTE >> 8};
    }
}

static int64_t check_numbers(struct eddy_rows rows, int64_t first)
{
    for (size_t i = 0; i < rows.count; i++)
        require(((const struct tick *)eddy_row_at(&rows, i))->number == first + (int64_t)i);
    return (int64_t)rows.count;
}

eddy_span flatten(const struct load *load, const struct tick *ticks)
{
    static char message[LARGEST_BATCH * (sizeof *ticks + LONGEST_NOTE)];
    if (!load->has_notes)
        return (eddy_span){ticks, load->batch * row_size_of(load)};
    char *end = mempcpy(message, ticks, load->batch * sizeof *ticks);
    for (size_t i = 0; i < load->batch; i++)
        end = mempcpy(end, ticks[i].note.data, ticks[i].note.length);
    return (eddy_span){message, end - message};
}

int64_t check_flat(const struct load *load, eddy_span message, int64_t first)
{
    require(message.length >= load->batch * row_size_of(load));
    return check_numbers((struct eddy_rows){(char *)message.data, row_size_of(load), load->batch}, first);
}

static void put_in_table(struct route *route, const struct load *load, struct tick *ticks)
{
    struct eddy_rows rows = {(char *)ticks, row_size_of(load), load->batch};
    require(eddy_ring_writer_append(((struct tables *)route)->writer, &rows, &err) == 0);
}

static int64_t get_from_table(struct route *route, const struct load *load, int64_t first)
{
    (void)load;
    struct eddy_ring_reader *reader = ((struct tables *)route)->reader;
    struct eddy_delivery delivery;
    int status;
    while ((status = eddy_ring_read(reader, SIZE_MAX, &delivery, &err)) == 0)
        require(eddy_ring_wait(&reader, 1, EDDY_WAIT_SLEEP, 30 * EDDY_NS_PER_SECOND, NULL) == 0);
    require(status > 0);
    return check_numbers(delivery.rows, first);
}

/* A bridge holds no publisher back, so this keeps within a window, as a library's own queue would make it. */
void open_tables(struct tables *tables, struct eddy_namespace *from, struct eddy_namespace *to, bool has_notes)
{
    static int count;
    struct eddy_schema schema = {0};
    eddy_schema_add(&schema, "number", EDDY_LONG, &err);
    eddy_schema_add(&schema, "price", EDDY_DOUBLE, &err);
    eddy_schema_add(&schema, "quantity", EDDY_LONG, &err);
    eddy_schema_add(&schema, "symbol", EDDY_SYMBOL, &err);
    eddy_schema_add(&schema, "venue", EDDY_INT, &err);
    if (has_notes)
        eddy_schema_add(&schema, "note", EDDY_STRING, &err);
    struct eddy_ring_definition definition = {.schema = &schema};
    char name[32];
    sprintf(name, "source%d", ++count);
    require((tables->source = eddy_ring_create(from, name, &definition, NULL, &err)));
    sprintf(name, "copy%d", count);
    require((tables->copy = eddy_ring_create(to, name, &definition, NULL, &err)));
    eddy_schema_free(&schema);
    struct eddy_ring_writer_options writing = {.exclusive = true, .timeout = EDDY_NEVER};
    require((tables->writer = eddy_ring_writer_open(tables->source, &writing, &err)));
    require((tables->reader = eddy_ring_reader_open(tables->copy, &(struct eddy_ring_reader_options){0}, &err)));
    tables->route =
        (struct route){put_in_table, get_from_table, (int64_t)eddy_ring_capacity(tables->source) / 2, NULL, 0};
}

struct run {
    struct route *route;
    const struct load *load;
};

static void *publish(void *context)
{
    struct route *route = ((struct run *)context)->route;
    const struct load *load = ((struct run *)context)->load;
    struct tick ticks[LARGEST_BATCH];
    enter_host(0);
    for (int64_t sent = 0, limit = 0; sent < load->rows; sent += (int64_t)load->batch) {
        while (route->window && sent >= limit && sent >= (limit = route->received + route->window))
            usleep(20);
        make_ticks(load, sent, ticks);
        route->put(route, load, ticks);
    }
    return NULL;
}

double million_rows_a_second(struct route *route, const struct load *load)
{
    pthread_t publisher;
    enter_host(1);
    int64_t start = eddy_monotonic_ns();
    route->received = 0;
    require(pthread_create(&publisher, NULL, publish, &(struct run){route, load}) == 0);
    for (int64_t count = 0; count < load->rows;) {
        count += route->get(route, load, count);
        atomic_store_explicit(&route->received, count, memory_order_release);
    }
    double rate = (double)load->rows * 1e3 / (double)(eddy_monotonic_ns() - start);
    pthread_join(publisher, NULL);
    return rate;
}

void race(struct figure figure, measure *how, const struct load *load, struct route *eddy, const char *peer_name,
          struct route *peer)
{
    double ours[ROUNDS], theirs[ROUNDS], ratios[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        ours[round] = how(eddy, load);
        theirs[round] = how(peer, load);
        ratios[round] = ours[round] / theirs[round];
    }
    figure_print(figure, "Eddy", median_of(ours, ROUNDS), 0);
    figure_print(figure, peer_name, median_of(theirs, ROUNDS), median_of(ratios, ROUNDS));
}
