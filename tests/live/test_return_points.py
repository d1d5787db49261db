"""Where r: is not safe, a call may be seen to end in its caller."""
import pytest

from support import machine, per_machine
from support.assembly import in_c

# sigaltstack() rules r: out for the whole program.
SOURCE = r"""
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))
volatile int sink;

KEEP int popular(int n) { sink = n; return n + 1; }
KEEP int seldom(int n) { sink = -n; return popular(n * 10); }
KEEP size_t measure(const char *text) { return strlen(text); }
KEEP int nap(int ms) { usleep(ms * 1000); return ms; }
KEEP int outer(int ms) { return nap(ms) == ms ? nap(1) + 1 : 0; }

KEEP int touch(int n) { return sink = n; }
KEEP int pointed(int n) { return popular(touch(n)); }
int (*volatile pointer)(int) = pointed;
KEEP int jumped(int n) { return popular(touch(n)); }
KEEP int jumper(int n) { return jumped(n + 1); }

KEEP int lined(int n) { return popular(n); }
KEEP int has_line(int n) {
    int result = lined(n);
    sink = result;
    return result + 1;
}

int main(void) {
    sigaltstack(0, 0);
    for (int i = 0; i < 50; i++) popular(i);
    printf("%d\n", seldom(1));
    printf("%d\n", seldom(2));
    printf("%zu\n", measure("four"));
    printf("%d\n", outer(20));
    printf("%d\n", pointed(1));
    printf("%d\n", pointer(2));
    printf("%d\n", jumped(1));
    printf("%d\n", jumper(1));
    printf("%d\n", has_line(1));
}
"""

THROWING = r"""
#include <cstdio>
#define KEEP __attribute__((noipa))
volatile int sink;
KEEP int check(int n) { if (n % 2) throw n; return n; }
KEEP int guarded(int n) { sink = n; return check(n); }
KEEP int attempt(int n) {
    try { return guarded(n) + 1; } catch (int) { return -1; }
}
int main() { for (int n = 0; n < 6; n++) std::printf("%d\n", attempt(n)); }
"""

# `skipped` returns to an instruction that `maybe(0)` reaches without calling it.
JOINED = per_machine(
    x86_64=in_c(skipped="push %rbx; pop %rbx; jmp leave",
                maybe="""push %rbx; test %edi,%edi; jz 1f; call skipped
                         1: jmp 2f; 2: pop %rbx; ret"""),
    aarch64=in_c(skipped="mov x1, x0; b leave",
                 maybe="""stp x29, x30, [sp, #-16]!; cbz w0, 1f; bl skipped
                          1: b 2f; 2: ldp x29, x30, [sp], #16; ret""")) + r"""
#include <setjmp.h>
#include <stdio.h>
static jmp_buf back;
void leave(void) { longjmp(back, 1); }
void maybe(int);
int main(void) {
    if (!setjmp(back)) maybe(1);
    maybe(0);
    puts("done");
}
"""

# At -O3 `work` gets a clone, which is only called, while `work` itself is pointed at.
CLONED = r"""
#include <cstdio>
volatile int sink;
__attribute__((noipa)) int check(int n) { if (n < 0) throw n; return n; }
__attribute__((noinline)) static int work(int n, int k) {
    for (int i = 0; i < k; i++) sink = n / k;
    return check(n);
}
int (*volatile pointer)(int, int) = work;
int main(int argc, char **) {
    try { for (int i = 0; i < 100; i++) std::printf("%d\n", work(-argc, 2)); } catch (int) {}
    std::printf("%d\n", check(42));
}
"""

CALLED_TWO_WAYS = r"""
#include <signal.h>
#define KEEP __attribute__((noipa))
volatile int sink;
int results[1 << 20];
KEEP int popular(int n) { sink = n; return n + 1; }
KEEP int solve(int n) { sink = n; return popular(n); }
KEEP void fill(const int *places) {
    sigaltstack(0, 0);
    for (int i = 0; i < 3; i++) { long place = places[i]; results[place] = solve(i); }
}
"""
LARGE_MODEL = """
int solve(int);
void fill(const int *);
#ifdef __AARCH64_CMODEL_LARGE__  /* where even this model calls directly */
#define solve(n) ({ int (*volatile pointer)(int) = solve; pointer(n); })
#endif
int main(void) { fill((int[]){0, 9999, 99999}); solve(1); return 0; }
"""

