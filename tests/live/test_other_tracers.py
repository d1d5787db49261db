"""Unrelated tools that probe one instruction."""
import pytest

from support import TOOL
from support.worker import ask, attach, build_worker, start_worker


def test_the_times_are_said_to_include_another_tracers_cost(build, tool):
    prog = build_worker(build)
    worker = start_worker(tool, prog)
    first, second, other = (attach(tool, "-p", worker.pid, "-o", name, prog, function)
                            for name, function in (("a", "alpha"), ("b", "alpha"), ("c", "beta")))
    ask(worker, 3)
    for tracer in (other, first, second):
        tracer.terminate()
        tool.finish(tracer)
    warning = "another tracer also probes alpha, so the times include its cost"
    assert [tool.figures(name).report["warnings"] for name in "abc"] == [[warning], [warning], []]


@pytest.mark.root
def test_runs_with_private_copies_do_not_warn_of_each_other(build, tool):
    prog = build_worker(build)
    runs = [start_worker(tool, TOOL, "run", "--isolate", prog, "alpha") for _ in range(2)]
    for run in runs:
        ask(run, 3)
    for run in runs:
        assert "another tracer" not in tool.finish(run).stderr
