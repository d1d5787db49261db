"""top, in a tmux server of the test's own."""
import os
import re
import shlex
import signal

import pytest

from support import TOOL, wait_until

pytestmark = pytest.mark.needs("tmux")

PROGRAM = r"""
#include <stdio.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))
volatile int sink;
KEEP int slow(void) { return usleep(20000) + 1; }
KEEP int busy(void) { return ++sink; }
KEEP int a_rather_long_name_that_cannot_fit_on_a_narrow_terminal(void) { return --sink; }
int main(int argc, char** argv) {
    printf("hello \033[2Kfrom %d\n", getpid());
    fflush(stdout);
    for (int round = 0; argc == 1 || round < 5; round++) {
        for (int n = 0; n < 50; n++) busy();
        slow();
    }
    a_rather_long_name_that_cannot_fit_on_a_narrow_terminal();
    return 7;
}
"""

# A plain script, since an interactive shell would mend the terminal by itself.
SCRIPT = """
trap : INT QUIT
stty -g > before
sh -c 'echo $$ > pid; exec "$@"' sh {command}
echo $? > status
exec sleep 1000
"""


class Terminal:
    def __init__(self, tool):
        self.tool = tool

    def tmux(self, *words, status=0):
        return self.tool.execute("tmux", "-u", "-L", "top", "-f", os.devnull, *words, status=status,
                                 env={"TMUX_TMPDIR": self.tool.directory, "TMUX": ""}).stdout

    def start(self, *words):
        command = shlex.join(map(str, [TOOL, "top", "--interval", 0.2, *words]))
        script = SCRIPT.format(command=command)
        self.tmux("new-session", "-d", "-x", 130, "-y", 20, "sh", "-c", script)

    def keys(self, *keys):
        self.tmux("send-keys", *keys)

    def shows(self, pattern):
        sought = re.compile(pattern, re.MULTILINE)
        return wait_until(lambda: sought.search(self.tmux("capture-pane", "-p")), pattern)

    def orders(self, *names):
        self.shows("NAME\n" + "".join(f".* {name}\n" for name in names) + "\n")

    def number_in(self, name):
        path = self.tool.directory / name
        return int(wait_until(lambda: path.exists() and path.read_text(), name))

    def is_restored(self):
        asked = "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag} #{pane_tty}"
        *modes, device = self.tmux("display", "-p", asked).split()
        settings = self.tool.execute("stty", "-g", "-F", device).stdout
        return modes == ["0", "1", "0"] and settings == (self.tool.directory / "before").read_text()

    def ends_with(self, status):
        assert self.number_in("status") == status
        wait_until(self.is_restored, "the terminal to be as it was")


@pytest.fixture
def terminal(tool):
    opened = Terminal(tool)
    yield opened
    opened.tmux("kill-server", status=None)


def test_a_command_with_sorting_finding_and_resizing(build, terminal):
    terminal.start(build.c(PROGRAM), "busy", "slow", "a_rather*")
    terminal.shows(r"^ +vCALLS/S +MEAN +P99 ")
    terminal.orders("busy", "slow", "a_rather.*terminal")
    assert not terminal.is_restored()
    pid = int(terminal.shows(r"^> hello \\x1b\[2Kfrom (\d+)")[1])
    rate, mean = terminal.shows(r"^ +([1-9][\d.]*) +([\d.]+) ms .* slow$").groups()
    assert float(rate) <= 55 and float(mean) >= 19
    terminal.keys("t")
    terminal.orders("slow", "busy", "a_rather.*")
    terminal.keys("n", "n")
    terminal.shows("vNAME\n.* slow\n.* busy\n")
    terminal.keys("/", "B", "u", "Enter")
    terminal.orders("busy")
    terminal.keys("Escape")
    terminal.tmux("resize-window", "-x", 50, "-y", 8)
    terminal.shows(r"\A(.*\n){4}.* a_rather.*\.\.\..*terminal\n(.*\n)+q end")
    terminal.tmux("resize-window", "-x", 3, "-y", 1)
    terminal.tmux("resize-window", "-x", 140, "-y", 30)
    terminal.shows(r"cannot_fit_on_a_narrow_terminal\n(.*\n){24}q end")
    terminal.keys("q")
    terminal.ends_with(0)
    terminal.shows(r"from \d+\n +TOTAL +SELF")
    assert not os.path.exists(f"/proc/{pid}")


