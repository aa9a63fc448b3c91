/* A program as the interpreter runs it: an instruction for each node, which works on a chunk of rows. Each term has a
 * column. The body of a loop is a routine of its own, whose rows are the elements of one cell, or of several if it
 * keeps no state. */
#ifndef EDDY_SCRIPT_COMPILE_ROUTINE_H
#define EDDY_SCRIPT_COMPILE_ROUTINE_H

#include "script/compile/schedule.h"

/* Some elements of the cell in a row of the outer routine. */
struct eddy_stretch {
    size_t row, first, count;
};

struct eddy_pass {
    struct eddy_running_kernel *running;
    char *const *states;
    const struct eddy_stream *streams;
    size_t first, count;
    struct eddy_stretch *stretches, *stretches_end; /* in a loop's body: its rows, one after another */
};

struct eddy_instruction;
#define EDDY_ACTION_PARAMS const struct eddy_instruction *instruction, const struct eddy_pass *pass
typedef void eddy_action_fn(EDDY_ACTION_PARAMS);

struct eddy_instruction {
    eddy_action_fn *act;
    const struct eddy_node *node;
    int64_t **in, **out; /* a column for each use and each result */
    eddy_cell *cells;    /* room for the inputs and results of one row */
    eddy_loop_fn *loop;
    bool is_simple; /* as in struct eddy_step_rows */
    struct eddy_routine *body;
};

struct eddy_routine {
    struct eddy_instruction *instructions;
    size_t count;
    size_t capacity, chunk;
    char **same_state; /* for rows without one of their own */
    bool one_state;
    bool mixes_cells; /* of a body: its elements may come from several rows at once */
};

/* interpreter.c */
eddy_action_fn eddy_run_step_loop, eddy_run_step_rows, eddy_run_result, eddy_run_loop;
/* Runs a step's loop from each reset of its state to the next. */
eddy_action_fn eddy_run_step_segments;
/* For a step without a loop of its own that has one or two inputs and one result. */
eddy_action_fn eddy_run_small_step;

/* transfers.c */

/* For an input or a store. */
eddy_action_fn *eddy_transfer_of(const struct eddy_node *node);
/* In a body. The first repeats a value of the row for each element. The last ends a body that gathers; its one result,
 * in the row's column, already has the room. */
eddy_action_fn eddy_import_value, eddy_load_elements, eddy_store_elements;

#endif
