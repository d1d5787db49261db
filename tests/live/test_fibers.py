"""Calls on several stacks of one thread overlap without nesting."""
from support import per_machine
from support.assembly import in_c
from support.sources import UCONTEXT_FIBERS

# As fiber libraries do it: nothing that the program imports gives the switch away. Either machine
# returns to the address in the seventh of the words that the saved stack pointer leads to.
HAND_WRITTEN = in_c(switch_stack=per_machine(
    x86_64="""push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15
              mov %rsp, (%rdi); mov %rsi, %rsp
              pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret""",
    aarch64="""stp x19, x20, [sp, #-64]!; stp x21, x22, [sp, #16]; stp x23, x24, [sp, #32]
               stp x30, x29, [sp, #48]; mov x2, sp; str x2, [x0]; mov sp, x1
               ldp x21, x22, [sp, #16]; ldp x23, x24, [sp, #32]; ldp x30, x29, [sp, #48]
               ldp x19, x20, [sp], #64; ret""")) + r"""
#include <stdio.h>

void switch_stack(void** save, void* next);
static void *scheduler, *fibers[2];
static _Alignas(16) void* stacks[2][8192];
static int current;

__attribute__((noipa)) int step(int fiber, int n) {
    switch_stack(&fibers[fiber], scheduler);
    return 100 * fiber + n;
}

static void body(void) {
    int fiber = current;
    for (int n = 1; n <= 3; n++) printf("%d\n", step(fiber, n));
    switch_stack(&fibers[fiber], scheduler);
}

int main(void) {
    for (int i = 0; i < 2; i++) {
        stacks[i][8190] = body;
        fibers[i] = &stacks[i][8184];
    }
    for (int turn = 0; turn < 8; turn++) switch_stack(&scheduler, fibers[current = turn % 2]);
}
"""

COROUTINE = r"""
#include <coroutine>
#include <cstdio>

struct Task {
    struct promise_type {
        Task get_return_object() { return {Handle::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    using Handle = std::coroutine_handle<promise_type>;
    Handle handle;
};

__attribute__((noipa)) int square(int n) { return n * n; }

__attribute__((noipa)) Task squares(int first) {
    for (int n = first; n < first + 3; n++) {
        std::printf("%d\n", square(n));
        co_await std::suspend_always{};
    }
}

int main() {
    Task a = squares(1), b = squares(11);
    while (!a.handle.done()) a.handle.resume(), b.handle.resume();
    a.handle.destroy(), b.handle.destroy();
}
"""


def check_steps(run):
    assert run.counts("step") == (6, 6)
    assert run.values("fiber") == [0, 1] * 3
    assert run.values("$retval") == [1, 101, 2, 102, 3, 103]


def test_swapcontext(build, tool):
    check_steps(tool.profile(build.c(UCONTEXT_FIBERS), "step fiber $retval"))


def test_a_hand_written_switch(build, tool):
    check_steps(tool.profile(build.c(HAND_WRITTEN), "step fiber $retval"))


def test_coroutines(build, tool):
    run = tool.profile(build.cxx(COROUTINE, "-g -O2 -std=c++20"), "square n", "squares*")
    assert run.counts("square") == (6, 6)
    assert run.values("n") == [1, 11, 2, 12, 3, 13]
