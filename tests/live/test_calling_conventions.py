"""A function with another calling convention is read by it, or its values are unavailable."""
import pytest

from support.machine import per_machine

SOURCE = """
    struct pair { long x, y; };
    struct three { long x, y, z; };
    struct odd { signed char a, b, c; };
    struct floats { float a, b; };
    volatile long sink;
    #ifdef __clang__
    #define F __attribute__((noinline, CONVENTION)) LINKAGE
    #else
    #define F __attribute__((noinline, noclone, CONVENTION)) LINKAGE
    #endif
    F struct pair f_shift(long by, struct pair p) { sink = by; p.x += by; return p; }
    F long f_many(long a, int b, long c, short d, long e, long f, long g) {
        sink = a; sink = b; sink = c; sink = d; sink = e; sink = f;
        return a + g;
    }
    F long f_mixed(double r, long b, struct floats c, struct odd d, long e) {
        sink = r; sink = c.a + c.b; sink = d.a + d.b + d.c; sink = e;
        return b + sink - e;
    }
    F struct pair f_none(void) { sink = 4; return (struct pair){sink, sink + 1}; }
    F struct odd f_odd(long n) { sink = n; return (struct odd){sink, sink + 1, sink + 2}; }
    F struct three f_three(long n) { sink = n; return (struct three){n, sink + 1, sink + 2}; }
    F long f_first(struct pair p) { sink = p.y; return p.x; }
    F long f_dropped(long unused, long n) { sink = n; return sink + 1; }
    int main(int argc, char **argv) {
        volatile long one = argc;
        struct pair p = f_shift(one, (struct pair){7 * one, 8 * one});
        sink = p.x + p.y + f_many(one, 2 * one, 3 * one, 4 * one, 5 * one, 6 * one, 7 * one);
        sink = f_mixed(one, 2 * one, (struct floats){one, 2 * one},
                       (struct odd){one, 2 * one, 3 * one}, 5 * one);
        p = f_none();
        struct odd o = f_odd(one);
        struct three t = f_three(one);
        sink = p.x + p.y + o.a + o.b + o.c + t.x + t.y + t.z + f_dropped(sink, 9 * one);
        sink = f_first((struct pair){3 * one, 4 * one});
    }
"""

VALUES = {
    "f_shift": {"by": 1, "p": {"x": 7, "y": 8}, "$retval": {"x": 8, "y": 8}},
    "f_many": {"a": 1, "b": 2, "c": 3, "d": 4, "e": 5, "f": 6, "g": 7, "$retval": 8},
    "f_mixed": {"b": 2, "c": {"a": 1, "b": 2}, "d": {"a": 1, "b": 2, "c": 3}, "e": 5, "$retval": 2},
    "f_none": {"$retval": {"x": 4, "y": 5}},
    "f_odd": {"n": 1, "$retval": {"a": 1, "b": 2, "c": 3}},
    "f_three": {"n": 1, "$retval": {"x": 1, "y": 2, "z": 3}},
    "f_first": {"p": {"x": 3, "y": 4}, "$retval": 3},
    "f_dropped": {"n": 9, "$retval": 10},
}


def build_with(build, compiler, level, convention, linkage=""):
    return build.c(SOURCE, f"-g {level} -w -DCONVENTION={convention} -DLINKAGE={linkage}", compiler)


def read_all(tool, program):
    trace = tool.profile(program, "f_* $params $retval").trace
    calls = {call["probe"]: call["args"] for call in trace}
    return {name: {key: calls[name][key] for key in values} for name, values in VALUES.items()}


def is_right_or_unavailable(got, wanted):
    if isinstance(got, dict) and isinstance(wanted, dict) and got.keys() == wanted.keys():
        return all(is_right_or_unavailable(got[key], wanted[key]) for key in wanted)
    return got == wanted or (isinstance(got, dict) and "unavailable" in got)


@pytest.mark.machine("x86_64")
@pytest.mark.parametrize("level", ["-O2", "-O0"])
@pytest.mark.parametrize("compiler", ["gcc", "clang-16", "g++"])
def test_microsofts_convention_is_followed(build, tool, compiler, level):
    program = build_with(build, compiler, level, "ms_abi")
    assert read_all(tool, program) == VALUES
    [call] = tool.profile(program, "f_many first=$arg1:s64 fifth=$arg5:s64").trace
    assert call["args"] == {"first": 1, "fifth": 5}


@pytest.mark.parametrize("compiler, level, convention, linkage", per_machine(
    x86_64=[("clang-16", "-O2", "ms_abi", "static"), ("gcc", "-O2", "ms_abi", "static"),
            ("clang-16", "-O2", "sysv_abi", "static"),
            *(("clang-16", level, convention, "") for level in ("-O0", "-O2")
              for convention in ("vectorcall", "regcall", "swiftcall"))],
    aarch64=[("clang-16", "-O2", "nothrow", "static"), ("gcc", "-O2", "nothrow", "static"),
             ("gcc", "-O2", "aarch64_vector_pcs", ""), ("clang-16", "-O2", "swiftcall", ""),
             ("clang-16", "-O0", "swiftcall", "")]))
def test_no_value_is_guessed(build, tool, compiler, level, convention, linkage):
    values = read_all(tool, build_with(build, compiler, level, convention, linkage))
    for name, wanted in VALUES.items():
        assert is_right_or_unavailable(values[name], wanted), (name, values[name])
    assert values["f_many"]["a"] == 1 and values["f_many"]["$retval"] == 8


@pytest.mark.machine("x86_64")
def test_a_clone_with_microsofts_convention_is_not_misread(build, tool):
    program = build.c("""
        struct pair { long x, y; };
        volatile long sink;
        __attribute__((noinline, ms_abi)) static struct pair shift(long unused, long by) {
            return (struct pair){by + sink, by + sink + 1};
        }
        int main(int argc, char **argv) {
            struct pair p = shift(3, argc);
            sink = p.x + p.y;
        }
    """)
    [call] = tool.profile(program, "shif* $params $retval", "main $retval").trace[1:]
    assert is_right_or_unavailable(call["args"]["$retval"], {"x": 1, "y": 2})
    assert call["args"]["by"] == 1


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_preserve_most_passes_values_as_usual(build, tool, level):
    program = build.c("""
        volatile long sink;
        __attribute__((noinline, preserve_most)) void keep(long a, long b) { sink = a; sink = b; }
        int main(int argc, char **argv) { keep(argc, argc + 1); }
    """, f"-g {level}", "clang-16")
    [call] = tool.profile(program, "keep a b second=$arg2:s64").trace
    assert call["args"] == {"a": 1, "b": 2, "second": 2}


@pytest.mark.parametrize("convention, linkage, reason", [
    (per_machine(x86_64="regcall", aarch64="swiftcall"), "", "convention"),
    ("nothrow", "static", "optimiser")])
def test_a_numbered_argument_is_not_guessed(build, tool, convention, linkage, reason):
    program = build_with(build, "clang-16", "-O2", convention, linkage)
    assert reason in tool("run", program, "f_dropped $arg2", status=125).stderr


def test_a_large_result_whose_address_became_an_argument(build, tool):
    source = """
        struct Big { long a, b, c; };
        __attribute__((noinline)) static struct Big made(long n) { return (struct Big){n, n, n}; }
        int main(int argc, char** argv) {
            volatile struct Big big = made(argc + 6);
            return big.b != 7;
        }
    """
    run = tool.profile(build.c(source, "-g -O3", compiler="clang-16"), "made n $retval")
    assert run.trace[0]["args"] == {"n": 7, "$retval": {"a": 7, "b": 7, "c": 7}}
