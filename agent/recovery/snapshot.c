#include "agent/recovery/snapshot.h"

#include "base/file.h"
#include "shm/file.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

static const struct eddy_label label = {"eddypipe", 2};

/* Followed by the key and the bytes. */
struct stored_record {
    uint32_t kind, key_length;
    uint64_t byte_count;
    uint64_t values[6];
};

struct paths {
    char newest[PATH_MAX], previous[PATH_MAX], partial[PATH_MAX];
};

static struct paths paths_in(const char *folder)
{
    struct paths paths;
    snprintf(paths.newest, PATH_MAX, "%s/snapshot", folder);
    snprintf(paths.previous, PATH_MAX, "%s/snapshot.old", folder);
    snprintf(paths.partial, PATH_MAX, "%s/snapshot.tmp", folder);
    return paths;
}

struct eddy_record *eddy_snapshot_find(const struct eddy_snapshot *snapshot, enum eddy_record_kind kind,
                                       const char *key)
{
    EDDY_EACH (struct eddy_record *, record, snapshot->records)
        if ((*record)->kind == kind && strcmp((*record)->key, key) == 0)
            return *record;
    return NULL;
}

static struct eddy_record *add_record(struct eddy_snapshot *snapshot, enum eddy_record_kind kind, const char *key,
                                      size_t length)
{
    struct eddy_record *record = eddy_alloc(1, sizeof *record);
    record->kind = kind;
    record->key = eddy_copy_text(key, length);
    eddy_buffer_append(&snapshot->records, &record, sizeof record);
    return record;
}

struct eddy_record *eddy_snapshot_record(struct eddy_snapshot *snapshot, enum eddy_record_kind kind, const char *key)
{
    struct eddy_record *record = eddy_snapshot_find(snapshot, kind, key);
    return record ? record : add_record(snapshot, kind, key, strlen(key));
}

static void free_record(struct eddy_record *record)
{
    free(record->key);
    eddy_buffer_free(&record->bytes);
    free(record);
}

void eddy_snapshot_remove(struct eddy_snapshot *snapshot, struct eddy_record *record)
{
    if (eddy_list_remove(&snapshot->records, record))
        free_record(record);
}

void eddy_snapshot_free(struct eddy_snapshot *snapshot)
{
    EDDY_EACH (struct eddy_record *, record, snapshot->records)
        free_record(*record);
    eddy_buffer_free(&snapshot->records);
}

const char *eddy_record_table(const struct eddy_record *record)
{
    return record->bytes.data ? record->bytes.data : "";
}

void eddy_record_set_table(struct eddy_record *record, const char *table)
{
    record->bytes.length = 0;
    eddy_buffer_printf(&record->bytes, "%s", table);
}

void eddy_snapshot_encode(const struct eddy_snapshot *snapshot, struct eddy_buffer *image)
{
    image->length = 0;
    eddy_buffer_append(image, &label, sizeof label);
    EDDY_EACH (struct eddy_record *, each, snapshot->records) {
        const struct eddy_record *record = *each;
        if (!record->is_filled)
            continue;
        struct stored_record stored = {record->kind, strlen(record->key), record->bytes.length, {0}};
        memcpy(stored.values, record->values, sizeof stored.values);
        eddy_buffer_append(image, &stored, sizeof stored);
        eddy_buffer_append(image, record->key, stored.key_length);
        eddy_buffer_append(image, record->bytes.data, stored.byte_count);
    }
    uint64_t checksum = XXH3_64bits(image->data, image->length);
    eddy_buffer_append(image, &checksum, sizeof checksum);
}

int eddy_snapshot_decode(eddy_span image, const char *path, struct eddy_snapshot *snapshot, struct eddy_error *err)
{
    const char *bytes = image.data;
    struct eddy_label found;
    uint64_t checksum;
    if (image.length < sizeof found + sizeof checksum)
        return eddy_fail(err, EBADMSG, "the snapshot %s is damaged: it is cut short", path);
    const char *at = bytes + sizeof found, *end = bytes + image.length - sizeof checksum;
    memcpy(&found, bytes, sizeof found);
    memcpy(&checksum, end, sizeof checksum);
    if (checksum != XXH3_64bits(bytes, end - bytes) || memcmp(found.magic, label.magic, 8) != 0)
        return eddy_fail(err, EBADMSG, "the snapshot %s is damaged: its checksum is wrong", path);
    if (found.version != label.version)
        return eddy_fail(err, EPROTO, "the snapshot %s has format version %" PRIu64 ", and this program reads %" PRIu64,
                         path, found.version, label.version);
    for (struct stored_record stored; (size_t)(end - at) >= sizeof stored; at += stored.byte_count) {
        memcpy(&stored, at, sizeof stored);
        at += sizeof stored;
        if (stored.key_length > end - at || stored.byte_count > (size_t)(end - at) - stored.key_length)
            return eddy_fail(err, EBADMSG, "the snapshot %s is damaged: a record runs past its end", path);
        struct eddy_record *record = add_record(snapshot, stored.kind, at, stored.key_length);
        at += stored.key_length;
        memcpy(record->values, stored.values, sizeof stored.values);
        eddy_buffer_append(&record->bytes, at, stored.byte_count);
        *(char *)eddy_buffer_room(&record->bytes, 0) = '\0';
        record->is_filled = true;
    }
    return 0;
}

static int load_file(const char *path, struct eddy_snapshot *snapshot, struct eddy_error *err)
{
    struct eddy_buffer image = {0};
    int status = eddy_file_read(path, &image, err);
    if (status == 0)
        status = eddy_snapshot_decode((eddy_span){image.data, image.length}, path, snapshot, err);
    if (status < 0)
        eddy_snapshot_free(snapshot);
    eddy_buffer_free(&image);
    return status;
}

int eddy_snapshot_load(const char *folder, struct eddy_snapshot *snapshot, struct eddy_error *err)
{
    struct paths paths = paths_in(folder);
    int newest = load_file(paths.newest, snapshot, err);
    if (newest != -ENOENT && newest != -EBADMSG)
        return newest;
    struct eddy_error other;
    int previous = load_file(paths.previous, snapshot, newest == -ENOENT ? err : &other);
    if (previous == 0)
        return newest == -EBADMSG;
    if (newest == -ENOENT && previous == -ENOENT)
        return 0;
    return eddy_error_help(
        err, "restore the file, or start again without the state: give --fresh to eddy agent or eddy deploy.");
}

int eddy_snapshot_store(const char *folder, const struct eddy_buffer *image, struct eddy_error *err)
{
    struct paths paths = paths_in(folder);
    int status = eddy_file_write_synced(paths.partial, image->data, image->length, err);
    if (status == 0 &&
        ((rename(paths.newest, paths.previous) < 0 && errno != ENOENT) || rename(paths.partial, paths.newest) < 0))
        status = eddy_fail_system(err, errno, "cannot replace %s", paths.newest);
    if (status < 0)
        unlink(paths.partial);
    return status < 0 ? status : eddy_folder_sync(folder, err);
}

void eddy_snapshot_delete(const char *folder)
{
    struct paths paths = paths_in(folder);
    unlink(paths.previous);
    unlink(paths.newest);
}
