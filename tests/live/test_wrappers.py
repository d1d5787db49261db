"""Callers beyond the standard library's wrappers, and a program's mutex seen from libc."""
import re

import pytest

LOCKS = r"""
    #include <mutex>
    #include <vector>
    #define KEEP __attribute__((noipa))
    namespace store { std::mutex tables[2]; }
    std::vector<int> *kept;
    KEEP void take(std::mutex &mutex) { mutex.lock(); kept = nullptr; }
    KEEP void insert() { std::lock_guard<std::mutex> guard(store::tables[0]); }
    KEEP void scan() { take(store::tables[1]); store::tables[1].unlock(); }
    KEEP void grow() { kept = new std::vector<int>(1234); }
    int main() { insert(); insert(); scan(); grow(); }
"""


def with_private_libc(build, level):
    """The library, and the command that uses it."""
    script = f'g++ -g {level} prog.cpp -o prog; cp "$(gcc -print-file-name=libc.so.6)" .'
    directory = build.script(script, {"prog.cpp": LOCKS})
    return directory / "libc.so.6", ["env", f"LD_LIBRARY_PATH={directory}", directory / "prog"]


def callers(tool, rec, *options):
    rows = tool.json("report", rec.path, *options)["probes"]
    return {each["function"]: each["calls"] for row in rows for each in row.get("callers", [])}


@pytest.mark.parametrize("level", ["-O2", "-O0"])
def test_locks_and_allocations_are_traced_to_the_program(build, tool, level):
    libc, command = with_private_libc(build, level)
    rec = tool.profile(libc, "pthread_mutex_lock m=$arg1", "malloc size=$arg1", command=command,
                       options=("--past-wrappers", "--wrapper", "take"))
    locks = ("--where", 'm ~ "store::*"')
    assert callers(tool, rec, *locks) == {"insert": 2, "scan": 1}
    assert callers(tool, rec, "--where", "size == 1234 * 4") == {"grow": 1}
    assert callers(tool, rec, *locks, "--wrapper", "scan") == {"insert": 2, "main": 1}
    assert not any("stack" in call for call in rec.trace)
    assert re.search(r"m=0x\w+ <store::tables\+\d+>", tool("trace", rec.path).stdout)


def test_a_reader_looks_past_inlined_wrappers(build, tool):
    libc, command = with_private_libc(build, "-O2")
    rec = tool.profile(libc, "pthread_mutex_lock", command=command, options=("--callers",))
    assert callers(tool, rec)["__gthread_mutex_lock"] == 3
    assert callers(tool, rec, "--past-wrappers").items() >= {("insert", 2), ("take", 1)}
