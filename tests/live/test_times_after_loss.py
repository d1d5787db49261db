"""After lost events, no view shows a total or a maximum as though it were whole."""
import csv
import json
import os
import re

import pytest

SOURCE = r"""
#include <unistd.h>
volatile int sink;
__attribute__((noipa)) void step(int i) { if (i == 0) usleep(20000); sink++; }
int main(void) { for (int i = 0; i < 3000; i++) step(i); }
"""


@pytest.fixture
def prog(build, tool):
    """Has been run under a set whose buffer lost its one slow call."""
    built = build.c(SOURCE, "-g -O2")
    tool("add", "--callers", "--buffer-size", "16K", built, "step i")
    # On a second CPU the later records would not overwrite those of that call.
    tool.execute(built, preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]))
    return built


def test_the_tables_mark_sums_and_the_maximum(prog, tool):
    def marks(*words):
        return tool("report", *words).stdout.splitlines()[1].count(">=")

    assert marks("--fields", "total,self,max") == 3
    assert marks("--fields", "calls,mean,p99") == 0
    assert marks("--fields", "total,max", "--by", "tid") == 2
    assert marks("--tree") == 3
    text = tool("report", "--slowest", 1).stdout
    assert re.search(r"CALLER\n *>=.* >=[\d,]+  main", text)
    assert "The slowest of the calls whose records survived" in text
    assert re.search(r"i  last 2999, .*; only of the [\d,]+ recorded", text)


def test_json_and_csv_say_that_times_are_not_exact(prog, tool):
    report = tool.json("report", "--tree")
    [row] = report["probes"]
    assert (row["calls"], row["calls_exact"], row["times_exact"]) == (3000, True, False)
    assert row["values"]["i"]["of_all_calls"] is False
    for part in report["tree"] + row["callers"]:
        assert (part["calls_exact"], part["times_exact"]) == (False, False)
    for fields in ([], ["--fields", "name,max"]):
        [line] = csv.DictReader(tool("report", "--format", "csv", *fields).stdout.splitlines())
        assert line["times_exact"] == "false"


def test_diff_and_the_exports_carry_the_mark(prog, tool):
    # The corrected time of so short a function may be 0, and then it has no line.
    assert tool("export", "--format", "folded", "--raw").stdout.startswith("[records are missing];")
    chrome = json.loads(tool("export", "--format", "chrome").stdout)
    assert chrome["otherData"]["times_exact"] is False
    page = tool("report", "--html", "-").stdout.replace(" ", "")
    assert '"someTimes":true' in page and '"onlyOf":' in page
    assert re.search(r'"total":{"value":\d+,"mark":">="', page)
    tool("del", "--all")
    whole = tool.profile(prog, "step").path
    assert tool.figures(whole).row("step")["times_exact"]
    [row] = tool.json("diff", whole)["probes"]
    assert (row["times_exact"], row["total_ns"]["after_exact"]) == (False, False)
    assert tool("diff", whole).stdout.splitlines()[1].count(">=") == 1
    assert row["mean_ns"]["after_exact"] is False
    assert "the mean of only some calls" in tool("diff", whole).stdout
