"""Processes that share a probed file: the ranks of a job, and bystanders."""
import json
import shutil
import statistics
import subprocess
from collections.abc import Callable

from benchmark.results import OURS, Sheet, ratio, take_turns
from benchmark.workshop import Unavailable, Word, Workshop, check_calls

RANKS = 48
CALLS_OF_A_JOB = 240_000
# A call that traps takes a thousand times as long as one that does not.
MAX_BYSTANDER_RATIO = 3


def mpirun(ranks: int) -> list[Word]:
    """Open MPI's takes longer itself, and now and then hangs if its ranks end at once."""
    if not shutil.which("mpirun.mpich"):
        raise Unavailable("MPICH is not installed; see tools/packages.txt")
    return ["mpirun.mpich", "-n", ranks]


def check_recording(workshop: Workshop, recording: Word, calls: int) -> None:
    report = workshop.execute(workshop.tool, "report", recording, "--format", "json").stdout
    check_calls(json.loads(report), calls)
    shutil.rmtree(str(recording))


def timed_call_among_ranks(workshop: Workshop, sheet: Sheet) -> None:
    sheet.title(f"The CPU time of a timed call, with a tool on each of {RANKS} ranks")
    program = workshop.build("ranks")

    def job(ranks: int) -> Callable[[], float]:
        def seconds_per_call() -> float:
            recording = workshop.new_path("recording")
            done = workshop.execute(*mpirun(ranks), workshop.tool, "run", "-o", recording, program,
                                    "leaf", "--", program, workshop.new_path("meeting"), ranks,
                                    CALLS_OF_A_JOB // ranks)
            check_recording(workshop, recording, CALLS_OF_A_JOB)
            return statistics.mean(map(float, done.stdout.split())) / 1e9
        return seconds_per_call

    one, many = f"{OURS}, 1 rank", f"{OURS}, {RANKS} ranks"
    samples = take_turns({one: job(1), many: job(RANKS)}, 7)
    sheet.figures(samples, one)
    sheet.target("times that with one", ratio(samples[many], samples[one]), most=1.3)


def start_to_exit_of_ranks(workshop: Workshop, sheet: Sheet) -> None:
    sheet.title(f"Start to exit, for {RANKS} ranks that make 100 calls each and nothing else")
    program = workshop.copy(workshop.build("calls"))

    def job(before: list[Word], after: list[Word]) -> Callable[[], float]:
        def seconds() -> float:
            recording = workshop.new_path("recording")
            outcome = workshop.measure(*before, workshop.tool, "run", "-o", recording, program,
                                       "leaf", "--", *after, program, 100)
            check_recording(workshop, recording, 100 * RANKS)
            return outcome.seconds
        return seconds

    outside, each = f"{OURS}, outside the launcher", f"{OURS}, on each rank"
    samples = take_turns({"no tool": lambda: workshop.measure(*mpirun(RANKS), program, 100).seconds,
                          outside: job([], mpirun(RANKS)), each: job(mpirun(RANKS), [])}, 7)
    sheet.figures(samples, outside)
    sheet.target("times one tool outside", ratio(samples[each], samples[outside]), most=2)


def bystander(workshop: Workshop, sheet: Sheet) -> None:
    sheet.title("A call by another process, of a library that a run is probing")
    library = workshop.build("calls", "-shared", "-fPIC", name="libcalls.so")
    program = workshop.directory / "library-user"
    workshop.execute("gcc", library, "-o", program)

    def seconds_per_call() -> float:
        return float(workshop.execute(program, 100_000).stdout) / 1e9

    # An installed library gets --isolate by default, but is not ours to probe.
    def during_a_run(option: str) -> float:
        command = [workshop.tool, "run", "-q", option, library, "leaf", "--",
                   "sh", "-c", "echo started; cat"]
        with subprocess.Popen(list(map(str, command)), env=workshop.environment,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
            if run.stdout is None or not run.stdout.readline():
                raise Unavailable(f"`run {option}` did not start its command")
            return seconds_per_call()

    samples = take_turns({"no probe": seconds_per_call,
                          OURS: lambda: during_a_run("--isolate"),
                          f"{OURS} --no-isolate": lambda: during_a_run("--no-isolate")}, 7)
    sheet.figures(samples, "no probe")
    sheet.target("times that with no probe", ratio(samples[OURS], samples["no probe"]),
                 most=MAX_BYSTANDER_RATIO)
