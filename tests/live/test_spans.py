"""--span and --unfinished: the time from one point to another."""
import json
import shutil

import pytest

from support.tool import wait_until

pytestmark = pytest.mark.root

PROGRAM = r"""
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))
struct job { int id; };
volatile long sink;
KEEP void submit(struct job *job) { sink += job->id; }
KEEP void complete(long id) { sink -= id; }
KEEP char *take(long bytes) { char *block = calloc(1, bytes); sink++; return block; }
KEEP void give(void *block) { sink++; free(block); sink--; }
KEEP void enter(const char *name) { sink += name[0]; }
KEEP void leave(const char *name) { sink -= name[0]; }
KEEP void nap(int ms) { usleep(1000 * ms); sink++; }
static void *worker(void *unused) {
    for (int id = 4; id >= 2; id--) { usleep(2000); complete(id); }
    complete(9);
    return unused;
}
int main(void) {
    for (int i = 0; i < 3; i++) { STAP_PROBE1(db, start, i); nap(2); STAP_PROBE(db, done); }
    for (int id = 1; id <= 4; id++) submit(&(struct job){id});
    pthread_t thread;
    pthread_create(&thread, 0, worker, 0);
    pthread_join(thread, 0);
    for (int i = 1; i <= 10; i++) { char *block = take(100 * i); if (i % 5) give(block); }
    enter("tea"), enter("tea"), leave(strdup("tea"));
    enter("a name that is longer than the limit"), leave("a name that is longer than any other");
}
"""
QUERY = ["--span", "query=sdt_db:start..sdt_db:done"]
QUEUE = ["--span", "queue=submit..complete by job->id=id"]
LIVE = ["--span", "live=take%return..give by $retval=block"]


@pytest.fixture
def prog(build):
    return build.c(PROGRAM, "-g -O2 -pthread")


def row_of(tool, name, *words):
    [row] = [row for row in tool.json("report", *words)["probes"] if row["name"] == name]
    return row


def counts_of(figures, name):
    [span] = [span for span in figures.report["spans"] if span["name"] == name]
    return {key: count for key, count in span.items() if count and isinstance(count, int)}


def test_a_run_brings_the_probes_and_every_view_shows_the_spans(prog, tool):
    run = tool.profile(prog, "take bytes", "nap", options=[*QUERY, *QUEUE, *LIVE, "--callers"])
    assert [run.counts(name) for name in ("query", "queue", "live")] == [(3, 3), (4, 3), (10, 8)]
    assert run.counts("submit") == (4, 0)
    query, queue = run.row("query"), run.row("queue")
    assert query["kind"] == "span" and query["calls_exact"] and query["times_exact"]
    assert 6e6 <= query["total_ns"] < query["raw"]["total_ns"]
    assert query["raw"]["self_ns"] == query["raw"]["total_ns"] - run.row("nap")["raw"]["total_ns"]
    assert 6e6 <= queue["max_ns"] == queue["raw"]["max_ns"]
    assert counts_of(run, "queue") == {"stray_ends": 1, "changed_thread": 3}
    assert "queue: 1 end had no beginning" in run.stderr
    assert "queue: 1 span had not ended" in run.stderr
    assert "no beginning" in tool("report", run.path, "--format", "csv").stderr

    assert run.values("arg1", "query") == [0, 1, 2]
    assert run.values("bytes", "live") == [100 * i for i in range(1, 11)]
    ended = [call for call in run.trace if call["probe"] == "queue" and call["duration_ns"]]
    assert all(call["end_tid"] != call["tid"] for call in ended)
    leaks = row_of(tool, "live", run.path, "--unfinished", "--sum", "bytes", "--by", "caller")
    assert (leaks["calls"], leaks["sums"]) == (2, {"bytes": 1500})
    assert leaks["caller"].startswith("main")
    assert row_of(tool, "nap", run.path, "--where", "outer(arg1) == 1")["calls"] == 1
    second = tool.figures(run.path, "--where", 'probe == "query" && arg1 == 1', "--with-children")
    assert [call["probe"] for call in second.trace] == ["query", "nap", "sdt_db:done"]
    lines = tool("trace", run.path, "--unfinished").stdout.splitlines()
    assert [line.split()[2].split(",")[0] for line in lines if "open" in line] == [
        "queue(job->id=1)", "live(bytes=500", "live(bytes=1000"]

    assert "query;nap " in tool("export", run.path, "--format", "folded", "--no-stacks").stdout
    assert "main;queue " in tool("export", run.path, "--format", "folded").stdout
    events = json.loads(tool("export", run.path, "--format", "chrome").stdout)["traceEvents"]
    assert [event["ph"] for event in events if event["name"] == "queue"] == ["b", "e"] * 4
    tool("export", run.path, "-o", "spans.dat")
    assert b"name: queue__return" in (tool.directory / "spans.dat").read_bytes()
    assert '"name": "queue"' in tool("report", run.path, "--html", "-").stdout
    shutil.copytree(run.path, tool.directory / "copy")
    assert "queue" in tool("diff", run.path, "copy").stdout


