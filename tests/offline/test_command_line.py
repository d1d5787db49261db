"""What holds for every command: help, wrong usage, and output that cannot be written."""
import os
import shlex
import signal

from support import TOOL


def test_version(tool):
    assert tool("--version").stdout.startswith("uprobe-count 0.")


def test_every_command_has_help_with_examples_that_fits(tool):
    overview = tool("--help").stdout
    for name in tool("help", "--names").stdout.split():
        assert f"\n  {name} " in overview
        text = tool(name, "--help").stdout
        assert text == tool("help", name).stdout
        before_examples, examples = text.split("\nExamples:\n")
        assert f"uprobe-count {name}" in examples
        assert max(map(len, before_examples.splitlines()[1:])) <= 80


def test_the_examples_use_real_options(tool):
    for name in tool("help", "--names").stdout.split():
        options, examples = tool("help", name).stdout.split("\nExamples:\n")
        for line in examples.splitlines():
            if line.startswith(f"  uprobe-count {name} "):
                words = shlex.split(line.split(" -- ")[0].split(" | ")[0])
                for option in (word for word in words if word.startswith("--")):
                    assert option.split("=")[0] in options, line


def test_no_command_is_wrong_usage(tool):
    done = tool(status=2)
    assert (done.stdout, done.stderr) == ("", tool("--help").stdout)


def test_mistyped_names_get_a_hint(tool):
    assert "did you mean 'report'" in tool("reprot", status=2).stderr
    assert "did you mean '--format'" in tool("report", "--fromat", "json", status=2).stderr
    assert "did you mean 'json'" in tool("report", "--format", "jsno", status=2).stderr


def test_a_missing_operand_shows_the_usage(tool):
    assert "usage: uprobe-count funcs" in tool("funcs", status=2).stderr


def test_control_characters_are_not_echoed(tool):
    assert "\x1b" not in tool("\x1b[2J", status=2).stderr
    assert "\x1b" not in tool("report", "--\x1b[2J", status=2).stderr


def test_a_failed_write_is_reported(tool):
    with open("/dev/full", "w") as full:
        assert "No space left" in tool("--help", stdout=full, status=1).stderr
    assert "cannot write" in tool.execute("sh", "-c", '"$0" --help >&-', TOOL, status=1).stderr


def test_a_closed_pipe_is_quiet(tool):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        assert tool("--help", stdout=pipe, status=-signal.SIGPIPE).stderr == ""
        assert tool("--help", stdout=pipe, restore_signals=False).stderr == ""
