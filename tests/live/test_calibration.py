"""Times are corrected, and measuring the correction leaves no trace. `make bench` says how well."""
import pytest

from support.machine import per_machine

SOURCE = r"""
#include <stdio.h>
__attribute__((noipa)) long child(long n) {
    __asm__ volatile("" : "+r"(n) : : "SAVED");
    return n + 1;
}
__attribute__((noipa)) long parent(long n) {
    for (int i = 0; i < 10; ++i) n = child(n);
    return n + 1;
}
int main(void) {
    long sum = 0;
    for (int i = 0; i < 3; ++i) sum += parent(i);
    printf("%ld\n", sum);
}
""".replace("SAVED", per_machine(x86_64="rbx", aarch64="x19"))
BENCH_ROWS = ["none", "entry", "entry_arguments", "entry_return", "entry_stepped",
              per_machine(x86_64="entry_ret_stepped", aarch64="entry_ret"), "library"]


def assert_corrected(figures):
    assert figures.counts("parent") == (3, 3)
    assert figures.counts("child") == (30, 30)
    assert figures.report["times"] == "corrected"
    assert figures.report["lost_events"] == 0
    assert figures.report["warnings"] == []
    assert figures.report["overhead_ns"] > 0
    for row in figures.report["probes"]:
        assert 0 <= row["total_ns"] < row["raw"]["total_ns"]


@pytest.mark.parametrize("exits", ["return", "sites"])
def test_a_run_corrects_its_times(build, tool, exits):
    app = build.c(SOURCE)
    assert_corrected(tool.profile(app, "parent", "child n", options=[f"--exits={exits}"]))


def test_overflowing_a_tiny_buffer_while_measuring_is_no_loss(build, tool):
    app = build.c(SOURCE)
    assert_corrected(tool.profile(app, "parent", "child", options=["--buffer-size=8K"]))


def test_a_set_can_correct_probes_of_kinds_that_it_began_without(build, tool):
    app = build.c(SOURCE)
    tool("add", "--count", app, "main")
    tool("add", app, "parent", "child")
    tool.execute(app)
    tool("del", "main")
    figures = tool.figures()
    figures.report["probes"] = [row for row in figures.report["probes"] if row["name"] != "main"]
    assert_corrected(figures)


def test_bench_measures_every_row(tool):
    found = tool.json("bench", "-d", "10ms")
    assert [row["name"] for row in found["rows"]] == BENCH_ROWS
    for row in found["rows"]:
        assert row["calls"] > 0 and row["p25_ns"] <= row["per_call_ns"] <= row["p75_ns"], row
    assert found["library"].endswith("libc.so.6")
    for kind in ("emulated", "stepped", "returning"):
        assert sum(found["calibration"][kind].values()) > 0


def test_bench_says_why_a_row_is_missing(tool):
    text = tool("bench", "-d", "10ms", env={"TMPDIR": "/no/such/directory"}).stdout
    assert "entry and return probe" in text
    assert "cannot make /no/such/directory/" in text


@pytest.mark.parametrize("duration", ["0", "soon", "2h"])
def test_bench_refuses_a_bad_duration(tool, duration):
    assert "up to 60 s" in tool("bench", "-d", duration, status=2).stderr
