"""`run BINARY '*'` leaves a program's output and status alone, runtime and all."""
import pytest

C = r"""
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static int by_value(const void* a, const void* b) { return *(int*)a - *(int*)b; }
static void on_signal(int number) { printf("signal %d\n", number); }
static void farewell(void) { puts("done"); }
__attribute__((noipa)) int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

int main(int argc, char** argv) {
    int values[] = {fib(8), argc, 3};
    atexit(farewell);
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    qsort(values, 3, sizeof *values, by_value);
    printf("%d %d %d %.2f\n", values[0], values[1], values[2], strtod("2.5", NULL));
    return 3;
}
"""

CXX = r"""
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>

struct Noisy {
    ~Noisy() { std::cout << "unwound\n"; }
};

__attribute__((noipa)) int look_up(const std::map<std::string, int>& stock, const char* name) {
    Noisy noisy;
    return stock.at(name);
}

int main() {
    const std::map<std::string, int> stock{{"kettle", 2}, {"mug", 9}};
    std::thread([&] {
        for (const char* name : {"mug", "spoon", "kettle"}) {
            try {
                std::cout << look_up(stock, name) << '\n';
            } catch (const std::out_of_range&) {
                std::cout << "no " << name << '\n';
            }
        }
    }).join();
}
"""

GO = """
package main

import (
    "fmt"
    "runtime"
)

//go:noinline
func depth(n int) int {
    var pad [64]int
    pad[n%64] = n
    if n == 0 {
        runtime.Gosched()
        return 0
    }
    return depth(n-1) + pad[n%64]
}

//go:noinline
func survive() (message any) {
    defer func() { message = recover() }()
    panic("recovered")
}

func main() {
    results := make(chan int)
    for i := 0; i < 4; i++ {
        go func() { results <- depth(50) }()
    }
    fmt.Println(<-results+<-results+<-results+<-results, survive())
}
"""


@pytest.mark.parametrize("flags", ["", pytest.param("-static", marks=pytest.mark.host_only)])
def test_c(build, tool, flags):
    run = tool.profile(build.c(C, f"-g -O1 {flags}"), "*")
    assert run.stdout == "signal 10\n1 3 21 2.50\ndone\n"
    assert run.counts("fib") == (67, 67)
    assert run.calls["on_signal"] == run.calls["farewell"] == 1
    assert all(skipped["reason"] for skipped in run.report["skipped"])
    assert "_start" in [skipped["name"] for skipped in run.report["skipped"]]


@pytest.mark.parametrize("flags", [
    "-O0", "-O2",
    pytest.param("-O2 -static-libstdc++ -static-libgcc", marks=pytest.mark.host_only)])
def test_cxx_that_throws(build, tool, flags):
    run = tool.profile(build.cxx(CXX, f"-g {flags}"), "*")
    assert "no spoon" in run.stdout
    assert run.counts("look_up") == (3, 2)


@pytest.mark.host_only
def test_go(build, tool):
    run = tool.profile(build.go(GO), "*")
    assert run.stdout == "5100 recovered\n"
    assert run.counts("main.depth") == (204, 204)
    assert run.calls["main.survive"] == 1
