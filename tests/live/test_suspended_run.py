"""A run that is stopped from the terminal keeps nobody waiting, and leaves no probe in place."""
import fcntl
import mmap
import os
import signal

import pytest

from support import wait_until
from support.machine import state_of
from support.worker import SOURCE, ask, build_worker


class Job:
    """A run of `sh`, which takes its commands from the test."""

    def __init__(self, tool, *probes, command=("--", "sh")):
        self.shell, self.pid = tool.start_job("run", "-o", "rec", *probes, *command)

    def suspend(self, number=signal.SIGTSTP):
        os.killpg(self.pid, number)
        wait_until(lambda: state_of(self.pid) == "T", "the stop")

    def resume(self, tool):
        os.killpg(self.pid, signal.SIGCONT)
        wait_until(lambda: self.has_enabled_probes(tool), "the probes")

    @staticmethod
    def has_enabled_probes(tool):
        """The kernel plants breakpoints in any private mapping of a probed file."""
        with open(tool.directory / "prog", "rb") as file:
            with mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ) as mapped:
                return mapped[:] != file.read()


@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU])
def test_counting_goes_on_afterwards_and_is_marked(build, tool, number):
    job = Job(tool, build_worker(build), "--count", "alpha")
    assert ask(job.shell, "./prog 3") == "done"
    assert job.has_enabled_probes(tool)
    job.suspend(number)
    assert not job.has_enabled_probes(tool)
    job.resume(tool)
    assert ask(job.shell, "./prog 4") == "done"
    printed = tool.finish(job.shell).stderr
    assert "was suspended" in printed and "something else" not in printed
    assert "overflowed" not in printed
    row = tool.figures("rec").row("alpha")
    assert (row["calls"], row["calls_exact"]) == (7, False)


WAITER = """
#include <stdio.h>
__attribute__((noipa)) int serve(void) { puts("in"); fflush(stdout); return getchar() + 1; }
int main(void) { while (serve()) {} }
"""


def test_an_entry_is_not_paired_with_the_exit_of_a_later_call(build, tool):
    prog = build.c(WAITER)
    server = tool.spawn(prog)
    assert server.stdout.readline()
    job = Job(tool, "-p", server.pid, prog, "serve", command=())
    assert "Tracing" in job.shell.stderr.readline()
    ask(server, "")
    job.suspend()
    ask(server, "")
    job.resume(tool)
    ask(server, "")
    os.kill(job.pid, signal.SIGTERM)
    tool.finish(job.shell, status=None)
    # The last entry may come a moment before its own probe is back.
    assert tool.figures("rec").counts("serve") in [(2, 0), (1, 0)]


def test_a_command_that_is_stopped_before_its_exec_does_not_block_the_run(build, tool):
    prog = build_worker(build)
    (tool.directory / "rec").mkdir()
    recording = os.open(tool.directory / "rec", os.O_RDONLY)
    fcntl.flock(recording, fcntl.LOCK_EX)  # the run takes this just before it starts the command
    job = Job(tool, "--count", prog, "alpha")
    wait_until(lambda: job.has_enabled_probes(tool), "the probes")
    os.killpg(job.pid, signal.SIGTSTP)
    os.close(recording)
    job.suspend()
    job.resume(tool)
    assert ask(job.shell, "./prog 4") == "done"
    tool.finish(job.shell)
    assert tool.figures("rec").calls == {"alpha": 4}


def test_a_file_that_is_overwritten_meanwhile_gets_no_probes(build, tool):
    new = build.c(SOURCE, "-g -O0 -pthread", name="new")
    prog, other = build_worker(build), build_worker(build, "other")
    job = Job(tool, "--count", prog, "beta", "-x", other, "*")
    assert ask(job.shell, "./other 1 >/dev/null; ./prog 3") == "done"
    job.suspend()
    # With a lease left on the file, this would fail rather than wait.
    os.close(os.open(other, os.O_WRONLY | os.O_NONBLOCK))
    tool.execute("cp", new, other)
    assert tool.execute(other, 5).stdout == "done\n"
    job.resume(tool)
    assert ask(job.shell, "./other 5 && ./prog 4 >/dev/null") == "done"
    assert "other was opened to be overwritten" in tool.finish(job.shell).stderr
    rows = tool.figures("rec").report["probes"]
    assert sorted(row["calls"] for row in rows if row["name"] == "beta") == [1, 7]
