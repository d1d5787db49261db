"""`goroutine` is the number that Go's tracebacks show, which is never used twice."""
import pytest

from support import line_of

SOURCE = """
    package main

    import (
        "os"
        "runtime"
    )

    var total int

    //go:noinline
    func step(n int) {
        total += n // adds
    }

    //go:noinline
    func work(steps int) {
        for i := 0; i < steps; i++ {
            step(i)
            runtime.Gosched()
        }
    }

    func main() {
        done := make(chan bool)
        for steps := 1; steps <= 4; steps++ { // each may get the memory of the one before
            go func(steps int) {
                work(steps)
                trace := make([]byte, 30)
                os.Stderr.Write(append(trace[:runtime.Stack(trace, false)], '\\n'))
                done <- true
            }(steps)
            <-done
        }
    }
"""


def steps_by_goroutine(run):
    ids = [int(line.split()[1]) for line in run.stderr.splitlines() if line.startswith("goroutine")]
    return dict(zip(ids, [1, 2, 3, 4], strict=True))


def calls_by_goroutine(tool, run, *options):
    rows = tool.json("report", run.path, "--by", "goroutine", *options)["probes"]
    return {row["goroutine"]: row["calls"] for row in rows}


@pytest.mark.parametrize("flags, options", [("", []), ("-ldflags='-s -w'", ["--count"])])
def test_calls_split_by_goroutine(any_go, tool, flags, options):
    run = tool.profile(any_go(SOURCE, flags), "main.step", options=options)
    expected = steps_by_goroutine(run)
    assert calls_by_goroutine(tool, run) == expected
    last = list(expected)[-1]
    assert calls_by_goroutine(tool, run, "--where", f"goroutine == {last}") == {last: 4}
    assert run.trace[-1]["goroutine"] == last


def test_lines_callees_and_spans_have_their_goroutine(build, tool):
    run = tool.profile(build.go(SOURCE), "main.work steps", f"prog.go:{line_of(SOURCE, 'adds')}",
                       options=["--callees", "1", "--span", "one=main.step..main.step%return"])
    expected = steps_by_goroutine(run)
    for pattern in ("prog.go:*", "*main.step (*", "one"):
        assert calls_by_goroutine(tool, run, "--where", f'probe ~ "{pattern}"') == expected
    inside = 'probe ~ "prog.go:*" && outer(steps) == 3'
    assert list(calls_by_goroutine(tool, run, "--where", inside).values()) == [3]


def test_other_programs_have_none(build, tool):
    run = tool.profile(build.c("int main() {}", "-O0"), "main")
    assert "no probe recorded one" in tool("report", run.path, "--by", "goroutine", status=2).stderr
