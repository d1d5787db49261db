"""Globals are read rightly whether or not the kernel has the fix for its own @+N."""
import secrets

import pytest

from support import machine
from support.programs import line_of

SOURCE = r"""
#include <stdio.h>
long served = 40;
const char *motto = "steady";
__attribute__((noipa)) long serve(long n) {
    served += n;
    return served * 2;  // LINE
}
int main(void) { printf("%ld\n", serve(1) + serve(2)); }
"""
LAYOUTS = ["-pie -fPIE", "-no-pie", "-pie -fPIE -fuse-ld=lld"]


@pytest.mark.every_variant
@pytest.mark.parametrize("layout", LAYOUTS)
def test_at_an_entry_a_line_and_a_return(build, tool, layout):
    prog = build.c(SOURCE, f"-g -O0 {layout}")
    run = tool.profile(prog, "serve before=served motto", "serve%return after=served $retval",
                       f"prog.c:{line_of(SOURCE, 'LINE')} during=served")
    assert run.values("before") == [40, 41]
    assert run.values("motto") == ["steady", "steady"]
    assert run.values("during") == run.values("after") == [41, 43]
    assert run.values("$retval") == [82, 86]


def test_at_a_return_although_return_probes_are_demanded(build, tool):
    prog = build.c(SOURCE)
    run = tool.profile(prog, "serve%return served", options=["--exits=return"])
    assert run.values("served") == [41, 43]


def build_with_address(build):
    """With GNU ld, code lies at its own offset in the file, so @+N is the link address N."""
    directory = build.script("""
        gcc -g -O2 -pie -fPIE -fuse-ld=bfd prog.c -o prog
        nm prog | sed -n 's/ D served$//p' > address
        """, {"prog.c": SOURCE})
    return directory / "prog", int((directory / "address").read_text(), 16)


def test_the_users_own_file_offset(build, tool):
    prog, address = build_with_address(build)
    run = tool.profile(prog, f"serve before=@+{address}:s64", f"serve%return after=@+{address}:s64")
    assert (run.values("before"), run.values("after")) == ([40, 41], [41, 43])


@pytest.mark.root
def test_in_events_for_other_tools(build, tool):
    prog, address = build_with_address(build)
    group = f"test{secrets.token_hex(4)}"
    instance = machine.TRACEFS / "instances" / group
    tool("probe", "-x", prog, "-a", f"{group}:enter=serve served own=@+{address}:s64",
         "-a", f"{group}:leave=serve%return served")
    try:
        instance.mkdir()
        (instance / "events" / group / "enable").write_text("1")
        tool.execute(prog)
        records = (instance / "trace").read_text().splitlines()
    finally:
        instance.rmdir()
        tool("probe", "-q", "-d", f"{group}:*")
    assert [line.split(") ")[-1] for line in records if not line.startswith("#")] == [
        "served=40 own=40", "served=41", "served=41 own=41", "served=43"]


FAR = r"""
#include <stdio.h>
struct { char gap[2200UL << 20]; long count; } table;
__attribute__((noipa)) long bump(void) { return ++table.count; }
int main(void) { printf("%ld\n", bump() + bump()); }
"""


@pytest.mark.host_only
@pytest.mark.machine("x86_64")
def test_further_from_the_code_than_the_kernel_can_add(build, tool):
    fixed = build.c(FAR, "-g -O2 -mcmodel=medium -no-pie", name="fixed")
    movable = build.c(FAR, "-g -O2 -mcmodel=medium -pie -fPIE", name="movable")
    assert tool.profile(fixed, "bump table.count").values("table.count") == [0, 1]
    assert "2 GiB" in tool("run", movable, "bump table.count", status=125).stderr
