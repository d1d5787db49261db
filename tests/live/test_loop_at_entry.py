"""Where the first instruction heads a loop, a probe there fires on every turn."""
import pytest

SOURCE = r"""
#include <stdio.h>

long count_down(long n);  // a conditional jump leads back
long skip_to(long n);     // a plain jump does
__asm__(".text\n.globl count_down\n.type count_down, @function\ncount_down:\n"
        "dec %rdi; jg count_down; mov %rdi, %rax; ret\n.size count_down, . - count_down\n"
        ".globl skip_to\n.type skip_to, @function\nskip_to:\n"
        "cmp $10, %rdi; jge 1f; inc %rdi; jmp skip_to\n"
        "1: mov %rdi, %rax; ret\n.size skip_to, . - skip_to");

static volatile int fuel;

__attribute__((noinline)) void burn(void) {
    do fuel = fuel - 1; while (fuel > 0);
}

int main(void) {
    for (long n = 1; n <= 5; n++) {
        fuel = n;
        burn();
        printf("%ld %ld\n", count_down(n), skip_to(3 * n));
    }
}
"""


@pytest.fixture
def prog(build):
    return build.c(SOURCE, "-g -Os -fcf-protection=none")


def test_turns_are_not_calls(prog, tool):
    run = tool.profile(prog, "count_down n=%di:s64", "skip_to", "burn")
    assert [run.counts(name) for name in ("count_down", "skip_to", "burn")] == [(5, 5)] * 3
    assert run.values("n") == [1, 2, 3, 4, 5]


def test_nor_when_only_counting(prog, tool):
    run = tool.profile(prog, "count_down", "skip_to", "burn", options=["--count"])
    assert run.calls == {"count_down": 5, "skip_to": 5, "burn": 5}


def test_nor_in_a_probe_set(prog, tool):
    tool("add", prog, "count_down", "skip_to", "burn")
    tool.execute(prog)
    assert tool.figures().calls == {"count_down": 5, "skip_to": 5, "burn": 5}
