"""Calls end where they should, by r: or at the exit instructions."""
import pytest

SOURCE = r"""
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))
volatile int sink;

KEEP int note(int v) { return sink += v; }

KEEP int classify(int v) {
    if (v < 2) return -1;
    note(v);
    if (v == 3) return 0;
    switch (v) {
    case 2: return note(1) * 0 + 20;
    case 4: sink = 4; return 40;
    case 5: note(2); note(3); return 50;
    case 6: sink ^= 1; return 60;
    case 7: note(7); return 70;
    }
    return v;
}

KEEP int is_odd(int n);
KEEP int is_even(int n) { return n == 0 ? 1 : is_odd(n - 1); }
KEEP int is_odd(int n) { return n == 0 ? 0 : is_even(n - 1); }

KEEP int nap(int ms) { usleep(ms * 1000); return ms; }
KEEP int relay(int ms) { return nap(ms + 1); }
KEEP size_t measure(const char *text) { return strlen(text); }
KEEP void nothing(void) {}

int main(void) {
    int sum = 0;
    for (int v = 0; v < 9; v++) sum += classify(v);
    sum += is_even(101) + relay(19) + nap(1) + measure("four");
    nothing();
    printf("%d\n", sum);
}
"""
RESULTS = [-1, -1, 20, 0, 40, 50, 60, 70, 8]


@pytest.fixture
def prog(build):
    return build.c(SOURCE, "-g -O2 -fcf-protection=none")


@pytest.mark.parametrize("exits", ["auto", "sites", "return"])
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-Os -fcf-protection", "-O2 -no-pie -fno-pie"])
def test_every_way_out_is_seen(build, tool, flags, exits):
    prog = build.c(SOURCE, f"-g {flags}")
    run = tool.profile(prog, "classify $retval", "classify%return r=$retval",
                       options=[f"--exits={exits}"])
    assert run.counts("classify") == (9, 9)
    assert run.values("$retval") == run.values("r") == RESULTS


def test_a_cycle_of_tail_calls_ends_them_all(prog, tool):
    run = tool.profile(prog, "is_even $retval", "is_odd")
    assert run.counts("is_even") == run.counts("is_odd") == (51, 51)
    assert set(run.values("$retval")) == {0}


@pytest.mark.parametrize("exits", ["auto", "sites"])
def test_a_tail_call_lasts_until_its_target_returns(prog, tool, exits):
    run = tool.profile(prog, "relay $retval", "relay%return", options=[f"--exits={exits}"])
    assert run.calls == {"relay": 1, "relay%return": 1}
    assert run.values("$retval") == [20]
    assert run.row("relay")["total_ns"] > 19_000_000


def test_a_jump_out_of_the_file_is_counted_and_said(prog, tool):
    run = tool.profile(prog, "measure", options=["--exits=sites"])
    assert run.counts("measure") == (1, 0)
    assert "strlen" in run.stderr


def test_a_lone_ret_is_counted_and_said(prog, tool):
    run = tool.profile(prog, "nothing")
    assert run.counts("nothing") == (1, 0)
    assert "one instruction" in run.stderr
