"""A program that looks at its own return addresses must see the true ones."""
import pytest

SOURCE = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>

static const char* name_of(void* address) {
    Dl_info info;
    return dladdr(address, &info) && info.dli_sname ? info.dli_sname : "?";
}

__attribute__((noinline)) int walk(void) {
    void* frames[16];
    int count = backtrace(frames, 16);
    for (int i = 0; i < count; i++) puts(name_of(frames[i]));
    return count;
}

static volatile int calls;

__attribute__((noinline)) void* caller(void) {
    calls++;
    return __builtin_return_address(0);
}

__attribute__((noinline)) int middle(void) {
    puts(name_of(caller()));
    return walk() + 1;
}

int main(void) { printf("%d frames\n", middle() - 1); }
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang-16"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_backtrace_and_return_address_are_unchanged(build, tool, compiler, level):
    prog = build.c(SOURCE, f"-g {level} -rdynamic", compiler)
    run = tool.profile(prog, "main", "middle", "walk", "caller")
    assert run.stdout.startswith("middle\nwalk\nmiddle\nmain\n")
    assert [run.counts(name) for name in ("main", "middle", "walk", "caller")] == [(1, 1)] * 4
