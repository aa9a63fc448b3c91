/* The table of latest rows, its groups, and one calculation over them. */
#include "engines/cross/cross.h"

#include "base/calendar.h"
#include "base/clock.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The whole section is the table's first so many entries. */
static void show_keys(struct eddy_cross *cross, size_t count)
{
    cross->whole.rows = (struct eddy_rows){cross->latest.entries, cross->latest.entry_size, count};
}

static struct eddy_membership *membership_of(const struct eddy_cross *cross, uint32_t key)
{
    return (struct eddy_membership *)(eddy_keymap_entry(&cross->latest, key) + cross->group_at);
}

static uint32_t group_of(const struct eddy_cross *cross, uint32_t key)
{
    return membership_of(cross, key)->number_after - 1;
}

static struct eddy_cross_group *group_numbered(struct eddy_cross *cross, uint32_t number)
{
    if (number >= cross->group_capacity) {
        size_t capacity = 2 * (size_t)number + 4;
        cross->groups = eddy_realloc(cross->groups, capacity, sizeof *cross->groups);
        memset(cross->groups + cross->group_capacity, 0, (capacity - cross->group_capacity) * sizeof *cross->groups);
        cross->group_capacity = capacity;
    }
    return &cross->groups[number];
}

/* Where the key is, or belongs. */
static size_t position_in(const struct eddy_cross_group *group, uint32_t key)
{
    const uint32_t *keys = (const uint32_t *)group->keys.data;
    size_t low = 0;
    for (size_t count = group->section.rows.count, half; count > 0; count = half) {
        half = count / 2;
        low += (count - half) & -(size_t)(keys[low + half] < key); /* a branch here cannot be predicted */
    }
    return low;
}

static size_t join_group(struct eddy_cross *cross, uint32_t number, uint32_t key)
{
    struct eddy_cross_group *group = group_numbered(cross, number);
    size_t position = position_in(group, key);
    eddy_buffer_extend(&group->keys, sizeof key);
    uint32_t *at = (uint32_t *)group->keys.data + position;
    memmove(at + 1, at, (group->section.rows.count - position) * sizeof key);
    *at = key;
    eddy_section_insert(&group->section, cross->engine.inputs[0].row_size, position,
                        eddy_keymap_entry(&cross->latest, key));
    return position;
}

static void leave_group(struct eddy_cross *cross, uint32_t number, uint32_t key)
{
    struct eddy_cross_group *group = &cross->groups[number];
    size_t position = position_in(group, key);
    eddy_section_remove(&group->section, position);
    uint32_t *at = (uint32_t *)group->keys.data + position;
    memmove(at, at + 1, (group->section.rows.count - position) * sizeof key);
    group->keys.length -= sizeof key;
    if (group->section.rows.count == 0)
        eddy_keymap_remove(&cross->contexts, number);
}

/* False if only a search of the groups can tell. */
static bool keeps_context(const struct eddy_cross *cross, const char *old, const char *row)
{
    bool same = true;
    for (const struct eddy_field *field = cross->context.fields; field < cross->context.fields + cross->context.count;
         field++) {
        size_t size = eddy_type_size(field->type);
        same &= size <= sizeof(int64_t) &&
                eddy_load_int(size, old + field->offset) == eddy_load_int(size, row + field->offset);
    }
    return same;
}

/* Gives the key's position in its group. */
static size_t place_in_group(struct eddy_cross *cross, uint32_t key, const char *row, bool stays)
{
    struct eddy_membership *member = membership_of(cross, key);
    uint32_t number = stays ? member->number_after - 1 : eddy_keymap_add(&cross->contexts, &cross->context, row);
    if (member->number_after != number + 1) {
        if (member->number_after)
            leave_group(cross, member->number_after - 1, key);
        *member = (struct eddy_membership){number + 1, (uint32_t)join_group(cross, number, key)};
        return member->position;
    }
    const struct eddy_cross_group *group = &cross->groups[number];
    if (member->position >= group->section.rows.count || ((const uint32_t *)group->keys.data)[member->position] != key)
        member->position = (uint32_t)position_in(group, key);
    eddy_row_copy(eddy_row_at(&group->section.rows, member->position), row, group->section.rows.stride);
    return member->position;
}

struct eddy_section *eddy_cross_place(struct eddy_cross *cross, uint32_t key, const char *row, size_t *position)
{
    char *kept = eddy_keymap_entry(&cross->latest, key);
    bool stays = cross->context.count > 0 && membership_of(cross, key)->number_after && keeps_context(cross, kept, row);
    eddy_held_row_set(kept, &cross->engine.inputs[0], row);
    show_keys(cross, MAX(cross->whole.rows.count, (size_t)key + 1));
    if (cross->context.count == 0) {
        *position = key;
        return &cross->whole;
    }
    *position = place_in_group(cross, key, cross->engine.inputs[0].span_count ? kept : row, stays);
    return &cross->groups[group_of(cross, key)].section;
}

