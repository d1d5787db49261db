"""Where shadow stacks are in use, no probe goes on a call and no return address is replaced."""
import re

import pytest

SOURCE = r"""
#include <stdio.h>
volatile int sink;
__attribute__((noipa)) int leaf(int n) { return n + sink; }
__attribute__((noipa)) int caller(int n) { return leaf(n + 1) + 1; }
__attribute__((noipa)) int relay(int n) { return printf("%d", n) + 1; }
int main(void) { return caller(1); }
"""
TUNABLE = "glibc.cpu.hwcaps=SHSTK"


def risky_sites(plan):
    return set(re.findall(r"(?m)^r:", plan) + re.findall(r"(?m)^# \S+: (call)", plan))


@pytest.fixture
def prog(build):
    return build.c(SOURCE, "-g -O2 -fcf-protection")


def test_without_them_the_cheap_sites_stay(prog, tool):
    turned_off = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-SHSTK"}
    done = tool("add", "-n", prog, "caller", "relay", env=turned_off)
    assert risky_sites(done.stdout) == {"r:", "call"}


def test_asked_for_in_the_environment(prog, tool):
    plan = tool("add", "-n", prog, "caller", "relay", env={"GLIBC_TUNABLES": TUNABLE}).stdout
    assert "\np:" in plan and "shadow stacks" in plan and not risky_sites(plan)


def test_asked_for_by_the_command(prog, tool):
    command = ["env", f"GLIBC_TUNABLES={TUNABLE}", prog]
    plan = tool("run", "-n", prog, "caller", "relay", "--", *command).stdout
    assert "\np:" in plan and not risky_sites(plan)
