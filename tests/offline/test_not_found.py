"""A probe that leads to no code gets the cause, an underline and the next step."""
import os

import pytest

from support import TOOL

SOURCE = """
    #include <stdio.h>
    volatile int total;
    static inline void bump(void) { total++; }
    __attribute__((noipa)) int parse(int n)
    {
        total += n;
        /* nothing here */
        bump();
        return total;
    }
    int main(void) { puts("x"); return parse(1); }
"""


@pytest.mark.parametrize("words, expected", [
    (["prase"], "did you mean 'parse'?"),
    (["bumpp"], "did you mean 'bump'?"),
    (["total"], "'total' is a variable"),
    (["parse:3"], "the nearest lines with code are parse:2 and parse:4"),
    (["parse:8"], "line 8 of the file is parse:4"),
    (["prog.c:7"], "prog.c:6 and prog.c:8"),
    (["porg.c:6"], "did you mean 'prog.c'?"),
    (["prog.c"], "write prog.c:LINE"),
    (["parse@other.c"], "there is parse in"),
    (["parse;nothing"], "must cover the whole line"),
    (["parse+999"], "past the end of parse"),
    (["0x1"], ".text runs from"),
    (["bump%return"], "inlined everywhere"),
    (["--no-inlines", "bump"], "leave out --no-inlines"),
    (["bum*"], "--inlines"),
    (["puts"], "libc.so.6 puts -- "),
    (["sdt_a:b"], "has no USDT probes"),
])
def test_probes(tool, build, words, expected):
    error = tool("add", "-n", build.c(SOURCE), *words, status=1).stderr
    assert expected in error
    assert f"    {words[-1]}\n    ^" in error


@pytest.mark.parametrize("name, expected", [
    ("./prgo", "did you mean './prog'"),
    ("no-such-program", "on PATH"),
    ("./prog.c", "is not an ELF file"),
    ("./script", "its interpreter /bin/sh"),
    ("./prog.o", "is an object file"),
    ("./risc", "another architecture: RISC-V"),
    ("./short", "cut short"),
    ("./", "is a directory"),
])
def test_binaries(tool, build, name, expected):
    directory = build.script("gcc -c prog.c; gcc prog.o -o prog; echo '#!/bin/sh' > script",
                             {"prog.c": SOURCE})
    image = (directory / "prog").read_bytes()
    (directory / "risc").write_bytes(image[:18] + bytes([243]) + image[19:])
    (directory / "short").write_bytes(image[:5000])
    assert expected in tool("add", "-n", name, "parse", status=1).stderr


def test_a_file_that_may_not_be_read(tool, build):
    prog = build.c(SOURCE)
    prog.chmod(0o111)
    # Root reads anything, unless it gives up the two capabilities that let it.
    limits = [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    error = tool.execute(*limits, TOOL, "add", "-n", prog, "parse", status=1).stderr
    assert "Permission denied" in error and "permission to read it" in error
