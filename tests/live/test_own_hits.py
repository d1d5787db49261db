"""Probes in a library that the tool itself runs: a private copy of the C library."""
import re
import shutil
from pathlib import Path

import pytest

SOURCE = r"""
#include <stdlib.h>
void *volatile block;
int main(void) { for (int i = 0; i < 5; i++) block = malloc(1000 + i); return 0; }
"""


@pytest.fixture
def private_libc(tmp_path):
    (tmp_path / "lib").mkdir()
    libc = re.search(r"/\S+/libc\.so\.6", Path("/proc/self/maps").read_text())[0]
    shutil.copy(libc, tmp_path / "lib")
    return {"LD_LIBRARY_PATH": tmp_path / "lib"}


def test_run_sees_only_the_command(build, tool, private_libc):
    prog = build.c(SOURCE)
    run = tool.profile("lib/libc.so.6", "malloc", "read", "execve", command=[prog],
                       env=private_libc)
    assert sorted(run.calls.values()) == [0, 0, 5]


@pytest.mark.root
def test_a_set_leaves_out_the_tool(build, tool, private_libc):
    prog = build.c(SOURCE)
    tool("add", "lib/libc.so.6", "malloc", env=private_libc)
    tool.execute(prog, env=private_libc)
    for _ in range(2):
        assert tool.json("report", env=private_libc)["probes"][0]["calls"] == 5


BUSY = r"""
#include <stdlib.h>
void *volatile block;
int main(void) { for (int i = 0; i < 40000; i++) free(block = malloc(8)); return 0; }
"""


@pytest.mark.host_only
def test_the_thread_that_samples_the_pace_is_not_counted(build, tool, private_libc):
    run = tool.profile("lib/libc.so.6", "malloc", "sched_setaffinity", "pthread_mutex_lock",
                       command=[build.c(BUSY)], env=private_libc)
    quiet = tool.profile("lib/libc.so.6", "pthread_mutex_lock", options=["--count"],
                         command=[build.c(BUSY)], env=private_libc)
    assert run.counts("malloc") == (40000, 40000)
    assert run.calls["sched_setaffinity"] == 0
    assert run.calls["pthread_mutex_lock"] == quiet.calls["pthread_mutex_lock"]
    assert run.report["warnings"] == []
