// libdw, the demangler and our own walks over types recurse, and keep large buffers on the stack.
// `ulimit -s` lowers the hard limit too, so it cannot be raised again; and on a second thread the
// work would no longer get the process's signals. So the first thread moves to a stack of its own.
#include "uprobe-count/base/stack.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

#include <cstddef>

namespace upc {
namespace {

constexpr std::size_t ample_stack_bytes = 8U << 20U;
// A large frame could step over a smaller guard. A larger one costs only address space.
constexpr std::size_t stack_guard_bytes = 1U << 20U;

struct StackCall {
    const std::function<int()>& work;
    int result = 0;
};

void make_stack_call(StackCall* call) {
    call->result = call->work();
}

// By default a thread's stack is as large as the limit.
void enlarge_thread_stacks() {
    pthread_attr_t attributes;
    if (::pthread_attr_init(&attributes) != 0) return;
    ::pthread_attr_setstacksize(&attributes, ample_stack_bytes);
    ::pthread_setattr_default_np(&attributes);
    ::pthread_attr_destroy(&attributes);
}

}  // namespace

int with_ample_stack(const std::function<int()>& work) {
    rlimit limit = {};
    if (::getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur >= ample_stack_bytes) {
        return work();
    }
    enlarge_thread_stacks();
    constexpr std::size_t size_bytes = stack_guard_bytes + ample_stack_bytes;
    void* const stack = ::mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (stack == MAP_FAILED) return work();
    ::mprotect(stack, stack_guard_bytes, PROT_NONE);

    StackCall call = {work};
    ucontext_t outer = {};
    ucontext_t inner = {};
    ::getcontext(&inner);
    inner.uc_stack = {.ss_sp = stack, .ss_size = size_bytes};
    inner.uc_link = &outer;
    // On 64-bit machines glibc passes whole pointers.
    ::makecontext(&inner, reinterpret_cast<void (*)()>(make_stack_call), 1, &call);
    ::swapcontext(&outer, &inner);
    ::munmap(stack, size_bytes);
    return call.result;
}

}  // namespace upc
