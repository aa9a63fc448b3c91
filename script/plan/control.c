/* Terms for what no operator does: conditions, choices of whole cells, and the rows of a group as an array. */
#include "script/plan/planner.h"
#include "script/plan/steps.h"

#include <string.h>

#define EDDY_STEP_HEADER "script/plan/steps.h"

EDDY_DEFINE_VECTOR_STEP(eddy_pick, 3);

static const struct eddy_term *bool_term(struct eddy_plan *plan, bool value)
{
    return eddy_cell_term(plan, EDDY_BOOL, (eddy_cell){.i = value});
}

const struct eddy_term *eddy_truth_term(struct eddy_plan *plan, const struct eddy_term *term)
{
    if (term && term->type != EDDY_VOID && !eddy_type_is_numeric(term->type))
        return eddy_plan_fail(plan, EINVAL, "a condition must be a BOOL scalar, not %s",
                              term->constant ? eddy_describe(term->constant).text : eddy_type_name(term->type).text);
    struct eddy_binding binding = eddy_own_binding(plan, "if");
    return eddy_cast(&binding, term, EDDY_BOOL);
}

static const struct eddy_term *pick_items(struct eddy_plan *plan, const struct eddy_term *condition,
                                          const struct eddy_term *yes, const struct eddy_term *no)
{
    const struct eddy_term *list = eddy_term_is_list(yes) ? yes : no, *other = list == yes ? no : yes;
    if (other->type != EDDY_VOID && (!eddy_term_is_list(other) || other->item_count != list->item_count))
        return eddy_plan_fail(plan, ENOEXEC, "the branches give different numbers of results");
    if (!eddy_plan_enter(plan))
        return NULL;
    const struct eddy_term **items = eddy_plan_alloc(plan, list->item_count, sizeof *items);
    for (size_t i = 0; i < list->item_count; i++)
        items[i] = eddy_pick_term(plan, condition, yes->items ? yes->items[i] : yes, no->items ? no->items[i] : no);
    plan->depth--;
    return eddy_list_term(plan, items, list->item_count, list->origin.flags & (EDDY_BRACKETED | EDDY_PAIRED));
}

static bool is_mixed(const struct eddy_term *branch)
{
    return eddy_term_has(branch, EDDY_MIXED) ||
           (branch->type != EDDY_VOID && eddy_type_lane(branch->type) != EDDY_LANE_FLOAT);
}

const struct eddy_term *eddy_pick_term(struct eddy_plan *plan, const struct eddy_term *condition,
                                       const struct eddy_term *yes, const struct eddy_term *no)
{
    if (!condition || !yes || !no)
        return NULL;
    if (condition->constant || yes == no)
        return eddy_holds(condition->cell.i) ? yes : no;
    if (eddy_term_is_list(yes) || eddy_term_is_list(no))
        return pick_items(plan, condition, yes, no);
    eddy_type type;
    if (!eddy_type_promote(yes->type, no->type, &type) || type == EDDY_ANY || yes->origin.item_type ||
        no->origin.item_type)
        return eddy_plan_fail(plan, ENOEXEC, "one branch gives %s and another %s", eddy_type_name(yes->type).text,
                              eddy_type_name(no->type).text);
    struct eddy_binding binding = eddy_own_binding(plan, "if");
    const struct eddy_term *inputs[] = {condition, eddy_cast(&binding, yes, type), eddy_cast(&binding, no, type)};
    struct eddy_node_spec spec = {&eddy_pick_step, inputs, 3, &type, 1, .site.n = {eddy_type_lane(type)}};
    struct eddy_term *picked = (struct eddy_term *)eddy_node(&binding, &spec);
    if (picked && type == EDDY_DOUBLE && plan->context.plain_function && (is_mixed(yes) || is_mixed(no)))
        picked->origin.flags |= EDDY_MIXED;
    return picked;
}

const struct eddy_term *eddy_only_where(struct eddy_plan *plan, const struct eddy_term *condition,
                                        const struct eddy_term *term)
{
    return eddy_pick_term(plan, condition, term, eddy_null_term(plan, EDDY_VOID));
}

const struct eddy_term *eddy_narrow_term(struct eddy_plan *plan, const struct eddy_term *outer,
                                         const struct eddy_term *condition)
{
    /* The rows of a group cannot wait to learn whether the group takes a branch. */
    if (!outer || !condition || ((outer->origin.flags | condition->origin.flags) & EDDY_PHASES) == EDDY_PHASES)
        return condition;
    return eddy_pick_term(plan, outer, condition, bool_term(plan, false));
}

const struct eddy_term *eddy_negate_term(struct eddy_plan *plan, const struct eddy_term *condition)
{
    return eddy_pick_term(plan, condition, bool_term(plan, false), bool_term(plan, true));
}

