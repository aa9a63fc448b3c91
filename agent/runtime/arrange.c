/* Puts drivers in groups, and groups on strands. */
#include "agent/recovery/recovery.h"
#include "agent/runtime/strand.h"
#include "agent/runtime/subscription.h"

#include <stdlib.h>

/* The drivers, subscriptions first, as the nodes of a union-find forest. */
struct forest {
    struct eddy_pipeline *pipeline;
    struct eddy_buffer subscriptions, members;
    size_t *parents;
    size_t count;
    size_t current;
    size_t reaches_all; /* a node that has been united with every engine, or SIZE_MAX */
};

static size_t root_of(struct forest *forest, size_t node)
{
    while (forest->parents[node] != node)
        node = forest->parents[node] = forest->parents[forest->parents[node]];
    return node;
}

static void unite(struct forest *forest, size_t a, size_t b)
{
    a = root_of(forest, a);
    forest->parents[root_of(forest, b)] = a;
}

static void meet(void *context, struct eddy_engine *engine)
{
    struct forest *forest = context;
    if (!engine && forest->reaches_all != SIZE_MAX) {
        unite(forest, forest->reaches_all, forest->current);
        return;
    }
    EDDY_EACH (struct eddy_member *, member, forest->members)
        if (!engine || (*member)->engine == engine)
            unite(forest, forest->current, (*member)->driver.node);
    if (!engine && forest->members.length > 0)
        forest->reaches_all = forest->current;
}

static void add_node(struct forest *forest, struct eddy_driver *driver)
{
    driver->node = forest->parents[forest->count] = forest->count;
    forest->count++;
}

static void find_groups(struct forest *forest)
{
    struct eddy_pipeline *pipeline = forest->pipeline;
    size_t count = (forest->subscriptions.length + forest->members.length) / sizeof(void *);
    forest->parents = eddy_alloc(count + 1, sizeof *forest->parents);
    free(pipeline->groups);
    pipeline->groups = eddy_alloc(count + 1, sizeof *pipeline->groups);
    EDDY_EACH (struct eddy_subscription *, each, forest->subscriptions)
        add_node(forest, &(*each)->driver);
    EDDY_EACH (struct eddy_member *, each, forest->members)
        add_node(forest, &(*each)->driver);

    EDDY_EACH (struct eddy_subscription *, each, forest->subscriptions) {
        forest->current = (*each)->driver.node;
        eddy_reach(pipeline, (*each)->handler, meet, forest);
        eddy_reach(pipeline, (*each)->filter.function, meet, forest);
    }
    EDDY_EACH (struct eddy_member *, each, forest->members) {
        forest->current = (*each)->driver.node;
        for (size_t i = 0; eddy_engine_target((*each)->engine, i); i++)
            eddy_reach(pipeline, eddy_engine_target((*each)->engine, i), meet, forest);
    }
    EDDY_EACH (struct eddy_subscription *, each, forest->subscriptions)
        (*each)->driver.group = &pipeline->groups[root_of(forest, (*each)->driver.node)];
    EDDY_EACH (struct eddy_member *, each, forest->members) {
        (*each)->driver.group = &pipeline->groups[root_of(forest, (*each)->driver.node)];
        (*each)->driver.group->has_engines = true;
    }
}

/* Groups stay as they are; from here the forest joins those that must share a strand. */
static void choose_strands(struct forest *forest)
{
    struct eddy_pipeline *pipeline = forest->pipeline;
    bool spreads = pipeline->has_threads || pipeline->options.mode == EDDY_REHEARSAL;
    size_t strand_count = spreads ? pipeline->strand_count : 1, turn = 0;
    EDDY_EACH (struct eddy_subscription *, each, forest->subscriptions)
        EDDY_EACH (struct eddy_subscription *, other, forest->subscriptions)
            if ((*each)->hash >= 0 && (*each)->hash == (*other)->hash)
                unite(forest, (*each)->driver.node, (*other)->driver.node);
    for (int pass = 0; pass < 2; pass++) {
        EDDY_EACH (struct eddy_subscription *, each, forest->subscriptions) {
            struct eddy_group *root = &pipeline->groups[root_of(forest, (*each)->driver.node)];
            if (!root->strand && ((*each)->hash >= 0 || pass == 1))
                root->strand = &pipeline->strands[((*each)->hash >= 0 ? (size_t)(*each)->hash : turn++) % strand_count];
        }
    }
}

