"""A probed file is overwritten in place while a run lasts."""
import os
from pathlib import Path

import pytest

from support import TOOL, leftovers, wait_until
from support.worker import SOURCE, ask, attach, build_worker, start_worker

OVERWRITE = "cat new > prog"


@pytest.fixture
def prog(build):
    """Beside it is `new`, whose instructions lie at other offsets."""
    build.c(SOURCE, "-g -O0 -pthread", name="new")
    return build_worker(build)


@pytest.mark.root
def test_the_new_program_runs_at_once_and_unharmed(prog, tool):
    done = tool("run", "-q", "-o", "rec", prog, "*", "--",
                "sh", "-ec", f"./prog 5; {OVERWRITE}; ./prog 7")
    assert done.stdout == "done\ndone\n"
    assert "probes were taken out" in done.stderr
    row = tool.figures("rec").row("alpha")
    assert (row["calls"], row["calls_exact"]) == (5, False)


@pytest.mark.root
def test_other_files_keep_their_probes(build, prog, tool):
    other = build_worker(build, "other")
    tool("run", "-o", "rec", prog, "alpha", "-x", other, "beta", "--",
         "sh", "-ec", f"./prog 5; ./other 1; {OVERWRITE}; ./prog 7; ./other 2")
    figures = tool.figures("rec")
    assert figures.calls == {"alpha": 5, "beta": 3}
    assert [figures.row(name)["calls_exact"] for name in ("alpha", "beta")] == [False, True]


def test_an_attachment_ends(prog, tool):
    shell = tool.spawn("sh")
    tracer = attach(tool, "-p", shell.pid, prog, "alpha")
    assert ask(shell, "./prog 3") == "done"
    ask(shell, f"{OVERWRITE}; echo copied")
    printed = tool.finish(tracer).stderr
    assert "overwritten" in printed and ">=3" in printed.replace(" ", "")
    assert leftovers.held_by(tool) == ([], [])


def test_without_a_lease_the_write_is_noticed(prog, tool):
    shell = tool.spawn("sh")
    with open(prog, "r+b", buffering=0) as writer:  # which rules a lease out
        run = start_worker(tool, TOOL, "run", "-o", "rec", prog, "alpha", "--", "cat")
        writer.write((tool.directory / "new").read_bytes())
    wait_until(lambda: "overwritten" in tool("report", "rec").stdout)
    assert ask(shell, "./prog 7") == "done"
    assert "probes were taken out" in tool.finish(run).stderr


def test_a_new_time_or_mode_changes_nothing(prog, tool):
    tool("run", "-o", "rec", prog, "alpha", "--",
         "sh", "-ec", "./prog 5; touch prog; chmod 700 prog; sleep 0.2; ./prog 7")
    row = tool.figures("rec").row("alpha")
    assert (row["calls"], row["calls_exact"]) == (12, True)


def is_leased_by(process):
    lines = [line.split() for line in Path("/proc/locks").read_text().splitlines()]
    return any(words[1:5] == ["LEASE", "ACTIVE", "READ", str(process.pid)] for words in lines)


@pytest.mark.root
def test_of_two_runs_only_a_writer_ends_either(prog, tool):
    shells = [tool.spawn("sh") for _ in range(2)]
    tracers = [attach(tool, "-p", shell.pid, "-o", f"rec{number}", prog, "alpha")
               for number, shell in enumerate(shells)]
    for _ in range(3):
        tool.execute("touch", prog)
        wait_until(lambda: all(map(is_leased_by, tracers)), "both leases")
        for shell in shells:
            # The answer must come after the exit, since a running file cannot be overwritten.
            assert ask(shell, "echo $(./prog 2)") == "done"
    assert ask(shells[0], f"{OVERWRITE} && ./prog 7 || echo refused") == "done"
    for number, tracer in enumerate(tracers):
        assert "overwritten" in tool.finish(tracer).stderr
        assert tool.figures(f"rec{number}").calls == {"alpha": 6}


NO_BUILD_ID = "-g -O2 -pthread -Wl,--build-id=none"


def test_a_run_knows_a_touched_file_without_a_build_id(build, tool):
    tool("run", "-o", "rec", build.c(SOURCE, NO_BUILD_ID), "alpha", "--",
         "sh", "-ec", "./prog 5; touch prog; sleep 0.2; ./prog 7")
    figures = tool.figures("rec")
    assert (figures.row("alpha")["calls"], figures.row("alpha")["calls_exact"]) == (12, True)
    assert figures.report["warnings"] == []


def test_a_set_tells_a_new_time_from_new_code_without_a_build_id(build, tool):
    prog = build.c(SOURCE, NO_BUILD_ID)
    new = build.c(SOURCE.replace("sink += n", "sink ^= n"), NO_BUILD_ID, name="new")
    size = max(Path(file).stat().st_size for file in (prog, new))
    for file in (prog, new):
        os.truncate(file, size)
    tool("add", prog, "alpha")
    tool.execute("touch", prog)
    assert tool.figures().report["warnings"] == []
    tool.execute(prog, 3)
    assert tool.figures().calls == {"alpha": 3}
    tool.execute("sh", "-c", OVERWRITE)
    assert "replaced in place" in tool("report").stdout
