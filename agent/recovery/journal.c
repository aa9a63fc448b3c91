#include "agent/recovery/journal.h"

#include "base/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* The magic word and version take the place of one entry. */
static const char heading[sizeof(struct eddy_entry)] = "eddy journal, version 1";
static const size_t mapped_bytes = (size_t)4 << 30;

static int reserve(struct eddy_journal *journal, size_t capacity, struct eddy_error *err)
{
    size_t bytes = (capacity + 1) * sizeof(struct eddy_entry);
    int code = bytes > mapped_bytes ? EFBIG : posix_fallocate(journal->file, 0, bytes);
    if (code != 0)
        return eddy_fail_system(err, code, "cannot reserve %zu bytes of shared memory for the journal", bytes);
    madvise(journal->entries - 1, bytes, MADV_POPULATE_WRITE); /* without it, the first touch does the same */
    journal->capacity = capacity;
    return 0;
}

struct eddy_journal *eddy_journal_create(const char *path, size_t capacity, struct eddy_error *err)
{
    int file = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    void *map = file < 0 ? MAP_FAILED : mmap(NULL, mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (map == MAP_FAILED) {
        eddy_fail_system(err, errno, "cannot create %s", path);
        if (file >= 0)
            close(file);
        return NULL;
    }
    struct eddy_journal *journal = eddy_alloc(1, sizeof *journal);
    *journal = (struct eddy_journal){.entries = (struct eddy_entry *)map + 1, .file = file};
    if (reserve(journal, capacity, err) < 0) {
        eddy_journal_close(journal);
        return NULL;
    }
    memcpy(map, heading, sizeof heading);
    return journal;
}

void eddy_journal_close(struct eddy_journal *journal)
{
    if (!journal)
        return;
    munmap(journal->entries - 1, mapped_bytes);
    close(journal->file);
    free(journal);
}

int eddy_journal_grow(struct eddy_journal *journal, struct eddy_error *err)
{
    return reserve(journal, journal->capacity + MIN(journal->capacity, 1 << 16), err);
}

int eddy_journal_load(const char *path, struct eddy_buffer *entries, struct eddy_error *err)
{
    struct eddy_buffer file = {0};
    int status = eddy_file_read(path, &file, err);
    const struct eddy_entry *all = (const struct eddy_entry *)file.data;
    size_t count = file.length / sizeof *all, used = 1;
    while (used < count && all[used].source != 0)
        used++;
    if (status == 0 && used > 1 && memcmp(file.data, heading, sizeof heading) != 0)
        status = eddy_fail(err, EBADMSG, "%s is not an %s", path, heading);
    if (status == 0 && used > 1)
        eddy_buffer_append(entries, all + 1, (used - 1) * sizeof *all);
    eddy_buffer_free(&file);
    return status;
}
