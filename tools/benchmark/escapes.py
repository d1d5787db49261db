"""Cost that the user did not ask for: a tail target's other callers, and probes over a budget."""
import contextlib
import json
import subprocess
import sys
from collections.abc import Iterator

from benchmark import floor, scale
from benchmark.results import Sheet, duration
from benchmark.workshop import Word, Workshop, check_calls

BUDGET_FUNCTIONS = 6000
BUDGET_SECONDS = 10


def tail_target(workshop: Workshop, sheet: Sheet) -> None:
    sheet.title("One call of an exported function that jumps to one with 100,000 other calls")
    name = ("--set", floor.GROUP)

    def traps(*options: str) -> int:
        program = workshop.copy(workshop.build("tail", "-rdynamic"))
        workshop.execute(workshop.tool, "add", *name, *options, program, "flush")
        try:
            workshop.execute(program)
            profile = (floor.tracefs() / "uprobe_profile").read_text().splitlines()
            report = workshop.execute(workshop.tool, "report", *name, "--format", "json")
        finally:
            workshop.execute(workshop.tool, "del", *name, "--all")
        check_calls(json.loads(report.stdout), 1)
        return sum(int(line.split()[-1]) for line in profile if f"{program} " in line)

    sheet.note(f"with --exits=sites: {traps('--exits=sites'):,} traps")
    sheet.target("traps", traps(), most=5)


@contextlib.contextmanager
def running(*words: Word) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen([str(word) for word in words], stdin=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def budget(workshop: Workshop, sheet: Sheet) -> None:
    sheet.title(f"--max-overhead 5 -d {BUDGET_SECONDS}, with {BUDGET_FUNCTIONS:,} timed functions "
                "and every CPU busy")
    scale.list_functions(workshop, BUDGET_FUNCTIONS)
    program = workshop.build("budget", "-O1", f"-I{workshop.directory}")
    recording = workshop.new_path("recording")
    with contextlib.ExitStack() as stack:
        for _ in range(workshop.cpus):
            stack.enter_context(running(sys.executable, "-c", "while True: pass"))
        server = stack.enter_context(running(program))
        outcome, report = workshop.profile("-p", server.pid, "-d", BUDGET_SECONDS, "-o", recording,
                                           "--max-overhead", 5, program, "function_*")
    part = json.loads((recording / "part-0/part.json").read_text())
    start_ns = part["origin"]["start_ns"]
    steady = next(row for row in report["probes"] if row["name"] == "function_steady")
    sheet.note(f"start to exit took {duration(outcome.seconds)}")
    sheet.note(f"the 15 us function: {steady['timed']:,} of {steady['calls']:,} calls timed, "
               f"at most {duration(steady['max_ns'] / 1e9)}")
    gone_ns = [one["disabled_ns"] for one in part["generations"] if "disabled_ns" in one]
    sheet.target("seconds until the hot probe is out",
                 (max(gone_ns) - start_ns) / 1e9 if gone_ns else None, most=1)
    sheet.target("rows dropped", len(part.get("stopped", [])), least=1, most=1)
    sheet.target("traced over asked time", (part["end_ns"] - start_ns) / 1e9 / BUDGET_SECONDS,
                 least=1, most=1.05)
    sheet.target("reported over true median", steady["p50_ns"] / 15_000, least=0.9, most=1.1)
    sheet.target("events lost", report["lost_events"], most=0)