static struct eddy_strand *place(struct forest *forest, struct eddy_driver *driver, struct eddy_item_counters *counters)
{
    struct eddy_pipeline *pipeline = forest->pipeline;
    struct eddy_strand *strand = pipeline->groups[root_of(forest, driver->node)].strand;
    driver->strand = strand ? strand : pipeline->strands;
    counters->thread = driver->strand - pipeline->strands;
    return driver->strand;
}

static void fill_strands(struct forest *forest)
{
    struct eddy_pipeline *pipeline = forest->pipeline;
    for (struct eddy_strand *strand = pipeline->strands; strand < pipeline->strands + pipeline->strand_count;
         strand++) {
        strand->subscriptions.length = strand->members.length = 0;
        strand->deadline = 0;
    }
    EDDY_EACH (struct eddy_subscription *, each, forest->subscriptions) {
        eddy_buffer_append(&place(forest, &(*each)->driver, (*each)->counters)->subscriptions, each, sizeof *each);
        (*each)->driver.group->warming += eddy_subscription_is_warming(*each);
    }
    EDDY_EACH (struct eddy_member *, each, forest->members)
        eddy_buffer_append(&place(forest, &(*each)->driver, (*each)->counters)->members, each, sizeof *each);
}

/* Takes the drivers that were cancelled out of the pipeline's list and its strands, and frees them. */
static void clear_away(struct eddy_pipeline *pipeline, struct eddy_buffer *list)
{
    struct eddy_buffer drivers = eddy_pipeline_list(pipeline, list);
    EDDY_EACH (struct eddy_driver *, each, drivers) {
        struct eddy_driver *driver = *each;
        if (!driver->is_cancelled)
            continue;
        pthread_mutex_lock(&pipeline->lists);
        eddy_list_remove(list, driver);
        pthread_mutex_unlock(&pipeline->lists);
        eddy_list_remove(&driver->strand->subscriptions, driver);
        eddy_list_remove(&driver->strand->members, driver);
        eddy_recovery_retire(driver);
        if (driver->kind == EDDY_DRIVER_TIMER)
            eddy_member_free((struct eddy_member *)driver);
        else
            eddy_subscription_free((struct eddy_subscription *)driver);
    }
    eddy_buffer_free(&drivers);
}

static int arrange(struct eddy_pipeline *pipeline, struct eddy_error *err)
{
    clear_away(pipeline, &pipeline->subscriptions);
    clear_away(pipeline, &pipeline->members);
    struct forest forest = {
        .pipeline = pipeline,
        .reaches_all = SIZE_MAX,
        .subscriptions = eddy_pipeline_list(pipeline, &pipeline->subscriptions),
        .members = eddy_pipeline_list(pipeline, &pipeline->members),
    };
    /* The journals after a snapshot are then all of one arrangement, and name only what it has. */
    int status = eddy_recovery_save_stopped(pipeline, &forest.members, &forest.subscriptions, err);
    if (status == 0) {
        find_groups(&forest);
        choose_strands(&forest);
        fill_strands(&forest);
    }
    for (struct eddy_strand *strand = pipeline->strands; strand < pipeline->strands + pipeline->strand_count; strand++)
        if (status == 0 && pipeline->has_threads && strand->subscriptions.length + strand->members.length > 0)
            status = eddy_strand_start(strand, err);
    eddy_buffer_free(&forest.subscriptions);
    eddy_buffer_free(&forest.members);
    free(forest.parents);
    return status;
}

int eddy_pipeline_arrange(struct eddy_pipeline *pipeline, struct eddy_error *err)
{
    if (!pipeline->has_changed || eddy_activity.strands_held > 0)
        return 0;
    int status = 0;
    pthread_mutex_lock(&pipeline->arranging);
    eddy_strands_enter_all(pipeline);
    if (atomic_exchange(&pipeline->has_changed, false))
        status = arrange(pipeline, err);
    if (status < 0)
        pipeline->has_changed = true;
    eddy_strands_leave_all(pipeline);
    pthread_mutex_unlock(&pipeline->arranging);
    return status;
}

void eddy_pipeline_change(struct eddy_pipeline *pipeline)
{
    pipeline->has_changed = true;
    eddy_recovery_wake(pipeline);
}
