"""Compares the values that uprobe-count shows with the true ones, and with those that gdb shows.

Program N is generated from seed N and built in the Nth of its language's ways, in rotation. It
fails if a value is wrong, or if too few of the scalars that gdb shows rightly are shown: less than
95% in C and C++, or 90% in another language. Floating-point values in registers, which the kernel
cannot fetch, are left out of that share.

Where optimised code reassigns a parameter, its DWARF may give the value from the other side of the
assignment, and nothing in the binary tells. If gdb shows that too, it is counted apart as mistimed.

With ARCH=aarch64 in the environment the programs are built for that machine, and probed in a guest
that runs KERNEL (6.12).
"""
import argparse
import itertools
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import fortran
import programs
import rust_programs
from language import CHANGE, Language, Point
from machines import Failed, Host, call, chosen_machine, run_each

HERE = Path(__file__).resolve().parent
LANGUAGES = {
    "c": programs.LANGUAGE,
    "fortran": fortran.LANGUAGE,
    "rust": rust_programs.LANGUAGE,
}
Visits = list[dict[str, Any]]


@dataclass
class Outcome:
    build: str
    counts: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)
    misses: list[str] = field(default_factory=list)


def ask_gdb(machine: Host, directory: Path, source: str, points: list[Point]) -> list[Visits]:
    wanted = [{"where": f"{source}:{point.line}" if point.line else point.function,
               "keys": [key for key in point.visits[0] if key != "$retval"]} for point in points]
    (directory / "points.json").write_text(json.dumps(wanted))
    with machine.debugger(directory) as gdb:
        call(directory, *gdb, "-nx", "-batch", "-iex", "set debug-file-directory /nonexistent",
             "-iex", "set auto-solib-add off", "-iex", "set startup-with-shell off",
             "-iex", "set auto-load off", "-x", HERE / "gdb_reader.py", "prog")
    seen: list[Visits] = json.loads((directory / "gdb.json").read_text())
    return seen


def tool_runs(points: list[Point]) -> list[list[str]]:
    probes = []
    for index, point in enumerate(points):
        # Under a glob, a value that cannot be read is shown as unavailable and is no error.
        glob = f"{point.function[:-1]}[{point.function[-1]}]"
        where = f"{glob}:{point.line - point.first_line}" if point.line else glob
        probes.append(f"point{index}={where} {' '.join(point.visits[0])}")
    return [["run", "--force", "-o", "recording", "./prog", *probes],
            ["trace", "--format", "json", "recording"]]


def visits_in(trace: str, points: list[Point]) -> list[Visits]:
    if "failed:" in trace.splitlines():
        raise Failed(f"the tool {trace.strip()[-600:]}")
    records = sorted(map(json.loads, trace.splitlines()), key=lambda record: int(record["time_ns"]))
    return [[record["args"] for record in records if record["probe"] == f"point{index}"]
            for index in range(len(points))]


def is_unavailable(value: Any) -> bool:
    if isinstance(value, dict) and list(value) == ["data_ptr", "length"]:  # a &str without its text
        return any(map(is_unavailable, value.values()))
    return isinstance(value, dict) and "unavailable" in value


def is_address_of_text(shown: Any, true: Any) -> bool:
    """The kernel cannot follow a pointer that a packed struct splits over two registers."""
    if not (isinstance(shown, str) and shown.startswith("0x")):
        return False
    if true is None:
        return shown == "0x0"
    return isinstance(true, str) and not true.startswith("0x") and shown != "0x0"


def part(value: Any, key: str | int) -> Any:
    if is_unavailable(value):
        return value
    if isinstance(value, list) and isinstance(key, int) and 0 < len(value) <= key:
        if is_unavailable(value[-1]) and " more, " in value[-1]["unavailable"]:
            return value[-1]  # which stands for the rest of an array that was cut short
    try:
        return value[key]
    except (KeyError, IndexError, TypeError):
        return f"<no {key} in {value}>"


def scalars(path: str, true: Any, ours: Any, gdbs: Any) -> Iterator[tuple[str, Any, Any, Any]]:
    is_too_long = isinstance(true, list) and isinstance(ours, list) and len(ours) > len(true)
    if not isinstance(true, (dict, list)) or not true or is_too_long:
        yield path, true, ours, gdbs
        return
    for key, inner in true.items() if isinstance(true, dict) else enumerate(true):
        yield from scalars(f"{path}.{key}", inner, part(ours, key), part(gdbs, key))


