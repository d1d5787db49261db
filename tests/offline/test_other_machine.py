"""Either machine reads the other's files and recordings, and probes only its own."""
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
