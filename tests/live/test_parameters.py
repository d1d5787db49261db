"""Parameters and results, wherever the calling convention puts them."""
import re

import pytest

from support.machine import per_machine

BUILDS = [(compiler, flags) for compiler in ("gcc", "clang-16")
          for flags in ("-g -O0", "-g -O2", "-gdwarf-4 -Os", "-g -gsplit-dwarf -O1")]

SOURCE = r"""
    #define KEEP __attribute__((noinline))
    volatile long sink;
    enum mode { SLOW = -1, FAST = 2 };
    enum access { READ = 1, WRITE = 2, RUN = 4 };
    struct pair { int id; short x, y; long weight; };
    struct mixed { double ratio; int count; };
    struct large { long a, b, c; };

    KEEP int narrow(signed char c, unsigned short u, _Bool ok, enum mode mode, enum access how) {
        sink = mode + how;
        return c - u + ok;
    }
    KEEP struct pair in_registers(struct pair p, struct mixed m, __int128 wide) {
        sink = m.count + (long)m.ratio + (long)(wide >> 64) + (long)wide;
        return p;
    }
    KEEP struct large on_stack(long a, long b, long c, long d, struct pair p, long e,
                               struct large l, signed char last) {
        sink = a + b + c + d + e + p.id + p.x + p.y + p.weight + last;
        return l;
    }
    KEEP void changed(int n) { n += 5; sink = n; }
    static KEEP void escaping(int first, long second) {
        __asm__ volatile("" :: "r"(&first), "r"(&second) : "memory");
    }
    int main(void) {
        struct pair p = {7, -2, 3, -9};
        sink = narrow(-5, 65000, 1, SLOW, READ | RUN);
        sink = narrow(5, 0, 0, 9, 8);
        sink = in_registers(p, (struct mixed){0.5, 4}, -((__int128)1 << 100)).id;
        sink = on_stack(1, 2, 3, 4, p, 5, (struct large){6, 7, 8}, -1).c;
        changed(10);
        sink = 1;
        escaping(sink, sink + 1);
    }
"""
PAIR = {"id": 7, "x": -2, "y": 3, "weight": -9}
LARGE = {"a": 6, "b": 7, "c": 8}


@pytest.mark.parametrize("compiler, flags", BUILDS)
def test_values_are_those_passed(build, tool, compiler, flags):
    run = tool.profile(build.c(SOURCE, flags, compiler), "narrow $params $retval",
                       "in_registers p m.count wide $retval", "on_stack p e l last $retval",
                       "changed n", "escaping $params")
    assert [record["args"] for record in run.trace] == [
        {"c": -5, "u": 65000, "ok": True, "mode": "SLOW", "how": "READ|RUN", "$retval": -65004},
        {"c": 5, "u": 0, "ok": False, "mode": 9, "how": 8, "$retval": 5},
        {"p": PAIR, "m.count": 4, "wide": -2**100, "$retval": PAIR},
        {"p": PAIR, "e": 5, "l": LARGE, "last": -1, "$retval": LARGE},
        {"n": 10},
        {"first": 1, "second": 2}]


@pytest.mark.parametrize("compiler", ["gcc", "clang-16"])
def test_unoptimised_floats_are_read_after_the_prologue(build, tool, compiler):
    program = build.c("""
        volatile int sink;
        void spin(float rate, int n) { sink = rate * n; }
        int main(void) { spin(0.1f, 3); spin(2, 1); }
    """, "-g -O0", compiler)
    run = tool.profile(program, "spin rate n")
    assert run.counts("spin") == (2, 2)
    assert [record["args"] for record in run.trace] == [{"rate": 0.1, "n": 3}, {"rate": 2, "n": 1}]


def test_a_loop_at_the_end_of_the_prologue_costs_only_the_floats(build, tool):
    program = build.c("""
        volatile int sink;
        void spin(float rate, int n) { do sink = rate; while (--n); }
        int main(void) { spin(0.5, 3); }
    """, "-g -O0")
    [call] = tool.profile(program, "spin $params").trace
    assert call["args"]["n"] == 3
    assert per_machine(x86_64="%xmm0", aarch64="%v0") in call["args"]["rate"]["unavailable"]


@pytest.mark.machine("x86_64")
def test_another_convention_is_noticed(build, tool):
    program = build.c("""
        __attribute__((ms_abi, noipa)) long subtract(long a, long b) { return a - b; }
        int main(void) { return subtract(3, 2) - 1; }
    """, "-g -O0")
    assert tool.profile(program, "subtract a b").trace[0]["args"] == {"a": 3, "b": 2}


@pytest.mark.parametrize("compiler", ["gcc", "clang-16"])
def test_a_removed_result_is_not_guessed(build, tool, compiler):
    program = build.c("""
        volatile int sink;
        static __attribute__((noinline)) int step_ignored(int n) { sink = n; return n * 3; }
        static __attribute__((noinline)) int step_used(int *n) { sink = 0; return *n * 3; }
        int main(void) {
            for (int i = sink + 1; i < 3; i++) { step_ignored(i); int n = i; sink = step_used(&n); }
        }
    """, "-g -O2", compiler)
    run = tool.profile(program, "step_* $retval")
    assert run.values("$retval", "step_used") == [3, 6]
    first, second = run.values("$retval", "step_ignored")
    assert first == second and "no caller" in first["unavailable"]


