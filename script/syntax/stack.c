#include "script/syntax/stack.h"

#include <pthread.h>
#include <sys/param.h>

/* For the calls that do not recurse: built-ins, kernels, the C library. */
enum { RESERVE_BYTES = 512 << 10 };

static __attribute__((noinline)) uintptr_t find_floor(void)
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

int eddy_stack_check(struct eddy_error *err)
{
    static _Thread_local uintptr_t stack_floor;
    if (stack_floor == 0)
        stack_floor = find_floor();
    if ((uintptr_t)__builtin_frame_address(0) > stack_floor)
        return 0;
    return eddy_fail(err, EINVAL, "recursion or nesting is too deep for the stack");
}
