/* dictionary.h: the namespace's symbols, as a file of texts that only grows. Each process hashes them for itself.
 * Owner:     whoever adds a symbol holds the file's lock byte; looking one up takes no lock.
 * Invariant: a text and its entry are whole before `count` takes them in, and never change.
 * Crash:     the kernel frees the lock, and at most the space of one text is wasted. */
#ifndef EDDY_SHM_DICTIONARY_H
#define EDDY_SHM_DICTIONARY_H

#include "base/symbols.h"
#include "shm/file.h"
#include "shm/presence.h"
#include "shm/wait.h"

#include <pthread.h>

enum { EDDY_SYMBOL_PAGES = 4096, EDDY_SYMBOLS_PER_PAGE = 4096 };

struct eddy_dictionary_header {
    struct eddy_label label;
    uint64_t id;
    eddy_interrupt news;
    _Atomic uint32_t reserved;         /* bytes of the file that may be touched */
    uint32_t used;                     /* and those that are handed out */
    _Atomic uint32_t count;            /* the highest id */
    uint32_t pages[EDDY_SYMBOL_PAGES]; /* where the entries lie; each says where a length, text and terminator lie */
};

struct eddy_dictionary {
    struct eddy_symbols symbols;
    struct eddy_dictionary_header *header;
    int fd;
    bool writable;
    char *path;
    struct eddy_symbol_index *_Atomic index;
    pthread_mutex_t mutex; /* for adding to the index or the file */
    eddy_symbol indexed;
    struct eddy_presence presence;
};

/* Opens the file "symbols" of `directory`, making it if missing. Close it after a failure too. */
int eddy_dictionary_open(struct eddy_dictionary *dictionary, int directory, const char *directory_path,
                         struct eddy_error *err);
void eddy_dictionary_close(struct eddy_dictionary *dictionary);

#endif
