"""run -p on the master of a prefork server."""
from support import TOOL
from support.worker import ask, attach, start_worker

SERVER = r"""
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
__attribute__((noipa)) int handle(int request) { return request + 1; }

/* A child, and its child, each make five calls at the end of the input. The master makes one. */
int main(void) {
    int depth = 0;
    while (depth < 2 && fork() == 0) depth++;
    if (depth == 2) {
        getchar(), getchar();
        puts("ok");
        fflush(stdout);
        getchar();
    }
    wait(NULL);
    for (int request = 0; request < (depth ? 5 : 1); request++) handle(request);
    return 0;
}
"""

RELAY = r"""
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
__attribute__((noipa)) int handle(int request) { return request + 1; }

/* Each of eight workers replaces itself with a child 30 times, and makes one call at the end. */
int main(void) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    getchar(), getchar();
    for (int worker = 0; worker < 8; worker++) {
        if (fork() != 0) continue;
        struct pollfd input = {0, POLLIN};
        for (int turn = 0; turn < 30 && poll(&input, 1, 30 + 7 * worker) == 0; turn++)
            if (fork() != 0) _exit(0);
        poll(&input, 1, -1);
        return handle(0);
    }
    puts("ok");
    fflush(stdout);
    while (wait(NULL) > 0) continue;
}
"""


def test_says_that_they_are_left_out_at_the_start_and_in_the_report(build, tool):
    prog = build.c(SERVER)
    server = start_worker(tool, prog)
    tracer = tool.start("run", "-p", server.pid, "-o", "rec", prog, "handle")
    assert "2 other processes map" in tracer.stderr.readline()
    assert "cannot get a private copy" in tracer.stderr.readline()
    assert "2 child processes were already running" in tracer.stderr.readline()
    tool.finish(server)
    tool.finish(tracer)
    assert tool.figures("rec").calls == {"handle": 1}
    [warning] = tool.figures("rec").report["warnings"]
    assert "--children" in warning


def test_children_takes_in_all_descendants(build, tool):
    prog = build.c(SERVER)
    server = start_worker(tool, prog)
    tracer = attach(tool, "-p", server.pid, "--children", "-o", "rec", prog, "handle")
    tool.finish(server)
    tool.finish(tracer)
    report = tool.json("report", "rec", "--by", "pid")
    assert sorted(row["calls"] for row in report["probes"]) == [1, 5, 5]
    assert report["warnings"] == []


def test_none_escapes_by_forking_meanwhile(build, tool):
    prog = build.c(RELAY)
    server = start_worker(tool, prog)
    tracer = attach(tool, "-p", server.pid, "--children", "-o", "rec", prog, "handle")
    tool.finish(server)
    tool.finish(tracer)
    assert tool.figures("rec").calls == {"handle": 8}


def test_the_tool_is_no_child_to_be_left_out(build, tool):
    prog = build.c(SERVER)
    shell = tool.spawn("sh")
    assert ask(shell, f"{TOOL} run -p $$ -d 0.1 {prog} handle; echo $?") == "0"
    assert "child" not in tool.finish(shell).stderr


def test_children_needs_a_process(build, tool):
    assert "needs -p" in tool("run", "--children", build.c(SERVER), "handle", status=2).stderr
