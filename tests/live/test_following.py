"""A command that follows a probe set keeps no other command out, and its cost stays flat."""
import fcntl
import json
import os
import signal
import sys
from pathlib import Path

import pytest

from support import IN_GUEST, TOOL, leftovers, wait_until
from support.machine import state_of
from support.worker import ask, build_worker, start_worker

HOLD_THE_LOCK = """
import fcntl, os, sys
fcntl.flock(os.open(sys.argv[1], os.O_RDONLY), fcntl.LOCK_EX)
print(flush=True)
sys.stdin.read()
"""


def is_locked(tool):
    directory = os.open(tool.state / "sets/default", os.O_RDONLY)
    try:
        fcntl.flock(directory, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return False
    except BlockingIOError:
        return True
    finally:
        os.close(directory)


def hold_the_lock(tool):
    holder = tool.spawn(sys.executable, "-c", HOLD_THE_LOCK, tool.state / "sets/default")
    assert holder.stdout.readline()
    return holder


def test_ctrl_z_never_stops_a_command_that_has_the_lock(build, tool):
    tool("add", build_worker(build), "alpha")
    shell, follower = tool.start_job("trace", "--follow")
    for _ in range(3):
        os.kill(follower, signal.SIGCONT)
        while not is_locked(tool):  # a pause would miss the moment
            assert shell.poll() is None
        os.kill(follower, signal.SIGTSTP)
        wait_until(lambda: state_of(follower) == "T")
        assert not is_locked(tool)
    tool("del", "--all")
    os.kill(follower, signal.SIGCONT)
    tool.finish(shell)


def test_a_reader_that_waits_for_its_pager_does_not_have_the_lock(build, tool):
    prog = build_worker(build)
    tool("add", prog, "alpha n")
    tool.execute(prog, 5000)
    reader = tool.start("trace", "--follow")
    assert reader.stdout.readline()
    tool("reset")
    tool("del", "--all")
    assert "The probe set has ended" in tool.finish(reader).stderr


@pytest.mark.parametrize("words", ["report", "list", "reset", "del --all"])
def test_a_wait_names_the_process(build, tool, words):
    tool("add", build_worker(build), "alpha")
    holder = hold_the_lock(tool)
    waiter = tool.start(*words.split())
    assert f"process {holder.pid} (" in waiter.stderr.readline()
    tool.finish(holder)
    tool.finish(waiter)


def test_del_all_disables_the_probes_even_past_a_stopped_process(build, tool):
    prog = build_worker(build)
    tool("add", prog, "alpha")
    tool.execute(prog, 3)
    holder = hold_the_lock(tool)
    holder.send_signal(signal.SIGSTOP)
    wait_until(lambda: state_of(holder.pid) == "T")
    waiter = tool.start("del", "--all")
    while f"kill -CONT {holder.pid}" not in (line := waiter.stderr.readline()):
        assert line
    tool.execute(prog, 5)
    holder.send_signal(signal.SIGCONT)
    tool.finish(holder)
    tool.finish(waiter)
    assert leftovers.held_by(tool) == ([], [])
    assert tool.figures().calls == {"alpha": 3}
    assert tool.figures().report["warnings"] == []


def test_following_stores_each_fact_once_and_sees_other_commands(build, tool):
    prog = build_worker(build)
    tool("add", prog, "alpha")
    worker = start_worker(tool, prog)
    follower = tool.start("trace", "--follow")
    sizes = set()
    for _ in range(3):
        ask(worker, 1)
        assert "alpha" in follower.stdout.readline()
        sizes.add((tool.state / "sets/default/recording/part-0/facts.jsonl").stat().st_size)
    assert len(sizes) == 1
    tool("add", prog, "beta")
    ask(worker, 1)
    assert "beta" in follower.stdout.readline() + follower.stdout.readline()
    tool("del", "--all")
    tool.finish(follower)
    assert tool.figures().calls == {"alpha": 4, "beta": 1}


def test_following_sees_a_command_of_an_earlier_release(build, tool):
    """Such a command leaves the follower's token in place."""
    prog = build_worker(build)
    tool("add", prog, "alpha")
    follower = tool.start("trace", "--follow")
    token = tool.state / "sets/default/reader"
    wait_until(token.exists)
    os.link(token, token.with_name("second-link"))
    tool("add", prog, "beta")
    tool.execute(prog, 1)
    assert "alpha" in follower.stdout.readline()
    assert tool.figures().calls == {"alpha": 1, "beta": 1}
    tool("del", "--all")
    tool.finish(follower)


def test_following_reads_the_plan_once_and_stores_the_code_of_each_new_caller(build, tool):
    prog = build_worker(build)
    tool("add", "--stack", 4, prog, "gamma_")
    worker = start_worker(tool, prog)
    follower = tool.start("trace", "--follow", "--format", "json")
    ask(worker, 1)
    assert "alpha" in follower.stdout.readline()
    assert "beta" in follower.stdout.readline()
    plan = tool.state / "sets/default/recording/part-0/plan.jsonl"
    plan.rename(tool.directory / "plan")
    ask(worker, "thread 1")
    assert "alpha" in follower.stdout.readline()
    follower.terminate()
    assert tool.finish(follower, status=None).stderr == ""
    (tool.directory / "plan").rename(plan)
    tool.finish(worker)
    tool("del", "--all")
    Path(prog).unlink()
    calls = map(json.loads, tool("trace", "--format", "json").stdout.splitlines())
    stacks = [[frame["function"] for frame in call["stack"]] for call in calls]
    assert ["main" in stack for stack in stacks] == [True, True, False, False]
    assert all("calls" in stack for stack in stacks[2:])
    # Only the C library's debug file names this, and a guest has none.
    assert IN_GUEST or all("start_thread" in stack for stack in stacks[2:])


@pytest.mark.root
@pytest.mark.needs("unshare")
def test_following_uses_the_kernels_clock_in_a_time_namespace(build, tool):
    prog = build_worker(build)
    tool("add", prog, "alpha")
    # As far back as a namespace's clock may go: to about the boot.
    offset = -int(float(Path("/proc/uptime").read_text().split()[0])) + 1
    follower = tool.spawn("unshare", "--time", f"--monotonic={offset}", "--fork", TOOL, "trace",
                          "--follow", "--format", "json")
    tool.execute(prog, 1)
    os.set_blocking(follower.stdout.fileno(), False)
    assert "alpha" in wait_until(follower.stdout.readline, "the call")
    os.set_blocking(follower.stdout.fileno(), True)
    tool("del", "--all")
    tool.finish(follower)
