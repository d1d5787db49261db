"""A name covers the versions and jump-table slots made of it, or says what it leaves out."""
import re

import pytest

from support import line_of, per_machine

BUILDS = [("gcc", "-g -O2"), ("gcc", "-O0"), ("clang-16", "-g -O0"), ("clang-16", "-O2")]

CLONES = """
    volatile long sink;
    #define CLONED __attribute__((target_clones("avx2", "sse4.2", "default")))
    CLONED long blend(long n) {
        sink = n;
        return n * 5;
    }
    CLONED static long quiet(long n) { return n + sink; }
    int main(int argc, char **argv) {
        for (int i = argc; i <= 3; i++) sink = blend(i) + quiet(i);
    }
"""


@pytest.mark.parametrize("compiler, flags", BUILDS)
@pytest.mark.machine("x86_64")
def test_target_clones_are_one_function(build, tool, compiler, flags):
    program = build.c(CLONES, flags, compiler)
    assert re.findall("blend.*|quiet.*", tool("funcs", program).stdout) == ["blend", "quiet"]
    run = tool.profile(program, "blend n=$arg1:s64", "quie*")
    assert run.calls == {"blend": 3, "quiet": 3} and run.counts("blend") == (3, 3)
    assert run.values("n") == [1, 2, 3]
    if "-g" in flags:
        assert tool.profile(program, "blend:1 n").values("n") == [1, 2, 3]


@pytest.mark.parametrize("compiler, flags", BUILDS)
@pytest.mark.machine("x86_64")
def test_cxx_versions_are_one_function(build, tool, compiler, flags):
    program = build.cxx("""
        volatile long sink;
        #define FOR(cpu) __attribute__((target(cpu)))
        struct Grid {
            FOR("default") long dot(long n) { return n + sink; }
            FOR("sse2") long dot(long n) { return n - sink; }
        };
        FOR("default") static long dot(int n) { return n + sink; }
        FOR("sse4.2,popcnt") static long dot(int n) { return n * sink; }
        int main(int argc, char **) {
            for (int i = argc; i <= 4; i++) sink = Grid().dot(i) + dot(i) + dot(i + 1);
        }
    """, flags, compiler)
    for probe in ("dot", "*dot*"):
        run = tool.profile(program, probe, options=["--inlines"])
        assert run.calls == {"Grid::dot": 4, "dot": 8}


@pytest.mark.machine("x86_64")
def test_versions_of_static_namesakes_stay_apart(build, tool):
    part = """
        __attribute__((target_clones("sse2", "default")))
        static long step(long n) { return n * FACTOR; }
        long RUN(long n) { long sum = 0; while (n--) sum += step(n); return sum; }
    """
    directory = build.script("""
        gcc -g -O0 -c -DFACTOR=2 -DRUN=left left.c
        gcc -g -O0 -c -DFACTOR=3 -DRUN=right right.c
        gcc main.c left.o right.o -o prog
    """, {"left.c": part, "right.c": part,
          "main.c": "long left(long), right(long); int main() { left(2); right(5); }"})
    assert tool.profile(directory / "prog", "step").calls == {"step@left.c": 2, "step@right.c": 5}


@pytest.mark.parametrize("flags", ["-g -O2 -flto", "-O2 -flto=thin -fcf-protection",
                                   "-g -O0 -flto=thin",
                                   "-O2 -flto -fno-sanitize-cfi-canonical-jump-tables"])
def test_a_call_through_a_cfi_slot_counts_once(build, tool, flags):
    program = build.c("""
        volatile long sink;
        __attribute__((noinline)) static long weigh_own(long n) { return n * 3 + sink; }
        __attribute__((noinline)) long weigh_any(long n) { return n * 4 + sink; }
        long (*volatile own)(long) = weigh_own, (*volatile any)(long) = weigh_any;
        int main(int argc, char **argv) {
            for (int i = argc; i <= 2; i++) sink = weigh_own(i) + weigh_any(i);
            sink = own(3) + any(3);
        }
    """, f"{flags} -fuse-ld=gold -fvisibility=hidden -fsanitize=cfi", "clang-16")
    assert tool("funcs", program, "weigh*").stdout.split() == ["weigh_any", "weigh_own"]
    for probes in (["weigh_own", "weigh_any"], ["weigh*"]):
        run = tool.profile(program, *probes)
        assert run.calls == {"weigh_any": 3, "weigh_own": 3}
        assert run.counts("weigh_any") == run.counts("weigh_own") == (3, 3)


SIMD = """
    #pragma omp declare simd notinbranch
    __attribute__((noinline)) LINKAGE int shade(int v) {
        return v * 3 + 1;
    }
    int pixels[1003];
    int main(void) {
        #pragma omp simd
        for (int i = 0; i < 1003; i++) pixels[i] = shade(i);
    }
"""


@pytest.mark.parametrize("compiler, flags", [("gcc", "-g -DLINKAGE="), ("g++", "-DLINKAGE=static")])
def test_vector_variants_are_named_in_a_note(build, tool, compiler, flags):
    program = build.c(SIMD, f"{flags} -O2 -fopenmp-simd", compiler)
    scalar = tool.profile(program, "shade").row("shade")
    [variants] = re.findall(r"vector variants.*probe '(.*)'", "\n".join(scalar["notes"]))
    lanes = sum(calls * (2 if "N2v" in name else 4)
                for name, calls in tool.profile(program, variants).calls.items())
    assert scalar["calls"] + lanes == 1003


def test_nothing_in_a_vector_variant_passes_for_one_call(build, tool):
    program = build.c(SIMD, "-g -O2 -fopenmp-simd -DLINKAGE=")
    for probe in ("shade:1", f"prog.c:{line_of(SIMD, 'v * 3')}"):
        assert "vector variants" in "\n".join(tool.profile(program, probe).row(probe)["notes"])
    variant = per_machine(x86_64="_ZGVbN4v_shade", aarch64="_ZGVnN4v_shade")
    assert "vector variant" in tool("run", program, f"{variant} v", status=125).stderr
    assert "convention" in tool("run", program, f"{variant} $retval", status=125).stderr
