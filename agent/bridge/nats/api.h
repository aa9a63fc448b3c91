/* libnats, which brings OpenSSL with it, is loaded only by a process that uses a replicated table. */
#ifndef EDDY_AGENT_BRIDGE_NATS_API_H
#define EDDY_AGENT_BRIDGE_NATS_API_H

#include "agent/library.h"

#include <nats/nats.h>

// clang-format off
#define EDDY_NATS_FUNCTIONS(X) \
    X(jsCtx_Destroy) X(jsMsgMetaData_Destroy) X(jsPubAck_Destroy) X(jsStreamConfig_Init) X(jsStreamInfo_Destroy) \
    X(jsSubOptions_Init) X(js_AddStream) X(js_GetLastMsg) X(js_GetMsg) X(js_GetStreamInfo) X(js_PublishMsg) \
    X(js_PurgeStream) X(js_SubscribeSync) X(natsConnection_Connect) X(natsConnection_Destroy) \
    X(natsConnection_GetMaxPayload) X(natsConnection_JetStream) X(natsConnection_Publish) \
    X(natsConnection_PublishMsg) X(natsConnection_SubscribeSync) X(natsMsgHeader_Get) X(natsMsgHeader_Set) \
    X(natsMsg_Create) X(natsMsg_Destroy) X(natsMsg_GetData) X(natsMsg_GetDataLength) X(natsMsg_GetMetaData) \
    X(natsMsg_GetSequence) X(natsMsg_GetSubject) X(natsOptions_Create) X(natsOptions_Destroy) \
    X(natsOptions_SetErrorHandler) X(natsOptions_SetMaxPingsOut) X(natsOptions_SetMaxReconnect) \
    X(natsOptions_SetName) X(natsOptions_SetPingInterval) X(natsOptions_SetReconnectWait) X(natsOptions_SetSendAsap) \
    X(natsOptions_SetServers) X(natsOptions_SetTimeout) X(natsOptions_SetWriteDeadline) X(natsStatus_GetText) \
    X(natsSubscription_Destroy) X(natsSubscription_NextMsg) X(nats_GetLastError)
// clang-format on

/* Empty until eddy_nats_load, which eddy_cluster_connect calls. */
extern struct eddy_nats {
    EDDY_NATS_FUNCTIONS(EDDY_LIBRARY_MEMBER)
} eddy_nats;

int eddy_nats_load(struct eddy_error *err);

#endif
