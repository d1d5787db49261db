"""`uprobe-count probe` stands in for perf probe."""
import secrets

import pytest

SOURCE = r"""
#include <stdio.h>
struct job { long pad; int level; const char *tag; };
int backlog = 40;
__attribute__((noipa)) int handle(struct job *job, int bonus) {
    backlog++;
    return job->level + bonus;
}
int main(void) {
    struct job job = {0, -7, "mail"};
    printf("%d\n", handle(&job, 1) + handle(&job, 2));
}
"""


@pytest.fixture
def prog(build, tool):
    """Its name, and so its events' group, is its own."""
    built = build.c(SOURCE, "-g -O2")
    path = built.rename(built.with_name(f"app{secrets.token_hex(4)}"))
    yield path
    tool("probe", "-q", "-d", f"probe_{path.name}:*", status=None)


@pytest.mark.needs("perf")
def test_perf_records_typed_fields(prog, tool):
    group = f"probe_{prog.name}"
    tool("probe", "-x", prog, "-a", "handle job->level job->tag:string backlog",
         "-a", "handle%return $retval")
    tool.execute("perf", "record", "-qN", "-o", "perf.data", "-e", f"{group}:handle",
                 "-e", f"{group}:handle__return", prog)
    lines = tool.execute("perf", "script", "-i", "perf.data").stdout.splitlines()
    assert [line.split(") ")[1] for line in lines] == [
        'level=-7 tag="mail" backlog=40', "arg1=-6", 'level=-7 tag="mail" backlog=41', "arg1=-5"]


def test_add_list_and_delete(prog, tool):
    group = f"probe_{prog.name}"
    tool("probe", "-x", prog, "handle", "bonus")
    assert "already exists" in tool("probe", "-x", prog, "handle", status=1).stderr
    tool("probe", "-f", "-x", prog, "handle")
    tool("probe", "-n", "-x", prog, "main")
    listed = tool("probe", f"--list={group}:*").stdout.splitlines()
    assert [line.split()[0] for line in listed] == [f"{group}:handle", f"{group}:handle_1"]
    assert listed[0].endswith("with bonus)")
    tool("probe", "-d", f"{group}:handle*")
    assert group not in tool("probe", "-l").stdout


def test_a_refused_event_leaves_none(prog, tool):
    done = tool("probe", "-x", prog, "-a", "main", "-a", "handle n=@backlog:s32", status=1)
    assert "Symbol is not available" in done.stderr
    assert prog.name not in tool("probe", "-l").stdout
