/* file.h: files of shared memory. One is made unnamed, filled in and then linked, so it exists whole or not at all.
 * `what` names the file in errors. */
#ifndef EDDY_SHM_FILE_H
#define EDDY_SHM_FILE_H

#include "base/error.h"

#include <stdbool.h>

/* The start of every file. */
struct eddy_label {
    char magic[8];
    uint64_t version;
};

/* Returns the descriptor of a private, unnamed file in `directory` that starts with `label` and has `bytes` reserved.
 */
int eddy_file_create(int directory, const struct eddy_label *label, uint64_t bytes, const char *what,
                     struct eddy_error *err);
/* Reserves more, so that touching it cannot raise SIGBUS. ENOSPC gives the bytes needed and available. */
int eddy_file_reserve(int fd, uint64_t start, uint64_t bytes, const char *what, struct eddy_error *err);
/* -EEXIST if the name is taken. */
int eddy_file_link(int fd, int directory, const char *name, const char *what, struct eddy_error *err);
/* Returns the descriptor of a file that has this magic word and version, or with a NULL `label` of any file. */
int eddy_file_open(int directory, const char *name, bool writable, const struct eddy_label *label, const char *what,
                   struct eddy_error *err);
/* Fails with EBADMSG if the file is shorter than `bytes`. */
int eddy_file_require(int fd, uint64_t bytes, const char *what, struct eddy_error *err);
int eddy_file_damaged(const char *what, struct eddy_error *err);

/* Maps `bytes` from `start`; release with munmap. NULL on failure. */
void *eddy_file_map(int fd, uint64_t start, uint64_t bytes, bool writable, const char *what, struct eddy_error *err);
/* Maps the first `bytes`, followed by their last `repeated` again, so that a ring at the end never wraps. Both are
 * whole pages, and so is the address a whole huge page. Release `bytes + repeated`. */
void *eddy_file_map_ring(int fd, uint64_t bytes, uint64_t repeated, bool writable, const char *what,
                         struct eddy_error *err);
/* Takes the first-touch faults of a mapping now. */
void eddy_populate(void *mapping, uint64_t bytes, bool writable);
/* For a new mapping from eddy_file_map_ring, before others use the file. The system may decline. */
void eddy_ask_for_huge_pages(void *mapping, uint64_t bytes);

struct eddy_fd_path {
    char text[32];
};
/* A name for an open file, even one that is unnamed or deleted. */
struct eddy_fd_path eddy_fd_path(int fd);

uint64_t eddy_random_id(void);

#endif
