"""add, list, del and reset."""
import os
import shutil

import pytest

from support import leftovers, wait_until
from support.worker import ask, build_worker, start_worker


def listed(tool, *words):
    return [probe["name"] for probe in tool.json("list", *words)["probes"]]


def test_figures_last_until_the_next_add_after_del_all(build, tool):
    prog = build_worker(build)
    assert "uprobe-count report" in tool("add", prog, "alpha").stdout
    tool.execute(prog, 5)
    assert tool.figures().counts("alpha") == (5, 5)
    assert tool.figures().counts("alpha") == (5, 5)
    tool.execute(prog, 2)
    tool("del", "--all")
    assert leftovers.held_by(tool) == ([], [])
    assert tool.figures().counts("alpha") == (7, 7)
    assert listed(tool) == []
    tool("add", prog, "beta")
    assert tool.figures().calls == {"beta": 0}


def test_a_later_add_joins_and_a_repeat_changes_nothing(build, tool):
    prog = build_worker(build)
    tool("add", prog, "alpha")
    tool.execute(prog, 3)
    assert "already has alpha" in tool("add", prog, "alpha", "beta").stderr
    tool.execute(prog, 4)
    assert listed(tool) == ["alpha", "beta"]
    figures = tool.figures()
    assert (figures.counts("alpha"), figures.counts("beta")) == ((7, 7), (4, 4))


def test_a_refused_add_keeps_the_unread_records(build, tool):
    prog = build_worker(build)
    tool("add", prog, "alpha")
    before = leftovers.held_by(tool)
    tool.execute(prog, 3)
    refused = tool("add", prog, "beta n=@sink:s32", status=1)
    assert "Symbol is not available with uprobe" in refused.stderr
    assert leftovers.held_by(tool) == before
    assert tool.figures().calls == {"alpha": 3}


def test_del_keeps_the_row_and_the_others_miss_nothing(build, tool):
    prog = build_worker(build)
    tool("add", prog, "alpha", "beta")
    worker = start_worker(tool, prog)
    ask(worker, "spin")
    wait_until(lambda: tool.figures().calls["beta"], "a call before the del")
    tool("del", "b*")
    meanwhile = tool.figures().calls["alpha"]
    wait_until(lambda: tool.figures().calls["alpha"] > meanwhile, "a call after the del")
    made = int(ask(worker, "stop"))
    figures = tool.figures()
    row = figures.row("alpha")
    disturbed = row.get("untimed", {}).get("disturbed", 0)
    assert (row["calls"], row["timed"] + disturbed) == (made, made)
    assert disturbed <= 1  # see the next test
    assert 0 < figures.calls["beta"] < made
    assert listed(tool) == ["alpha"]


HOLD = r"""
#include <fcntl.h>
#include <sys/mman.h>
volatile long sink;
__attribute__((noipa)) void touch(void) { sink++; }
__attribute__((noipa)) void other(void) { touch(); sink--; }
__attribute__((noipa)) int done(void) { touch(); return sink; }
__attribute__((noipa)) int hold(volatile char *flags) {
    touch();
    for (flags[1] = 'i'; flags[0] != 'g';) {}
    return 0;
}
int main(void) { return !done() + hold(mmap(0, 2, 3, MAP_SHARED, open("flags", O_RDWR), 0)); }
"""


@pytest.mark.parametrize("exits", ["return", "sites"])
def test_a_return_across_a_del_is_seen_or_marked(build, tool, exits):
    """From Linux 6.13, an r: sees only the returns of calls that began while it was enabled."""
    prog, flags = build.c(HOLD, "-g -O1"), tool.directory / "flags"
    flags.write_text("--")
    tool("add", f"--exits={exits}", prog, "hold", "hold%return", "done", "other")
    process = tool.spawn(prog)
    wait_until(lambda: flags.read_text() == "-i", "the call")
    tool("del", "other")
    with flags.open("r+") as file:
        file.write("g")
    tool.finish(process)
    figures = tool.figures()
    hold, returns = figures.row("hold"), figures.row("hold%return")
    was_seen = hold["timed"] == 1
    assert was_seen or (exits, hold["untimed"]["disturbed"]) == ("return", 1)
    assert (hold["calls"], hold["calls_exact"], hold["times_exact"]) == (1, True, was_seen)
    assert (returns["calls"], returns["calls_exact"]) == (int(was_seen), exits == "sites")
    assert figures.row("done")["times_exact"]
    span = tool.figures("--span", "both=done..hold%return").row("both")
    assert span["times_exact"] == (exits == "sites")
    if not was_seen:
        assert not tool.figures("--unfinished").row("hold")["calls_exact"]
    tool("reset")
    assert tool.figures().row("hold%return")["calls_exact"]


