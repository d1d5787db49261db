"""Programs that run a copy of their code, as huge-page loaders make them do."""
import signal

import pytest

from support import TOOL, leftovers, wait_until
from support.worker import ask, attach, build_worker, start_worker

SOURCE = r"""
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
extern char __start_hot[];
__attribute__((noipa, section("hot"), aligned(4096))) long serve(long n) { return n * 3 + 1; }
__asm__(".pushsection hot,\"ax\",@progbits\n.subsection 1\n.balign 4096\n.popsection");

__attribute__((noipa)) void REMAP(void) {
    char *copy = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, __start_hot, 4096);
    mprotect(copy, 4096, PROT_READ | PROT_EXEC);
    mremap(copy, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, __start_hot);
}
static void report_crash(int number) { _exit(2); }

/* Answers each line, and calls serve() at the end. With an argument it catches SIGTRAP. */
int main(int argc, char **argv) {
    if (argc > 1) signal(SIGTRAP, report_crash);
    REMAP();
    for (char line[64]; fgets(line, sizeof line, stdin); fflush(stdout)) puts("ok");
    return serve(1) != 4;
}
"""
KILLED = 128 + signal.SIGTRAP


@pytest.mark.parametrize("script, status", [
    ("./prog; true", 0), ("exec ./prog", KILLED), ("exec ./prog catch", 2)])
def test_a_trap_in_the_copy_is_explained(build, tool, script, status):
    prog = build.c(SOURCE)
    done = tool("run", "-o", "rec", prog, "serve", "--", "sh", "-c", script, status=status)
    for text in (done.stderr, tool("report", "rec").stdout):
        assert "copied breakpoint" in text and "turn the copying off" in text
        assert "did not run" not in text
    assert not tool.figures("rec").row("serve")["calls_exact"]


def test_it_is_explained_without_a_table(build, tool):
    assert "copied breakpoint" in tool("run", "-q", build.c(SOURCE), "serve", status=KILLED).stderr


def test_it_is_explained_after_the_probes_have_gone(build, tool):
    run = start_worker(tool, TOOL, "run", "-d", "1", build.c(SOURCE), "serve")
    wait_until(lambda: leftovers.held_by(tool) == ([], []))
    done = tool.finish(run, status=None)
    # On a slow machine the copy may have been made too late to hold the breakpoint.
    assert (done.returncode, "copied breakpoint" in done.stderr) in [(KILLED, True), (0, False)]


def test_a_sigtrap_that_was_sent_is_not_blamed_on_the_probes(build, tool):
    done = tool("run", build_worker(build), "alpha", "--", "sh", "-c", "kill -TRAP $$",
                status=KILLED)
    assert "breakpoint" not in done.stderr


OWN_TRAP = r"""
#include <signal.h>
#include <string.h>
#include <unistd.h>
__attribute__((noipa)) long serve(long n) { return n * 3 + 1; }
static void go_on(int number) { _exit(2); }
int main(int argc, char **argv) {
    serve(1);
    if (!strcmp(argv[1], "exit")) return 128 + SIGTRAP;
    if (!strcmp(argv[1], "catch")) signal(SIGTRAP, go_on);
#ifdef __x86_64__
    __asm__ volatile("int3");
#else
    __asm__ volatile("brk #0");
#endif
    return 2;
}
"""


def test_a_copy_that_leaves_no_sign_is_named_as_a_possible_cause(build, tool):
    in_place = SOURCE.replace(
        "mremap(copy, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, __start_hot);",
        "memcpy(mmap(__start_hot, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,"
        " MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0), copy, 4096);")
    printed = tool("run", "-o", "rec", build.c(in_place), "serve", status=KILLED).stderr
    assert "Unless that also happens without the probes" in printed
    assert "did not run" not in printed
    assert not tool.figures("rec").row("serve")["calls_exact"]


@pytest.mark.parametrize("how, status", [("exit", KILLED), ("catch", 2)])
def test_a_programs_own_trap_leaves_the_counts_exact(build, tool, how, status):
    prog = build.c(OWN_TRAP)
    printed = tool("run", "-o", "rec", prog, "serve", "--", prog, how, status=status).stderr
    assert "SIGTRAP" not in printed
    figures = tool.figures("rec")
    assert (figures.row("serve")["calls"], figures.row("serve")["calls_exact"]) == (1, True)
    assert figures.report["warnings"] == []


def test_the_status_of_a_sigtrap_is_no_sigtrap(build, tool):
    done = tool("run", build.c(SOURCE), "serve", "--", "sh", "-c", f"exit {KILLED}", status=KILLED)
    assert "SIGTRAP" not in done.stderr


def test_a_known_function_is_warned_of_before_the_command_starts(build, tool):
    prog = build.c(SOURCE, "-g -O2 -DREMAP=MapStaticCodeToLargePages")
    done = tool("run", prog, "serve", "--", "sh", "-c", "echo started >&2")
    assert "has MapStaticCodeToLargePages, so it may copy" in done.stderr.partition("started")[0]


def test_a_known_setting_is_warned_of(build, tool):
    prog = build_worker(build)
    words = ("run", prog, "alpha", "--", prog, 1)
    assert "huge pages" not in tool(*words).stderr
    assert "HUGETLB_ELFMAP makes" in tool(*words, env={"HUGETLB_ELFMAP": "R"}).stderr


def test_a_process_that_has_moved_its_code_is_unharmed_and_marked(build, tool):
    prog = build.c(SOURCE)
    process = start_worker(tool, prog)
    tracer = attach(tool, "-p", process.pid, "-o", "rec", prog, "serve")
    ask(process, 0)
    tool.finish(process)
    printed = tool.finish(tracer).stderr
    assert "from a copy in memory" in printed and "did not run" not in printed
    assert not tool.figures("rec").row("serve")["calls_exact"]
