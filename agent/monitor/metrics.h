/* An overview in Prometheus's text format. It has names and numbers, but no error's text and no row. */
#ifndef EDDY_AGENT_MONITOR_METRICS_H
#define EDDY_AGENT_MONITOR_METRICS_H

#include "agent/monitor/overview.h"

void eddy_metrics_print(const struct eddy_overview *overview, FILE *out);

#endif
