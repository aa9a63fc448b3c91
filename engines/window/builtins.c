#include "engines/kinds.h"
#include "engines/window/window.h"

#define SERIES_FIRST \
    "name, windowSize, step, metrics, dummyTable, outputTable, [timeColumn], [useSystemTime=false], [keyColumn], " \
    "[garbageSize], [updateTime], [useWindowStartTime=false], [roundTime=true], [snapshotDir], " \
    "[snapshotIntervalInMsgCount], [fill='none'], "
#define SERIES_LAST \
    "[keyPurgeFreqInSec=-1], [closed='left'], [outputElapsedMicroseconds=false], [subWindow], [parallelism=1], " \
    "[acceptedDelay=0], [outputHandler], [msgAsTable=false]"
#define SERIES SERIES_FIRST "[forceTriggerTime], [raftGroup], " SERIES_LAST

const struct eddy_builtin eddy_window_builtins[] = {
    {"createTimeSeriesEngine", SERIES, "An engine that aggregates each key's rows over windows of fixed length.",
     eddy_engine_create, &eddy_series_kind},
    {"createTimeSeriesAggregator", SERIES, "The same as createTimeSeriesEngine.", eddy_engine_create,
     &eddy_series_kind},
    {"createDailyTimeSeriesEngine",
     SERIES_FIRST "[sessionBegin], [sessionEnd], [mergeSessionEnd=false], [forceTriggerTime], [raftGroup], "
                  "[forceTriggerSessionEndTime], " SERIES_LAST
                  ", [keyPurgeDaily=true], [mergeLastWindow=false], [mergeSession]",
     "A time-series engine whose windows follow trading sessions.", eddy_engine_create, &eddy_daily_kind},
    {"createTimeBucketEngine",
     "name, timeCutPoints, metrics, dummyTable, outputTable, timeColumn, [keyColumn], [useWindowStartTime=false], "
     "[closed='left'], [fill='none'], [keyPurgeFreqInSec=-1], [outputElapsedMicroseconds=false], [parallelism=1], "
     "[outputHandler], [msgAsTable=false], [snapshotDir], [snapshotIntervalInMsgCount]",
     "An engine that merges bars into buckets between given times of day.", eddy_engine_create, &eddy_bucket_kind},
    {"createSessionWindowEngine",
     "name, sessionGap, metrics, dummyTable, outputTable, [timeColumn], [useSystemTime=false], [keyColumn], "
     "[updateTime], [useSessionStartTime=true], [snapshotDir], [snapshotIntervalInMsgCount], [raftGroup], "
     "[forceTriggerTime]",
     "An engine that aggregates each key's rows until a pause.", eddy_engine_create, &eddy_session_kind},
    {"createAnomalyDetectionEngine",
     "name, metrics, dummyTable, outputTable, timeColumn, [keyColumn], [windowSize], [step], [garbageSize], "
     "[roundTime=true], [snapshotDir], [snapshotIntervalInMsgCount], [raftGroup], [anomalyDescription]",
     "An engine that writes a row whenever a condition on rows or windows is true.", eddy_engine_create,
     &eddy_anomaly_kind},
    {0},
};
