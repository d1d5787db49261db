"""The report's options, on a program whose answers are known."""
import json

import pytest

SOURCE = r"""
#include <stdio.h>
#include <time.h>

enum kind { READ, WRITE };
struct request { int id; enum kind kind; const char *path; };

__attribute__((noinline)) int parse(const char *path) { return path[0]; }

__attribute__((noinline)) int handle(struct request *req) {
    if (req->id == 7) nanosleep(&(struct timespec){.tv_nsec = 300000000}, NULL);
    parse(req->path);
    return req->id % 5 == 2 ? -1 : req->id;
}

int main(void) {
    for (int id = 0; id < 12; id++) {
        struct request req = {id, id % 3 ? READ : WRITE, id == 7 ? "=\x1b[2J" : "ok"};
        printf("%d\n", handle(&req));
    }
    return parse("x") != 'x';
}
"""
HANDLE = "handle req->id req->kind req->path $retval"


@pytest.fixture
def program(build):
    return build.c(SOURCE, "-g -O0")


def row(report, name):
    return next(row for row in report["probes"] if row["name"] == name)


def test_the_table_of_a_run_is_that_of_its_recording(program, tool):
    run = tool.profile(program, HANDLE, "parse")
    assert tool("report", run.path).stdout in run.stderr


def test_which_calls_were_slow_and_with_what(program, tool):
    run = tool.profile(program, HANDLE, "parse")
    slowest = tool.json("report", run.path, "--slowest", "2")["slowest"]
    assert len(slowest) == 2
    assert slowest[0]["args"] == {"req->id": 7, "req->kind": "READ", "req->path": "=\x1b[2J",
                                  "$retval": -1}
    failed = tool("trace", run.path, "--where", "$retval < 0", "--format", "json").stdout
    assert [json.loads(line)["args"]["req->id"] for line in failed.splitlines()] == [2, 7]
    slow = tool.json("report", run.path, "--where", "duration > 250ms && req.kind == READ")
    assert row(slow, "handle")["calls"] == 1


def test_rows_split_by_a_value(program, tool):
    run = tool.profile(program, HANDLE)
    rows = tool.json("report", run.path, "--by", "req->kind")["probes"]
    assert {row["req->kind"]: row["calls"] for row in rows} == {"READ": 8, "WRITE": 4}
    csv = tool("report", run.path, "--by", "req->path", "--format", "csv", "--fields", "calls")
    assert csv.stdout.splitlines() == ["calls,req->path", r"1,'=\x1b[2J", "11,ok"]


def test_the_tree_tells_callers_apart(program, tool):
    run = tool.profile(program, "main", "handle", "parse")
    tree = tool.json("report", run.path, "--tree")["tree"]
    assert [(node["depth"], node["name"], node["calls"]) for node in tree] == [
        (0, "main", 1), (1, "handle", 12), (2, "parse", 12), (1, "parse", 1)]


def test_a_line_shows_its_values(program, tool):
    run = tool.profile(program, "handle:2 req->id req->kind")
    values = run.report["probes"][0]["values"]
    assert [values["req->id"][key] for key in ("last", "min", "max")] == [11, 0, 11]
    assert values["req->kind"]["commonest"][0] == {"value": "READ", "count": 8}
    assert "last 11, min 0, max 11" in run.stderr


def test_a_sleep_is_blocked_time(program, tool):
    run = tool.profile(program, "handle", options=["--off-cpu"])
    handle = row(tool.json("report", run.path, "--off-cpu", "--raw"), "handle")
    assert handle["blocked_ns"] > 250_000_000
    assert handle["running_ns"] + handle["blocked_ns"] + handle["waiting_ns"] == handle["total_ns"]


def test_follow_prints_each_call_once_across_a_reset_and_ends_with_the_set(program, tool):
    tool("add", program, "handle req->id")
    tool.execute(program)
    follower = tool.start("trace", "--follow", "--format", "json")

    def next_run():
        return [json.loads(follower.stdout.readline())["args"]["req->id"] for _ in range(12)]

    assert next_run() == list(range(12))
    tool.execute(program)
    assert next_run() == list(range(12))
    tool("reset")
    tool.execute(program)
    assert next_run() == list(range(12))
    tool("del", "--all")
    ending = tool.finish(follower)
    assert (ending.stdout, ending.stderr) == ("", "The probe set has ended.\n")
    assert len(tool("trace", "--follow").stdout.splitlines()) == 12


def test_a_column_of_off_cpu_implies_it(build, tool):
    program = build.c("int main(void) { return 0; }", "-g -O0")
    tool("run", "-o", "plain", program, "main")
    assert "were not recorded" in tool("report", "plain", "--fields", "name,blocked").stdout
    tool("run", "-o", "sorted", "--sort", "blocked", program, "main")
    assert tool.json("report", "sorted", "--off-cpu")["warnings"] == []


def test_a_run_in_csv_still_warns(build, tool):
    flood = build.c("""
        #include <signal.h>
        #include <unistd.h>
        int tick(int n) { return n; }
        int main(void) {
            kill(getppid(), SIGSTOP);  // so that nobody empties the buffer
            for (int n = 0; n < 5000; n++) tick(n);
            kill(getppid(), SIGCONT);
        }""", "-g -O0", name="flood")
    done = tool("run", "--format", "csv", "--buffer-size", "16K", flood, "tick")
    assert "buffer overflowed" in done.stderr


def test_an_empty_trace_says_why(build, tool):
    program = build.c("int f(int n) { return n; } int main(void) { f(1); f(2); }", "-g -O0")
    path = tool.profile(program, "f n").path
    done = tool("trace", path, "--where", "n > 2")
    assert (done.stdout, done.stderr) == \
        ("", "warning: none of the 2 recorded calls fits --where\n")
    assert tool("trace", path, "--where", "n > 1").stderr == ""
    assert "the records end at" in tool("trace", path, "--since", "100000").stderr
    assert "no call fits --where" in tool("diff", path, path, "--where", "n > 2").stderr


def test_the_keys_of_by_are_columns_too(build, tool):
    program = build.c("""int f(int n) { return n; }
        int main(void) { f(5); for (int i = 0; i < 2; i++) f(10), f(-2), f(9); }""", "-g -O0")
    path = tool.profile(program, "f n", options=["--count"]).path
    table = tool("report", path, "--by", "n", "--max-keys", 3, "--sort", "n",
                 "--fields", "calls,n", "--format", "csv").stdout
    assert table.split() == ["calls,n", "2,-2", "2,9", "2,10", "1,<other>"]
    assert "keys of --by" in tool("report", path, "--sort", "n", status=2).stderr
