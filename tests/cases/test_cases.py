"""Small programs whose right answers are known exactly, one directory each.

A directory holds sources, a build.sh that runs beside them, and an expect.toml with a [[check]] for
each run of the tool. Keys at the top of that file are defaults for its checks.

    machine    "x86_64" or "aarch64", if by its nature the check is for that alone
    binaries   the files to probe, one run each (default: prog)
    probes     the PROBE words
    options    further options for `run`
    command    what to run, where {dir} is the binary's directory (default: the binary)
    stdout     what the program prints, traced or not
    rows       how many rows the report has
    calls      the sum of that column, and likewise `timed`
    values     for each argument, its values in order of entry, or in any if `any_order` is set;
               <unavailable>, <truncated>, <null> and <any> stand for those forms
    refused    patterns that the error must all match
"""
import re
import tomllib
from pathlib import Path

import pytest


def all_runs():
    for expectations in sorted(Path(__file__).parent.glob("*/expect.toml")):
        case = expectations.parent
        defaults = tomllib.loads(expectations.read_text())
        for number, own in enumerate(defaults.pop("check"), 1):
            check = defaults | own
            marks = [pytest.mark.machine(check["machine"])] if "machine" in check else []
            for binary in check.get("binaries", ["prog"]):
                yield pytest.param(case, check, binary, id=f"{case.name}-{number}-{binary}",
                                   marks=marks)


def as_expected(value, expected):
    """`value`, or the placeholder `expected` if that stands for it."""
    stands_for = {"<any>": True, "<null>": value is None}
    if isinstance(value, dict):
        stands_for |= {f"<{form}>": True for form in ("unavailable", "truncated") if form in value}
    return expected if isinstance(expected, str) and stands_for.get(expected) else value


def check_values(found, expected, any_order):
    if any_order:
        found, expected = sorted(found, key=repr), sorted(expected, key=repr)
    assert len(found) == len(expected)
    found = list(map(as_expected, found, expected))
    assert found == expected
    assert [isinstance(v, bool) for v in found] == [isinstance(v, bool) for v in expected]


@pytest.mark.every_variant
@pytest.mark.parametrize("case, check, binary", list(all_runs()))
def test_case(build, tool, case, check, binary):
    sources = {file.name: file.read_text() for file in case.iterdir() if file.suffix != ".toml"}
    build.script(sources.pop("build.sh"), sources)
    path = f"./{binary}"
    options = check.get("options", [])
    command = [word.format(dir=f"./{Path(binary).parent}") for word in check.get("command", [])]

    if "refused" in check:
        refusal = tool("run", *options, path, *check["probes"], "--", *command or [path],
                       status=125)
        assert refusal.stdout == ""
        for pattern in check["refused"]:
            assert re.search(pattern, refusal.stderr)
        return

    run = tool.profile(path, *check["probes"], options=options, command=command)
    assert run.stdout == check["stdout"]
    assert run.report["lost_events"] == 0
    rows = run.report["probes"]
    totals = {column: sum(row[column] for row in rows) for column in ("calls", "timed")}
    assert totals["calls"] > 0
    for key, total in (totals | {"rows": len(rows)}).items():
        assert total == check.get(key, total), key
    for name, expected in check.get("values", {}).items():
        check_values(run.values(name), expected, check.get("any_order"))
