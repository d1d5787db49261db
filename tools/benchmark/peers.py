"""bpftrace, used as its own manual times a function."""
import os
import re
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from benchmark.workshop import TIMEOUT_SECONDS, Unavailable, Workshop

# bpftrace prints nothing that its probes say until all of them are attached.
ANNOUNCE = 'interval:ms:100 /!@ready/ { @ready = 1; printf("ready\\n"); }'
LIMITS = {"BPFTRACE_MAX_PROBES": "4096", "BPFTRACE_MAX_BPF_PROGS": "4096"}


def count_script(program: Path, function: str) -> str:
    return f"uprobe:{program}:{function} {{ @calls = count(); }}"


def time_script(program: Path, function: str) -> str:
    """For a function that does not recurse. The figures are in the map of its name."""
    start = f"@start_{function}[tid]"
    return (f"uprobe:{program}:{function} {{ {start} = nsecs; }} "
            f"uretprobe:{program}:{function} /{start}/ "
            f"{{ @{function} = stats(nsecs - {start}); delete({start}); }} ")


def time_many_script(program: Path, functions: Sequence[str]) -> str:
    """For functions that may call each other."""
    def each(kind: str) -> str:
        return ",".join(f"{kind}:{program}:{function}" for function in functions)

    return (each("uprobe") + " { $d = @depth[tid] + 1; @depth[tid] = $d;"
            ' @start[tid, $d] = nsecs; @function[tid, $d] = reg("ip"); } '
            + each("uretprobe") + " { $d = @depth[tid]; @depth[tid] = $d - 1;"
            " @times[@function[tid, $d]] = stats(nsecs - @start[tid, $d]); } ")


def parse_stats(output: str, name: str) -> tuple[int, int]:
    """The count and the total of a stats() map, over all its keys."""
    found = re.findall(rf"^@{name}\b.*: count (\d+), average \d+, total (\d+)", output, re.M)
    return sum(int(count) for count, _ in found), sum(int(total) for _, total in found)


class Bpftrace:
    """Attaches on first use, and stays until it is stopped: both can take a minute."""

    def __init__(self, workshop: Workshop, script: str) -> None:
        self._workshop = workshop
        self._script = script
        self._process: subprocess.Popen[str] | None = None

    def __enter__(self) -> "Bpftrace":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def attach(self) -> None:
        if self._process:
            return
        self._workshop.need_peer("bpftrace")
        path = self._workshop.new_path("script")
        path.write_text(f"{self._script}\n{ANNOUNCE}\n")
        self._process = subprocess.Popen(
            ["bpftrace", "-B", "line", str(path)], env=self._workshop.environment | LIMITS,
            text=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            start_new_session=True)
        said = ""
        for line in self._process.stdout or ():
            if line == "ready\n":
                return
            said += line
        raise Unavailable(f"bpftrace did not attach: {said[-300:].strip()}")

    def stop(self) -> str:
        """Gives the maps that it prints as it ends."""
        process, self._process = self._process, None
        if not process:
            return ""
        if process.poll() is None:
            os.kill(process.pid, signal.SIGINT)
        return process.communicate(timeout=TIMEOUT_SECONDS)[0]
