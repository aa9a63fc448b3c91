#include "ringbuf/mapping.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CACHE_LINE = 64,
    LEAST_FOR_HUGE_PAGES = 16 << 20, /* a smaller ring gains nothing by them */
    LARGEST_PAGE = 1 << 16,
    MOST_DEFAULT_SLOT_BYTES = 128 << 20,
    HEAP_BYTES_PER_ROW = 128,
    LEAST_DEFAULT_HEAP = 1 << 20,
    LEAST_CACHE_HEAP = 8 << 20,
    MOST_DEFAULT_HEAP = 1 << 30,
};
#define MOST_HEAP (UINT64_C(1) << 40)

static const struct eddy_label rows_label = {"EDDYROWS", 4}, cursors_label = {"EDDYCURS", 1};

void eddy_table_file(struct eddy_table_file *file, const struct eddy_namespace *space, const char *table,
                     const char *suffix)
{
    snprintf(file->path, sizeof file->path, "%s/%s%s", eddy_namespace_path(space), table, suffix);
    file->name_at = strlen(eddy_namespace_path(space)) + 1;
}

void eddy_table_file_remove(const struct eddy_namespace *space, const char *table, const char *suffix)
{
    struct eddy_table_file file;
    eddy_table_file(&file, space, table, suffix);
    unlinkat(eddy_namespace_fd(space), file.path + file.name_at, 0);
}

static struct eddy_ring *new_ring(struct eddy_namespace *space, const char *name, bool writable, struct eddy_error *err)
{
    struct eddy_ring *ring = malloc(sizeof *ring);
    if (!ring) {
        eddy_ring_fail_memory(name, err);
        return NULL;
    }
    *ring = (struct eddy_ring){
        .space = eddy_namespace_retain(space), .rows_fd = -1, .cursors_fd = -1, .writable = writable, .references = 1};
    snprintf(ring->name, sizeof ring->name, "%s", name);
    return ring;
}

void eddy_ring_unmap(struct eddy_ring *ring)
{
    eddy_presence_close(&ring->in_use);
    if (ring->header)
        munmap(ring->header, ring->file_bytes + ring->heap_bytes);
    eddy_guard_close(ring->guard);
    if (ring->cursors)
        munmap(ring->cursors, sizeof *ring->cursors);
    if (ring->rows_fd >= 0)
        close(ring->rows_fd);
    if (ring->cursors_fd >= 0)
        close(ring->cursors_fd);
    eddy_schema_free(&ring->schema);
    eddy_namespace_close(ring->space);
    free(ring->spans);
    free(ring);
}

static uint64_t power_of_two_from(uint64_t least)
{
    return least <= 2 ? 2 : UINT64_C(1) << (64 - __builtin_clzll(least - 1));
}

/* No slot straddles a cache line that it need not, and a row is aligned as its C struct is. */
static int lay_out_slot(struct eddy_ring *ring, struct eddy_error *err)
{
    const struct eddy_schema *schema = &ring->schema;
    ring->row_start = MAX(schema->row_align, sizeof(uint64_t));
    uint64_t bytes = ring->row_start + schema->row_size;
    ring->stride = bytes <= CACHE_LINE ? power_of_two_from(bytes) : roundup(bytes, CACHE_LINE);
    ring->prefetch_rows = (ring->stride > CACHE_LINE ? 2 : 1) * (uint64_t)EDDY_PREFETCH_BYTES / ring->stride + 1;
    ring->heap_align = sizeof(uint64_t);
    ring->spans = calloc(schema->span_count + 1, sizeof *ring->spans);
    if (!ring->spans)
        return eddy_ring_fail_memory(ring->name, err);
    for (size_t i = 0, count = 0; i < schema->count; i++) {
        if (!eddy_type_is_span(schema->fields[i].type))
            continue;
        ring->spans[count++] = schema->fields[i];
        if (eddy_type_kind(schema->fields[i].type) == EDDY_DECIMAL128)
            ring->heap_align = sizeof(eddy_int128);
    }
    return 0;
}

