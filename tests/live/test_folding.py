"""--keep: older records become figures, and nothing is counted twice or dropped unsaid."""
import json
import shutil

import pytest

from support import TOOL
from support.worker import ask, build_worker, start_worker

# `serve` and one span stay open throughout, and each `nest` is a recursion.
SERVER = r"""
#include <stdio.h>
#include <unistd.h>
volatile int sink;
__attribute__((noipa)) void take(long id) { sink++; }
__attribute__((noipa)) void give(long id) { sink--; }
__attribute__((noipa)) int nest(int n) { return n ? nest(n - 1) + sink++ : sink; }
__attribute__((noipa)) int work(int n) { if (n == 7) usleep(100000); return nest(2) + sink; }
__attribute__((noipa)) int serve(void) {
    int n = 0, count;
    while (scanf("%d", &count) == 1) {
        for (; count > 0; count--, n++) { take(n); work(n); if (n != 3) give(n); }
        puts("ok");
        fflush(stdout);
    }
    return n;
}
int main(void) { return serve() < 0; }
"""
PROBES = ("serve", "work n", "nest", "--span", "held=take..give by id", "--callers")
KEEP_BYTES = 256 << 10


def page_bytes(directory):
    return sum(file.stat().st_size for file in directory.rglob("*.pages"))


def test_folded_figures_equal_those_of_every_record(build, tool):
    prog = build.c(SERVER)
    tool("add", "--keep", "4M", prog, *PROBES)
    server = start_worker(tool, prog)
    for _ in range(3):
        ask(server, 600)
        tool("report")
    tool.finish(server)
    cached = tool.json("report")
    whole = tool.directory / "whole"
    shutil.copytree(tool.state / "sets/default/recording", whole)
    assert tool.json("report", whole)["probes"] == cached["probes"]
    for size in ("1M", "512K", "256K"):
        tool("add", "--keep", size, prog, *PROBES)
    tool("del", "--all")
    assert page_bytes(tool.state) <= KEEP_BYTES < page_bytes(whole) / 2

    for words in ((), ("--tree", "--slowest", 5, "--hist"),
                  ("--raw", "--sum", "n", "--every", "1s"),
                  ("--where", 'probe == "nest"', "--slowest", 3)):
        folded, expected = tool.json("report", *words), tool.json("report", whole, *words)
        assert folded["warnings"] == []
        for key in ("probes", "tree", "slowest", "spans"):
            assert folded.get(key) == expected.get(key)
        assert [each["probes"] for each in folded.get("intervals", []) if each["probes"]] == \
            [each["probes"] for each in expected.get("intervals", []) if each["probes"]]

    split = tool.json("report", "--by", "pid")
    assert split["answered_from_ns"] > 0 and "answered only from" in split["warnings"][0]
    trace = tool("trace", "--unfinished", "--format", "json")
    assert [json.loads(line)["args"] for line in trace.stdout.splitlines()] == [{"id": 3}]
    assert "answered only from" in trace.stderr

    checkpoint = tool.state / "sets/default/recording/part-0/folded.checkpoint"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-1] + b"?")
    assert "is damaged" in tool("report", "--tree", status=1).stderr
    checkpoint.unlink()
    assert tool.json("report", "--tree")["incomplete"]
    tool("reset")
    assert tool.json("report")["warnings"] == []


def test_a_folding_that_was_killed_before_it_dropped_pages_counts_nothing_twice(build, tool):
    prog = build_worker(build)
    tool("add", "--keep", "all", prog, "alpha")
    tool.execute(prog, 5000)
    tool("list")
    part = tool.state / "sets/default/recording/part-0"
    pages = {file: file.read_bytes() for file in part.glob("*.pages")}
    tool("add", "--keep", "64K", prog, "alpha")
    assert page_bytes(part) <= 64 << 10
    for file, contents in pages.items():
        file.write_bytes(contents)
    tool.execute(prog, 10)
    assert tool.figures().counts("alpha") == (5010, 5010)
    assert page_bytes(part) <= 64 << 10
    tool("del", "--all")


@pytest.mark.needs("prlimit")
def test_a_reader_with_few_descriptors_misses_nothing_that_it_folds(build, tool):
    prog = build_worker(build)
    tool("add", "--keep", "64K", prog, "alpha")
    tool.execute(prog, 30000)
    done = tool.execute("prlimit", "--nofile=100", TOOL, "report", "--format", "json")
    for report in (json.loads(done.stdout), tool.json("report")):
        assert report["warnings"] == [] and report["probes"][0]["timed"] == 30000
    tool("del", "--all")


def test_a_run_keeps_to_its_size(build, tool):
    run = tool.profile(build_worker(build), "alpha n", options=["--keep", "256K"],
                       command=["./prog", 20000])
    assert page_bytes(run.path) <= KEEP_BYTES
    assert run.counts("alpha") == (20000, 20000)
    assert run.row("alpha")["values"]["n"]["sum"] == sum(range(20000))
    assert "64K or more" in tool("add", "--keep", "4", "prog", "alpha", status=2).stderr


def test_folding_keeps_what_a_run_has_learnt_of_the_probes_cost(build, tool):
    done = tool("run", "-o", "rec", "--keep", "64K", "--format", "json", build_worker(build),
                "alpha", "--", "./prog", 20000)
    live, folded = json.loads(done.stderr), tool.json("report", "rec")
    assert folded["overhead_ns"] == live["overhead_ns"]
    assert folded["probes"] == live["probes"]


def test_a_set_of_the_first_release_is_folded_only_when_asked(build, tool):
    prog = build_worker(build)
    tool("add", "--keep", "all", prog, "alpha")
    marker = tool.state / "sets/default/recording/recording.json"
    marker.write_text(json.dumps(json.loads(marker.read_text()) | {"version": 1}))
    tool.execute(prog, 3000)
    assert len(tool.figures().trace) == tool.figures().calls["alpha"] == 3000
    assert json.loads(marker.read_text())["version"] == 1
    tool("add", "--keep", "64K", prog, "alpha")
    assert json.loads(marker.read_text())["version"] == 2  # which that release refuses
    assert tool.figures().counts("alpha") == (3000, 3000)
    tool("del", "--all")
