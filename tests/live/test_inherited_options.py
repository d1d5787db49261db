"""A new trace instance copies the top level's options. None of them may change a result."""
import pytest

from support import TOOL, machine
from support.worker import build_worker

pytestmark = [pytest.mark.guest_only, pytest.mark.root]

ODD_SETTINGS = {"raw": 1, "hex": 1, "bin": 1, "fields": 1, "verbose": 1, "block": 1, "sym-addr": 1,
                "sym-offset": 1, "printk-msg-only": 1, "latency-format": 1, "stacktrace": 1,
                "userstacktrace": 1, "pause-on-trace": 1, "disable_on_free": 1, "context-info": 0,
                "overwrite": 0, "markers": 0, "record-cmd": 0, "irq-info": 0, "annotate": 0}


@pytest.fixture
def prog(build, tool):
    """The worker, on a machine whose options are all odd."""
    built = build_worker(build)
    tool("--version")  # the host stops here, once it has built the program
    files = [machine.TRACEFS / "options" / name for name in ODD_SETTINGS]
    before = {file: file.read_text() for file in files if file.exists()}
    for file in before:
        file.write_text(str(ODD_SETTINGS[file.name]))
    yield built
    for file, setting in before.items():
        file.write_text(setting)


def test_a_run_in_a_pid_namespace_finds_its_command(prog, tool):
    tool.execute("unshare", "-pf", "--mount-proc", TOOL, "run", "-o", "rec", prog, "alpha n", "--",
                 prog, 3)
    assert tool.figures("rec").values("n") == [0, 1, 2]


def test_a_set_keeps_its_values_names_and_losses(prog, tool):
    tool("add", "--buffer-size", "16K", prog, "alpha n")
    tool.execute(prog, 1000)
    assert tool.figures().values("n")[-1] == 999
    assert [row["comm"] for row in tool.json("report", "--by", "comm")["probes"]] == ["prog"]
    tool("doctor")
