"""Floods of events: keeping up with them, and reading them back."""
import dataclasses
import functools
import shlex
import shutil
import statistics
from collections.abc import Callable
from pathlib import Path

from benchmark.results import OURS, TENFOLD_GROWTH, Sheet, ratio, take_turns
from benchmark.workshop import Unavailable, Word, Workshop, check_calls, parse_report

REPORT_CALLS = 4_000_000
TRACE_CALLS = 1_000_000
LOSS_SECONDS = 30
# Peaks differ by a few buffers from one run to the next.
MEMORY_GROWTH = 1.25


@dataclasses.dataclass
class Recording:
    path: Path
    calls: int
    peak_bytes: int


@functools.cache
def record(workshop: Workshop, calls: int, threads: int) -> Recording:
    program = workshop.build("flood")
    path = workshop.new_path("recording")
    outcome, figures = workshop.profile("-o", path, program, "step_*", "--",
                                        program, threads, calls, 0)
    check_calls(figures, int(outcome.stdout))
    return Recording(path, int(outcome.stdout), outcome.peak_bytes)


def reporter(workshop: Workshop, recording: Recording, peaks: list[int]) -> Callable[[], float]:
    """A recording holds no figures, so each report reads every event."""
    def run() -> float:
        outcome = workshop.measure(workshop.tool, "report", "--format", "json", recording.path)
        check_calls(parse_report(outcome.stdout), recording.calls)
        peaks.append(outcome.peak_bytes)
        return outcome.seconds

    return run


def report(workshop: Workshop, sheet: Sheet) -> None:
    for threads in sorted({1, workshop.cpus}):
        compare_reports(workshop, sheet, threads)


def compare_reports(workshop: Workshop, sheet: Sheet, threads: int) -> None:
    whose = "one thread" if threads == 1 else f"{threads} threads"
    sheet.title(f"report on {REPORT_CALLS:,} calls by {whose}")
    recording = record(workshop, REPORT_CALLS, threads)
    data = workshop.new_path("uftrace")

    def with_uftrace() -> float:
        workshop.need_peer("uftrace")
        if not data.exists():
            workshop.execute("uftrace", "record", "-d", data, "--no-libcall", "--no-event",
                             workshop.build("flood", "-pg", name="flood-pg"),
                             threads, REPORT_CALLS, 0)
        outcome = workshop.measure("uftrace", "report", "-d", data)
        if f" {recording.calls // 4}  step_parse" not in outcome.stdout:
            raise Unavailable("uftrace did not record every call")
        return outcome.seconds

    peaks: list[int] = []
    samples = take_turns({OURS: reporter(workshop, recording, peaks), "uftrace": with_uftrace}, 7)
    sheet.figures(samples, OURS)
    sheet.target(f"times faster than uftrace, {whose}", ratio(samples["uftrace"], samples[OURS]),
                 least=2)
    sheet.memory("running", recording.peak_bytes)
    sheet.memory("reporting", max(peaks))


def report_tenfold(workshop: Workshop, sheet: Sheet) -> None:
    sheet.title(f"report on {10 * REPORT_CALLS:,} calls")
    small, large = (record(workshop, times * REPORT_CALLS, workshop.cpus) for times in (1, 10))
    small_name, large_name = (f"{OURS}, {one.calls:,} calls" for one in (small, large))
    small_peaks: list[int] = []
    large_peaks: list[int] = []
    report_small = reporter(workshop, small, small_peaks)
    # As long as one of the large, so that both sides meet as many changes in the machine's pace.
    samples = take_turns({small_name: lambda: statistics.mean(report_small() for _ in range(10)),
                          large_name: reporter(workshop, large, large_peaks)}, 5)
    shutil.rmtree(large.path)
    record.cache_clear()
    sheet.figures(samples, small_name)
    sheet.target("growth of the time", ratio(samples[large_name], samples[small_name]),
                 most=TENFOLD_GROWTH)
    for what, before, after in (("running", small.peak_bytes, large.peak_bytes),
                                ("reporting", max(small_peaks), max(large_peaks))):
        sheet.memory(what, after)
        sheet.target(f"growth of the memory {what}", after / before, most=MEMORY_GROWTH)


def trace(workshop: Workshop, sheet: Sheet) -> None:
    sheet.title(f"trace to a file, {TRACE_CALLS:,} calls")
    recording = record(workshop, TRACE_CALLS, workshop.cpus)
    exported = workshop.new_path("trace.dat")

    def to_file(*words: Word) -> float:
        text = workshop.new_path("text")
        command = f"exec {shlex.join(map(str, words))} > {shlex.quote(str(text))}"
        seconds = workshop.measure("sh", "-c", command).seconds
        lines = text.read_bytes().count(b"\n")
        text.unlink()
        if lines < recording.calls:
            raise Unavailable(f"{words[0]} printed only {lines:,} lines")
        return seconds

    def with_trace_cmd() -> float:
        workshop.need_peer("trace-cmd")
        if not exported.exists():
            workshop.execute(workshop.tool, "export", recording.path, "--format", "trace.dat",
                             "-o", exported)
        return to_file("trace-cmd", "report", "-i", exported)

    samples = take_turns({OURS: lambda: to_file(workshop.tool, "trace", recording.path),
                          "trace-cmd report": with_trace_cmd}, 5)
    sheet.figures(samples, OURS)
    sheet.target("times faster than trace-cmd", ratio(samples["trace-cmd report"], samples[OURS]),
                 least=5)


def loss(workshop: Workshop, sheet: Sheet) -> None:
    sheet.title(f"Every core firing probes for {LOSS_SECONDS} s, with default settings")
    program = workshop.build("flood")
    outcome, figures = workshop.profile(program, "step_*", "--",
                                        program, workshop.cpus, 0, LOSS_SECONDS)
    made = int(outcome.stdout)
    sheet.note(f"{made:,} calls, or {2 * made / LOSS_SECONDS:,.0f} events a second")
    sheet.target("events lost", figures["lost_events"], most=0)
    sheet.target("calls not timed", made - sum(row["timed"] for row in figures["probes"]),
                 least=0, most=0)
    sheet.memory("running", outcome.peak_bytes)
