"""A run moves the exit probes of hot functions to their callers."""
import json

import pytest

pytestmark = pytest.mark.machine("x86_64")  # on arm64 a probe on `ret` is cheap, and stays

# A program goes on until the tool has had time to act, however slow the machine is: until the
# breakpoint on the `ret` of `work` is there or gone, as asked.
COMMON = r"""
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))
long calls, returns;
jmp_buf back;
KEEP void escape(void) { longjmp(back, 1); }
KEEP int other(int n) { return n; }
int work(int n);
__asm__(".text\n.globl work\n.type work,@function\n"
        "work: push %rbx; test %edi,%edi; jns 1f; call escape; 1: call other; pop %rbx\n"
        "2: ret\n.size work,.-work\n.set .Lret,2b\n.data\nret_address: .quad .Lret\n.text\n");
extern volatile unsigned char *ret_address;
static int has_exit_probe(void) { return *ret_address == 0xcc; }
static int in_time(void) {
    static time_t end;
    if (!end) end = time(0) + 40;
    return time(0) < end;
}
int (*volatile pointer)(int) = work;
#define CALL(how) (calls++, (how) == 7 ? returns++ : 0)
static void until_moved(void) { while (has_exit_probe() && in_time()) CALL(work(7)); }
#define REPORT printf("%ld %ld %d\n", calls, returns, has_exit_probe())
"""

DIRECT = r"""
KEEP void late(void) { CALL(work(7)); }
int main(void) {
    sigaltstack(0, 0);
    until_moved();
    for (int i = 0; i < 1000; i++) CALL(work(7));
    late();
    REPORT;
}
"""

# One instruction calls `work`, which is skipped, and a while later another function.
THROUGH_A_POINTER = r"""
KEEP int dispatch(int n) { return pointer(n) == 7 ? other(7) + other(0) : 0; }
int main(void) {
    sigaltstack(0, 0);
    CALL(dispatch(7));
    until_moved();
    CALL(dispatch(7));
    if (!setjmp(back)) CALL(dispatch(-1));
    pointer = other;
    usleep(1000);
    dispatch(7);
    REPORT;
}
"""

FROM_A_PLUGIN = r"""
int main(int argc, char **argv) {
    until_moved();
    int (*plug)(int (*)(int)) = dlsym(dlopen(argv[1], RTLD_NOW), "plug");
    while (!has_exit_probe() && in_time()) CALL(MEANWHILE), usleep(100);
    for (int i = 0; i < 500; i++) CALL(plug(work));
    REPORT;
}
"""
PLUGIN = "int work(int); volatile int sink; int plug(int (*given)(int)) { return sink = given(7); }"

HOT_FOR_OTHERS = r"""
KEEP int dispatch(int n) { return pointer(n) == 7 ? other(7) + other(0) : 0; }
int main(void) {
    sigaltstack(0, 0);
    CALL(dispatch(7));
    until_moved();
    pointer = other;
    while (!has_exit_probe() && in_time()) dispatch(7);
    CALL(work(7));
    REPORT;
}
"""

COUNTED_AT_EXITS = r"""
#include <signal.h>
int work(int n) { return n; }
int (*volatile pointer)(int) = work;
int main(void) {
    sigaltstack(0, 0);
    for (int i = 0; i < 30000; i++) if (work(7) != 7) return 1;
    return pointer(7) != 7;
}
"""


def record(tool, prog, *command, probe="work"):
    """Gives what the program counted, whether it ended with its exit probed, and the row."""
    done = tool("run", "-o", "rec", prog, probe, "--", prog, *command)
    calls, returns, has_exit_probe = map(int, done.stdout.split())
    report = tool.json("report", "rec")
    assert report["lost_events"] == 0 and report["warnings"] == []
    row, = report["probes"]
    assert (row["calls"], row["calls_exact"]) == (calls, True)
    assert "moved to its callers" in done.stderr and "moved to its callers" in str(row["notes"])
    return returns, bool(has_exit_probe), row


def test_no_call_is_missed_as_the_exits_move(build, tool):
    returns, has_exit_probe, row = record(tool, build.c(COMMON + DIRECT, "-O2"),
                                          probe="work result=$retval:s32")
    assert not has_exit_probe
    assert row["timed"] == returns
    assert tool.json("report", "rec", "--where", "result == 7")["probes"][0]["calls"] == returns


