/* The joins as scripts call them. */
#include "engines/join/join.h"
#include "engines/kinds.h"

static struct eddy_value *side_of(struct eddy_call *call, const char *parameter, size_t port)
{
    struct eddy_value *value EDDY_HELD = eddy_arg_engine(call, parameter);
    struct eddy_engine *engine = value ? eddy_engine_of(value, NULL) : NULL;
    if (engine && engine->ports != 2)
        eddy_arg_fail(call, parameter, "must be a join engine; '%s' is not", engine->name);
    return call->failed ? NULL : eddy_engine_side(eddy_engine_value(engine), port);
}

static struct eddy_value *left_stream(struct eddy_call *call)
{
    return side_of(call, "joinEngine", EDDY_LEFT);
}

static struct eddy_value *right_stream(struct eddy_call *call)
{
    return side_of(call, "joinEngine", EDDY_RIGHT);
}

static struct eddy_value *append_for_join(struct eddy_call *call)
{
    if (!eddy_arg(call, "isLeftTable"))
        eddy_arg_fail(call, "isLeftTable", "must be true or false");
    size_t port = eddy_arg_bool(call, "isLeftTable", true) ? EDDY_LEFT : EDDY_RIGHT;
    struct eddy_value *side EDDY_HELD = side_of(call, "engine", port);
    struct eddy_value *append EDDY_HELD = eddy_runtime_builtin(eddy_eval_runtime(call->eval), "append!");
    struct eddy_value *args[] = {side, call->args[2]};
    struct eddy_value *result EDDY_HELD = side ? eddy_eval_call(call->eval, append, args, NULL, 2, call->err) : NULL;
    return result ? eddy_void_new() : NULL;
}

#define TABLES "name, leftTable, rightTable, outputTable, "
#define SNAPSHOTS "[snapshotDir], [snapshotIntervalInMsgCount]"
#define EQUI_PARAMS TABLES "metrics, matchingColumn, timeColumn, [garbageSize=5000], [maxDelayedTime], " SNAPSHOTS

const struct eddy_builtin eddy_join_builtins[] = {
    {"createAsofJoinEngine",
     TABLES "metrics, matchingColumn, [timeColumn], [useSystemTime=false], [delayedTime], [garbageSize=5000], "
            "[sortByTime=false], [outputElapsedMicroseconds=false], " SNAPSHOTS,
     "Pairs each left row with the last right row at or before it.", eddy_engine_create, &eddy_asof_join},
    {"createWindowJoinEngine",
     TABLES "window, metrics, matchingColumn, [timeColumn], [useSystemTime=false], [garbageSize=5000], "
            "[maxDelayedTime], [nullFill], [outputElapsedMicroseconds=false], [sortByTime=false], [closed='left'], "
            "[cachedTableCapacity=1024], [keyPurgeFreqInSec], [timeoutTrigger=false]",
     "Computes metrics over each left row and the right rows in a window of time around it.", eddy_engine_create,
     &eddy_window_join},
    {"createNearestJoinEngine",
     TABLES "kNearest, metrics, matchingColumn, [timeColumn], [useSystemTime=false], [garbageSize=5000], "
            "[maxDelayedTime], [nullFill], [cachedTableCapacity=1024], " SNAPSHOTS,
     "Computes metrics over each left row and the last k right rows at or before it.", eddy_engine_create,
     &eddy_nearest_join},
    {"createEquiJoinEngine", EQUI_PARAMS, "Pairs rows of equal key and time.", eddy_engine_create, &eddy_equi_join},
    {"createEqualJoinEngine", EQUI_PARAMS, "The same as createEquiJoinEngine.", eddy_engine_create, &eddy_equi_join},
    {"createLookupJoinEngine",
     TABLES "metrics, matchingColumn, [rightTimeColumn], [checkTimes], [outputElapsedMicroseconds=false], "
            "[keepDuplicates=false], [isInnerJoin=false], " SNAPSHOTS,
     "Pairs each left row, as it arrives, with the right row kept for its key.", eddy_engine_create, &eddy_lookup_join},
    {"createLeftSemiJoinEngine",
     TABLES "metrics, matchingColumn, [garbageSize=5000], [updateRightTable=false], " SNAPSHOTS,
     "Pairs each left row with the right row of its key, once there is one.", eddy_engine_create, &eddy_semi_join},
    {"createSnapshotJoinEngine",
     TABLES "metrics, matchingColumn, [timeColumn], [outputElapsedMicroseconds=false], [keepLeftDuplicates=false], "
            "[keepRightDuplicates=false], [isInnerJoin=true], " SNAPSHOTS,
     "Pairs a row of either side with what the other side keeps for its key.", eddy_engine_create, &eddy_snapshot_join},
    {"appendForJoin", "engine, isLeftTable, data", "Feeds one batch to one side of a join.", append_for_join, NULL},
    {"getLeftStream", "joinEngine", "The left input of a join, as a table to append to.", left_stream, NULL},
    {"getRightStream", "joinEngine", "The right input of a join, as a table to append to.", right_stream, NULL},
    {0},
};
