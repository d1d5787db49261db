"""--callees times the calls that a function makes, at the instructions that make them."""
from collections import Counter

import pytest

from support.machine import per_machine
from support.programs import line_of
from support.tool import wait_until
from support.worker import ask

HANDLE = r"""
    #include <stdio.h>
    #include <unistd.h>
    #define KEEP __attribute__((noinline))
    volatile long sink;
    KEEP void checksum(int i) { sink += i; }
    KEEP void parse(int i) { checksum(i); checksum(i + 1); sink++; }
    KEEP void on_even(void) { sink += 2; }
    KEEP void on_odd(void) { sink += 3; }
    void (*handlers[])(void) = {on_even, on_odd};
    KEEP void handle(int i) {
        parse(i);
        if (i % 5 == 0) usleep(2000);  // sleeps
        handlers[i % 2]();  // dispatches
        sink++;
    }
    int main(void) {
        for (int i = 0; i < 15; i++) handle(i + sink * 0);
        for (int i = 0; i < 100; i++) parse(i);
    }
"""
OF_HANDLE = {("handle", "parse"): 15, ("handle", "usleep"): 3, ("handle", "on_even"): 8,
             ("handle", "on_odd"): 7, ("parse", "checksum"): 30}


def call_rows(report):
    return [row for row in report["probes"] if row["kind"] == "call" and row["calls"]]


def edges(report, key="timed"):
    sums = Counter()
    for row in call_rows(report):
        sums[row["from"], row["to"]] += row[key]
    return dict(sums)


def callees(tool, prog, function, levels=1, *options):
    return tool.profile(prog, function, options=("--callees", levels, *options))


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-g -O2"), ("gcc", "-g -O0"), ("gcc", "-O2 -fno-plt -no-pie -fno-pie"),
    ("gcc", per_machine(x86_64="-O2 -mindirect-branch=thunk -fcf-protection=none",
                        aarch64="-O2 -mharden-sls=all")),
    ("clang-16", "-g -O2")])
def test_direct_library_and_pointer_calls(build, tool, compiler, flags):
    run = callees(tool, build.c(HANDLE, flags, compiler), "handle", 2)
    assert edges(run.report) == edges(run.report, "calls") == OF_HANDLE
    assert all(row["calls_exact"] for row in run.report["probes"])


def test_the_views_of_calls(build, tool):
    run = callees(tool, build.c(HANDLE), "handle", 2)
    sleeps = f"prog.c:{line_of(HANDLE, '// sleeps')}"
    row = run.row(f"handle -> usleep ({sleeps})")
    assert row["location"] == sleeps and row["raw"]["min_ns"] >= 2e6
    tree = tool.json("report", run.path, "--tree", "--raw")["tree"]
    assert sorted((node["depth"], node["calls"]) for node in tree) == [
        (0, 15), (1, 3), (1, 7), (1, 8), (1, 15), (2, 30)]
    assert tree[0]["self_ns"] == tree[0]["total_ns"] - sum(
        node["total_ns"] for node in tree if node["depth"] == 1)
    assert f"handle,usleep,{sleeps}" in tool("report", run.path, "--format", "csv").stdout
    assert len(run.trace) == 15 + sum(OF_HANDLE.values())


def test_annotated_source(build, tool):
    prog = build.c(HANDLE)
    run = tool.profile(prog, "handle", "handle:4", options=("--callees", 2))
    listings = {one["name"]: one["lines"]
                for one in tool.json("report", run.path, "--annotate")["listings"]}
    assert [[row["calls"] for row in line["probes"]] for line in listings["parse"]] == [[30]]
    assert [sorted(row["calls"] for row in line["probes"]) for line in listings["handle"]] == [
        [15], [15], [3], [7, 8], [15], []]
    lines = tool("report", run.path, "--annotate").stdout.split("\n\n")[0].splitlines()
    calls = {mark: line.split()[0] for line in lines
             for mark in ("// sleeps", "// dispatches", "-> on_odd") if mark in line}
    assert calls == {"// sleeps": "3", "// dispatches": "15", "-> on_odd": "7"}
    prog.unlink()
    assert "cannot" in tool("report", run.path, "--annotate", status=1).stderr


def test_a_probe_set_names_the_targets_too(build, tool):
    prog = build.c(HANDLE)
    tool("add", "--callees", 2, prog, "handle")
    for runs in (1, 2):
        tool.execute(prog)
        assert edges(tool.json("report")) == {key: runs * n for key, n in OF_HANDLE.items()}
    tool("del", "handle")
    assert tool.json("list")["probes"] == []


