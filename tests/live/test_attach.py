"""run -p, and containers."""
import os
import shutil
import signal

import pytest

from support import TOOL, wait_until
from support.machine import state_of
from support.worker import ask, attach, build_worker, start_worker

OLD_THREAD = r"""
#include <pthread.h>
#include <stdio.h>
__attribute__((noipa)) int step(int wait) { return wait ? getchar() : 0; }
static void *work(void *unused) {
    puts("ok");
    fflush(stdout);
    step(1);
    for (int i = 0; i < 3; i++) step(0);
    return unused;
}
int main(void) {
    pthread_t thread;
    getchar(), getchar();
    pthread_create(&thread, NULL, work, NULL);
    return pthread_join(thread, NULL);
}
"""


def count_while_attached(tool, worker, binary):
    tracer = attach(tool, "-p", worker.pid, "-o", "rec", binary, "alpha n")
    ask(worker, 3)
    tool.finish(worker)
    tool.finish(tracer)
    return tool.figures("rec").values("n")


def test_sees_its_processes_and_their_new_threads_until_interrupted(build, tool):
    prog = build_worker(build)
    first, second, bystander = (start_worker(tool, prog) for _ in range(3))
    tracer = attach(tool, "-p", f"{first.pid}, {second.pid}", "-o", "rec", prog, "alpha")
    ask(first, "thread 2")
    ask(second, 3)
    ask(bystander, 100)
    tracer.send_signal(signal.SIGINT)
    assert "alpha" in tool.finish(tracer).stderr
    pids = [call["pid"] for call in tool.figures("rec").trace]
    assert pids == [first.pid] * 2 + [second.pid] * 3
    assert ask(first, 1) == "ok"


def test_sees_an_old_thread_and_not_the_call_under_way(build, tool):
    prog = build.c(OLD_THREAD, "-g -O2 -pthread")
    worker = start_worker(tool, prog)
    # The thread reads stdin only from inside step().
    wait_until(lambda: list(map(state_of, os.listdir(f"/proc/{worker.pid}/task"))) == ["S", "S"])
    tracer = attach(tool, "-p", worker.pid, "-o", "rec", prog, "step")
    tool.finish(worker)
    tool.finish(tracer)
    assert tool.figures("rec").counts("step") == (3, 3)


def test_stops_after_the_duration(build, tool):
    prog = build_worker(build)
    worker = start_worker(tool, prog)
    ask(worker, "spin")
    tool("run", "-p", worker.pid, "-d", "300ms", "-o", "rec", prog, "alpha")
    assert 0 < tool.figures("rec").calls["alpha"] < int(ask(worker, "stop"))


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_probes_the_file_that_the_process_runs(build, tool, fate):
    prog = build_worker(build)
    other = build.c("int main(void) { return 0; }", name="other")
    worker = start_worker(tool, prog)
    prog.unlink()
    if fate == "replaced":
        shutil.copy(other, prog)
    assert count_while_attached(tool, worker, prog) == [0, 1, 2]


@pytest.mark.root
def test_finds_the_file_in_another_mount_namespace(build, tool, tmp_path):
    prog = build_worker(build)
    (tmp_path / "inside").mkdir()
    worker = start_worker(tool, "unshare", "-m", "sh", "-ec",
                          f"mount -t tmpfs none inside; cp {prog} inside/app; exec inside/app")
    assert count_while_attached(tool, worker, tmp_path / "inside/app") == [0, 1, 2]


@pytest.mark.root
@pytest.mark.host_only
def test_finds_the_file_on_overlayfs(build, tool, tmp_path):
    prog = build_worker(build)
    worker = start_worker(tool, "unshare", "-m", "sh", "-ec", f"""
        mkdir layers; mount -t tmpfs none layers; cd layers
        mkdir low up work all; cp {prog} low/app
        mount -t overlay none -o lowerdir=low,upperdir=up,workdir=work all; exec all/app""")
    assert count_while_attached(tool, worker, tmp_path / "layers/all/app") == [0, 1, 2]


@pytest.mark.root
def test_run_works_inside_a_pid_namespace(build, tool):
    prog = build_worker(build)
    tool.execute("unshare", "-pf", "--mount-proc", TOOL, "run", "-o", "rec", prog, "alpha", "--",
                 "sh", "-c", f"{prog} 2; {prog} 3")
    assert tool.figures("rec").counts("alpha") == (5, 5)


@pytest.mark.root
def test_attaching_inside_a_pid_namespace_is_refused_with_the_reason(build, tool):
    prog = build_worker(build)
    done = tool.execute("unshare", "-pf", "--mount-proc", "sh", "-c",
                        f"{TOOL} run -p 1 {prog} alpha; exit $?", status=125)
    assert "pid namespace" in done.stderr


def test_a_process_that_is_not_there_is_named(build, tool):
    done = tool("run", "-p", "99999999", build_worker(build), "alpha", status=125)
    assert "no such process is running: 99999999" in done.stderr


def test_says_when_one_process_runs_an_older_copy(build, tool):
    prog = build_worker(build)
    old = start_worker(tool, prog)
    os.replace(shutil.copy(prog, prog.with_name("new")), prog)
    new = start_worker(tool, prog)
    done = tool("run", "-d", "10ms", "-p", f"{old.pid},{new.pid}", prog, "alpha")
    assert f"process {max(old.pid, new.pid)} runs another copy" in done.stderr
    assert "another copy" not in tool("run", "-d", "10ms", "-p", old.pid, prog, "alpha").stderr
