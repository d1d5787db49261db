"""Where the tests run, and what the kernel holds."""
import functools
import os
import platform
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOL = Path(os.environ.get("UPROBE_COUNT", ROOT / "build/uprobe-count")).absolute()
IN_CI = os.environ.get("CI") == "true"
IN_GUEST = "UPROBE_COUNT_GUEST" in os.environ
TRACEFS = Path("/sys/kernel/tracing")

HOST_ARCH = platform.machine()
OTHER_ARCH = {"x86_64": "aarch64", "aarch64": "x86_64"}[HOST_ARCH]
# The machine that programs are built for, and for arm64 their -mbranch-protection.
ARCH = os.environ.get("TEST_ARCH") or HOST_ARCH
BRANCH_PROTECTION = os.environ.get("BRANCH_PROTECTION", "")


def per_machine(x86_64, aarch64):
    """The one of the two that suits the tests' programs."""
    return {"x86_64": x86_64, "aarch64": aarch64}[ARCH]


@functools.cache
def why_no_uprobes():
    """The reason why probes cannot be defined here, or None."""
    events = TRACEFS / "uprobe_events"
    if os.geteuid() == 0 and not os.path.ismount(TRACEFS):
        subprocess.run(["mount", "-t", "tracefs", "tracefs", TRACEFS], capture_output=True)
    try:
        os.close(os.open(events, os.O_WRONLY | os.O_APPEND))
    except OSError as problem:
        return f"cannot write {events}: {problem.strerror}"
    return None


def listing(name):
    """The lines of a file of tracefs: everybody's, since the kernel is shared."""
    return (TRACEFS / name).read_text(errors="replace").splitlines()


def settled(look):
    """What `look` finds in such listings twice in a row.

    The kernel lists a page at a time, and skips lines if another test deletes some in between.
    """
    earlier = look()
    while (later := look()) != earlier:
        earlier = later
    return later


def append(path, line):
    # Python's own modes will not do: "w" deletes everybody's events, and "a" seeks.
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
    try:
        os.write(descriptor, f"{line}\n".encode())
    finally:
        os.close(descriptor)


def state_of(task):
    """The letter that ps shows for a process or thread, or None once it is gone."""
    try:
        return Path(f"/proc/{task}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None


def instances():
    return sorted(os.listdir(TRACEFS / "instances"))
