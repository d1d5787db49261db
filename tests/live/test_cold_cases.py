"""A switch whose table leads into the middle of a .cold piece, which no other jump reaches."""
import pytest

pytestmark = pytest.mark.machine("x86_64")  # gcc splits no switch on arm64

SOURCE = r"""
#include <stdio.h>
long pick(long n);
__asm__(".text; .type pick,@function; pick: push %rbx; lea table(%rip),%rdx\n"
        "movslq (%rdx,%rdi,4),%rax; add %rdx,%rax; jmp *%rax\n"
        "hot: mov $10,%eax; pop %rbx; ret; .size pick,.-pick\n"
        ".section .text.unlikely; .type pick.cold,@function\n"
        "pick.cold: first: mov $20,%eax; pop %rbx; ret\n"
        "second: mov $30,%eax; pop %rbx; ret; .size pick.cold,.-pick.cold\n"
        ".section .rodata; table: .long hot-table, second-table, first-table; .text");
int main(void) { printf("%ld\n", pick(0) + pick(1) + pick(2)); }
"""


def test_every_case_ends_the_call(build, tool):
    run = tool.profile(build.c(SOURCE, "-O2"), "pick $retval:s64", options=["--exits=sites"])
    assert run.counts("pick") == (3, 3)
    assert sorted(run.values("$retval")) == [10, 20, 30]
