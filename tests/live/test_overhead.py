"""--max-overhead, and the warning without it."""
import json

import pytest

# It runs by the clock, so that the share of the probes is the same on any machine.
SOURCE = r"""
#include <stdio.h>
#include <time.h>
volatile long sink;
__attribute__((noipa)) void touch(void) { sink++; }
__attribute__((noipa)) void hot(void) { touch(); sink++; }
__attribute__((noipa)) void rare(void) { touch(); sink++; }
static long now_ms(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000 + t.tv_nsec / 1000000;
}
int main(void) {
    long start = now_ms();
    for (int round = 1; round <= 300; round++) {
        while (now_ms() < start + round * 5) hot();
        rare();
    }
    return 0;
}
"""
pytestmark = pytest.mark.host_only


def test_the_hottest_probe_is_dropped_and_the_rest_stay_exact(build, tool):
    # While `hot` takes nearly all the time, little work is left for the budget to be a share of.
    # So `rare` must be far below it, however few calls of `hot` a busy machine has time for.
    source = SOURCE.replace("round <= 300", "round <= 15").replace("round * 5", "round * 100")
    run = tool.profile(build.c(source), "hot", "rare", options=["--max-overhead", "2%"])
    assert run.counts("rare") == (15, 15) and run.row("rare")["calls_exact"]
    assert "overhead budget" in run.stderr
    assert "overhead budget" in str(run.row("hot"))


def test_a_generous_budget_drops_nothing(build, tool):
    run = tool.profile(build.c(SOURCE), "rare", options=["--max-overhead", "5"])
    assert run.counts("rare") == (300, 300)
    assert "overhead budget" not in run.stderr


def test_the_id_whose_records_are_ignored_stays_the_tools(build, tool):
    """Were the thread that samples the cost to end, one of the program's could get its id."""
    done = tool("run", "--max-overhead", "2%", build.c(SOURCE), "hot", "rare",
                "--", "sh", "-c", "./prog; ls /proc/$PPID/task")
    assert "overhead budget" in done.stderr
    assert len(done.stdout.split()) == 2


def test_the_thread_that_samples_the_cost_can_be_turned_off(build, tool):
    prog = build.c(SOURCE)
    command = ("--", "sh", "-c", "./prog; ls /proc/$PPID/task")
    assert len(tool("run", prog, "rare", *command).stdout.split()) == 2
    done = tool("run", "--no-cost-sampling", "-o", "rec", prog, "rare", *command)
    assert len(done.stdout.split()) == 1
    figures = tool.figures("rec")
    assert (figures.row("rare")["timed"], figures.report["warnings"]) == (300, [])
    manifest = json.loads((tool.directory / "rec/part-0/part.json").read_text())
    assert "calibration" in manifest and "pace_sampling" not in manifest
