"""A command in a hint works as it is printed, and probes nothing that the whole machine runs."""
import os
import re
import shutil

import pytest

from support import TOOL

SOURCE = """
    #include <stdio.h>
    #include <sys/sdt.h>
    volatile int total;
    __attribute__((noipa)) int parse(int n) {
        STAP_PROBE(shop, parse);
        return total += n;
    }
    int main(void) { puts("x"); puts("y"); return parse(0); }
"""
AWKWARD = "it's a $prog"
LIBRARIES = """
    gcc -shared -fPIC core.c -o libcore.so
    gcc -shared -fPIC stub.c -Wl,--no-as-needed -L. -lcore -Wl,-rpath,'$ORIGIN' -o libstub.so
    gcc main.c -Wl,--no-as-needed -L. -lstub -lcore -Wl,-rpath,'$ORIGIN' -o prog
"""
LIBRARY_FILES = {"core.c": "int moved(void) { return 0; } int unused(void) { return 1; }",
                 "stub.c": "void placeholder(void) {}",
                 "main.c": "int moved(void); int main(void) { return moved() + moved(); }"}


def commands_in(error):
    return re.findall(r"^  hint: .*?: ((?:uprobe-count|mkdir) .*)$", error, re.MULTILINE)


def type_in(tool, command):
    return tool.execute("sh", "-c", command, env={"PATH": f"{TOOL.parent}:{os.environ['PATH']}"})


@pytest.mark.parametrize("probe, listed", [
    ("absent", "parse"), ("sdt_shop:absent", "sdt_shop:parse"), ("parse nothing", "total"),
    ("put*", "parse")])
def test_listings_keep_the_path_and_the_debug_file(tool, build, probe, listed):
    directory = build.script("gcc -g -O2 prog.c -o prog; cp prog symbols; strip prog",
                             {"prog.c": SOURCE})
    shutil.move(directory / "prog", directory / AWKWARD)
    error = tool("add", "-n", "--debug-file", "symbols", f"./{AWKWARD}", probe, status=1).stderr
    assert commands_in(error)
    for command in commands_in(error):
        assert ("puts" if "libc.so" in command else listed) in type_in(tool, command).stdout


@pytest.mark.parametrize("words", [["funcs", "./prog"], ["add", "-n", "./prog", "*"]])
def test_a_stripped_program_is_said_to_be_stripped(tool, build, words):
    build.c('#include <stdio.h>\nint main(void) { puts("x"); }', "-O2 -s")
    error = tool(*words, status=1).stderr
    assert "the file is stripped" in error
    assert "libc" not in error and not commands_in(error)


@pytest.mark.root
def test_a_system_library_is_probed_in_a_copy(tool, build):
    [command] = commands_in(tool("add", "-n", build.c(SOURCE), "puts", status=1).stderr)
    assert "uprobe-count run private/libc.so.6 puts -- " in command
    assert re.search(r" 2 .* puts$", type_in(tool, command).stderr, re.MULTILINE)


@pytest.mark.root
@pytest.mark.parametrize("binary", ["./prog", "./libstub.so"])
def test_a_function_of_a_needed_library(tool, build, binary):
    build.script(LIBRARIES, LIBRARY_FILES)
    error = tool("run", binary, "moved", "--", "./prog", status=125).stderr
    [command] = [one for one in commands_in(error) if "libcore.so" in one]
    assert re.search(r" 2 .* moved$", type_in(tool, command).stderr, re.MULTILINE)


def test_a_library_is_named_even_for_what_is_not_imported(tool, build):
    build.script(LIBRARIES, LIBRARY_FILES)
    for binary in "./prog", "./libstub.so":
        error = tool("funcs", binary, "unused", status=1).stderr
        assert "libcore.so, which it needs, has that function" in error