static void lay_out_file(struct eddy_ring *ring)
{
    uint64_t header_bytes = sizeof *ring->header + ring->schema.count * sizeof *ring->header->columns;
    ring->slots_at = roundup(header_bytes, 4096);
    ring->file_bytes = roundup(ring->slots_at + ring->capacity * ring->stride, LARGEST_PAGE) + ring->heap_bytes;
}

/* With no log behind it, the heap alone must hold the spans of the rows that a `cacheSize` promises. */
static uint64_t default_heap(const struct eddy_ring *ring, const struct eddy_ring_settings *settings)
{
    uint64_t bytes = MAX(ring->capacity * HEAP_BYTES_PER_ROW, LEAST_DEFAULT_HEAP);
    if (settings->kind == EDDY_RING_ONLY && settings->cache_rows > 0)
        bytes = MAX(ring->capacity * HEAP_BYTES_PER_ROW * ring->schema.span_count, LEAST_CACHE_HEAP);
    return MIN(bytes, MOST_DEFAULT_HEAP);
}

static int choose_sizes(struct eddy_ring *ring, const struct eddy_ring_definition *definition, struct eddy_error *err)
{
    uint64_t rows = definition->capacity, cached = definition->settings.cache_rows;
    if (MAX(rows, cached) > EDDY_MAX_CAPACITY)
        return eddy_fail(err, EINVAL, "table '%s' cannot keep %" PRIu64 " rows in memory; the limit is %d", ring->name,
                         MAX(rows, cached), EDDY_MAX_CAPACITY);
    if (definition->heap_bytes > MOST_HEAP)
        return eddy_fail(err, EINVAL, "table '%s' cannot have a heap of %" PRIu64 " bytes; the limit is %" PRIu64,
                         ring->name, definition->heap_bytes, MOST_HEAP);
    if (rows == 0)
        for (rows = EDDY_DEFAULT_CAPACITY; rows * ring->stride > MOST_DEFAULT_SLOT_BYTES;)
            rows /= 2;
    /* Slots are freed some at a time, and some are kept for the claims of other publishers. */
    if (cached > 0)
        rows = MAX(rows, MIN(cached + MIN(cached / 4, EDDY_MOST_STEP) + EDDY_MAX_PUBLISHERS, EDDY_MAX_CAPACITY));
    ring->capacity = power_of_two_from(rows);
    uint64_t heap = definition->heap_bytes ? definition->heap_bytes : default_heap(ring, &definition->settings);
    ring->heap_bytes = ring->schema.span_count > 0 ? power_of_two_from(MAX(heap, LARGEST_PAGE)) : 0;
    return 0;
}

static int map_rows(struct eddy_ring *ring, const char *what, struct eddy_error *err)
{
    char *start = eddy_file_map_ring(ring->rows_fd, ring->file_bytes, ring->heap_bytes, ring->writable, what, err);
    if (!start)
        return -err->code;
    ring->header = (struct eddy_ring_header *)start;
    ring->rows = start + ring->slots_at + ring->row_start;
    ring->heap = start + ring->file_bytes - ring->heap_bytes;
    return 0;
}

static int map_cursors(struct eddy_ring *ring, const char *what, struct eddy_error *err)
{
    ring->cursors = eddy_file_map(ring->cursors_fd, 0, sizeof *ring->cursors, true, what, err);
    if (!ring->cursors)
        return -err->code;
    ring->guard = eddy_guard_open(ring->cursors, sizeof *ring->cursors, ring->cursors_fd);
    if (!ring->guard)
        return eddy_ring_fail_memory(ring->name, err);
    eddy_guard_arm_if_shared(ring->guard);
    return 0;
}

void eddy_ring_prepare(struct eddy_ring *ring)
{
    if (atomic_exchange(&ring->prepared, true))
        return;
    /* A drop that came before the mark left no tombstone, so the mark would look like deleted files. */
    if (!ring->header->dropped)
        eddy_namespace_mark_in_use(ring->space, ring->name, &ring->in_use);
    if (ring->header->dropped)
        eddy_presence_close(&ring->in_use);
    eddy_populate(ring->header, ring->file_bytes + ring->heap_bytes, ring->writable);
    eddy_populate(ring->cursors, sizeof *ring->cursors, true);
}

