"""--every, --wall-clock, and times that count back from the end."""
import csv
import datetime
import json
from collections import Counter

from support.worker import ask, build_worker, start_worker

PACED = r"""
#include <unistd.h>
__attribute__((noipa)) int step(int n) { return usleep(n == 30 ? 50000 : 1000) + n % 2; }
int main(void) { for (int n = 0; n < 60; n++) step(n); }
"""
EVERY_NS = 20_000_000


def calls_in(intervals):
    return sum(row["calls"] for each in intervals for row in each["probes"])


def test_a_call_lies_where_it_began(build, tool):
    run = tool.profile(build.c(PACED), "step n $retval")
    start = run.report["parts"][0]
    report = tool.json("report", run.path, "--every", "20ms", "--by", "$retval", "--sum", "n")
    calls, sums = Counter(), Counter()
    for call in run.trace:
        cell = (call["time_ns"] - start["start_ns"]) // EVERY_NS, call["args"]["$retval"]
        calls[cell] += 1
        sums[cell] += call["args"]["n"]
    intervals = report["intervals"]
    assert [each["start_ns"] for each in intervals] == [n * EVERY_NS for n in range(len(intervals))]
    rows = {(place, row["by"]["$retval"]): row
            for place, each in enumerate(intervals) for row in each["probes"]}
    assert {cell: row["calls"] for cell, row in rows.items()} == calls
    assert {cell: row["sums"]["n"] for cell, row in rows.items()} == sums
    assert not any(each["incomplete"] for each in intervals)
    assert run.row("step")["p999_ns"] == run.row("step")["max_ns"]

    table = tool("report", run.path, "--every", "20ms", "--fields", "calls,p999", "--format", "csv")
    assert sum(int(row["calls"]) for row in csv.DictReader(table.stdout.splitlines())) == 60

    first = datetime.datetime.fromtimestamp(start["start_wall_ns"] // 10**9, datetime.timezone.utc)
    text = tool("report", run.path, "--every", "1h", "--wall-clock", env={"TZ": "UTC"}).stdout
    assert text.splitlines()[1].startswith(f"{first:%F %T}.")
    trace = tool("trace", run.path, "--wall-clock", "--format", "json").stdout
    call = json.loads(trace.splitlines()[0])
    assert call["wall_ns"] - start["start_wall_ns"] == call["time_ns"] - start["start_ns"]

    back_ns = start["start_ns"] + run.report["elapsed_ns"] - run.trace[40]["time_ns"]
    assert tool.json("report", run.path, "--since", f"-{back_ns}ns")["probes"][0]["calls"] == 20
    assert "has not ended" in tool("run", "--since", "-1s", "prog", "step", status=2).stderr


def test_intervals_with_lost_records_are_marked(build, tool):
    prog = build_worker(build)
    tool("add", "--buffer-size", "64K", prog, "alpha")
    tool.execute(prog, 20000)
    report = tool.json("report", "--every", "1ms")
    assert sum(each["lost_events"] for each in report["intervals"]) <= report["lost_events"]
    assert report["intervals"][0]["incomplete"] and report["read_every_ns"] > 0
    assert "report every " in tool("report").stdout
    [whole] = tool.json("report", "--every", "1h")["intervals"]
    assert not whole["probes"][0]["calls_exact"]
    assert " lost)" in tool("report", "--every", "1h").stdout
    tool("del", "--all")


def test_a_followed_set_prints_intervals_as_they_come(build, tool):
    prog = build_worker(build)
    tool("add", prog, "alpha")
    worker = start_worker(tool, prog)
    follower = tool.start("report", "--follow", "--every", "100ms", "--format", "json")
    ask(worker, 7)
    seen = 0
    while seen < 7:
        seen += calls_in([json.loads(follower.stdout.readline())])
    assert seen == 7
    tool("del", "--all")
    assert "has ended" in tool.finish(follower).stderr


def test_a_run_prints_intervals_as_they_come(build, tool):
    run = tool.start("run", "--every", "100ms", "--format", "json", build_worker(build), "alpha")
    ask(run, 7)
    seen = 0
    while seen < 7:
        seen += calls_in([json.loads(run.stderr.readline())])
    ask(run, 2)
    run.stdin.close()
    printed, report = run.stderr.read().split('{"schema"')
    assert seen + calls_in(map(json.loads, printed.splitlines())) == 9
    assert calls_in(json.loads('{"schema"' + report)["intervals"]) == 9
