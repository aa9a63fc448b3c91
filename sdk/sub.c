#include "sdk/sub.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

_Static_assert((int)EDDY_SPIN == EDDY_WAIT_SPIN && (int)EDDY_SLEEP == EDDY_WAIT_SLEEP, "the modes are the reader's");

static void empty_lane(void *context)
{
    eddy_sub *sub = context;
    sub->lane.end = sub->lane.next;
    sub->unsifted.rows.count = 0;
    sub->latest.taken = sub->latest.count;
}

static int choose_key(const struct eddy_ring *ring, const char *name, uint32_t columns[EDDY_MAX_KEYS],
                      struct eddy_error *err)
{
    const struct eddy_schema *schema = &ring->schema;
    if (name) {
        char owner[EDDY_MAX_TABLE_NAME + 16];
        snprintf(owner, sizeof owner, "table '%s'", ring->name);
        const struct eddy_field *field = eddy_schema_require(schema, name, owner, err);
        columns[0] = field ? field - schema->fields + 1 : 0;
        return field ? 0 : -err->code;
    }
    struct eddy_ring_settings settings = eddy_ring_settings(ring);
    memcpy(columns, settings.keys, sizeof settings.keys);
    if (!columns[0])
        columns[0] = settings.filter_column;
    for (uint32_t i = 0; !columns[0] && i < schema->count; i++)
        if (schema->fields[i].type == EDDY_SYMBOL)
            columns[0] = i + 1;
    return columns[0]
               ? 0
               : eddy_fail(err, EINVAL, "table '%s' has no key or SYMBOL column, and the option 'key' names none",
                           ring->name);
}

static int want_only(eddy_sub *sub, uint32_t column, const char *const *texts, struct eddy_error *err)
{
    const struct eddy_ring *ring = sub->table.ring;
    sub->key = &ring->schema.fields[column - 1];
    if (sub->key->type != EDDY_SYMBOL)
        return eddy_fail(err, EINVAL, "the option 'only' needs a SYMBOL column as the 'key', and '%s' is %s",
                         sub->key->name, eddy_type_name(sub->key->type).text);
    size_t count = 0;
    while (texts[count])
        count++;
    sub->only.names = calloc(count + 1, sizeof *sub->only.names);
    for (; sub->only.names && sub->only.count < count; sub->only.count++)
        if (!(sub->only.names[sub->only.count] = strdup(texts[sub->only.count])))
            break;
    if (!sub->only.names || sub->only.count < count)
        return eddy_ring_fail_memory(ring->name, err);
    qsort(sub->only.names, count, sizeof *sub->only.names, eddy_compare_names);
    return 0;
}

/* Symbols are judged as they come, because a user who may only read cannot add those that do not exist yet. */
bool eddy_sub_judge(eddy_sub *sub, eddy_symbol symbol)
{
    const char *text = eddy_symbol_text(sub, symbol);
    bool wanted = bsearch(&text, sub->only.names, sub->only.count, sizeof *sub->only.names, eddy_compare_names) != NULL;
    size_t count = 2 * (size_t)symbol + 1;
    uint8_t *verdicts = symbol >= sub->verdict_count && text[0] != '\0' ? realloc(sub->verdicts, count) : NULL;
    if (verdicts) {
        memset(verdicts + sub->verdict_count, EDDY_UNJUDGED, count - sub->verdict_count);
        sub->verdicts = verdicts;
        sub->verdict_count = count;
    }
    if (symbol < sub->verdict_count && text[0] != '\0')
        sub->verdicts[symbol] = wanted;
    return wanted;
}

static int64_t choose_start(const struct eddy_sdk_table *table, int64_t from)
{
    if (from != EDDY_NEW)
        return from > 0 ? from - 1 : EDDY_FROM_OLDEST;
    return table->awaited ? eddy_ring_from_origin(table->ring) : EDDY_FROM_NEW;
}

static int open_reader(eddy_sub *sub, const eddy_sub_options *options, struct eddy_error *err)
{
    struct eddy_ring_reader_options reading = {.name = options->name,
                                               .from = choose_start(&sub->table, options->from),
                                               .lossy = options->lossy,
                                               .durable = options->durable,
                                               .resume = true};
    sub->reader = eddy_ring_reader_open(sub->table.ring, &reading, err);
    if (!sub->reader)
        return -err->code;
    sub->lane.next = sub->lane.end = sub->reader->offset;
    sub->lane.handled = (uint64_t *)&sub->reader->cursor->position;
    sub->reader->presence.context = sub;
    sub->reader->presence.on_fork = empty_lane;
    return 0;
}

