#include "agent/replay/lockstep.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { GATHER_POLL_US = 5000, POLLS_BEFORE_NOTE = 400 };

struct table {
    struct eddy_ring *ring;
    struct eddy_presence keeper;
};

struct follower {
    char *name;
    struct table *table;
    struct eddy_gate gate;
};

void eddy_lockstep_free(struct eddy_lockstep *lockstep)
{
    EDDY_EACH (struct follower, follower, lockstep->followers)
        free(follower->name);
    EDDY_EACH (struct table, table, lockstep->tables) {
        eddy_presence_close(&table->keeper);
        eddy_ring_close(table->ring);
    }
    eddy_buffer_free(&lockstep->followers);
    eddy_buffer_free(&lockstep->tables);
}

static int attach_tables(struct eddy_lockstep *lockstep, struct eddy_error *err)
{
    struct eddy_names names = {0};
    int status = eddy_ring_list(lockstep->space, &names, err);
    for (size_t i = 0; status >= 0 && i < names.count; i++) {
        struct table table = {.ring = eddy_ring_attach(lockstep->space, names.names[i], EDDY_WRITE, 0, err)};
        if (table.ring)
            eddy_buffer_append(&lockstep->tables, &table, sizeof table);
        else if (err->code != ENOENT)
            status = -err->code;
    }
    eddy_names_free(&names);
    return status;
}

/* A subscriber that has asked for rows has, as a rule, opened all its tables. */
static bool enlist(struct eddy_lockstep *lockstep, const char *name)
{
    bool ready = false;
    EDDY_EACH (struct table, table, lockstep->tables)
        for (struct eddy_gate gate = {table->ring, 0}; eddy_gate_find(&gate, name); gate.index++)
            ready |= eddy_gate_has_asked(&gate);
    EDDY_EACH (struct table, table, lockstep->tables)
        for (struct eddy_gate gate = {table->ring, 0}; ready && eddy_gate_find(&gate, name); gate.index++)
            eddy_buffer_append(&lockstep->followers, &(struct follower){eddy_format("%s", name), table, gate},
                               sizeof(struct follower));
    return ready;
}

int eddy_lockstep_gather(struct eddy_lockstep *lockstep, const char *names, struct eddy_error *err)
{
    for (unsigned polls = 0;; polls++) {
        eddy_lockstep_free(lockstep);
        EDDY_TRY(attach_tables(lockstep, err));
        char *list = eddy_format("%s", names), *rest = list, *name;
        while ((name = strtok_r(NULL, ",", &rest)) && enlist(lockstep, name))
            continue;
        bool complete = !name;
        if (name && polls == POLLS_BEFORE_NOTE)
            fprintf(stderr, "waiting for a subscriber named '%s' in %s\n", name, eddy_namespace_path(lockstep->space));
        free(list);
        if (complete)
            return 0;
        usleep(GATHER_POLL_US);
    }
}

static int await_follower(const struct follower *follower, struct eddy_error *err)
{
    struct eddy_backoff backoff = {.timeout = EDDY_NEVER};
    while (eddy_gate_state(&follower->gate) == EDDY_GATE_WORKING) {
        if (eddy_backoff_is_slow(&backoff) && !eddy_gate_is_alive(&follower->gate) &&
            eddy_gate_state(&follower->gate) == EDDY_GATE_WORKING)
            return eddy_fail(err, EPIPE, "subscriber '%s' to table '%s' has died", follower->name,
                             eddy_ring_name(follower->gate.ring));
        eddy_backoff_wait(&backoff);
    }
    return 0;
}

int eddy_lockstep_settle(struct eddy_lockstep *lockstep, struct eddy_error *err)
{
    for (bool moved = true; moved;) {
        if (lockstep->pipeline)
            EDDY_TRY(eddy_pipeline_step(lockstep->pipeline, &lockstep->deadline, err));
        moved = false;
        EDDY_EACH (struct follower, follower, lockstep->followers) {
            enum eddy_gate_state state = eddy_gate_state(&follower->gate);
            if (state == EDDY_GATE_HELD)
                eddy_gate_move(&follower->gate);
            if (state == EDDY_GATE_HELD || state == EDDY_GATE_WORKING) {
                EDDY_TRY(await_follower(follower, err));
                moved = true;
            }
        }
    }
    return 0;
}

static void advance(struct eddy_lockstep *lockstep, int64_t time)
{
    lockstep->time = time;
    EDDY_EACH (struct follower, follower, lockstep->followers)
        eddy_gate_set_time(&follower->gate, time);
}

/* Each timer on the way fires at its own time. The clock never goes back. */
static int before_batch(struct eddy_replay_guide *guide, int64_t time, struct eddy_error *err)
{
    struct eddy_lockstep *lockstep = (struct eddy_lockstep *)guide;
    while (lockstep->deadline <= time && lockstep->time < time) {
        advance(lockstep, MAX(lockstep->deadline, lockstep->time + 1));
        EDDY_TRY(eddy_lockstep_settle(lockstep, err));
    }
    advance(lockstep, MAX(time, lockstep->time));
    return 0;
}

static int after_output(struct eddy_replay_guide *guide, struct eddy_error *err)
{
    return eddy_lockstep_settle((struct eddy_lockstep *)guide, err);
}

int eddy_lockstep_begin(struct eddy_lockstep *lockstep, struct eddy_error *err)
{
    lockstep->guide = (struct eddy_replay_guide){before_batch, after_output};
    lockstep->deadline = EDDY_NEVER;
    EDDY_EACH (struct follower, follower, lockstep->followers) {
        if (!follower->table->keeper.open)
            EDDY_TRY(eddy_gates_keep(follower->table->ring, &follower->table->keeper, err));
        eddy_gate_set_time(&follower->gate, lockstep->time);
        eddy_gate_move(&follower->gate);
    }
    return eddy_lockstep_settle(lockstep, err);
}

void eddy_lockstep_end(struct eddy_lockstep *lockstep)
{
    EDDY_EACH (struct table, table, lockstep->tables)
        eddy_ring_end(table->ring);
}
