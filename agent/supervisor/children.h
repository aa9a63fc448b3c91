/* The inside of the supervisor. A child is known by a connection to it, so only the kernel says that it has died, and
 * no signal goes to a number read from a file. */
#ifndef EDDY_AGENT_SUPERVISOR_CHILDREN_H
#define EDDY_AGENT_SUPERVISOR_CHILDREN_H

#include "agent/supervisor/service.h"
#include "agent/supervisor/supervisor.h"

struct eddy_child {
    enum eddy_role role;
    struct eddy_definition definition;
    struct eddy_definition next;     /* takes its place once it has drained */
    struct eddy_definition fallback; /* comes back if the new one does not start */
    bool is_standing, is_fresh, revises;
    bool is_named;     /* on the command line, so that its failure to start is the agent's */
    bool is_on_trial;  /* it is new, and is given up if it does not start */
    bool is_stopping;  /* it is not started again */
    bool is_for_good;  /* nor by the next agent */
    bool has_answered; /* it has run, or failed to, since the agent started */
    int cores[EDDY_MAX_THREADS];
    size_t core_count;

    int channel; /* -1 while it is down */
    int pidfd;
    pid_t own_pid; /* 0 if it was adopted */
    bool is_ready, has_error;
    struct eddy_error error;
    int64_t started_at, restart_at, kill_at;
    unsigned failures; /* in a row, before it was ready */
};

/* A connection to a command. */
struct eddy_client {
    int channel;
    struct eddy_child *child; /* that it waits for, or NULL until it has asked */
    enum eddy_message_kind kind;
    int64_t patient_until;
};

struct eddy_supervisor {
    struct eddy_supervisor_options options;
    struct eddy_http *http;
    struct eddy_counters *counters;
    struct eddy_presence mark;
    struct eddy_server *server;
    char *program;
    struct eddy_buffer children; /* pointers; the persister is first */
    struct eddy_buffer clients;
    struct eddy_buffer watched; /* the tables' rings */
    bool is_ready, is_ending, has_lost_files, has_failed_to_drain;
    int status;
    struct eddy_error error;
};

/* children.c */

struct eddy_child *eddy_child_find(const struct eddy_supervisor *supervisor, const char *name);
/* Takes the definition's contents. The child starts at the next eddy_children_tend. */
struct eddy_child *eddy_child_add(struct eddy_supervisor *supervisor, enum eddy_role role,
                                  struct eddy_definition *definition);
void eddy_child_remove(struct eddy_supervisor *supervisor, struct eddy_child *child);
/* Gives it up to `count` of the cores that no other has. */
void eddy_child_give_cores(struct eddy_supervisor *supervisor, struct eddy_child *child, size_t count);
/* Takes the definition's contents. */
void eddy_child_replace(struct eddy_child *child, struct eddy_definition *definition, bool is_fresh);
void eddy_child_stop(struct eddy_child *child, bool for_good);
/* Its connection has something to read. The child may be removed. */
void eddy_child_listen(struct eddy_supervisor *supervisor, struct eddy_child *child);
/* Starts, kills and removes those whose time has come, and returns when to call again. */
int64_t eddy_children_tend(struct eddy_supervisor *supervisor);
/* Prints it, and shows it in status. */
void eddy_supervisor_report(struct eddy_supervisor *supervisor, const struct eddy_error *err);

/* requests.c */

void eddy_client_listen(struct eddy_supervisor *supervisor, struct eddy_client *client);
/* Answers the clients that wait for `child`: it runs, or has stopped, or `err` says why not. */
void eddy_clients_answer(struct eddy_supervisor *supervisor, struct eddy_child *child, const struct eddy_error *err);
/* Answers those whose patience is over, and forgets those that have been answered. */
void eddy_clients_tend(struct eddy_supervisor *supervisor);

/* files.c */

/* Reports tables and other files of the namespace that were deleted behind its back. */
void eddy_files_check(struct eddy_supervisor *supervisor);
void eddy_files_forget(struct eddy_supervisor *supervisor);

#endif
