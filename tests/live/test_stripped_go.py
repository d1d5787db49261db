"""Names come from Go's own tables, wherever its code begins and whichever linker made the file."""
import pytest

from support import per_machine

CGO = """
    package main

    // static int twice(int n) { return 2 * n; }
    import "C"

    //go:noinline
    func settle(n int) int { return int(C.twice(C.int(n))) + 1 }

    //export Settle
    func Settle(n int) int { return settle(n) }

    func main() { println(settle(1) + settle(2) + settle(3)) }
"""
HOST = """
    long Settle(long);
    int main(void) { return Settle(1) + Settle(2) + Settle(3) != 15; }
"""


@pytest.mark.current_go
def test_c_code_comes_before_that_of_the_current_go(build, tool):
    prog = build.current_go(CGO, "-ldflags='-s -w'", cgo=True)
    assert tool.profile(prog, "main.settle").counts("main.settle") == (3, 3)


def test_a_shared_library(build, tool):
    build.script("""
        CGO_ENABLED=1 go build -buildmode=c-shared -o libsettle.so settle.go
        strip libsettle.so
        gcc host.c -o host -L. -lsettle -Wl,-rpath,'$ORIGIN'
    """, {"settle.go": CGO, "host.c": HOST})
    run = tool.profile("./libsettle.so", "main.settle", command=["./host"])
    assert run.counts("main.settle") == (3, 3)
    refusal = tool("run", "--dry-run", "./libsettle.so", "main.settle n", "--", "./host",
                   status=125)
    assert per_machine(x86_64="NAME=%ax:", aarch64="NAME=%x0:") in refusal.stderr
