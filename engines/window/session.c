/* The session window engine: each key's steps are its own runs of rows, numbered in turn. */
#include "engines/window/window.h"

struct sessions {
    struct eddy_window window;
    bool labels_start;
};

static int64_t locate(struct eddy_window *window, const struct eddy_window_key *key, int64_t time)
{
    if (!key)
        return 0;
    return key->next + (key->current != EDDY_NO_STEP && time >= key->newest + window->gap);
}

/* Only an open session is asked for. */
static struct eddy_bounds bounds(struct eddy_window *window, const struct eddy_window_key *key, int64_t step)
{
    int64_t start = *eddy_window_opened(window, key), end = key->newest + window->gap;
    return (struct eddy_bounds){.start = start,
                                .first = start,
                                .end = end,
                                .past = end,
                                .label = ((struct sessions *)window)->labels_start ? start : end,
                                .run_first = step,
                                .run_end = step + 1};
}

static void refuse_arrays(const struct eddy_window *window, struct eddy_call *call, const struct eddy_ast *node)
{
    const struct eddy_field *field = node->kind == EDDY_AST_NAME ? eddy_schema_find(&window->rows, node->name) : NULL;
    if (field && eddy_type_is_array(field->type))
        eddy_arg_fail(call, "metrics", "cannot use the array column '%s'", field->name);
    for (size_t i = node->kind == EDDY_AST_CALL; i < (node->kind == EDDY_AST_ALIAS ? 1 : node->count); i++)
        refuse_arrays(window, call, node->children[i]);
}

static int create(struct eddy_engine *engine, struct eddy_call *call)
{
    static const struct eddy_window_rules rules = {.locate = locate, .bounds = bounds};
    struct sessions *sessions = (struct sessions *)engine;
    struct eddy_window *window = &sessions->window;
    window->rules = &rules;
    window->lanes[window->lane_count++].steps = 1;
    eddy_window_read_columns(window, call, false);
    window->gap = eddy_window_option(window, call, "sessionGap", 1);
    if (window->gap == EDDY_UNSET)
        eddy_arg_fail(call, "sessionGap", "is required");
    sessions->labels_start = eddy_arg_bool(call, "useSessionStartTime", true);
    window->update = eddy_window_option(window, call, "updateTime", 0);
    eddy_window_refuse_both(call, window->update != EDDY_UNSET && !sessions->labels_start, "updateTime",
                            "useSessionStartTime=false");
    int64_t silence = eddy_window_option(window, call, "forceTriggerTime", 0);
    if (silence != EDDY_UNSET && window->time_column_count > 0)
        window->silence_ns = eddy_window_ns(window, silence);

    struct eddy_buffer metrics = {0};
    eddy_window_list_metrics(call, eddy_arg(call, "metrics"), &metrics);
    for (size_t at = 0; at < metrics.length; at += sizeof(struct eddy_ast *))
        refuse_arrays(window, call, *(const struct eddy_ast **)(metrics.data + at));
    eddy_buffer_free(&metrics);
    eddy_window_read_metrics(window, call);
    EDDY_TRY(eddy_window_lay_out(window, call));
    eddy_window_start(window);
    return 0;
}

const struct eddy_engine_kind eddy_session_kind = {
    .stat_table = "SessionWindowEngine",
    .settings = (const struct eddy_setting[]){{"sessionGap", EDDY_STRING}, {"useSystemTime", EDDY_BOOL}, {0}},
    .size = sizeof(struct sessions),
    .create = create,
    .push = eddy_window_push,
    .destroy = eddy_window_destroy,
    EDDY_WINDOW_CORE,
};
