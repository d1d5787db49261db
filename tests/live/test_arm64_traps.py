"""Probes that an arm64 kernel accepts, and that would hang, kill or mislead the program."""
import os
import re

import pytest

from support.assembly import functions
from support.machine import TRACEFS

pytestmark = pytest.mark.machine("aarch64")


def program(build, main, flags="", **bodies):
    declarations = "".join(f"long {name}();\n" for name in bodies)
    source = f"#include <stdio.h>\n#include <sys/auxv.h>\n{declarations}int main() {{ {main} }}\n"
    return build.script(f"gcc -g -O1 main.c code.s -o prog {flags}",
                        {"main.c": source, "code.s": functions(**bodies)}) / "prog"


def probed_instructions(tool, prog, *probes):
    plan = tool("add", "--dry-run", prog, *probes).stdout
    return dict(re.findall(r"^# (\S+): (.*) \((?:emulated|single-stepped)\)$", plan, re.MULTILINE))


def test_nothing_between_a_load_exclusive_and_its_store(build, tool):
    prog = program(
        build, 'long n = 0; for (int i = 0; i < 5; i++) add(&n), swap(&n, 3, 10);'
               'printf("%ld\\n", n);',
        add="1: ldxr x1, [x0]; add x1, x1, #1; stxr w2, x1, [x0]; cbnz w2, 1b; ret",
        swap="""mov x5, x0
                1: ldaxr x3, [x5]; cmp x3, x1; b.ne 2f; b 3f
                2: ret
                3: stlxr w4, x2, [x5]; cbnz w4, 1b; ret""")
    run = tool.profile(prog, "add", "swap", "add+4")
    assert run.stdout == "12\n"
    assert run.counts("add") == run.counts("swap") == (5, 5)
    assert run.calls["add+0x4"] >= 5
    refused = tool("run", prog, "swap+12", status=125)
    assert "between a load-exclusive and its store" in refused.stderr


def test_nor_in_what_such_a_sequence_calls_or_jumps_to(build, tool):
    prog = program(
        build, 'long n = 0; calls(&n), jumps(&n, 0), jumps(&n, 1); printf("%ld\\n", n);',
        calls="""stp x29, x30, [sp, #-16]!; mov x5, x0
                 1: ldxr x0, [x5]; bl more; stxr w2, x0, [x5]; cbnz w2, 1b
                 ldp x29, x30, [sp], #16; ret""",
        more="add x0, x0, #1; ret",
        jumps="""1: ldxr x2, [x0]; cbz w1, 2f; add x2, x2, #10; stxr w3, x2, [x0]; cbnz w3, 1b; ret
                 2: add x2, x2, #100; b stores""",
        stores="stxr w3, x2, [x0]; cbnz w3, jumps; ret")
    run = tool.profile(prog, "*s", "more*", options=["--count"])
    assert (run.stdout, run.calls["calls"]) == ("111\n", 1)
    assert "load-exclusive" in {one["name"]: one["reason"] for one in run.report["skipped"]}["more"]
    assert "load-exclusive" in tool("run", prog, "jumps+24", status=125).stderr


@pytest.mark.every_variant
@pytest.mark.parametrize("exits", ["auto", "return"])
def test_nor_between_calls_that_hold_one_half_each(build, tool, exits):
    prog = program(
        build, 'long n = 0; op_add(&n), op_add(&n), op_wait(&n); while (op_try(&n)) {}'
               'printf("%ld\\n", n);',
        op_add="""stp x29, x30, [sp, #-16]!; mov x5, x0
                  1: bl op_load; bl op_more; bl op_store; cbnz w2, 1b
                  ldp x29, x30, [sp], #16; ret""",
        op_wait="stp x29, x30, [sp, #-16]!; mov x5, x0; bl op_load; ldp x29, x30, [sp], #16; ret",
        op_try="""stp x29, x30, [sp, #-16]!; mov x5, x0; bl op_load; cbz x0, 1f; add x0, x0, #10
                  1: ldp x29, x30, [sp], #16; b op_store""",
        op_load="mov x6, x5; ldxr x0, [x6]; ret",
        op_more="add x0, x0, #1; ret",
        op_store="stxr w2, x0, [x5]; mov w0, w2; ret")
    run = tool.profile(prog, "op_*", options=[f"--exits={exits}"])
    assert run.stdout == "12\n"
    assert (run.counts("op_add"), run.counts("op_wait")) == ((2, 2), (1, 1))
    assert run.calls["op_load"] >= 3
    for point in ("op_add+12", "op_add+16", "op_try+16"):
        assert "load-exclusive" in tool("run", prog, point, status=125).stderr