def test_counting_alone_and_with_stacks(build, tool):
    prog = build.c(HANDLE)
    first = {key: n for key, n in OF_HANDLE.items() if key[0] == "handle"}
    assert edges(callees(tool, prog, "handle", 1, "--count").report, "calls") == first
    assert edges(callees(tool, prog, "handle", 1, "--stack", 4).report) == first
    assert "--callees 1" in tool("run", "--count", "--callees", 2, prog, "handle", status=2).stderr
    assert "needs a function" in tool("run", "--callees", 1, prog, "handle:1", status=2).stderr


def test_a_callee_that_is_named_too(build, tool):
    run = tool.profile(build.c(HANDLE), "handle", "parse", "on_odd", options=("--callees", 1))
    assert edges(run.report) == OF_HANDLE | {("parse", "checksum"): 230}
    assert (run.counts("parse"), run.counts("on_odd")) == ((115, 115), (7, 7))


def test_an_address_in_a_stripped_file(build, tool):
    directory = build.script("gcc -O2 prog.c -o prog; nm prog > symbols; strip prog",
                             {"prog.c": HANDLE})
    words = (line.split() for line in (directory / "symbols").read_text().splitlines())
    names = {name: hex(int(address, 16)) for *_, address, _, name in
             (line for line in words if len(line) == 3)} | {"usleep": "usleep"}
    run = callees(tool, directory / "prog", names["handle"], 2)
    assert run.counts(names["handle"]) == (15, 15)
    assert edges(run.report) == {(names[a], names[b]): n for (a, b), n in OF_HANDLE.items()}


TAIL_CALLS = r"""
    #include <unistd.h>
    #define KEEP __attribute__((noipa))
    volatile long sink;
    KEEP void leaf(void) { sink++; }
    KEEP void inner(void) { leaf(); sink++; }
    KEEP void middle(void) { sink++; inner(); }
    int (*volatile sleeper)(useconds_t) = usleep;
    KEEP void handle(int i) {
        sink++;
        if (i % 3 == 0) middle(); else if (i % 3 == 1) usleep(1000); else sleeper(1000);
    }
    void (*volatile escaped)(int) = handle;
    int main(void) {
        for (int i = 0; i < 9; i++) handle(i), middle();
    }
"""


def test_tail_calls_and_a_pointer_into_a_library(build, tool):
    run = callees(tool, build.c(TAIL_CALLS), "handle", 3)
    assert run.counts("handle") == (9, 9)
    assert edges(run.report) == {("handle", "middle"): 3, ("middle", "inner"): 3,
                                 ("inner", "leaf"): 3, ("handle", "usleep"): 6}
    assert all(row["raw"]["min_ns"] >= 1e6 for row in call_rows(run.report)
               if row["to"] == "usleep")


# `other` has the frame of `handle`, and `handle` comes to each return point without the call too.
EXCEPTIONS = r"""
    #include <unistd.h>
    #define KEEP __attribute__((noipa))
    volatile long sink;
    KEEP void leaf() { sink++; }
    KEEP void risky(int i) { leaf(); if (i % 4 == 1) throw i; sink++; }
    KEEP __attribute__((cold)) void rare() { sink++; }
    struct Shape { virtual void draw() = 0; };
    struct Circle : Shape { KEEP void draw() override { sink += 2; } };
    struct Square : Shape { KEEP void draw() override { sink += 3; } };
    KEEP void handle(int i, Shape* shape) {
        if (i == 4) rare();
        shape->draw();
        if (i % 2) risky(i);
        sink++;
    }
    KEEP void other(int i, Shape* shape) { risky(i); shape->draw(); sink++; }
    int main() {
        Circle circle; Square square;
        for (int i = 0; i < 12; i++) {
            try { handle(i, i % 3 ? (Shape*)&circle : &square); } catch (int) { other(0, &circle); }
        }
    }
"""


