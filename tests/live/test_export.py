"""export: each format is read back, and held against the program and the trace."""
import json
import re
from collections import Counter
from decimal import Decimal

import pytest

from support import line_of
from support.sources import UCONTEXT_FIBERS

PROGRAM = r"""
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))

struct item { int id; };
static jmp_buf escape;
volatile long sink;

KEEP int leaf(int n, const char* text, unsigned long big) {
    sink = n + *text + big;  // the line
    return -n;
}
KEEP int outer(int n) { return leaf(n, "a \"%s\"\n", -1UL) + leaf(n + 1, "", 5) + 1; }
KEEP int peek(struct item* item) { sink++; return item ? item->id : 0; }
KEEP int jumper(void) { if (leaf(50, "j", 0)) longjmp(escape, 1); return sink; }
KEEP int catcher(void) { if (!setjmp(escape)) jumper(); return leaf(60, "c", 0) + 1; }
KEEP int quitter(void) { if (leaf(70, "q", 0)) _exit(0); return sink; }

static void* worker(void* unused) {
    pthread_setname_np(pthread_self(), "the worker");
    outer(30);
    return unused;
}

int main(void) {
    outer(10);
    usleep(200000);  // longer than a record's header can say
    pthread_t thread;
    pthread_create(&thread, 0, worker, 0);
    pthread_join(thread, 0);
    peek(&(struct item){7});
    peek(0);
    catcher();
    return quitter();
}
"""
LINE = f"prog.c:{line_of(PROGRAM, 'the line')}"
PROBES = ["leaf n text big $retval", "outer", "peek item->id", "jumper", "catcher", "quitter",
          f"line={LINE}"]
CALLS = {"leaf": 7, "outer": 2, "peek": 2, "jumper": 1, "catcher": 1, "quitter": 1, "line": 7}

# Each CPU has its own buffer. Only on a single CPU are the lost calls sure to be the first ones.
FLOOD = r"""
#define _GNU_SOURCE
#include <sched.h>
volatile int sink;
__attribute__((noipa)) int tick(int n) { return sink += n; }
int main(void) {
    cpu_set_t only = {0};
    CPU_SET(sched_getcpu(), &only);
    if (sched_setaffinity(0, sizeof only, &only)) return 1;
    for (int n = 0; n < 5000; n++) tick(n);
}
"""


@pytest.fixture
def recording(build, tool):
    return tool.profile(build.c(PROGRAM, "-g -O2 -pthread"), *PROBES)


def chrome(tool, *words):
    text = tool("export", *words, "--format", "chrome").stdout
    return json.loads(text, parse_float=Decimal)["traceEvents"]


def with_parents(events):
    """(slice, the name of the slice around it), failing where two overlap without nesting."""
    stacks = {}
    for event in sorted((each for each in events if each["ph"] == "X"),
                        key=lambda each: (each["ts"], -each["dur"])):
        stack = stacks.setdefault(event["tid"], [])
        while stack and stack[-1]["ts"] + stack[-1]["dur"] < event["ts"]:
            stack.pop()
        assert not stack or event["ts"] + event["dur"] <= stack[-1]["ts"] + stack[-1]["dur"]
        yield event, stack[-1]["name"] if stack else None
        stack.append(event)


def trace_cmd(tool, *source, options=()):
    """(thread, nanoseconds, event, text) for each line of trace-cmd's report, and all its text."""
    tool("export", *source, "-o", "trace.dat")
    done = tool.execute("trace-cmd", "report", "-t", *options)
    assert done.stderr == ""
    lines = re.findall(r"^ *(.*)-\d+ +\[\d+\] +(\d+)\.(\d{9}): (\w+): *(.*)$", done.stdout, re.M)
    return [(comm, int(whole + part), *rest) for comm, whole, part, *rest in lines], done.stdout


def test_chrome_has_every_call_at_its_time_with_its_values(tool, recording):
    events = chrome(tool, recording.path)
    calls = sorted((each for each in events if each["ph"] != "M"), key=lambda each: each["ts"])
    assert Counter(each["name"] for each in calls) == CALLS
    start_ns = recording.report["parts"][0]["start_ns"]
    assert Counter((each["name"], each["tid"], start_ns + each["ts"] * 1000)
                   for each in calls) == \
        Counter((each["probe"], each["tid"], each["time_ns"]) for each in recording.trace)
    assert {each["name"] for each in calls if each["ph"] == "i"} == {"line"}
    first = next(each["args"] for each in calls if each["name"] == "leaf")
    assert first.items() >= {"n": 10, "text": 'a "%s"\n', "big": str(2**64 - 1),
                             "$retval": -10}.items()
    assert {each["name"] for each in calls if "not timed" in each["args"]} == {"jumper", "quitter"}
    assert {each["args"]["name"] for each in events if each["name"] == "thread_name"} == \
        {"prog", "the worker"}
    assert [(each["args"]["n"], parent) for each, parent in with_parents(events)
            if each["name"] == "leaf"] == [
        (10, "outer"), (11, "outer"), (30, "outer"), (31, "outer"),
        (50, "jumper"), (60, "catcher"), (70, "quitter")]


