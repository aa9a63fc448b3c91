#include "script/compile/inputs.h"

#include "script/compile/schedule.h"

static bool loads(const struct eddy_node *node, size_t stream, const struct eddy_field *column)
{
    return node->kind == EDDY_NODE_INPUT && node->stream == stream && node->offset >= column->offset &&
           node->offset < column->offset + eddy_type_size(column->type);
}

bool eddy_plan_reads(const struct eddy_plan *plan, size_t stream, const struct eddy_field *column)
{
    EDDY_EACH (struct eddy_node *, node, plan->nodes)
        if (loads(*node, stream, column))
            return true;
    return false;
}

bool eddy_plan_may_fail(struct eddy_plan *plan)
{
    struct eddy_schedule schedule;
    eddy_schedule(&schedule, plan);
    return schedule.fallible;
}

void eddy_plan_move_inputs(struct eddy_plan *plan, size_t stream, const struct eddy_schema *from,
                           const struct eddy_schema *to)
{
    EDDY_EACH (struct eddy_node *, node, plan->nodes) {
        for (const struct eddy_field *column = from->fields; column < from->fields + from->count; column++) {
            if (loads(*node, stream, column)) {
                (*node)->offset += eddy_schema_find(to, column->name)->offset - column->offset;
                break;
            }
        }
    }
}