static void store_in_group(struct eddy_cross *cross, uint32_t key, const char *row)
{
    size_t position;
    struct eddy_section *section = eddy_cross_place(cross, key, row, &position);
    eddy_section_note(section, position);
    uint32_t number = group_of(cross, key);
    bool *updated = (bool *)eddy_keymap_entry(&cross->contexts, number);
    if (cross->updated_groups_only && !*updated) {
        *updated = true;
        eddy_buffer_append(&cross->updated, &number, sizeof number);
    }
}

void eddy_cross_store(struct eddy_cross *cross, const struct eddy_rows *rows)
{
    const struct eddy_schema schema = cross->engine.inputs[0];
    const struct eddy_rows stored = *rows;
    uint32_t keys[EDDY_ENGINE_CHUNK];
    eddy_keymap_search_rows(&cross->latest, &cross->keys, rows, true, keys);
    show_keys(cross, cross->latest.end);
    const struct eddy_rows table = cross->whole.rows;
    for (size_t i = 0; cross->context.count > 0 && i < stored.count; i++)
        store_in_group(cross, keys[i], eddy_row_at(&stored, i));
    if (cross->context.count == 0) {
        for (size_t i = 0; i < stored.count; i++)
            eddy_held_row_set(eddy_row_at(&table, keys[i]), &schema, eddy_row_at(&stored, i));
    }
    for (size_t i = 0; i < stored.count && !cross->whole.all_changed; i++)
        eddy_section_note(&cross->whole, keys[i]);
    cross->progress.pending += (int64_t)stored.count;
}

void eddy_cross_clear(struct eddy_cross *cross)
{
    eddy_keymap_clear(&cross->latest);
    eddy_keymap_clear(&cross->contexts);
    eddy_cross_rebuild(&cross->engine);
}

void eddy_cross_rebuild(struct eddy_engine *engine)
{
    struct eddy_cross *cross = (struct eddy_cross *)engine;
    eddy_section_clear(&cross->whole);
    show_keys(cross, cross->latest.end);
    cross->updated.length = 0;
    for (size_t number = 0; number < cross->group_capacity; number++) {
        eddy_section_clear(&cross->groups[number].section);
        cross->groups[number].keys.length = 0;
    }
    for (uint32_t key = 0; cross->context.count > 0 && key < cross->latest.end; key++) {
        join_group(cross, group_of(cross, key), key);
        cross->groups[group_of(cross, key)].section.all_changed = true;
    }
    for (uint32_t number = 0; number < cross->contexts.end; number++) {
        if (*eddy_keymap_entry(&cross->contexts, number))
            eddy_buffer_append(&cross->updated, &number, sizeof number);
    }
}

void eddy_cross_free_derived(struct eddy_cross *cross)
{
    for (size_t number = 0; number < cross->group_capacity; number++) {
        eddy_section_free(&cross->groups[number].section);
        eddy_buffer_free(&cross->groups[number].keys);
    }
    free(cross->groups);
    eddy_section_free(&cross->whole);
    eddy_section_free(&cross->picked);
    eddy_buffer_free(&cross->updated);
    eddy_buffer_free(&cross->verdicts);
    eddy_buffer_free(&cross->turns);
    free(cross->totals);
}

struct calculation {
    struct eddy_cross *cross;
    const void *row;
    int64_t time; /* as a stored cell */
    struct eddy_error *err;
};

static int metric_failed(const struct calculation *calculation)
{
    return eddy_engine_reject_failed(&calculation->cross->engine, 0, calculation->row, calculation->err);
}

static int apply_filter(struct calculation *calculation)
{
    struct eddy_cross *cross = calculation->cross;
    size_t rows;
    EDDY_TRY(eddy_formula_begin(&cross->filter, &cross->whole, &calculation->time, &rows, calculation->err));
    char *verdicts = eddy_buffer_room(&cross->verdicts, rows);
    for (size_t first = 0; first < rows; first += EDDY_ENGINE_CHUNK) {
        struct eddy_rows room = {verdicts + first, 1, MIN(rows - first, EDDY_ENGINE_CHUNK)};
        EDDY_TRY(eddy_formula_write(&cross->filter, &cross->whole, first, &room, calculation->err));
    }
    return 0;
}

static bool is_picked(const struct eddy_cross *cross, uint32_t key)
{
    return !cross->filter.last || cross->verdicts.data[key] == 1;
}

