"""A probe set that is left on: its reports must not slow down as it ages."""
import statistics
from pathlib import Path

from benchmark.results import Sheet, duration
from benchmark.workshop import Workshop, check_calls, parse_report

READINGS = 20
CALLS_IN_A_READING = 50_000
# Two readings of the same calls differ by this much.
NOISE = 1.25


def read_a_set(workshop: Workshop, readings: int, keep: str) -> tuple[list[float], int]:
    """Gives the seconds of each report, and the bytes on disk after the last."""
    program = workshop.copy(workshop.build("flood"))
    state = workshop.new_path("state")
    tool: tuple[str | Path, ...] = ("env", f"UPROBE_COUNT_STATE={state}", workshop.tool)
    workshop.execute(*tool, "add", "--keep", keep, program, "step_*")
    try:
        seconds, made = [], 0
        for _ in range(readings):
            made += int(workshop.execute(program, 1, CALLS_IN_A_READING, 0).stdout)
            outcome = workshop.measure(*tool, "report", "--format", "json")
            check_calls(parse_report(outcome.stdout), made)
            seconds.append(outcome.seconds)
        return seconds, sum(file.stat().st_size for file in state.rglob("*"))
    finally:
        workshop.execute(*tool, "del", "--all")


def bounded_set(workshop: Workshop, sheet: Sheet) -> None:
    sheet.title(f"{READINGS * CALLS_IN_A_READING:,} calls in {READINGS} readings, with --keep 4M")
    seconds, disk_bytes = read_a_set(workshop, READINGS, "4M")
    early, late = statistics.median(seconds[2:5]), statistics.median(seconds[-3:])
    sheet.note(f"reports 3 to 5 take {duration(early)}, and the last three {duration(late)}")
    sheet.target("growth of the report's time", late / early, most=NOISE)
    sheet.target("MB on disk", disk_bytes / 1e6, most=8)


def aged_set(workshop: Workshop, sheet: Sheet) -> None:
    sheet.title("report on a set that keeps every call, at one and ten times the age")
    seconds, _ = read_a_set(workshop, 31, "all")
    early, late = statistics.median(seconds[1:4]), statistics.median(seconds[-3:])
    sheet.note(f"the third report takes {duration(early)}, and the thirtieth {duration(late)}")
    sheet.target("growth of the report's time", late / early, most=NOISE)
