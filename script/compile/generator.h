/* The inside of the C generator. A program becomes functions for one row, its parts, and entries that loop over rows.
 * Only numbers and the names of steps are written; constants that are not integers, and pointers, are read from the
 * kernel's tables. */
#ifndef EDDY_SCRIPT_COMPILE_GENERATOR_H
#define EDDY_SCRIPT_COMPILE_GENERATOR_H

#include "script/compile/schedule.h"

/* The entries fetch a state of up to this size ahead; in a larger one, each step fetches its own part. */
enum { EDDY_CACHE_LINE_BYTES = 64, EDDY_SMALL_STATE = 8 * EDDY_CACHE_LINE_BYTES };

struct eddy_term_place {
    uint32_t part;  /* that computes the term, from 1 */
    uint32_t saved; /* its slot from 1, if a later part reads it; or that of a constant */
    bool checked;   /* some reader cannot take an infinity */
};

struct eddy_generator {
    const struct eddy_schedule *schedule;
    const struct eddy_program *program;
    struct eddy_buffer headers, constants, linked, body;
    struct eddy_buffer turns;       /* functions for one turn of a loop over elements, which come before the body */
    struct eddy_buffer *outer;      /* while one is written: the terms of its row that it reads */
    struct eddy_term_place *places; /* by term */
    uint32_t part, part_count, saved_count;
    bool inlines_state;
    bool side_by_side;   /* the nodes being written are in such a loop */
    size_t fetched_line; /* of the state, the last that was asked for */
};

#define PUT(...) eddy_buffer_printf(&generator->body, __VA_ARGS__)

/* put_node.c */

void eddy_need_header(struct eddy_generator *generator, const char *header);
void eddy_put_node(struct eddy_generator *generator, const struct eddy_node *node);
/* Writes "F(SITE, ", where F is the inline function of that name, or else that member of the linked step. */
void eddy_open_call(struct eddy_generator *generator, const struct eddy_node *node, const char *name,
                    const char *member);
/* Whether the node could run for several rows or elements at once. */
bool eddy_suits_vectors(const struct eddy_node *node);

/* put_entry.c */

/* Whether the program has a part named NAME_dense as well, for streams that are plain arrays of numbers. */
bool eddy_has_dense_part(const struct eddy_generator *generator);
/* Those of the program whose parts are named NAME1, NAME2 and so on. */
void eddy_put_entries(struct eddy_generator *generator, const char *name);
void eddy_put_merge(struct eddy_generator *generator);

#endif
