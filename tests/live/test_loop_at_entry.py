"""Where the first instruction heads a loop, a probe there fires on every turn."""
import pytest

from support import per_machine
from support.assembly import in_c

# A conditional jump leads back in the first, and a plain jump in the second.
SOURCE = per_machine(
    x86_64=in_c(count_down="dec %rdi; jg count_down; mov %rdi, %rax; ret",
                skip_to="cmp $10, %rdi; jge 1f; inc %rdi; jmp skip_to; 1: mov %rdi, %rax; ret"),
    aarch64=in_c(count_down="subs x0, x0, #1; b.gt count_down; ret",
                 skip_to="cmp x0, #10; b.ge 1f; add x0, x0, #1; b skip_to; 1: ret")) + r"""
#include <stdio.h>

long count_down(long n), skip_to(long n);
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
    run = tool.profile(prog, "count_down n=$arg1:s64", "skip_to", "burn")
    assert [run.counts(name) for name in ("count_down", "skip_to", "burn")] == [(5, 5)] * 3
    assert run.values("n") == [1, 2, 3, 4, 5]


def test_nor_when_only_counting(prog, tool):
    run = tool.profile(prog, "count_down", "skip_to", "burn", options=["--count"])
    assert run.calls == {"count_down": 5, "skip_to": 5, "burn": 5}


def test_nor_in_a_probe_set(prog, tool):
    tool("add", prog, "count_down", "skip_to", "burn")
    tool.execute(prog)
    assert tool.figures().calls == {"count_down": 5, "skip_to": 5, "burn": 5}
