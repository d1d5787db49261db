"""Presses Tab in real shells, and reads what the line became."""
import os
import pty
import select
import shlex

import pytest

from support import ROOT, TOOL, wait_until

SOURCE = """
namespace depot { int stow(int n) { return n; } }
namespace depot { struct Item { static int count() { return 0; } }; }
int parse_header(int n) { return n; }
namespace depot { struct packet; }
template <class T> struct Box { static int pack(int n) { return n; } };
int main() { return Box<depot::packet>::pack(parse_header(depot::stow(depot::Item::count()))); }
"""
SET_UP = {
    "bash": "source /usr/share/bash-completion/bash_completion; source ./uprobe-count.bash",
    "zsh": "fpath=($PWD $fpath); autoload compinit; compinit -u -D",
}
WITHOUT_START_FILES = {"bash": "--norc", "zsh": "-f"}


@pytest.mark.parametrize("shell", [pytest.param(name, marks=pytest.mark.needs(name))
                                   for name in SET_UP])
@pytest.mark.parametrize("typed, completed", [
    ("repo", "report"),
    ("report --form", "report --format"),
    ("report --format js", "report --format json"),
    ("run ./prog.c", "run ./prog.cpp"),
    ("run --count ./prog parse_h", "run --count ./prog parse_header"),
    ("add ./prog depot::st", "add ./prog depot::stow"),
    ("add ./prog sto", "add ./prog stow"),
    ("add ./prog Ite", "add ./prog Item::count"),
    ("add ./prog pac", "add ./prog pack"),
    ("report --sort tot", "report --sort total"),
    ("report --by ti", "report --by tid"),
    ("report --fields name,ca", "report --fields name,calls"),
])
def test_tab(build, tool, tmp_path, shell, typed, completed):
    build.cxx(SOURCE, "-g -O0")
    (tmp_path / "uprobe-count").symlink_to(TOOL)
    (tmp_path / "uprobe-count.bash").symlink_to(ROOT / "tools/completion/uprobe-count.bash")
    (tmp_path / "_uprobe-count").symlink_to(ROOT / "tools/completion/uprobe-count.zsh")
    keyboard, terminal = pty.openpty()
    process = tool.spawn("setsid", "--ctty", "--wait", shell, WITHOUT_START_FILES[shell], "-i",
                         stdin=terminal, stdout=terminal, stderr=terminal,
                         env={"TERM": "xterm", "HOME": tmp_path, "EDITOR": "", "VISUAL": "",
                              "PATH": f"{tmp_path}:{os.environ['PATH']}"})
    screen = bytearray()

    def shows(text):
        while select.select([keyboard], [], [], 0)[0]:
            screen.extend(os.read(keyboard, 4096))
        return text in screen

    # Keys sent before the line editor is on would be taken by the terminal instead.
    os.write(keyboard, f"{SET_UP[shell]}; PS1=ready$((6*7))\n".encode())
    wait_until(lambda: shows(b"ready42"), "the prompt")
    os.write(keyboard, f"uprobe-count {typed}\t > line; exit\x01echo \n".encode())
    wait_until(lambda: shows(b"") and process.poll() is not None, "the shell's exit")
    os.close(keyboard)
    os.close(terminal)
    assert shlex.split((tmp_path / "line").read_text()) == ["uprobe-count", *completed.split()]
