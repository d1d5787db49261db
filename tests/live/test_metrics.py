"""--format prometheus, --metrics-file, and the systemd unit."""
import configparser
import os
import shlex
import shutil

import pytest

from support import ROOT, TOOL, wait_until
from support.metrics import Metrics
from support.worker import ask, build_worker

UNIT = ROOT / "tools/uprobe-count-metrics@.service"
NAMES = r"""
#include <unistd.h>
__attribute__((noipa)) int greet(const char *userName, int change) { return usleep(3000) + change; }
int main(void) { greet("a\"b\\c\nd\x1b\xff", 5); greet("<other>", -2); greet("late", 1); }
"""


def calls_in_file(path):
    return Metrics(path.read_text()).by("probe", "calls_total") if path.exists() else None


def test_labels_histograms_and_sums(build, tool):
    run = tool.profile(build.c(NAMES), "greet userName change")
    metrics = Metrics(tool("report", run.path, "--format", "prometheus", "--by", "userName",
                           "--max-keys", 2, "--sum", "change").stdout)
    calls = metrics.by("user_name", "calls_total")
    assert calls.pop("<other>") == 2
    [text] = calls
    assert text.startswith('a"b\\c\nd') and "\x1b" not in text
    buckets = metrics.by("le", "duration_seconds_bucket", user_name="<other>")
    assert (buckets["0.0025"], buckets["60"], buckets["+Inf"]) == (0, 2, 2)
    assert metrics.by("user_name", "duration_seconds_sum")["<other>"] >= 0.006
    assert metrics.by("user_name", "sum_total") == {text: 5, "<other>": 1}
    assert metrics.by("user_name", "negative_sum_total") == {"<other>": 2}
    assert metrics.by("source", "lost_events_total") == {"prog": 0}


def test_counters_by_key_outlast_the_calls(build, tool):
    prog = build_worker(build)
    tool("add", "--keep", "64K", prog, "alpha n", "beta")
    words = ("report", "--format", "prometheus", "--by", "n % 3", "--max-keys", 2,
             "--span", "both=alpha..beta")
    last = Metrics(tool(*words).stdout)
    for _ in range(3):
        for _ in range(2):
            tool.execute(prog, 900)
            tool("list")
        earlier, last = last, Metrics(tool(*words).stdout)
        assert last.fell_since(earlier) == []
    for probe in ("alpha", "both"):
        assert last.by("n_3", "calls_total", probe=probe) == {"0": 1800, "1": 1800, "<other>": 1800}
    tool("del", "--all")


def test_a_run_keeps_its_file_current(build, tool):
    path = tool.directory / "app.prom"
    run = tool.start("run", "-q", "--metrics-file", path, build_worker(build), "alpha")
    ask(run, 5)
    wait_until(lambda: calls_in_file(path) == {"alpha": 5})
    tool.finish(run, input="2\n")
    assert calls_in_file(path) == {"alpha": 7} and path.stat().st_mode & 0o044 == 0o044
    refused = tool("run", "--metrics-file", tool.directory, "prog", "alpha", status=125)
    assert "not a regular file" in refused.stderr
    refused = tool("run", "--trace", "--format", "prometheus", "prog", "alpha", status=2)
    assert "--metrics-file" in refused.stderr


@pytest.mark.host_only
def test_the_units_commands_follow_a_replaced_binary(build, tool):
    prog = build_worker(build)
    (tool.directory / "app.probes").write_text("alpha\n")
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read_string(UNIT.read_text().replace("\\\n", " ").replace("%i", "app").replace("$$", "$"))
    settings = {"PATH": f"{TOOL.parent}:{os.environ['PATH']}", "BINARY": prog,
                "PROBES": "app.probes", "METRICS_FILE": "app.prom", "ADD_OPTIONS": "--keep 1M"}
    path = tool.directory / "app.prom"
    service = tool.spawn(*shlex.split(unit["Service"]["ExecStart"]), env=settings)
    wait_until(path.exists)
    tool.execute(prog, 3)
    shutil.copy(prog, tool.directory / "new")
    (tool.directory / "new").rename(prog)
    for _ in range(2):
        while not (line := service.stdout.readline()).startswith("Added 1 probe"):
            assert line
    tool.execute(prog, 4)
    wait_until(lambda: calls_in_file(path) == {"alpha": 7})
    os.killpg(service.pid, 15)
    tool.finish(service, status=None)
    tool.execute(*shlex.split(unit["Service"]["ExecStopPost"]), env=settings)
    assert not path.exists()


@pytest.mark.needs("systemd-analyze")
def test_systemd_accepts_the_unit(tool):
    copy = shutil.copy(UNIT, tool.directory / "uprobe-count-metrics@app.service")
    assert tool.execute("systemd-analyze", "verify", "--man=no", copy).stderr == ""
