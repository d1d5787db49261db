"""Before Go 1.17 no register holds the goroutine.

Debian has no such compiler, so the program has just enough assembly to pass for its work.
"""
import pytest

pytestmark = pytest.mark.machine("x86_64")  # on arm64 a register always has

SOURCE = r"""
#include <stdio.h>
void work(void);
__asm__(".pushsection .go.buildinfo,\"a\"; .quad 0; .popsection\n"
        ".type runtime.main,@function; runtime.main: mov %fs:-8,%rcx; cmp 16(%rcx),%rsp; ret\n"
        ".size runtime.main,.-runtime.main\n"
        ".type work,@function; work: push %r14; xor %r14d,%r14d; nop; pop %r14; ret\n"
        ".size work,.-work");
int main(void) { work(); work(); puts("done"); }
"""


def test_calls_are_counted_and_the_row_says_why_they_are_not_timed(build, tool):
    prog = build.c(SOURCE, "-O2")
    run = tool.profile(prog, "work", "work%return")
    assert run.counts("work") == (2, 0) and run.calls["work%return"] == 2
    assert "before Go 1.17" in run.stderr and "never returned" not in run.stderr
