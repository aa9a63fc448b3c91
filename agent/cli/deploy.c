#include "agent/cli/support.h"
#include "ringbuf/reader.h"

#include <string.h>

/* Between the old worker and the new one, nothing else would keep publishers from overwriting a ring-only input. */
static void hold_inputs(struct eddy_namespace *space, const char *pipeline, struct eddy_buffer *readers)
{
    struct eddy_buffer copies = {0};
    struct eddy_error ignored;
    eddy_counters_read(space, &copies, &ignored);
    EDDY_EACH (struct eddy_process_counters *, each, copies) {
        bool is_it = (*each)->role == EDDY_WORKER && strcmp((*each)->name, pipeline) == 0;
        for (const struct eddy_item_counters *item = (*each)->items;
             is_it && item < (*each)->items + (*each)->item_count; item++) {
            struct eddy_ring *ring = item->kind == EDDY_ITEM_SUBSCRIPTION
                                         ? eddy_ring_attach(space, item->table, EDDY_READ, 0, &ignored)
                                         : NULL;
            struct eddy_ring_reader_options options = {
                .name = "deploy", .from = (int64_t)item->processed, .unlisted = true};
            struct eddy_ring_reader *reader = ring ? eddy_ring_reader_open(ring, &options, &ignored) : NULL;
            options.from = EDDY_FROM_OLDEST;
            reader = reader || !ring ? reader : eddy_ring_reader_open(ring, &options, &ignored);
            eddy_buffer_append(readers, &reader, sizeof reader);
            eddy_ring_close(ring);
        }
    }
    eddy_counters_free_copies(&copies);
}

static int send_script(struct eddy_namespace *space, const struct eddy_definition *script, bool is_fresh,
                       struct eddy_error *err)
{
    struct eddy_buffer readers = {0};
    hold_inputs(space, script->name, &readers);
    const char *words[] = {EDDY_DEFINITION_WORDS(script), is_fresh ? "fresh" : "", NULL};
    int status = eddy_cli_ask_agent(space, EDDY_MESSAGE_DEPLOY, words, NULL, err);
    EDDY_EACH (struct eddy_ring_reader *, reader, readers)
        eddy_ring_reader_close(*reader);
    eddy_buffer_free(&readers);
    if (status == 0)
        printf("pipeline '%s' is ready\n", script->name);
    return status;
}

static int deploy(struct eddy_invocation *call, struct eddy_pipeline *rehearsal, const struct eddy_definition *script,
                  struct eddy_namespace *space)
{
    EDDY_TRY(eddy_definition_check_name(script->name, call->err));
    int status = eddy_pipeline_compare(rehearsal, stdout, call->err);
    fflush(stdout);
    return status < 0 || eddy_option_flag(call, "dry-run")
               ? status
               : send_script(space, script, eddy_option_flag(call, "fresh"), call->err);
}

static int run(struct eddy_invocation *call)
{
    return eddy_cli_rehearse(call, deploy);
}

const struct eddy_command eddy_deploy_command = {
    .name = "deploy",
    .arguments = "SCRIPT",
    .least = 1,
    .most = 1,
    .summary = "Give the running agent a new or changed script",
    .details =
        "The script is first run without effect, so one with an error changes nothing. The pipeline then switches\n"
        "at one offset: unchanged engines keep their state, and changed ones are warmed from the log.",
    .options = {{"dry-run", NULL, "only say what would become of each engine", 'n'},
                {"name", "NAME", "name the pipeline so, not after the file", 0},
                {"fresh", NULL, "start without the pipeline's snapshot", 0}},
    .run = run,
};
