"""From Linux 6.13, a hot r: inside a long call under r: holds up the disabling of any event."""
import re
import signal

import pytest

from support import wait_until
from support.worker import attach

ENDLESS = r"""
#include <fcntl.h>
#include <sys/mman.h>
volatile long sink;
__attribute__((noipa)) void touch(void) { sink++; }
__attribute__((noipa)) void hot(void) { touch(); sink++; }
__attribute__((noipa)) void outer(volatile char *flags) {
    for (hot(), flags[1] = 'i'; flags[0] == 'g';) hot();
}
int main(void) {
    volatile char *flags = mmap(0, 2, 3, MAP_SHARED, open("flags", O_RDWR), 0);
    while (flags[0] != 'g') {}
    outer(flags);
}
"""


@pytest.mark.machine("x86_64")
def test_a_loop_around_a_probed_function_gets_no_return_probe(build, tool):
    prog = build.c(ENDLESS, "-g -O1")

    def by_return_probe(*probes):
        plan = tool("add", "--dry-run", prog, *probes).stdout
        return re.findall(r"exit of (\w+): by r:", plan)

    assert by_return_probe("outer") == ["outer"]
    assert by_return_probe("outer", "hot") == ["hot"]
    assert "outer" not in by_return_probe("outer", "touch")


@pytest.mark.guest_only
@pytest.mark.every_variant
@pytest.mark.parametrize("command", ["run", "add"])
def test_probes_come_out_while_a_call_under_a_return_probe_goes_on(build, tool, command):
    prog, flags = build.c(ENDLESS, "-g -O1"), tool.directory / "flags"
    flags.write_text("--")
    process = tool.spawn(prog)
    probes = ["--exits=return", prog, "outer", "hot"]
    if command == "run":
        tracer = attach(tool, "-p", process.pid, "-o", "rec", *probes)
    else:
        tool("add", *probes)
    with flags.open("r+") as file:
        file.write("g")
    wait_until(lambda: flags.read_text() == "gi", "the call")
    if command == "run":
        tracer.send_signal(signal.SIGINT)
        tool.finish(tracer)
    else:
        tool("del", "--all")
    assert process.poll() is None
    figures = tool.figures("rec") if command == "run" else tool.figures()
    assert figures.row("hot").get("untimed", {}).get("never_returned", 0) == 0