def test_literal_loads_and_their_data(build, tool):
    """Each literal has the bits of a `ret`, and the last lies where a call would come back."""
    ret = "0xd65f03c0d65f03c0"
    prog = program(
        build, 'printf("%lx %lx\\n", integer(), vector()); last(0); last(1);', "-s -rdynamic",
        integer=f"ldr x0, 1f; add x0, x0, #1; ret; 1: .xword {ret}",
        vector=f"ldr d0, 1f; b 2f; 1: .xword {ret}; .word 0xd7ff0000; 2: fmov x0, d0; ret",
        last=f"""cbnz w0, 2f; mov x0, #0; ret
                 2: stp x29, x30, [sp, #-16]!; ldr x0, 1f; bl show_and_exit; 1: .xword {ret}""",
        show_and_exit="mov x1, x0; adr x0, 1f; bl printf; mov w0, #0; bl exit; 1: .asciz \"%lx\"")
    run = tool.profile(prog, "integer", "vector", "last", options=["--callees", "1"])
    assert run.stdout == "d65f03c0d65f03c1 d65f03c0d65f03c0\nd65f03c0d65f03c0"
    assert run.counts("integer") == run.counts("vector") == (1, 1)
    assert run.counts("last") == (2, 1)


def test_data_that_only_mapping_symbols_reveal(build, tool):
    prog = program(
        build, 'extern int table[] __asm__("table"); work(1); printf("%x\\n", table[0]);',
        work="""stp x29, x30, [sp, #-16]!; cbz w0, 1f; ldp x29, x30, [sp], #16; ret
                1: bl fail; .globl table; table: .word 0xd65f03c0""",
        fail="b abort")
    run = tool.profile(prog, "work")
    assert run.stdout == "d65f03c0\n"
    assert run.counts("work") == (1, 1)


def test_branches_that_the_kernel_does_not_know(build, tool):
    """Only a processor with FEAT_HBC runs bc.eq, but its function must be sound on any."""
    prog = program(
        build, 'printf("%ld\\n", choose(0) + choose(getauxval(AT_HWCAP2) >> 44 & 1));',
        choose="""cmp x0, #1; cbz x0, 1f
                  .inst 0x54000050; mov x0, #0x99
                  1: mov x0, #21; ret""")
    run = tool.profile(prog, "choose")
    assert run.stdout == "42\n"
    assert run.counts("choose") == (2, 2)
    assert "choose+8" not in probed_instructions(tool, prog, "choose+8")


GUARDED = {
    "guarded.c": "long apply(long (*f)(long), long n) { return f(n) + 1; }",
    "main.c": r"""
        #include <stdio.h>
        long apply(long (*)(long), long), lone(long), early(long), hop(long), cases(long);
        long private_lone(long);
        int main(void) {
            for (long n = 0; n < 3; n++)
                printf("%ld\n", apply(lone, n) + apply(early, n) + apply(hop, n) +
                                    apply(cases, n) + private_lone(n));
        }""",
    "code.s": functions(
        lone="ret", private_lone="ret", hop="b hopped", hopped="nop; ret",
        early="cbz x0, 1f; add x0, x0, #5; 1: ret",
        cases="""cmp w0, #1; b.hi 2f; adrp x1, 3f; add x1, x1, :lo12:3f; ldrb w1, [x1, w0, uxtw]
                 adr x2, 1f; add x2, x2, w1, sxtb #2; br x2
                 1: ret
                 2: mov x0, #7; ret
                 .pushsection .rodata; 3: .byte 0, 1; .popsection""")}


