/* The perRow trigger for metrics that give one row of aggregates: a chunk's states are kept as its rows are stored, and
 * then become output rows together. */
#include "engines/cross/cross.h"

#include <string.h>

enum { LOOKAHEAD = 8 };

void eddy_cross_prepare_each_row(struct eddy_cross *cross)
{
    const struct eddy_formula *metrics = &cross->metrics;
    if (cross->trigger != EDDY_EACH_ROW || cross->filter.last || metrics->level_count != 1 || metrics->per_key ||
        metrics->evaluated_count > 0 || (cross->context.count > 0 && !cross->updated_groups_only))
        return;
    const struct eddy_kernel *kernel = metrics->levels->aggregates;
    if (!kernel || metrics->levels->ranked || !eddy_merges_in_tree(kernel) || kernel->fallible ||
        metrics->last->fallible || metrics->last->state_size > 0)
        return;
    cross->totals = eddy_alloc(EDDY_ENGINE_CHUNK, kernel->state_size);
    for (struct eddy_lifted *lifted = metrics->lifted; lifted < metrics->lifted + metrics->lifted_count; lifted++)
        eddy_buffer_room(&lifted->results, EDDY_ENGINE_CHUNK * lifted->result.row_size);
}

/* The way that serves any section. */
static const char *total_anew(struct eddy_cross *cross, struct eddy_section *section, size_t position,
                              struct eddy_error *err)
{
    eddy_section_note(section, position);
    return eddy_formula_total(&cross->metrics, 0, section, err);
}

static void store_and_tally(struct eddy_cross *cross, const struct eddy_rows *rows, const uint32_t *keys,
                            char *const *totals, struct eddy_error *err)
{
    struct eddy_tallying *tallying = &cross->metrics.tallying;
    size_t size = tallying->kernel->state_size, parts = tallying->part_count;
    const union eddy_term_part *term = eddy_tallying_terms(tallying, rows, cross->metrics.streams);
    for (size_t i = 0; i < rows->count; i++, term += parts) {
        if (i + LOOKAHEAD < rows->count)
            __builtin_prefetch(
                (void *)((uintptr_t)cross->whole.tally.terms.data + keys[i + LOOKAHEAD] * parts * sizeof *term));
        size_t position;
        struct eddy_section *section = eddy_cross_place(cross, keys[i], eddy_row_at(rows, i), &position);
        bool followed = section->tally.follows && !section->all_changed;
        if (followed)
            eddy_tally_set(&section->tally, tallying, position, term);
        followed &= section->tally.follows;
        eddy_copy_state(totals[i], followed ? section->tally.total : total_anew(cross, section, position, err), size);
    }
}

static void store_and_merge(struct eddy_cross *cross, const struct eddy_rows *rows, const uint32_t *keys,
                            char *const *totals, struct eddy_error *err)
{
    struct eddy_kernel *kernel = cross->metrics.levels->aggregates;
    struct eddy_climb climbs[EDDY_ENGINE_CHUNK];
    size_t count = 0;
    memset(cross->totals, 0, rows->count * kernel->state_size);
    for (size_t i = 0; i < rows->count; i++) {
        size_t position;
        struct eddy_section *section = eddy_cross_place(cross, keys[i], eddy_row_at(rows, i), &position);
        if (eddy_climb_begin(&climbs[count], section, kernel, cross->metrics.streams, position, totals[i])) {
            count++;
            continue;
        }
        eddy_climbs_finish(climbs, count, kernel);
        count = 0;
        eddy_copy_state(totals[i], total_anew(cross, section, position, err), kernel->state_size);
    }
    eddy_climbs_finish(climbs, count, kernel);
}

/* Points the aggregates' streams at row `first` of their results. */
static void seek_results(struct eddy_formula *metrics, size_t first)
{
    for (size_t i = 0; i < metrics->lifted_count; i++) {
        size_t size = metrics->lifted[i].result.row_size;
        struct eddy_stream *streams = &metrics->streams[EDDY_CROSS_LIFTED + 2 * i];
        streams[0] = streams[1] = (struct eddy_stream){metrics->lifted[i].results.data + first * size, size};
    }
}

int eddy_cross_take_each_row(struct eddy_cross *cross, const struct eddy_rows *rows, struct eddy_error *err)
{
    struct eddy_formula *metrics = &cross->metrics;
    struct eddy_stream *streams = metrics->streams;
    char *totals[EDDY_ENGINE_CHUNK];
    for (size_t i = 0, size = metrics->levels->aggregates->state_size; i < rows->count; i++)
        totals[i] = cross->totals + i * size;
    uint32_t keys[EDDY_ENGINE_CHUNK];
    eddy_keymap_search_rows(&cross->latest, &cross->keys, rows, true, keys);
    (metrics->tallying.kernel ? store_and_tally : store_and_merge)(cross, rows, keys, totals, err);
    seek_results(metrics, 0);
    metrics->levels->aggregates->emit(metrics->levels->aggregates, totals, streams, rows->count, err);
    int64_t now = eddy_cross_clock(cross);
    struct eddy_rows room;
    for (size_t first = 0; first < rows->count; first += room.count) {
        EDDY_TRY(eddy_output_claim(cross->engine.output, rows->count - first, &room, err));
        char *row = eddy_row_at(rows, first);
        seek_results(metrics, first);
        streams[EDDY_CROSS_ROWS] = (struct eddy_stream){row, rows->stride};
        streams[EDDY_CROSS_OUTPUT] = (struct eddy_stream){room.first, room.stride};
        streams[EDDY_CROSS_TIME] = cross->system_time ? (struct eddy_stream){(char *)&now, 0}
                                                      : (struct eddy_stream){row + cross->time.offset, rows->stride};
        metrics->last->step(metrics->last, NULL, streams, room.count, err);
        EDDY_TRY(eddy_output_commit(cross->engine.output, room.count, err));
    }
    return 0;
}
