"""Reported times over true ones. The truth is an unprobed twin, timed in the same process."""
import dataclasses
import functools
from collections.abc import Callable

from benchmark import peers
from benchmark.results import OURS, Samples, Sheet, take_turns
from benchmark.workshop import Unavailable, Workshop

ROUNDS = 7


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    shape: str
    calls: int
    words: tuple[str, ...] = ()  # options and probes beyond the shape's own function


CASES = (
    Case("ten timed children", "nest", 2000, ("probed_leaf",)),
    Case("leaf", "leaf", 20_000),
    Case("leaf, exit sites", "leaf", 10_000, ("--exits=sites",)),
    Case("ten children, exit sites", "nest", 1000, ("probed_leaf", "--exits=sites")),
    Case("recursion ten deep", "descend", 1000),
    Case("ten line hits inside", "lines", 2000, ("probed_lines:2",)),
)


def true_times(workshop: Workshop, sheet: Sheet) -> None:
    sheet.title("Reported over true time; a leaf takes a few microseconds")
    program = workshop.build("twins")
    raw = {case: Samples() for case in CASES}

    def ours(case: Case) -> float:
        function = f"probed_{case.shape}"
        outcome, report = workshop.profile(program, function, *case.words, "--",
                                           program, case.shape, case.calls)
        row = next(row for row in report["probes"] if row["name"] == function)
        if row["timed"] != row["calls"] or "raw" not in row:
            raise Unavailable(f"{case.name}: some calls were not timed, or not corrected")
        true_ns = float(outcome.stdout) * case.calls
        raw[case].values.append(row["raw"]["total_ns"] / true_ns)
        return float(row["total_ns"]) / true_ns

    def with_bpftrace() -> float:
        copy = workshop.copy(program)
        script = peers.time_script(copy, "probed_nest") + peers.time_script(copy, "probed_leaf")
        with peers.Bpftrace(workshop, script) as bpftrace:
            bpftrace.attach()
            true_ns = float(workshop.execute(copy, "nest", 500).stdout)
            count, total_ns = peers.parse_stats(bpftrace.stop(), "probed_nest")
        if count == 0:
            raise Unavailable("bpftrace timed nothing")
        return total_ns / count / true_ns

    contenders: dict[str, Callable[[], float]] = {
        f"{OURS}, {case.name}": functools.partial(ours, case) for case in CASES}
    samples = take_turns(contenders | {f"bpftrace, {CASES[0].name}": with_bpftrace}, ROUNDS)
    sheet.figures(samples | {f"--raw, {case.name}": raw[case] for case in CASES},
                  show="{:.2f}".format)
    for case, name in zip(CASES, contenders):
        sheet.target(case.name, samples[name].median, least=0.9, most=1.1)
