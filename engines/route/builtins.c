#include "engines/kinds.h"
#include "engines/route/route.h"

const struct eddy_builtin eddy_route_builtins[] = {
    {"createRuleEngine",
     "name, ruleSets, dummyTable, outputColumns, outputTable, [policy='shortcut'], [ruleSetColumn], [callback], "
     "[snapshotDir], [snapshotIntervalInMsgCount]",
     "An engine that tests each row against a set of rules, and writes its verdict.", eddy_engine_create,
     &eddy_rule_kind},
    {"updateRule", "engineName, key, rules, [add=false]",
     "Sets the rules of one key of a rule engine, or adds to them.", eddy_update_rule, NULL},
    {"deleteRule", "engineName, key", "Removes a rule set; gives false for an unknown key or the default set.",
     eddy_delete_rule, NULL},
    {"streamFilter", "name, dummyTable, filter, [msgSchema], [timeColumn], [conditionColumn]",
     "An engine that passes rows to handlers by time and condition, and decodes a mixed stream.", eddy_engine_create,
     &eddy_filter_kind},
    {"createStreamDispatchEngine",
     "name, dummyTable, keyColumn, outputTable, [dispatchType='hash'], [hashByBatch=false], [outputLock=true], "
     "[queueDepth=4096], [outputElapsedTime=false], [mode='buffer']",
     "An engine that deals rows to several tables or engines by key.", eddy_engine_create, &eddy_dispatch_kind},
    {"streamEngineParser",
     "name, metrics, dummyTable, outputTable, keyColumn, [timeColumn], [useSystemTime=false], [snapshotDir], "
     "[snapshotIntervalInMsgCount], [raftGroup], [filter], [keepOrder], [keyPurgeFilter], [keyPurgeFreqInSecond], "
     "[triggeringPattern='perBatch'], [triggeringInterval=1000], [lastBatchOnly=false], [contextByColumn], "
     "[updateTime], [useWindowStartTime=false], [roundTime=true], [forceTriggerTime], [sessionBegin], [sessionEnd], "
     "[mergeSessionEnd=false], [closed='left'], [fill='none'], [garbageSize], [forceTriggerSessionEndTime], "
     "[keyPurgeFreqInSec=-1]",
     "Splits formulas into a chain of reactive, cross-sectional and time-series engines, and gives the first.",
     eddy_parse_into_engines, NULL},
    {0},
};
