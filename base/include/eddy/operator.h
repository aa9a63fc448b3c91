/* Native operators: functions in a shared library that scripts call like built-ins, in metrics, SQL and on vectors.
 * The library defines `eddy_operators`, links against nothing of Eddy's, and is loaded with loadOperators(path). */
#ifndef EDDY_OPERATOR_H
#define EDDY_OPERATOR_H

#include <eddy/types.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { EDDY_OPERATOR_VERSION = 1, EDDY_OPERATOR_MOST_VALUES = 8 };

/* One argument or result of one row. */
typedef union {
    int64_t i;   /* BOOL, integers and times; NULL is INT64_MIN */
    double f;    /* DOUBLE; NULL is NaN, and an infinite result becomes NULL */
    eddy_span s; /* an argument of STRING or of an array type, valid during the call; NULL is empty */
} eddy_datum;

typedef struct {
    const char *name;
    const char *params;  /* a name for each input: "price, qty" */
    const char *summary; /* one sentence, for help */
    /* Each list ends at the first zero. Arguments are converted as an insert would. */
    eddy_type inputs[EDDY_OPERATOR_MOST_VALUES];
    eddy_type results[EDDY_OPERATOR_MOST_VALUES];
    /* The bytes that each key has for this call: zero at first, aligned to 8. They are moved, and saved in snapshots,
     * so they may hold no pointer. With none, results must depend on the arguments alone. */
    size_t state_size;
    /* Takes one row and, unless there is a `result`, sets its results, which start as NULL. Several threads may call it
     * at once, with different states. */
    void (*step)(void *state, const eddy_datum *in, eddy_datum *out);
    /* Makes the operator an aggregate: sets the results for the rows so far, and may be called again after more. */
    void (*result)(const void *state, eddy_datum *out);
} eddy_operator;

typedef struct {
    int version;                    /* EDDY_OPERATOR_VERSION */
    const eddy_operator *operators; /* ends with a zeroed one */
} eddy_operator_library;

extern __attribute__((visibility("default"))) const eddy_operator_library eddy_operators;

#ifdef __cplusplus
}
#endif

#endif
