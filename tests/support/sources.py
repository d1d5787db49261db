"""Programs that the tests of several subjects probe."""

# Two fibers take turns, each inside step() three times.
UCONTEXT_FIBERS = r"""
#include <stdio.h>
#include <ucontext.h>

static ucontext_t scheduler, fibers[2];
static char stacks[2][65536];

__attribute__((noipa)) int step(int fiber, int n) {
    swapcontext(&fibers[fiber], &scheduler);
    return 100 * fiber + n;
}

static void body(int fiber) {
    for (int n = 1; n <= 3; n++) printf("%d\n", step(fiber, n));
}

int main(void) {
    for (int i = 0; i < 2; i++) {
        getcontext(&fibers[i]);
        fibers[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof stacks[i]};
        fibers[i].uc_link = &scheduler;
        makecontext(&fibers[i], (void (*)(void))body, 1, i);
    }
    for (int turn = 0; turn < 8; turn++) swapcontext(&scheduler, &fibers[turn % 2]);
}
"""
