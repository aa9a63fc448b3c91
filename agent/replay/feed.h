/* Reads ahead: loads the next few chunks of the next few pieces of each input, on threads if it has any. */
#ifndef EDDY_AGENT_REPLAY_FEED_H
#define EDDY_AGENT_REPLAY_FEED_H

#include "agent/replay/input.h"

struct eddy_feed;

struct eddy_feed *eddy_feed_open(const struct eddy_input *inputs, size_t count, const struct eddy_eval *eval,
                                 size_t threads);
void eddy_feed_close(struct eddy_feed *feed);
/* Returns 1 with the input's next chunk, which the caller frees, and the number of its piece; or 0 at its end.
 * Loads the chunk itself if no thread has begun to. */
int eddy_feed_next(struct eddy_feed *feed, size_t input, struct eddy_chunk *chunk, size_t *piece,
                   struct eddy_error *err);

#endif
