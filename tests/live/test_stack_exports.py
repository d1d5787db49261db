"""Recorded callers and stacks, in CSV and in the exports."""
import csv
import json

import pytest

from support import line_of
from support.machine import BRANCH_PROTECTION

SOURCE = r"""
    #define KEEP __attribute__((noipa))
    volatile int sink;

    KEEP int leaf(int n) {
        return sink += n;  // in leaf
    }
    KEEP int helper(int n) { return leaf(n) + 1; }
    KEEP int middle(int n) { return helper(n) + 1; }
    KEEP int jumper(int n) { return leaf(n + sink); }
    KEEP int serve(int n) { return middle(n) + middle(n) + leaf(n) + jumper(n); }
    int main(void) { return serve(1) < 0; }
    """
PROBES = ["serve", "jumper", "leaf"]


def place(function):
    # Without a prologue, a function begins on the line of its first statement.
    marker = "in leaf" if function == "leaf" and not BRANCH_PROTECTION else f"int {function}("
    return f"{function} (prog.c:{line_of(SOURCE, marker)})"


def folded(tool, *words):
    lines = tool("export", *words, "--format", "folded").stdout.splitlines()
    return {chain: int(weight) for chain, weight in (line.rsplit(" ", 1) for line in lines)}


def table(tool, *recordings):
    return list(csv.DictReader(tool("trace", *recordings, "--format", "csv").stdout.splitlines()))


def test_csv_has_the_columns_of_what_any_part_recorded(build, tool):
    program = build.c(SOURCE)
    for name, options in {"plain": [], "callers": ["--callers"], "stack": ["--stack", 3]}.items():
        tool("run", "-o", name, *options, program, "leaf")
    assert list(table(tool, "plain")[0])[-1] == "call"
    assert list(table(tool, "callers")[0].items())[-1] == ("caller", place("helper"))
    rows = table(tool, "plain", "callers", "stack")
    assert [(row["caller"], row["stack"], row["stack_stopped"]) for row in rows[::4]] == [
        ("", "", ""), (place("helper"), "", ""),
        (place("helper"), "; ".join(map(place, ["leaf", "helper", "middle"])),
         "more frames than --stack asked for")]


def test_chrome_slices_have_them_as_arguments(build, tool):
    path = tool.profile(build.c(SOURCE), "leaf", options=["--stack", 3]).path
    events = json.loads(tool("export", path, "--format", "chrome").stdout)["traceEvents"]
    assert events[0]["args"].items() >= {
        "called from": place("helper"),
        "call stack": [place("leaf"), place("helper"), place("middle")],
        "stack stopped": "more frames than --stack asked for"}.items()


@pytest.mark.needs("trace-cmd")
def test_trace_dat_has_the_caller(build, tool):
    path = tool.profile(build.c(SOURCE), "leaf", options=["--callers"]).path
    tool("export", path, "-o", "trace.dat")
    assert tool.execute("trace-cmd", "report").stdout.count(f'caller="{place("helper")}"') == 2


@pytest.mark.parametrize("options, top, between", [
    (["--stack", 4], None, "middle;helper"),
    (["--stack", 2], "...;main", "...;helper"),
    (["--callers"], "main", "...;helper")])
def test_folded_calls_hang_below_the_probed_call_around_them(build, tool, options, top, between):
    path = tool.profile(build.c(SOURCE), *PROBES, f"line=prog.c:{line_of(SOURCE, 'in leaf')}",
                        options=options).path
    calls = folded(tool, path, "--weight", "calls")
    serve = min(calls, key=len)
    # What the C library's frames are called depends on its debug file.
    assert serve == f"{top};serve" if top else serve.endswith(";main;serve")
    assert {chain.removeprefix(serve): count for chain, count in calls.items()} == {
        "": 1, ";leaf": 1, ";leaf;line": 1, ";jumper": 1, ";jumper;leaf": 1,
        ";jumper;leaf;line": 1, f";{between};leaf": 2, f";{between};leaf;line": 2}
    assert sum(folded(tool, path, "--raw").values()) == \
        tool.figures(path, "--raw").row("serve")["total_ns"]
    assert folded(tool, path, "--weight", "calls", "--no-stacks")["serve;leaf"] == 3


def test_a_whole_stack_begins_at_the_start_of_the_process(build, tool):
    path = tool.profile(build.c(SOURCE), "leaf n", options=["--stack", 32]).path
    calls = folded(tool, path, "--weight", "calls", "--where", "n == 1")
    assert all(chain.startswith("_start;") for chain in calls)
    assert {chain.split(";main;")[1]: count for chain, count in calls.items()} == \
        {"serve;middle;helper;leaf": 2, "serve;leaf": 1}
