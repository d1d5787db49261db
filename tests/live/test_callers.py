"""--callers splits calls and time by the place that made them."""
import json

import pytest

from support.programs import line_of

SOURCE = r"""
    #include <stdlib.h>
    #include <unistd.h>
    #define KEEP __attribute__((noinline))
    volatile int sink;

    KEEP void leaf(int microseconds) {
        if (microseconds) usleep(microseconds);
        sink++;  // in leaf
    }
    static inline __attribute__((always_inline)) void helper(void) {
        leaf(0);  // from helper
        sink++;
    }
    KEEP void quick(void) {
        leaf(0);  // from quick
        sink++;
    }
    KEEP void slow(void) {
        leaf(20000);  // from slow
        sink++;
    }
    KEEP int fib(int n) {
        sink++;
        return n < 2 ? n : fib(n - 1) + fib(n - 2);  // from fib
    }
    KEEP int compare(const void* a, const void* b) { return *(int*)a - *(int*)b; }

    int main(void) {
        for (int i = 0; i < 5; i++) quick();
        slow();
        helper();  // helper's copy
        sink = fib(10);  // from main
        int pair[] = {2, 1};
        qsort(pair, 2, sizeof(int), compare);
        return 0;
    }
    """


def place(function, marker):
    return f"{function} (prog.c:{line_of(SOURCE, marker)})"


LEAF_CALLERS = {place("quick", "from quick"): 5, place("slow", "from slow"): 1,
                place("helper", "from helper"): 1}


def callers(figures, name):
    return {entry["caller"]: entry["calls"] for entry in figures.row(name)["callers"]}


@pytest.mark.parametrize("flags", ["-g -O0", "-g -O2", "-g -O2 -no-pie", "-g -O2 -static"])
def test_calls_and_time_are_split_by_caller(build, tool, flags):
    run = tool.profile(build.c(SOURCE, flags), "leaf", options=["--callers"])
    assert callers(run, "leaf") == LEAF_CALLERS
    row = run.row("leaf")
    totals = [entry["total_ns"] for entry in row["callers"]]
    assert totals == sorted(totals, reverse=True)
    assert sum(totals) == pytest.approx(row["total_ns"], abs=100_000)
    [slow] = [entry for entry in row["callers"] if entry["function"] == "slow"]
    assert slow["line"] == line_of(SOURCE, "from slow") and slow["total_ns"] > 15_000_000
    assert f"  {place('quick', 'from quick')}\n" in run.stderr


@pytest.mark.parametrize("option", ["--count", "--exits=sites", "--exits=return"])
def test_every_kind_of_site_has_its_caller(build, tool, option):
    line = f"prog.c:{line_of(SOURCE, 'in leaf')}"
    run = tool.profile(build.c(SOURCE), "leaf", line, "leaf%return", options=["--callers", option])
    assert [callers(run, name) for name in run.calls] == [LEAF_CALLERS] * 3


def test_an_inlined_copy_is_called_by_its_host(build, tool):
    run = tool.profile(build.c(SOURCE), "helper", options=["--callers"])
    assert callers(run, "helper") == {place("main", "helper's copy"): 1}


def test_recursion_adds_to_a_callers_total_once(build, tool):
    run = tool.profile(build.c(SOURCE, "-g -O0"), "fib", options=["--callers"])
    assert callers(run, "fib") == {place("main", "from main"): 1, place("fib", "from fib"): 176}
    [row] = tool.json("report", run.path, "--raw")["probes"]
    assert all(entry["total_ns"] <= row["total_ns"] for entry in row["callers"])


def test_a_probe_set_names_the_callers_of_a_process_that_is_gone(build, tool):
    program = build.c(SOURCE)
    tool("add", "--callers", program, "leaf", "compare")
    tool.execute(program)
    figures = tool.figures()
    assert callers(figures, "leaf") == LEAF_CALLERS
    assert ["/libc" in entry["binary"] for entry in figures.row("compare")["callers"]] == [True]


def test_adding_again_with_callers_takes_effect(build, tool):
    program = build.c(SOURCE)
    tool("add", program, "leaf")
    tool("add", "--callers", program, "leaf")
    tool.execute(program)
    assert {record["caller"] for record in tool.figures().trace} == set(LEAF_CALLERS)


def test_the_caller_is_a_key_and_a_condition(build, tool):
    run = tool.profile(build.c(SOURCE), "leaf", options=["--callers"])
    for words in (["--by", "caller"], ["--callers"]):
        rows = tool.json("report", run.path, *words)["probes"]
        assert {row["caller"]: row["calls"] for row in rows} == LEAF_CALLERS
    slow = place("slow", "from slow")
    [line] = tool("trace", run.path, "--where", f"caller == {json.dumps(slow)}").stdout.splitlines()
    assert line.endswith(f"  from {slow}")


def test_without_debug_information_a_caller_is_an_offset(build, tool):
    run = tool.profile(build.c(SOURCE, "-O2"), "leaf", options=["--callers"])
    assert sorted(text.split("+0x")[0] for text in callers(run, "leaf")) == [
        "main (prog", "quick (prog", "slow (prog"]


def test_asking_for_callers_that_were_not_recorded(build, tool):
    run = tool.profile(build.c(SOURCE), "leaf")
    assert "callers" not in run.row("leaf")
    assert "give --callers to" in tool("report", run.path, "--callers", status=2).stderr


def test_the_tables_of_callers_give_way_to_a_particular_question(build, tool):
    run = tool.profile(build.c(SOURCE, "-g -O0"), "leaf", options=["--stack", "4", "--by", "tid"])

    def report(*options):
        return tool("report", run.path, *options).stdout

    assert "Callers of leaf" in run.stderr and "Callers of leaf" in report()
    assert "allers" not in report("--no-callers") and "Stacks" not in report("--no-callers")
    for question in (["--by", "tid"], ["--tree"], ["--fields", "calls,name"]):
        assert "The callers are left out" in report(*question)
        assert " of leaf" not in report(*question)
        assert "Stacks of leaf" in report(*question, "--all")
