/* The memory of long vectors. The allocator hands such a block back to the system at once, and faulting in the next one
 * costs as much as computing with it. So while a script runs, the last few are kept: at most 1/32 of the memory. */
#ifndef EDDY_SCRIPT_EVAL_BLOCKS_H
#define EDDY_SCRIPT_EVAL_BLOCKS_H

#include <stddef.h>

enum { EDDY_LARGE_BLOCK = 1 << 20 };

/* At least `*bytes` undefined bytes; it is set to how many. `free` may release them too. */
void *eddy_block_take(size_t *bytes);
void eddy_block_give(void *block, size_t bytes);
/* Around a script. When the last one ends, all that was kept is freed. */
void eddy_blocks_begin(void);
void eddy_blocks_end(void);

#endif