/* `keys` are those of the section's rows; NULL if it is the whole table. */
static int calculate_section(struct calculation *calculation, struct eddy_section *section, const uint32_t *keys)
{
    struct eddy_cross *cross = calculation->cross;
    struct eddy_output *output = cross->engine.output;
    struct eddy_error *err = calculation->err;
    if (cross->filter.last) {
        size_t row_size = cross->engine.inputs[0].row_size;
        eddy_section_clear(&cross->picked);
        for (uint32_t i = 0; i < section->rows.count; i++) {
            if (is_picked(cross, keys ? keys[i] : i))
                eddy_section_insert(&cross->picked, row_size, cross->picked.rows.count, eddy_row_at(&section->rows, i));
        }
        section = &cross->picked;
    }
    size_t rows = 0;
    if (section->rows.count > 0 && eddy_formula_begin(&cross->metrics, section, &calculation->time, &rows, err) < 0)
        return metric_failed(calculation);
    struct eddy_rows room;
    for (size_t first = 0; first < rows; first += room.count) {
        EDDY_TRY(eddy_output_claim(output, cross->metrics.last->fallible ? 1 : MIN(rows - first, EDDY_ENGINE_CHUNK),
                                   &room, err));
        bool failed = eddy_formula_write(&cross->metrics, section, first, &room, err) < 0;
        EDDY_TRY(eddy_output_commit(output, failed ? 0 : room.count, err));
        if (failed) {
            const char *row = cross->metrics.per_key ? eddy_row_at(&section->rows, first) : calculation->row;
            EDDY_TRY(eddy_engine_reject_failed(&cross->engine, 0, row, err));
        }
    }
    return 0;
}

static int compare_turns(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* A turn has the group's first key above its number, so groups come in the order that the table first shows them. */
static void add_turn(struct eddy_cross *cross, uint32_t number)
{
    const struct eddy_cross_group *group = &cross->groups[number];
    for (size_t i = 0; i < group->section.rows.count; i++) {
        uint32_t key = ((const uint32_t *)group->keys.data)[i];
        if (is_picked(cross, key)) {
            eddy_buffer_append(&cross->turns, &(uint64_t){(uint64_t)key << 32 | number}, sizeof(uint64_t));
            return;
        }
    }
}

static int calculate_groups(struct calculation *calculation)
{
    struct eddy_cross *cross = calculation->cross;
    cross->turns.length = 0;
    for (uint32_t number = 0; !cross->updated_groups_only && number < cross->contexts.end; number++)
        add_turn(cross, number);
    for (size_t i = 0; i < cross->updated.length / sizeof(uint32_t); i++) {
        uint32_t number = ((const uint32_t *)cross->updated.data)[i];
        bool *updated = (bool *)eddy_keymap_entry(&cross->contexts, number);
        if (*updated) /* it is not if the group has been emptied since */
            add_turn(cross, number);
        *updated = false;
    }
    cross->updated.length = 0;
    const uint64_t *turns = (const uint64_t *)cross->turns.data;
    size_t count = cross->turns.length / sizeof *turns;
    if (count > 1)
        qsort(cross->turns.data, count, sizeof *turns, compare_turns);
    for (size_t i = 0; i < count; i++) {
        struct eddy_cross_group *group = &cross->groups[(uint32_t)turns[i]];
        EDDY_TRY(calculate_section(calculation, &group->section, (const uint32_t *)group->keys.data));
    }
    return 0;
}

int64_t eddy_cross_clock(const struct eddy_cross *cross)
{
    return eddy_floor_div(cross->engine.now.wall, EDDY_NS_PER_MS);
}

int eddy_cross_calculate(struct eddy_cross *cross, const void *row, struct eddy_error *err)
{
    bool has_news = cross->progress.pending > 0;
    cross->progress.pending = 0;
    if (!has_news || !cross->metrics.last)
        return 0;
    struct calculation calculation = {.cross = cross, .row = row, .err = err};
    int64_t time = cross->system_time ? eddy_cross_clock(cross) : cross->progress.time;
    if (eddy_type_family(cross->time.type) == EDDY_FAMILY_TIME_OF_DAY) /* a window may end at midnight */
        time %= EDDY_NS_PER_DAY / eddy_type_unit_ns(cross->time.type);
    eddy_store_int(eddy_type_size(cross->time.type), &calculation.time, time);
    if (cross->filter.last && apply_filter(&calculation) < 0)
        return metric_failed(&calculation);
    return cross->context.count > 0 ? calculate_groups(&calculation)
                                    : calculate_section(&calculation, &cross->whole, NULL);
}
