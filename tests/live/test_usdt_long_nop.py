"""Newer kernels turn a probed five-byte nop into a call, which overwrites the red zone."""
import pytest


@pytest.mark.machine("x86_64")
def test_a_usdt_probe_keeps_off_a_long_nop(build, tool):
    program = build.c("""
        #include <stdio.h>
        #include <sys/sdt.h>
        #undef _SDT_NOP
        #define _SDT_NOP .byte 0x0f; .long 0x441f
        long bake(long n) {
            volatile long kept = n * 3;
            STAP_PROBE1(oven, bake, n);
            return kept;
        }
        int main(void) { for (long n = 1; n <= 3; n++) printf("%ld\\n", bake(n)); }
    """, "-g -O0")
    assert "USDT note's nop" in tool("run", "--dry-run", program, "sdt_oven:bake").stdout
    assert tool.profile(program, "sdt_oven:bake").values("arg1") == [1, 2, 3]
