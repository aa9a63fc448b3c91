#include "shm/barrier.h"

#include "shm/wait.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Where our container forbids what theirs allows, time alone must do. */
#define UNAIDED_DRAINING_NS (10 * EDDY_NS_PER_MS)

bool eddy_barrier_accept(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED, 0, 0) == 0;
}

/* Success does not prove the fence. Linux interrupts the processors that it has marked, and marks one only when that
 * changes address space or is running the process as it registers. So it misses a process that has gone back to a
 * processor which it left idle before it registered, for as long as nothing else runs there. */
void eddy_barrier_impose(void)
{
    atomic_thread_fence(memory_order_seq_cst);
    bool aided = syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 0) == 0;
    int64_t drained = eddy_deadline(aided ? EDDY_DRAINING_NS : UNAIDED_DRAINING_NS);
    while (eddy_monotonic_ns() < drained)
        eddy_sleep_on(NULL, 0, drained);
    atomic_thread_fence(memory_order_seq_cst);
}
