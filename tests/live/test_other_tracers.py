"""Unrelated tools that probe one instruction."""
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
