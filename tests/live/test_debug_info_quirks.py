"""Shapes of DWARF that are easy to misread."""

GO = """package main

import "sync"

var lock sync.Mutex

//go:noinline
func next(n int) int {
    lock.Lock()
    defer lock.Unlock()
    return n + 1
}

func main() { println(next(20)) }
"""

STATICS = r"""
volatile int sink;
int n = 1000;
static inline void first(void) { static int n = -40; sink = n++; }
static inline void second(void) { static int n = 7; sink = n++; }
__attribute__((noinline)) void both(void) { first(); second(); sink = n; }
int main(void) { both(); both(); }
"""

STRING = r"""
#include <string>
std::string twice(const std::string& text) { return text + text; }
int main() { return twice("ab").size() != 4; }
"""


def test_go_lists_a_deferred_functions_result_twice(build, tool):
    assert tool.profile(build.go(GO), "main.next $retval").values("$retval") == [21]


def test_an_inlined_functions_static_hides_the_global(build, tool):
    run = tool.profile(build.c(STATICS, "-g -O2", compiler="clang-16"), "first n", "second n")
    assert (run.values("n", "first"), run.values("n", "second")) == ([-40, -39], [7, 8])


def test_a_string_whose_parts_clang_only_declares(build, tool):
    prog = build.cxx(STRING, "-g -O0", compiler="clang++-16")
    assert tool.profile(prog, "twice text").values("text") == ["ab"]