def test_a_reader_makes_spans_of_what_was_recorded(prog, tool):
    run = tool.profile(prog, "take bytes $retval", "give block", "enter name", "leave name",
                       options=["--string-limit", "16"])
    spans = tool.figures(run.path, *LIVE, "--span", "named=enter..leave by name")
    assert (spans.counts("live"), spans.counts("named")) == ((10, 8), (3, 1))
    assert counts_of(spans, "named") == {"begun_twice": 1, "unreadable_keys": 2}
    assert "live" not in run.calls

    capped = tool.figures(run.path, *LIVE, "--max-open-spans", "1", "--unfinished")
    assert not capped.row("live")["calls_exact"]
    assert "--max-open-spans" in capped.report["warnings"][0]


def test_a_filter_chooses_among_whole_spans(prog, tool):
    run = tool.profile(prog, options=[*QUEUE, "--filter", "job->id >= 3"])
    assert run.counts("queue") == (2, 2)
    assert counts_of(run, "queue")["stray_ends"] == 1


def test_a_probe_set_keeps_its_spans(prog, tool):
    tool("add", prog, "submit job->id", "complete id")
    assert "spans submit..complete" in tool("add", prog, *QUEUE).stdout
    tool("add", prog, *QUEUE, *QUERY)
    tool.execute(prog)
    assert tool.figures().counts("queue") == (4, 3)
    assert tool.figures().counts("submit") == (4, 4)

    tool("add", prog, "complete id sink")
    assert "Deleted 2 probes" in tool("del", "sdt_db:done").stdout
    tool.execute(prog)
    assert (tool.figures().counts("queue"), tool.figures().counts("query")) == ((8, 6), (3, 3))


def test_a_followed_set_may_grow_behind_a_readers_span(prog, tool):
    tool("add", prog, "sdt_db:start", "sdt_db:done")
    log = tool.directory / "log"

    def seen(name):
        lines = log.read_text().split("\n")[:-1]
        return sum(json.loads(line)["probe"] == name for line in lines)

    with log.open("w") as out:
        follower = tool.start("trace", "--follow", "--format", "json", *QUERY, stdout=out)
    tool.execute(prog)
    wait_until(lambda: seen("query") == 3)
    tool("add", prog, "nap")
    tool.execute(prog)
    tool("del", "--all")
    tool.finish(follower)
    assert (seen("query"), seen("nap")) == (6, 3)


def test_in_go_a_span_follows_its_goroutine(build, tool):
    prog = build.go("""
        package main
        import ("sync"; "time")
        var sink [8]int
        //go:noinline
        func begin(id int) { sink[id]++ }
        //go:noinline
        func finish(id int) { sink[id]-- }
        func main() {
            var all sync.WaitGroup
            for id := 0; id < 8; id++ {
                all.Add(1)
                go func(id int) {
                    begin(id)
                    time.Sleep(time.Duration(1 + 3*id) * time.Millisecond)
                    finish(id)
                    all.Done()
                }(id)
            }
            all.Wait()
        }""")
    run = tool.profile(prog, options=["--span", "by_goroutine=main.begin..main.finish",
                                      "--span", "by_key=main.begin..main.finish by id"])
    times = {name: [call["raw_duration_ns"] for call in run.trace if call["probe"] == name]
             for name in ("by_goroutine", "by_key")}
    assert times["by_goroutine"] == times["by_key"] and run.counts("by_key") == (8, 8)