static void add_counts(const struct eddy_site *site, void *state, const void *later)
{
    (void)site;
    *(int64_t *)state += *(const int64_t *)later;
}

EDDY_DEFINE_STEP(eddy_count_row, 0, 0, .result = eddy_has_rows, .result_name = "eddy_has_rows", .merge = add_counts);

const struct eddy_term *eddy_has_rows_term(struct eddy_plan *plan)
{
    struct eddy_node_spec spec = {&eddy_count_row_step, .result_types = &(eddy_type){EDDY_BOOL}, .result_count = 1,
                                  .state_size = sizeof(int64_t)};
    return eddy_add_node(plan, "has rows", &spec);
}

void eddy_pack_span(struct eddy_buffer *packed, eddy_type type, eddy_span span)
{
    size_t bytes = eddy_span_bytes(type, span), padded = eddy_whole_words(bytes);
    eddy_buffer_append(packed, &span.length, sizeof span.length);
    eddy_buffer_append(packed, span.data, bytes);
    eddy_buffer_append(packed, &(uint64_t){0}, padded - bytes);
}

size_t eddy_packed_size(eddy_type type, const char *at)
{
    return sizeof(size_t) + eddy_whole_words(eddy_span_bytes(type, (eddy_span){at, *(const size_t *)at}));
}

eddy_span eddy_unpack_spans(eddy_type type, const char *packed, size_t bytes, struct eddy_arena *arena)
{
    const char *copy = eddy_arena_copy(arena, packed, bytes);
    size_t count = 0;
    for (size_t at = 0; at < bytes; at += eddy_packed_size(type, copy + at))
        count++;
    eddy_span *spans = eddy_arena_alloc(arena, count * sizeof *spans);
    for (size_t i = 0; i < count; i++, copy += eddy_packed_size(type, copy))
        spans[i] = (eddy_span){copy + sizeof(size_t), *(const size_t *)copy};
    return (eddy_span){spans, count};
}

eddy_type eddy_series_type_of(eddy_type type)
{
    return EDDY_ARRAY(eddy_type_is_array(type) ? EDDY_BLOB : type);
}

static void collect_span(EDDY_STEP_PARAMS)
{
    eddy_pack_span(state, (eddy_type)site->n[0], in[0].s);
}

static void collected_spans(EDDY_STEP_PARAMS)
{
    const struct eddy_buffer *packed = state;
    out[0].s = eddy_unpack_spans((eddy_type)site->n[0], packed->data, packed->length, &run->scratch);
}

static void join_collected(const struct eddy_site *site, void *state, const void *later)
{
    (void)site;
    const struct eddy_buffer *more = later;
    eddy_buffer_append(state, more->data, more->length);
}

EDDY_DEFINE_STEP(eddy_collect, 1, 0, .result = eddy_collected, .result_name = "eddy_collected", .merge = join_collected,
                 .buffers = 1);
static const struct eddy_step collect_span_step = {.step_name = "collect_span",
                                                   .step = collect_span,
                                                   .result = collected_spans,
                                                   .merge = join_collected,
                                                   .buffers = 1};

const struct eddy_term *eddy_series_term(struct eddy_plan *plan, const struct eddy_term *term)
{
    if (!term || !eddy_term_has(term, EDDY_PER_ROW))
        return term;
    if (eddy_term_is_list(term)) {
        if (!eddy_plan_enter(plan))
            return NULL;
        const struct eddy_term **items = eddy_plan_alloc(plan, term->item_count, sizeof *items);
        for (size_t i = 0; i < term->item_count; i++)
            items[i] = eddy_series_term(plan, term->items[i]);
        plan->depth--;
        return eddy_list_term(plan, items, term->item_count, term->origin.flags & EDDY_PAIRED);
    }
    if (!(term = eddy_portable_term(plan, term)))
        return NULL;
    eddy_type type = eddy_series_type_of(term->type);
    struct eddy_node_spec spec = {eddy_type_is_span(term->type) ? &collect_span_step : &eddy_collect_step,
                                  &term,
                                  1,
                                  &type,
                                  1,
                                  .state_size = sizeof(struct eddy_buffer),
                                  .site.n = {term->type}};
    struct eddy_term *series = (struct eddy_term *)eddy_add_node(plan, "keep rows", &spec);
    if (series) {
        series->origin.flags = (series->origin.flags & ~EDDY_AGGREGATED) | EDDY_SERIES;
        series->origin.item_type = eddy_type_is_array(term->type) ? term->type : 0;
    }
    return series;
}

const struct eddy_term *eddy_portable_term(struct eddy_plan *plan, const struct eddy_term *term)
{
    if (!term || !plan->portable || term->type != EDDY_SYMBOL)
        return term;
    struct eddy_binding binding = eddy_own_binding(plan, "string");
    return eddy_cast(&binding, term, EDDY_STRING);
}
