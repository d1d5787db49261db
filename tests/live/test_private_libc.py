"""Probes on a copy of the C library, which the tool itself is made to use too."""
import pytest

SOURCE = r"""
#include <stdlib.h>
#include <string.h>

int main(int argc, char** argv) {
    size_t total = 0;
    for (size_t size = 1001; size <= 1005; size++) {
        free(malloc(size));
        total += strlen(argv[0]);
    }
    return total == 0;
}
"""
SCRIPT = """
    gcc -g -O2 -fno-builtin prog.c -o prog
    mkdir lib
    cp "$(gcc -print-file-name=libc.so.6)" lib/
    """
SIZES = [1001, 1002, 1003, 1004, 1005]


@pytest.fixture
def private_libc(build):
    return {"LD_LIBRARY_PATH": build.script(SCRIPT, {"prog.c": SOURCE}) / "lib"}


def test_the_tools_own_calls_are_not_reported(private_libc, tool):
    run = tool.profile("lib/libc.so.6", "malloc size=$arg1:u64", "read", "execve",
                       command=["./prog"], env=private_libc)
    assert sorted(run.calls.values()) == [0, 0, 5]
    assert run.values("size") == SIZES
    assert run.counts("malloc") == (5, 5)


@pytest.mark.root
def test_a_set_leaves_out_the_tool(private_libc, tool):
    tool("add", "lib/libc.so.6", "malloc", env=private_libc)
    tool.execute("./prog", env=private_libc)
    for _ in range(2):
        assert tool.json("report", env=private_libc)["probes"][0]["calls"] == 5


@pytest.mark.host_only
def test_by_short_name_with_the_distributions_debug_files(private_libc, tool):
    run = tool.profile("libc.so.6", "malloc bytes", "strlen", command=["./prog"], env=private_libc)
    assert run.values("bytes") == SIZES
    assert sorted(run.calls.values()) == [5, 5]


BUSY = r"""
#include <stdlib.h>
void *volatile block;
int main(void) { for (int i = 0; i < 40000; i++) free(block = malloc(8)); return 0; }
"""


@pytest.mark.host_only
def test_the_thread_that_samples_the_cost_is_not_counted(build, tool, private_libc):
    run = tool.profile("lib/libc.so.6", "malloc", "sched_setaffinity", "pthread_mutex_lock",
                       command=[build.c(BUSY)], env=private_libc)
    quiet = tool.profile("lib/libc.so.6", "pthread_mutex_lock", options=["--count"],
                         command=[build.c(BUSY)], env=private_libc)
    assert run.counts("malloc") == (40000, 40000)
    assert run.calls["sched_setaffinity"] == 0
    assert run.calls["pthread_mutex_lock"] == quiet.calls["pthread_mutex_lock"]
    assert run.report["warnings"] == []
