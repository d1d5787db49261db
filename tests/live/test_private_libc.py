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
    run = tool.profile("lib/libc.so.6", "malloc size=$arg1:u64", command=["./prog"],
                       env=private_libc)
    assert run.values("size") == SIZES
    assert run.counts("malloc") == (5, 5)


@pytest.mark.host_only
def test_by_short_name_with_the_distributions_debug_files(private_libc, tool):
    run = tool.profile("libc.so.6", "malloc bytes", "strlen", command=["./prog"], env=private_libc)
    assert run.values("bytes") == SIZES
    assert sorted(run.calls.values()) == [5, 5]
