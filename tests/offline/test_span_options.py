"""Spans in a recording of version 1, and the probes that a span brings."""
import json
import shutil
from pathlib import Path

import pytest

RECORDING = Path(__file__).parent / "recordings/version-1"


@pytest.fixture
def shop(build):
    return build.c((RECORDING.parent / "shop.c").read_text(), "-g -O0 -pthread")


def test_a_recording_of_version_1_has_spans(tool):
    shop = tool.figures(RECORDING, "--span", "whole=serve..serve%return",
                        "--span", "rest=price%return..serve:3")
    assert (shop.counts("whole"), shop.counts("rest")) == ((3, 3), (2, 2))
    for times in ("raw", "corrected"):
        assert shop.row("whole")[times]["total_ns"] == shop.row("serve")[times]["total_ns"]
    assert list(shop.row("whole")["values"]) == ["order->id", "order->mode"]
    assert shop.values("item", "rest") == ["tea", "\x1b[2J"]
    assert shop.values("$retval", "rest") == shop.values("$retval", "price")[:2]


def test_unfinished_keeps_the_calls_that_never_returned(tool):
    assert [call["probe"] for call in tool.figures(RECORDING, "--unfinished").trace] == ["price"]


def test_a_part_that_lacks_the_probes_is_named(tool, tmp_path):
    plan = shutil.copytree(RECORDING, tmp_path / "other") / "part-0/plan.jsonl"
    plan.write_text(plan.read_text().replace("price", "cost"))
    both = tool.figures(RECORDING, "other", "--span", "s=serve..price")
    assert both.counts("s") == (3, 3)
    assert "part 2: the span s is left out: 'price' was not probed" in both.report["warnings"]


@pytest.mark.parametrize("span, message", [
    ("serve..price", "a span needs a name"),
    ("s=serve..prise", "did you mean 'price'"),
    ("s=serve..price by order->id=cont", "did you mean 'count'"),
    ("price=serve..price", "a probe called 'price' already"),
])
def test_a_wrong_span_is_explained(tool, span, message):
    assert message in tool("report", RECORDING, "--span", span, status=2).stderr


def test_a_damaged_span_is_refused(tool, tmp_path):
    plan = shutil.copytree(RECORDING, tmp_path / "copy") / "part-0/plan.jsonl"
    end = {"probes": [{"binary": 7, "name": "serve"}]}
    row = {"name": "s", "kind": "span", "span": {"from": end, "to": end}}
    plan.write_text(plan.read_text() + json.dumps({"row": row}) + "\n")
    assert "make no span" in tool("report", "copy", status=1).stderr


def test_a_span_brings_no_more_than_it_needs(tool, shop):
    plan = tool.json("run", "--dry-run", "--count", shop, "price item",
                     "--span", "s=price%return..factorial by $retval=n")
    assert {row["name"]: row["values"] for row in plan["probes"]} == {
        "price": ["item", "$retval"], "factorial": ["n"], "s": ["item", "$retval"]}
    actions = {(action["is"], action["probe"]) for site in plan["sites"]
               for action in site["actions"]}
    assert actions == {("entry of", "price"), ("exit of", "price"), ("hit of", "factorial")}


@pytest.mark.parametrize("words, message", [
    (["--span", "s=serve..prise"], "did you mean 'price'"),
    (["--span", "s=serve..price by nothing"], "nothing"),
    (["price $retval", "--span", "s=price..serve", "--filter", "$retval > 0"], "does not carry"),
])
def test_a_span_that_cannot_be_probed_is_refused(tool, shop, words, message):
    assert message in tool("run", "--dry-run", shop, *words, status=125).stderr