PLUGIN = "int seldom(int); int plug(void) { return seldom(3) + 1; }"
HOST = r"""
#include <dlfcn.h>
#include <stdio.h>
#define KEEP __attribute__((noipa))
volatile int sink;
KEEP int popular(int n) { sink = n; return n + 1; }
KEEP int seldom(int n) { return popular(popular(n) * 10); }
int main(int argc, char **argv) {
    printf("%d\n", seldom(argc));
    printf("%d\n", ((int (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "plug"))());
}
"""


def exit_sites(tool, *words):
    """The functions that hold the sites of the exits."""
    plan = tool.json("run", "-n", *words)
    return {site["label"].split("+")[0] for site in plan["sites"]
            for action in site["actions"] if action["is"].startswith("exit")}


@pytest.fixture(params=["-O2", "-O2 -no-pie -fno-pie", "-Os -fno-plt -fcf-protection"])
def prog(build, request):
    return build.c(SOURCE, f"-g {request.param}")


def test_a_tail_targets_other_callers_pay_nothing(prog, tool):
    assert exit_sites(tool, prog, "seldom") == {"main"}
    run = tool.profile(prog, "seldom n $retval")
    assert run.counts("seldom") == (2, 2)
    assert run.values("$retval") == [11, 21]


def test_a_jump_out_of_the_file_is_timed(prog, tool):
    run = tool.profile(prog, "measure $retval")
    assert run.counts("measure") == (1, 1)
    assert run.values("$retval") == [4]


def test_a_callee_ends_inside_its_caller(prog, tool):
    run = tool.profile(prog, "outer", "nap")
    assert run.counts("nap") == (2, 2)
    outer, nap = run.row("outer")["raw"], run.row("nap")["raw"]
    assert nap["total_ns"] >= 21_000_000
    assert outer["self_ns"] == outer["total_ns"] - nap["total_ns"]


@pytest.mark.parametrize("function", ["pointed", "jumped"])
def test_calls_that_come_other_ways_end_at_the_jump(prog, tool, function):
    assert exit_sites(tool, prog, function) == {function, "main"}
    run = tool.profile(prog, function)
    assert run.counts(function) == (2, 2)
    assert not run.row(function)["times_exact"]
    assert "others are timed only up to its jump to popular" in run.stderr


@pytest.mark.parametrize("words", [("--exits=sites", "pointed"), ("pointed $retval",)])
def test_a_tail_target_that_pays_is_named(prog, tool, words):
    assert exit_sites(tool, prog, *words) == {"popular"}
    assert "tail target popular, whose other callers pay too" in tool("add", prog, *words).stdout
    tool.execute(prog)
    assert "tail target popular" in tool("report").stdout
    assert tool.figures().counts("pointed") == (2, 2)


def test_a_tail_target_that_is_timed_anyway_is_shared(prog, tool):
    assert exit_sites(tool, prog, "pointed", "popular") == {"popular"}
    assert tool.profile(prog, "pointed", "popular").row("pointed")["times_exact"]


def test_a_callers_line_stays_outside_the_call(prog, tool):
    assert "has_line" in exit_sites(tool, prog, "lined", "has_line:2")
    run = tool.profile(prog, "lined", "has_line:2")
    assert [call["depth"] for call in run.trace] == [0, 0]


@pytest.mark.parametrize("flags", ["-O0", "-O2"])
def test_a_call_that_throws_is_not_timed(build, tool, flags):
    run = tool.profile(build.cxx(THROWING, f"-g {flags}"), "guarded $retval",
                       options=["--exits=callers"])
    assert run.counts("guarded") == (6, 3)
    assert [value for value in run.values("$retval") if isinstance(value, int)] == [0, 2, 4]


