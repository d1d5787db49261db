"""Where the programs are built, probed and debugged: on this machine, or in emulation."""
import contextlib
import os
import platform
import shlex
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class Failed(Exception):
    pass


def call(directory: Path, *argv: str | Path, timeout: int = 600) -> str:
    try:
        done = subprocess.run(argv, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True,
                              text=True, errors="replace", timeout=timeout)
    except subprocess.TimeoutExpired as problem:
        raise Failed(problem) from None
    if done.returncode != 0:
        raise Failed(f"{argv[0]} exited {done.returncode}: {done.stderr.strip()[-600:]}")
    return done.stdout


class Host:
    default_tool = ROOT / "build/uprobe-count"
    batch_size = 1

    def compile(self, directory: Path, command: list[str]) -> None:
        call(directory, *command)

    def run_script(self, script: Path, files: list[Path]) -> str:
        """Runs it as root, where these files can be had, and gives its output."""
        return call(script.parent, "sh", script)

    @contextlib.contextmanager
    def debugger(self, directory: Path) -> Iterator[list[str]]:
        """The command for a gdb that can debug ./prog."""
        yield ["gdb"]


class Emulated(Host):
    """The probes need a guest's kernel. gdb needs only the program, and is far quicker outside."""
    batch_size = 25  # for one boot

    def __init__(self, arch: str, kernel: str) -> None:
        self.arch, self.kernel = arch, kernel
        self.default_tool = ROOT / "build" / arch / "uprobe-count"
        self.sysroot = call(ROOT, "tools/fetch-sysroot", "target").strip()

    def compile(self, directory: Path, command: list[str]) -> None:
        stand_in = directory / Path(command[0]).name
        stand_in.unlink(missing_ok=True)
        stand_in.symlink_to(ROOT / "tests/support/compile-for")
        call(directory, "env", f"TEST_ARCH={self.arch}", stand_in, *command[1:])
        stand_in.unlink()

    def run_script(self, script: Path, files: list[Path]) -> str:
        return call(script.parent, "env", "GUEST_TIMEOUT_SECONDS=3600", ROOT / "tools/boot-guest",
                    self.kernel, script, *files, timeout=3700)

    @contextlib.contextmanager
    def debugger(self, directory: Path) -> Iterator[list[str]]:
        socket = directory / "gdb.socket"
        socket.unlink(missing_ok=True)
        # gdb 13 misreads frames whose return addresses are signed, and this processor signs none.
        processor = ["-cpu", "neoverse-n1"] if self.arch == "aarch64" else []
        with subprocess.Popen([f"qemu-{self.arch}", *processor, "-L", self.sysroot, "-g", socket,
                               "./prog"], cwd=directory, stdout=subprocess.DEVNULL) as emulator:
            try:
                while not socket.exists() and emulator.poll() is None:
                    time.sleep(0.02)
                yield ["gdb-multiarch", "-iex", f"set sysroot {self.sysroot}",
                       "-ex", f"target remote {socket.name}"]
            finally:
                emulator.kill()


def chosen_machine() -> Host:
    """By ARCH and KERNEL in the environment."""
    arch = os.environ.get("ARCH") or platform.machine()
    arch = {"arm64": "aarch64", "amd64": "x86_64"}.get(arch, arch)
    if arch == platform.machine():
        return Host()
    return Emulated(arch, os.environ.get("KERNEL", "6.12"))


def run_each(machine: Host, tool: Path, jobs: dict[Path, list[list[str]]]) -> dict[Path, str]:
    """Runs the tool with each list of arguments in its directory, and gives what the last printed.

    After a failure that is the tool's error instead.
    """
    mark = "== differential"
    script = next(iter(jobs)) / "probe.sh"
    with script.open("w") as file:
        for directory, runs in jobs.items():
            commands = " > /dev/null && ".join(shlex.join([str(tool), *run]) for run in runs)
            print(f"echo {mark}; cd {shlex.quote(str(directory))}", file=file)
            print(f"{{ {commands}; }} 2> errors || {{ echo failed:; cat errors; }}", file=file)
    output = machine.run_script(script, [tool, *jobs])
    return dict(zip(jobs, output.split(f"{mark}\n")[1:], strict=True))
