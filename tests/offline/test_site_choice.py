"""What --dry-run says of each site, and what the planner refuses."""
import re

import pytest

SOURCE = r"""
#include <signal.h>
#include <stdio.h>
#define KEEP __attribute__((noipa))
volatile int sink;
int shadow;

KEEP int leaf(int n) { return n + sink; }
KEEP int caller(int n) { return leaf(n) + leaf(n + 1) + n; }
KEEP int deep(int n) { return n ? (sink = deep(n - 1)) + 1 : 0; }
KEEP int chatty(int n) { return printf("%d\n", n) + n; }
KEEP int pointed(int (*f)(int)) { return f(1) + 1; }
KEEP void *whence(void) { return __builtin_return_address(0); }
KEEP int nosy(void) { return (whence() != 0) + 1; }
KEEP int both(int leaf) { return leaf + 1; }

int main(void) {
#ifdef ALTSTACK
    sigaltstack(0, 0);
#endif
    return caller(1) + deep(2) + chatty(3) + pointed(leaf) + nosy() + both(1);
}
"""


@pytest.fixture
def prog(build):
    return build.c(SOURCE, "-g -O2 -fcf-protection")


def kinds(text):
    return re.findall(r"^([pr]):", text, re.MULTILINE)


def test_the_entry_moves_past_endbr64_to_a_push(prog, tool):
    plan = tool("add", "-n", prog, "caller n").stdout
    assert sorted(kinds(plan)) == ["p", "r"]
    assert "caller+4" in plan and "push" in plan and "emulated" in plan


@pytest.mark.parametrize("function, reason", [
    ("deep", "recurse"), ("chatty", "printf"), ("pointed", "through a pointer"),
    ("whence", "return address"), ("nosy", "whence")])
def test_no_return_probe_without_evidence(prog, tool, function, reason):
    plan = tool("add", "-n", prog, function).stdout
    assert "r" not in kinds(plan)
    assert reason in plan


def test_none_in_a_program_with_a_signal_stack(build, tool):
    plan = tool("add", "-n", build.c(SOURCE, "-g -O2 -DALTSTACK"), "caller").stdout
    assert "r" not in kinds(plan)
    assert "sigaltstack" in plan


def test_none_in_a_library_whose_hosts_are_unknown(build, tool):
    plan = tool("add", "-n", build.c(SOURCE, "-g -O2 -shared -fPIC"), "leaf").stdout
    assert "r" not in kinds(plan)
    assert "any program" in plan


def test_demanding_one_warns(prog, tool):
    done = tool("add", "-n", "--exits=return", prog, "chatty")
    assert "r" in kinds(done.stdout)
    assert "may harm" in done.stderr


def test_many_functions_need_few_events(prog, tool):
    plan = tool("add", "-n", prog, "*").stdout
    assert len(set(re.findall(r"^[pr]:(\S+)", plan, re.MULTILINE))) == 2


def test_no_probe_inside_an_instruction(prog, tool):
    error = tool("add", "-n", prog, "caller+1", status=1).stderr
    assert "inside an instruction" in error and "caller+4" in error


def test_a_word_that_is_both_shows_both_spellings(prog, tool):
    error = tool("add", "-n", prog, "both", "leaf", status=1).stderr
    assert "'both leaf'" in error and "leaf@*" in error


def test_a_line_has_no_return_value(prog, tool):
    assert "%return" in tool("add", "-n", prog, "main:4 $retval", status=1).stderr


def test_a_symbol_without_a_size_ends_with_its_section(build, tool):
    prog = build.c(r"""
        __asm__(".section first,\"ax\"\n.globl bare\n.type bare,@function\n"
                "bare: push %rbx; pop %rbx; mov %edi,%eax\n"
                ".section second,\"ax\"\n ret\n.text");
        int main(void) {}
    """)
    assert "which has 4 bytes" in tool("run", "-n", prog, "bare+4", status=125).stderr
    assert "ret" not in [site["instruction"]
                         for site in tool.json("run", "-n", prog, "bare")["sites"]]