def compare(label: str, point: Point, ours: Visits, gdbs: Visits, outcome: Outcome) -> None:
    if len(ours) != len(point.visits):
        outcome.failures.append(f"{label}: {len(ours)} hits, not {len(point.visits)}")
        return
    if len(gdbs) != len(point.visits):
        gdbs = [{"unavailable": "gdb miscounted"}] * len(point.visits)
    gdbs = [visit | {"$retval": {"unavailable": "not asked of gdb"}} for visit in gdbs]
    for visit in zip(point.visits, ours, gdbs):
        for path, true, shown, gdb_shown in scalars(label, *visit):
            if is_address_of_text(shown, true):
                shown = {"unavailable": "shown as its address"}
            is_right = shown == true and isinstance(shown, bool) == isinstance(true, bool)
            outcome.counts["values"] += 1
            outcome.counts["right"] += is_right
            outcome.counts["gdb right"] += gdb_shown == true
            outcome.counts["gdb wrong"] += gdb_shown != true and not is_unavailable(gdb_shown)
            outcome.counts["both right"] += is_right and gdb_shown == true
            is_reassigned = path.removeprefix(f"{label}.") in point.reassigned
            if is_reassigned and shown == gdb_shown == true ^ CHANGE and "-O0" not in outcome.build:
                outcome.counts["mistimed"] += 1
            elif not is_right and not is_unavailable(shown):
                outcome.counts["wrong"] += 1
                outcome.failures.append(f"{path}: {shown!r}, not {true!r} (gdb: {gdb_shown!r})")
            elif not is_right and gdb_shown == true:
                outcome.misses.append(f"{path}: {shown.get('unavailable', shown)}")


def check_programs(machine: Host, tool: Path, language: Language, seeds: range,
                   parent: Path) -> list[Outcome]:
    trials = {parent / str(seed): language.generate(seed) for seed in seeds}
    outcomes = {directory: Outcome(trial.build) for directory, trial in trials.items()}
    gdbs = {}
    for directory, trial in trials.items():
        directory.mkdir(parents=True, exist_ok=True)
        (directory / trial.source).write_text(trial.text)
        try:
            machine.compile(directory, trial.command)
            gdbs[directory] = ask_gdb(machine, directory, trial.source, trial.points)
        except Failed as problem:
            outcomes[directory].failures.append(f"seed {directory.name} ({trial.build}): {problem}")
    jobs = {directory: tool_runs(trials[directory].points) for directory in gdbs}
    for directory, trace in run_each(machine, tool, jobs).items() if jobs else []:
        points, outcome = trials[directory].points, outcomes[directory]
        label = f"seed {directory.name} ({outcome.build})"
        try:
            for point, ours, theirs in zip(points, visits_in(trace, points), gdbs[directory]):
                where = f"line {point.line}" if point.line else "entry"
                compare(f"{label} {point.function} {where} ", point, ours, theirs, outcome)
        except Failed as problem:
            outcome.failures.append(f"{label}: {problem}")
    return list(outcomes.values())


def share_of(counts: Counter[str]) -> float:
    return counts["both right"] / max(counts["gdb right"], 1)


def print_table(by_build: dict[str, Counter[str]]) -> None:
    columns = ["values", "right", "mistimed", "wrong", "gdb right", "gdb wrong", "both right"]
    print(f"{'build':18}", *(f"{column:>9}" for column in columns), "share", sep="  ")
    for build, counts in by_build.items():
        cells = (f"{counts[column]:>{max(9, len(column))}}" for column in columns)
        print(f"{build:18}", *cells, f"{share_of(counts):.1%}", sep="  ")


def main() -> int:
    machine = chosen_machine()
    parser = argparse.ArgumentParser(prog="tools/differential", description=__doc__)
    parser.add_argument("--tool", type=Path, default=machine.default_tool)
    parser.add_argument("--language", choices=LANGUAGES, default="c", help="c includes C++")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=500, help="how many programs")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--keep", type=Path, help="leave the programs in this directory")
    parser.add_argument("--misses", action="store_true", help="list what only gdb shows")
    args = parser.parse_args()
    tool, language = args.tool.resolve(), LANGUAGES[args.language]
    by_build: dict[str, Counter[str]] = {}
    failures = 0
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.jobs) as pool:
        parent = (args.keep or Path(scratch)).resolve()
        seeds = range(args.first, args.first + args.count)
        size = machine.batch_size
        batches = pool.map(lambda at: check_programs(machine, tool, language, seeds[at:at + size],
                                                     parent), range(0, args.count, size))
        for outcome in itertools.chain.from_iterable(batches):
            by_build.setdefault(outcome.build, Counter()).update(outcome.counts)
            failures += len(outcome.failures)
            for line in outcome.failures:
                print("FAIL", line, flush=True)
            for line in outcome.misses if args.misses else []:
                print("miss", line, flush=True)
    total = sum(by_build.values(), Counter[str]())
    print_table(by_build | {f"{args.count} programs": total})
    return 0 if failures == 0 and share_of(total) >= language.required_share else 1


if __name__ == "__main__":
    sys.exit(main())
