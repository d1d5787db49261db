"""USDT semaphores, which the kernel raises in the wrong place in files from lld."""
import pytest

from support.worker import ask, attach, start_worker

PROBE = r"""
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>
__attribute__((section(".probes"), used)) volatile unsigned short kiln_fire_semaphore;
int fire(int n) {
    if (kiln_fire_semaphore) STAP_PROBE1(kiln, fire, n);
    return kiln_fire_semaphore;
}
"""
MAIN = r"""
#include <stdio.h>
int fire(int n);
int main(int argc, char **argv) {
    if (argc > 1) fire(7);
    for (int n; scanf("%d", &n) == 1; fflush(stdout)) printf("%d\n", fire(n));
    return 0;
}
"""


def build_kiln(build, linker):
    build.script(f"""
        gcc -O2 -fuse-ld={linker} main.c probe.c -o prog
        gcc -O2 -fuse-ld={linker} -shared -fPIC probe.c -o libkiln.so
        gcc -O2 main.c -L. -lkiln -Wl,-rpath,'$ORIGIN' -o host
        """, {"main.c": MAIN, "probe.c": PROBE})


@pytest.mark.parametrize("linker", ["bfd", "lld"])
@pytest.mark.parametrize("binary, program", [("./prog", "./prog"), ("./libkiln.so", "./host")])
def test_a_command_started_afterwards(build, tool, linker, binary, program):
    build_kiln(build, linker)
    run = tool.profile(binary, "sdt_kiln:fire", command=[program, "once"])
    assert run.values("arg1") == [7]
    assert run.report["probes"][0]["calls_exact"]


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_process_started_before_is_put_back_as_it_was(build, tool, linker):
    build_kiln(build, linker)
    worker = start_worker(tool, "./prog")
    tracer = attach(tool, "-p", worker.pid, "-o", "rec", "./prog", "sdt_kiln:fire")
    assert ask(worker, 5) != "0"
    tracer.terminate()
    tool.finish(tracer)
    assert ask(worker, 6) == "0"
    assert tool.figures("rec").values("arg1") == [5]


def test_a_set_that_may_miss_hits_says_so(build, tool):
    build_kiln(build, "lld")
    assert "separate-loadable-segments" in tool("add", "./prog", "sdt_kiln:fire").stderr
    worker = start_worker(tool, "./prog")
    assert not tool.figures().report["probes"][0]["calls_exact"]
    assert ask(worker, 5) != "0"
    tool("del", "--all")
    assert ask(worker, 6) == "0"
