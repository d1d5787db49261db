"""Many functions, and large binaries."""
import time
from collections.abc import Callable
from pathlib import Path

from benchmark import floor, peers
from benchmark.results import FLOOR, OURS, TENFOLD_GROWTH, Sheet, ratio, take_turns
from benchmark.workshop import Workshop, check_calls

FUNCTIONS = 1000
PEER_FUNCTIONS = 200
LARGE_BINARY = Path("/usr/bin/python3.11d")
LARGE_PROBE = "PyObject_GetAttr:2 name"


def list_functions(workshop: Workshop, functions: int) -> None:
    listing = "".join(f"EACH({number})\n" for number in range(functions))
    (workshop.directory / "many.list").write_text(listing)


def build_many(workshop: Workshop, functions: int) -> Path:
    list_functions(workshop, functions)
    return workshop.build("many", "-O1", f"-I{workshop.directory}", name=f"many{functions}")


def contenders_for(workshop: Workshop, functions: int,
                   peaks: list[int]) -> dict[str, Callable[[], float]]:
    program = build_many(workshop, functions)
    pushes = floor.first_pushes(workshop, program, "function_")

    def by_hand() -> float:
        start = time.monotonic()
        with floor.probes(program, pushes, "pr"):
            workshop.execute(program)
        return time.monotonic() - start

    def ours() -> float:
        outcome, report = workshop.profile(program, "function_*")
        check_calls(report, functions)
        peaks.append(outcome.peak_bytes)
        return outcome.seconds

    return {FLOOR: by_hand, OURS: ours}


def start_to_exit(workshop: Workshop, sheet: Sheet) -> None:
    sheet.title(f"Start to exit, with {FUNCTIONS:,} timed functions")
    peaks: list[int] = []
    samples = take_turns(contenders_for(workshop, FUNCTIONS, peaks), 9)

    def with_bpftrace() -> float:
        copy = workshop.copy(build_many(workshop, FUNCTIONS))
        names = [f"function_{number}" for number in range(PEER_FUNCTIONS)]
        start = time.monotonic()
        with peers.Bpftrace(workshop, peers.time_many_script(copy, names)) as bpftrace:
            bpftrace.attach()
            workshop.execute(copy)
        return time.monotonic() - start

    samples |= take_turns({f"bpftrace, {PEER_FUNCTIONS} functions": with_bpftrace}, 1)
    sheet.figures(samples, FLOOR)
    sheet.target("times the floor", ratio(samples[OURS], samples[FLOOR]), most=3)
    sheet.memory("running", max(peaks))


def start_to_exit_tenfold(workshop: Workshop, sheet: Sheet) -> None:
    sheet.title(f"Start to exit, with {10 * FUNCTIONS:,} timed functions")
    peaks: list[int] = []
    samples = take_turns(contenders_for(workshop, 10 * FUNCTIONS, peaks), 1)
    sheet.figures(samples, FLOOR)
    sheet.target("times the floor", ratio(samples[OURS], samples[FLOOR]), most=3)
    sheet.memory("running", max(peaks))

    # Defining a probe walks the kernel's list of all the others. The floor shows that part.
    def planning(functions: int) -> Callable[[], float]:
        program = build_many(workshop, functions)
        return lambda: workshop.measure(workshop.tool, "run", "-n", program, "function_*").seconds

    small, large = (f"{OURS} --dry-run, {count:,}" for count in (FUNCTIONS, 10 * FUNCTIONS))
    own = take_turns({small: planning(FUNCTIONS), large: planning(10 * FUNCTIONS)}, 5)
    sheet.figures(own, small)
    sheet.target("growth of the tool's own part", ratio(own[large], own[small]),
                 most=TENFOLD_GROWTH)


def resolving(workshop: Workshop, sheet: Sheet) -> None:
    sheet.title(f"Resolving '{LARGE_PROBE}' in a copy of {LARGE_BINARY.name}")
    binary = workshop.copy(LARGE_BINARY)

    def with_perf() -> float:
        workshop.need_peer("perf")
        return workshop.measure("perf", "probe", "-x", binary, "-D", LARGE_PROBE).seconds

    samples = take_turns(
        {OURS: lambda: workshop.measure(workshop.tool, "add", "-n", binary, LARGE_PROBE).seconds,
         "perf probe": with_perf}, 15)
    sheet.figures(samples, "perf probe")
    sheet.target("times perf probe", ratio(samples[OURS], samples["perf probe"]), most=1)
