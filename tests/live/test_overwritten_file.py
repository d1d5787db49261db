"""A probed file is overwritten in place while a run lasts."""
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
        writer.write((tool.folder / "new").read_bytes())
    wait_until(lambda: "overwritten" in tool("report", "rec").stdout)
    assert ask(shell, "./prog 7") == "done"
    assert "probes were taken out" in tool.finish(run).stderr


def test_a_new_time_or_mode_changes_nothing(prog, tool):
    tool("run", "-o", "rec", prog, "alpha", "--",
         "sh", "-ec", "./prog 5; touch prog; chmod 700 prog; sleep 0.2; ./prog 7")
    row = tool.figures("rec").row("alpha")
    assert (row["calls"], row["calls_exact"]) == (12, True)