def test_another_path_to_the_return_point_ends_no_call(build, tool):
    assert tool.profile(build.c(JOINED, "-O2"), "skipped").counts("skipped") == (1, 0)


@pytest.mark.parametrize("exits, said", [("auto", "others are timed only up to its jump"),
                                         ("callers", "calls from other files")])
def test_calls_from_a_plugin_are_not_passed_over_in_silence(build, tool, exits, said):
    host = build.c(HOST, "-g -O2 -rdynamic")
    plugin = build.c(PLUGIN, "-O2 -shared -fPIC", name="plugin.so")
    run = tool.profile(host, "seldom", options=[f"--exits={exits}"], command=[host, plugin])
    assert run.counts("seldom") == (2, 2 if exits == "auto" else 1)
    assert said in run.stderr


def test_a_shared_exit_does_not_end_a_clones_call_that_threw(build, tool):
    run = tool.profile(build.cxx(CLONED, "-g -O3"), "work", options=["--exits=sites"])
    assert run.counts("work") == (1, 0)


def test_the_callers_store_to_an_array_is_not_part_of_the_call(build, tool):
    prog = build.c(CALLED_TWO_WAYS + LARGE_MODEL, "-O2 -no-pie -fno-pie")
    sites = tool.json("run", "-n", prog, "solve")["sites"]
    in_fill = [site["instruction"] for site in sites if site["label"].startswith("fill")]
    assert len(in_fill) == 1
    assert in_fill[0].startswith(per_machine(x86_64="mov %eax, 0x", aarch64="str w0, "))


def test_a_caller_in_the_large_code_model_is_not_missed(build, tool):
    large = per_machine(x86_64="gcc -fPIC", aarch64="clang-16 -fno-pic -no-pie")
    directory = build.script(
        f"gcc -O2 -c near.c && {large} -O2 -mcmodel=large far.c near.o -o prog",
        {"near.c": CALLED_TWO_WAYS, "far.c": LARGE_MODEL})
    assert tool.profile(directory / "prog", "solve").counts("solve") == (4, 4)


@pytest.mark.parametrize("flags", ["-O2", "-O2 -rdynamic"])
def test_a_set_spares_a_tail_targets_other_callers(build, tool, flags):
    prog = build.c(SOURCE, flags)
    assert "main" in tool("add", prog, "seldom").stdout
    tool.execute(prog)
    hits = machine.settled(lambda: [int(line.split()[-1])
                                    for line in machine.listing("uprobe_profile")
                                    if str(prog) in line])
    assert 0 < sum(hits) <= 6
    row = tool.figures().row("seldom")
    assert (row["calls"], row["timed"], row["times_exact"]) == (2, 2, True)


def test_a_set_refuses_to_end_all_calls_in_their_callers(prog, tool):
    refused = tool("add", "--exits=callers", prog, "seldom", status=2)
    assert "-p PID" in refused.stderr


LOOPS_TO_ITS_START = r"""
#include <signal.h>
#include <stdio.h>
__attribute__((noipa)) int popular(int n) { return n + 1; }
int count_down(int rounds, int sum);
__asm__(".text\n.type count_down,@function\n"
        "count_down: add %edi,%esi; dec %edi; JUMP count_down; mov %esi,%edi; jmp popular\n"
        ".size count_down,.-count_down\n");
int main(void) {
    sigaltstack(0, 0);
    printf("%d\n", count_down(4, 0));
    printf("%d\n", popular(7));
    printf("%d\n", count_down(1, 0));
}
"""


@pytest.mark.machine("x86_64")
@pytest.mark.parametrize("jump", ["jg", "{disp32} jg"])
def test_a_jump_to_its_own_start_is_no_other_way_in(build, tool, jump):
    prog = build.c(LOOPS_TO_ITS_START.replace("JUMP", jump), "-O2")
    assert exit_sites(tool, prog, "count_down") == {"main"}
    run = tool.profile(prog, "count_down rounds=%di:s32 result=$retval:s32")
    assert run.counts("count_down") == (2, 2)
    assert run.values("rounds") == [4, 1]
    assert run.values("result") == [11, 2]
