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


def check_rare(run):
    """On a busy machine, a call may be held up while the hot probe is taken out."""
    row = run.row("rare")
    assert (row["calls"], row["calls_exact"]) == (300, True)
    assert row["timed"] + row.get("untimed", {}).get("disturbed", 0) == 300


def test_the_hottest_probe_is_dropped_and_the_rest_stay_exact(build, tool):
    run = tool.profile(build.c(SOURCE), "hot", "rare", options=["--max-overhead", "5%"])
    check_rare(run)
    assert "overhead budget" in run.stderr
    assert "overhead budget" in str(run.row("hot"))


def test_hits_that_the_kernel_filters_out_count_too(build, tool):
    source = SOURCE.replace("void hot(void)", "void hot(int n)").replace(") hot();", ") hot(1);")
    done = tool("run", "--count", "--filter", "n == 2", "--max-overhead", "10",
                build.c(source, "-g -O0"), "hot", "rare")
    assert "hot: partial: stopped" in done.stderr
    assert "rare: partial" not in done.stderr


def test_among_many_probes_only_the_neighbours_are_defined_again(build, tool):
    idle = "".join(f"__attribute__((noipa)) void idle{n}(void) {{ touch(); sink++; }}\n"
                   for n in range(600))
    run = tool.profile(build.c(SOURCE + idle, "-O1"), "hot", "rare", "idle*",
                       options=["--max-overhead", "10"])
    check_rare(run)
    manifest, = tool.directory.glob("*/part-0/part.json")
    generations = json.loads(manifest.read_text())["generations"]
    replaced = [len(one["sites"]) for one in generations if "disabled_ns" in one]
    assert len(replaced) == 1 and replaced[0] <= 512


def test_a_probe_is_dropped_from_a_file_that_a_new_build_has_replaced(build, tool):
    replace = 'fclose(fopen("new", "w")); rename("new", "prog"); long start ='
    done = tool("run", "--max-overhead", "5", build.c(SOURCE.replace("long start =", replace)),
                "hot", "rare")
    assert "hot: partial: stopped" in done.stderr
    assert "go on costing time" not in done.stderr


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
