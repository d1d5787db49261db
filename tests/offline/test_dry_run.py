"""--dry-run, and the options of the commands that probe."""
import re

import pytest

from support.worker import build_worker


def kernel_lines(text):
    return [line for line in text.splitlines() if line and not line.startswith("#")]


@pytest.mark.parametrize("command", ["add", "run"])
def test_prints_the_kernels_lines_with_reasons_as_comments(build, tool, command):
    prog = build_worker(build)
    text = tool(command, "-n", prog, "alpha n", "beta").stdout
    lines = kernel_lines(text)
    assert len(lines) >= 4
    assert all(re.match(rf"[pr]:\w+/\w+ {prog}:0x\w+ tag=\\\d+:u32", line) for line in lines)
    assert "#   entry of alpha" in text and "#   exit of beta" in text
    sites = tool.json(command, "-n", prog, "alpha n", "beta")["sites"]
    assert [site["line"] for site in sites] == lines
    assert not tool.state.exists()


def test_a_path_that_the_kernel_cannot_spell_goes_by_descriptor(build, tool, tmp_path):
    prog = build_worker(build).rename(tmp_path / "my #1\nprog")
    lines = kernel_lines(tool("add", "-n", prog, "alpha").stdout)
    assert lines and all(" /proc/self/fd/" in line for line in lines)


def test_probes_from_files_and_for_several_binaries(build, tool, tmp_path):
    first, second = build_worker(build), build_worker(build, name="second")
    (tmp_path / "probes").write_bytes(b"\xef\xbb\xbf# both\r\nalpha\r\n\r\nbeta\r\n")
    probes = tool.json("add", "-n", "-f", "probes", first, "-x", second, "gamma_")["probes"]
    assert [(probe["binary"], probe["name"]) for probe in probes] == [
        (str(first), "alpha"), (str(first), "beta"), (str(second), "gamma_")]


@pytest.mark.parametrize("words, message", [
    (["add", "prog"], "uprobe-count funcs prog"),
    (["add", "--set", "../up", "prog", "f"], "cannot be the name"),
    (["add", "--buffer-size", "lots", "prog", "f"], "--buffer-size takes"),
    (["add", "--string-limit", "0", "prog", "f"], "--string-limit takes"),
    (["run", "-d", "soon", "prog", "f"], "-d takes"),
    (["run", "--max-overhead", "nan", "prog", "f"], "--max-overhead takes"),
    (["run", "-p", "1", "prog", "f", "--", "true"], "not both"),
    (["del"], "--all"),
    (["delegate"], "GROUP"),
])
def test_wrong_usage(tool, words, message):
    assert message in tool(*words, status=2).stderr
