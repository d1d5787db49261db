"""What a chosen call did, and where its time went."""
import json
import re

import pytest

SOURCE = r"""
    #include <unistd.h>
    #define KEEP __attribute__((noipa))
    volatile long sink;
    KEEP void step(int n) { sink += n; sink++; }
    KEEP void nap(int n) { usleep(2000); sink++; }
    KEEP int serve(int id) { step(id); if (id == 2) nap(id); step(-id); return id; }
    int main(void) { for (int id = 1; id <= 3; id++) serve(id); step(0); }
"""
CHOSEN = ("--where", "$retval == 2", "--with-children")


@pytest.fixture
def rec(build, tool):
    probes = ("main", "serve id $retval", "step n", "nap", "step%return")
    return tool.profile(build.c(SOURCE), *probes, options=("--off-cpu",)).path


def test_a_call_that_is_chosen_at_its_end_brings_those_inside_it(tool, rec):
    lines = tool("trace", rec, *CHOSEN).stdout.splitlines()
    assert [re.sub(r"^ *\S+ +\d+    |  <?[\d.]+ \w?s$", "", line).split("%")[0].rstrip()
            for line in lines if "%return" not in line] == [
        "serve(id=2) = 2", "  step(n=2)", "  nap()", "  step(n=-2)"]
    assert ["%return" in line for line in lines] == [False, False, True, False, False, True]
    assert tool.figures(rec, *CHOSEN).calls == {
        "main": 0, "serve": 1, "step": 2, "nap": 1, "step%return": 2}
    events = json.loads(tool("export", rec, "--format", "chrome", *CHOSEN).stdout)["traceEvents"]
    assert sorted(event["name"] for event in events if event["ph"] == "X") == [
        "nap", "serve", "step", "step"]


def test_the_slowest_calls_list_their_children(tool, rec):
    options = ("--slowest", 1, "--where", "id == 2", "--with-children")
    [call] = tool.json("report", rec, *options)["slowest"]
    children = {child["name"]: child["calls"] for child in call["children"]}
    assert (children["nap"], children["step"]) == (1, 2)
    assert "step, 2 calls" in tool("report", rec, *options, "--off-cpu").stdout


def test_each_call_has_its_own_time_off_the_cpu(tool, rec):
    figures = tool.figures(rec, "--raw", "--where", 'probe == "nap" && blocked > 0')
    [call] = figures.trace
    assert call["running_ns"] + call["blocked_ns"] + call["waiting_ns"] == call["duration_ns"]
    text = tool("trace", rec, "--off-cpu").stdout
    assert re.search(r"nap\(\) .*\(running .*, blocked .*, waiting ", text)
    heading = tool("trace", rec, "--off-cpu", "--format", "csv").stdout.splitlines()[0]
    assert heading.endswith(",call,running_ns,blocked_ns,waiting_ns,id,$retval,n")


def test_a_run_chooses_as_it_goes(build, tool):
    printed = tool("run", "-q", "--trace", "--off-cpu", "--where", "$retval == 2 && blocked > 0",
                   "--with-children", build.c(SOURCE), "serve id $retval", "step n").stderr
    assert re.findall(r"\w+\(\w+=-?\d\)", printed) == ["serve(id=2)", "step(n=2)", "step(n=-2)"]
