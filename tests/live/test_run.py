"""`run` around its command: whom it sees, signals, statuses and users."""
import json
import os
import signal
import subprocess

import pytest

from support import TOOL, leftovers, wait_until
from support.worker import ask, build_worker, start_worker


def test_the_table_goes_to_stderr_and_the_status_is_the_commands(build, tool):
    prog = build_worker(build)
    done = tool("run", prog, "alpha", "--", prog, 3, 7, status=7)
    assert done.stdout == "done\n"
    assert "alpha" in done.stderr


def test_follows_threads_and_children_and_sees_no_bystander(build, tool):
    prog = build_worker(build)
    bystander = start_worker(tool, prog)
    run = start_worker(tool, TOOL, "run", "-o", "rec", prog, "alpha", "--",
                       "sh", "-c", f"{prog}; {prog} 10")
    ask(bystander, 1000)
    ask(run, "thread 2")
    ask(run, 1)
    tool.finish(run)
    assert tool.figures("rec").counts("alpha") == (13, 13)
    assert len({call["pid"] for call in tool.figures("rec").trace}) == 2


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_reaches_the_command_and_the_table_is_printed(build, tool, number):
    prog = build_worker(build)
    run = tool.start("run", "--format", "json", prog, "alpha",
                     preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    ask(run, 4)
    run.send_signal(number)
    run.wait()
    done = tool.finish(run, status=128 + number)
    assert json.loads(done.stderr)["probes"][0]["calls"] == 4


def test_the_command_inherits_nothing_of_the_tool(build, tool):
    prog = build_worker(build)
    script = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; ulimit -n; " \
             "cut -d' ' -f19 /proc/self/stat"
    tool.profile(prog, "alpha", command=["sh", "-c", script])


def test_the_probes_go_when_the_time_is_up_and_the_command_goes_on(build, tool):
    prog = build_worker(build)
    run = tool.start("run", "-d", "0.2", "-o", "rec", prog, "alpha")
    ask(run, 0)
    wait_until(lambda: leftovers.held_by(tool) == ([], []))
    ask(run, 5)
    tool.finish(run)
    assert tool.figures("rec").calls == {"alpha": 0}


@pytest.mark.parametrize("words, message", [
    (["alpha", "--", "no-such-command"], "command not found"),
    (["alpha n=@sink:s32", "--", "touch", "started"], "Symbol is not available"),
    (["-o", ".", "alpha", "--", "touch", "started"], "not a recording"),
    (["--buffer-size", "9999G", "alpha", "--", "touch", "started"], "half of the memory"),
])
def test_its_own_failure_is_125_and_starts_nothing(build, tool, tmp_path, words, message):
    assert message in tool("run", build_worker(build), *words, status=125).stderr
    assert not (tmp_path / "started").exists()


def test_force_spares_a_recording_until_its_run_has_ended(build, tool):
    prog = build_worker(build)
    first = start_worker(tool, TOOL, "run", "-o", "rec", prog, "alpha")
    second = ("run", "--force", "-o", "rec", prog, "alpha", "--", prog, 9)
    assert "still writing" in tool(*second, status=125).stderr
    ask(first, 4)
    tool.finish(first)
    assert tool.figures("rec").calls == {"alpha": 4}
    tool(*second)
    assert tool.figures("rec").calls == {"alpha": 9}


@pytest.mark.parametrize("buffer_size", ["16K", "16M"])
def test_the_table_is_the_report_of_its_recording(build, tool, buffer_size):
    prog = build_worker(build)
    options = ("--format", "json", "--tree", "--slowest", 3)
    run = start_worker(tool, TOOL, "run", *options, "--buffer-size", buffer_size, "-o", "rec", prog,
                       "alpha n", "gamma_")
    for _ in range(3):
        run.send_signal(signal.SIGSTOP)
        ask(run, "thread 1000")
        run.send_signal(signal.SIGCONT)
        ask(run, 1000)
    table = json.loads(tool.finish(run).stderr)
    assert (table["lost_events"] > 0) == (buffer_size == "16K")
    assert table == json.loads(tool("report", *options, "rec").stdout)


def test_a_closed_stderr_pipe_changes_nothing_else(build, tool):
    prog = build_worker(build)
    reader, writer = os.pipe()
    os.close(reader)
    done = tool("run", "--trace", "-o", "rec", prog, "alpha", "--", prog, 50, 3, status=3,
                stderr=writer)
    os.close(writer)
    assert done.stdout == "done\n"
    assert tool.figures("rec").calls == {"alpha": 50}


def test_says_when_the_command_leaves_a_process_running(build, tool):
    prog = build_worker(build)
    run = tool.start("run", "-o", "rec", prog, "alpha", "--", "sh", "-c",
                     f"exec 3<&0; {prog} <&3 2>&- &", stdout=subprocess.DEVNULL)
    run.wait()
    assert "left 1 program running" in tool.finish(run).stderr


@pytest.mark.root
def test_under_sudo_the_command_and_the_recording_are_the_callers(build, tool, tmp_path):
    prog = build_worker(build)
    sudo = {"SUDO_UID": 4321, "SUDO_GID": 4322}
    command = ["--", "sh", "-c", f"id -u; id -G; {prog} 2"]
    done = tool("run", "-o", "rec", prog, "alpha", *command, env=sudo)
    assert done.stdout.split() == ["4321", "4322", "done"]
    assert tool.figures("rec").calls == {"alpha": 2}
    for path in [tmp_path / "rec", *(tmp_path / "rec").rglob("*")]:
        assert (path.stat().st_uid, path.stat().st_mode & 0o077) == (4321, 0), path
    assert tool("run", "--as-root", prog, "alpha", *command, env=sudo).stdout.startswith("0\n")


@pytest.mark.needs("strace")
def test_never_calls_bpf_or_perf_event_open(build, tool, tmp_path):
    prog = build_worker(build)
    log = tmp_path / "calls"
    for words in (["run", prog, "alpha n", "--", prog, 1], ["add", prog, "alpha n"], ["report"],
                  ["del", "--all"], ["doctor"]):
        tool.execute("strace", "-f", "-o", log, TOOL, *words,
                     env={"ASAN_OPTIONS": "detect_leaks=0"})
        assert "uprobe_events" in log.read_text()
        assert " bpf(" not in log.read_text() and "perf_event_open(" not in log.read_text()
