#include "script/syntax/stack.h"

#include <pthread.h>
#include <sys/param.h>

/* For the calls that do not recurse: built-ins, kernels, the C library. */
enum { RESERVE_BYTES = 512 << 10 };

_Thread_local uintptr_t eddy_stack_floor = UINTPTR_MAX;

static uintptr_t find_floor(void)
{
    pthread_attr_t attributes;
    void *lowest;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return (uintptr_t)__builtin_frame_address(0) - RESERVE_BYTES;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    return (uintptr_t)lowest + MIN(RESERVE_BYTES, size / 2);
}

int eddy_stack_check_slowly(struct eddy_error *err)
{
    if (eddy_stack_floor == UINTPTR_MAX)
        eddy_stack_floor = find_floor();
    if ((uintptr_t)__builtin_frame_address(0) > eddy_stack_floor)
        return 0;
    return eddy_fail(err, EINVAL, "recursion or nesting is too deep for the stack");
}
