/* Runs script text in a cmocka test, and asserts on the printed value of its last statement or on its error. */
#ifndef EDDY_TESTS_LANGUAGE_SCRIPT_TEST_H
#define EDDY_TESTS_LANGUAGE_SCRIPT_TEST_H

#include "script/eval/eval.h"
#include "tests/unit.h"

#include <stdlib.h>

/* What eddy_value_format makes of the result, or the error on one line. The caller frees it. */
static inline char *script_outcome_in(struct eddy_eval *eval, const char *script)
{
    struct eddy_error err;
    struct eddy_buffer text = {0};
    EDDY_HELD struct eddy_value *value = eddy_eval_text(eval, "test.dos", script, &err);
    if (value && eddy_value_format(&text, value, &err) == 0)
        return text.data;
    eddy_buffer_free(&text);
    return eddy_format("error: %u:%u: %s (%s)", err.place.line, err.place.line ? err.place.column : 0, err.message,
                       err.help);
}

/* The same in a runtime of its own. */
static inline char *script_outcome(const char *script)
{
    struct eddy_runtime *runtime = eddy_runtime_new(NULL);
    struct eddy_eval *eval = eddy_eval_new(runtime);
    char *outcome = script_outcome_in(eval, script);
    eddy_eval_free(eval);
    eddy_runtime_free(runtime);
    return outcome;
}

static inline void check_outcome(const char *script, const char *expected, bool refused, const char *file, int line)
{
    char *outcome = script_outcome(script);
    bool failed = strncmp(outcome, "error: ", 7) == 0;
    bool right = refused ? failed && strstr(outcome, expected) : strcmp(outcome, expected) == 0;
    if (!right)
        print_error("%.2000s\n  gave:     %s\n  expected: %s%s\n", script, outcome, refused ? "an error with " : "",
                    expected);
    free(outcome);
    if (!right)
        _fail(file, line);
}

/* assert_script("1..3 + 1", "[2,3,4]"). A table prints as CSV, without the last line end. */
#define assert_script(script, printed) check_outcome(script, printed, false, __FILE__, __LINE__)
/* `part` is looked for in "error: LINE:COLUMN: MESSAGE (HELP)". */
#define assert_refused(script, part) check_outcome(script, part, true, __FILE__, __LINE__)

#endif
