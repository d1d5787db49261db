"""A run leaves nothing behind whatever signal it gets, and works under a small stack limit."""
import os
import resource
import signal

import pytest

from support import TOOL, leftovers
from support.worker import ask, attach, build_worker, start_worker

FATAL = [signal.SIGPROF, signal.SIGIO, signal.SIGPWR, signal.SIGVTALRM, signal.SIGSTKFLT,
         signal.SIGSYS, signal.SIGABRT, signal.SIGTRAP, signal.SIGUSR2, signal.SIGRTMIN,
         signal.SIGRTMAX]


@pytest.mark.parametrize("number", FATAL)
def test_a_fatal_signal_ends_an_attachment_in_good_order(build, tool, number):
    prog = build_worker(build)
    worker = start_worker(tool, prog)
    tracer = attach(tool, "-p", worker.pid, prog, "alpha")
    ask(worker, 3)
    tracer.send_signal(number)
    assert "alpha" in tool.finish(tracer).stderr
    assert leftovers.held_by(tool) == ([], [])


@pytest.mark.parametrize("number", [signal.SIGRTMIN + 3, signal.SIGPROF])
def test_a_fatal_signal_is_passed_to_the_command(build, tool, number):
    run = start_worker(tool, TOOL, "run", build_worker(build), "alpha")
    run.send_signal(number)
    run.wait()
    assert "No probe was hit" in tool.finish(run, status=128 + number).stderr
    assert leftovers.held_by(tool) == ([], [])


def test_the_c_librarys_own_signals_change_nothing(build, tool):
    run = start_worker(tool, TOOL, "run", "-o", "rec", build_worker(build), "alpha")
    for number in range(32, signal.SIGRTMIN):
        os.kill(run.pid, number)
    ask(run, 2)
    tool.finish(run)
    assert tool.figures("rec").calls == {"alpha": 2}


def test_under_a_small_stack_limit_which_the_command_keeps(build, tool):
    prog = build_worker(build)
    limit = (128 << 10, 128 << 10)
    done = tool("run", "-o", "rec", "--stack", 4, prog, "alpha n $retval", "--",
                "sh", "-c", f"ulimit -s; {prog} 5",
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_STACK, limit))
    assert done.stdout.split() == ["128", "done"]
    assert tool.figures("rec").counts("alpha") == (5, 5)