def test_the_ranks_of_a_job_follow_the_move(build, tool):
    prog = build.c(COMMON + DIRECT, "-O2")
    job = {"PMI_SIZE": 2, "PMI_KVSNAME": tool.directory.name}
    ranks = [tool.start("run", "-o", "rec", prog, "work", env=job | {"PMI_RANK": rank})
             for rank in range(2)]
    counted = [list(map(int, tool.finish(rank).stdout.split())) for rank in ranks]
    rows = tool.json("report", "rec", "--by", "rank", "--sort", "rank")["probes"]
    assert [[row["calls"], row["timed"], 0] for row in rows] == counted


def test_a_skipped_call_is_not_ended_by_another_functions_return(build, tool):
    returns, has_exit_probe, row = record(tool, build.c(COMMON + THROUGH_A_POINTER, "-O2"))
    assert not has_exit_probe
    assert row["timed"] == returns == row["calls"] - 1
    assert "its probes in dispatch also fire" in str(row["notes"])


def test_the_exits_come_back_for_a_plugin_that_imports_the_function(build, tool):
    host = build.c(COMMON + FROM_A_PLUGIN.replace("MEANWHILE", "work(7)"), "-O2 -rdynamic")
    plugin = build.c(PLUGIN.replace("given(7)", "work(7)"), "-O2 -shared -fPIC", name="plugin.so")
    returns, has_exit_probe, row = record(tool, host, plugin)
    assert has_exit_probe and row["timed"] == returns


def test_the_exits_come_back_for_a_plugin_that_has_a_pointer(build, tool):
    host = build.c(COMMON + FROM_A_PLUGIN.replace("MEANWHILE", "plug(work)"), "-O2")
    plugin = build.c(PLUGIN, "-O2 -shared -fPIC", name="plugin.so")
    returns, has_exit_probe, row = record(tool, host, plugin)
    assert has_exit_probe
    assert row["timed"] < returns and not row["times_exact"]
    assert "whose caller had no probe yet" in tool("report", "rec").stdout
    last = tool("trace", "rec", "--format", "json").stdout.splitlines()[-500:]
    assert all(json.loads(line)["duration_ns"] is not None for line in last)


def test_the_exits_come_back_where_a_return_point_is_hot_for_others(build, tool):
    _, has_exit_probe, _ = record(tool, build.c(COMMON + HOT_FOR_OTHERS, "-O2"))
    assert has_exit_probe


@pytest.mark.parametrize("words", [["work%return n"],
                                   ["--filter", "$retval == 7", "work $retval"]])
def test_exits_that_a_count_depends_on_stay(build, tool, words):
    prog = build.c(COUNTED_AT_EXITS, "-g -O0")
    *options, probe = words
    run = tool.profile(prog, probe, options=options)
    row, = run.report["probes"]
    assert (row["calls"], row["calls_exact"]) == (30001, True)
    assert "moved" not in run.stderr


def test_the_exits_come_back_for_a_new_caller_in_a_file_that_was_touched(build, tool):
    touch = ('utimes("prog", 0); '
             'while (!has_exit_probe() && in_time()) CALL(pointer(7)), usleep(100);')
    source = "#include <sys/time.h>\n" + COMMON + DIRECT.replace("late();", touch)
    _, has_exit_probe, _ = record(tool, build.c(source, "-O2"))
    assert has_exit_probe


def test_the_exits_move_in_a_file_that_was_deleted(build, tool):
    source = COMMON + DIRECT.replace("until_moved();", 'unlink("prog"); until_moved();')
    returns, has_exit_probe, row = record(tool, build.c(source, "-O2"))
    assert not has_exit_probe and row["timed"] == returns


@pytest.mark.host_only
def test_exit_sites_that_were_asked_for_stay(build, tool):
    source = COMMON + DIRECT.replace("until_moved();", "while (calls < 20000) CALL(work(7));")
    done = tool("run", "--exits=sites", build.c(source, "-O2"), "work")
    assert done.stdout.split() == ["21001", "21001", "1"]
