"""Command lines that are nearly right get told what was probably meant."""
from pathlib import Path

import pytest

RECORDING = Path(__file__).parent / "recordings/version-1"
READERS = [["report"], ["trace"], ["diff", RECORDING], ["export", "-o", "out.json"]]


@pytest.mark.parametrize("command", READERS, ids=lambda words: words[0])
@pytest.mark.parametrize("where, advice", [("duration > 5", "did you mean 5ms?"),
                                           ("depth == 0 || !(0.5 > self)", "did you mean 0.5ms?"),
                                           ('probe != "sevre"', "did you mean 'serve'?")])
def test_a_doubtful_condition_gets_one_warning(tool, command, where, advice):
    assert tool(*command, RECORDING, "--where", where).stderr.count(advice) == 1


@pytest.mark.parametrize("where", ["duration > 5ns", "duration > 0", "duration > 1000", "depth < 5",
                                   'probe == "serve"'])
def test_a_sound_condition_gets_none(tool, where):
    assert tool("report", RECORDING, "--where", where).stderr == ""


@pytest.mark.parametrize("command, option", [
    ("run", "--stack"), ("run", "-d"), ("run", "-p"), ("run", "-o"), ("run", "--exits"),
    ("run", "--filter"), ("run", "--top"), ("add", "--buffer-size"), ("add", "--exclude")])
def test_an_option_that_took_the_binary_is_blamed(build, tool, command, option):
    program = build.c("int main(void) { return 0; }", "-g -O0")
    complaint = tool(command, option, program, "main", status=2).stderr
    assert " needs a value: " in complaint and f"took the program {program}" in complaint


def test_an_option_that_took_the_recording_is_blamed(tool):
    assert "--top needs a value: N" in tool("report", "--top", RECORDING, status=2).stderr
    assert "it took the recording" in tool("report", "--by", RECORDING, status=2).stderr
