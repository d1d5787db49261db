"""Compares the values that uprobe-count shows with the true ones, and with those that gdb shows.

Program N is generated from seed N and built in the Nth of its language's ways, in rotation. It
fails if a value is wrong, or if too few of the scalars that gdb shows rightly are shown: less than
95% in C and C++, or 90% in another language. Floating-point values in registers, which the kernel
cannot fetch, are left out of that share.

Where optimised code reassigns a parameter, its DWARF may give the value from the other side of the
assignment, and nothing in the binary tells. If gdb shows that too, it is counted apart as mistimed.
"""
import argparse
import json
import subprocess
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

HERE = Path(__file__).resolve().parent
LANGUAGES = {
    "c": programs.LANGUAGE,
    "fortran": fortran.LANGUAGE,
    "rust": rust_programs.LANGUAGE,
}
Visits = list[dict[str, Any]]


class Failed(Exception):
    pass


@dataclass
class Outcome:
    build: str
    counts: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)
    misses: list[str] = field(default_factory=list)


def call(directory: Path, *argv: str | Path) -> str:
    done = subprocess.run(argv, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True,
                          text=True, errors="replace", timeout=600)
    if done.returncode != 0:
        raise Failed(f"{argv[0]} exited {done.returncode}: {done.stderr.strip()[-600:]}")
    return done.stdout


def ask_gdb(directory: Path, source: str, points: list[Point]) -> list[Visits]:
    wanted = [{"where": f"{source}:{point.line}" if point.line else point.function,
               "keys": [key for key in point.visits[0] if key != "$retval"]} for point in points]
    (directory / "points.json").write_text(json.dumps(wanted))
    call(directory, "gdb", "-nx", "-batch", "-iex", "set debug-file-directory /nonexistent",
         "-iex", "set auto-solib-add off", "-iex", "set startup-with-shell off",
         "-iex", "set auto-load off", "-x", HERE / "gdb_reader.py", "prog")
    seen: list[Visits] = json.loads((directory / "gdb.json").read_text())
    return seen


def ask_tool(tool: Path, directory: Path, points: list[Point]) -> list[Visits]:
    probes = []
    for index, point in enumerate(points):
        # Under a glob, a value that cannot be read is shown as unavailable and is no error.
        glob = f"{point.function[:-1]}[{point.function[-1]}]"
        where = f"{glob}:{point.line - point.first_line}" if point.line else glob
        probes.append(f"point{index}={where} {' '.join(point.visits[0])}")
    call(directory, tool, "run", "--force", "-o", "recording", "./prog", *probes)
    lines = call(directory, tool, "trace", "--format", "json", "recording").splitlines()
    records = sorted(map(json.loads, lines), key=lambda record: int(record["time_ns"]))
    return [[record["args"] for record in records if record["probe"] == f"point{index}"]
            for index in range(len(points))]


def is_unavailable(value: Any) -> bool:
    if isinstance(value, dict) and list(value) == ["data_ptr", "length"]:  # a &str without its text
        return any(map(is_unavailable, value.values()))
    return isinstance(value, dict) and "unavailable" in value


def part(value: Any, key: str | int) -> Any:
    if is_unavailable(value):
        return value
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


def check_program(tool: Path, language: Language, seed: int, parent: Path) -> Outcome:
    trial = language.generate(seed)
    outcome = Outcome(trial.build)
    directory = parent / str(seed)
    directory.mkdir(parents=True, exist_ok=True)
    (directory / trial.source).write_text(trial.text)
    try:
        call(directory, *trial.command)
        ours = ask_tool(tool, directory, trial.points)
        gdbs = ask_gdb(directory, trial.source, trial.points)
    except (Failed, subprocess.TimeoutExpired) as problem:
        outcome.failures.append(f"seed {seed} ({outcome.build}): {problem}")
        return outcome
    for point, our_visits, gdb_visits in zip(trial.points, ours, gdbs):
        where = f"line {point.line}" if point.line else "entry"
        label = f"seed {seed} ({outcome.build}) {point.function} {where} "
        compare(label, point, our_visits, gdb_visits, outcome)
    return outcome


def share_of(counts: Counter[str]) -> float:
    return counts["both right"] / max(counts["gdb right"], 1)


def print_table(by_build: dict[str, Counter[str]]) -> None:
    columns = ["values", "right", "mistimed", "wrong", "gdb right", "gdb wrong", "both right"]
    print(f"{'build':18}", *(f"{column:>9}" for column in columns), "share", sep="  ")
    for build, counts in by_build.items():
        cells = (f"{counts[column]:>{max(9, len(column))}}" for column in columns)
        print(f"{build:18}", *cells, f"{share_of(counts):.1%}", sep="  ")


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/differential", description=__doc__)
    parser.add_argument("--tool", type=Path, default=HERE.parent.parent / "build/uprobe-count")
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
        for outcome in pool.map(lambda seed: check_program(tool, language, seed, parent),
                                range(args.first, args.first + args.count)):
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
