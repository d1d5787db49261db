"""diff on real recordings. The unit tests hold the statistics against known figures."""
import pytest

PROGRAM = r"""
#include <stdlib.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))
volatile int sink;
KEEP int nap(int microseconds) { return (microseconds ? usleep(microseconds) : 0) + sink; }
KEEP int tick(void) { return ++sink; }
KEEP int other(void) { return --sink; }
int main(int argc, char** argv) {
    for (int n = 0; n < 20; n++) nap(atoi(argv[1]));
    for (int n = 0; n < atoi(argv[2]); n++) tick();
    other();
}
"""


@pytest.fixture
def record(build, tool):
    program = build.c(PROGRAM)

    def run(directory, *probes, microseconds=0, ticks=100):
        tool("run", "-o", directory, program, *probes, "--", program, microseconds, ticks)
        return directory
    return run


def rows(result):
    return {row["name"]: row for row in result["probes"]}


def test_a_slower_function_fails_the_gate_and_a_faster_one_passes(tool, record):
    fast, slow = record("fast", "nap"), record("slow", "nap", microseconds=50000)
    result = tool.json("diff", fast, slow, "--fail-above", "50%", status=1)
    mean = rows(result)["nap"]["mean_ns"]
    assert mean["verdict"] == "changed"
    assert mean["after"] == pytest.approx(tool.figures(slow).row("nap")["mean_ns"], abs=1)
    assert {"name": "nap", "figure": "mean"} in result["failures"]
    assert "nap: mean rose from" in tool("diff", fast, slow, "--fail-above", 50, status=1).stderr
    tool("diff", slow, fast, "--fail-above", 0)
    tool("diff", fast, slow, "--fail-above", 0, "--fail-on", "calls")
    tool("diff", fast, slow)


def test_a_recording_does_not_differ_from_itself(tool, record):
    only = record("only", "nap", "tick", "other")
    result = tool.json("diff", only, only, "--fail-above", 0)
    assert {(row[figure]["verdict"], row[figure]["percent"]) for row in result["probes"]
            for figure in ("calls", "mean_ns", "total_ns")} == {("noise", 0)}


def test_calls_and_probes_of_one_side(tool, record):
    first = record("first", "--count", "tick", "nap")
    second = record("second", "--count", "tick", "other", ticks=150)
    assert [line.split() for line in tool("diff", first, second).stdout.splitlines()[1:]] == [
        ["100", "150", "+50%", "tick"], ["20", "-", "only", "A", "nap"],
        ["-", "1", "only", "B", "other"]]
    tool("diff", first, second, "--fail-above", 50)
    tool("diff", first, second, "--fail-above", 49.9, status=1)


def test_several_runs_show_how_runs_vary(tool, record):
    runs = [record(f"run{ticks}", "--count", "tick", ticks=ticks) for ticks in (90, 110, 100, 140)]
    calls = rows(tool.json("diff", "--fail-above", 5, *runs[:2], "--", *runs[2:]))["tick"]["calls"]
    assert (calls["before"], calls["after"], calls["verdict"]) == (100, 120, "noise")
    assert "twice" in tool("diff", runs[0], runs[0], "--", runs[1], status=2).stderr
    assert "--" in tool("diff", *runs, status=2).stderr


def test_a_gate_with_nothing_to_judge_fails(tool, record):
    done = tool("diff", record("a", "nap"), record("b", "tick"), "--fail-above", 10, status=1)
    assert "nothing to judge" in done.stderr


def test_a_gate_fails_for_what_only_one_side_timed(tool, record):
    timed, counted = record("timed", "tick"), record("counted", "--count", "tick")
    assert "tick: called but not timed in B" in tool("diff", timed, counted).stderr
    assert "not timed in A" in tool.json("diff", counted, timed)["warnings"][0]
    assert "cannot judge" in tool("diff", timed, counted, "--fail-above", 10, status=1).stderr
    tool("diff", timed, counted, "--fail-above", 10, "--fail-on", "calls")
    mixed = tool("diff", "--fail-above", 10, timed, "--", timed, counted)
    assert "tick: not timed in 1 run of B" in mixed.stderr


def test_a_recording_against_the_probe_set(tool, record):
    before = record("before", "--count", "tick")
    tool("add", "--count", "prog", "tick")
    tool.execute("./prog", 0, 30)
    assert rows(tool.json("diff", before))["tick"]["calls"]["percent"] == -70
    assert rows(tool.json("diff", "--set", "default", before))["tick"]["calls"]["before"] == 30
