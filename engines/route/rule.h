/* The rule engine: rule.c judges rows, and rule_sets.c builds, changes and restores the sets. */
#ifndef EDDY_ENGINES_ROUTE_RULE_H
#define EDDY_ENGINES_ROUTE_RULE_H

#include "engines/route/route.h"

enum { EDDY_RULE_INPUT, EDDY_RULE_RESULTS, EDDY_RULE_OUTPUT, EDDY_RULE_STREAMS };

struct eddy_rule_set {
    struct eddy_value *rules; /* a tuple of them */
    struct eddy_kernel *kernel;
};

struct eddy_rule_engine {
    struct eddy_engine engine;
    bool gives_all, judging;
    struct eddy_key_columns column; /* none without ruleSetColumn */
    struct eddy_key_columns key;    /* a key on its own, as a row */
    struct eddy_keymap sets;        /* of struct eddy_rule_set; the NULL key has the default */
    uint32_t default_set;
    struct eddy_keymap changes; /* kept: for each key changed since creation, its saved rules; none if it was deleted */
    bool lacks_changes;         /* `changes` came from a snapshot, and `sets` does not have them yet */
    struct eddy_eval *eval;     /* that restores them */
    struct eddy_field verdict;
    struct eddy_kernel *writer;
    struct eddy_buffer results;
    struct eddy_outlet callback;
};

static inline struct eddy_rule_set *eddy_rule_set_at(const struct eddy_rule_engine *rules, uint32_t key)
{
    return (struct eddy_rule_set *)eddy_keymap_entry(&rules->sets, key);
}

/* `book` is the ruleSets argument. */
void eddy_rule_sets_read(struct eddy_rule_engine *rules, struct eddy_call *call, struct eddy_value *book);
/* Applies the changes that a snapshot brought. It waits for the engine's first use, which can fail, and by when the
 * script has defined what the rules call. */
int eddy_rule_sets_restore(struct eddy_rule_engine *rules, struct eddy_error *err);
void eddy_rule_sets_free(struct eddy_rule_engine *rules);

#endif
