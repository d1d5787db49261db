"""A call that longjmp leaves has no exit, and must not be paired with a later one."""
import pytest

SOURCE = r"""
#include <setjmp.h>
#include <stdio.h>

static jmp_buf recover;
static volatile int sum;

__attribute__((noinline)) int inner(int n) {
    if (n % 3 == 0) longjmp(recover, n);
    return sum += n;
}

__attribute__((noinline)) int outer(int n) { return inner(n) + 1; }

__attribute__((noinline)) int attempt(int n) {
    if (setjmp(recover) != 0) return -1;
    return outer(n);
}

int main(void) {
    for (int n = 1; n <= 9; n++) printf("%d\n", attempt(n));
}
"""


@pytest.mark.parametrize("flags", ["-g -O0", "-g -O2", "-g -O2 -D_FORTIFY_SOURCE=2"])
def test_abandoned_calls_are_counted_and_not_timed(build, tool, flags):
    run = tool.profile(build.c(SOURCE, flags), "attempt $retval", "outer", "inner n")
    assert run.counts("attempt") == (9, 9)
    assert run.counts("outer") == run.counts("inner") == (9, 6)
    assert run.values("$retval") == [int(line) for line in run.stdout.split()]
    abandoned = [call for call in run.trace
                 if call["probe"] == "inner" and call["duration_ns"] is None]
    assert [call["args"]["n"] for call in abandoned] == [3, 6, 9]