def test_chrome_keeps_overlapping_calls_off_the_threads_track(build, tool):
    events = chrome(tool, tool.profile(build.c(UCONTEXT_FIBERS), "step").path)
    phases = Counter(each["ph"] for each in events)
    assert len(list(with_parents(events))) + phases["b"] == 6
    assert phases["b"] == phases["e"] > 0


def test_where_chooses_the_calls(tool, recording):
    events = chrome(tool, recording.path, "--where", "n >= 50")
    assert sorted(each["args"]["n"] for each in events if each["ph"] != "M") == [50, 60, 70]


def test_folded(tool, recording):
    def weights(*options):
        lines = tool("export", recording.path, "--format", "folded", *options).stdout.splitlines()
        return {chain: int(weight) for chain, weight in (line.rsplit(" ", 1) for line in lines)}

    assert weights("--weight", "calls") == {
        "outer": 2, "outer;leaf": 4, "outer;leaf;line": 4, "peek": 2,
        "catcher": 1, "catcher;leaf": 1, "catcher;leaf;line": 1,
        "catcher;jumper": 1, "catcher;jumper;leaf": 1, "catcher;jumper;leaf;line": 1,
        "quitter": 1, "quitter;leaf": 1, "quitter;leaf;line": 1}
    raw = tool.figures(recording.path, "--raw")
    times = weights("--raw")
    assert times["outer"] + times["outer;leaf"] == raw.row("outer")["total_ns"]


@pytest.mark.needs("trace-cmd")
def test_trace_cmd_reads_trace_dat(tool, recording):
    lines, _ = trace_cmd(tool, recording.path)
    assert [time for _, time, _, _ in lines] == sorted(time for _, time, _, _ in lines)
    assert Counter((event, time) for _, time, event, _ in lines if "__" not in event) == \
        Counter((each["probe"], each["time_ns"]) for each in recording.trace)

    def texts(name):
        return [text for _, _, event, text in lines if event == name]

    assert texts("leaf")[0] == rf'n=10 text="a \"%s\"\n" big={2**64 - 1}'
    assert [re.fullmatch(r"\$retval=(\S+) duration_ns=\d+", text)[1]
            for text in texts("leaf__return")] == ["-10", "-11", "-30", "-31", "-50", "-60", "-70"]
    assert texts("peek")[0] == "item->id=7"
    assert texts("peek")[1].startswith("item->id=<unavailable")
    assert (texts("jumper"), texts("jumper__return")) == (['untimed="never returned"'], [])
    assert [comm for comm, _, event, _ in lines if event == "outer"] == ["prog", "the worker"]

    lines, _ = trace_cmd(tool, recording.path, options=["-F", "leaf: n > 55"])
    assert [text.split()[0] for text in texts("leaf")] == ["n=60", "n=70"]


@pytest.mark.needs("trace-cmd")
def test_a_probe_set_with_lost_events(build, tool):
    program = build.c(FLOOD)
    tool("add", "--count", "--buffer-size", "16K", program, "tick n")
    tool.execute(program)
    lost = tool.figures().report["lost_events"]
    assert 0 < lost < 5000
    assert "lost" in tool("export", "-o", "out.json").stderr

    lines, text = trace_cmd(tool)
    assert "EVENTS DROPPED" in text
    assert Counter(event for _, _, event, _ in lines)["tick"] == 5000 - lost
    assert (lines[0][2], lines[-1][3]) == ("lost_events", "n=4999")
    events = chrome(tool)
    assert sum(each["name"] == "tick" for each in events) == 5000 - lost
    assert any(each.get("cat") == "lost" for each in events)


def test_a_failed_export_leaves_an_earlier_file_alone(tool, recording):
    earlier = tool.directory / "out.json"
    earlier.write_text("earlier")
    tool("export", "no-such-recording", "-o", earlier, status=1)
    assert earlier.read_text() == "earlier"
    tool("export", recording.path, "-o", earlier)
    assert earlier.stat().st_mode & 0o777 == 0o600
    assert json.loads(earlier.read_text())["traceEvents"]
    assert "--format" in tool("export", recording.path, status=2).stderr
    assert "add -o" in tool("export", recording.path, "--format", "trace.dat", status=2).stderr
    for kind in ("chrome", "folded", "trace.dat"):
        full = tool("export", recording.path, "--format", kind, "-o", "/dev/full", status=1)
        assert "No space left" in full.stderr
