/* mapping.h: makes, opens and maps a table's two files. The catalog decides when. */
#ifndef EDDY_RINGBUF_MAPPING_H
#define EDDY_RINGBUF_MAPPING_H

#include "ringbuf/layout.h"
#include "ringbuf/log_path.h"

struct eddy_log_info;

/* A file of a table: its path, and within that its name in the namespace. */
struct eddy_table_file {
    char path[PATH_MAX + NAME_MAX];
    size_t name_at;
};

void eddy_table_file(struct eddy_table_file *file, const struct eddy_namespace *space, const char *table,
                     const char *suffix);
void eddy_table_file_remove(const struct eddy_namespace *space, const char *table, const char *suffix);

/* A table in files that have no names yet. NULL on failure, as below. */
struct eddy_ring *eddy_ring_build(struct eddy_namespace *space, const char *name,
                                  const struct eddy_ring_definition *definition, struct eddy_error *err);
/* Makes it exist. The caller has the namespace's lock on the name. */
int eddy_ring_link(struct eddy_ring *ring, struct eddy_error *err);
/* Opens the files, even those of a table whose drop was cut short. */
struct eddy_ring *eddy_ring_map(struct eddy_namespace *space, const char *name, enum eddy_access access,
                                struct eddy_error *err);
void eddy_ring_unmap(struct eddy_ring *ring);

/* 1 if there is a persistent log at `path`, with `info` to free; else 0, having removed any scratch log there. */
int eddy_find_persistent_log(const char *path, struct eddy_log_info *info, struct eddy_error *err);
/* Loads the end of the log into a ring that has just been built, so that it carries on after the last whole batch. */
int eddy_ring_preload(struct eddy_ring *ring, struct eddy_error *err);

#endif
