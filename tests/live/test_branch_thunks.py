"""Programs that are hardened against speculation return and jump through thunks."""
import pytest

pytestmark = pytest.mark.machine("x86_64")

SOURCE = r"""
#include <stdio.h>
#define KEEP __attribute__((noinline))
volatile long sink;
KEEP long triple(long n) { return n * 3 + sink; }
long (*volatile hook)(long) = triple;
KEEP long either(long n) { return n & 1 ? hook(n) + 1 : n; }
KEEP long relay(long n) { return hook(n); }
int main(void) {
    long sum = 0;
    for (long i = 0; i < 4; i++) sum += either(i + sink) + relay(i + sink);
    printf("%ld\n", sum);
}
"""
GCC = "-fcf-protection=none -mfunction-return={0} -mindirect-branch={0}"


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O2 " + GCC.format("thunk")), ("gcc", "-O2 " + GCC.format("thunk-inline")),
    ("gcc", "-O0 " + GCC.format("thunk-inline")), ("clang-16", "-O2 -mretpoline")])
def test_calls_are_timed(build, tool, compiler, flags):
    prog = build.c(SOURCE, f"-g {flags}", compiler)
    run = tool.profile(prog, "triple $retval", "either $retval", "relay", "*_*",
                       options=["--exits=sites"])
    assert (run.counts("triple"), run.counts("either")) == ((6, 6), (4, 4))
    assert run.values("$retval", "either") == [0, 4, 2, 10]
    assert not [name for name in run.calls if "thunk" in name or "retpoline" in name]
    # A jump through a pointer ends where no probe is, and the row must say that.
    relay = run.row("relay")
    assert relay["calls"] == 4 and (relay["timed"] == 4 or "through a pointer" in str(relay))
