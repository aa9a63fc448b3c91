/* The state that an engine keeps, and its snapshot: a header, then the counters and each kept container in turn. */
#include "engines/core/internal.h"

#include <string.h>
#include <xxhash.h>

#define MAGIC "EDDYSNAP"

enum { FORMAT_VERSION = 2 };

struct header {
    char magic[8];
    uint64_t version;
    uint64_t fingerprint;
    uint64_t checksum; /* of all that follows */
};

static void keep(struct eddy_engine *engine, struct eddy_kept kept)
{
    eddy_buffer_append(&engine->kept, &kept, sizeof kept);
}

void eddy_engine_keep_bytes(struct eddy_engine *engine, void *bytes, size_t size)
{
    keep(engine, (struct eddy_kept){.kind = EDDY_KEPT_BYTES, .state = bytes, .size = size});
}

void eddy_engine_keep_keymap(struct eddy_engine *engine, struct eddy_keymap *map)
{
    keep(engine, (struct eddy_kept){.kind = EDDY_KEPT_KEYMAP, .state = map});
}

void eddy_engine_keep_deadlines(struct eddy_engine *engine, struct eddy_deadlines *deadlines)
{
    keep(engine, (struct eddy_kept){.kind = EDDY_KEPT_DEADLINES, .state = deadlines});
}

void eddy_engine_keep_deque(struct eddy_engine *engine, struct eddy_whole_deque *deque,
                            const struct eddy_schema *schema)
{
    keep(engine, (struct eddy_kept){.kind = EDDY_KEPT_DEQUE, .state = deque, .schema = schema});
}

/* Everything but a key map is one record. */
static struct eddy_layout layout_of(const struct eddy_kept *kept)
{
    struct eddy_layout layout = {.size = kept->size};
    if (kept->kind == EDDY_KEPT_DEQUE)
        eddy_layout_add_deque(&layout, kept->schema);
    if (kept->kind == EDDY_KEPT_DEADLINES) {
        eddy_layout_add_buffer(&layout);
        eddy_layout_add_buffer(&layout);
        layout.size = sizeof(struct eddy_deadlines);
    }
    return layout;
}

void eddy_kept_free(struct eddy_engine *engine)
{
    EDDY_EACH (struct eddy_kept, kept, engine->kept) {
        struct eddy_layout layout = layout_of(kept);
        if (kept->kind == EDDY_KEPT_KEYMAP)
            eddy_keymap_free(kept->state);
        else if (layout.count > 0)
            eddy_record_release(&layout, kept->state);
    }
    eddy_buffer_free(&engine->kept);
}

size_t eddy_kept_memory(struct eddy_engine *engine)
{
    size_t bytes = 0;
    EDDY_EACH (struct eddy_kept, kept, engine->kept) {
        struct eddy_layout layout = layout_of(kept);
        bytes +=
            kept->kind == EDDY_KEPT_KEYMAP ? eddy_keymap_memory(kept->state) : eddy_record_memory(&layout, kept->state);
    }
    return bytes;
}

void eddy_engine_save(struct eddy_engine *engine, struct eddy_buffer *out)
{
    size_t start = out->length;
    struct header header = {MAGIC, FORMAT_VERSION, engine->fingerprint, 0};
    eddy_buffer_extend(out, sizeof header);
    eddy_image_put_bytes(out, &engine->counts, sizeof engine->counts);
    eddy_image_put_bytes(out, engine->message_ids, sizeof engine->message_ids);
    eddy_image_put_number(out, (uint64_t)eddy_engine_deadline(engine));
    EDDY_EACH (struct eddy_kept, kept, engine->kept) {
        struct eddy_layout layout = layout_of(kept);
        if (kept->kind == EDDY_KEPT_KEYMAP)
            eddy_keymap_save(kept->state, out);
        else
            eddy_record_save(&layout, kept->state, out);
    }
    header.checksum = XXH3_64bits(out->data + start + sizeof header, out->length - start - sizeof header);
    memcpy(out->data + start, &header, sizeof header);
}

static int check_header(const struct eddy_engine *engine, eddy_span snapshot, struct eddy_error *err)
{
    struct header header;
    if (snapshot.length < sizeof header || memcmp(snapshot.data, MAGIC, sizeof header.magic) != 0)
        return eddy_fail(err, EBADMSG, "this is not a snapshot of an engine");
    memcpy(&header, snapshot.data, sizeof header);
    if (header.version != FORMAT_VERSION)
        return eddy_fail(err, EBADMSG, "the snapshot of engine '%s' has format version %ju, and this program reads %d",
                         engine->name, (uintmax_t)header.version, FORMAT_VERSION);
    if (header.checksum != XXH3_64bits((const char *)snapshot.data + sizeof header, snapshot.length - sizeof header))
        return eddy_fail(err, EBADMSG, "the snapshot of engine '%s' is damaged: its checksum is wrong", engine->name);
    if (header.fingerprint != engine->fingerprint)
        return eddy_fail(err, ESTALE, "the snapshot of engine '%s' was made from another definition", engine->name);
    return 0;
}

int eddy_engine_load(struct eddy_engine *engine, eddy_span snapshot, struct eddy_error *err)
{
    EDDY_TRY(check_header(engine, snapshot, err));
    const char *bytes = snapshot.data;
    struct eddy_image image = {.at = bytes + sizeof(struct header), .end = bytes + snapshot.length};
    eddy_image_copy(&image, &engine->counts, sizeof engine->counts);
    eddy_image_copy(&image, engine->message_ids, sizeof engine->message_ids);
    int64_t deadline = (int64_t)eddy_image_number(&image);
    EDDY_EACH (struct eddy_kept, kept, engine->kept) {
        struct eddy_layout layout = layout_of(kept);
        if (kept->kind == EDDY_KEPT_KEYMAP) {
            eddy_keymap_load(kept->state, &image);
        } else {
            eddy_record_release(&layout, kept->state);
            eddy_record_load(&layout, kept->state, &image);
            image.broken |= kept->kind == EDDY_KEPT_DEADLINES && !eddy_deadlines_are_whole(kept->state);
        }
    }
    eddy_buffer_free(&image.row);
    if (image.broken || image.at != image.end)
        return eddy_fail(err, EBADMSG, "the snapshot of engine '%s' does not fit its state", engine->name);
    engine->deadline = EDDY_NEVER;
    eddy_engine_wake_by(engine, deadline);
    if (engine->kind->loaded)
        engine->kind->loaded(engine);
    return 0;
}
