"""On a full disk a probe set loses nothing that it can keep, and marks the rest."""
import contextlib
import json
from pathlib import Path

import pytest

from support import leftovers
from support.worker import build_worker

pytestmark = pytest.mark.root

# Their records are several times the size of the set's reserve.
MANY_CALLS = 30000


class SmallDisk:
    """The test's state directory, on a file system that only a private mount namespace has."""

    def __init__(self, tool):
        mount_point = tool.directory / "small"
        mount_point.mkdir()
        holder = tool.spawn("unshare", "-m", "sh", "-ec",
                            "mount -t tmpfs -o size=8m,mode=700 none small; echo; cat")
        assert holder.stdout.readline()
        root = Path(f"/proc/{holder.pid}/root{mount_point}")
        tool.environment["UPROBE_COUNT_STATE"] = str(root / "state")
        self.reserve = root / "state/sets/default/reserve"
        self.filler = root / "filler"

    def fill(self):
        with contextlib.suppress(OSError), open(self.filler, "ab", buffering=0) as file:
            while file.write(bytes(65536)):
                pass

    def fill_reserve_too(self):
        self.reserve.unlink()
        self.fill()

    def make_room(self):
        self.filler.unlink()


@pytest.fixture
def prog(build):
    return build_worker(build)


@pytest.fixture
def disk(prog, tool):
    """Holds a set that has stored 500 calls."""
    small = SmallDisk(tool)
    tool("add", prog, "alpha")
    tool.execute(prog, 500)
    tool("report")
    yield small
    small.filler.unlink(missing_ok=True)
    tool("del", "--all")


def figures_of(tool):
    row = tool.figures().row("alpha")
    return row["calls"], row["calls_exact"], row["timed"], row["times_exact"]


def test_the_reserve_takes_the_last_records(prog, disk, tool):
    tool.execute(prog, 1000)
    disk.fill()
    tool("del", "--all")
    assert leftovers.held_by(tool) == ([], [])
    assert figures_of(tool) == (1500, True, 1500, True)


def test_folding_in_the_reserve_counts_each_call_once(prog, disk, tool):
    tool("add", "--keep", "64K", prog, "alpha")
    tool.execute(prog, MANY_CALLS)
    disk.fill()
    tool("report")
    assert (disk.reserve.parent / "recording/part-0/folded.checkpoint").exists()
    disk.make_room()
    assert figures_of(tool) == (500 + MANY_CALLS, True, 500 + MANY_CALLS, True)


def test_a_folding_that_finds_no_room_loses_nothing(prog, disk, tool):
    tool.execute(prog, 2500)
    tool("del", "--all")
    part = disk.reserve.parent / "recording/part-0"
    manifest = part / "part.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"keep_bytes": 65536}))
    disk.fill()
    assert "could not be kept to its size" in tool("report").stderr
    assert tool.figures().counts("alpha") == (3000, 3000)
    assert not (part / "folded.checkpoint").exists()
    disk.make_room()
    assert tool.figures().counts("alpha") == (3000, 3000)
    assert (part / "folded.checkpoint").exists()


def test_records_that_wait_are_marked_and_then_stored(prog, disk, tool):
    tool.execute(prog, 1000)
    disk.fill_reserve_too()
    assert "No space left" in tool("report").stderr
    report = tool.figures().report
    assert report["unread_events"] == 2000 and report["warnings"]
    assert figures_of(tool) == (1500, True, 500, False)
    disk.make_room()
    assert figures_of(tool) == (1500, True, 1500, True)


def test_del_all_disables_the_probes_and_keeps_what_does_not_fit(prog, disk, tool):
    tool.execute(prog, MANY_CALLS)
    disk.fill()
    assert "probes are disabled" in tool("del", "--all", status=1).stderr
    tool.execute(prog, 7)
    disk.make_room()
    tool("del", "--all")
    assert figures_of(tool) == (MANY_CALLS + 500, True, MANY_CALLS + 500, True)


def test_a_second_del_all_gives_the_records_up_and_marks_the_times(prog, disk, tool):
    tool.execute(prog, MANY_CALLS)
    disk.fill()
    tool("del", "--all", status=1)
    tool("del", "--all")
    assert leftovers.held_by(tool) == ([], [])
    calls, calls_exact, timed, times_exact = figures_of(tool)
    assert (calls, calls_exact, times_exact) == (MANY_CALLS + 500, True, False)
    assert 500 < timed < calls


def test_an_end_that_could_not_be_stored_is_noticed(prog, disk, tool):
    tool.execute(prog, 1000)
    disk.fill_reserve_too()
    tool("del", "--all", status=1)
    tool("del", "--all")
    assert leftovers.held_by(tool) == ([], [])
    disk.make_room()
    assert figures_of(tool) == (500, False, 500, False)


def test_reset_either_works_or_discards_nothing(prog, disk, tool):
    disk.fill()
    tool("reset")
    tool.execute(prog, 40)
    disk.fill_reserve_too()
    assert "nothing was reset" in tool("reset", status=1).stderr
    disk.make_room()
    assert figures_of(tool) == (40, True, 40, True)


def test_without_a_reserve_the_hinted_reset_makes_its_own_room(prog, disk, tool):
    """The first release kept no reserve."""
    tool.execute(prog, 1000)
    disk.fill_reserve_too()
    assert "uprobe-count reset" in tool("report").stderr
    tool("reset")
    tool.execute(prog, 40)
    assert tool.figures().calls == {"alpha": 40}
    disk.make_room()
    assert figures_of(tool) == (40, True, 40, True)


def test_a_reset_that_cannot_work_is_not_hinted(prog, disk, tool):
    tool("reset")
    tool.execute(prog, 40)
    disk.fill_reserve_too()
    printed = tool("report").stderr
    assert "make room" in printed and "uprobe-count reset" not in printed


def test_probes_that_del_all_disabled_are_not_blamed_on_something_else(prog, disk, tool):
    tool.execute(prog, 1000)
    disk.fill_reserve_too()
    tool("del", "--all", status=1)
    assert "something else" not in tool("report").stdout
    disk.make_room()
    assert figures_of(tool) == (1500, True, 1500, True)
    assert tool.figures().report["warnings"] == []
    tool("add", prog, "beta")
    tool.execute(prog, 7)
    assert tool.figures().calls == {"alpha": 1500, "beta": 7}
