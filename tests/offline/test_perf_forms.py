"""The forms in perf-probe(1) that apply to programs, and the names that perf gives."""
import pytest

SOURCE = r"""#include <sys/sdt.h>
struct run { int cpu; char name[8]; long *loads; struct run *next; unsigned mode : 3; };
volatile int sink;
__attribute__((noipa)) int schedule(struct run *rq, int cpu, const char *why) {
    int before = rq->cpu;
    sink = before;
    rq->cpu = cpu;
    STAP_PROBE1(sched, switched, cpu);
    return before + *why;
}
int main(void) { static long l[3]; struct run r = {1, "x", l, &r}; return schedule(&r, 2, "") - 1; }
"""


@pytest.fixture
def prog(build):
    return build.c(SOURCE, "-g -O1")


@pytest.mark.parametrize("probe, event, fields", [
    ("schedule", "p:probe_prog/schedule", ""),
    ("mine=schedule", "p:probe_prog/mine", ""),
    ("ours:mine=schedule", "p:ours/mine", ""),
    ("schedule@prog.c", "p:probe_prog/schedule", ""),
    ("schedule:2 before", "p:probe_prog/schedule_L2", "before:s32"),
    ("schedule+0", "p:probe_prog/schedule", ""),
    ("schedule%return $retval", "r:probe_prog/schedule__return", "arg1:s32"),
    ("schedule;rq->cpu=*", "p:probe_prog/schedule", ""),
    ("at=prog.c:6", "p:probe_prog/at", ""),
    ("at=prog.c;sink=before*", "p:probe_prog/at", ""),
    ("sched*", "p:probe_prog/schedule", ""),
    ("%sdt_sched:switched", "p:sdt_sched/switched", "arg1:s32"),
    ("sdt_sched:switched", "p:sdt_sched/switched", "arg1:s32"),
    ("schedule $params", "p:probe_prog/schedule", "rq:x64 cpu:s32 why:x64"),
    ("schedule n=cpu:u8 rq->next->cpu:x", "p:probe_prog/schedule", "n:u8 cpu:x32"),
    ("schedule rq->loads[2] rq->mode", "p:probe_prog/schedule", "loads:s64 mode:b3@0/8"),
    ("schedule why:string rq->name:ustring", "p:probe_prog/schedule", "why:string name:string"),
    ("schedule rq->cpu@user %si:s32 sink", "p:probe_prog/schedule", "cpu:s32 arg2:s32 sink:s32"),
])
def test_form(prog, tool, probe, event, fields):
    name, _place, *made = tool("probe", "-x", prog, "-D", probe).stdout.split()
    assert name == event
    assert " ".join(f"{f.split('=')[0]}:{f.rsplit(':', 1)[1]}" for f in made) == fields


def test_discovery(prog, tool):
    assert tool("probe", "-x", prog, "--funcs=s* | m* & !*x").stdout.split() == ["main", "schedule"]
    assert "sink = before" in tool("probe", "-x", prog, "-L", "schedule:1-3").stdout
    assert "why" in tool("probe", prog, "-V", "schedule").stdout


@pytest.mark.parametrize("words", [["schedule"], ["-m", "ext4", "-a", "ext4_sync_fs"]])
def test_the_kernel_is_left_to_perf(tool, words):
    assert "perf probe" in tool("probe", *words, status=2).stderr
