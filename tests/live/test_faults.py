"""Being killed, full disks, and other people's hands on our events."""
import os
import resource
import signal

import pytest

from support import ROOT, TOOL, leftovers, machine, wait_until
from support.machine import append
from support.worker import ask, build_worker, start_worker


def group_and_instance(tool):
    [group] = {leftovers.group_of(line) for line in leftovers.held_by(tool)[0]}
    name = f"upc_pool_{group.split('_p')[1]}" if "_p" in group else group
    return group, machine.TRACEFS / "instances" / name


def disable_behind_its_back(tool):
    group, instance = group_and_instance(tool)
    append(instance / "set_event", f"!{group}:*")
    return group


def test_a_killed_run_leaves_a_recording_and_a_running_command(build, tool):
    prog = build_worker(build)
    run = tool.start("run", "-o", "rec", prog, "alpha")
    ask(run, 6)
    wait_until(lambda: tool.figures("rec").calls == {"alpha": 6})
    run.kill()
    run.wait()
    assert ask(run, 1) == "ok"
    assert tool.figures("rec").counts("alpha") == (6, 6)
    tool("clean")
    wait_until(lambda: leftovers.held_by(tool) == ([], []))


def test_the_next_run_cleans_up_too(build, tool):
    prog = build_worker(build)
    killed = start_worker(tool, TOOL, "run", prog, "alpha")
    os.killpg(killed.pid, signal.SIGKILL)
    killed.wait()
    tool("run", prog, "beta", "--", prog, 1)
    wait_until(lambda: leftovers.held_by(tool) == ([], []))


def test_clean_keeps_live_runs_sets_and_other_events(build, tool):
    prog = build_worker(build)
    tool("add", prog, "beta")
    run = start_worker(tool, TOOL, "run", "-o", "rec", prog, "alpha")
    other = f"other_{os.getpid()}/event"
    append(machine.TRACEFS / "uprobe_events", f"p:{other} {prog}:0x1000")
    before = leftovers.held_by(tool)
    assert "default" in [kept["name"] for kept in tool.json("clean")["sets"]]
    after = leftovers.held_by(tool)
    append(machine.TRACEFS / "uprobe_events", f"-:{other}")
    assert after == before
    ask(run, 2)
    tool.finish(run)
    assert tool.figures("rec").calls | tool.figures().calls == {"alpha": 2, "beta": 2}


def test_clean_removes_a_set_whose_directory_is_lost_only_by_name(build, tool, tmp_path):
    tool("add", build_worker(build), "alpha")
    [owner] = {leftovers.group_of(line) for line in leftovers.held_by(tool)[0]}
    assert "del --all" in tool("clean", owner, status=1).stderr
    tool.state.rename(tmp_path / "lost")
    assert f"uprobe-count clean {owner}" in tool("clean").stdout
    tool("clean", owner)
    assert leftovers.held_by(tool) == ([], [])


@pytest.mark.host_only
def test_kills_at_random_moments(tool):
    tool.execute(ROOT / "tests/stress/random-kills", TOOL, "--kills", 12, "--jobs", 2, "--ranks", 4)


def test_a_run_says_that_its_events_were_disabled(build, tool):
    prog = build_worker(build)
    run = tool.start("run", "-o", "rec", prog, "alpha")
    ask(run, 2)
    disable_behind_its_back(tool)
    ask(run, 5)
    assert "something else disabled" in tool.finish(run).stderr
    row = tool.figures("rec").row("alpha")
    assert (row["calls"], row["calls_exact"]) == (2, False)


def test_a_set_keeps_its_figures_when_its_events_are_removed(build, tool):
    prog = build_worker(build)
    tool("add", prog, "alpha")
    tool.execute(prog, 4)
    tool("list")
    append(machine.TRACEFS / "uprobe_events", f"-:{disable_behind_its_back(tool)}/")
    assert "removed by something else" in tool("list").stderr
    row = tool.figures().row("alpha")
    assert (row["calls"], row["timed"], row["calls_exact"]) == (4, 4, False)
    assert "del --all" in tool("add", prog, "beta", status=1).stderr


def test_a_set_notices_that_records_were_taken_from_it(build, tool):
    prog = build_worker(build)
    tool("add", prog, "alpha")
    tool.execute(prog, 4)
    assert tool.json("list")["warnings"] == []
    tool.execute(prog, 4)
    pipe = os.open(group_and_instance(tool)[1] / "trace_pipe", os.O_RDONLY | os.O_NONBLOCK)
    assert os.read(pipe, 65536)
    os.close(pipe)
    assert "records may be missing" in tool("list").stderr


def test_a_recording_that_cannot_grow_stops_neither_command_nor_table(build, tool):
    prog = build_worker(build)
    done = tool("run", "-o", "rec", prog, "alpha", "--", prog, 20000, status=125,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000)))
    assert done.stdout == "done\n"
    assert "File too large" in done.stderr and "20,000" in done.stderr
    row = tool.figures("rec").row("alpha")
    assert 0 < row["calls"] < 20000 and not row["calls_exact"]


@pytest.mark.root
def test_on_a_full_disk_a_sets_records_wait_in_the_kernel(build, tool):
    prog = build_worker(build)
    tool.state.mkdir(0o700)
    done = tool.execute("unshare", "-m", "sh", "-ec", f"""
        mount -t tmpfs -o size=2m,mode=700 none state; trap '{TOOL} del --all >/dev/null' EXIT
        {TOOL} add {prog} alpha >/dev/null; {prog} 100 >/dev/null
        cat /dev/zero > state/filler 2>/dev/null || {TOOL} report >/dev/null
        rm state/filler; {TOOL} trace --format json | wc -l""")
    assert "No space left" in done.stderr
    assert int(done.stdout) == 100


def test_an_overrun_is_counted_and_a_larger_buffer_suggested(build, tool):
    prog = build_worker(build)
    run = tool.start("run", "--buffer-size", "16K", "-o", "rec", prog, "alpha")
    ask(run, 0)
    run.send_signal(signal.SIGSTOP)
    ask(run, 5000)
    run.send_signal(signal.SIGCONT)
    assert "--buffer-size" in tool.finish(run).stderr
    figures = tool.figures("rec")
    assert figures.report["lost_events"] > 0 and not figures.row("alpha")["calls_exact"]
