"""The probes come out although nobody reads what the tool prints."""
import contextlib
import json
import os
import signal
import termios

import pytest

from support import TOOL, leftovers, machine, wait_until
from support.worker import ask, build_worker, start_worker


class FullPipe:
    """A pager that has stopped reading, so that even the first write blocks."""

    def __init__(self):
        self.reader, self.writer = os.pipe()
        os.set_blocking(self.writer, False)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(self.writer, b"\n" * 4096)
        os.set_blocking(self.writer, True)

    def read(self):
        os.close(self.writer)
        with open(self.reader) as pipe:
            return pipe.read().strip()


def await_start(tool):
    wait_until((tool.directory / "rec/part-0").exists, "the recording")


def await_removal(tool):
    wait_until(lambda: leftovers.held_by(tool) == ([], []), "the removal of the probes")


def test_the_time_runs_out_and_the_output_is_whole_later(build, tool):
    prog = build_worker(build)
    worker = start_worker(tool, prog)
    ask(worker, "spin")
    pager = FullPipe()
    run = tool.start("run", "--trace", "-d", "0.3", "-p", worker.pid, "-o", "rec", prog, "alpha n",
                     "--where", "duration < 999 || n >= 0", stderr=pager.writer)
    await_start(tool)
    await_removal(tool)
    assert pager.read().count(" alpha(n=") == tool.figures("rec").calls["alpha"]
    tool.finish(run)


def test_no_call_is_lost_to_a_pager_and_the_commands_end_is_seen(build, tool):
    prog = build_worker(build)
    pager = FullPipe()
    run = tool.start("run", "--trace", "--format", "json", prog, "alpha", "--", prog, 3000,
                     stderr=pager.writer)
    assert run.stdout.readline() == "done\n"
    await_removal(tool)
    *calls, table = pager.read().split("\n", 3000)
    assert [json.loads(call)["probe"] for call in calls] == ["alpha"] * 3000
    assert json.loads(table)["probes"][0]["calls"] == 3000
    tool.finish(run)


@pytest.mark.parametrize("attached", [True, False])
def test_sigterm_removes_the_probes_and_ends_the_tool(build, tool, attached):
    prog = build_worker(build)
    worker = start_worker(tool, prog)
    pager = FullPipe()
    run = tool.start("run", "--trace", "-o", "rec", *["-p", worker.pid] * attached, prog, "alpha",
                     stderr=pager.writer)
    await_start(tool)
    ask(worker if attached else run, 10)
    run.terminate()
    run.wait()
    tool.finish(run, status=128 + signal.SIGTERM)
    assert leftovers.held_by(tool) == ([], [])
    assert pager.read() == ""


@pytest.mark.host_only
def test_top_on_a_stopped_terminal(build, tool):
    prog = build_worker(build)
    worker = start_worker(tool, prog)
    screen, terminal = os.openpty()
    top = tool.spawn(TOOL, "top", "-p", worker.pid, "-o", "rec", prog, "alpha",
                     env={"TERM": "xterm"}, stdin=terminal, stdout=terminal, stderr=terminal)
    await_start(tool)
    (instance,) = leftovers.held_by(tool)[1]
    tracing_on = machine.TRACEFS / "instances" / instance / "tracing_on"
    wait_until(lambda: tracing_on.read_text() == "1\n", "the start of tracing")
    termios.tcflow(terminal, termios.TCOOFF)
    os.write(screen, b"c")  # a key, so that it redraws
    ask(worker, 4)
    tool.finish(worker)
    await_removal(tool)
    termios.tcflow(terminal, termios.TCOON)
    tool.finish(top)
    os.close(terminal)
    os.close(screen)
    assert tool.figures("rec").calls == {"alpha": 4}
