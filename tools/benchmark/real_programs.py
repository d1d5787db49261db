"""Private copies of real programs, with some hundreds of their functions timed."""
import collections
import dataclasses
import fnmatch
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmark import peers
from benchmark.results import OURS, Sheet, ratio, take_turns
from benchmark.workshop import SOURCES, Unavailable, Word, Workshop, parse_report

ROUNDS = 3
UNTRACED = "no probe"
# What learning gains, and what more there is to gain by taking bpftrace's risks.
VARIANTS = {OURS: "--exits=auto", f"{OURS} --exits=sites": "--exits=sites",
            f"{OURS} --exits=return": "--exits=return"}


@dataclasses.dataclass
class Subject:
    program: Path
    patterns: Sequence[str]
    arguments: Sequence[Word]


def exported_functions(workshop: Workshop, subject: Subject) -> list[str]:
    """The symbols whose readable names match, one for each address."""
    def listing(*options: str) -> list[list[str]]:
        done = workshop.execute("nm", "-D", "--defined-only", "--no-sort", *options,
                                subject.program)
        return [line.split(maxsplit=2) for line in done.stdout.splitlines()]

    chosen = {address: symbol
              for (address, kind, symbol), (_, _, readable) in zip(listing(), listing("-C"))
              if kind == "T" and any(fnmatch.fnmatchcase(readable, p) for p in subject.patterns)}
    return sorted(chosen.values())


def share_timed(report: Any) -> float:
    rows = report["probes"]
    return float(sum(row["timed"] for row in rows) / sum(row["calls"] for row in rows))


def compare(workshop: Workshop, sheet: Sheet, subject: Subject) -> None:
    copies = {name: workshop.copy(subject.program) for name in (UNTRACED, *VARIANTS, "bpftrace")}
    functions = exported_functions(workshop, subject)
    listing = workshop.new_path("functions")
    listing.write_text("".join(f"{name}\n" for name in functions))
    expected = workshop.execute(copies[UNTRACED], *subject.arguments).stdout
    reports: dict[str, list[Any]] = collections.defaultdict(list)

    def probes(name: str) -> tuple[Word, ...]:
        return VARIANTS[name], "--format", "json", "--no-inlines", copies[name], "-f", listing, "--"

    def run(name: str) -> float:
        if name == "bpftrace":
            bpftrace.attach()
        tracer: tuple[Word, ...] = (workshop.tool, "run", *probes(name)) if name in VARIANTS else ()
        outcome = workshop.measure(copies[name], *subject.arguments, inside=tracer)
        if outcome.stdout != expected:
            raise Unavailable(f"under {name} the program's output changed")
        if tracer:
            reports[name].append(parse_report(outcome.stderr))
        return outcome.seconds

    script = peers.time_many_script(copies["bpftrace"], functions)
    with peers.Bpftrace(workshop, script) as bpftrace:
        samples = take_turns({name: functools.partial(run, name) for name in copies}, ROUNDS)
        peer_calls, _ = peers.parse_stats(bpftrace.stop(), "times")
    rows = reports[OURS][-1]["probes"]
    moved = sum("moved to its callers" in str(row.get("notes")) for row in rows)
    sheet.note(f"{len(rows):,} functions, {sum(row['calls'] for row in rows):,} calls; "
               f"the exit probes of {moved} moved")
    for name, (*_, last) in reports.items():
        sheet.note(f"{name} timed {sum(row['timed'] for row in last['probes']):,} calls")
    if peer_calls:
        sheet.note(f"bpftrace timed {peer_calls // ROUNDS:,} calls")
    sheet.figures(samples, UNTRACED)
    for most in (1.2, 1):
        sheet.target("times bpftrace", ratio(samples[OURS], samples["bpftrace"]), most=most)
    sheet.target("per cent of calls timed, at worst",
                 100 * min(map(share_timed, reports[OURS])), least=99)
    sheet.target("events lost", sum(report["lost_events"] for report in reports[OURS]), most=0)


def cpython(workshop: Workshop, sheet: Sheet) -> None:
    patterns = [f"Py{name}_*" for name in "Unicode Dict List Long Tuple Bytes Float Number".split()]
    sheet.title(f"CPython, with {' '.join(patterns)} timed")
    compare(workshop, sheet,
            Subject(Path("/usr/bin/python3"), patterns, ("-S", "-B", SOURCES / "workload.py")))


def cc1plus(workshop: Workshop, sheet: Sheet) -> None:
    """GCC's C++ compiler is itself C++, and keeps its symbols for the sake of plugins."""
    patterns = ("finish_*", "lookup_*", "gimplify_*")
    sheet.title(f"GCC's cc1plus, with {' '.join(patterns)} timed")
    program = Path(workshop.execute("g++", "-print-prog-name=cc1plus").stdout.strip())
    source = workshop.directory / "workload.ii"
    workshop.execute("g++", "-E", SOURCES / "workload.cpp", "-o", source)
    compare(workshop, sheet,
            Subject(program, patterns, ("-quiet", "-fpreprocessed", "-O1", source, "-o", "-")))