static void fill_header(struct eddy_ring *ring, const struct eddy_ring_settings *settings)
{
    struct eddy_ring_header *header = ring->header;
    header->id = ring->cursors->id = eddy_random_id();
    header->dictionary_id = eddy_namespace_id(ring->space);
    header->capacity = ring->capacity;
    header->heap_bytes = ring->heap_bytes;
    header->column_count = ring->schema.count;
    for (size_t i = 0; i < ring->schema.count; i++) {
        header->columns[i].type = ring->schema.fields[i].type;
        snprintf(header->columns[i].name, sizeof header->columns[i].name, "%s", ring->schema.fields[i].name);
    }
    header->settings[0] = *settings;
    eddy_log_path(ring->space, ring->name, header->log_path);
    header->log.written = settings->kind == EDDY_RING_ONLY ? EDDY_NO_HOLD : 0;
    eddy_unstamp(ring, 0); /* zeros would pass for row 0, and for no row of any other slot */
}

static int build(struct eddy_ring *ring, const struct eddy_ring_definition *definition, struct eddy_error *err)
{
    EDDY_TRY(eddy_settings_check(&definition->settings, definition->schema, ring->name, err));
    EDDY_TRY(eddy_schema_extend(&ring->schema, definition->schema, err));
    EDDY_TRY(lay_out_slot(ring, err));
    EDDY_TRY(choose_sizes(ring, definition, err));
    lay_out_file(ring);
    char what[EDDY_MAX_TABLE_NAME + 256];
    snprintf(what, sizeof what, "table '%s' in %.200s", ring->name, eddy_namespace_path(ring->space));
    int directory = eddy_namespace_fd(ring->space);
    EDDY_TRY(ring->rows_fd = eddy_file_create(directory, &rows_label, ring->file_bytes, what, err));
    EDDY_TRY(ring->cursors_fd = eddy_file_create(directory, &cursors_label, sizeof *ring->cursors, what, err));
    EDDY_TRY(map_rows(ring, what, err));
    EDDY_TRY(map_cursors(ring, what, err));
    if (ring->file_bytes >= LEAST_FOR_HUGE_PAGES)
        eddy_ask_for_huge_pages(ring->header, ring->file_bytes);
    fill_header(ring, &definition->settings);
    return 0;
}

struct eddy_ring *eddy_ring_build(struct eddy_namespace *space, const char *name,
                                  const struct eddy_ring_definition *definition, struct eddy_error *err)
{
    struct eddy_ring *ring = new_ring(space, name, true, err);
    if (!ring || build(ring, definition, err) == 0)
        return ring;
    eddy_ring_unmap(ring);
    return NULL;
}

static int link_file(const struct eddy_ring *ring, int fd, const char *suffix, struct eddy_error *err)
{
    struct eddy_table_file file;
    eddy_table_file(&file, ring->space, ring->name, suffix);
    return eddy_file_link(fd, eddy_namespace_fd(ring->space), file.path + file.name_at, file.path, err);
}

int eddy_ring_link(struct eddy_ring *ring, struct eddy_error *err)
{
    eddy_table_file_remove(ring->space, ring->name, ".cursors"); /* a crash between the two links leaves one */
    EDDY_TRY(link_file(ring, ring->cursors_fd, ".cursors", err));
    return link_file(ring, ring->rows_fd, ".rows", err);
}

static int read_columns(struct eddy_ring *ring, uint64_t count, const char *path, struct eddy_error *err)
{
    for (uint64_t i = 0; i < count; i++) {
        struct eddy_stored_column column;
        off_t at = (off_t)(offsetof(struct eddy_ring_header, columns) + i * sizeof column);
        if (pread(ring->rows_fd, &column, sizeof column, at) != sizeof column || column.name[EDDY_MAX_NAME] != '\0')
            return eddy_file_damaged(path, err);
        int status = eddy_schema_add(&ring->schema, column.name, column.type, err);
        if (status < 0)
            return status == -ENOMEM ? status : eddy_file_damaged(path, err);
    }
    return 0;
}

