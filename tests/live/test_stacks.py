"""--stack gives what gdb shows of the unprobed program, through the kernel's trampolines."""
import re

import pytest

from support.machine import per_machine
from support.programs import line_of

NESTED = r"""
    #define KEEP __attribute__((noinline))
    volatile int sink;

    KEEP int leaf(int n) {
        sink += n;  // in leaf
        return sink;
    }
    static inline __attribute__((always_inline)) int folded(int n) { return leaf(n) + sink; }
    KEEP int third(int n) {
        volatile char room[sink % 2 + 40];
        room[0] = n;
        return folded(room[0]) + 3;
    }
    KEEP int second(int n) { return third(n + sink) * n; }
    KEEP int first(int n) { return second(n) + n; }
    int main(int count, char** words) {
        first(count);
        sink = 0;
        first(count);
        return 0;
    }
    """
FRAME_POINTERS = "-g -O2 -fno-omit-frame-pointer"
BUILDS = [("gcc", "-g -O0"), ("gcc", "-g -O2"), ("gcc", FRAME_POINTERS), ("gcc", "-g -O2 -static"),
          ("clang-16", "-g -O2"), ("clang-16", FRAME_POINTERS)]
CHAIN = ["leaf", "folded", "third", "second", "first", "main"]


def functions(record):
    """Up to main: what the C library's frames are called depends on its debug file."""
    names = [frame["function"] for frame in record["stack"]]
    return names[:names.index("main") + 1] if "main" in names else names


def stacks_of(figures, probe):
    return [record for record in figures.trace if record["probe"] == probe]


def gdb_backtraces(tool, program, place):
    """(function, line) for each frame above the innermost, at two hits."""
    commands = ["set backtrace past-main on", f"break {place}", "run", "bt", "continue", "bt"]
    output = tool.execute("gdb", "-nx", "-batch", *(f"-ex={each}" for each in commands), program)
    backtraces = []
    for level, function, line in re.findall(r"^#(\d+) +(?:0x\w+ in )?(\S+) .*?(?::(\d+))?$",
                                            output.stdout, re.MULTILINE):
        if level == "0":
            backtraces.append([])
        else:
            backtraces[-1].append((function, int(line) if line else None))
    return backtraces


@pytest.mark.needs("gdb")
@pytest.mark.parametrize("compiler, flags", BUILDS)
def test_stacks_under_three_return_probes_equal_gdbs(build, tool, compiler, flags):
    program = build.c(NESTED, flags, compiler)
    line = f"prog.c:{line_of(NESTED, 'in leaf')}"
    expected = gdb_backtraces(tool, program, line)
    assert len(expected) == 2
    run = tool.profile(program, "first", "second", "third", "leaf", line, "leaf%return",
                       options=["--stack", "16", "--exits=return"])
    assert len(run.trace) == 12
    for probe in set(run.calls) - {"first", "second", "third"}:
        for record, theirs in zip(stacks_of(run, probe), expected, strict=True):
            ours = [(frame["function"], frame["line"]) for frame in record["stack"][1:]]
            assert ours[:5] == theirs[:5]
            assert [line for _, line in ours] == [line for _, line in theirs]
            assert ours[-1] == ("_start", None)
            assert record["stack_stopped"] is None


@pytest.mark.parametrize("flags", ["-g -O2", FRAME_POINTERS])
def test_a_probe_set_walks_to_the_start_of_the_process(build, tool, flags):
    program = build.c(NESTED, flags)
    tool("add", "--stack", "16", "--exits=return", program, "first", "second", "third", "leaf")
    tool.execute(program)
    tool.execute(program)
    figures = tool.figures()
    assert [functions(record) for record in stacks_of(figures, "leaf")] == [CHAIN] * 4
    assert [(entry["calls"], entry["stack"][-1]["function"], entry["stack_stopped"])
            for entry in figures.row("leaf")["stacks"]] == [(2, "_start", None)] * 2


@pytest.mark.parametrize("probes, options", [
    (["first%return", "third%return", "leaf"], []),
    (["first n", "second n", "leaf n"], ["--filter", "n == 1"]),
])
def test_trampolines_of_calls_that_are_not_shown(build, tool, probes, options):
    run = tool.profile(build.c(NESTED), *probes,
                       options=["--stack", "16", "--exits=return", *options])
    assert [functions(record) for record in stacks_of(run, "leaf")] == [CHAIN] * 2


def test_somebody_elses_trampoline_ends_the_walk(build, tool):
    program = build.c(NESTED)
    tool("add", "--exits=return", program, "second")
    run = tool.profile(program, "leaf", options=["--stack", "16"])
    assert functions(run.trace[0]) == CHAIN[:4]
    assert "a return probe hides the caller" in run.trace[0]["stack_stopped"]


def test_tail_calls_keep_the_first_return_address(build, tool):
    program = build.c(r"""
        #define KEEP __attribute__((noipa))
        volatile int sink;
        KEEP int leaf(int n) { return sink += n; }
        KEEP int last(int n) { return leaf(n) + 1; }
        int (*volatile next)(int) = last;
        KEEP int middle(int n) { return next(n + 1); }
        KEEP int head(int n) { return middle(n + 1); }
        KEEP int outer(void) { return head(1) + 1; }
        KEEP int other(void) { return head(2) + 2; }
        int main(void) { outer(); other(); return 0; }
        """)
    run = tool.profile(program, "head", "middle", "last", "leaf",
                       options=["--stack", "8", "--exits=return"])
    for probe, inner in ("middle", ["middle"]), ("last", ["last"]), ("leaf", ["leaf", "last"]):
        assert [functions(record) for record in stacks_of(run, probe)] == [
            [*inner, "outer", "main"], [*inner, "other", "main"]]