def test_a_command_that_ends_gives_its_status_and_a_recording(build, tool, terminal):
    program = build.c(PROGRAM)
    terminal.start("-o", "rec", "--sum", "2", program, "busy", "--", program, "briefly")
    terminal.ends_with(7)
    terminal.shows(r" 250 .* 500  busy$")
    assert tool.figures("rec").calls == {"busy": 250}


def test_quitting_leaves_an_attached_process_running(build, tool, terminal):
    program = build.c(PROGRAM)
    process = tool.spawn(program)
    terminal.start(program, "slow", "-p", process.pid)
    terminal.shows(r"^ +[1-9].* slow$")
    terminal.keys("q")
    terminal.ends_with(0)
    assert process.poll() is None


def test_a_probe_set_through_add_and_reset(build, tool, terminal):
    program = build.c(PROGRAM)
    tool("add", "--count", program, "busy")
    tool.execute(program, "briefly", status=7)
    terminal.start()
    terminal.shows(r"^ +0 +- +- +- +250 +- +- +busy$")
    tool("add", "--count", program, "slow")
    tool.execute(program, "briefly", status=7)
    terminal.shows(r" 500 +- +- +busy\n.* 5 +- +- +slow$")
    tool("reset")
    terminal.shows(r" 0 +- +- +busy$")
    tool.execute(program, "briefly", status=7)
    terminal.shows(r" 250 +- +- +busy$")
    terminal.keys("C-c")
    terminal.ends_with(0)
    assert tool.figures().calls == {"busy": 250, "slow": 5}


@pytest.mark.parametrize("ending, status", [("SIGTERM", 0), ("SIGHUP", 0), ("SIGKILL", 137)])
def test_a_signal_leaves_the_terminal_as_it_was(build, tool, terminal, ending, status):
    tool("add", build.c(PROGRAM), "busy")
    terminal.start()
    terminal.shows("busy")
    os.kill(terminal.number_in("pid"), getattr(signal, ending))
    terminal.ends_with(status)


def test_errors(build, tool, terminal):
    assert "needs a terminal" in tool("top", status=1).stderr
    assert "--pid needs a BINARY" in tool("top", "-p", os.getpid(), status=2).stderr
    assert "--interval" in tool("top", "--interval", "0", status=2).stderr
    terminal.start()
    terminal.ends_with(1)
    terminal.shows("^error: .*probe")


def test_with_a_binary_it_fails_before_starting_the_command(build, tool):
    program = build.c(PROGRAM)
    assert "no function" in tool("top", program, "nothing_like_it", status=1).stderr
    assert "needs a terminal" in tool("top", program, "busy", status=1).stderr
    assert "no probe is given" in tool("top", program, status=2).stderr


def test_the_last_table_has_the_callers(build, terminal):
    program = build.c(PROGRAM)
    terminal.start("--callers", program, "busy", "--", program, "briefly")
    terminal.ends_with(7)
    terminal.shows(r"Callers of busy:\n.*\n.* 250  main \(prog.c:")


MANY = "#include <unistd.h>\n" + "".join(
    f"__attribute__((noipa)) void 仕事{number:02}(void) {{ usleep(100); }}\n" for number in range(40)
) + "int main(void) { 仕事00(); pause(); }\n"


def test_scrolling_wide_names_and_suspension_with_no_terminfo_or_locale(build, terminal):
    program = build.c(MANY)
    terminal.tmux("new-session", "-d", "-x", 100, "-y", 12, "env", "-i", "sh", "-i")
    terminal.keys(f"stty -g > before; TERM=unheard-of {TOOL} top --sort name {program} '*[0-9]'",
                  "Enter")
    terminal.shows("NAME\n.* 仕事00\n")
    for key, first in (("Down", "01"), ("End", "[23]."), ("Home", "00"), ("NPage", "0[5-9]")):
        terminal.keys(key)
        terminal.shows(f"NAME\n.* 仕事{first}\n")
    terminal.keys("C-z")
    terminal.shows("Stopped")
    assert terminal.is_restored()
    terminal.keys("fg; echo $? > status", "Enter")
    terminal.shows("NAME\n.* 仕事0[5-9]\n")
    terminal.keys("q")
    terminal.ends_with(0)