@pytest.mark.parametrize("flags", ["-g -O2", "-g -O0"])
def test_exceptions_virtual_methods_and_cold_pieces(build, tool, flags):
    report = callees(tool, build.cxx(EXCEPTIONS, flags), "handle", 2).report
    returned = {("handle", "rare"): 1, ("handle", "Circle::draw"): 8, ("handle", "Square::draw"): 4,
                ("handle", "risky"): 3, ("risky", "leaf"): 6, ("risky", "__cxa_throw"): 0,
                ("risky", "__cxa_allocate_exception"): 3}
    assert edges(report) == returned
    assert edges(report, "calls") == returned | {("handle", "risky"): 6,
                                                 ("risky", "__cxa_throw"): 3}


RECURSION = r"""
    #include <setjmp.h>
    #define KEEP __attribute__((noipa))
    volatile long sink;
    jmp_buf back;
    KEEP void step(int n) { if (n == 3) longjmp(back, 1); }
    KEEP void walk(int n) { if (n) walk(n - 1); else step(0); sink++; }
    KEEP void handle(int n, int kind) {
        switch (kind) {
        case 0: sink += 5; walk(2);
        case 1: sink += 7; break;
        case 2: step(n);
        case 3: sink *= 3; break;
        case 4: sink -= 9; break;
        case 5: sink ^= 11; break;
        }
        sink++;
    }
    int main(void) {
        for (volatile int i = 0; i < 5; i++) {
            if (!setjmp(back)) handle(i, 2);
            for (int kind = 3; kind < 8; kind++) handle(0, kind % 6);
            walk(4);
        }
    }
"""


def test_recursion_and_a_return_point_that_is_a_case(build, tool):
    report = callees(tool, build.c(RECURSION, "-g -O1"), "handle", 2).report
    assert edges(report) == {("handle", "walk"): 5, ("walk", "walk"): 10, ("walk", "step"): 5,
                             ("handle", "step"): 4, ("step", "longjmp"): 0}


BEHIND_A_POINTER = r"""
    #include <stdio.h>
    #define KEEP __attribute__((noipa))
    volatile long sink;
    KEEP void leaf(void) { sink++; }
    KEEP void target(void) { leaf(); sink++; }
    void (*volatile pointer)(void) = target;
    KEEP void handle(void) { pointer(); sink++; }
    int main(void) {
        for (char line[8]; fgets(line, sizeof line, stdin); fflush(stdout)) handle(), puts("ok");
    }
"""


def followed_through_the_pointer(tool, prog, levels):
    """The report of a run that makes calls until one in the pointer's target has been timed."""
    run = tool.start("run", "-o", "rec", "--callees", levels, prog, "handle")
    wait_until(lambda: ask(run, "") and edges(tool.json("report", "rec")).get(("target", "leaf")),
               "a call in the target")
    tool.finish(run)
    return tool.json("report", "rec")


def test_a_run_follows_a_pointer_to_the_next_level(build, tool):
    report = followed_through_the_pointer(tool, build.c(BEHIND_A_POINTER), 2)
    rows = {row["to"]: row for row in call_rows(report)}
    assert rows["target"]["calls_exact"] and not rows["leaf"]["calls_exact"]
    assert 0 < rows["leaf"]["timed"] <= rows["target"]["timed"]


def test_calls_beneath_those_that_were_probed_late_are_lower_bounds(build, tool):
    source = BEHIND_A_POINTER.replace("KEEP void leaf(void) { sink++; }", """
        KEEP void bottom(void) { sink++; }
        KEEP void leaf(void) { bottom(); sink++; }""")
    source = source.replace("{ pointer();", "{ leaf(); pointer();")
    report = followed_through_the_pointer(tool, build.c(source), 3)
    rows = {(row["from"], row["to"]): row for row in call_rows(report)}
    assert rows["handle", "leaf"]["calls_exact"] and not rows["leaf", "bottom"]["calls_exact"]


GO = """
    package main

    type shape interface{ area() int }
    type square struct{ side int }

    //go:noinline
    func (s *square) area() int { return deep(s.side) }

    //go:noinline
    func deep(n int) int {
        var room [200]int
        if n == 0 {
            return room[n]
        }
        room[n%200] = deep(n - 1)
        return room[n%7]
    }

    //go:noinline
    func handle(s shape) int { return s.area() + deep(300) }

    func main() {
        for i := 0; i < 5; i++ {
            done := make(chan int)
            go func() { done <- handle(&square{3}) }()
            <-done
        }
    }
"""


def test_go_whose_stacks_move(build, tool):
    assert edges(callees(tool, build.go(GO), "main.handle").report) == {
        ("main.handle", "main.(*square).area"): 5, ("main.handle", "main.deep"): 5}