def test_a_forked_child_inherits_trampolines(build, tool):
    program = build.c(r"""
        #include <sys/wait.h>
        #include <unistd.h>
        __attribute__((noipa)) int leaf(int n) { return n * 3 + getpid(); }
        __attribute__((noipa)) int split(void) { return leaf(fork()) + 1; }
        int main(void) { split(); wait(0); return 0; }
        """)
    run = tool.profile(program, "split", "leaf", options=["--stack", "8", "--exits=return"])
    assert [functions(each) for each in stacks_of(run, "leaf")] == [["leaf", "split", "main"]] * 2


LARGE_FRAMES = r"""
    #define KEEP __attribute__((noipa))
    KEEP int leaf(volatile char* room) { return room[0] = 1; }
    KEEP int wide(void) {
        volatile char room[9000];
        return leaf(room) + 1;  // in wide
    }
    KEEP int outer(void) { return wide() + 1; }
    int main(void) { return outer() - 3; }
    """


@pytest.mark.parametrize("flags", [FRAME_POINTERS, "-O0 -fno-asynchronous-unwind-tables"])
def test_frame_pointers_reach_past_the_copy(build, tool, flags):
    run = tool.profile(build.c(LARGE_FRAMES, flags), "leaf", options=["--stack", "8"])
    assert functions(run.trace[0]) == ["leaf", "wide", "outer", "main"]


def test_a_walk_says_where_and_why_it_stopped(build, tool):
    line = f"prog.c:{line_of(LARGE_FRAMES, 'in wide')}"
    program = build.c(LARGE_FRAMES, "-g -O2 -fomit-frame-pointer")
    run = tool.profile(program, "leaf", line, options=["--stack", "4"])
    inside, leaf = run.trace
    # On arm64 gcc saves the return address at the near end of a frame.
    assert functions(leaf) == ["leaf", "wide", *per_machine(x86_64=[], aarch64=["outer"])]
    assert "past the part of the stack that was copied" in leaf["stack_stopped"]
    assert functions(inside) == ["wide", "outer", "main"]
    assert inside["stack_stopped"] == "more frames than --stack asked for"


def test_signal_handlers_and_threads(build, tool):
    program = build.c(r"""
        #include <pthread.h>
        #include <signal.h>
        #define KEEP __attribute__((noipa))
        volatile int sink;
        KEEP int leaf(void) { return ++sink; }
        KEEP void* worker(void* unused) { leaf(); return 0; }
        KEEP void handler(int number) { sink += leaf(); }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, 0, worker, 0);
            pthread_join(thread, 0);
            signal(SIGUSR1, handler);
            return raise(SIGUSR1);
        }
        """, "-g -O2 -pthread")
    in_thread, in_handler = tool.profile(program, "leaf", options=["--stack", "16"]).trace
    assert functions(in_thread)[:2] == ["leaf", "worker"]
    assert in_thread["stack_stopped"] is None
    assert functions(in_handler)[:3] == ["leaf", "handler", "<signal handler called>"]
    assert "/libc" in in_handler["stack"][3]["binary"]


def test_stacks_are_in_the_trace_the_report_and_the_slowest_calls(build, tool):
    run = tool.profile(build.c(NESTED), "second", options=["--stack", "2"])
    frames = (r"#0  second \(prog.c:\d+\)\n +#1  first \(prog.c:\d+\)\n"
              r" +\.\.\. more frames than --stack asked for\n")
    assert len(re.findall(frames, tool("trace", run.path).stdout)) == 2
    stacks, slowest = tool("report", run.path, "--slowest", "1").stdout.split("The slowest calls")
    assert re.search(r"Stacks of second:\n.*\n.* 2  " + frames, stacks)
    assert re.search(frames, slowest)
    [call] = tool.json("report", run.path, "--slowest", "1")["slowest"]
    assert functions(call) == ["second", "first"]


@pytest.mark.parametrize("words, message", [
    (["--stack", "0"], "1 to 256 frames"),
    (["--stack", "many"], "1 to 256 frames"),
    (["--stack", "4", "--stack-bytes", "1M"], "1 to 2560 bytes"),
    (["--stack-bytes", "512"], "needs --stack"),
])
def test_bad_sizes_are_refused(build, tool, words, message):
    program = build.c(NESTED)
    assert message in tool("add", *words, program, "leaf", status=2).stderr


def test_the_copy_leaves_room_for_values(build, tool):
    program = build.c(r"""
        #include <string.h>
        __attribute__((noipa)) int leaf(char* a, char* b, char* c) { return strlen(a) + *b + *c; }
        int main(void) { return !leaf("x", "y", "z"); }
        """)
    run = tool.profile(program, "leaf a b c", options=["--stack", "64", "--string-limit", "500"])
    assert run.trace[0]["args"] == {"a": "x", "b": "y", "c": "z"}
    assert functions(run.trace[0]) == ["leaf", "main"]


def test_goroutines(build, tool):
    program = build.go("""
        package main

        //go:noinline
        func leaf(n int) int { return n + 1 }

        //go:noinline
        func middle(done chan int) { done <- leaf(1) }

        func main() {
            done := make(chan int)
            go func() { middle(done); select {} }()
            <-done
        }
        """)
    [record] = tool.profile(program, "main.leaf", options=["--stack", "8"]).trace
    assert functions(record)[:3] == ["main.leaf", "main.middle", "main.main.func1"]
    assert record["stack_stopped"] is None
