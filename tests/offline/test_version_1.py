"""A recording of format version 1, made from recordings/shop.c, must open whole for ever."""
import os
import shutil
import signal
from pathlib import Path

import pytest

RECORDING = Path(__file__).parent / "recordings/version-1"


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(RECORDING, tmp_path / "copy")


def test_every_call_and_value_is_there(tool):
    shop = tool.figures(RECORDING)
    assert (shop.report["lost_events"], shop.report["incomplete"]) == (0, False)
    assert shop.calls == {"serve": 3, "price": 3, "factorial": 4, "serve:3": 2}
    assert [shop.row(name)["timed"] for name in ("serve", "price", "factorial")] == [3, 2, 4]
    assert shop.values("order->mode") == ["FAST", "SLOW", "FAST"]
    assert shop.values("item") == ["tea", "\x1b[2J", None]
    assert shop.values("served") == [0, 1]
    assert shop.values("$retval", "factorial") == [24, 6, 2, 1]
    assert "unavailable" in shop.values("$retval", "price")[2]
    assert len({call["pid"] for call in shop.trace}) == 1
    assert len({call["tid"] for call in shop.trace}) == 2


def test_the_report_agrees_with_the_trace(tool):
    shop = tool.figures(RECORDING)
    raw = {name: [call["raw_duration_ns"] or 0 for call in shop.trace if call["probe"] == name]
           for name in ("serve", "price", "factorial")}
    assert shop.row("serve")["raw"]["self_ns"] == sum(raw["serve"]) - sum(raw["price"])
    assert shop.row("factorial")["raw"]["total_ns"] == raw["factorial"][0]
    assert shop.row("serve")["total_ns"] < shop.row("serve")["raw"]["total_ns"]


def test_the_trace_reads_like_the_program(tool):
    lines = tool("trace", RECORDING).stdout.splitlines()
    assert [line[22:].rsplit("  ", 1)[0] for line in lines[3:5] + lines[6:8]] == [
        "serve(order->id=1, order->mode=SLOW) = 27",
        r'  price(item="\x1b[2J", count=1) = 27',
        "serve(order->id=2, order->mode=FAST) = -1",
        "  price(item=NULL, count=-1)"]


def test_recordings_add_up_but_one_does_not_count_twice(tool, copy):
    assert tool.figures(RECORDING, copy).counts("price") == (6, 4)
    assert "named twice" in tool("report", copy, "./copy/", status=2).stderr


def test_the_recording_of_a_killed_run_is_marked(tool, copy):
    manifest = copy / "part-0/part.json"
    manifest.write_text(manifest.read_text().replace('"end_ns"', '"unknown"'))
    assert tool.figures(copy).report["incomplete"]
    assert not tool.figures(copy).row("serve")["calls_exact"]
    assert "killed" in tool("report", copy).stdout
    assert "killed" in tool("report", copy, "--format", "csv").stderr
    assert "killed" in tool("trace", copy).stderr


def test_a_recording_of_an_unknown_machine_is_refused(tool, copy):
    manifest = copy / "part-0/part.json"
    rest = manifest.read_text()[1:]
    manifest.write_text('{"machine": "x86-64", ' + rest)
    assert tool.figures(copy).counts("price") == (3, 2)
    manifest.write_text('{"machine": "vax", ' + rest)
    assert "on the machine 'vax'" in tool("report", copy, status=1).stderr


@pytest.mark.parametrize("command", ["report", "trace"])
def test_a_closed_pipe_ends_quietly_and_a_full_disk_does_not(tool, command):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing) as closed, open("/dev/full", "w") as full:
        done = tool(command, RECORDING, stdout=closed, status=None)
        assert done.returncode in (0, -signal.SIGPIPE) and done.stderr == ""
        assert "No space left" in tool(command, RECORDING, stdout=full, status=1).stderr


@pytest.mark.parametrize("words, message", [
    (["--sort", "totl"], "did you mean 'total'"),
    (["--by", "cont"], "did you mean 'count'"),
    (["--where", "order->mode == FSAT"], "FAST"),
    (["--where", "count >"], "^"),
    (["--since", "soon"], "1.5s"),
    (["--since", "2s", "--until", "1s"], "later than --since"),
    (["--top", "-1"], "from 1 to"),
    (["--format", "csv", "--hist"], "--format json"),
    (["--set", "other"], "not both"),
])
def test_a_wrong_option_is_explained(tool, words, message):
    assert message in tool("report", RECORDING, *words, status=2).stderr
