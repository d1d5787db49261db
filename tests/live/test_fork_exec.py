"""Functions that return twice, or never, because of fork, vfork and exec."""

SOURCE = r"""
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noipa)) int work(int n) { return n * n + 1; }

__attribute__((noipa)) int become(char* self) {
    execl(self, self, "again", (char*)NULL);
    return -1;
}

__attribute__((noipa)) int split(void) { return fork() != 0; }

__attribute__((noipa)) int borrow(char* self) {
    if (vfork() == 0) _exit(become(self));
    return wait(NULL) > 0;
}

int main(int argc, char** argv) {
    if (strcmp(argv[1], "fork") == 0 && split()) wait(NULL);
    if (strcmp(argv[1], "vfork") == 0) borrow(argv[0]);
    if (strcmp(argv[1], "exec") == 0) become(argv[0]);
    printf("%s %d\n", argv[1], work(strlen(argv[1])));
}
"""


def profile(build, tool, mode, *probes):
    prog = build.c(SOURCE)
    return tool.profile(prog, "work n", *probes, command=[prog, mode])


def pids_of(run, probe):
    return [call["pid"] for call in run.trace if call["probe"] == probe]


def test_the_childs_return_from_fork_is_no_second_call(build, tool):
    run = profile(build, tool, "fork", "split $retval")
    assert run.counts("split") == (1, 1)
    assert run.values("$retval") == [1]
    assert run.counts("work") == (2, 2)
    assert len(set(pids_of(run, "work"))) == 2


def test_a_vfork_child_that_execs(build, tool):
    run = profile(build, tool, "vfork", "borrow", "become")
    assert run.stdout == "again 26\nvfork 26\n"
    assert run.counts("borrow") == (1, 1)
    assert run.counts("become") == (1, 0)
    assert pids_of(run, "work") == pids_of(run, "become") + pids_of(run, "borrow")


def test_exec_ends_the_calls_under_way(build, tool):
    run = profile(build, tool, "exec", "main", "become")
    assert run.counts("become") == (1, 0)
    assert run.counts("main") == (2, 1)
    assert run.counts("work") == (1, 1)
