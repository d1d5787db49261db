"""A probe on any instruction leaves the registers, the flags and the stack as they would be.

Kernels emulate some instructions, step a changed copy of others, and have got both wrong. So this
runs on every guest kernel.
"""
import re

import pytest

from support import arm64_forms, per_machine, x86_64_forms

TESTED = per_machine(x86_64=x86_64_forms, aarch64=arm64_forms)
FORMS = TESTED.FORMS
RUNS_OF_EACH = 5


def probes_on(forms):
    return "".join(f"form{index}+4\n" for index, form in enumerate(FORMS) if form in forms)


@pytest.fixture
def prog(build):
    sources = {"driver.c": TESTED.DRIVER, "forms.s": TESTED.assembly(), "probes": probes_on(FORMS)}
    return build.script("gcc -O2 -no-pie driver.c forms.s -o prog", sources) / "prog"


def test_no_probe_changes_what_an_instruction_does(prog, tool):
    untraced = tool.execute(prog).stdout.splitlines()
    traced = tool("run", "-o", "recording", prog, "-f", "probes").stdout.splitlines()
    assert len(untraced) == len(traced) == len(FORMS)
    assert [form for form, *sums in zip(FORMS, untraced, traced) if len(set(sums)) > 1] == []
    assert list(tool.figures("recording").calls.values()) == [RUNS_OF_EACH] * len(FORMS)

    plan = tool("add", "--dry-run", prog, "-f", "probes").stdout
    in_place = {FORMS[int(index)] for index in re.findall(r"^# form(\d+)\+4\b", plan, re.MULTILINE)}
    assert in_place == set(TESTED.PROBED)


@pytest.mark.machine("aarch64")
def test_what_is_taken_for_emulated_is_not_stepped(prog, tool):
    """The kernel maps a page named [uprobes] into a process when it first steps an instruction."""
    for forms, is_stepped in (TESTED.EMULATED, False), (TESTED.STEPPED[:1], True):
        probes = probes_on(forms).split()
        maps = tool("run", prog, *probes, "--", prog, "/proc/self/maps").stdout
        assert ("[uprobes]" in maps) == is_stepped
        assert ("(single-stepped)" in tool("add", "--dry-run", prog, *probes).stdout) == is_stepped
