/* A dictionary of symbols. Ids are dense from 1, and 0 is the empty symbol. Any thread may call it. */
#ifndef EDDY_BASE_SYMBOLS_H
#define EDDY_BASE_SYMBOLS_H

#include <eddy/types.h>

struct eddy_error;

struct eddy_symbols {
    int (*intern)(struct eddy_symbols *symbols, eddy_span text, eddy_symbol *id, struct eddy_error *err);
    /* Terminated, and valid as long as the dictionary. Empty for an id that it never gave. Takes no lock. */
    eddy_span (*text)(struct eddy_symbols *symbols, eddy_symbol id);
    /* The id of a text that it has, else 0. It adds nothing. */
    eddy_symbol (*find)(struct eddy_symbols *symbols, eddy_span text);
};

/* The dictionary of the process's scripts and engines: a private one, unless eddy_symbols_use came first.
 * libeddy does not use it: each of its handles has its namespace's. */
struct eddy_symbols *eddy_process_symbols(void);
void eddy_symbols_use(struct eddy_symbols *symbols);

static inline eddy_span eddy_symbol_span(eddy_symbol id)
{
    struct eddy_symbols *symbols = eddy_process_symbols();
    return symbols->text(symbols, id);
}

static inline int eddy_symbol_intern(eddy_span text, eddy_symbol *id, struct eddy_error *err)
{
    struct eddy_symbols *symbols = eddy_process_symbols();
    return symbols->intern(symbols, text, id, err);
}

static inline eddy_symbol eddy_symbol_find(eddy_span text)
{
    struct eddy_symbols *symbols = eddy_process_symbols();
    return symbols->find(symbols, text);
}

#endif