@pytest.fixture
def guarded_caller(build):
    """Only a library without the C library's start files has the BTI note on every release."""
    return build.script("""
        gcc -O1 -mbranch-protection=standard -shared -fPIC -nostdlib guarded.c -o libguarded.so
        gcc -O1 main.c code.s -L. -lguarded -Wl,-rpath,'$ORIGIN' -o prog""", GUARDED) / "prog"


def has_bti():
    with open("/proc/cpuinfo") as processors:
        return " bti" in processors.read()


def test_a_caller_that_bti_guards_lives(guarded_caller, tool):
    for options in ([], ["--exits=sites"], ["--count"]):
        run = tool.profile(guarded_caller, "*lone", "early", "hop*", "cases", options=options)
        assert run.stdout == "4\n20\n24\n"
        assert {run.calls[name] for name in ("private_lone", "early", "hop", "cases")} == {3}
    reasons = {skipped["name"]: skipped["reason"] for skipped in run.report["skipped"]}
    assert ("BTI" in reasons.get("lone", "")) == has_bti()


@pytest.mark.guest_only
@pytest.mark.root
def test_a_plain_probe_does_kill_it(guarded_caller, tool):
    """Or the test above would show nothing."""
    plan = tool("add", "--dry-run", guarded_caller, "private_lone").stdout
    [offset] = re.findall(r"prog:(0x\w+)", plan)
    appending = os.open(TRACEFS / "uprobe_events", os.O_WRONLY | os.O_APPEND)
    with open(appending, "wb", buffering=0) as events:
        events.write(f"p:control/lone {guarded_caller}:{int(offset, 16) - 4}\n".encode())
        switch = TRACEFS / "events/control/enable"
        try:
            switch.write_text("1")
            tool.execute(guarded_caller, status=-4 if has_bti() else 0)
        finally:
            switch.write_text("0")
            events.write(b"-:control/lone\n")


SIGNED = r"""
#include <stdio.h>
__attribute__((noipa)) long leaf(long n) { return n * 3; }
__attribute__((noipa)) long middle(long n) { return leaf(n) + leaf(n + 1); }
int main(void) { for (long n = 0; n < 4; n++) printf("%ld\n", middle(n)); }
"""


@pytest.mark.every_variant
@pytest.mark.parametrize("architecture", ["armv8-a", "armv8.3-a"], ids=["autiasp", "retaa"])
def test_signed_return_addresses(build, tool, architecture):
    prog = build.c(SIGNED, f"-g -O2 -march={architecture} -mbranch-protection=pac-ret+leaf+bti")
    for exits in ("auto", "return", "callers"):
        run = tool.profile(prog, "middle n $retval", "leaf", options=[f"--exits={exits}"])
        assert (run.counts("middle"), run.counts("leaf")) == ((4, 4), (8, 8))
        assert run.values("$retval") == [3, 9, 15, 21]


def test_exceptions_pass_through_probed_frames(build, tool):
    prog = build.cxx(r"""
        #include <cstdio>
        [[gnu::noipa]] int risky(int n) { if (n % 2) throw n; return n; }
        [[gnu::noipa]] int middle(int n) { return risky(n) + 1; }
        int main() {
            for (int n = 0; n < 4; n++)
                try { std::printf("%d ", middle(n)); } catch (int) { std::printf("caught "); }
        }""", "-g -O2 -mbranch-protection=standard")
    run = tool.profile(prog, "risky", "middle")
    assert run.stdout == "1 caught 3 caught "
    assert run.counts("risky") == run.counts("middle") == (4, 2)


def test_globals_at_entry_and_return(build, tool):
    """Kernels before July 2026 read their own @+N at twice the distance."""
    prog = build.c("""
        long total = 100;
        __attribute__((noipa)) void add(long n) { total += n; }
        int main(void) { add(1); add(2); }""")
    run = tool.profile(prog, "add total", "add%return total")
    assert run.values("total", "add") == [100, 101]
    assert run.values("total", "add%return") == [101, 103]


def test_entries_and_exits_are_emulated(build, tool):
    prog = build.c(SIGNED, "-g -O2 -mbranch-protection=standard")
    assert [text.split()[0] for text in probed_instructions(tool, prog, "middle").values()] == [
        "bl", "ret"]