def test_the_kernels_own_syntax_needs_no_debug_information(build, tool):
    program = build.c("""
        short total = 258;
        __attribute__((noipa)) int put(int n, const char *text, long *numbers) { return n; }
        int main(void) { put(-3, "abc", (long[]){1, 2}); }
    """, "-O2")
    n, low, text, numbers = per_machine(x86_64=("rdi", "dil:u", "si", "dx"),
                                        aarch64=("x0", "w0:u8", "x1", "x2"))
    run = tool.profile(program, f"put n=%{n}:s32 low=%{low} text=+0(%{text}):string "
                                f"same=$arg2:string +8(%{numbers}):u64 both=+0(%{numbers}):s64[2] "
                                rf"\7:u8 $comm bits=%{n}:b2@1/32 total $retval:s32")
    assert run.trace[0]["args"] == {
        "n": -3, "low": 253, "text": "abc", "same": "abc", f"+8(%{numbers})": 2, "both": [1, 2],
        "\\7": 7, "$comm": "prog", "bits": 2, "total": 258, "$retval": -3}


def test_a_result_is_used_by_a_conditional_tail_call(build, tool):
    source = r"""
volatile int sink;
static __attribute__((noinline)) int leaf(int n, int unused) { sink = n; return n * sink; }
__attribute__((noinline)) int maybe(int n) { if (n > 3) return leaf(n, 0); return 0; }
int main(int argc, char **argv) { leaf(argc, 1); sink = 0; return maybe(argc + 6) != 49; }
"""
    prog = build.c(source, "-g -Os", compiler="clang-16")
    assert tool.profile(prog, "leaf $retval").values("$retval") == [1, 49]


PASSED_ON = r"""
volatile int sink;
#define LOCAL static __attribute__((noinline))
LOCAL int jumped_to(int n) { sink = n; return n * 7 + 100; }
LOCAL int jumper(int n) { sink = -n; return jumped_to(n + 1); }
LOCAL int called(int n) { sink = n; return n * 3 + 1000; }
LOCAL int caller(int n) { int result = called(n); sink = 2; return result; }
LOCAL int recursive(int n) {
    if (n <= 0) return LAST;
    int result = recursive(n - 1);
    sink = n;
    return result;
}
int main(int argc, char **argv) {
    // gcc keeps n in the result's register across the calls that leave it alone.
    for (int n = argc; n < argc + 2; n++) { USE jumper(n); USE caller(n); USE recursive(n); }
}
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang-16"])
@pytest.mark.parametrize("function", ["jumped_to", "called", "recursive"])
def test_a_result_that_is_only_passed_on_may_be_gone(build, tool, compiler, function):
    prog = build.c(PASSED_ON, "-g -O2 -DUSE= -DLAST=55", compiler=compiler)
    assert "used by no caller" in tool("run", prog, f"{function} $retval", status=125).stderr


def test_a_result_that_is_passed_on_and_then_used_is_read(build, tool):
    # The unused parameter makes clang mark the functions as changed.
    source = re.sub(r"\((n|n [-+] 1)\)", r"(\1, 0)", PASSED_ON.replace("(int n)", "(int n, int k)"))
    prog = build.c(source, "-g -O2 -DUSE=sink= -DLAST=55+n", compiler="clang-16")
    run = tool.profile(prog, "jumped_to $retval", "called $retval", "recursive $retval")
    assert run.values("$retval", "jumped_to") == [114, 121]
    assert run.values("$retval", "called") == [1003, 1006]
    assert run.values("$retval", "recursive") == [55] * 5


def test_a_jump_to_its_own_start_is_no_use_of_a_result(build, tool):
    source = r"""
struct node { struct node *volatile next; };
volatile int sink;
static __attribute__((noinline)) int walk(struct node *node) {
    if (!(node = node->next)) return 55;
    return walk(node);
}
int main(void) { struct node last = {0}, first = {&last}; walk(&first); walk(&last); sink = 0; }
"""
    prog = build.c(source, "-g -Os")
    assert "used by no caller" in tool("run", prog, "walk $retval", status=125).stderr
    assert "jumps back to the first instruction" in tool("run", "-n", prog, "walk").stdout


@pytest.mark.machine("aarch64")
@pytest.mark.every_variant
@pytest.mark.parametrize("compiler", ["gcc", "clang-16"])
def test_a_copy_that_is_passed_by_address_is_not_sought_in_a_reused_register(build, tool, compiler):
    source = """
        struct large { long a, b, c; };
        volatile long sink;
        __attribute__((noinline)) void mark(void) { sink = 0; }
        __attribute__((noinline)) void unused(long n, struct large l) {
            sink = n;
            mark();
            sink = 1;
        }
        __attribute__((noinline)) void ninth(long a, long b, long c, long d, long e, long f, long g,
                                             long h, struct large l) {
            sink = l.a; sink = l.b; sink = l.c;
        }
        int main(int argc, char **argv) {
            unused(argc, (struct large){6, 7, 8});
            ninth(0, 0, 0, 0, 0, 0, 0, 0, (struct large){6, 7, 8});
        }
    """
    run = tool.profile(build.c(source, compiler=compiler), "unuse[d]:2 l.b", "ninth l")
    [later] = run.values("l.b")
    assert later == 7 or "optimised out" in later["unavailable"]
    assert run.values("l") == [LARGE]
