"""What one probed call costs the program that makes it."""
import shutil

from benchmark import floor, peers
from benchmark.results import FLOOR, OURS, Sheet, ratio, take_turns
from benchmark.workshop import Word, Workshop, check_calls

# Single runs differ by a third, and the targets allow a tenth.
ROUNDS = 41
SITE_ROUNDS = 11
CALLS = 100_000
# Where the first instruction is probed, and so single-stepped.
SLOW_CALLS = CALLS // 5


def compare(workshop: Workshop, sheet: Sheet, timed: bool, allowed: float) -> None:
    program = workshop.build("calls")
    copies = {name: workshop.copy(program) for name in (FLOOR, OURS, "bpftrace", "perf")}
    push = floor.first_pushes(workshop, program, "leaf")
    kinds = "pr" if timed else "p"
    script = (peers.time_script if timed else peers.count_script)(copies["bpftrace"], "leaf")

    def seconds_per_call(*command: Word) -> float:
        return float(workshop.execute(*command).stdout) / 1e9

    def ours() -> float:
        options = () if timed else ("--count",)
        outcome, report = workshop.profile(*options, copies[OURS], "leaf", "--",
                                           copies[OURS], CALLS)
        check_calls(report, CALLS, "timed" if timed else "calls")
        return float(outcome.stdout) / 1e9

    def with_bpftrace() -> float:
        bpftrace.attach()
        return seconds_per_call(copies["bpftrace"], SLOW_CALLS)

    def with_perf() -> float:
        workshop.need_peer("perf")
        definition = workshop.execute("perf", "probe", "-x", copies["perf"], "-D", "leaf").stdout
        offset = int(definition.split()[1].rpartition(":")[2], 16)
        with floor.defined("perf", copies["perf"], [offset], kinds) as events:
            return seconds_per_call("perf", "record", "-q", "-N", "-B", "--no-bpf-event",
                                    "-o", "perf.data", "-e", ",".join(events),
                                    copies["perf"], SLOW_CALLS)

    def with_uftrace() -> float:
        workshop.need_peer("uftrace")
        data = workshop.new_path("uftrace")
        seconds = seconds_per_call("uftrace", "record", "-d", data, "--no-libcall", "--no-event",
                                   "-P", "leaf", program, CALLS)
        shutil.rmtree(data)
        return seconds

    with floor.probes(copies[FLOOR], push, kinds), peers.Bpftrace(workshop, script) as bpftrace:
        samples = take_turns({"no probe": lambda: seconds_per_call(program, CALLS),
                              FLOOR: lambda: seconds_per_call(copies[FLOOR], CALLS),
                              OURS: ours,
                              "bpftrace": with_bpftrace,
                              "perf probe, perf record": with_perf,
                              "uftrace (patches the code; no uprobes)": with_uftrace}, ROUNDS)
    sheet.figures(samples, FLOOR)
    sheet.target("times the floor", ratio(samples[OURS], samples[FLOOR]), most=allowed)


def timed_call(workshop: Workshop, sheet: Sheet) -> None:
    sheet.title("A timed call of a function that starts with endbr64")
    compare(workshop, sheet, timed=True, allowed=1.2)


def counted_call(workshop: Workshop, sheet: Sheet) -> None:
    sheet.title("A counted call")
    compare(workshop, sheet, timed=False, allowed=1.1)


def timed_call_site(workshop: Workshop, sheet: Sheet) -> None:
    sheet.title("A call that --callees times in its caller")
    program = workshop.build("calls")

    def seconds_per_call(function: str, *options: Word) -> float:
        outcome, report = workshop.profile(*options, program, function, "--", program, CALLS)
        rows = [row for row in report["probes"] if (row.get("to") or row["name"]) == "leaf"]
        check_calls({**report, "probes": rows}, CALLS, "timed")
        return float(outcome.stdout) / 1e9

    call, site = "a timed call", "a timed call site"
    samples = take_turns({call: lambda: seconds_per_call("leaf"),
                          site: lambda: seconds_per_call("main", "--callees", "1")}, SITE_ROUNDS)
    sheet.figures(samples, call)
    sheet.target("times a timed call", ratio(samples[site], samples[call]), most=1.5)
