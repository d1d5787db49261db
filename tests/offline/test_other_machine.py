"""Either machine reads the other's files and recordings, and probes only its own."""
from pathlib import Path

import pytest

from support import OTHER_ARCH
from support.machine import HOST_ARCH

NAMES = {"x86_64": "x86-64", "aarch64": "arm64"}
FIRST_ARGUMENT = {"x86_64": "%di", "aarch64": "%x0"}

SOURCE = """
long total;
__attribute__((noipa)) long weigh(long grams) {
    total += grams;
    return total;
}
int main(void) { return weigh(0); }
"""


@pytest.fixture
def foreign(build):
    return build.for_machine(OTHER_ARCH).c(SOURCE, name="foreign")


@pytest.mark.parametrize("words, status", [
    (["add", "./foreign", "weigh"], 1), (["run", "./foreign", "weigh"], 125),
    (["run", "./foreign", "weigh", "--", "touch", "started"], 125),
    (["top", "./foreign", "weigh"], 1), (["drill", "./foreign", "main"], 125),
    (["probe", "-x", "./foreign", "-a", "weigh"], 1)])
def test_a_foreign_file_is_refused_by_name(tool, foreign, words, status):
    said = tool(*words, status=status).stderr
    assert f"./foreign is for {NAMES[OTHER_ARCH]}, and this machine is {NAMES[HOST_ARCH]}" in said
    assert "--dry-run" in said
    assert tool.sets == [] and not (tool.directory / "started").exists()


def test_a_foreign_file_is_read_and_planned_for(tool, foreign):
    assert "weigh" in tool("funcs", foreign).stdout
    assert "total += grams" in tool("lines", foreign, "weigh").stdout
    assert "grams" in tool("vars", foreign, "weigh").stdout
    for words in (["add", "-n", foreign], ["run", "-n", foreign], ["probe", "-x", foreign, "-D"]):
        assert FIRST_ARGUMENT[OTHER_ARCH] in tool(*words, "weigh grams total").stdout


def test_one_plan_is_for_one_machine(build, tool, foreign):
    build.for_machine(HOST_ARCH).c(SOURCE, name="native")
    said = tool("add", "-n", "./native", "weigh", "-x", "./foreign", "weigh", status=1).stderr
    assert f"./foreign is for {NAMES[OTHER_ARCH]}, and ./native is for {NAMES[HOST_ARCH]}" in said


def test_a_recording_from_arm64_with_pages_of_16_kb(tool):
    """Of format version 2, made from recordings/shop.c with signed return addresses."""
    shop = tool.figures(Path(__file__).parent / "recordings/arm64")
    assert (shop.report["lost_events"], shop.report["incomplete"]) == (0, False)
    assert [shop.counts(name) for name in ("serve", "price", "factorial", "serve:3")] == [
        (3, 3), (3, 2), (4, 4), (2, 0)]
    assert shop.values("item") == ["tea", "\x1b[2J", None]
    assert shop.values("$retval", "factorial") == [24, 6, 2, 1]
    assert [frame["function"] for frame in shop.trace[1]["stack"][:3]] == ["price", "serve", "main"]
