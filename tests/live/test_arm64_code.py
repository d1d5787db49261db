"""The shapes that compilers and linkers give to arm64 code."""
import pytest

from support.assembly import functions

pytestmark = pytest.mark.machine("aarch64")

SWITCHES = r"""
#include <stdio.h>
volatile int seen;
__attribute__((noinline)) void note(int n) { seen += n; }

#define CASE(n) case n: note(n); FILL; return n * y + seen;
#define CASES CASE(0) CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8) CASE(9) \
    CASE(10) CASE(11) CASE(12) CASE(13) CASE(14) CASE(15) CASE(16)

#define FILL
__attribute__((noinline)) int by_bytes(int x, int y) { switch (x) { CASES } return -1; }
#undef FILL
#define FILL seen++; seen++; seen++; seen++; seen++; seen++; seen++; seen++
__attribute__((noinline)) int by_halves(int x, int y) { switch (x) { CASES } return -1; }

/* The tables' addresses are taken once, before the loop. */
__attribute__((noinline)) int nested(int rounds) {
#undef CASE
#define CASE(n) case n: note(n); seen ^= i * n; break;
    for (int i = 0; i < rounds; i++) {
        switch (i) { CASES case 17: switch (seen & 31) { CASES } break; case 19: return 1; }
    }
    return 0;
}

__attribute__((noinline)) int threaded(const unsigned char* code) {
    static const void* const labels[] = {&&more, &&twice, &&done};
    int n = 0;
    goto *labels[*code++];
more: n++; goto *labels[*code++];
twice: n *= 2; goto *labels[*code++];
done: return n + seen;
}

int main(void) {
    long sum = 0;
    for (volatile int x = 0; x < 20; x++) sum += by_bytes(x, x) + by_halves(x, x) + nested(x + 1);
    static unsigned char code[] = {0, 0, 1, 2};
    printf("%ld %d\n", sum, threaded(code));
}
"""


@pytest.mark.every_variant
@pytest.mark.parametrize("compiler, level", [("gcc", 2), ("gcc", 0), ("clang-16", 2),
                                             ("clang-16", 0)])
def test_switch_tables(build, tool, compiler, level):
    run = tool.profile(build.c(SWITCHES, f"-g -O{level}", compiler), "by_*", "nested", "threaded",
                       options=["--exits=sites"])
    assert [run.counts(name) for name in ("by_bytes", "by_halves", "nested")] == [(20, 20)] * 3
    assert run.counts("threaded") == (1, 1)
    assert "cannot be followed" not in str(run.report)


FAR = r"""
#include <stdio.h>
#define FAR __attribute__((noipa, section(".far")))
FAR long distant(long n) { return printf("%ld\n", n) + n; }
__attribute__((noipa)) long calls(long n) { return distant(n) + 1; }
__attribute__((noipa)) long jumps(long n) { return distant(n + 1); }
int main(void) { for (long n = 0; n < 3; n++) calls(n), jumps(n); }
"""


@pytest.mark.every_variant
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_veneers(build, tool, linker):
    compiler = "gcc" if linker == "bfd" else "clang-16 -Wno-unknown-attributes -fno-inline"
    # Behind the data it gets a segment of its own, and the gap takes no room in the file.
    script = "SECTIONS { .far 0x20000000 : AT(0x20000000) { *(.far) } } INSERT AFTER .bss"
    prog = build.script(f"{compiler} -g -O2 -fuse-ld={linker} -T far.ld prog.c -o prog",
                        {"prog.c": FAR, "far.ld": script}) / "prog"
    run = tool.profile(prog, "calls", "jumps", "distant", options=["--callees", "1"])
    assert run.counts("calls") == run.counts("jumps") == (3, 3)
    assert run.counts("distant") == (6, 6)
    assert {(row["from"], row["to"]) for row in run.report["probes"] if row["kind"] == "call"} == {
        ("calls", "distant"), ("jumps", "distant"), ("distant", "printf")}
    assert any("veneer" in one["reason"] for one in tool.profile(prog, "*").report["skipped"])


def test_an_instruction_that_the_linker_displaced(build, tool):
    """An adrp at the end of a page, and the accesses after it, make Cortex-A53 erratum 843419."""
    code = ".balign 4096\n.skip 4084\n" + functions(
        fetch="""mov x2, x0; adrp x0, number; str x2, [sp, #-8]; ldr x1, [x0, :lo12:number]
                 add x0, x1, x2; ret""")
    prog = build.script("gcc -O1 main.c code.s -Wl,--fix-cortex-a53-843419=adrp -o prog", {
        "main.c": "long fetch(long), number = 40; int main() { return fetch(2); }",
        "code.s": code}) / "prog"
    run = tool.profile(prog, "fetch", "fetch+16")
    assert run.counts("fetch") == (1, 1)
    assert run.calls["fetch+0x10"] == 1
    assert "# fetch+12: b " in tool("add", "--dry-run", prog, "fetch+12").stdout


def test_calls_through_the_got(build, tool):
    prog = build.c("""
        #include <stdlib.h>
        __attribute__((noipa)) long parse(const char* text) { return strtol(text, 0, 10) + 1; }
        int main(void) { return parse("4"); }""", "-g -O2 -fPIC -fno-plt")
    run = tool.profile(prog, "parse", options=["--callees", "1"])
    assert [(row["to"], row["timed"]) for row in run.report["probes"] if row["kind"] == "call"] == [
        ("strtol", 1)]


def test_a_tail_call_that_looks_like_such_a_displacement(build, tool):
    code = functions(second="add x0, x0, #1; b third", first="add x0, x0, #2; b second",
                     third="add x0, x0, #3; ret")
    prog = build.script("gcc -O1 main.c code.s -o prog", {
        "main.c": "long first(long); int main() { return first(0); }", "code.s": code}) / "prog"
    run = tool.profile(prog, "first", "second")
    assert run.counts("first") == run.counts("second") == (1, 1)


def test_a_call_from_a_function_without_a_frame(build, tool):
    """As clang -Oz calls what it has outlined. Both functions have one frame address."""
    code = functions(
        outer=""".cfi_startproc; cbz x0, 1f; 1: mov x3, x30; bl inner; mov x30, x3
                 add x0, x0, #1; ret; .cfi_endproc""",
        inner=".cfi_startproc; add x0, x0, #2; ret; .cfi_endproc")
    prog = build.script("gcc -O1 main.c code.s -o prog", {
        "main.c": "long outer(long); int main() { return outer(1) + outer(2); }",
        "code.s": code}) / "prog"
    run = tool.profile(prog, "outer", "inner")
    assert run.counts("outer") == run.counts("inner") == (2, 2)
    run = tool.profile(prog, "outer", options=["--callees", "1"])
    assert [(row["calls"], row["timed"]) for row in run.report["probes"]] == [(2, 2), (2, 0)]


def test_structs_whose_alignment_decides_their_registers(build, tool):
    prog = build.c("""
        struct aligned { _Alignas(16) long a; long b; };
        struct __attribute__((packed)) packed { __int128 v; };
        volatile long sink;
        #define KEEP __attribute__((noinline))
        KEEP void even(int i, struct aligned s, long z) { sink = i + s.a + s.b + z; }
        KEEP void odd(int i, struct packed s, long z) { sink = i + s.v + z; }
        int main(int n) { even(n, (struct aligned){2, 3}, 4); odd(n, (struct packed){5}, 6); }
        """, "-g -O2 -w", "clang-16")
    run = tool.profile(prog, "even s.b z", "odd z")
    assert (run.values("s.b"), run.values("z")) == ([3], [4, 6])
