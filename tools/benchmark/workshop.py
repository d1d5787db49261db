"""A directory of programs that are ours to probe, and the running of commands in it."""
import dataclasses
import itertools
import json
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ROOT / "tests/bench"
TIMEOUT_SECONDS = 600

Word = str | int | Path


class Unavailable(Exception):
    """Says why something could not be measured."""


@dataclasses.dataclass
class Outcome:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    stdout: str
    stderr: str


class Workshop:
    def __init__(self, tool: Path, peers: bool) -> None:
        self.tool = tool
        self.cpus = len(os.sched_getaffinity(0))
        self._peers = peers
        self._temporary = tempfile.TemporaryDirectory(prefix="uprobe-count-bench-")
        self.directory = Path(self._temporary.name).resolve()
        self._numbers = itertools.count()
        self.environment = {name: value for name, value in os.environ.items()
                            if not name.startswith(("SUDO_", "UPROBE_COUNT_", "DEBUGINFOD_"))}
        # perf keeps copies of what it probes below HOME.
        self.environment |= {"HOME": str(self.directory), "PYTHONHASHSEED": "0"}

    def __enter__(self) -> "Workshop":
        return self

    def __exit__(self, *_: object) -> None:
        self._temporary.cleanup()

    def need_peer(self, program: str) -> None:
        if not self._peers:
            raise Unavailable("left out")
        if not shutil.which(program):
            raise Unavailable(f"{program} is not installed; see tools/packages.txt")

    def new_path(self, name: str) -> Path:
        return self.directory / f"{name}-{next(self._numbers)}"

    def build(self, source: str, *flags: str, name: str = "") -> Path:
        program = self.directory / (name or source)
        if not program.exists():
            self.execute("gcc", "-O2", "-g", "-fcf-protection=full", "-pthread", *flags,
                         SOURCES / f"{source}.c", "-o", program)
        return program

    def copy(self, program: Path) -> Path:
        """Probes belong to an inode, so each contender gets a file of its own."""
        if not program.is_file():
            raise Unavailable(f"{program} is missing; see tools/packages.txt")
        directory = self.new_path("copy")
        directory.mkdir()
        return Path(shutil.copy(program, directory))

    def execute(self, *words: Word) -> subprocess.CompletedProcess[str]:
        command = [str(word) for word in words]
        with subprocess.Popen(command, cwd=self.directory, env=self.environment, text=True,
                              errors="replace", stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE, start_new_session=True) as process:
            try:
                stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGTERM)
        if process.returncode != 0:
            raise Unavailable(f"status {process.returncode} from {shlex.join(command)[:300]}\n"
                              + stderr[-1000:])
        return subprocess.CompletedProcess(command, 0, stdout, stderr)

    def measure(self, *words: Word, inside: tuple[Word, ...] = ()) -> Outcome:
        """Times a command. `inside` is a tracer to run it under, whose own time is left out."""
        figures = self.directory / "stopwatch.txt"
        done = self.execute(*inside, self.build("stopwatch"), figures, *words)
        seconds, cpu_seconds, peak_kib = map(float, figures.read_text().split())
        return Outcome(seconds, cpu_seconds, int(peak_kib) * 1024, done.stdout, done.stderr)

    def profile(self, *words: Word) -> tuple[Outcome, Any]:
        """`uprobe-count run`, and its report."""
        outcome = self.measure(self.tool, "run", "--format", "json", *words)
        return outcome, parse_report(outcome.stderr)


def parse_report(text: str) -> Any:
    return json.JSONDecoder().raw_decode(text, text.index('{"schema"'))[0]


def check_calls(report: Any, expected: int, key: str = "timed") -> None:
    """A tool that missed its calls would look wonderfully cheap."""
    found = sum(row[key] for row in report["probes"])
    if found != expected:
        raise Unavailable(f"uprobe-count reported {found:,} {key} of {expected:,}, "
                          f"with {report['lost_events']:,} events lost")
