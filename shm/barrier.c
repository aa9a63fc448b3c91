#include "shm/barrier.h"

#include "shm/wait.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Many thousand times as long as a processor keeps a store to itself. */
#define DRAINING_NS (10 * EDDY_NS_PER_MS)

bool eddy_barrier_accept(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED, 0, 0) == 0;
}

void eddy_barrier_impose(void)
{
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 0) == 0)
        return;
    /* Our container forbids what theirs allows. */
    atomic_thread_fence(memory_order_seq_cst);
    for (int64_t drained = eddy_deadline(DRAINING_NS); eddy_monotonic_ns() < drained;)
        eddy_sleep_on(NULL, 0, drained);
    atomic_thread_fence(memory_order_seq_cst);
}
