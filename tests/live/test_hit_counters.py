"""A count that comes from the kernel's hit counters is exact, or is marked."""
import json

SOURCE = r"""
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
static long calls;
__attribute__((noipa)) long tick(long n) { return n + 1; }
static void *work(void *cpu) {
    cpu_set_t only = {0};
    CPU_SET((long)cpu, &only);
    sched_setaffinity(0, sizeof only, &only);
    for (long n = 0; n < calls; n++) tick(n);
    return NULL;
}
/* prog CALLS together|in-turn: so many calls on each of two CPUs. */
int main(int argc, char **argv) {
    pthread_t other;
    calls = atol(argv[1]);
    pthread_create(&other, NULL, work, (void *)1);
    if (argv[2][0] == 't') work(0);
    pthread_join(other, NULL);
    if (argv[2][0] != 't') work(0);
}
"""


def test_hits_at_once_on_two_cpus_are_exact_or_marked(build, tool):
    prog = build.c(SOURCE, "-g -O2 -pthread")
    tool("add", "--count", "--buffer-size", "16K", prog, "tick")
    tool.execute(prog, 20000, "together")
    row = tool.figures().row("tick")
    assert row["calls"] <= 40000
    assert row["calls_exact"] == (row["calls"] == 40000)


def test_the_buffers_statistics_prove_a_count_on_any_kernel(build, tool):
    prog = build.c(SOURCE, "-g -O2 -pthread")
    tool("add", "--buffer-size", "16K", prog, "tick")
    tool.execute(prog, 2000, "in-turn")
    row = tool.figures().row("tick")
    assert (row["calls"], row["calls_exact"]) == (4000, True)
    manifest = tool.state / "sets/default/recording/part-0/part.json"
    assert json.loads(manifest.read_text())["site_hits_exact"] is True
