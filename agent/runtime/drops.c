#include "agent/runtime/drops.h"

#include "agent/recovery/recovery.h"
#include "agent/runtime/stream.h"

#include <stdlib.h>
#include <string.h>

/* Whether `what` has happened to the table in this run. With `happens`, it has from now on. */
static bool has_happened(struct eddy_pipeline *pipeline, const char *what, const char *table, bool happens)
{
    char *event = eddy_format("%s %s", what, table), *key = eddy_pipeline_key(pipeline, event, happens);
    bool has = strcmp(event, key) != 0;
    free(event);
    free(key);
    return has;
}

/* Drops are told apart by their table and their number, so a revised script may add or move those of other tables. */
static bool was_next_drop_done(struct eddy_pipeline *pipeline, const char *table, bool drops)
{
    char *event = eddy_format("drop %s", table), *key = eddy_pipeline_key(pipeline, event, drops);
    bool was_done = eddy_recovery_has_dropped(pipeline, key, drops);
    free(event);
    free(key);
    return was_done;
}

bool eddy_drops_take(struct eddy_pipeline *pipeline, const char *table, unsigned flags)
{
    if (!eddy_in_script())
        return !eddy_is_rehearsal(pipeline);
    bool was_done = was_next_drop_done(pipeline, table, true);
    if (was_done)
        has_happened(pipeline, flags & EDDY_DROP_KEEP_LOG ? "spared-undef" : "spared-drop", table, true);
    return !was_done && !eddy_is_rehearsal(pipeline);
}

bool eddy_drops_include(struct eddy_pipeline *pipeline, const char *table)
{
    return has_happened(pipeline, "drop", table, false);
}

bool eddy_drops_owed(struct eddy_pipeline *pipeline, const char *table, unsigned *flags)
{
    bool drops_log = has_happened(pipeline, "spared-drop", table, false);
    *flags = EDDY_DROP_UNSUBSCRIBED | (drops_log ? 0 : EDDY_DROP_KEEP_LOG);
    return eddy_in_script() && (drops_log || has_happened(pipeline, "spared-undef", table, false)) &&
           !was_next_drop_done(pipeline, table, false);
}

void eddy_drops_note_absent(struct eddy_pipeline *pipeline, const char *table)
{
    if (pipeline->recovery && eddy_in_script())
        has_happened(pipeline, "absent", table, true);
}

void eddy_drops_note_made(struct eddy_pipeline *pipeline, const char *table)
{
    if (eddy_in_script() && has_happened(pipeline, "absent", table, false) && !eddy_drops_include(pipeline, table))
        was_next_drop_done(pipeline, table, true);
}
