"""Programs to probe, built once and copied for each test.

A probe belongs to the inode, so tests that shared a file would count each other's calls. The
cache is keyed by the sources and the commands alone, which lets a guest with no compiler find
what the host built.
"""
import contextlib
import fcntl
import functools
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

from support import current_go
from support.machine import ARCH, BRANCH_PROTECTION, HOST_ARCH, IN_GUEST, ROOT

CACHE = ROOT / "build/test-programs"
GO_ENVIRONMENT = {"GOCACHE": str(ROOT / "build/go-cache"), "GOPATH": str(ROOT / "build/go-path"),
                  "GOPROXY": "off", "GOFLAGS": "", "CGO_ENABLED": "0"}
BUILD_TOOLS = """gcc g++ cc c++ gfortran clang clang++ clang-16 clang++-16 rustc
                 ar as dwp ld nm objcopy objdump strip""".split()


def as_file(source):
    return textwrap.dedent(source).removeprefix("\n") if isinstance(source, str) else source


def line_of(source, marker):
    """The number of the one line of `source` that holds `marker`."""
    [number] = [n for n, line in enumerate(as_file(source).splitlines(), 1) if marker in line]
    return number


@functools.cache
def stand_ins():
    """A directory in which the name of each build tool leads to compile-for."""
    directory = CACHE / "bin"
    (directory / "linkers").mkdir(parents=True, exist_ok=True)
    links = dict.fromkeys(BUILD_TOOLS, ROOT / "tests/support/compile-for")
    for name, target in (links | {"linkers/ld.lld": "/usr/bin/ld.lld"}).items():
        with contextlib.suppress(FileExistsError):
            (directory / name).symlink_to(target)
    return directory


def environment_for(machine):
    """In which the usual commands, such as gcc and strip, build for `machine`."""
    environment = os.environ | GO_ENVIRONMENT
    if machine == HOST_ARCH == "x86_64":
        return environment
    return environment | {"TEST_ARCH": machine, "PATH": f"{stand_ins()}:{environment['PATH']}",
                          "GOARCH": {"x86_64": "amd64", "aarch64": "arm64"}[machine]}


def build_into(entry, script, files, machine):
    # Built in place, because debug information holds the directory's path.
    shutil.rmtree(entry, ignore_errors=True)
    entry.mkdir()
    for name, content in files.items():
        (entry / name).parent.mkdir(parents=True, exist_ok=True)
        (entry / name).write_bytes(content.encode() if isinstance(content, str) else content)
    if not shutil.which("clang-16"):  # a release with another version of it
        script = re.sub(r"\b(clang(\+\+)?|llvm-\w+)-16\b", r"\1", script)
    done = subprocess.run(["sh", "-euc", script], cwd=entry, env=environment_for(machine),
                          stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600)
    if done.returncode == 127:
        pytest.skip(f"a build tool is missing: {done.stderr.strip()}")
    if done.returncode != 0:
        pytest.fail(f"the program does not build:\n{done.stdout}{done.stderr}", pytrace=False)


def cached(script, files, machine):
    """The directory in which `script` has run beside `files`."""
    recipe = (script, sorted(files.items()), machine, BRANCH_PROTECTION)
    entry = CACHE / hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]
    if IN_GUEST:
        if not entry.exists():
            pytest.fail("not in the guest: build programs before the test's first command")
        return entry
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(entry.with_suffix(".lock"), "a+") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if os.fstat(lock.fileno()).st_size == 0 or not entry.exists():
            lock.truncate(0)
            build_into(entry, script, files, machine)
            lock.write("built\n")
    return entry


def copy_as_new_file(source, destination):
    Path(destination).unlink(missing_ok=True)
    shutil.copy2(source, destination)


class Builder:
    """Puts programs into the test's directory. A second one of a name replaces the first."""

    def __init__(self, directory, machine=ARCH, entries=None):
        self.directory = directory
        self.machine = machine
        self.entries = [] if entries is None else entries

    def for_machine(self, machine):
        """A builder of programs for "x86_64" or "aarch64", whichever runs the test."""
        return Builder(self.directory, machine, self.entries)

    def script(self, script, files=None):
        """Runs shell commands beside `files` (name: text), and gives the test's directory."""
        files = {name: as_file(content) for name, content in (files or {}).items()}
        entry = cached(as_file(script), files, self.machine)
        self.entries.append(entry)
        shutil.copytree(entry, self.directory, symlinks=True, dirs_exist_ok=True,
                        copy_function=copy_as_new_file)
        return self.directory

    def c(self, source, flags="-g -O2", compiler="gcc", name="prog"):
        return self._one_file(compiler + " {source} -o {name} {flags}", "c", source, flags, name)

    def cxx(self, source, flags="-g -O2", compiler="g++", name="prog"):
        return self._one_file(compiler + " {source} -o {name} {flags}", "cpp", source, flags, name)

    def go(self, source, flags="", name="prog"):
        return self._one_file("go build {flags} -o {name} {source}", "go", source, flags, name)

    def current_go(self, source, flags="", name="prog", cgo=False):
        """For a test with the mark of that name."""
        path, version = current_go.find()
        command = f"CC=gcc CGO_ENABLED={cgo:d} {shlex.quote(path)} build"
        return self._one_file(command + " {flags} -o {name} {source} # " + version,
                              "go", source, flags, name)

    def rust(self, source, flags="-g -C opt-level=1", name="prog"):
        return self._one_file("rustc {flags} {source} -o {name}", "rs", source, flags, name)

    def fortran(self, source, flags="-g -O2", compiler="gfortran", name="prog"):
        return self._one_file(compiler + " {source} -o {name} {flags}", "f90", source, flags, name)

    def _one_file(self, command, extension, source, flags, name):
        file = f"{name}.{extension}"
        command = command.format(source=shlex.quote(file), name=shlex.quote(name), flags=flags)
        return self.script(command, {file: source}) / name
