"""A USDT probe's arguments read the same in each of the assembler's syntaxes."""
import pytest

from support.machine import per_machine

SOURCE = """
    #include <sys/sdt.h>
    int flags = 11;  /* as the kernel calls a register */
    struct { int a, b; } pair = {5, 6};
    char greeting[] = "hi";
    long table[] = {1, 2, 3};
    __thread int own = 9;
    __attribute__((noinline)) void bake(int n, long* p, signed char c, long i) {
        STAP_PROBE8(oven, bake, n, p[1], p[-1], c, flags, pair.b, -5, (char*)greeting);
        STAP_PROBE2(oven, constants, 4096, -1);
        STAP_PROBE3(oven, beyond, own, p[i], n);
    }
    int main(int argc, char** argv) { bake(argc + 6, table + argc, -3 * argc, argc); }
"""


@pytest.mark.parametrize("syntax", per_machine(x86_64=["-masm=intel", "-masm=att"], aarch64=[""]))
@pytest.mark.parametrize("flags", ["-O2", "-O0", "-O2 -fno-pie -no-pie",
                                   "-O2 -fno-pie -no-pie -DSTAP_SDT_ARG_CONSTRAINT=g"])
@pytest.mark.parametrize("compiler", ["gcc", "clang-16"])
def test_registers_memory_globals_and_constants(tool, build, compiler, flags, syntax):
    prog = build.c(SOURCE, f"{flags} {syntax}", compiler)
    run = tool.profile(prog, "sdt_oven:bake arg1 arg2 arg3 arg4 arg5 arg6 arg7 arg8:string",
                       "sdt_oven:constants", "sdt_oven:beyond")
    bake, constants, beyond = (list(record["args"].values()) for record in run.trace)
    assert bake == [7, 3, 1, -3, 11, 6, -5, "hi"]
    assert constants == [4096, -1]
    # A note may name thread-local and indexed memory, which the kernel cannot reach.
    for value, truth in zip(beyond, [9, 3]):
        assert value == truth or "the kernel cannot fetch" in value["unavailable"]
    assert beyond[2] == 7