static int start(eddy_sub *sub, const char *table, const eddy_sub_options *options, struct eddy_error *err)
{
    if (options->from < EDDY_LATEST_PER_KEY)
        return eddy_fail(err, EINVAL, ".from cannot be %" PRId64 "; an offset is EDDY_AT(offset)", options->from);
    if ((unsigned)options->wait > EDDY_SLEEP)
        return eddy_fail(err, EINVAL, ".wait must be EDDY_SPIN_THEN_SLEEP, EDDY_SPIN or EDDY_SLEEP");
    struct eddy_sdk_request request = {.table = table,
                                       .directory = options->directory,
                                       .columns = options->columns,
                                       .create = options->create,
                                       .capacity = options->capacity,
                                       .heap_bytes = options->heap_bytes,
                                       .timeout = options->timeout,
                                       .reserved = options->reserved};
    EDDY_TRY(eddy_sdk_table_open(&sub->table, &request, err));
    uint32_t key[EDDY_MAX_KEYS] = {0};
    if (options->only || options->from == EDDY_LATEST_PER_KEY)
        EDDY_TRY(choose_key(sub->table.ring, options->key, key, err));
    if (options->only)
        EDDY_TRY(want_only(sub, key[0], options->only, err));
    EDDY_TRY(open_reader(sub, options, err));
    if (options->from == EDDY_LATEST_PER_KEY && sub->reader->unstarted) /* else it has resumed */
        EDDY_TRY(eddy_latest_gather(&sub->latest, sub->reader, key, err));
    sub->wait = (enum eddy_ring_wait)options->wait;
    sub->filter = options->filter;
    sub->context = options->context;
    sub->sifts = sub->filter || sub->key || sub->latest.count > 0;
    return 0;
}

eddy_sub *eddy_sub_open(const char *table, const eddy_sub_options *options)
{
    eddy_sub *sub = calloc(1, sizeof *sub);
    if (!sub) {
        eddy_sdk_fail_with(ENOMEM, "out of memory for a subscriber");
        return NULL;
    }
    struct eddy_error err;
    if (start(sub, table, options ? options : &(eddy_sub_options){0}, &err) == 0)
        return sub;
    eddy_sub_close(sub);
    eddy_sdk_fail(&err);
    return NULL;
}

void eddy_sub_close(eddy_sub *sub)
{
    if (sub && sub->reader && !sub->reader->presence.inherited && sub->lane.next > *sub->lane.handled)
        __atomic_store_n(sub->lane.handled, sub->lane.next, __ATOMIC_RELEASE);
    eddy_sub_abandon(sub);
}

void eddy_sub_abandon(eddy_sub *sub)
{
    if (!sub)
        return;
    eddy_watcher_stop(&sub->watcher, sub->reader && sub->reader->presence.inherited);
    eddy_ring_reader_close(sub->reader);
    eddy_latest_free(&sub->latest);
    eddy_sdk_table_close(&sub->table);
    eddy_names_free(&sub->only);
    free(sub->verdicts);
    free(sub);
}

int eddy_sub_fd(eddy_sub *sub)
{
    struct eddy_error err;
    if (eddy_reader_follow(sub->reader, &err) < 0 ||
        (!sub->watcher.ring && eddy_watcher_start(&sub->watcher, sub->table.ring, &err) < 0))
        return eddy_sdk_fail(&err);
    return sub->watcher.fd;
}

int eddy_publishers(eddy_sub *sub)
{
    const struct eddy_ring *ring = sub->table.ring;
    int count = 0;
    for (size_t i = 0; i < EDDY_MAX_PUBLISHERS; i++)
        count += ring->header->publishers[i].open && eddy_byte_is_taken(ring->rows_fd, i);
    return count;
}

const char *eddy_symbol_text(const eddy_sub *sub, eddy_symbol symbol)
{
    struct eddy_symbols *symbols = eddy_namespace_symbols(sub->table.ring->space);
    return symbols->text(symbols, symbol).data;
}

eddy_symbol eddy_symbol_id(eddy_sub *sub, const char *text)
{
    return eddy_sdk_intern(&sub->table, text);
}

const eddy_column *eddy_sub_columns(const eddy_sub *sub)
{
    return sub->table.columns;
}