static int read_layout(struct eddy_ring *ring, const char *path, struct eddy_error *err)
{
    EDDY_TRY(eddy_file_require(ring->rows_fd, sizeof *ring->header, path, err));
    struct eddy_ring_header *header = eddy_file_map(ring->rows_fd, 0, sizeof *header, false, path, err);
    if (!header)
        return -err->code;
    ring->capacity = header->capacity;
    ring->heap_bytes = header->heap_bytes;
    uint64_t column_count = header->column_count;
    munmap(header, sizeof *header);
    EDDY_TRY(read_columns(ring, column_count, path, err));
    bool sound_heap = ring->schema.span_count == 0 ? ring->heap_bytes == 0
                                                   : ring->heap_bytes >= LARGEST_PAGE && ring->heap_bytes <= MOST_HEAP;
    if (ring->capacity < 2 || ring->capacity > EDDY_MAX_CAPACITY || !powerof2(ring->capacity) || !sound_heap ||
        !powerof2(ring->heap_bytes) || column_count == 0)
        return eddy_file_damaged(path, err);
    EDDY_TRY(lay_out_slot(ring, err));
    lay_out_file(ring);
    return eddy_file_require(ring->rows_fd, ring->file_bytes, path, err);
}

static int open_rows(struct eddy_ring *ring, struct eddy_error *err)
{
    struct eddy_table_file file;
    eddy_table_file(&file, ring->space, ring->name, ".rows");
    EDDY_TRY(ring->rows_fd = eddy_file_open(eddy_namespace_fd(ring->space), file.path + file.name_at, ring->writable,
                                            &rows_label, file.path, err));
    EDDY_TRY(read_layout(ring, file.path, err));
    EDDY_TRY(map_rows(ring, file.path, err));
    const struct eddy_ring_header *header = ring->header;
    uint64_t reusable = header->tail.reusable, horizon = header->horizon;
    if (header->log_path[PATH_MAX - 1] != '\0' || reusable > horizon || horizon > header->tail.head)
        return eddy_file_damaged(file.path, err);
    if (header->dictionary_id != eddy_namespace_id(ring->space))
        return eddy_fail(err, EBADMSG, "%s belongs with a file of symbols that has been deleted", file.path);
    return 0;
}

static int open_cursors(struct eddy_ring *ring, struct eddy_error *err)
{
    struct eddy_table_file file;
    eddy_table_file(&file, ring->space, ring->name, ".cursors");
    int directory = eddy_namespace_fd(ring->space);
    /* What other users may write is not checked, or one of them could keep the table from ever being opened again. */
    struct stat mode;
    bool ours = fstatat(directory, file.path + file.name_at, &mode, 0) < 0 || !(mode.st_mode & S_IWGRP);
    EDDY_TRY(ring->cursors_fd = eddy_file_open(directory, file.path + file.name_at, true, ours ? &cursors_label : NULL,
                                               file.path, err));
    EDDY_TRY(ours ? eddy_file_require(ring->cursors_fd, sizeof *ring->cursors, file.path, err)
                  : eddy_file_reserve(ring->cursors_fd, 0, sizeof *ring->cursors, file.path, err));
    EDDY_TRY(map_cursors(ring, file.path, err));
    if (ours && ring->cursors->id != ring->header->id)
        return eddy_fail(err, EBADMSG, "%s belongs to another table", file.path);
    return 0;
}

struct eddy_ring *eddy_ring_map(struct eddy_namespace *space, const char *name, enum eddy_access access,
                                struct eddy_error *err)
{
    struct eddy_ring *ring = new_ring(space, name, access == EDDY_WRITE, err);
    if (!ring || (open_rows(ring, err) == 0 && open_cursors(ring, err) == 0))
        return ring;
    if (ring->header && ring->header->dropped) /* its files went while we opened them */
        eddy_fail(err, ENOENT, "table '%s' was dropped", name);
    eddy_ring_unmap(ring);
    return NULL;
}