def test_del_suggests_a_near_name(build, tool):
    tool("add", build_worker(build), "alpha")
    assert "did you mean 'alpha'" in tool("del", "alhpa", status=1).stderr


def test_counts_stay_exact_when_the_buffer_wraps(build, tool):
    prog = build_worker(build)
    tool("add", "--buffer-size", "16K", prog, "alpha", "beta")
    tool.execute(prog, 100)
    tool("del", "beta")
    tool("reset")
    tool.execute(prog, 5000)
    figures = tool.figures()
    row = figures.row("alpha")
    assert figures.report["lost_events"] > 0
    assert (row["calls"], row["calls_exact"]) == (5000, True)
    assert 0 < row["timed"] < 5000


def test_sets_are_apart(build, tool):
    prog = build_worker(build)
    tool("add", prog, "alpha")
    tool.execute(prog, 1)
    tool("add", prog, "alpha", env={"UPROBE_COUNT_SET": "other"})
    tool.execute(prog, 2)
    tool("del", "--all")
    tool.execute(prog, 4)
    assert tool.figures().calls == {"alpha": 3}
    assert tool.figures("--set", "other").calls == {"alpha": 6}


def test_the_process_of_a_thread_that_has_ended_is_known(build, tool):
    prog = build_worker(build)
    tool("add", prog, "alpha")
    worker = start_worker(tool, prog)
    ask(worker, "thread 1")
    tool.finish(worker)
    [call] = tool.figures().trace
    assert call["pid"] == worker.pid != call["tid"]


def test_commands_at_once_lose_nothing(build, tool):
    prog = build_worker(build)
    adds = [tool.start("add", prog, name) for name in ("alpha", "beta", "gamma_")]
    for process in adds:
        tool.finish(process)
    tool.execute(prog, 500)
    for process in [tool.start(command) for command in ("report", "list") * 2]:
        tool.finish(process)
    assert tool.figures().calls == {"alpha": 500, "beta": 500, "gamma_": 1000}
    assert len(tool.figures().trace) == 2000


@pytest.mark.parametrize("command", ["list", "report"])
def test_a_replaced_binary_is_noticed(build, tool, command):
    prog = build_worker(build)
    tool("add", prog, "alpha")
    os.replace(shutil.copy(prog, prog.with_name("new")), prog)
    done = tool(command)
    assert "replaced" in done.stdout + done.stderr


def test_a_touched_binary_is_not_taken_for_a_new_one(build, tool):
    prog = build_worker(build)
    tool("add", prog, "alpha")
    os.utime(prog, (1, 1))
    assert tool.json("list")["warnings"] == []


def test_probes_leave_a_binary_that_was_overwritten_in_place(build, tool):
    prog = build_worker(build)
    other = build.c('int puts(const char *); int main() { return puts("new") < 0; }', name="new")
    tool("add", prog, "alpha", "beta", "main")
    prog.write_bytes(other.read_bytes())
    assert "replaced in place" in tool("list").stderr
    assert listed(tool) == []
    assert tool.execute(prog).stdout == "new\n"


def test_a_state_directory_behind_a_link_is_refused(build, tool, tmp_path):
    prog = build_worker(build)
    (tmp_path / "elsewhere").mkdir()
    tool.state.mkdir()
    (tool.state / "sets").symlink_to(tmp_path / "elsewhere")
    assert "symbolic link" in tool("add", prog, "alpha", status=1).stderr
    assert not any((tmp_path / "elsewhere").iterdir())


def test_a_set_can_record_the_scheduler(build, tool):
    prog = build.c("""
        #include <unistd.h>
        __attribute__((noipa)) int nap(void) { return usleep(20000) + 1; }
        int main(void) { return nap() - 1; }
        """)
    tool("add", "--off-cpu", prog, "nap")
    tool.execute(prog)
    assert tool.json("report", "--off-cpu")["probes"][0]["blocked_ns"] > 0
